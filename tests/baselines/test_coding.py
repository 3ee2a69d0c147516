"""The methods that code a probe, against the same steps in NumPy and SciPy."""

import numpy as np
import pytest
from scipy import optimize, special

from radl_jax import radl
from radl_jax.baselines import sparse_errors, ssec

ATOMS = 4
PROBES = [3, 30, 45]


def unit(images):
    rows = np.reshape(images, (len(images), -1)).astype(float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def lasso(atoms, y, w, lam):
    """L-BFGS-B on the positive and negative parts of the code."""
    both = np.concatenate([atoms, -atoms])

    def objective(x):
        e = y - x @ both
        return 1e4 * (w @ e**2 + lam * x.sum()), 1e4 * (lam - 2 * both @ (w * e))

    options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 20_000, "maxcor": 30}
    bounds = optimize.Bounds(0, np.inf)
    x = optimize.minimize(objective, 0 * both[:, 0], jac=True, bounds=bounds, options=options).x
    return x[: len(atoms)] - x[len(atoms) :]


def nnls(atoms, y, w, lam=0):
    return optimize.nnls((atoms * np.sqrt(w)).T, y * np.sqrt(w))[0]


def class_residuals(y, w, x, atoms, labels):
    shared = np.ones(len(x) - len(labels))
    kept = [np.append(labels == c, shared) for c in range(labels.max() + 1)]
    return np.array([np.sqrt(w @ (y - (x * k) @ atoms) ** 2) for k in kept])


def delta(e, tau):
    return np.sort(e**2)[round(tau * len(e)) - 1]


def logistic(e):
    return special.expit(8 - 8 * e**2 / delta(e, 0.8))


def welsch(e):
    return np.exp(-(e**2) / delta(e, 0.8))


@pytest.mark.parametrize(
    ("name", "solve", "lam", "weights", "rounds"),
    [
        ("src", lasso, 1e-3, np.ones_like, 1),
        ("esrc", lasso, 1e-3, np.ones_like, 1),
        ("adl", lasso, 1e-3, np.ones_like, 1),
        ("rsc", lasso, 1e-3, logistic, 10),
        ("ksvd", lasso, 1e-4, logistic, 10),
        ("welsch", lasso, 1e-4, welsch, 10),
        ("cesr", nnls, 0, lambda e: np.exp(-(e**2) / np.mean(e**2)), 10),
    ],
)
def test_class_residuals(split, drive, name, solve, lam, weights, rounds):
    images = split.probes.samples[PROBES]
    learned, found = drive(name, split.gallery, split.external, images, atoms=ATOMS, tau=0.8)
    gallery = unit(split.gallery.samples)
    atoms = np.concatenate([gallery, *learned.values()])
    for y, got in zip(unit(images), found.class_residuals, strict=True):
        w = weights(y - unit([gallery.mean(axis=0)])[0]) if name == "rsc" else np.ones_like(y)
        for _ in range(rounds):
            x = solve(atoms, y, w, lam)
            w = weights(y - x @ atoms)
        want = class_residuals(y, w, x, atoms, split.gallery.labels)
        # The earlier rounds are solved loosely, and their weights carry the difference on.
        np.testing.assert_allclose(got, want, atol=(0.05 if rounds > 1 else 0.03) * want.max())


def test_esrc_takes_one_subjects_faces_less_their_mean(split, drive):
    atoms = drive("esrc", split.gallery, split.external, split.probes.samples, atoms=ATOMS)[0]
    faces, labels = unit(split.external.probes.samples), split.external.probes.labels
    candidates = unit(faces - [faces[labels == label].mean(axis=0) for label in labels])
    cosines = np.asarray(atoms["atoms"]) @ candidates.T
    np.testing.assert_allclose(cosines.max(axis=1), np.ones(ATOMS), atol=1e-5)
    assert len(set(labels[cosines.argmax(axis=1)])) == 1


