"""Each step of `unified` against an independent computation."""

import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from radl_jax.features.contrast import fine_texture, gabor_profiles, smooth, weighted_mean
from radl_jax.linear import principal_components, ridge_templates
from radl_jax.unified import alignment, cues, evidence

SIZE = (40, 32)
profiles, texture = jax.jit(gabor_profiles), jax.jit(fine_texture)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def test_smooth_is_a_gaussian_mean_over_what_lies_inside():
    maps = noise(2, 11, 9)

    def blur(x):
        return ndimage.gaussian_filter(x, (0, 1.5, 1.5), mode="constant", truncate=5)

    expected = blur(maps) / blur(np.ones_like(maps))
    np.testing.assert_allclose(smooth(maps, 1.5), expected, atol=1e-5)
    np.testing.assert_allclose(smooth(maps, 1.5, stride=2), expected[:, 1::2, 1::2], atol=1e-5)


@pytest.mark.parametrize("feature", [profiles, texture])
def test_features_ignore_gain_and_offset_and_vanish_on_a_flat_image(feature):
    image = noise(*SIZE)
    for changed in (1e-20 * image, 1e20 * image, 30 * image + 128):
        np.testing.assert_allclose(feature(changed), feature(image), atol=2e-3)
    assert not np.any(feature(np.full(SIZE, 0.7, np.float32)))


@pytest.mark.parametrize("feature", [profiles, functools.partial(texture, faint=1e-6)])
def test_features_are_the_same_inside_a_shadow(feature):
    image = noise(*SIZE)
    shaded = image * np.where(np.arange(SIZE[0]) < 30, 0.1, 1).astype(np.float32)[:, None]
    np.testing.assert_allclose(feature(shaded)[:5], feature(image)[:5], atol=0.05)


def test_differences_fade_from_the_texture_only_when_they_are_faint():
    def strength(gain):
        image = noise(*SIZE) * np.where(np.arange(SIZE[0]) < 30, gain, 1).astype("f")[:, None]
        return float(np.mean(texture(image)[:5] * texture(noise(*SIZE))[:5]))

    assert strength(0.1) == pytest.approx(strength(1), rel=0.01)
    assert strength(1e-5) < strength(1) / 10


@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (1, 2), (2, 5)])
def test_a_grating_peaks_in_its_own_band(scale, orientation):
    rows, columns = np.indices(SIZE)
    k, angle = np.pi / 2 / 2 ** (scale / 2), np.pi * orientation / 6
    grating = np.cos(k * (columns * np.cos(angle) + rows * np.sin(angle))).astype(np.float32)
    profile = np.asarray(profiles(grating))[10, 8]
    assert profile.argmax() == 6 * scale + orientation
    assert np.mean(profile**2) == pytest.approx(1, abs=0.03)


@given(st.integers(1, 5000), st.integers(1, 5000))
def test_any_size_gets_a_bounded_grid_that_covers_it(height, width):
    size = cues.shrunk_size((height, width))
    rows, columns = cues.cell_grid((height, width))
    assert cues.shrunk_size(size) == size
    assert rows * columns <= 900
    assert any((rows, columns) == tuple(np.ceil(np.divide(size, side))) for side in (1, 2, 3, 4))


def test_a_patch_holds_its_own_pixels():
    maps = noise(2, 5, 6)
    padded = np.concatenate([maps, maps[:, -1:]], axis=1)
    expected = padded.reshape(2, 3, 2, 3, 2).mean(axis=(2, 4))
    np.testing.assert_allclose(cues.patch_means(maps), expected, atol=1e-6)
    np.testing.assert_allclose(cues.patches(maps).reshape(4, 2, 3, 3).mean(0), expected, atol=1e-6)


def test_a_weighted_mean_ignores_what_has_no_weight():
    ramp, weights = np.indices((30, 25), np.float32).sum(axis=0), np.ones((30, 25), np.float32)
    weights[::2] = 0
    found = jax.jit(weighted_mean, static_argnums=2)(np.where(weights, ramp, 1e3), weights, 2.0)
    np.testing.assert_allclose(found[8:-8, 8:-8], ramp[8:-8, 8:-8], atol=0.02)


