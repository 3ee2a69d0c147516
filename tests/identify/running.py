"""Running `identify` in the current folder."""

import json
from pathlib import Path

import pytest
from PIL import Image

from experiments import common, identify

QUICK = "--method=tests.recogniser.stand_ins:nearest"
BOTH = ("--gallery=gallery", "--probes=probes")
NAMES = ("<b>x", "=1+1", "Zoë", "人", "a, b", "007")


def save(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)


def main(*arguments):
    common.parse(identify.FLAGS, arguments)
    identify.main()


def run(*arguments):
    """The results of a run that must succeed, with the predictions by file."""
    main(*arguments, "--out_dir=out", "--overwrite")
    results = json.loads(Path("out/results.json").read_text(encoding="utf-8"))
    return results["rows"][0], {row["file"]: row for row in results["predictions"]}


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(*arguments):
    """The message of a run that must stop without touching any file."""
    before = snapshot()
    with pytest.raises((ValueError, OSError)) as stop:
        main(*arguments)
    assert snapshot() == before
    return str(stop.value)
