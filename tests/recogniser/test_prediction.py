import tracemalloc

import numpy as np
import pytest

from radl_jax import recogniser


def fit(crowd, method="nearest", people=6):
    images, names = crowd.gallery.samples[:people], crowd.names[:people]
    return recogniser.fit(images, names, method=f"tests.recogniser.stand_ins:{method}")


def test_labels_and_runners_up_follow_the_distances(crowd):
    probes = crowd.probes.samples.astype(float)
    distances = np.linalg.norm(probes[:, None] - crowd.gallery.samples, axis=(2, 3))
    expected = np.array(crowd.names)[distances.argsort()[:, :3]].tolist()
    assert [[m.label, *m.runners_up] for m in recogniser.predict(fit(crowd), probes)] == expected


def test_a_threshold_withholds_the_name_but_not_the_nearest(crowd):
    model, probes = fit(crowd), crowd.probes.samples
    free = recogniser.predict(model, probes, closed_set=True)
    threshold = sorted(match.score for match in free)[5]
    held = recogniser.predict(model, probes, threshold=threshold)
    assert [match.status for match in held].count("unknown") == 5
    for before, after in zip(free, held, strict=True):
        if before.score < threshold:
            assert after.label is None and after.runners_up == (before.label, before.runners_up[0])
        else:
            assert after == before


def test_bad_probes_are_flagged_and_change_no_other(model, crowd):
    probes = crowd.probes.samples.astype(float)
    speck, glare = probes[:2].copy()
    speck[3, 3], glare[3, 3] = np.nan, np.inf
    bad = [speck, glare, 0 * probes[0], 0 * probes[0] + 200]
    mixed = recogniser.predict(model, [*bad[:3], *probes, bad[3]])
    assert mixed[3:-1] == recogniser.predict(model, probes)
    for match, cause in zip([*mixed[:3], mixed[-1]], ["NaN", "NaN", "blank", "blank"], strict=True):
        assert (match.label, match.score, match.status) == (None, None, "invalid")
        assert cause in match.reason
    assert [match.status for match in recogniser.predict(model, bad)] == ["invalid"] * 4


def test_a_solve_that_fails_is_flagged(crowd):
    probes = crowd.gallery.samples[:3].copy()
    probes[:, 0, 0] = 0, 1, 2
    matches = recogniser.predict(fit(crowd, "moody"), probes, closed_set=True)
    found = [(match.label, match.status) for match in matches]
    assert found == [(crowd.names[0], "ok"), (crowd.names[1], "unconverged"), (None, "invalid")]


def test_maps_come_on_request(model, crowd):
    (plain,) = recogniser.predict(model, crowd.probes.samples[:1])
    (mapped,) = recogniser.predict(model, crowd.probes.samples[:1], maps=True)
    assert plain.occlusion is None and mapped.occlusion.shape == (16, 12)
    assert plain.occluded == np.mean(mapped.occlusion > 0.5)


def test_one_person_and_no_probes(crowd):
    model = fit(crowd, people=1)
    (match,) = recogniser.predict(model, crowd.probes.samples[:1])
    assert (match.label, match.runners_up) == (crowd.names[0], ())
    assert recogniser.predict(model, []) == []


def test_memory_grows_by_the_answers_alone(crowd):
    model, probes = fit(crowd), crowd.probes.samples
    expected, peaks = recogniser.predict(model, probes), []
    for count in (1200, 6600):
        tracemalloc.start()
        found = recogniser.predict(model, (probes[i % 12] for i in range(count)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found == expected * (count // 12)
    assert (peaks[1] - peaks[0]) / 5400 < 500 < probes[0].nbytes


def test_predict_names_the_bad_argument(model, crowd):
    probes = crowd.probes.samples
    for images in (probes[0], probes.mT, probes[:, 1:], probes[..., None], None):
        with pytest.raises(ValueError, match="`images"):
            recogniser.predict(model, images)
    for bad in (
        {"threshold": np.nan},
        {"far": 1},
        {"far": 0},
        {"threshold": 1, "closed_set": True},
    ):
        with pytest.raises(ValueError, match=f"`{next(iter(bad))}`"):
            recogniser.predict(model, probes, **bad)
    with pytest.raises(ValueError, match=r"6 subjects, got shape \(3,\)"):
        recogniser.predict(fit(crowd, "miscounting"), probes)
