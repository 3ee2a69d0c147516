"""K-SVD (Aharon, Elad and Bruckstein, IEEE TSP 2006)."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import check_number, check_shape, divide, dot, floating, unit

_POWER_STEPS = 16
_DUPLICATE = 0.99  # the cosine above which two atoms count as one


def pursue(atoms: Array, y: Array, *, sparsity: int) -> Array:
    """Orthogonal matching pursuit: the code of y on at most `sparsity` of the unit atoms."""
    gram, negligible = dot(atoms, atoms.T), 16 * jnp.finfo(y.dtype).eps * jnp.linalg.norm(y)

    def add(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # Row j of `rest` mixes the atoms into the part of atom j that the chosen ones don't span.
        x, correlations, rest = state
        best = jnp.argmax(jnp.abs(correlations))
        direction = jnp.where(jnp.abs(correlations[best]) > negligible, rest[best], 0)
        overlaps = dot(gram, direction)
        step = divide(correlations[best], overlaps[best])
        rest -= jnp.outer(divide(overlaps, overlaps[best]), direction)
        return x + step * direction, correlations - step * overlaps, rest

    start = jnp.zeros_like(gram[0]), dot(atoms, y), jnp.eye(len(atoms), dtype=y.dtype)
    return jax.lax.fori_loop(0, min(sparsity, len(atoms)), add, start)[0]


def update_atoms(atoms: Array, codes: Array, signals: Array) -> tuple[Array, Array]:
    """Refits each atom and its coefficients in turn, on the signals that use it.

    The best fit is the leading singular pair of their errors without it, found by power iteration.
    An unused or duplicate atom becomes the worst-fitted signal that has not served so yet.
    """

    def update(j: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        atoms, codes, errors, fresh = state
        users = codes[:, j] != 0
        errors += jnp.outer(codes[:, j], atoms[j])
        atom = jax.lax.fori_loop(
            0, _POWER_STEPS, lambda _, v: unit(dot(users * dot(errors, v), errors)), atoms[j]
        )
        idle = ~atom.any() | (jnp.abs(dot(atoms, atom)).at[j].set(0).max() > _DUPLICATE)
        column = jnp.where(idle, 0, users * dot(errors, atom))
        errors -= jnp.outer(column, atom)
        worst = jnp.argmax(jnp.where(fresh, jnp.sum(errors**2, axis=1), -1))
        atoms = atoms.at[j].set(jnp.where(idle, unit(signals[worst]), atom))
        return atoms, codes.at[:, j].set(column), errors, fresh.at[worst].min(~idle)

    start = atoms, codes, signals - dot(codes, atoms), jnp.ones(len(signals), bool)
    return jax.lax.fori_loop(0, len(atoms), update, start)[:2]


@functools.partial(jax.jit, static_argnames=("atoms", "sparsity", "iterations"))
def learn(
    signals: Array, *, atoms: int, key: Array, sparsity: int = 5, iterations: int = 20
) -> Array:
    """Unit atoms `(atoms, features)` of which a few represent each normalised signal.

    Args:
        signals: The signals `(signals, features)`.
        atoms: How many to learn. With no more signals than that, the signals themselves are an
            exact dictionary, and are returned.
        key: Draws the signals that the atoms start from.
        sparsity: The most atoms that a signal may use.
        iterations: The number of rounds of coding and updating.
    """
    check_shape("signals", signals, signals=None, features=None)
    check_number("atoms", atoms, 1)
    signals = unit(floating(signals))
    if atoms >= len(signals):
        return signals

    def iteration(_: int, dictionary: Array) -> Array:
        codes = jax.vmap(lambda y: pursue(dictionary, y, sparsity=sparsity))(signals)
        return update_atoms(dictionary, codes, signals)[0]

    return jax.lax.fori_loop(0, iterations, iteration, jax.random.permutation(key, signals)[:atoms])
