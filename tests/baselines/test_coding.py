"""The methods that code a probe, against the same steps in NumPy and SciPy."""

import jax
import numpy as np
import pytest
from scipy import optimize, special

from radl_jax import data, methods, radl
from radl_jax.baselines import active_set, cesr, sparse_errors, ssec
from radl_jax.faces import External, Faces
from tests import oracles

pytestmark = pytest.mark.usefixtures("strict")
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


def nnls(atoms, y, w):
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
    ("name", "lam", "weights", "rounds"),
    [
        ("src", 1e-3, np.ones_like, 1),
        ("esrc", 1e-3, np.ones_like, 1),
        ("adl", 1e-3, np.ones_like, 1),
        ("rsc", 1e-3, logistic, 10),
        ("ksvd", 1e-4, logistic, 10),
        ("welsch", 1e-4, welsch, 10),
    ],
)
def test_class_residuals(split, drive, name, lam, weights, rounds):
    images = split.probes.samples[PROBES]
    learned, found = drive(name, split.gallery, split.external, images, atoms=ATOMS, tau=0.8)
    gallery = unit(split.gallery.samples)
    atoms = np.concatenate([gallery, learned.get("atoms", gallery[:0])])
    for y, got in zip(unit(images), found.class_residuals, strict=True):
        w = weights(y - unit([gallery.mean(axis=0)])[0]) if name == "rsc" else np.ones_like(y)
        for _ in range(rounds):
            x = lasso(atoms, y, w, lam)
            w = weights(y - x @ atoms)
        want = class_residuals(y, w, x, atoms, split.gallery.labels)
        # The earlier rounds are solved loosely, and their weights carry the difference on.
        np.testing.assert_allclose(got, want, atol=(0.05 if rounds > 1 else 0.03) * want.max())


def entering_one_by_one(atoms, y):
    """CESR: Lawson and Hanson's NNLS, with new weights after each atom that enters."""
    x, w, pulls = np.zeros(len(atoms)), np.ones_like(y), atoms @ y
    while pulls.max() > 2e-6:
        used = (x > 0) | (np.arange(len(x)) == pulls.argmax())
        while True:
            fit = np.zeros_like(x)
            fit[used] = np.linalg.lstsq((atoms[used] * np.sqrt(w)).T, y * np.sqrt(w))[0]
            if fit.min() >= 0:
                break
            reach, first = min((x[j] / (x[j] - fit[j]), j) for j in np.flatnonzero(fit < 0))
            x, used[first] = x + reach * (fit - x), False
        x, e = fit, y - fit @ atoms
        pulls, w = np.where(used, 0, atoms @ (w * e)), np.exp(-(e**2) / np.mean(e**2))
    return x, w


@pytest.mark.parametrize("offset", [0, 3], ids=["dense codes", "atoms as alike as faces"])
def test_cesr_reweights_after_each_atom(offset):
    rng = np.random.default_rng(0)
    atoms, labels = unit(rng.normal(size=(60, 150)) + offset), np.arange(60) % 6
    probes = unit(rng.random((40, 60)) ** 4 @ atoms + 0.1 * rng.standard_t(3, (40, 150)))
    found = jax.vmap(lambda y: cesr.classify(y, atoms, labels, num_classes=6))(probes)
    assert found.converged.all()
    for y, code, got in zip(probes, found.code, found.class_residuals, strict=True):
        x, w = entering_one_by_one(atoms, y)
        np.testing.assert_allclose(code, x, atol=1e-3)
        np.testing.assert_allclose(got, class_residuals(y, w, x, atoms, labels), atol=2e-3)


def test_the_active_set_solves_nnls_on_repeated_atoms_and_few_features():
    rng = np.random.default_rng(0)
    atoms = np.float32(unit(rng.random((12, 30)) + 2)[np.arange(16) % 12])
    signals = np.float32(unit(rng.random((64, 30)) + 2))
    masks = np.float32(np.arange(30) < np.arange(64)[:, None] % 16)
    start = np.zeros(16, np.float32)
    found = jax.vmap(lambda y, w: active_set.grow(atoms, y, w, start, entering=8))(signals, masks)
    assert found.converged.all()
    assert found.x.min() >= 0
    for y, w, x in zip(signals, masks, found.x, strict=True):
        least = w @ (y - nnls(atoms, y, w) @ atoms) ** 2
        assert w @ (y - x @ atoms) ** 2 == pytest.approx(least, rel=1e-3, abs=1e-7)


def test_cesr_admits_running_out_and_has_no_derivative():
    def classify(y, **options):
        return cesr.classify(y, radl.prepare(np.eye(2)), np.arange(2), num_classes=2, **options)

    y = np.float32([3, 4])
    short, whole = classify(y, max_rounds=1), classify(y)
    np.testing.assert_allclose([short.code, whole.code], [[0, 0.8], [0.6, 0.8]], atol=1e-5)
    assert (short.converged, whole.converged, classify(-y).label) == (False, True, -1)
    with pytest.raises(TypeError, match=r"`cesr\.classify` has no derivative"):
        jax.grad(lambda y: classify(y).code.sum())(y)


