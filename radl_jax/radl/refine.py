"""Training an auxiliary dictionary through a classifier, with optax.

Algorithm 2 asks the atoms to reconstruct the external faces. Here they are asked to name them.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import floating, unit
from radl_jax.decisions import checked_labels


class Refinement(NamedTuple):
    """The trained atoms, each as long as it was, and the loss before each step."""

    atoms: Array
    losses: Array


def naming_loss(costs: Array, labels: Array) -> Array:
    """The mean cross-entropy of the labels, with the logits -(costs - mean) / deviation.

    Each probe's costs are standardised, so that the loss cannot fall by a mere change of scale.

    Args:
        costs: Finite costs `(probes, classes)`, such as class residuals.
        labels: The true classes `(probes,)`.

    Returns:
        A number.

    Examples:
        >>> round(float(naming_loss(jnp.array([[0.1, 0.3]]), jnp.array([0]))), 3)  # log(1 + e⁻²)
        0.127
    """
    logits = -math.sqrt(costs.shape[1]) * unit(costs - costs.mean(axis=1, keepdims=True))
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def refine(
    atoms: ArrayLike,
    costs: Callable[[Array, Array], Array],
    probes: ArrayLike,
    labels: ArrayLike,
    *,
    key: Array,
    steps: int = 100,
    batch_size: int = 32,
    optimizer: optax.GradientTransformation | None = None,
) -> Refinement:
    """Turns the atoms so as to lower the `naming_loss` of labelled probes.

    Args:
        atoms: The dictionary to start from, one atom along the first axis.
        costs: Maps the atoms and one probe to a finite cost for each class, differentiably:
            `radl.classify`'s class residuals, for one.
        probes: The faces to train on, in the form that `costs` takes.
        labels: Their classes.
        key: Draws the batches.
        steps: The number of updates.
        batch_size: The probes in each.
        optimizer: By default Adam at 0.01. It sees atoms whose entries have a mean square of 1.

    Returns:
        A `Refinement`: atoms of the same shape and lengths, and `losses` of shape `(steps,)`.

    Examples:
        >>> def costs(atoms, probe):
        ...     return jnp.sum((atoms - probe) ** 2, axis=1)
        >>> found = refine(jnp.eye(3) + 1, costs, jnp.tri(3), jnp.arange(3), key=jax.random.key(0))
        >>> bool(found.losses[-1] < found.losses[0])
        True
    """
    atoms, probes = floating(atoms), floating(probes)
    (classes,) = jax.eval_shape(costs, atoms, probes[0]).shape
    labels = checked_labels("labels", labels, len(probes), classes)
    optimizer = optimizer or optax.adam(0.01)
    rows = atoms.reshape(len(atoms), -1)
    lengths = jnp.linalg.norm(rows, axis=1, keepdims=True)

    def atoms_along(directions: Array) -> Array:
        return (lengths * unit(directions)).reshape(atoms.shape)

    def loss(directions: Array, batch: Array) -> Array:
        found = jax.vmap(costs, (None, 0))(atoms_along(directions), probes[batch])
        return naming_loss(found, labels[batch])

    def step(state: tuple[Any, Any], batch: Array) -> tuple[tuple[Any, Any], Array]:
        directions, moments = state
        value, gradient = jax.value_and_grad(loss)(directions, batch)
        updates, moments = optimizer.update(gradient, moments, directions)
        return (optax.apply_updates(directions, updates), moments), value

    start = unit(rows) * math.sqrt(rows.shape[1])
    batches = jax.random.randint(key, (steps, batch_size), 0, len(probes))
    (directions, _), losses = jax.lax.scan(step, (start, optimizer.init(start)), batches)
    return Refinement(atoms_along(directions), losses)