def test_classes_part_two_surfaces_by_brightness_or_by_roughness():
    image = 0.01 * noise(24, 48)
    image[:, 16:32] += 1
    image[:, 32:] *= 20
    classes = np.asarray(jax.jit(cues.appearance)(image))
    dark, bright, rough = (classes[:, :, x : x + 4].mean(axis=(1, 2)) for x in (1, 10, 19))
    np.testing.assert_allclose(classes.sum(axis=0), 1, atol=1e-5)
    assert np.minimum(dark, bright).sum() == 0
    assert np.minimum(dark, rough).sum() < 0.1


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_templates_read_off_the_ridge_code(shape):
    atoms, y = noise(*shape), np.linspace(-1, 2, shape[1])
    shares = np.array([[0.5, 0.5, 0], [0, 0, 1]], np.float32)
    system = np.vstack([atoms.T, np.sqrt(0.3) * np.eye(len(atoms))])
    code = np.linalg.lstsq(system, np.append(y, np.zeros(len(atoms))))[0]
    found = np.asarray(ridge_templates(atoms, shares, 0.3)) @ y
    np.testing.assert_allclose(found, shares @ code[:3], atol=1e-5)


def test_the_leading_components_of_many_rows_are_those_of_the_svd():
    rows = noise(2100, 200) * np.arange(1, 201, dtype=np.float32) ** -0.5
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    found = np.asarray(jax.jit(principal_components, static_argnums=1)(rows, 8))
    np.testing.assert_allclose(np.abs(found @ axes[:8].T), np.diag(lengths[:8]), atol=0.01)


def test_visible_energy_is_its_formula():
    maps, labels = noise(3, 12, 10) + 0.2, np.arange(120).reshape(12, 10) % 7

    def blur(x):
        return ndimage.gaussian_filter(x, 2, mode="constant", truncate=5)

    def energy(e):
        means = np.bincount(labels.ravel(), e.ravel()) / (np.bincount(labels.ravel()) + 3)
        regions = blur((means.clip(0)[labels] + 0.06) * e) / blur(np.ones_like(e))
        return 120 * np.sqrt(np.mean(regions[1::2, 1::2].clip(0) ** 2))

    classes = np.float32(labels == np.arange(7)[:, None, None])
    found = jax.jit(evidence.visible_energy)(maps, classes)
    np.testing.assert_allclose(found, [energy(e) for e in maps], rtol=1e-4)


def test_agreement_prefers_a_part_that_matches_to_a_faint_likeness_all_over():
    part = np.full((24, 20), -1, np.float32)
    part[:6] = 2
    faint = np.full_like(part, 0.3)
    assert part.sum() < faint.sum()
    assert np.argmax(evidence.agreement(np.stack([faint, part]))) == 1


@pytest.mark.parametrize(("penalty", "undone"), [(0.0, True), (1e4, False)])
def test_a_shift_that_is_worth_its_penalty_is_undone(penalty, undone):
    templates = noise(3, 2, 12, 10)
    probe = np.roll(templates[1], (2, -1), axis=(1, 2))
    padded = np.pad(probe, [(0, 0), (2, 2), (2, 2)], "edge")
    expected = [
        np.tensordot(templates, padded[:, i : i + 12, j : j + 10], 3).max()
        for i, j in np.ndindex(5, 5)
    ]

    @jax.jit
    def search(probe):
        field = alignment.padded(probe, 2, axis=1)
        moved = functools.partial(alignment.moved, field, reach=2, axis=1)
        found = alignment.correlations(field, templates, 2), alignment.matches(moved, templates, 2)
        return found, moved(alignment.best_shift(found[0], 2, lambda length: penalty * length))

    matches, found = search(probe)
    np.testing.assert_allclose(matches, [expected] * 2, atol=1e-3)
    np.testing.assert_array_equal(
        found[:, :-2, 1:], (templates[1] if undone else probe)[:, :-2, 1:]
    )
