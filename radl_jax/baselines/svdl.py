"""Sparse variation dictionary learning (Yang, Van Gool and Zhang, ICCV 2013).

Faces are unit rows. R holds the external subjects' references, Δᵢ their change under variation i
and G the gallery. Γ mixes the external subjects into the gallery's, and Bᵢ codes ΓΔᵢ on V.

The signals ΓΔᵢ are never formed: every step needs only their products with V or with the codes.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax import solvers
from radl_jax.arrays import check_shape, dot, einsum, floating, unit
from radl_jax.decisions import membership
from radl_jax.faces import External
from radl_jax.linear import ridge_coder

_INNER_ROUNDS = 5  # as in its authors' code
_CODING_STEPS = 16  # each solve starts from the last, and only leads to the next atoms


class Learning(NamedTuple):
    """V `(atoms, features)`, the Bᵢ `(variations, faces, atoms)` and Γ `(faces, subjects)`."""

    atoms: Array
    codes: Array
    mixes: Array


def differences(external: External) -> tuple[Array, Array]:
    """R `(subjects, features)` and the Δᵢ `(variations, subjects, features)`, on the host.

    A subject's several references, or faces under one variation, are averaged, and a variation that
    it lacks is 0. Where variations are not known, each subject's k-th face counts as variation k.

    Args:
        external: The references and the varied faces, as features.

    Returns:
        R, and the Δᵢ: each unit face under variation i less its unit reference.

    References:
        Yang, Van Gool and Zhang, ICCV 2013.

    Examples:
        >>> from radl_jax.faces import Faces
        >>> reference, face = (Faces(np.eye(2)[[k]], np.zeros(1, int)) for k in range(2))
        >>> differences(External(reference, face))[1].tolist()
        [[[-1.0, 1.0]]]
    """
    subjects, numbers = np.unique(external.gallery.labels, return_inverse=True)
    labels, variations = np.asarray(external.probes.labels), external.variations
    if not np.isin(labels, subjects).all():
        raise ValueError("SVDL needs a reference face of every external subject")
    if variations is None:
        variations = np.tril(labels[:, None] == labels, -1).sum(axis=1)
    kinds, variations = np.unique(variations, return_inverse=True)

    def means(faces: Array | np.ndarray, groups: np.ndarray, count: int) -> Array:
        rows = unit(floating(faces).reshape(len(faces), -1))
        return unit(dot(membership(jnp.asarray(groups), count, rows.dtype), rows))

    references = means(external.gallery.samples, numbers, len(subjects))
    cells = variations * len(subjects) + np.searchsorted(subjects, labels)
    varied = means(external.probes.samples, cells, len(kinds) * len(subjects))
    varied = varied.reshape(len(kinds), *references.shape)
    return references, jnp.where(varied.any(axis=2, keepdims=True), varied - references[None], 0)


def update_codes(state: Learning, changes: Array, lam: ArrayLike) -> Learning:
    """Lowers ‖ΓΔᵢ - BᵢV‖² + λ₂‖Bᵢ‖₁ over every Bᵢ: a lasso, solved within the span of V.

    Args:
        state: V, the Bᵢ and Γ so far.
        changes: The Δᵢ `(variations, subjects, features)`.
        lam: λ₂.

    Returns:
        The state with the new Bᵢ.

    References:
        Yang, Van Gool and Zhang, ICCV 2013.

    Examples:
        >>> state = Learning(jnp.eye(1, 2), jnp.ones((1, 1, 1)), jnp.ones((1, 1)))
        >>> update_codes(state, jnp.array([[[3.0, 4.0]]]), 2.0).codes.round(2).tolist()
        [[[2.0]]]
    """
    span, triangle = jnp.linalg.qr(state.atoms.T)
    signals = einsum("gs,isk->igk", state.mixes, dot(changes, span))
    dictionary = solvers.prepare(triangle.T)

    def code(y: Array, start: Array) -> Array:
        options = {"start": start, "max_steps": _CODING_STEPS}
        return solvers.weighted_lasso(dictionary, y, jnp.ones_like(y), lam, **options).x

    flat = (x.reshape(-1, x.shape[2]) for x in (signals, state.codes))
    return state._replace(codes=jax.vmap(code)(*flat).reshape(state.codes.shape))


def update_atoms(state: Learning, changes: Array, lam: ArrayLike) -> Learning:
    """Lowers Σᵢ ‖ΓΔᵢ - BᵢV‖² + λ₃‖V‖₁ over each unit atom in turn. An unused one stays.

    Args:
        state: V, the Bᵢ and Γ so far.
        changes: The Δᵢ `(variations, subjects, features)`.
        lam: λ₃.

    Returns:
        The state with the new V.

    References:
        Yang, Van Gool and Zhang, ICCV 2013.

    Examples:
        >>> state = Learning(jnp.eye(1, 2), jnp.ones((1, 1, 1)), jnp.ones((1, 1)))
        >>> update_atoms(state, jnp.array([[[0.5, 4.0]]]), 2.0).atoms.round(2).tolist()
        [[0.0, 1.0]]
    """
    pulls = einsum("isa,isd->ad", einsum("iga,gs->isa", state.codes, state.mixes), changes)
    overlaps = einsum("iga,igb->ab", state.codes, state.codes)

    def update(j: Array, atoms: Array) -> Array:
        pull = pulls[j] - dot(overlaps[j].at[j].set(0), atoms)
        atom = unit(pull - jnp.clip(pull, lam / -2, lam / 2))
        return atoms.at[j].set(jnp.where(atom.any(), atom, atoms[j]))

    return state._replace(atoms=jax.lax.fori_loop(0, len(pulls), update, state.atoms))


def update_mixes(
    state: Learning, gallery: Array, references: Array, changes: Array, lam: ArrayLike
) -> Learning:
    """Γ = (GRᵀ + Σᵢ BᵢVΔᵢᵀ)(RRᵀ + Σᵢ ΔᵢΔᵢᵀ + λ₁I)⁻¹, the minimum in Γ.

    Args:
        state: V, the Bᵢ and Γ so far.
        gallery: G `(faces, features)`.
        references: R `(subjects, features)`.
        changes: The Δᵢ `(variations, subjects, features)`.
        lam: λ₁.

    Returns:
        The state with the new Γ.

    References:
        Yang, Van Gool and Zhang, ICCV 2013.

    Examples:
        >>> state = Learning(jnp.eye(1, 2), jnp.ones((1, 1, 1)), jnp.ones((1, 1)))
        >>> face = jnp.eye(1, 2)
        >>> update_mixes(state, face, face, face[None], 2.0).mixes.tolist()
        [[0.5]]
    """
    gram = dot(references, references.T) + einsum("isd,itd->st", changes, changes)
    pulls = einsum("iga,isa->gs", state.codes, dot(changes, state.atoms.T))
    pulls += dot(gallery, references.T)
    ridge = lam * jnp.eye(len(gram), dtype=gram.dtype)
    return state._replace(mixes=jnp.linalg.solve(gram + ridge, pulls.T).T)


@functools.partial(jax.jit, static_argnames="atoms")
def learn(
    gallery: Array,
    references: Array,
    changes: Array,
    *,
    atoms: int,
    lam_mixes: ArrayLike = 1e-3,
    lam_codes: ArrayLike = 1e-2,
    lam_atoms: ArrayLike = 1e-4,
    rounds: ArrayLike = 4,
) -> Learning:
    """Learns a dictionary V of variations that is adapted to the gallery.

    It lowers ‖G - ΓR‖² + λ₁‖Γ‖² + Σᵢ (‖ΓΔᵢ - BᵢV‖² + λ₂‖Bᵢ‖₁) + λ₃‖V‖₁ in the Bᵢ, V and Γ by turns.

    Args:
        gallery: G `(faces, features)`. It is normalised here.
        references: R, from `differences`.
        changes: The Δᵢ, from `differences`.
        atoms: The size of V. It starts as the first gallery face's variations, then the second's.
        lam_mixes: λ₁.
        lam_codes: λ₂.
        lam_atoms: λ₃.
        rounds: The number of updates of Γ. Before each, the codes and atoms are updated 5 times.

    Returns:
        V, the Bᵢ and Γ.

    References:
        Yang, Van Gool and Zhang, "Sparse variation dictionary learning for face recognition with a
        single training sample per person", ICCV 2013.

    Examples:
        >>> face = jnp.eye(1, 2)
        >>> learn(face, face, jnp.array([[[0.0, 0.5]]]), atoms=1).atoms.round(2).tolist()
        [[0.0, 1.0]]
    """
    check_shape("gallery", gallery, faces=None, features=references.shape[1])
    gallery, kinds = unit(floating(gallery)), len(changes)
    if not 1 <= atoms <= kinds * len(gallery):
        raise ValueError(
            f"`atoms` is {atoms}, but SVDL can learn 1 to {kinds * len(gallery)} from "
            f"{kinds} variations of {len(gallery)} gallery faces"
        )
    mixes = dot(gallery, ridge_coder(references, lam_mixes))
    first = einsum("gs,isd->gid", mixes[: 2 * atoms // kinds + 1], changes)
    first = unit(first.reshape(-1, gallery.shape[1]))
    first = first[jnp.argsort(jnp.tile(~changes.any(axis=(1, 2)), len(first) // kinds))[:atoms]]

    def inner(_: int, state: Learning) -> Learning:
        return update_atoms(update_codes(state, changes, lam_codes), changes, lam_atoms)

    def outer(_: int, state: Learning) -> Learning:
        state = jax.lax.fori_loop(0, _INNER_ROUNDS, inner, state)
        return update_mixes(state, gallery, references, changes, lam_mixes)

    codes = jnp.zeros((kinds, len(gallery), atoms), gallery.dtype)
    return jax.lax.fori_loop(0, rounds, outer, Learning(first, codes, mixes))
