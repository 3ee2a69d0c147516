import atexit
import os
import shutil
import tempfile
from pathlib import Path

# Test processes share the cores, and BLAS threads that wait for each other would crawl.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Compiling is most of the tests' time, so the workers share what they compile, for this run alone.
if "PYTEST_XDIST_WORKER" not in os.environ:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp()
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    atexit.register(shutil.rmtree, os.environ["JAX_COMPILATION_CACHE_DIR"], ignore_errors=True)

import jax
import pytest

from radl_jax import data, methods
from radl_jax.apps import launching

launching.compile_quickly()


@pytest.fixture(scope="session")
def real_faces():
    """The folder that holds AR, CroppedYale, ORL, LFW, mat and mandrill.tif."""
    if not os.environ.get("RADL_FACES"):
        pytest.skip("RADL_FACES names no folder of real databases")
    return Path(os.environ["RADL_FACES"])


@pytest.fixture(scope="session")
def networks():
    """The folder of the two networks' files. No test downloads them."""
    if not os.environ.get("RADL_NETWORKS"):
        pytest.skip("RADL_NETWORKS names no folder of networks")
    for module in ("cv2", "onnx"):
        pytest.importorskip(module)
    return Path(os.environ["RADL_NETWORKS"])


@pytest.fixture(autouse=True, scope="module")
def compiled_programs_are_dropped():
    """Each holds memory maps, of which a process may have only so many."""
    yield
    jax.clear_caches()


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def strict():
    """No silent change of type or rank. A module takes it by `pytest.mark.usefixtures`."""
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        yield


@pytest.fixture(scope="session")
def real_ar(real_faces):
    """AR's fold 4, both sessions, as `gabor_sqrt` features: gallery, external faces and probes."""
    split = data.ar_session(data.read_ar(real_faces / "AR"), session=None)
    method = methods.Method(classify=None, defaults=methods.Settings(features="gabor_sqrt"))
    return [
        faces._replace(samples=methods.describe(method, faces.samples, method.defaults))
        for faces in (split.gallery, split.external.probes, split.probes)
    ]
