import jax
import numpy as np
import pytest
from scipy import stats

from radl_jax import data, methods, photos, recogniser
from radl_jax.data import covering
from radl_jax.features import crops, sface
from radl_jax.hybrid import auxiliary, evidence
from radl_jax.recogniser import enrolment, photographs


def test_a_strangers_score_keeps_the_stated_rate_in_galleries_of_any_size():
    """Embeddings with a common part, which makes two people's cosine 0.1 ± 0.085."""
    rng = np.random.default_rng(0)
    embeddings = np.float32(rng.normal(size=(20_300, 138)) + 1 / 3)

    @jax.jit
    def scores(gallery, probes):
        found = jax.vmap(evidence.cosines, (0, None))(probes, evidence.templates(gallery))
        return evidence.surprise(evidence.standard(*found).max(axis=1), len(gallery))

    for people in (1, 10, 300):
        assert np.mean(scores(embeddings[:people], embeddings[300:]) > np.log(100)) < 0.015


def test_the_best_of_many_chance_matches_has_the_standard_gumbel_tail():
    best = np.random.default_rng(0).standard_normal((20_000, 500), np.float32).max(axis=1)
    levels = [0.5, 0.9, 0.99]
    found = np.quantile(evidence.surprise(best, 500), levels)
    np.testing.assert_allclose(found, stats.gumbel_r.ppf(levels), atol=0.2)


def test_look_alikes_raise_the_chance_level():
    embeddings = np.float32(np.random.default_rng(0).normal(size=(101, 128)) + 0.8)
    cosines, chance = evidence.cosines(embeddings[0], evidence.templates(embeddings[1:]))
    assert cosines.mean() > 0.35 and abs(evidence.standard(cosines, chance).mean()) < 0.5


@pytest.fixture(scope="module")
def model(albums):
    return recogniser.fit([own[0] for own in albums.values()], albums, photos=True, copies=192)


@pytest.mark.slow
def test_photographs_clean_and_covered(model, albums):
    files, names = [own[1] for own in albums.values()], list(albums)
    clean = recogniser.predict(model, files)
    assert model.method == "hybrid"
    assert sum(match.label == name for match, name in zip(clean, names, strict=True)) >= 38
    assert np.mean([match.occluded for match in clean]) < 0.03

    rng, pictures = np.random.default_rng(0), map(data.read_photograph, files)
    hidden = [covering.cover(x, m.box, "eyes", rng) for x, m in zip(pictures, clean, strict=True)]
    found = recogniser.predict(model, hidden, closed_set=True, maps=True)
    faces = model.gallery.samples
    plain = enrolment.fit_samples(faces, names, "sface", None, {}, photos=True, aligned=False)
    right, scores = zip(
        *(
            (np.array([x.label for x in each]) == names, np.array([x.score for x in each]))
            for each in (found, recogniser.predict(plain, hidden, closed_set=True))
        ),
        strict=True,
    )
    assert right[0].sum() >= right[1].sum() > 28
    assert np.mean((scores[0] - scores[1])[right[0] & (scores[1] < 7)]) > 1  # of those in doubt
    eyes, mouth = np.mean([match.occlusion for match in found], axis=(0, 2))[[4, 9]]
    assert eyes > 0.7 and mouth < 0.1

    # The dictionary tells how a face that it has not seen was displaced.
    learned, weights = model.prepared.balanced.auxiliary, photos.sface_weights()
    crop = photographs.labelled(photographs.entries("", files[:1]))[0].faces[0].crop
    told = jax.jit(lambda w, a, x: auxiliary.displacement(a, sface.inner(w, x)))
    here, there = (
        told(weights, learned, crops.moved(crop, *to)) for to in [(1, 0), (0.85, 6 - 6j)]
    )
    scale, _, across, down = there - here
    assert -0.25 < scale < -0.05 and 2 < across < 9 and -9 < down < -2


@pytest.mark.slow
def test_on_aligned_faces_it_keeps_what_either_cue_finds(networks, real_faces):
    split = data.yaleb_subset(data.read_yaleb(real_faces / "CroppedYale"), subset=4, size=(96, 84))
    split = data.corrupt(data.sample_probes(split, 32), "bars", level=80)
    gallery = split.gallery._make(part[::9] for part in split.gallery)
    right = {
        name: np.sum(
            methods.train(methods.find(name), gallery).predict(split.probes.samples).label
            == split.probes.labels
        )
        for name in ("sface", "unified", "hybrid")
    }
    assert right["hybrid"] >= right["unified"] > right["sface"] + 10
