"""The ways in which people really pack faces, in each version of MATLAB's format and NumPy's."""

import tracemalloc

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from radl_jax import data

NAMES = ["Zoë", "bo", "李", "d d", "eve"]


def cells(items, shape=(1, -1)):
    return np.fromiter(items, object).reshape(shape)


def put(group, name, value):
    """Writes a value as MATLAB does with -v7.3."""
    if isinstance(value, dict) or getattr(getattr(value, "dtype", None), "names", None):
        node, kind = group.create_group(name), "struct"
        for field in value if isinstance(value, dict) else value.dtype.names:
            member = put(node, field, value[field])
            if not isinstance(value, dict):
                del member.attrs["MATLAB_class"]
    elif scipy.sparse.issparse(value):
        node, kind, value = group.create_group(name), "double", value.tocsc()
        node.update(data=value.data, ir=value.indices, jc=value.indptr)
        node.attrs["MATLAB_sparse"] = value.shape[0]
    elif (value := np.atleast_2d(value)).dtype == object:
        store, links = group.file.require_group("#refs#"), np.empty(value.shape, h5py.ref_dtype)
        for place, item in np.ndenumerate(value):
            links[place] = put(store, f"{group.name}{name}{place}".replace("/", "_"), item).ref
        node, kind = group.create_dataset(name, data=links.T), "cell"
    elif value.dtype.kind == "U":
        width = max(map(len, value.flat))
        codes = np.uint16([[ord(letter) for letter in text.ljust(width)] for text in value.flat])
        node, kind = group.create_dataset(name, data=codes.T), "char"
    elif not value.size:
        node, kind = group.create_dataset(name, data=np.uint64(value.shape)), "double"
        node.attrs["MATLAB_empty"] = 1
    else:
        node = group.create_dataset(name, data=value.T, compression="gzip")
        kind = {"float64": "double", "float32": "single"}.get(value.dtype.name, value.dtype.name)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def save(folder, form, **variables):
    path = folder / f"faces.{'npz' if form == 'npz' else 'mat'}"
    if form == "npz":
        np.savez_compressed(path, **variables)
    elif form == "7.3":
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, value in variables.items():
                put(file, name, value)
        with path.open("r+b") as stream:
            stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    else:
        scipy.io.savemat(path, variables, do_compression=form == "7")
    return path


@pytest.fixture(scope="module")
def people(small_ar):
    """(people, shots, height, width)"""
    return small_ar.images.reshape(10, 26, 55, 40)[:5, :4]


def flat(images):
    return images.reshape(-1, 55, 40)


def columns(images):
    return flat(images).T.reshape(2200, -1)


def records(**fields):
    return np.rec.fromarrays([cells(f) for f in fields.values()], names=list(fields)).view(
        np.ndarray
    )


EACH = np.repeat(NAMES, 4)
MATLAB = {
    "columns and a character matrix": lambda p: {"X": columns(p), "names": EACH},
    "a struct": lambda p: {"db": {"set": {"X": columns(p).T / 255, "y": cells(map(str, EACH))}}},
    "a cell of images": lambda p: {"c": cells(flat(p)), "labels": EACH},
    "a cell of vectors": lambda p: {"c": cells(columns(p).T), "labels": EACH},
    "a cell of colour images": lambda p: {"c": cells(np.stack([flat(p)] * 3, 3)), "id": EACH},
    "a stack for each person": lambda p: {"c": cells(p.transpose(0, 2, 3, 1)), "names": NAMES},
    "a matrix for each person": lambda p: {"c": cells(map(columns, p)), "names": cells(NAMES)},
    "a cell for each person": lambda p: {"c": cells(map(cells, p)), "names": NAMES},
    "shots by people in a cell": lambda p: {"c": cells(flat(p), (5, 4)).T, "names": NAMES},
    "images beside labels in a cell": lambda p: {"c": cells([columns(p), cells(map(str, EACH))])},
    "a table in a cell": lambda p: {"c": np.vstack([cells(flat(p)), cells(map(str, EACH))]).T},
    "a struct for each image": lambda p: {
        "people": records(img=flat(p), name=map(str, EACH), age=range(20), box=np.ones((20, 4)))
    },
    "a struct for each person": lambda p: {"s": records(faces=map(columns, p), name=NAMES)},
    "a cell of structs": lambda p: {
        "c": cells({"im": face, "name": str(n)} for face, n in zip(flat(p), EACH, strict=True))
    },
    "pixels by shots by people": lambda p: {"a": p.T.reshape(2200, 4, 5), "label": NAMES},
    "pixels by people by shots": lambda p: {"a": p.T.reshape(2200, 4, 5), "label": EACH},
    "height by width by shots by people": lambda p: {"a": p.transpose(2, 3, 1, 0), "id": NAMES},
    "people by shots by height by width": lambda p: {"a": p, "id": EACH},
    "a label for each shot and person": lambda p: {"a": p, "id": cells(map(str, EACH), (5, 4))},
}


