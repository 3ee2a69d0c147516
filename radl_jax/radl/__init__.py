"""Robust auxiliary dictionary learning (Wei and Wang, IEEE TIP 2015)."""

from radl_jax.radl.classification import Classification, classify, mean_face_weights, prepare
from radl_jax.radl.learning import Learning, learn
from radl_jax.radl.variations import esrc_dictionary

__all__ = [
    "Classification",
    "Learning",
    "classify",
    "esrc_dictionary",
    "learn",
    "mean_face_weights",
    "prepare",
]
