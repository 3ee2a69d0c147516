import pytest

from radl_jax import data, methods


@pytest.fixture(scope="session")
def split():
    """Eight enrolled and two external rendered subjects, at 16×12."""
    database = data.render_ar(subjects=10, size=(16, 12))
    return data.sample_probes(data.ar_session(database), 48)


@pytest.fixture(scope="session")
def drive():
    """Takes a method by name from images to what it learned and its decisions."""

    def run(name, gallery, external, probes, **wishes):
        method = methods.find(name)
        settings = methods.settle(method, features="pixel", **wishes)
        trained = methods.train(method, gallery, external, settings)
        return trained.learned, trained.predict(probes)

    return run
