"""Recognising your own faces: `fit` a model, `predict` with it, `enrol` more, `save` and `load`.

These work on arrays. `radl_jax.recogniser.job` does the same from files, and writes a report.
"""

from radl_jax.recogniser.model import Model, enrol, fit
from radl_jax.recogniser.prediction import Match, predict
from radl_jax.recogniser.storage import load, save

__all__ = ["Match", "Model", "enrol", "fit", "load", "predict", "save"]
