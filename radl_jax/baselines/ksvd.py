"""K-SVD (Aharon, Elad and Bruckstein, IEEE TSP 2006)."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import check_number, check_shape, divide, dot, floating, unit

_POWER_STEPS = 16  # each update starts from the atom as it was, which is already near
_DUPLICATE = 0.99  # the cosine above which two atoms count as one


def pursue(atoms: Array, y: Array, *, sparsity: int) -> Array:
    """Orthogonal matching pursuit: lowers ‖y - x @ atoms‖² by one greedy atom at a time.

    Args:
        atoms: Unit rows `(atoms, features)`.
        y: The signal `(features,)`.
        sparsity: The most atoms to use.

    Returns:
        The code `(atoms,)`.

    References:
        Pati, Rezaiifar and Krishnaprasad, "Orthogonal matching pursuit", Asilomar 1993.

    Examples:
        >>> pursue(jnp.eye(3), jnp.array([1.0, 3.0, 2.0]), sparsity=2).tolist()
        [0.0, 3.0, 2.0]
    """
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

    Args:
        atoms: Unit rows `(atoms, features)`.
        codes: `(signals, atoms)`.
        signals: `(signals, features)`.

    Returns:
        The new atoms and codes.

    References:
        Aharon, Elad and Bruckstein, "K-SVD", IEEE TSP 2006.

    Examples:
        >>> update_atoms(jnp.eye(1, 2), jnp.ones((1, 1)), jnp.array([[3.0, 4.0]]))[1].round(2)
        Array([[5.]], dtype=float32)
    """

    def update(j: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        atoms, codes, errors, fresh = state
        users = (codes[:, j] != 0).astype(codes.dtype)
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
    """Lowers Σ ‖y - x @ A‖² over the unit signals y, with at most `sparsity` atoms of A in each x.

    Args:
        signals: The signals `(signals, features)`.
        atoms: How many to learn: fewer than the signals, or each signal would be its own atom.
        key: Draws the signals that the atoms start from.
        sparsity: The most atoms that a signal may use.
        iterations: The number of rounds of coding and updating.

    Returns:
        Unit atoms `(atoms, features)`.

    References:
        Aharon, Elad and Bruckstein, "K-SVD", IEEE TSP 2006.

    Examples:
        >>> learn(jnp.array([[3.0, 0.0], [5.0, 0.0]]), atoms=1, key=jax.random.key(0)).round(2)
        Array([[1., 0.]], dtype=float32)
    """
    check_shape("signals", signals, signals=None, features=None)
    check_number("atoms", atoms, 1)
    if atoms >= len(signals):
        raise ValueError(f"`atoms` is {atoms}, but K-SVD needs fewer than its {len(signals)} faces")
    signals = unit(floating(signals))

    def iteration(_: int, dictionary: Array) -> Array:
        codes = jax.vmap(lambda y: pursue(dictionary, y, sparsity=sparsity))(signals)
        return update_atoms(dictionary, codes, signals)[0]

    return jax.lax.fori_loop(0, iterations, iteration, jax.random.permutation(key, signals)[:atoms])
