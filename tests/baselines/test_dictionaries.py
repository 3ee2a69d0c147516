"""K-SVD and SVDL."""

import jax
import numpy as np
import pytest

from radl_jax.arrays import unit
from radl_jax.baselines import ksvd, svdl
from radl_jax.faces import External, Faces

pytestmark = pytest.mark.usefixtures("strict")


def random_rows(seed, *shape):
    return np.asarray(unit(np.random.default_rng(seed).standard_normal(shape)), float)


def test_pursuit_is_greedy_least_squares():
    atoms, y = random_rows(0, 12, 9), random_rows(1, 9)
    x, chosen = np.zeros(12), []
    for _ in range(4):
        chosen.append(np.argmax(abs(atoms @ (y - x @ atoms))))
        x[chosen] = np.linalg.lstsq(atoms[chosen].T, y)[0]
    np.testing.assert_allclose(ksvd.pursue(unit(atoms), unit(y), sparsity=4), x, atol=1e-5)
    exact = ksvd.pursue(unit(atoms), unit(atoms[3]), sparsity=4)
    np.testing.assert_array_equal(np.flatnonzero(exact), [3])


def test_ksvd_updates_by_rank_one_fits_and_replaces_unused_atoms():
    atoms, codes = random_rows(0, 4, 9), random_rows(1, 15, 4)
    codes = codes * (abs(codes) > 0.3) * [1, 1, 0, 0]
    signals = codes @ atoms + 0.1 * random_rows(2, 15, 9)
    got, got_codes = jax.jit(ksvd.update_atoms)(atoms, codes, signals)
    for j in (0, 1):
        users = codes[:, j] != 0
        u, s, vt = np.linalg.svd((signals - codes @ atoms + np.outer(codes[:, j], atoms[j]))[users])
        atoms[j], codes[users, j] = vt[0], s[0] * u[:, 0]
    np.testing.assert_allclose(got_codes @ got, codes @ atoms, atol=1e-5)
    worst = np.argsort(-np.linalg.norm(signals - codes @ atoms, axis=1))[:2]
    np.testing.assert_allclose(got[2:], unit(signals[worst]), atol=1e-5)


def test_ksvd_recovers_planted_atoms():
    planted, codes = random_rows(0, 6, 30), random_rows(1, 200, 6)
    codes *= abs(codes) >= np.sort(abs(codes))[:, -2:-1]
    atoms = ksvd.learn(codes @ planted, atoms=6, key=jax.random.key(0), sparsity=2)
    assert abs(planted @ atoms.T).max(axis=1).min() > 0.99
    with pytest.raises(ValueError, match="`atoms` is 6, but K-SVD needs fewer than its 6"):
        ksvd.learn(planted, atoms=6, key=jax.random.key(0))


def shrink(x, by):
    return np.sign(x) * np.maximum(abs(x) - by, 0)


def test_svdl_matches_the_steps_on_explicit_signals():
    references = random_rows(1, 4, 20)
    gallery = np.asarray(unit(random_rows(0, 5, 4) @ references + 0.3 * random_rows(3, 5, 20)))
    changes, (lam1, lam2, lam3) = 0.6 * random_rows(2, 3, 4, 20), (0.1, 0.03, 0.02)
    ridge = references @ references.T + lam1 * np.eye(4)
    mixes = np.linalg.solve(ridge, references @ gallery.T).T
    atoms = np.array(unit((mixes @ changes).transpose(1, 0, 2).reshape(-1, 20)[:4]), float)
    codes = np.zeros((15, 4))
    for _ in range(4):
        signals = np.concatenate(mixes @ changes)
        for _ in range(5):
            for j in np.tile(range(4), 100):
                codes[:, j] = shrink(codes[:, j] + (signals - codes @ atoms) @ atoms[j], lam2 / 2)
            for j in range(4):
                rest = signals - codes @ atoms + np.outer(codes[:, j], atoms[j])
                atoms[j] = shrink(codes[:, j] @ rest, lam3 / 2)
                atoms[j] /= np.linalg.norm(atoms[j])
        design = np.hstack([references, *changes, np.sqrt(lam1) * np.eye(4)])
        targets = np.hstack([gallery, *np.split(codes @ atoms, 3), np.zeros((5, 4))])
        mixes = np.linalg.lstsq(design.T, targets.T)[0].T
    found = svdl.learn(
        gallery, references, changes, atoms=4, lam_mixes=lam1, lam_codes=lam2, lam_atoms=lam3
    )
    np.testing.assert_allclose(found.atoms, atoms, atol=5e-3)
    np.testing.assert_allclose(found.mixes, mixes, atol=5e-3)
    with pytest.raises(ValueError, match="SVDL can learn 1 to 15"):
        svdl.learn(gallery, references, changes, atoms=16)


@pytest.mark.parametrize("variations", [np.array([4, 4, 9]), None])
def test_svdl_pairs_faces_by_variation_or_else_by_order(variations):
    references, faces = random_rows(0, 2, 6), random_rows(1, 3, 6)
    external = External(
        Faces(3 * references, np.array([2, 7])), Faces(5 * faces, np.array([7, 2, 7])), variations
    )
    want = [faces[[1, 0]] - references, [np.zeros(6), faces[2] - references[1]]]
    np.testing.assert_allclose(svdl.differences(external)[1], want, atol=1e-6)
    with pytest.raises(ValueError, match="reference face of every external subject"):
        svdl.differences(external._replace(probes=Faces(faces, np.array([7, 2, 5]))))
