import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from radl_jax import data

TABLE = {"a/Zoë 1.png": (10.5, 20, 30, 21.25)}


@pytest.mark.parametrize(
    "text",
    [
        "file,x1,y1,x2,y2\na/Zoë 1.png,10.5,20,30,21.25",
        "\ufeffFile;X1;Y1;X2;Y2\r\n;;;;\r\n\r\na\\Zoe\u0308 1.png;10,5;20;30;21,25;;\r\n",
        'Eyes, 2024\n\nfile, x1, y1, x2, y2\n"./a/Zoë 1.png","10,5",20,30,"21,25"\n',
        "sep=;\nnote;Right eye X;right_y;Left X;left_y;File name\nok;30;21.25;10.5;20;a/Zoë 1.png",
        "a/Zoë 1.png\t10.5\t20\t30\t21.25\r",
        "file,x1,y1,x2,y2\na/Zoë 1.png,１０．５,20,30,21.25\nTotal,10.5,20,30,21.25",
        "```csv\nfile,x1,y1,x2,y2\na/Zoë 1.png,10.5,20,30,21.25\n```",
    ],
)
def test_tables_read_as_spreadsheets_save_them(text, tmp_path):
    (tmp_path / "eyes.csv").write_bytes(text.encode())
    assert data.read_eyes(tmp_path / "eyes.csv") == TABLE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"file,x1,y1,x2,y2\n", "no eye positions"),
        (b"file,x1,y1\na,1,2", "needs the columns file, x1, y1, x2, y2"),
        (b"file,x1,y1,x2,y2\n\na,1,2,3", "line 3: expected"),
        (b"file,x1,y1,x2,y2\na,1,5,2,3,4", "line 2: expected 5 cells, found 6"),
        (b"file;x1;y1;x2;y2\na;1.210;2;3;4", "line 2: '1.210' may mark thousands"),
        (b"file,x1,y1,x2,y2\na,1,2,inf,4", "line 2: 'inf'"),
        (b"file,x1,y1,x2,y2,score\na,10,20,110,120,0.99", "corners of boxes.*left_eye_x"),
        (b"file,x0,y0,x1,y1,x2,y2,x3,y3,x4,y4\na,70,9,60,9,20,9,30,9,45,40", "begin with the eyes"),
        (
            ("file" + "".join(f",x{n},y{n}" for n in range(68)) + "\na" + ",5" * 136).encode(),
            "left_",
        ),
        (b"file,x1,y1,x2,y2,left_eye_x,left_eye_y\na,1,2,90,50,20,20", "right_eye_x"),
        (b"file,left_eye,right_eye\na,1,2", "line 2: expected x and y of each eye"),
        ("file,x1,y1,x2,y2\né,1,2,3,4".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_bad_table_names_its_line_and_cause(content, message, tmp_path):
    (tmp_path / "eyes.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        data.read_eyes(tmp_path / "eyes.csv")


def test_thousands_may_be_marked_where_they_cannot_be_decimals(tmp_path):
    text = "file;x1;y1;x2;y2\na;1.210,5;1,020.5;1\xa0330;1020"
    (tmp_path / "eyes.csv").write_bytes(text.encode())
    assert data.read_eyes(tmp_path / "eyes.csv") == {"a": (1210.5, 1020.5, 1330, 1020)}


DETECTORS = {
    "a box first": "file,x1,y1,x2,y2,left_eye_x,left_eye_y,right_eye_x,right_eye_y\n"
    "a.jpg,1,5,31,35,8,17,24,18",
    "a box of sides": "name,img_path,left,top,right,bottom,eye1_x,eye1_y,eye2_x,eye2_y\n"
    "Ann,a.jpg,1,5,31,35,8,17,24,18",
    "MTCNN": ",image,box,keypoints.left_eye,keypoints.right_eye,keypoints.mouth_left\n"
    '0,a.jpg,"[1, 5, 30, 30]","(8, 17)","(24, 18)","(9, 30)"',
    "RetinaFace": "path,score,landmarks.left_eye,landmarks.right_eye\n"
    'a.jpg,0.99,"[np.float32(8.0), np.float32(17.0)]",[24. 18.]',
    "YuNet": "filename,x1,y1,w,h,x_re,y_re,x_le,y_le,x_nt,y_nt,score\n"
    "a.jpg,1,5,30,30,24,18,8,17,16,25,0.9",
    "CelebA": "image_id,lefteye_x,lefteye_y,righteye_x,righteye_y,leftmouth_x,leftmouth_y\n"
    "a.jpg,8,17,24,18,9,30",
    "CelebA's text": "1\nlefteye_x lefteye_y righteye_x righteye_y nose_x nose_y\n"
    "a.jpg 8  17  24  18   16  25 \n",
    "five points": "NAME_ID,P1X,P1Y,P2X,P2Y,P3X,P3Y,P4X,P4Y,P5X,P5Y\na,8,17,24,18,16,25,9,30,23,30",
    "centres and corners": "id,left_eye_inner_corner_x,left_eye_center_x,left_eye_center_y,"
    "right_eye_center_x,right_eye_center_y,source\n7,11,8,17,24,18,a.jpg",
    "three decimals": "folder,file,lx,ly,rx,ry\nann,a.jpg,8.000,17.000,24.000,18.000\n"
    "bob,a.jpg,1,2,9,2",
}


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_detectors_table_gives_its_eyes(detector, tmp_path):
    (tmp_path / "eyes.csv").write_text(DETECTORS[detector])
    table = data.read_eyes(tmp_path / "eyes.csv")
    assert data.match_eyes(table, ["ann/a.jpg"]) == [(8, 17, 24, 18)]


@pytest.mark.parametrize("gap", ["b/1,1,2,9,", "b/1,,,,", "b/1", "b/1,nan,#DIV/0!,NA,None"])
def test_each_face_has_a_row_and_an_empty_cell_costs_only_its_own(gap, tmp_path):
    rows = ["file,x1,y1,x2,y2", "a,40,2,49,2", gap, "1,5,6,9,6", ",1,2,9,2", *["a,1,2,9,2"] * 2]
    (tmp_path / "eyes.csv").write_text("\n".join(rows))
    table = data.read_eyes(tmp_path / "eyes.csv")
    found = data.match_faces(table, ["a.png", "b/1.png", "c/1.png", "d.png"])
    assert found == [[(40, 2, 49, 2), (1, 2, 9, 2)], [], [(5, 6, 9, 6)], []]
    assert data.match_eyes(table, ["b/1.png", "c/1.png"]) == [None, (5, 6, 9, 6)]
    with pytest.raises(ValueError, match=r"a\.png has 2 rows"):
        data.match_eyes(table, ["a.png"])


def test_rows_are_matched_by_the_longest_end_of_a_path():
    table = {"1.png": 1, "probes/ann/1.png": 2, "bob/2": 3, "3.png": 4, "3.jpg": 5}
    paths = ["gallery/ann/1.png", "probes/ann/1.png", "probes/Bob/2.JPG", "3.jpg", "11.png"]
    assert data.match_eyes(table, paths) == [1, 2, 3, 5, None]
    with pytest.raises(ValueError, match="several rows"):
        data.match_eyes(table, ["3.bmp"])


def test_one_row_never_serves_two_photographs():
    table = {"ann/1.png": 1}
    assert data.match_eyes(table, ["a/ann/1.png", "./a/ann/1.png", "a/ann/1.bmp"]) == [1, 1, 1]
    with pytest.raises(ValueError, match=r"fits both a/ann/1\.png and b/ann/1\.png"):
        data.match_eyes(table, ["a/ann/1.png", "b/ann/1.png"])


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(angle=st.floats(-0.7, 0.7), apart=st.floats(30, 200), swap=st.booleans())
def test_the_eyes_land_where_ar_has_them(angle, apart, swap):
    rows, columns = np.mgrid[:300, :320]
    half = apart / 2 * np.array([np.cos(angle), np.sin(angle)])
    eyes = np.add((170, 140), [-half, half])
    image = sum(
        np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (apart / 10) ** 2) for x, y in eyes
    )
    aligned = data.align(image, np.concatenate(eyes[::-1] if swap else eyes), (165, 120))
    for side, x in ((columns[:165, :120] < 60, 29.5), (columns[:165, :120] >= 60, 89.5)):
        centre = [np.average(grid, weights=aligned * side) for grid in np.mgrid[:165, :120]]
        np.testing.assert_allclose(centre, (62.2, x), atol=0.1)


def test_alignment_recovers_a_face_from_a_large_photograph(face):
    photograph = Image.new("L", (900, 1000), 128)
    photograph.paste(Image.fromarray(face).resize((400, 550), Image.Resampling.BICUBIC), (200, 100))
    stripes = 60 * (-1) ** np.arange(900)  # They would alias into the crop if it were not filtered.
    aligned = data.align(np.asarray(photograph) + stripes, (299.5, 308.5, 499.5, 308.5), face.shape)
    assert np.abs(aligned - face)[2:-2, 2:-2].mean() < 5


@pytest.mark.parametrize(
    ("eyes", "message"),
    [
        ((10, 20, 90, 20), "outside"),
        ((0.3, 0.4, 0.7, 0.4), "in pixels"),
        ((20, 10, 20, 30), "above"),
    ],
)
def test_impossible_eyes_are_refused(eyes, message, face):
    with pytest.raises(ValueError, match=message):
        data.align(face, eyes)
