import csv
import io
import json
import os

import numpy as np
import pytest

from radl_jax import output


def test_formulas_are_inert_and_all_else_is_exact():
    names = ["=1+1", "+a", "-a", "@a", "\t=1", 'Zoë, "李"', "<b>x", "a\nb"]
    text = output.as_csv(["name", "score"], [[name, -1.5] for name in names])
    _, *rows = csv.reader(io.StringIO(output.encode(text).decode("utf-8-sig"), newline=""))
    assert [name for name, _ in rows] == ["'" + name for name in names[:5]] + names[5:]
    assert {score for _, score in rows} == {"-1.5"}
    assert output.encode(text).startswith(b"\xef\xbb\xbf")
    assert output.as_csv(["file"], [["a"]]).split() == ["file", "a"]


def test_json_keeps_names_and_refuses_nan():
    value = {"=1+1": "Zoë\udcff", "x": [1, 2]}
    assert json.loads(output.encode(output.as_json(value | {"x": np.array([1, 2])}))) == value
    with pytest.raises(ValueError, match="float"):
        output.as_json(np.array([np.nan]))


def test_a_full_disk_leaves_every_earlier_file_as_it_was(tmp_path, monkeypatch):
    files = tmp_path / "a", tmp_path / "b"
    output.write(dict.fromkeys(files, "old"))
    synced = []

    def fsync(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"cannot write .*b: No space"):
        output.write(dict.fromkeys(files, "new"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}


def test_choosing_a_folder_guards_results_and_creates_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (output.choose_folder(None, "x", ["a"]) for _ in range(2))
    assert first != second
    assert not list(tmp_path.iterdir())
    output.write({first / "a": "kept"})
    with pytest.raises(ValueError, match="already holds a: pass --overwrite"):
        output.choose_folder(first, "x", ["a"])
    assert output.choose_folder(first, "x", ["a"], reuse=True) == first
    assert output.choose_folder(first, "x", ["b"]) == first
    with pytest.raises(OSError, match="cannot write"):
        output.choose_folder(first / "a" / "below", "x", ["a"])
