import dataclasses
import io
import json
import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from radl_jax import data, recogniser
from radl_jax.methods import Parameter
from radl_jax.recogniser import storage
from tests.recogniser import stand_ins

# Written by release 0.1.0 from rendered faces. It stands for users' files: never make it again.
VERSION_1 = Path(__file__).with_name("version_1.model")
NEAREST = "tests.recogniser.stand_ins:nearest"


def rewritten(path, members=None, **fields):
    """The version-1 file as a whole archive, with some members or fields changed."""
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(path, "w") as new:
        contents = {name: old.read(name) for name in old.namelist()}
        contents["model.json"] = json.dumps(json.loads(contents["model.json"]) | fields)
        for name, array in (members or {}).items():
            np.save(buffer := io.BytesIO(), array)
            contents[name] = buffer.getvalue()
        for name, content in contents.items():
            new.writestr(name, content)
    return path


def test_the_version_1_file_opens():
    model = recogniser.load(VERSION_1)
    assert model.names == ("person 1", "personne 2 é", "人 3", "<b>4", "=5", 6)
    assert (model.method, model.aligned, model.shape) == ("radl", False, (44, 32))
    assert (model.settings.features, model.settings.tau) == ("gabor_sqrt", 0.75)
    assert model.learned["atoms"].shape == (model.settings.atoms, 2304) == (4, 2304)
    moved = np.roll(model.gallery.samples, 1, axis=1) * np.linspace(0.6, 1, 32)
    assert tuple(match.label for match in recogniser.predict(model, moved)) == model.names


def test_a_reloaded_model_is_the_same(model, crowd, tmp_path):
    recogniser.save(model, tmp_path / "new" / "a")
    loaded = recogniser.load(tmp_path / "new" / "a")
    probes = crowd.probes.samples
    assert recogniser.predict(loaded, probes) == recogniser.predict(model, probes)
    assert loaded.settings == model.settings
    recogniser.save(loaded, tmp_path / "b")
    assert (tmp_path / "b").read_bytes() == (tmp_path / "new" / "a").read_bytes()


def test_names_settings_and_alignment_survive(crowd, tmp_path):
    names = ("a\n", " b ", "\udcff", "שם", 1, "1")
    model = recogniser.fit(crowd.gallery.samples, names, method=NEAREST, aligned=True, size=[9, 8])
    recogniser.save(model, tmp_path / "a")
    loaded = recogniser.load(tmp_path / "a", method=NEAREST)
    assert (loaded.names, loaded.aligned, loaded.settings.size) == (names, True, (9, 8))


def test_a_calibration_is_kept_within_a_release_and_measured_again_by_another(
    model, tmp_path, monkeypatch
):
    marked = dataclasses.replace(model, calibration=model.calibration._replace(floor=99.0))
    recogniser.save(marked, tmp_path / "a")
    assert recogniser.load(tmp_path / "a").calibration == marked.calibration
    monkeypatch.setattr(storage, "_release", lambda: "another")
    assert recogniser.load(tmp_path / "a").calibration == model.calibration


def test_a_version_1_file_is_calibrated_on_loading(tmp_path):
    images = data.render_people(9, size=(44, 32)).gallery.samples.astype(np.float32)
    members = {"images.npy": images, "labels.npy": np.arange(9, dtype=np.int32)}
    fields = {"method": "nearest", "settings": {}, "learned": [], "names": list("abcdefghi")}
    loaded = recogniser.load(rewritten(tmp_path / "a", members, **fields))
    assert loaded.calibration == recogniser.fit(images, range(9), method="nearest").calibration
    assert [match.status for match in recogniser.predict(loaded, images[:2])] == ["ok"] * 2


def test_a_method_object_and_its_own_parameter_survive(crowd, tmp_path):
    method = stand_ins.nearest.having(power=Parameter(2.0, above=0))
    recogniser.save(recogniser.fit(*crowd.gallery, method=method, power=3), tmp_path / "a")
    assert recogniser.load(tmp_path / "a", method=method).settings.power == 3.0
    for other, cause in [(None, "not built in"), (stand_ins.nearest, "no setting `power`")]:
        with pytest.raises(ValueError, match=cause):
            recogniser.load(tmp_path / "a", method=other)


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        recogniser.save(model, tmp_path / "a")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_code_that_the_file_names_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "named_in_file.py").write_text("from radl_jax.methods.radl import radl")
    monkeypatch.syspath_prepend(tmp_path)
    path = rewritten(tmp_path / "a", method="named_in_file:radl")
    with pytest.raises(ValueError, match="'named_in_file:radl', which is not built in"):
        recogniser.load(path)
    with pytest.raises(ValueError, match="not 'radl'"):
        recogniser.load(path, method="radl")
    assert "named_in_file" not in sys.modules
    assert recogniser.load(path, method="named_in_file:radl").shape == (44, 32)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3, "names": None}, "version 3, newer"),
        ({"version": "1"}, "damaged"),
        ({"format": "other"}, "not a saved model"),
        ({"names": ["a"] * 6}, "damaged"),
        ({"names": ["a", "b"]}, "damaged"),
        ({"learned": ["absent"]}, "damaged"),
        ({"settings": {"tau": 7}}, "`tau` must be"),
        ({"settings": {"novel": 1}}, "no setting `novel`"),
        ({"members": {"labels.npy": np.array([{}] * 6)}}, "damaged.*allow_pickle"),
        ({"members": {"labels.npy": np.arange(1, 7)}}, "damaged"),
        ({"members": {"images.npy": np.full((6, 44, 32), np.nan)}}, "damaged"),
        ({"members": {"learned/atoms.npy": np.full((4, 2304), np.inf)}}, "atoms.npy .* infinite"),
        ({"members": {"learned/atoms.npy": np.ones((4, 5))}}, "does not fit the method radl"),
    ],
)
def test_wrong_contents_are_refused_by_name(tmp_path, change, cause):
    with pytest.raises(ValueError, match=f"odd.model .*{cause}"):
        recogniser.load(rewritten(tmp_path / "odd.model", **change))


def test_damage_is_refused_or_harmless(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "prepare", lambda model, calibration: model)
    whole, path = VERSION_1.read_bytes(), tmp_path / "odd.model"
    recogniser.save(recogniser.load(VERSION_1), tmp_path / "sound")
    places = [*range(0, 600, 3), *range(600, len(whole), 997), *range(len(whole) - 300, len(whole))]
    flipped = [whole[:i] + bytes([whole[i] ^ 4]) + whole[i + 1 :] for i in places]
    refused = 0
    for content in [*flipped, *(whole[:i] for i in places[::10])]:
        path.write_bytes(content)
        try:
            recogniser.save(recogniser.load(path), tmp_path / "again")
        except ValueError as error:
            refused += str(error).startswith(str(path))
        else:  # The bit was in a date, or another field that nothing reads.
            assert (tmp_path / "again").read_bytes() == (tmp_path / "sound").read_bytes()
    assert refused > len(places) / 2


def test_the_limit_is_checked_from_the_header(monkeypatch):
    monkeypatch.setattr(storage, "_MAX_BYTES", 1000)
    monkeypatch.setattr(zipfile.ZipFile, "read", None)
    with pytest.raises(ValueError, match="is over the limit"):
        recogniser.load(VERSION_1)
