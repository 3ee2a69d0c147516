"""RADL's Algorithm 2: learning the auxiliary dictionary from external subjects (eq. 14)."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.typing import ArrayLike

from radl_jax import residuals, sharding
from radl_jax.arrays import check_number, check_shape, divide, dot, floating, promoted, unit
from radl_jax.decisions import checked_labels
from radl_jax.derivatives import no_derivative
from radl_jax.residuals import Residual
from radl_jax.solvers import lasso, proximal
from radl_jax.solvers.correction import Correction
from radl_jax.solvers.dictionary import Dictionary, Metric, metric_of
from radl_jax.solvers.problem import Problem, Slopes, Squares

_INSTEAD = "train the atoms through `radl.classify`, or apply `jax.lax.stop_gradient` to its input"
_RECORDED = 1000  # objectives; so that any usual number of iterations shares one program
_PATIENCE = 4  # no exact path follows the proximal steps, so they go on for longer
_BLOCK = 4  # atoms that are updated in one pass over the probes


class _State(NamedTuple):
    auxiliary: Array
    codes: Array
    converged: Array


@jax.tree_util.register_pytree_node_class
class Learning(_State):
    """What Algorithm 2 found: a tuple of the first three attributes, with its `objectives`.

    Attributes:
        auxiliary: The dictionary A `(atoms, features)`, with atoms of unit length.
        codes: Each probe's code over [D_e, A].
        converged: Whether every solve of the last iteration met its tolerance, by the estimate of
            the solver's fast path.
        objectives: Eq. 14 as each iteration begins, at that iteration's δ: `(iterations,)`. NaN for
            a residual function without ρ. A traced `iterations` gives 1,000, padded with NaN.
    """

    objectives: Array

    def tree_flatten(self) -> tuple[tuple[Any, ...], None]:
        """For JAX."""
        return (*self, getattr(self, "objectives", None)), None

    @classmethod
    def tree_unflatten(cls, _: None, leaves: tuple[Any, ...]) -> "Learning":
        """For JAX: the inverse of `tree_flatten`."""
        found = cls(*leaves[:-1])
        found.objectives = leaves[-1]
        return found


class _Coded(NamedTuple):
    """One probe after the coding stage. g and c are its residuals, as in `_code`."""

    x: Array
    converged: Array
    weights: Array  # w(g) + η w(c)
    pull: Array  # w(g) g + η w(c) c
    c: Array
    objective: Array  # its share of eq. 14, before the stage


def _own_term(dictionary: Dictionary, used: Array, eta: Array) -> Correction:
    """What a probe's own subject adds to `_shared_metric`, as one atom: the mean of its faces."""
    gram, scale = dot(dictionary.atoms, dictionary.atoms.T), dictionary.metric.scale
    auxiliary = jnp.arange(len(used)) >= dictionary.faces
    own = jnp.where(auxiliary, 0, used)
    overlaps = dot(divide(own, own.sum()), gram)
    length = divide(dot(overlaps, own), own.sum())
    rows = jnp.stack([own, jnp.where(auxiliary, overlaps, 0)]) * scale[None]
    return Correction(rows, eta * jnp.array([[length, 1], [1, 0]], used.dtype))


def _errors(y: Array, x: Array, used: Array, atoms: Array) -> tuple[Array, Array]:
    """g is the residual over all atoms, and c over those that the probe's class may use."""
    return y - dot(x, atoms), y - dot(x * used, atoms)


def _code(
    probe: tuple[Array, Array, Array],
    dictionary: Dictionary,
    slopes: Slopes,
    residual: Residual,
    eta: Array,
    tau: Array,
    tol: Array,
) -> _Coded:
    """Eqs. 16 to 18 for one probe."""
    (y, x, used), atoms = probe, dictionary.atoms

    def weigh(e: Array) -> tuple[Array, Array]:
        delta = residual.delta(e, tau)
        losses = residual.rho(e, delta) if residual.has_rho else jnp.nan
        # Fused with their sum, the logarithms take a CPU three times as long.
        losses = jax.lax.optimization_barrier(jnp.asarray(losses, e.dtype))
        return residual.weight(e, delta), 2 * jnp.sum(losses)

    g, c = _errors(y, x, used, atoms)
    (w_g, loss_g), (w_c, loss_c) = weigh(g), weigh(c)
    objective = loss_g + jnp.sum(slopes.on(x) * x) + eta * loss_c
    # Whatever is differentiated moves these, even a tracer that the residual function closes over.
    x, _, w_g, w_c, slopes = no_derivative("`radl.learn`", (x, g, w_g, eta * w_c, slopes), _INSTEAD)
    problem = Problem(atoms, y, (Squares(w_g, jnp.ones_like(x)), Squares(w_c, used)), slopes)
    limit, own = jnp.int32(lasso.MAX_STEPS), _own_term(dictionary, used, eta)
    found = proximal.descend(
        problem, dictionary.metric, x, tol, limit, jnp.array(False), own, _PATIENCE
    )
    g, c = _errors(y, found.x, used, atoms)
    return _Coded(found.x, found.converged, w_g + w_c, w_g * g + w_c * c, c, objective)


