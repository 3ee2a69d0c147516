"""Correntropy-based sparse representation (He, Zheng and Hu, PAMI 2011)."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax import radl, residuals
from radl_jax.solvers import Dictionary

correntropy = residuals.Residual(
    residuals.welsch.rho, residuals.welsch.weight, scale=lambda e, tau: jnp.mean(e**2)
)
"""w = exp(-e²/2σ²), with 2σ² the mean squared residual."""


def classify(
    y: Array,
    gallery: Array | Dictionary,
    labels: Array,
    *,
    num_classes: int,
    max_rounds: ArrayLike = 10,
) -> radl.Classification:
    """Maximises Σ exp(-e²/2σ²) over codes x ≥ 0, by reweighted nonnegative least squares.

    The arguments and the result are those of `radl.classify`.
    """
    return radl.classify(
        y,
        gallery,
        labels,
        num_classes=num_classes,
        lam=0.0,
        nonnegative=True,
        residual=correntropy,
        max_rounds=max_rounds,
    )
