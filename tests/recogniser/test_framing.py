import numpy as np
import pytest
from scipy import ndimage

from radl_jax import data
from radl_jax.faces import Faces
from radl_jax.recogniser import framing


def test_faces_amid_backgrounds_seem_unaligned():
    crops = data.render_people(8, size=(44, 32), external=0).gallery
    noise = np.random.default_rng(0).normal(size=(8, 90, 90))
    scenes = 128 + 300 * ndimage.gaussian_filter(noise, (0, 3, 3))
    scenes[:, :10] = scenes[:, :, :6] = 0  # Margins that all share are no sign of a face.
    scenes[:, 20:64, 29:61] = crops.samples
    assert not framing.seems_unaligned(crops)
    assert framing.seems_unaligned(crops._replace(samples=scenes))
    assert not framing.seems_unaligned(Faces(scenes[:7], crops.labels[:7]))
    # One person's images share a background, which says nothing of the crop.
    assert framing.seems_unaligned(Faces(scenes.repeat(3, axis=0), crops.labels.repeat(3)))


@pytest.mark.parametrize(
    ("files", "unaligned"),
    [("LFW/*/*_0001.jpg", True), ("ORL/*/1.pgm", False), ("CroppedYale/*/*A+110E+15.pgm", False)],
)
def test_real_galleries(real_faces, files, unaligned):
    images = np.stack([data.read_image(file) for file in sorted(real_faces.glob(files))[:32]])
    for eight in np.split(images, 4):
        assert framing.seems_unaligned(Faces(eight, np.arange(8))) == unaligned
