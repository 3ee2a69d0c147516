"""Scattered noise is removed, and nothing else is touched."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from radl_jax import data, methods
from radl_jax.unified.denoising import denoise

SIZE = (66, 48)
denoise_all = jax.jit(jax.vmap(denoise))


@pytest.fixture(scope="module")
def faces():
    return np.asarray(data.render_people(4, size=SIZE).gallery.samples, np.float32)


def replaced(faces, share, values):
    rng = np.random.default_rng(0)
    return np.float32(
        np.where(rng.random(faces.shape) < share, rng.choice(values, faces.shape), faces)
    )


@pytest.mark.parametrize(
    ("share", "values"), [(0.1, range(256)), (0.7, range(256)), (0.7, [0, 255]), (0.6, [255])]
)
def test_outliers_of_any_distribution_go_better_than_by_any_median(faces, share, values):
    noisy = replaced(faces, share, values)
    medians = [ndimage.median_filter(noisy, (1, side, side)) for side in (3, 5, 7, 9)]
    error = np.abs(denoise_all(noisy) - faces).mean()
    assert error < np.abs(medians - faces).mean(axis=(1, 2, 3)).min()


def test_noise_on_every_pixel_falls_by_a_third(faces):
    noisy = faces + 30 * np.random.default_rng(0).standard_normal(faces.shape, np.float32)
    assert np.std(denoise_all(noisy) - faces) < 20


def test_clean_occluded_and_unusable_images_stay_as_they_are_beside_a_noisy_one(faces):
    images = data.occlude(faces, data.generated_texture(), level=80)[0]
    images[0], images[1], images[2] = replaced(faces[0], 0.3, [0]), faces[1], np.nan
    found = denoise_all(images)
    np.testing.assert_array_equal(found[1:], images[1:])
    assert np.abs(found[0] - faces[0]).mean() < 5


def test_the_method_removes_noise_before_it_resizes(faces):
    method, size = methods.find("unified"), (33, 24)
    found = method.describe(replaced(faces[0], 0.3, [255]), methods.settle(method, size=size))
    assert np.abs(found - data.resize_images(faces[:1], size)[0]).mean() < 5


def test_gain_and_offset_pass_through(faces):
    noisy = replaced(faces, 0.3, range(256))
    np.testing.assert_allclose(denoise_all(noisy / 64 - 3), denoise_all(noisy) / 64 - 3, atol=0.01)


def test_the_gradient_is_that_of_finite_differences(faces):
    with jax.enable_x64():
        clean = jnp.asarray(faces[0, 16:48, 8:40], float)
        weights, step, noise = np.random.default_rng(0).standard_normal((3, 32, 32))
        measure = jax.jit(jax.value_and_grad(lambda image: jnp.sum(weights * denoise(image))))
        for image in clean, clean + 30 * noise:
            change = measure(image + 1e-6 * step)[0] - measure(image - 1e-6 * step)[0]
            np.testing.assert_allclose(jnp.sum(measure(image)[1] * step), change / 2e-6, rtol=1e-4)