@pytest.mark.parametrize("form", ["7", "7.3"])
@pytest.mark.parametrize("packing", MATLAB)
def test_each_face_keeps_its_name(packing, form, people, tmp_path):
    images, names = data.read_arrays(save(tmp_path, form, **MATLAB[packing](people)))
    np.testing.assert_allclose(images, flat(people), atol=0.01)
    assert names == EACH.tolist()


@pytest.mark.parametrize("form", ["6", "7.3"])
def test_cells_may_differ_in_count_and_size_or_be_empty(form, people, tmp_path):
    stacks = [people[n, : n + 1].transpose(1, 2, 0) for n in range(3)]
    images, names = data.read_arrays(save(tmp_path, form, c=cells(stacks), label=[7, 8, 9]))
    np.testing.assert_array_equal(images, np.concatenate([people[n, : n + 1] for n in range(3)]))
    assert names == list("788999")

    faces = list(people[:, 0])
    faces[1:3] = np.kron(faces[1], np.ones((2, 2), np.uint8)), np.empty((0, 0))
    images, names = data.read_arrays(save(tmp_path, form, c=cells(faces), names=NAMES))
    assert names == NAMES and not images[2].any()
    assert np.abs(images - people[:, 0])[[0, 1, 3, 4]].mean() < 1
    with pytest.raises(ValueError, match="40x55 among others of 55x40"):
        data.read_arrays(save(tmp_path, form, c=cells([faces[0].T, *faces[3:]])))


def test_three_planes_are_colours_only_if_they_show_one_picture(people, tmp_path):
    shots = people[:, :3].transpose(2, 3, 1, 0)
    np.testing.assert_array_equal(
        data.read_arrays(save(tmp_path, "7", a=shots))[0], flat(people[:, :3])
    )
    tinted = np.uint8(people[0, 0][..., None] * [1, 0.8, 0.6])
    np.save(tmp_path / "one.npy", tinted)
    (image,), _ = data.read_arrays(tmp_path / "one.npy")
    np.testing.assert_allclose(image, tinted @ [0.299, 0.587, 0.114], atol=0.01)


def test_labels_that_fit_both_shots_and_people_are_refused(people, tmp_path):
    path = save(tmp_path, "7", a=people[:4].T.reshape(2200, 4, 4), label=np.arange(4))
    with pytest.raises(ValueError, match="not one for each image"):
        data.read_arrays(path)


@pytest.mark.parametrize("form", ["7", "7.3", "npz"])
@pytest.mark.parametrize(
    "code", [np.float64, np.transpose, lambda hot: 2 * hot - 1, scipy.sparse.csc_array]
)
def test_labels_may_be_one_hot(form, code, people, tmp_path):
    classes = np.repeat([3, 0, 4, 1, 2], 4)
    hot = code(np.eye(5)[classes])
    hot = hot.toarray() > 0 if form == "npz" and scipy.sparse.issparse(hot) else hot
    images, names = data.read_arrays(save(tmp_path, form, A=columns(people), H=hot))
    np.testing.assert_array_equal(images, flat(people))
    assert names == [str(n + (form != "npz")) for n in classes]


@pytest.mark.parametrize("name", ["session", "pose_label", "y_gender", "idx"])
def test_what_else_is_recorded_of_an_image_names_nobody(name, people, tmp_path):
    images, file = people[:, 0], tmp_path / "a.npz"
    np.savez(file, images=images, **{name: [1, 2, 1, 2, 1]})
    assert data.read_arrays(file)[1] is None
    assert data.read_arrays(file, labels_variable=name)[1] == list("12121")
    np.savez(file, images=images, identity=NAMES, **{name: [1, 2, 1, 2, 1]})
    assert data.read_arrays(file)[1] == NAMES


def test_a_square_one_hot_matrix_lies_as_the_images_do(people, tmp_path):
    hot, faces = np.eye(5)[[1, 2, 3, 4, 0]], columns(people[:, 0])
    assert data.read_arrays(save(tmp_path, "7", X=faces.T, Y=hot))[1] == list("23451")
    assert data.read_arrays(save(tmp_path, "7", X=faces, Y=hot.T))[1] == list("23451")


