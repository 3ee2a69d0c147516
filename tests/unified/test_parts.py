"""Each step of `unified` against an independent computation."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from radl_jax.features.contrast import fine_texture, gabor_profiles, smooth
from radl_jax.unified import cues, evidence
from radl_jax.unified.enrolment import ridge_templates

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


@pytest.mark.parametrize("feature", [profiles, texture])
def test_features_are_the_same_inside_a_shadow(feature):
    image = noise(*SIZE)
    shaded = image * np.where(np.arange(SIZE[0]) < 30, 0.1, 1).astype(np.float32)[:, None]
    np.testing.assert_allclose(feature(shaded)[:5], feature(image)[:5], atol=0.05)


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
    grid, side = cues.layout((height, width))
    assert cues.shrunk_size(size) == size
    assert 1 <= side <= 4
    assert grid[0] * grid[1] <= 900
    assert all(0 <= side * cells - pixels < side for cells, pixels in zip(grid, size, strict=True))


def test_a_texture_cell_holds_its_own_pixels():
    field = noise(6, 9, 2)
    np.testing.assert_array_equal(cues.texture_cells(field, (2, 3))[1, 2], field[3:, 6:].ravel())


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_templates_read_off_the_ridge_code(shape):
    atoms, y = noise(*shape), np.linspace(-1, 2, shape[1])
    shares = np.array([[0.5, 0.5, 0], [0, 0, 1]], np.float32)
    system = np.vstack([atoms.T, np.sqrt(0.3) * np.eye(len(atoms))])
    code = np.linalg.lstsq(system, np.append(y, np.zeros(len(atoms))))[0]
    found = np.asarray(ridge_templates(atoms, shares, 0.3)) @ y
    np.testing.assert_allclose(found, shares @ code[:3], atol=1e-5)


@pytest.mark.parametrize("shape", [(6, 5), (1, 4), (3, 1)])
def test_the_worst_block_is_that_of_an_exhaustive_search(shape):
    maps = noise(9, *shape) + np.linspace(-3, 3, 9, dtype=np.float32)[:, None, None]
    spans = [list(itertools.combinations_with_replacement(range(n + 1), 2)) for n in shape]
    blocks = [maps[:, a:b, c:d].sum(axis=(1, 2)) for (a, b), (c, d) in itertools.product(*spans)]
    expected = maps.sum(axis=(1, 2)) - np.min(blocks, axis=0)
    np.testing.assert_allclose(jax.jit(evidence.outside_worst_block)(maps), expected, atol=1e-4)


def test_agreement_prefers_a_part_that_matches_to_a_faint_likeness_all_over():
    part = np.full((24, 20), -1, np.float32)
    part[:6] = 2
    faint = np.full_like(part, 0.3)
    assert part.sum() < faint.sum()
    assert np.argmax(evidence.agreement(np.stack([faint, part]))) == 1


@pytest.mark.parametrize(("toll", "undone"), [(0.0, True), (1e4, False)])
def test_register_undoes_a_shift_that_is_worth_its_toll(toll, undone):
    templates = noise(3, 12, 10, 2)
    probe = jnp.roll(templates[1], (2, -1), axis=(0, 1))
    found = evidence.register(probe, lambda field: field, templates, 2, lambda n: toll * n)
    np.testing.assert_array_equal(found[:-2, 1:], (templates[1] if undone else probe)[:-2, 1:])
