"""Ridge coding and PCA, which `unified` and the baselines share."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, dot

_MOST_EXACT = 2048  # rows, whose Gram matrix is decomposed in about a second
_SPARE, _PASSES = 128, 4  # the further axes that subspace iteration carries, and its steps


def _leading_mixes(rows: Array, count: int) -> Array:
    """`count` orthonormal mixes of the rows that hold about their leading components.

    This is randomised subspace iteration (Halko, Martinsson and Tropp, SIAM Review 2011).
    """

    def improve(_: int, mixes: Array) -> Array:
        return dot(jnp.linalg.qr(dot(rows, mixes.conj().T))[0].conj().T, rows)

    start = jax.random.normal(jax.random.key(0), (count, rows.shape[1]), rows.dtype)
    return jax.lax.fori_loop(0, _PASSES, improve, start)


def principal_components(rows: Array, count: int) -> Array:
    """The leading `count` axes of real or complex rows, uncentred, times their singular values.

    Those past the rank are 0. A few of over 2,048 rows' axes are found by iteration, and so nearly.

    >>> jnp.abs(principal_components(jnp.diag(jnp.array([1.0, 3.0])), 1)).tolist()
    [[0.0, 3.0]]
    """
    if len(rows) > max(_MOST_EXACT, 2 * (count + _SPARE)):
        rows = _leading_mixes(rows, count + _SPARE)
    variances, mixes = jnp.linalg.eigh(dot(rows, rows.conj().T))
    present = variances > 4 * jnp.finfo(variances.dtype).eps * variances[-1]
    return dot(jnp.where(present[None], mixes, 0)[:, ::-1][:, :count].conj().T, rows)


def principal_axes(rows: Array, count: int) -> Array:
    """`principal_components` at unit length."""
    components = principal_components(rows, count)
    lengths = jnp.linalg.norm(components, axis=1, keepdims=True)
    return divide(components, lengths.astype(components.dtype))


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
