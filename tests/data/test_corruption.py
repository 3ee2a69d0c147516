"""Each corruption hides its share, in its own outline."""

import numpy as np
import pytest
from scipy import ndimage, stats

from radl_jax import data
from radl_jax.faces import Faces

COUNT, GREY, OCCLUDER = 6, 300, np.full((9, 9), 7)


def split_of(samples):
    faces = Faces(samples, np.arange(len(samples)))
    return data.Split(faces, (), None, faces, (), (), None, True)


def corrupt(shape, level, size=(96, 84), seed=0):
    split = split_of(np.full((COUNT, *size), GREY, np.float32))
    found = data.corrupt(split, shape, level=level, occluder=OCCLUDER, seed=seed)
    assert np.all(split.probes.samples == GREY)
    return found.probes.samples, found.masks


@pytest.mark.parametrize("shape", ["blobs", "frame", "bars", "pixels"])
@pytest.mark.parametrize(("level", "pixels"), [(0, 0), (30, 105), (80, 280), (100, 350)])
def test_the_share_is_exact_and_the_rest_is_kept(shape, level, pixels):
    images, masks = corrupt(shape, level, (25, 14))
    assert np.all(masks.sum(axis=(1, 2)) == pixels)
    np.testing.assert_array_equal(images != GREY, masks)
    assert shape == "pixels" or np.allclose(images[masks], 7)


@pytest.mark.parametrize("shape", data.SHAPES)
def test_outlines_differ_by_probe_and_by_seed_alone(shape):
    masks = corrupt(shape, 40)[1]
    assert len(np.unique(masks, axis=0)) == COUNT
    np.testing.assert_array_equal(masks, corrupt(shape, 40)[1])
    assert np.any(masks != corrupt(shape, 40, seed=1)[1])


def test_a_frame_leaves_one_disc_near_the_middle():
    for window in ~corrupt("frame", 90)[1]:
        places = np.argwhere(window)
        centre = places.mean(axis=0)
        assert np.all(np.abs(centre / window.shape - 0.5) <= 0.26)
        assert np.hypot(*(places - centre).T).max() < np.sqrt(len(places) / np.pi) + 0.5


@pytest.mark.parametrize("scale", [1, 2])
def test_bars_have_a_period_of_28_that_scales_with_the_image(scale):
    for mask in corrupt("bars", 50, (96 * scale, 84 * scale))[1]:
        spectrum = np.abs(np.fft.fft2(mask - 0.5, (512, 512)))
        peak = np.fft.fftfreq(512)[list(np.unravel_index(spectrum.argmax(), spectrum.shape))]
        assert 1 / np.hypot(*peak) == pytest.approx(28 * scale, rel=0.12)


def test_blobs_are_few_and_pixels_are_scattered_and_uniform():
    assert all(1 <= ndimage.label(mask)[1] < 15 for mask in corrupt("blobs", 30)[1])
    images, masks = corrupt("pixels", 30)
    assert np.mean(masks[:, 1:] & masks[:, :-1]) == pytest.approx(0.09, abs=0.005)
    assert stats.kstest(images[masks], "uniform", (0, 255)).pvalue > 0.001


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="one of block, blobs"):
        corrupt("disc", 10)
    with pytest.raises(ValueError, match="`level`"):
        corrupt("bars", 101)
    with pytest.raises(ValueError, match="only images"):
        data.corrupt(split_of(np.ones((2, 5))), "pixels", level=10)
