import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from radl_jax import data

PACKINGS = {
    "columns of column-major": lambda images: images.T.reshape(-1, len(images)),
    "rows of column-major": lambda images: images.mT.reshape(len(images), -1),
    "rows of row-major": lambda images: images.reshape(len(images), -1),
    "samples last": lambda images: np.moveaxis(images, 0, -1),
    "samples first": lambda images: images,
    "colour": lambda images: np.stack([images] * 3, axis=-1),
}


def save(path, **variables):
    scipy.io.savemat(path, variables) if path.suffix == ".mat" else np.savez(path, **variables)
    return path


@pytest.fixture(scope="module")
def faces(small_ar):
    return small_ar.images[::26]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    packing=st.sampled_from(sorted(PACKINGS)),
    suffix=st.sampled_from([".mat", ".npz"]),
    size=st.sampled_from([(42, 30), (32, 32), (55, 44), (30, 36)]),
    count=st.integers(4, 10),
    white=st.sampled_from([1, 255, 65535]),
    labelled=st.booleans(),
    shaped=st.booleans(),
)
def test_any_packing_loads_upright(
    tmp_path_factory, faces, packing, suffix, size, count, white, labelled, shaped
):
    images = data.resize_images(faces[:count], size)
    labels = {"gnd": np.arange(1.0, count + 1)[:, None]} if labelled else {}
    path = tmp_path_factory.getbasetemp() / f"faces{suffix}"
    save(path, fea=PACKINGS[packing](images) * (white / 255), **labels)
    loaded, names = data.read_arrays(path, image_shape=size if shaped else None)
    np.testing.assert_allclose(loaded, images, atol=0.01)
    assert names == ([str(n + 1) for n in range(count)] if labelled else None)


@pytest.mark.parametrize(("suffix", "dtype"), [(".mat", object), (".mat", str), (".npz", str)])
def test_names_may_be_text(suffix, dtype, faces, tmp_path):
    names = ["Zoë", "a longer name", "=1+1"]
    path = save(
        tmp_path / f"f{suffix}", X=faces[:3], names=np.array(names, dtype), age=[31, 45, 27]
    )
    assert data.read_arrays(path)[1] == names


@pytest.mark.parametrize("structs", [False, True])
def test_training_and_test_sets_keep_their_own_labels(structs, faces, tmp_path):
    train, test = ({"X": faces[n : n + 3], "y": n + np.arange(3)} for n in (0, 5))
    flat = {
        "NewTrain_DAT": train["X"],
        "trainlabels": train["y"],
        "NewTest_DAT": test["X"],
        "testlabels": test["y"],
    }
    path = save(tmp_path / "f.mat", **({"TrainSet": train, "TestSet": test} if structs else flat))
    with pytest.raises(ValueError, match=r"`images_variable`\. It holds .*Train.* \(3x55x40\)"):
        data.read_arrays(path)
    assert data.read_arrays(path, role="gallery")[1] == ["0", "1", "2"]
    for choice in (
        {"role": "probes"},
        {"images_variable": "TestSet" if structs else "NewTest_DAT"},
    ):
        images, names = data.read_arrays(path, **choice)
        np.testing.assert_array_equal(images, test["X"])
        assert names == ["5", "6", "7"]


def test_what_is_ambiguous_or_wrong_names_its_flag(faces, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(5, 1260), dtype=np.uint8)
    path = save(tmp_path / "f.mat", X=noise, a=np.arange(5), b=np.ones(5))
    for options, message in [
        ({"image_shape": (42, 30)}, "`labels_variable`"),
        ({"labels_variable": "c", "image_shape": (42, 30)}, "no vector called 'c'"),
        ({"images_variable": "Z"}, "no images called 'Z'"),
        ({"labels_variable": "a"}, "give `image_shape`"),
        ({"labels_variable": "a", "image_shape": (40, 30)}, "no images of 40x30"),
    ]:
        with pytest.raises(ValueError, match=message):
            data.read_arrays(path, **options)
    images, _ = data.read_arrays(path, labels_variable="a", image_shape=(42, 30))
    np.testing.assert_array_equal(images[0], noise[0].reshape(42, 30, order="F"))
    np.testing.assert_array_equal(
        data.read_arrays(save(path, X=noise, height=42, width=30))[0], images
    )

    with pytest.raises(ValueError, match="55 high and 40 wide"):
        data.read_arrays(save(path, X=faces.mT.reshape(10, -1)), image_shape=(40, 55))
    with pytest.raises(ValueError, match="not one for each image"):
        data.read_arrays(save(path, X=faces, gnd=np.arange(9)))