def test_adl_reaches_the_least_squares_optimum(split, drive):
    """With one reference and λ → 0 the optimum is a PCA of what the reference leaves."""
    references, faces, _ = split.external
    one = split.external._replace(
        gallery=type(faces)(references.samples[:1], references.labels[:1]),
        probes=type(faces)(*(part[faces.labels == 0] for part in faces)),
    )
    learned = drive("adl", split.gallery, one, split.probes.samples, atoms=ATOMS, lam=1e-6)[0]
    y, reference = unit(one.probes.samples), unit(one.gallery.samples)
    least = np.sum(np.linalg.svd(y - y @ reference.T @ reference)[1][ATOMS:] ** 2)
    reached = np.linalg.lstsq(np.concatenate([reference, learned["atoms"]]).T, y.T)[1].sum()
    assert reached == pytest.approx(least, rel=0.05)


@pytest.mark.parametrize("name", ["src_identity", "svdl"])
def test_sparse_errors_match_the_lasso_with_the_block_built(split, drive, name):
    images = split.probes.samples[PROBES]
    learned, found = drive(name, split.gallery, split.external, images, atoms=ATOMS)
    gallery = unit(split.gallery.samples)
    atoms = np.concatenate([gallery, *learned.values(), np.eye(gallery.shape[1])])
    for y, got in zip(unit(images), found.class_residuals, strict=True):
        w = np.ones_like(y)
        want = class_residuals(y, w, lasso(atoms, y, w, 1e-3), atoms, split.gallery.labels)
        np.testing.assert_allclose(got, want, atol=0.03 * want.max())


@pytest.mark.parametrize(("faces", "directions"), [(1300, None), (60, 5)])
def test_sparse_errors_do_not_depend_on_how_the_gallery_was_factorised(faces, directions):
    rng = np.random.default_rng(0)
    gallery = unit(rng.normal(size=(faces, 40)) + rng.normal(size=40))
    y = unit([gallery[1] + gallery[2] + (np.arange(40) == 7)])[0]
    prepared = radl.prepare(gallery, directions=directions)
    found = sparse_errors.classify(y, prepared, np.arange(faces), num_classes=faces)
    want = lasso(np.concatenate([gallery, np.eye(40)]), y, np.ones(40), 1e-3)
    assert found.converged
    np.testing.assert_allclose(np.append(found.code, found.errors), want, atol=0.01)


def test_sparse_errors_find_gross_corruption_and_admit_running_out(split):
    gallery, labels = unit(split.gallery.samples), split.gallery.labels
    y = gallery[2] + 0.3 * (np.arange(gallery.shape[1]) % 5 == 0)
    arguments = y, radl.prepare(gallery), labels
    found = sparse_errors.classify(*arguments, num_classes=8)
    assert found.converged
    np.testing.assert_allclose(found.errors, (y - gallery[2]) / np.linalg.norm(y), atol=2e-3)
    assert not sparse_errors.classify(*arguments, num_classes=8, max_steps=2).converged
    with pytest.raises(ValueError, match="`lam` must be above 0"):
        sparse_errors.classify(*arguments, num_classes=8, lam=0.0)


def test_ssec_finds_a_block_and_codes_the_rest(split, drive):
    images = split.gallery.samples[:3].astype(float)
    images[:, 8:, :7] = 400
    found = drive("ssec", split.gallery, None, images)[1]
    block, gallery = images[0] == 400, unit(split.gallery.samples)
    assert found.label.tolist() == [0, 1, 2]
    for y, support, got in zip(unit(images), found.occlusion, found.class_residuals, strict=True):
        assert support[block].all()
        assert not support.all()
        w = 1.0 * ~support.ravel()
        want = class_residuals(y, w, nnls(gallery, y, w), gallery, split.gallery.labels) ** 2
        np.testing.assert_allclose(got, want, atol=1e-3)


def test_ssec_threshold_and_choice_of_round():
    assert ssec.two_means(np.float32([0, 0, 0, 1, 1, 1, 1, 8, 10])) == pytest.approx(67 / 14)
    assert ssec.irregularity(np.pad(np.ones((3, 3), bool), 2)) == pytest.approx(4)
    errors, shapes = np.array([9.0, 2, 1]), np.array([4.0, 4, 9])
    assert (ssec.best_round(errors, shapes, 0.5), ssec.best_round(errors, shapes, 0.1)) == (1, 2)