@pytest.mark.parametrize("form", ["7", "7.3", "npz"])
@pytest.mark.parametrize("name", ["y", "test", "v"])
@pytest.mark.parametrize("order", "CF")
def test_a_lone_probe_is_not_its_gallery_or_its_labels(form, name, order, people, tmp_path):
    probe = people[1, 0]
    path = save(tmp_path, form, train=columns(people), gnd=EACH, **{name: probe.ravel(order)})
    images, names = data.read_arrays(path, role="probes")
    np.testing.assert_array_equal(images, [probe])
    assert names is None
    assert data.read_arrays(path, role="gallery")[1] == EACH.tolist()


def test_a_lone_probe_that_shows_no_shape_is_asked_for_one(people, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=2200, dtype=np.uint8)
    path = save(tmp_path, "7", A=columns(people), gnd=EACH, probe=noise)
    with pytest.raises(ValueError, match="`image_shape`"):
        data.read_arrays(path, role="probes")
    images, _ = data.read_arrays(path, role="probes", image_shape=(55, 40))
    np.testing.assert_array_equal(images, [noise.reshape(55, 40, order="F")])


def test_npy_files_hold_images_or_their_labels(people, tmp_path):
    path, labels = tmp_path / "X.NPY", tmp_path / "y.npy"
    np.save(labels, EACH)
    for array in (people, people.reshape(20, -1), np.asfortranarray(flat(people)), people[0, 0]):
        with path.open("wb") as stream:
            np.save(stream, array)
        np.testing.assert_array_equal(data.read_arrays(path)[0], flat(array))
    assert data.is_array_file(path)
    with path.open("wb") as stream:
        np.save(stream, flat(people))
    assert data.read_arrays(path, labels_variable=str(labels))[1] == EACH.tolist()
    table = np.rec.fromarrays([flat(people), EACH], [("img", "u1", (55, 40)), ("name", "U3")])
    np.save(labels, table)
    assert data.read_arrays(labels)[1] == EACH.tolist()


@pytest.mark.parametrize("form", ["6", "7", "7.3", "npz"])
def test_only_what_is_used_counts_towards_the_limit(form, people, tmp_path, monkeypatch):
    monkeypatch.setattr(data.arrays, "MAX_ARRAY_BYTES", 2**20)
    large = np.zeros((2200, 4000), np.uint8)
    nested = {} if form == "npz" else {"struct": {"A": large}, "cell": cells([large, large])}
    path = save(tmp_path, form, junk=large, **nested, fea=columns(people), gnd=np.arange(20))
    tracemalloc.start()
    for wish in ("junk", *nested, *["struct.A"] * bool(nested)):
        with pytest.raises(ValueError, match="over the limit"):
            data.read_arrays(path, images_variable=wish)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < large.nbytes
    for wish in (None, "fea"):
        assert data.read_arrays(path, images_variable=wish)[1] == list(map(str, range(20)))


def test_an_object_is_refused_only_if_it_is_needed(people, tmp_path):
    path = save(tmp_path, "npz", X=flat(people), y=EACH, settings=np.array({}))
    assert data.read_arrays(path)[1] == EACH.tolist()
    with h5py.File(save(tmp_path, "7.3", X=flat(people), names=np.ones(6, "u4")), "r+") as file:
        file["names"].attrs["MATLAB_class"] = np.bytes_("string")
    with pytest.raises(ValueError, match=r"cellstr.*names"):
        data.read_arrays(tmp_path / "faces.mat")


@pytest.mark.parametrize("form", ["7", "7.3", "npz"])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_embeddings_are_read_only_as_vectors(form, turn, tmp_path):
    train, test = (np.random.default_rng(n).normal(size=(n, 128)) for n in (20, 100))
    path = save(tmp_path, form, train=turn(train), trainlabels=EACH, test=turn(test))
    for role, expected in (("gallery", train), ("probes", test)):
        vectors, names = data.read_arrays(path, role=role, vectors=True)
        np.testing.assert_array_equal(vectors, expected)
        assert names == (EACH.tolist() if role == "gallery" else None)
        with pytest.raises(ValueError, match=r"`image_shape`.*`vectors`"):
            data.read_arrays(path, role=role)
    (one,), _ = data.read_arrays(save(tmp_path, form, v=np.int8(test[0] * 9)), vectors=True)
    assert one.dtype == np.float32 and one.tolist() == np.int8(test[0] * 9).tolist()
