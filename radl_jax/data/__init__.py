"""The host side: image and database readers, the papers' protocols, and rendered faces."""

from radl_jax.data.corruption import generated_texture, occlude
from radl_jax.data.databases.ar import ar_disguise, ar_session, read_ar
from radl_jax.data.databases.common import Database
from radl_jax.data.databases.yaleb import read_yaleb, yaleb_lighting, yaleb_occlusion
from radl_jax.data.folders import list_images, list_people
from radl_jax.data.images import MAX_PIXELS, read_image, resize_images
from radl_jax.data.splits import Split, external_from_people, sample_probes

__all__ = [
    "MAX_PIXELS",
    "Database",
    "Split",
    "ar_disguise",
    "ar_session",
    "external_from_people",
    "generated_texture",
    "list_images",
    "list_people",
    "occlude",
    "read_ar",
    "read_image",
    "read_yaleb",
    "resize_images",
    "sample_probes",
    "yaleb_lighting",
    "yaleb_occlusion",
]
