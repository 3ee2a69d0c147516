"""Recognising your own faces: `fit` a model, `predict` with it, change its people, and `save` it.

These work on arrays, or on photographs. `python -m experiments.identify` does the same for folders.
"""

from radl_jax.recogniser.calibration import Calibration
from radl_jax.recogniser.enrolment import enrol, fit, remove
from radl_jax.recogniser.model import Model
from radl_jax.recogniser.prediction import Match, least_score, predict
from radl_jax.recogniser.reconstruction import reconstruct
from radl_jax.recogniser.storage import load, save
from radl_jax.recogniser.verification import Verdict, verify

__all__ = [
    "Calibration",
    "Match",
    "Model",
    "Verdict",
    "enrol",
    "fit",
    "least_score",
    "load",
    "predict",
    "reconstruct",
    "remove",
    "save",
    "verify",
]
