import jax
import numpy as np
import pytest
from scipy import ndimage

from radl_jax import data, methods, photos
from radl_jax.apps.benchmark.peers import photos as peer
from radl_jax.faces import Faces
from radl_jax.features import crops, sface


@pytest.fixture(scope="module")
def faces(few):
    return np.asarray(few.gallery.samples)


@pytest.mark.parametrize("engine", peer.ENGINES)
def test_the_network_equals_other_runtimes(faces, engine):
    pytest.importorskip("onnxruntime")
    method = methods.find("sface")
    ours = methods.describe(method, faces, method.defaults)
    theirs = peer.embed(np.stack([crops.central(face) for face in faces]), engine)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.slow
def test_its_gradient_is_its_slope(faces, float64):
    weights = jax.tree.map(np.float64, photos.sface_weights())
    face, way = (
        np.float64(crops.central(faces[0])),
        np.random.default_rng(0).normal(size=(112, 112, 3)),
    )
    length = jax.jit(jax.value_and_grad(lambda w, x: (sface.embed(w, x) ** 2).sum(), 1))
    (below, gradient), (above, _) = length(weights, face), length(weights, face + 1e-8 * way)
    np.testing.assert_allclose(np.vdot(gradient, way), (above - below) / 1e-8, rtol=1e-3)


def test_it_is_a_feature_map_for_grey_faces_of_any_crop(networks, real_faces):
    def shots(number):
        return np.stack(
            [data.read_image(real_faces / f"ORL/s{n}/{number}.pgm") for n in range(1, 9)]
        )

    crc = methods.find("crc")
    trained = methods.train(
        crc, Faces(shots(1), np.arange(8)), None, methods.settle(crc, features="sface")
    )
    assert trained.predict(shots(3) / 255).label.tolist() == list(range(8))
    top, left, height, width = photos.find_frame(shots(1))
    tighter = photos.find_frame(shots(1)[:, 28:])
    np.testing.assert_allclose(tighter, [(top - 0.25) / 0.75, left, height / 0.75, width], atol=0.1)
    assert photos.find_frame(np.zeros((2, 20, 16))) == crops.USUAL_FRAME


def test_a_crop_is_moved_by_a_similarity_about_the_nose():
    crop = ndimage.gaussian_filter(np.random.default_rng(0).uniform(0, 255, crops.SHAPE), (2, 2, 0))
    np.testing.assert_allclose(crops.moved(crop, 1, 3 - 2j), crop[14:126, 19:131], atol=1e-2)
    turned = crops.moved(crop, -1, 0)  # about (55.5, 72) of the frame
    np.testing.assert_allclose(turned[40:], crop[120:48:-1, 127:15:-1], atol=1e-2)


def test_a_frame_picks_its_part_of_a_grey_image():
    image = np.random.default_rng(0).integers(0, 256, (224, 56))
    image[0, :2] = 0, 255
    seen = crops.framed(image, (0.25, -0.5, 0.5, 2))
    np.testing.assert_allclose(seen[..., 1], np.pad(image[56:168], [(0, 0), (28, 28)]), atol=1e-2)
