"""Spreading a function of one sample over the devices of one host or many."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

_AXIS = "samples"


def all_devices() -> Mesh | None:
    """A mesh over the devices of every host; None if there is just one."""
    return Mesh(np.array(jax.devices()), (_AXIS,)) if jax.device_count() > 1 else None


def sharded_vmap(function: Callable[..., Any], mesh: Mesh | None) -> Callable[..., Any]:
    """`jax.vmap(function)`, with each device of the mesh taking its share of the samples.

    Use it under `jit`. Any number of samples will do, and without a mesh it is plain `vmap`.
    """
    if mesh is None:
        return jax.vmap(function)
    shares = P(mesh.axis_names)
    # Loops that carry a host callback's result do not pass the check of varying axes.
    mapped = jax.shard_map(
        jax.vmap(function), mesh=mesh, in_specs=shares, out_specs=shares, check_vma=False
    )

    def padded(*samples: Any) -> Any:
        count = len(jax.tree.leaves(samples)[0])
        rows = jnp.minimum(jnp.arange(count + -count % mesh.size), count - 1)
        if len(rows) == count:
            return mapped(*samples)
        return jax.tree.map(lambda x: x[:count], mapped(*jax.tree.map(lambda x: x[rows], samples)))

    return padded


def everywhere(tree: Any, mesh: Mesh | None) -> Any:
    """Under `jit`, gives every device the whole of each array, so that every host can read it."""
    return (
        tree if mesh is None else jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, P()))
    )


def place(tree: Any, mesh: Mesh | None, *, split: bool = False) -> Any:
    """Puts arrays that every host holds on the devices: whole, or `split` by rows."""
    if mesh is None:
        return jax.device_put(tree)
    sharding = NamedSharding(mesh, P(mesh.axis_names) if split else P())

    def put(x: Any) -> jax.Array:
        if getattr(x, "sharding", None) == sharding:
            return x
        x = np.asarray(x, jax.dtypes.result_type(x))
        return jax.make_array_from_callback(x.shape, sharding, x.__getitem__)

    return jax.tree.map(put, tree)
