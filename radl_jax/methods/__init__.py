"""Every recogniser behind one interface, and the functions that drive it."""

from radl_jax.methods.interface import Learned, Method, Prediction, Settings, reading
from radl_jax.methods.pipeline import (
    Decision,
    chunks,
    describe,
    enrol,
    learn,
    predict,
    settle,
    view,
)
from radl_jax.methods.registry import NAMES, find

__all__ = [
    "NAMES",
    "Decision",
    "Learned",
    "Method",
    "Prediction",
    "Settings",
    "chunks",
    "describe",
    "enrol",
    "find",
    "learn",
    "predict",
    "reading",
    "settle",
    "view",
]
