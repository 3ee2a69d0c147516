"""Ridge coding and PCA, which `unified` and the baselines share."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, dot


def principal_components(rows: Array, count: int) -> Array:
    """The leading `count` axes of real or complex rows, uncentred, times their singular values.

    Those past the rank are 0.

    >>> jnp.abs(principal_components(jnp.diag(jnp.array([1.0, 3.0])), 1)).tolist()
    [[0.0, 3.0]]
    """
    variances, mixes = jnp.linalg.eigh(dot(rows, rows.conj().T))
    present = variances > 4 * jnp.finfo(variances.dtype).eps * variances[-1]
    return dot(jnp.where(present[None], mixes, 0)[:, ::-1][:, :count].conj().T, rows)


def principal_axes(rows: Array, count: int) -> Array:
    """`principal_components` at unit length."""
    components = principal_components(rows, count)
    return divide(components, jnp.linalg.norm(components, axis=1, keepdims=True))


def ridge_templates(atoms: Array, shares: Array, ridge: ArrayLike) -> Array:
    """T such that `T @ y = shares @ x`, for the code x that minimises ‖y - x @ atoms‖² + ridge‖x‖².

    The code is linear in y, so it is solved once for all probes. `shares` covers the first atoms;
    the others only absorb what they can. A ridge below the Gram matrix's rounding is raised to it.

    >>> ridge_templates(jnp.eye(2), jnp.eye(1), 3.0).tolist()
    [[0.25, 0.0]]
    """
    count, features = atoms.shape
    shares = jnp.pad(shares, ((0, 0), (0, count - shares.shape[1])))

    def solve(gram: Array, right: Array) -> Array:
        rounding = 4 * jnp.finfo(gram.dtype).eps * jnp.maximum(jnp.trace(gram), 1)
        diagonal = jnp.maximum(ridge, rounding) * jnp.eye(len(gram), dtype=gram.dtype)
        return jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(gram + diagonal), right.T).T

    if count <= features:
        return dot(solve(dot(atoms, atoms.T), shares), atoms)
    return solve(dot(atoms.T, atoms), dot(shares, atoms))


def ridge_coder(atoms: Array, ridge: ArrayLike) -> Array:
    """The matrix P for which the whole ridge code is x = y @ P."""
    return ridge_templates(atoms, jnp.eye(len(atoms), dtype=atoms.dtype), ridge).T
