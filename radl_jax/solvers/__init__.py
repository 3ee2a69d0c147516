"""Weighted sparse coding, with a certificate and an implicit derivative."""

from radl_jax.solvers.dictionary import Dictionary, in_full, prepare
from radl_jax.solvers.lasso import weighted_lasso, weighted_nnls
from radl_jax.solvers.problem import Solution

__all__ = ["Dictionary", "Solution", "in_full", "prepare", "weighted_lasso", "weighted_nnls"]
