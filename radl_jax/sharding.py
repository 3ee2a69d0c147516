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
    """Maps `function(sample, *shared)` over samples, of which each device takes its share.

    Use it under `jit`. Any number of samples will do, and without a mesh it is plain `vmap`.
    """

    def mapped(samples: Any, *shared: Any) -> Any:
        return jax.vmap(lambda sample: function(sample, *shared))(samples)

    if mesh is None:
        return mapped

    def sharded(samples: Any, *shared: Any) -> Any:
        count, split = len(jax.tree.leaves(samples)[0]), P(mesh.axis_names)
        if extra := -count % mesh.size:
            rows = jnp.minimum(jnp.arange(count + extra), count - 1)
            samples = jax.tree.map(lambda x: x[rows], samples)
        specs = (split, *[P()] * len(shared))
        # Loops that carry a host callback's result do not pass the check of varying axes.
        spread = jax.shard_map(mapped, mesh=mesh, in_specs=specs, out_specs=split, check_vma=False)
        return jax.tree.map(lambda x: x[:count], spread(samples, *shared))

    return sharded


def from_first_host(values: Any) -> np.ndarray:
    """The first host's array on every host, so that all of them take the same decision."""
    from jax.experimental import multihost_utils

    return multihost_utils.broadcast_one_to_all(np.asarray(values))


def device_memory() -> float:
    """The bytes that JAX may use on one device, alike on every host; infinite if it cannot tell."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", np.inf)
    return float(from_first_host(np.float32(limit)))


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
