import csv
import io
import json
import os
import re

import numpy as np
import pytest

from radl_jax import batching, output


def test_formulas_are_inert_and_all_else_is_exact():
    names = ["=1+1", "+a", "-a", "@a", "＝1", 'Zoë, "李"', "<b>x", "a\nb"]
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


@pytest.mark.parametrize("sign", "=+-@＝＋－＠")
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_lines(sign):
    leads = ["", " ", "\t", "a;", "a; ", 'a;"', "a;;", "a\t", "a\n", "a\r", "a\r\n", "a,b;", "\n\n"]
    names = [f"{lead}{sign}1" for lead in leads]
    text = output.as_csv(["file", names[3]], [[name, name] for name in names]).lstrip("\ufeff")
    for separator in ",;\t":
        cells = [
            c for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) for c in row
        ]
        assert not [cell for cell in cells if cell.lstrip().startswith(sign)]
    assert not [part for part in re.split("[;\t\r\n]", text) if part.lstrip(' "').startswith(sign)]
    _, *rows = csv.reader(io.StringIO(text, newline=""))
    assert [name.replace("'", "") for name, _ in rows] == names


def test_signs_within_text_are_left_alone():
    names = ["Ann-Marie", "a@b", "a; b=c", "a, -b"]
    assert list(csv.reader(io.StringIO(output.as_csv(names, [])))) == [names]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="it sets the affinity")
def test_cores_are_counted_by_affinity():
    allowed, many = os.sched_getaffinity(0), batching.chunk_size()
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert output.environment()["device"]["cores"] == 1
        assert batching.chunk_size() * min(len(allowed), 4) == many
    finally:
        os.sched_setaffinity(0, allowed)
