import pytest

from radl_jax import data
from tests.identify.running import NAMES, save


@pytest.fixture(autouse=True, scope="module")
def compiled_programs_are_dropped():
    """Not between these modules, which share most of them."""


@pytest.fixture(scope="session")
def crowd():
    return data.render_people(6, size=(44, 32), external=3)


@pytest.fixture(autouse=True)
def folders(crowd, tmp_path, monkeypatch):
    """A gallery, and as each person's probe the same face, a little darker."""
    monkeypatch.chdir(tmp_path)
    for name, image in zip(NAMES, crowd.gallery.samples, strict=True):
        save(image, f"gallery/{name}/1.png")
        save(image - image // 20, f"probes/{name}/2.png")
