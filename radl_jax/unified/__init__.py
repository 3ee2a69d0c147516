"""The recommended recogniser: evidence from shape and from fine texture, cell by cell."""

from radl_jax.unified.classification import Recognition, classify
from radl_jax.unified.enrolment import Model, Variation, enrol, learn

__all__ = ["Model", "Recognition", "Variation", "classify", "enrol", "learn"]
