"""Every recogniser behind one interface, and the functions that drive it."""

from radl_jax.methods.interface import Learned, Method, Prediction, Settings
from radl_jax.methods.pipeline import Decision, describe, enrol, learn, predict, settle, view
from radl_jax.methods.registry import NAMES, find

__all__ = [
    "NAMES",
    "Decision",
    "Learned",
    "Method",
    "Prediction",
    "Settings",
    "describe",
    "enrol",
    "find",
    "learn",
    "predict",
    "settle",
    "view",
]
