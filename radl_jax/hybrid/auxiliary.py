"""The auxiliary dictionary: what occluders, and the detector's errors, do to the network.

Its atoms are the network's inner maps of gallery faces that were displaced and covered at random.
A probe is coded over them by ridge regression, and the code mixes the atoms' known displacements
and masks into the probe's own. Both are linear in the probe, so they are solved once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from radl_jax.arrays import dot, unit
from radl_jax.features import crops, sface
from radl_jax.hybrid.covers import covered
from radl_jax.linear import ridge_templates

# A displacement is (log scale, angle, across, down), as `crops.moved` takes it. The detector takes
# a covered face for smaller than it is.
_MEAN, _DEVIATION = np.array([[-0.04, 0, 0, 0], [0.08, 0.06, 3.5, 3.5]], np.float32)
_SEVERITY = 0.5, 1.7  # the range of the factor on both
_RIDGE = 0.1  # of an atom's mean energy
_MASKS = 128  # atoms whose every cell is an atom for the support
_BARE = 8  # one atom in so many has no occluder


class Readout(NamedTuple):
    """An affine function x → offset + templates @ x."""

    templates: Array
    offset: Array

    def __call__(self, x: Array) -> Array:
        return dot(x, self.templates.T) + jnp.expand_dims(self.offset, range(x.ndim - 1))


class Auxiliary(NamedTuple):
    """What the dictionary tells of a probe: see `displacement` and `hidden`."""

    displacement: Readout
    hidden: Readout


def means(maps: Array, side: int) -> Array:
    """A square map, with any further axes, averaged down to this side.

    >>> means(jnp.arange(4.0).reshape(2, 2), 1).tolist()
    [[1.5]]
    """
    step = len(maps) // side
    return maps.reshape(side, step, side, step, *maps.shape[2:]).mean(axis=(1, 3))


def _layout(inner: Array) -> Array:
    return unit(means(unit(inner), 7).ravel())


def _readout(atoms: Array, values: Array) -> Readout:
    """The function that mixes the atoms' values by a probe's ridge code, both about their means."""
    centre, usual = atoms.mean(axis=0, keepdims=True), values.mean(axis=0, keepdims=True)
    atoms = atoms - centre
    ridge = _RIDGE * jnp.sum(atoms**2) / min(atoms.shape)
    templates = ridge_templates(atoms, (values - usual).T, ridge)
    return Readout(templates, usual[0] - dot(templates, centre[0]))


def learn(weights: sface.Weights, gallery: Array, key: Array, atoms: int) -> Auxiliary:
    """The dictionary of so many atoms, made of crops that are spread over the gallery."""

    def atom(index: Array) -> tuple[Array, Array, Array]:
        moving, scaling, covering = jax.random.split(jax.random.fold_in(key, index), 3)
        severity = jax.random.uniform(scaling, (), jnp.float32, *_SEVERITY)
        error = severity * (_MEAN + _DEVIATION * jax.random.normal(moving, (4,), jnp.float32))
        crop = gallery[index * max(1, len(gallery) // atoms) % len(gallery)]
        face = crops.moved(jnp.where(index % 2 > 0, crop[:, ::-1], crop), *as_move(error))
        behind, mask = covered(covering, face)
        mask &= index % _BARE > 0
        inner = sface.inner(weights, jnp.where(mask[..., None], behind, face))
        return inner, error, means(mask.astype(inner.dtype), len(inner))

    inners, errors, masks = jax.lax.map(atom, jnp.arange(atoms))
    cells = unit(inners[:_MASKS]).reshape(-1, inners.shape[-1])
    return Auxiliary(
        _readout(jax.lax.map(_layout, inners), errors),
        _readout(cells, masks[:_MASKS].reshape(-1, 1)),
    )


def as_move(displacement: Array) -> tuple[Array, Array]:
    """A displacement as the `turn` and `shift` of `crops.moved`."""
    scale, angle, across, down = displacement
    return jnp.exp(jax.lax.complex(scale, angle)), jax.lax.complex(across, down)


def displacement(auxiliary: Auxiliary, inner: Array) -> Array:
    """How the face with this inner map is displaced: (log scale, angle, across, down)."""
    return auxiliary.displacement(_layout(inner))


def hidden(auxiliary: Auxiliary, inner: Array) -> Array:
    """The share of each cell of an inner map that an occluder hides, `(14, 14)`."""
    return jnp.clip(auxiliary.hidden(unit(inner))[..., 0], 0, 1)
