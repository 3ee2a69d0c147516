"""Recognising your own faces: `fit` a model, `predict` with it, change its people, and `save` it.

These work on arrays. `python -m experiments.identify` does the same from files.
"""

from radl_jax.recogniser.calibration import Calibration
from radl_jax.recogniser.enrolment import enrol, fit, remove
from radl_jax.recogniser.model import Model
from radl_jax.recogniser.prediction import Match, least_score, predict
from radl_jax.recogniser.reconstruction import reconstruct
from radl_jax.recogniser.storage import load, save

__all__ = [
    "Calibration",
    "Match",
    "Model",
    "enrol",
    "fit",
    "least_score",
    "load",
    "predict",
    "reconstruct",
    "remove",
    "save",
]
