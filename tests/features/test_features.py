import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from radl_jax import features
from tests import oracles

pytestmark = pytest.mark.usefixtures("strict")
IMAGE = np.random.default_rng(0).uniform(0, 255, (24, 18)).astype(np.float32)


def magnitudes(image, scales, orientations):
    """Direct two-dimensional convolution with the printed kernel."""
    row, column = np.mgrid[-30:31, -30:31]
    for k in np.pi / 2 / np.sqrt(2) ** np.arange(scales):
        for angle in np.pi * np.arange(orientations) / orientations:
            wave = np.exp(1j * k * (column * np.cos(angle) + row * np.sin(angle)))
            bell = k**2 / np.pi**2 * np.exp(-(k**2) * (row**2 + column**2) / (2 * np.pi**2))
            kernel = bell * (wave - np.exp(-(np.pi**2) / 2))
            yield np.abs(scipy.signal.fftconvolve(np.pad(image, 30, "symmetric"), kernel, "valid"))


@pytest.mark.parametrize(("scales", "orientations"), [(3, 4), (1, 5), (2, 6)])
def test_gabor_magnitudes_are_those_of_the_kernel(scales, orientations):
    ours = jax.jit(lambda x: features.gabor_magnitudes(x, scales=scales, orientations=orientations))
    np.testing.assert_allclose(
        ours(IMAGE), list(magnitudes(IMAGE, scales, orientations)), atol=2e-3
    )


def test_gabor_averages_over_cells():
    expected = np.reshape(list(magnitudes(IMAGE, 3, 4)), (12, 4, 6, 3, 6)).mean((2, 4)).ravel()
    ours = jax.jit(lambda x: features.gabor(x, size=(24, 18), grid=(4, 3), root=True))(IMAGE)
    np.testing.assert_allclose(ours**2, expected, rtol=1e-4)
    assert jax.eval_shape(features.gabor, np.zeros((165, 120), np.uint8)).shape == (2304,)


@pytest.mark.parametrize("size", [(7, 5), (24, 9), (40, 31)])
def test_pixels_are_resized_as_pillow_does(size):
    expected = Image.fromarray(IMAGE).resize(size[::-1], Image.Resampling.BILINEAR)
    np.testing.assert_allclose(features.pixels(IMAGE, size=size), np.ravel(expected), atol=1e-3)


def test_igo_stacks_the_cosine_and_sine_of_the_orientation():
    expected = oracles.field(IMAGE)
    np.testing.assert_allclose(features.igo(IMAGE), expected.ravel(), atol=1e-4)
    np.testing.assert_allclose(features.orientation(IMAGE), np.arctan2(*expected[::-1]), atol=1e-4)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-6), (np.float64, 2e-15)])
def test_orientation_is_exact_in_every_direction(dtype, error):
    down, across = np.mgrid[-20:21, -20:21].reshape(2, -1).astype(dtype)
    ramps = np.reshape([0 * down, across, down, down + across], (2, 2, -1)).transpose(2, 0, 1)
    with jax.enable_x64(dtype == np.float64):
        angles = jax.jit(jax.vmap(features.orientation))(ramps)
    np.testing.assert_allclose(np.asarray(angles)[:, 0, 0], np.arctan2(down, across), 0, error)


@pytest.mark.parametrize("grey", [0.0, 201.0])
@pytest.mark.parametrize("function", [*features.BY_NAME.values(), features.orientation])
def test_flat_images_have_finite_values_and_derivatives(function, grey):
    value, gradient = jax.jit(jax.value_and_grad(lambda x: function(x).sum()))(
        jnp.full((9, 8), grey)
    )
    assert np.isfinite(value) and np.isfinite(gradient).all()


def test_resizing_gives_a_flat_image_no_orientation():
    assert not features.igo(np.full((165, 120), 201, np.uint8), size=(38, 28)).any()


@jax.jit
def described(image):
    return features.igo(image), features.gabor(image, size=(24, 18), grid=(4, 3))


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 999), gain=st.floats(1e-4, 1e4))
def test_gain_scales_gabor_and_leaves_igo_alone(seed, gain):
    image = np.random.default_rng(seed).integers(0, 256, (24, 18)).astype(np.float32)
    (igo, gabor), (bright_igo, bright_gabor) = described(image), described(gain * image)
    np.testing.assert_allclose(bright_igo, igo, atol=1e-3)
    np.testing.assert_allclose(bright_gabor, gain * gabor, rtol=1e-3)


@pytest.mark.parametrize("function", features.BY_NAME.values())
def test_a_colour_image_is_refused(function):
    with pytest.raises(ValueError, match="`image`"):
        function(np.zeros((9, 8, 3)))
