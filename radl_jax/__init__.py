"""Face recognition from one or a few photographs, under harsh light and disguise."""

from radl_jax import features, mec, radl, residuals, solvers, unified
from radl_jax.residuals import rho, weight
from radl_jax.solvers import weighted_lasso, weighted_nnls

__all__ = [
    "features",
    "mec",
    "radl",
    "residuals",
    "rho",
    "solvers",
    "unified",
    "weight",
    "weighted_lasso",
    "weighted_nnls",
]