def update_atoms(atoms: Array, codes: Array, weights: Array, pull: Array) -> Array:
    """Eq. 27 for each atom in turn. Its matrices are diagonal, so it is one division a feature.

    Args:
        atoms: A. Where an atom's denominator vanishes, it keeps its value.
        codes: Each probe's coefficients on A.
        weights: w(g) + η w(c) for each probe.
        pull: w(g) g + η w(c) c for each probe.
    """
    blocks = jnp.pad(codes.T, ((0, -len(atoms) % _BLOCK), (0, 0))).reshape(-1, _BLOCK, len(codes))
    later, earlier = np.tril_indices(_BLOCK)

    def update(pull: Array, x: Array) -> tuple[Array, Array]:
        """An atom's step changes the pull on a later one by their coupling times that step."""
        pulls, couplings = dot(x, pull), dot(x[later] * x[earlier], weights)
        steps: list[Array] = []
        for j in range(_BLOCK):
            *before, own = couplings[j * (j + 1) // 2 :][: j + 1]
            steps.append(divide(pulls[j] - sum(map(jnp.multiply, before, steps)), own))
        return pull - weights * dot(x.T, jnp.stack(steps)), jnp.stack(steps)

    return atoms + jax.lax.scan(update, pull, blocks)[1].reshape(-1, atoms.shape[1])[: len(atoms)]


def reseed(atoms: Array, codes: Array, errors: Array) -> Array:
    """Replaces the atoms that no probe uses by the errors of the worst-fitted probes."""
    unused = ~codes.any(axis=0)
    worst = jnp.argsort(-jnp.sum(errors**2, axis=1))
    seeds = errors[worst[(jnp.cumsum(unused, dtype=jnp.int32) - 1) % len(worst)]]
    return jnp.where(unused[:, None], seeds, atoms)


def _shared_metric(atoms: Array, faces: int, eta: Array) -> Metric:
    """The metric of eq. 19's stacked dictionary, without any subject in its class term."""
    in_class = jnp.where(jnp.arange(len(atoms))[:, None] >= faces, jnp.sqrt(eta) * atoms, 0)
    return metric_of(jnp.hstack([atoms, in_class]))


def learn(
    probes: ArrayLike,
    probe_labels: ArrayLike,
    gallery: ArrayLike,
    gallery_labels: ArrayLike,
    initial: ArrayLike,
    *,
    lam: ArrayLike = 1e-4,
    eta: ArrayLike = 1.0,
    tau: ArrayLike = 0.8,
    residual: Residual = residuals.logistic,
    iterations: ArrayLike = 20,
    slack: ArrayLike = 100,
    mesh: Mesh | None = None,
) -> Learning:
    """Learns an auxiliary dictionary A by RADL's Algorithm 2. It has no derivative.

    Over A and each probe's code x, it lowers the sum of

        2ρ(y - x @ [D_e, A]) + λ‖x‖₁ + 2η ρ(y - x_c @ D_e - x_A @ A),

    where x_c keeps the coefficients of the probe's own subject. Codes start on that subject, and
    atoms return to unit length after each iteration.

    Args:
        probes: Y_e `(faces, features)`: external subjects under variation. Normalised here.
        probe_labels: Their subjects `(faces,)`.
        gallery: D_e `(references, features)`: faces of the same subjects. Normalised here.
        gallery_labels: Their subjects `(references,)`.
        initial: The dictionary `(atoms, features)` to start from, such as `esrc_dictionary`.
        lam: λ.
        eta: η, the weight of the class term.
        tau: τ, the share of features whose squared residual is at most δ.
        residual: The residual function.
        iterations: How often codes and atoms alternate.
        slack: What multiplies the solver's tolerance. Weights and atoms change right after each
            solve, so on AR a tighter one takes longer and recognises no better.
        mesh: Devices over which to spread the probes, such as `sharding.all_devices()`.

    Returns:
        A `Learning`, whose `auxiliary` has the shape of `initial`.

    References:
        Wei and Wang, IEEE TIP 2015, Algorithm 2 and eq. 14.

    Examples:
        >>> gallery, labels = jnp.eye(2, 3), jnp.arange(2)
        >>> probes = gallery + jnp.array([0.0, 0, 1])  # both subjects vary in the last feature
        >>> found = learn(probes, labels, gallery, labels, jnp.ones((1, 3)), tau=1.0)
        >>> found.auxiliary.shape, int(abs(found.auxiliary).argmax())
        ((1, 3), 2)
    """
    check_shape("gallery", gallery, faces=None, features=None)
    faces, features = jnp.shape(gallery)
    check_shape("probes", probes, faces=None, features=features)
    check_shape("initial", initial, atoms=None, features=features)
    check_number("lam", lam, 0)
    check_number("eta", eta, 0)
    check_number("tau", tau, 0, 1, above=True)
    probe_labels = checked_labels("probe_labels", probe_labels, jnp.shape(probes)[0])
    own = probe_labels[:, None] == checked_labels("gallery_labels", gallery_labels, faces)[None]
    if not isinstance(own, jax.core.Tracer) and not own.any(axis=1).all():
        raise ValueError("`probe_labels` name a subject that `gallery_labels` lack")
    numbers = lam, eta, tau, iterations, slack
    count = _RECORDED if isinstance(iterations, jax.core.Tracer) else max(int(iterations), 0)  # type: ignore[arg-type]
    found, objectives = _learn(
        probes, gallery, initial, own, *numbers, residual, mesh, max(count, _RECORDED)
    )
    return Learning.tree_unflatten(None, (*found, objectives[:count]))


@functools.partial(jax.jit, static_argnames=("mesh", "recorded"))
def _learn(
    probes: Array,
    gallery: Array,
    initial: Array,
    own: Array,
    lam: Array,
    eta: Array,
    tau: Array,
    iterations: Array,
    slack: Array,
    residual: Residual,
    mesh: Mesh | None,
    recorded: int,
) -> tuple[_State, Array]:
    probes, gallery, initial = map(unit, promoted(*map(floating, (probes, gallery, initial))))
    faces, dtype = len(gallery), probes.dtype
    own, eta = own.astype(dtype), jnp.asarray(eta, dtype)
    # δ_c of eq. 14 keeps the probe's own subject, and all of A.
    class_atoms = jnp.pad(own, ((0, 0), (0, len(initial))), constant_values=1)
    slopes = lasso.penalty(lam, class_atoms[0])
    tol = jnp.asarray(slack, dtype) * lasso.default_tolerance(dtype)

    def iteration(i: Array, carry: tuple[_State, Array]) -> tuple[_State, Array]:
        state, objectives = carry
        atoms = jnp.concatenate([gallery, state.auxiliary])
        dictionary = Dictionary(atoms, _shared_metric(atoms, faces, eta), len(initial))
        coded = sharding.sharded_vmap(_code, mesh)(
            (probes, state.codes, class_atoms), dictionary, slopes, residual, eta, tau, tol
        )
        codes = coded.x[:, faces:]
        auxiliary = update_atoms(state.auxiliary, codes, coded.weights, coded.pull)
        auxiliary = reseed(auxiliary, codes, coded.c)
        codes = coded.x.at[:, faces:].multiply(jnp.linalg.norm(auxiliary, axis=1)[None])
        objectives = objectives.at[i].set(coded.objective.sum())
        return _State(unit(auxiliary), codes, coded.converged.all()), objectives

    codes = jnp.pad(divide(own, own.sum(axis=1, keepdims=True)), ((0, 0), (0, len(initial))))
    start = _State(initial, codes, jnp.array(False)), jnp.full(recorded, jnp.nan, dtype)
    return sharding.everywhere(jax.lax.fori_loop(0, iterations, iteration, start), mesh)
