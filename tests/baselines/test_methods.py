"""What every baseline owes its user."""

import numpy as np
import pytest

from radl_jax import data
from radl_jax.faces import Faces

pytestmark = pytest.mark.usefixtures("strict")
NAMES = ["src_identity", "adl", "svdl", "ksvd", "pcrc", "agl", "cesr", "igo_pca", "ssec"]
NAMES += ["crc", "lrc"]


@pytest.mark.parametrize("name", NAMES)
def test_names_enrolled_faces_and_no_blank_or_broken_one(split, drive, name):
    faces = split.gallery.samples
    images = np.concatenate([faces, 0.5 * faces, 0 * faces[:1], np.nan * faces[:1]])
    found = drive(name, split.gallery, split.external, images, atoms=4)[1]
    assert found.label.tolist() == [*range(8), *range(8), -1, -1]
    assert found.converged.tolist() == [True] * 16 + [False] * 2


@pytest.mark.parametrize("name", ["svdl", "pcrc", "agl", "igo_pca"])
def test_uneven_gallery_and_a_few_unpaired_external_faces(split, drive, name):
    faces, labels = split.external.probes
    chosen = [0, 5, 8, -1, -7]
    external = data.external_from_people(faces[chosen], labels[chosen])
    gallery = Faces(split.gallery.samples, np.array([2, 0, 0, 1, 0, 2, 0, 0]))
    found = drive(name, gallery, external, gallery.samples, atoms=4)[1]
    assert found.label.tolist() == gallery.labels.tolist()
