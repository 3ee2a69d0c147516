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
        (b"file,x1,y1,x2,y2\na,1,2,nan,4", "line 2: 'nan'"),
        (b"file,x1,y1,x2,y2\na,1,2,3,4\na,1,2,3,5", "line 3: a was listed before"),
        ("file,x1,y1,x2,y2\né,1,2,3,4".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_bad_table_names_its_line_and_cause(content, message, tmp_path):
    (tmp_path / "eyes.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        data.read_eyes(tmp_path / "eyes.csv")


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
