import pytest

from radl_jax import data, recogniser


@pytest.fixture(autouse=True, scope="module")
def compiled_programs_are_dropped():
    """Not between these modules, which all run the programs of `model`."""


@pytest.fixture(scope="session")
def crowd():
    """Six rendered people with one gallery image and two probes each, and three outsiders."""
    return data.render_people(6, size=(44, 32), external=3)


@pytest.fixture(scope="session")
def model(crowd):
    images, external = crowd.gallery.samples, crowd.external.probes
    return recogniser.fit(images, crowd.names, method="radl", external=external, iterations=1)
