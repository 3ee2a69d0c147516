import numpy as np
import pytest

from radl_jax import data, recogniser


@pytest.fixture(autouse=True, scope="module")
def compiled_programs_are_dropped():
    """Not between these modules, which all run the network."""


@pytest.fixture(scope="session")
def albums(networks, real_faces):
    """The files of the first 40 people of LFW who have several."""
    files = {each.name: sorted(each.glob("*.jpg")) for each in sorted(real_faces.glob("LFW/*"))}
    return dict([(name, own) for name, own in files.items() if len(own) > 1][:40])


@pytest.fixture(scope="session")
def portraits(albums):
    """Each person's first two photographs, cut so that they show nobody else."""
    return {
        name: [np.ascontiguousarray(data.read_photograph(file)[35:215, 60:190]) for file in own[:2]]
        for name, own in albums.items()
    }


@pytest.fixture(scope="session")
def few(portraits):
    """A model of `sface` with four people."""
    names = list(portraits)[:4]
    return recogniser.fit([portraits[n][0] for n in names], names, photos=True, method="sface")
