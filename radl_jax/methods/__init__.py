"""Every recogniser behind one interface, and the functions that drive it."""

from radl_jax.methods.interface import Learned, Method, Prediction, reading
from radl_jax.methods.pipeline import (
    Trained,
    check_vectors,
    chunks,
    describe,
    enrol,
    framed,
    learn,
    margin,
    parameters,
    predict,
    settle,
    sized,
    train,
    uses_network,
    view,
)
from radl_jax.methods.radl import radl_with
from radl_jax.methods.registry import NAMES, find
from radl_jax.methods.settings import COMMON, Parameter, Settings

__all__ = [
    "COMMON",
    "NAMES",
    "Learned",
    "Method",
    "Parameter",
    "Prediction",
    "Settings",
    "Trained",
    "check_vectors",
    "chunks",
    "describe",
    "enrol",
    "find",
    "framed",
    "learn",
    "margin",
    "parameters",
    "predict",
    "radl_with",
    "reading",
    "settle",
    "sized",
    "train",
    "uses_network",
    "view",
]
