"""Coding a crowd in groups, so that time and memory grow in step with it.

A ridge code over n atoms costs n³, and gains nothing from more than about a thousand rivals.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

_MOST = 1024  # atoms in a group


def _dealt(atoms: Array) -> Array:
    """The atoms' indices, `(groups, size)`. Those past the last atom fill the groups up.

    They are dealt out by their middle entry, so that the order of enrolment does not matter.
    """
    count, groups = len(atoms), -(-len(atoms) // _MOST)
    order = jnp.argsort(atoms[:, *(side // 2 for side in atoms.shape[1:])])
    return jnp.pad(order, (0, -count % groups), constant_values=count).reshape(-1, groups).T


def _members(stack: Array, group: Array) -> Array:
    return stack.at[group].get(mode="fill", fill_value=0)


def mapped(function: Callable[[Array], Array], atoms: Array) -> Array:
    """`function(atoms)`, applied in place to one group at a time. Atoms of zeros fill a group up.

    >>> mapped(lambda x: x - x.mean(), jnp.arange(2048.0))[:3].tolist()
    [-1023.0, -1023.0, -1021.0]
    """
    if len(atoms) <= _MOST:
        return function(atoms)

    def replace(atoms: Array, group: Array) -> tuple[Array, None]:
        return atoms.at[group].set(function(_members(atoms, group)), mode="drop"), None

    return jax.lax.scan(replace, atoms, _dealt(atoms))[0]


def summed(function: Callable[[Array], Array], atoms: Array, labels: Array, count: int) -> Array:
    """The sum of `mapped`'s results for each of `count` labels. It must take zeros to zeros.

    >>> summed(jnp.square, jnp.ones(1025), jnp.arange(1025) % 2, 3).tolist()
    [513.0, 512.0, 0.0]
    """
    if len(atoms) <= _MOST:
        return jax.ops.segment_sum(function(atoms), labels, count)

    def add(sums: Array, group: Array) -> tuple[Array, None]:
        return sums.at[_members(labels, group)].add(function(_members(atoms, group))), None

    zeros = jnp.zeros((count, *atoms.shape[1:]), atoms.dtype)
    return jax.lax.scan(add, zeros, _dealt(atoms))[0]
