"""The protocol for any labelled faces: a random choice of who is who, and of the gallery."""

import numpy as np

from radl_jax.data.databases import common
from radl_jax.data.databases.common import Database
from radl_jax.data.splits import Split, external_from_people, numbered


def draw_roles(
    names: np.ndarray,
    *,
    gallery_images: int = 1,
    external_people: int = 0,
    stranger_people: int = 0,
    seed: int = 0,
) -> np.ndarray:
    """Each sample's role in one random split: gallery, probe, stranger, external or unused.

    External people are drawn from those with several images. Strangers are drawn first from those
    with one, who could not be enrolled and probed. Everyone else is enrolled, unless that would
    leave them no probe. Under one seed, a larger gallery holds a smaller one's images of a person.

    Args:
        names: `(count,)`, whom each sample shows.
        gallery_images: How many samples of each person are enrolled.
        external_people: How many people are only learned from.
        stranger_people: How many people are only probed with.
        seed: The seed of the draw.

    Returns:
        `(count,)` of text.

    >>> sorted(draw_roles(np.array(["ann", "ann", "bob", "bob", "eve"])).tolist())
    ['gallery', 'gallery', 'probe', 'probe', 'unused']
    """
    rng, labels = np.random.default_rng(seed), numbered(names)
    counts = np.bincount(labels)
    people = rng.permutation(len(counts))
    several, single = people[counts[people] > 1], people[counts[people] == 1]
    external, others = several[:external_people], np.append(single, several[external_people:])
    strangers, rest = others[:stranger_people], others[stranger_people:]
    enrolled = rest[counts[rest] > gallery_images]
    if len(enrolled) < 2:
        outside = " besides the `external_people` and `stranger_people`" * (len(rest) < len(people))
        raise ValueError(
            f"`gallery_images={gallery_images}` needs two people with more images than that"
            f"{outside}; of the {len(people)} people, {np.sum(counts > gallery_images)} have more"
        )
    order = np.lexsort((rng.random(len(labels)), labels))
    turn = np.argsort(order) - (np.cumsum(counts) - counts)[labels]
    groups = [np.isin(labels, group) for group in (external, strangers, enrolled)]
    own = np.where(turn < gallery_images, "gallery", "probe")
    return np.select(groups, ["external", "stranger", own], "unused")


def split_by_roles(database: Database, roles: np.ndarray) -> Split:
    """The split in which each image has its role from `draw_roles`. Its shot is its variation.

    >>> faces = data.render_ar(subjects=4, size=(22, 16))
    >>> split_by_roles(faces, draw_roles(faces.subjects, gallery_images=2)).gallery.samples.shape
    (8, 22, 16)
    """
    outside, external = roles == "external", None
    if outside.any():
        external = external_from_people(database.images[outside], database.subjects[outside])
    probes = np.isin(roles, ("probe", "stranger"))
    return common.split_of(database, roles == "gallery", probes, database.shots, external)
