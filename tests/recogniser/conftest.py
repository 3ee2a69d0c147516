import pytest

from radl_jax import data, recogniser


@pytest.fixture(scope="session")
def crowd():
    """Six rendered people with one gallery image and two probes each, and three outsiders."""
    return data.render_people(6, size=(44, 32), external=3)


@pytest.fixture(scope="session")
def model(crowd):
    return recogniser.fit(
        crowd.gallery.samples, crowd.names, method="radl", external=crowd.external.probes
    )
