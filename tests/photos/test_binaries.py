import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from experiments import common, evaluate, identify
from radl_jax import data, recogniser

NAMES = ("<b>ann", "bob", "cy", "dee")


def run(binary, *arguments):
    common.parse(binary.FLAGS, [*arguments, "--out_dir=out", "--overwrite"])
    binary.main()
    return json.loads(Path("out/results.json").read_text(encoding="utf-8"))


def save(photo, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(photo).save(path)


@pytest.fixture
def people(portraits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return dict(zip(NAMES, portraits.values(), strict=False))


def test_a_group_picture_and_the_life_of_a_saved_model(people, capsys):
    for name in NAMES[:3]:
        save(people[name][0], f"gallery/{name}/1.png")
    save(people["dee"][0], "new/dee/1.png")
    save(np.hstack([own[1] for own in people.values()]), "probes/group.png")
    save(people["bob"][1], "probes/bob/2.png")
    save(data.generated_texture(), "probes/wall.png")
    save(data.generated_texture(), "gallery/bob/wall.png")

    def labels(*arguments):
        rows = run(identify, "--probes=probes", *arguments)["predictions"]
        return [row["label"] for row in rows if row["file"] == "group.png"]

    first = labels("--photos", "--gallery=gallery", "--method=sface", "--save_model=m")
    assert first == [*NAMES[:3], None]
    assert "bob/wall.png shows no face" in capsys.readouterr().err
    with Path("out/predictions.csv").open(encoding="utf-8-sig", newline="") as stream:
        bob, *group, wall = csv.DictReader(stream)
    assert (bob["truth"], bob["label"], bob["status"], bob["face"]) == ("bob", "bob", "ok", "")
    assert [(int(row["x"]) + int(row["width"]) // 2) // 130 for row in group] == [0, 1, 2, 3]
    assert (wall["status"], wall["x"]) == ("invalid", "") and "no face" in wall["reason"]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count('<span class="face') == 5 and "&lt;b&gt;ann" in page and "<b>ann" not in page

    changed = labels("--model=m", "--remove=bob", "--gallery=new", "--save_model=m")
    assert changed == [NAMES[0], None, "cy", "dee"]
    model = recogniser.load("m")
    assert model.photos and model.gallery.samples.dtype == np.uint8
    assert recogniser.reconstruct(model, people["cy"][1]).shape == (96, 64)
    with pytest.raises(ValueError, match="--cropped does not apply to --photos"):
        labels("--model=m", "--cropped=probes")
    save(data.generated_texture(), "gallery/eve/wall.png")
    with pytest.raises(ValueError, match=r"eve/wall\.png shows no face"):
        labels("--photos", "--gallery=gallery", "--method=sface")


def test_methods_for_grey_faces_and_the_network_share_an_evaluation(people):
    for name, own in people.items():
        for number, photo in enumerate([*own, data.generated_texture()]):
            save(photo, f"faces/{name}/{number}.png")
    flags = "--data_dir=faces", "--photos", "--methods=nearest,sface", "--splits=1"
    results = run(evaluate, *flags, "--corruption=none,block:100")
    accuracy = {(row["method"], row["corruption"]): row["accuracy"] for row in results["rows"]}
    assert accuracy["sface", "none"] == 100 and accuracy["nearest", "block:100"] == 25
    assert any("shows no face" in note for note in results["notes"])


def test_a_method_without_a_known_null_is_calibrated_on_photographs(portraits):
    names = list(portraits)
    first, second = zip(*portraits.values(), strict=True)
    options = {"photos": True, "method": "nearest", "features": "sface"}
    model = recogniser.fit(first[:8], names[:8], **options)
    found = recogniser.predict(model, second[:16])
    assert model.calibration.people == 8
    assert [match.label for match in found[8:]] == [None] * 8
    assert [match.label or match.runners_up[0] for match in found[:8]] == names[:8]