@pytest.mark.parametrize(("name", "images"), [("esrc", 1), ("esrc", 3), ("radl_no_dl", 2)])
def test_atoms_are_drawn_as_many_of_a_subject_as_the_gallery_has(name, images):
    faces, labels = np.random.default_rng(0).random((120, 30)), np.arange(120) % 10
    external = External(Faces(faces[:10], labels[:10]), Faces(faces, labels))
    gallery = Faces(faces[: 4 * images], np.arange(4 * images) % 4)
    method = methods.find(name)
    atoms = method.learn(external, gallery, methods.settle(method, atoms=12))["atoms"]
    faces = unit(faces)
    candidates = unit(faces - [faces[labels == label].mean(axis=0) for label in labels])
    sources = np.argmax(np.asarray(atoms) @ candidates.T, axis=1)
    np.testing.assert_allclose(atoms, candidates[sources], atol=1e-5)
    runs = labels[sources].reshape(-1, images)
    assert (runs == runs[:, :1]).all()
    assert len(set(sources)) == 12
    assert len(set(runs[:, 0])) > 2


@pytest.mark.parametrize("atoms", [1, 2])
def test_ksvd_learns_every_atom_that_it_is_asked_for(split, atoms):
    """There are two references: one atom is learned from them, and two need the other faces."""
    method, (references, faces, _) = methods.find("ksvd"), split.external
    found = method.learn(split.external, split.gallery, methods.settle(method, atoms=atoms))
    signals = unit(references.samples if atoms == 1 else [*references.samples, *faces.samples])
    errors = np.linalg.lstsq(np.float64(found["atoms"]).T, signals.T)[1]
    assert len(found["atoms"]) == atoms
    assert errors.sum() == pytest.approx(np.sum(np.linalg.svd(signals)[1][atoms:] ** 2), rel=0.02)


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
        want = class_residuals(y, w, oracles.lasso(atoms, y, w, 1e-3), atoms, split.gallery.labels)
        np.testing.assert_allclose(got, want, atol=0.003 * want.max())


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
    assert (found.label, found.converged) == (labels[2], True)
    np.testing.assert_allclose(found.errors, (y - gallery[2]) / np.linalg.norm(y), atol=2e-3)
    assert not sparse_errors.classify(*arguments, num_classes=8, max_steps=2).converged
    with pytest.raises(ValueError, match="`lam` must be above 0"):
        sparse_errors.classify(*arguments, num_classes=8, lam=0.0)


@pytest.mark.parametrize("gap", [0, 1e-5, 1e-3, 1e-1])
def test_sparse_errors_converge_to_the_minimum_beside_near_copies(split, gap):
    gallery, rng = unit(split.gallery.samples), np.random.default_rng(0)
    gallery[4:] = unit(gallery[:4] + gap * unit(rng.normal(size=gallery[:4].shape)))
    atoms = np.concatenate([gallery, np.eye(gallery.shape[1])])
    for y in [gallery[0], *unit(split.probes.samples[PROBES])]:
        found = sparse_errors.classify(
            y, radl.prepare(gallery), split.gallery.labels, num_classes=8
        )
        excess = oracles.excess(
            atoms, y, np.ones_like(y), 1e-3, np.append(found.code, found.errors)
        )
        assert excess < 1e-4 if found.converged else 0 < gap < 0.1


def test_sparse_errors_reach_the_minimum_on_wide_dictionaries_of_clustered_atoms():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        centres = rng.normal(size=(5, 30)) + 3 * rng.normal(size=30)
        atoms = unit(np.repeat(centres, 8, axis=0) + 0.01 * rng.normal(size=(40, 30)))
        y = oracles.unit(atoms[::8].sum(axis=0) + 0.05 * rng.normal(size=30))
        found = sparse_errors.classify(y, radl.prepare(atoms), np.arange(40) // 8, num_classes=5)
        x, block = np.append(found.code, found.errors), np.vstack([atoms, np.eye(30)])
        assert found.converged and oracles.excess(block, y, np.ones(30), 1e-3, x) < 1e-4, seed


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


def test_ssec_leaves_a_clean_face_whole(split, drive):
    images = split.probes.samples[np.isin(split.variations, ["expression", "neutral"])]
    found = drive("ssec", split.gallery, None, images)[1]
    assert found.occlusion.mean() < 0.1


def test_ssec_threshold_and_choice_of_round():
    assert ssec.two_means(np.float32([0, 0, 0, 1, 1, 1, 1, 8, 10])) == pytest.approx(67 / 14)
    assert ssec.irregularity(np.pad(np.ones((3, 3), bool), 2)) == pytest.approx(4)
    errors, shapes = np.array([5.0, 2, 4, 6]), np.array([0.0, 4, 9, 0])
    assert [ssec.best_round(errors, shapes, weight) for weight in (0.1, 0.5, 1)] == [2, 1, 0]


@pytest.mark.parametrize(("name", "least"), [("cesr", 87), ("ssec", 93)])
def test_real_subset_iii_is_named_best_with_nothing_hidden(real_faces, name, least):
    clean = data.yaleb_subset(data.read_yaleb(real_faces / "CroppedYale"), subset=3)
    hidden = data.corrupt(
        clean, "block", level=30, occluder=data.read_image(real_faces / "mandrill.tif")
    )
    trained = methods.train(methods.find(name), clean.gallery)
    found = [trained.predict(each.probes.samples) for each in (clean, hidden)]
    accuracies = [100 * np.mean(each.label == clean.probes.labels) for each in found]
    assert accuracies[0] >= max(least, accuracies[1])
    assert name == "cesr" or found[0].occlusion.mean() < 0.05
