import numpy as np
import pytest

from radl_jax import data, methods
from radl_jax.faces import External, Faces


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
        classes = int(np.max(gallery.labels)) + 1
        settings = methods.settle(method, features="pixel", num_classes=classes, **wishes)

        def described(faces):
            return Faces(methods.describe(method, faces.samples, settings), faces.labels)

        gallery = described(gallery)
        external = external and External(*map(described, external[:2]), external.variations)
        learned = methods.learn(method, external, gallery, settings)
        model = methods.enrol(method, gallery, learned, settings)
        probes = methods.describe(method, probes, settings)
        return learned, next(methods.predict(method, model, probes, settings))

    return run
