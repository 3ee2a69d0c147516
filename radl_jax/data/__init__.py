"""The host side: image and database readers, the papers' protocols, and rendered faces."""

from radl_jax.data.alignment import align
from radl_jax.data.arrays import is_array_file, read_arrays
from radl_jax.data.corruption import SHAPES, behind_blocks, corrupt, generated_texture, occlude
from radl_jax.data.databases.ar import ar_disguise, ar_session, read_ar
from radl_jax.data.databases.cas_peal import cas_peal, read_cas_peal
from radl_jax.data.databases.common import Database
from radl_jax.data.databases.crossing import external_from, read_database
from radl_jax.data.databases.multi_pie import multi_pie, read_multi_pie
from radl_jax.data.databases.yaleb import read_yaleb, yaleb_lighting, yaleb_occlusion, yaleb_subset
from radl_jax.data.eyes import match_eyes, match_faces, read_eyes
from radl_jax.data.folders import list_images
from radl_jax.data.images import MAX_PIXELS, read_image, read_photograph, resize_images
from radl_jax.data.layouts import list_people, list_truths
from radl_jax.data.rendering.collections import (
    render_ar,
    render_cas_peal,
    render_multi_pie,
    render_people,
    render_yaleb,
)
from radl_jax.data.rendering.writing import write_database
from radl_jax.data.splits import Split, external_from_people, sample_probes

__all__ = [
    "MAX_PIXELS",
    "SHAPES",
    "Database",
    "Split",
    "align",
    "ar_disguise",
    "ar_session",
    "behind_blocks",
    "cas_peal",
    "corrupt",
    "external_from",
    "external_from_people",
    "generated_texture",
    "is_array_file",
    "list_images",
    "list_people",
    "list_truths",
    "match_eyes",
    "match_faces",
    "multi_pie",
    "occlude",
    "read_ar",
    "read_arrays",
    "read_cas_peal",
    "read_database",
    "read_eyes",
    "read_image",
    "read_multi_pie",
    "read_photograph",
    "read_yaleb",
    "render_ar",
    "render_cas_peal",
    "render_multi_pie",
    "render_people",
    "render_yaleb",
    "resize_images",
    "sample_probes",
    "write_database",
    "yaleb_lighting",
    "yaleb_occlusion",
    "yaleb_subset",
]