def test_a_bad_image_leaves_the_others_as_they_were(faces, tmp_path):
    rows = faces.reshape(10, -1) / 255
    rows[3, :2], rows[4, :2] = (np.nan, np.inf), (-0.01, 1.02)
    images, _ = data.read_arrays(save(tmp_path / "f.npz", images=rows))
    assert np.isnan(images).any(axis=(1, 2)).tolist() == [n == 3 for n in range(10)]
    np.testing.assert_allclose(images[5:], faces[5:], atol=1e-3)


@pytest.mark.parametrize("wild", [-9999, 700, -1e9, -3.4e38, 9.97e36])
@pytest.mark.parametrize("extent", [1, None])
@pytest.mark.parametrize("flat", [False, True])
def test_wild_pixels_change_no_other_image(wild, extent, flat, faces, tmp_path):
    stack = faces.astype(np.float32)
    stack[3, :extent, :extent] = wild
    stack = stack.reshape(10, -1) if flat else stack
    images, _ = data.read_arrays(save(tmp_path / "f.npz", images=stack))
    np.testing.assert_array_equal(np.delete(images, 3, 0), np.delete(faces, 3, 0))
    assert np.isnan(images[3]).sum() == (extent == 1 and abs(wild) > 1e8)


@pytest.mark.parametrize("suffix", [".mat", ".npz"])
def test_bad_files_are_refused(suffix, faces, tmp_path, monkeypatch):
    path = save(tmp_path / f"f{suffix}", X=faces)
    whole = path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="over the limit"):
        patch.setattr(data.arrays, "MAX_ARRAY_BYTES", 1000)
        data.read_arrays(path)
    for content, cause in [
        (whole[:5000], "damaged"),
        (b"", "empty"),
        (b"MATLAB 7.3 MAT", "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"{path.name} .*{cause}"):
            data.read_arrays(path)


def test_nothing_is_unpickled(faces, tmp_path):
    with pytest.raises(ValueError, match="pickled"):
        data.read_arrays(save(tmp_path / "f.npz", X=faces, y=np.array([{}] * 10)))


def test_ar_is_read_from_a_matlab_file_only_in_its_own_order(small_ar, tmp_path):
    path, labels = tmp_path / "ar.mat", np.repeat(np.arange(1, 11), 26)
    database = data.read_ar(save(path, DATA=small_ar.images.T.reshape(-1, 260), Label=labels))
    for field in ("images", "subjects", "shots"):
        np.testing.assert_array_equal(getattr(database, field), getattr(small_ar, field))
    with pytest.raises(ValueError, match="should show sunglasses"):
        data.read_ar(save(path, DATA=small_ar.images[::-1], Label=labels))
    with pytest.raises(ValueError, match="all 26 images"):
        data.read_ar(save(path, DATA=small_ar.images[1:], Label=labels[1:]))


@pytest.mark.parametrize(
    ("name", "shape", "people"),
    [
        ("AR_42_30", (2600, 42, 30), 100),
        ("AR_Face_img_60x43", (700, 60, 43), 100),
        ("YaleB_32x32_ori", (2414, 32, 32), 38),
        ("Yale_32x32", (165, 32, 32), 15),
        ("warpPIE10P", (210, 55, 44), 10),
    ],
)
def test_real_files_load_upright(real_faces, name, shape, people):
    images, names = data.read_arrays(real_faces / "mat" / f"{name}.mat", role="gallery")
    assert images.shape == shape
    assert list(dict.fromkeys(names)) == [str(n + 1) for n in range(people)]
    mean = images.mean(axis=0)
    assert np.abs(mean - mean[:, ::-1]).mean() < np.abs(mean - mean[::-1]).mean()
