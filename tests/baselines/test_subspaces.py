"""IGO-PCA, PCRC and AGL, against NumPy and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist

from radl_jax.baselines import agl, igo_pca, pcrc

pytestmark = pytest.mark.usefixtures("strict")
LABELS = np.array([0, 2, 1, 0, 2, 2])


@pytest.mark.parametrize("components", [3, None])
def test_igo_pca_is_complex_pca(components):
    z = np.exp(1j * np.random.default_rng(0).uniform(-2, 2, (7, 20)))
    z[5] = z[4]  # the gallery lacks full rank
    axes = np.linalg.svd(z[:6].T)[0][:, : components or 5]
    c = z @ axes.conj()
    c /= np.linalg.norm(c, axis=1, keepdims=True)
    distances = 1 - (c[:6].conj() @ c[6]).real
    stacked = np.hstack([z.real, z.imag])
    subspace = igo_pca.prepare(stacked[:6], components=components)
    got = igo_pca.class_distances(stacked[6], subspace, LABELS, num_classes=3)
    np.testing.assert_allclose(got, [distances[k == LABELS].min() for k in range(3)], atol=1e-4)


def test_pcrc_counts_the_votes_of_ridge_codes():
    images = np.random.default_rng(0).uniform(1, 255, (7, 32, 32))
    images[6, :10, :15] = 0
    votes = np.zeros(4)
    for top, left in itertools.product([0, 5, 10, 15, 20, 22], repeat=2):
        rows = images[:, top : top + 10, left : left + 10].reshape(7, -1)
        if rows[6].any():
            rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
            atoms, y = rows[:6], rows[6]
            x = np.linalg.solve(atoms @ atoms.T + 0.3 * np.eye(6), atoms @ y)
            parts = [x * (k == LABELS) for k in range(3)]
            votes[np.argmin([linalg.norm(y - p @ atoms) / linalg.norm(p) for p in parts])] += 1
    costs = pcrc.class_costs(images[6], pcrc.prepare(images[:6], lam=0.3), LABELS, num_classes=4)
    assert votes.sum() == 34
    np.testing.assert_array_equal(np.floor((1 - costs) * 36.5 + 1e-3), votes)


def test_pcrc_takes_an_image_smaller_than_a_patch():
    assert pcrc.patches(np.ones((7, 12))).shape == (2, 70)


def test_agl_is_fisher_on_the_borrowed_scatter():
    rng = np.random.default_rng(0)
    faces = rng.standard_normal((41, 12)) + 1
    faces /= np.linalg.norm(faces, axis=1, keepdims=True)
    subjects = np.arange(30) % 4
    centred = faces - faces[:36].mean(axis=0)
    external, gallery, probes = np.split(centred @ linalg.svd(centred[:36])[2][:8].T, [30, 36])
    groups = [external[subjects == j] for j in range(4)]
    mixes = np.linalg.lstsq(np.array([g.mean(axis=0) for g in groups]).T, gallery.T)[0]
    within = sum(np.mean(a**2) * np.cov(g.T, ddof=0) for a, g in zip(mixes, groups, strict=True))
    within += 0.1 * np.trace(within) / 8 * np.eye(8)
    between = np.cov([gallery[k == LABELS].mean(axis=0) for k in range(3)], rowvar=False)
    axes = linalg.eigh(between, within)[1][:, -2:]
    centre = gallery.mean(axis=0)
    want = cdist((probes - centre) @ axes, (gallery - centre) @ axes, "cosine")

    fisher = agl.learn(faces[:30], subjects, faces[30:36], LABELS, components=8, shrinkage=0.1)
    got = 1 - agl.project(7 * faces[36:], fisher) @ agl.project(faces[30:36], fisher).T
    np.testing.assert_allclose(got, want, atol=1e-3)
    with pytest.raises(ValueError, match="two external subjects"):
        agl.learn(faces[:30], 0 * subjects, faces[30:36], LABELS)
    with pytest.raises(ValueError, match="needs at least two"):
        agl.learn(faces[:30], subjects, faces[30:36], 0 * LABELS)
