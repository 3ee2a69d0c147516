import numpy as np
import pytest
from scipy import stats

from radl_jax import data, recogniser
from radl_jax.recogniser import calibration


def embeddings(people, shots, seed=0):
    """`(people, shots, 64)` vectors of both signs: a direction a person, under noise."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(people, 1, 64)) + 0.4 * rng.normal(size=(people, shots, 64))


def accepted(model, probes, **options):
    return np.mean([match.status == "ok" for match in recogniser.predict(model, probes, **options)])


def test_the_threshold_is_the_quantile_of_the_fitted_gumbel():
    scores = stats.gumbel_r.rvs(3, 0.5, size=500, random_state=0)
    fitted = stats.gumbel_r.fit(scores, method="MM")
    assert calibration.gumbel(scores) == pytest.approx(fitted, rel=2e-3)
    null = calibration.Calibration(*fitted, floor=4.0, people=500)
    assert null.threshold(0.01) == pytest.approx(stats.gumbel_r.isf(0.01, *fitted))
    assert null.threshold(0.9) == 4.0


@pytest.mark.parametrize("people", [60, 600])
def test_strangers_are_accepted_at_about_the_rate_asked_for(people):
    own, strangers = embeddings(people, 2), embeddings(2000, 1, seed=1)[:, 0]
    model = recogniser.fit(own[:, 0], range(people), method="nearest")
    assert accepted(model, strangers) <= 0.02
    assert 0.08 < accepted(model, strangers, far=0.2) < 0.25
    assert accepted(model, strangers, closed_set=True) == 1
    assert [match.label for match in recogniser.predict(model, own[:, 1])] == list(range(people))
    unknown = next(m for m in recogniser.predict(model, strangers) if m.status == "unknown")
    assert unknown.label is None and len(unknown.runners_up) == 2


@pytest.mark.parametrize(("people", "external"), [(7, 0), (8, 0), (1, 6), (1, 7), (7, 1)])
def test_eight_people_in_all_are_needed(people, external):
    own, others = embeddings(people, 2), embeddings(external, 3, seed=1).reshape(-1, 64)
    outside = (others, np.arange(external).repeat(3) + 100) if external else None
    model = recogniser.fit(own[:, 0], range(people), method="nearest", external=outside)
    (match,) = recogniser.predict(model, own[:1, 0])
    assert (match.label, match.status) == (0, "ok" if people + external >= 8 else "unverified")


def test_the_null_follows_the_people():
    own = embeddings(12, 1)[:, 0]
    few = recogniser.fit(own[:7], range(7), method="nearest")
    more = recogniser.enrol(few, own[7:], range(7, 12))
    assert few.calibration is None and more.calibration.people == 12
    assert recogniser.remove(more, range(7, 12)).calibration is None


def test_enrolled_people_among_the_external_ones_are_no_strangers():
    own = embeddings(20, 4)
    external = own[:, 1:3].reshape(-1, 64), np.arange(20).repeat(2)
    model = recogniser.fit(own[:, 0], range(20), method="nearest", external=external)
    assert accepted(model, own[:, 3]) == 1


@pytest.mark.parametrize("known_by", ["name", "image"])
def test_nobody_counts_as_two_people(known_by):
    own, names = embeddings(8, 3), list("abcdefgh")
    again, called = (own[:, 1:], "ABCDEFGH") if known_by == "name" else (own[:, :2], "stuvwxyz")

    def null(people, external):
        others = again[:people].reshape(-1, 64), np.repeat([*called[:people]], 2)
        gallery = own[:people, 0], names[:people]
        model = recogniser.fit(*gallery, method="nearest", external=others if external else None)
        return model.calibration

    assert null(7, external=True) is None
    assert null(8, external=True) == null(8, external=False) is not None


def test_an_image_under_two_names_does_not_raise_the_threshold():
    own = embeddings(8, 1)[:, 0]
    plain = recogniser.fit(own, range(8), method="nearest")
    assert recogniser.enrol(plain, own[:1], ["twin"]).calibration == plain.calibration
    assert recogniser.fit(own[[*range(7), 0]], range(8), method="nearest").calibration is None


@pytest.mark.parametrize("method", ["src", "radl", "mec", "unified", "nearest"])
def test_a_lone_persons_score_tells_them_from_others(crowd, method):
    faces, speck = crowd.gallery.samples, np.pad([[255]], ((20, 23), (15, 16)))
    model = recogniser.fit(faces[:1], ["ann"], method=method)
    own, *others = recogniser.predict(model, [*faces, speck])
    assert own.status == "unverified"
    assert all(match.status == "invalid" or match.score < own.score for match in others[:-1])
    assert others[-1].status != "ok"


def test_non_faces_are_unknown_and_score_below_the_faces(model, crowd):
    faces = crowd.gallery.samples
    speck = np.pad([[255]], ((20, 23), (15, 16)))
    junk = [speck, *faces[:, ::-1], *np.random.default_rng(0).uniform(0, 255, faces.shape)]
    found = recogniser.predict(model, junk)
    assert {match.status for match in found} <= {"unknown", "invalid"}
    least = min(match.score for match in recogniser.predict(model, faces))
    assert all(match.score is None or match.score < least for match in found)


def test_a_code_of_zeros_names_nobody(crowd):
    external = crowd.external.probes
    silent = recogniser.fit(*crowd.gallery, method="radl", external=external, lam=10, iterations=1)
    found = recogniser.predict(silent, crowd.probes.samples, closed_set=True)
    assert {(match.label, match.status) for match in found} == {(None, "invalid")}


def test_real_strangers_are_turned_away_and_more_images_of_one_person_harm_nobody(real_faces):
    women = data.read_ar(real_faces / "AR").images.reshape(100, 26, 165, 120)[50:]
    model = recogniser.fit(women[:30, 0], range(30))
    probes, strangers = np.concatenate(women[1:30, 1:]), np.concatenate(women[30:])
    shares = []
    for each in (model, recogniser.enrol(model, women[0, 1:], [0] * 25)):
        labels = [match.label for match in recogniser.predict(each, probes)]
        shares.append(np.mean(labels == np.arange(1, 30).repeat(25)))
        assert accepted(each, strangers) <= 0.03
    assert shares[0] >= 0.9 and shares[1] >= shares[0] - 0.01
