"""RADL's Algorithm 2: learning the auxiliary dictionary from external subjects (eq. 14)."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import Mesh
from jax.typing import ArrayLike

from radl_jax import residuals, sharding
from radl_jax.arrays import check_number, check_shape, divide, dot, floating, promoted, unit
from radl_jax.decisions import checked_labels
from radl_jax.derivatives import no_derivative
from radl_jax.residuals import Residual
from radl_jax.solvers import Solution, lasso
from radl_jax.solvers.dictionary import Dictionary, Metric, metric_of
from radl_jax.solvers.problem import Problem, Slopes, Squares

_INSTEAD = "train the atoms through `radl.classify`, or apply `jax.lax.stop_gradient` to its input"


class Learning(NamedTuple):
    """What Algorithm 2 found.

    Attributes:
        auxiliary: The dictionary A `(atoms, features)`, with atoms of unit length.
        codes: Each probe's code over [D_e, A].
        converged: Whether every solve of the last iteration was certified.
    """

    auxiliary: Array
    codes: Array
    converged: Array


def _code(
    probe: tuple[Array, Array, Array],
    dictionary: Dictionary,
    slopes: Slopes,
    residual: Residual,
    eta: Array,
    tau: Array,
    tol: Array,
) -> tuple[Solution, Array, Array, Array]:
    """Eqs. 16 to 18 for one probe. Returns its code, what `update_atoms` needs of it, and c."""
    (y, x, used), atoms, metric = probe, dictionary.atoms, dictionary.metric

    def errors(x: Array) -> tuple[Array, Array]:
        """g is the residual over all atoms, and c over those that the probe's class may use."""
        return y - dot(x, atoms), y - dot(x * used, atoms)

    g, c = errors(x)
    w_g, w_c = residual.weights(g, tau), eta * residual.weights(c, tau)
    # Whatever is differentiated moves these, even a tracer that the residual function closes over.
    x, _, w_g, w_c, slopes = no_derivative("`radl.learn`", (x, g, w_g, w_c, slopes), _INSTEAD)
    squares = Squares(w_g, jnp.ones_like(x)), Squares(w_c, used)
    solution = lasso.solve(Problem(atoms, y, squares, slopes), metric, x, tol, certified=False)
    g, c = errors(solution.x)
    return solution, w_g + w_c, w_g * g + w_c * c, c


def update_atoms(atoms: Array, codes: Array, weights: Array, pull: Array) -> Array:
    """Eq. 27 for each atom in turn. Its matrices are diagonal, so it is one division a feature.

    Args:
        atoms: A. Where an atom's denominator vanishes, it keeps its value.
        codes: Each probe's coefficients on A.
        weights: w(g) + η w(c) for each probe.
        pull: w(g) g + η w(c) c for each probe.
    """

    def update(pull: Array, atom: tuple[Array, Array]) -> tuple[Array, Array]:
        x, denominator = atom
        step = divide(dot(x, pull), denominator)
        return pull - weights * jnp.outer(x, step), step

    return atoms + jax.lax.scan(update, pull, (codes.T, dot(codes.T**2, weights)))[1]


def reseed(atoms: Array, codes: Array, errors: Array) -> Array:
    """Replaces the atoms that no probe uses by the errors of the worst-fitted probes."""
    unused = ~codes.any(axis=0)
    worst = jnp.argsort(-jnp.sum(errors**2, axis=1))
    seeds = errors[worst[(jnp.cumsum(unused) - 1) % len(worst)]]
    return jnp.where(unused[:, None], seeds, atoms)


def _shared_metric(atoms: Array, used: Array, eta: ArrayLike) -> Metric:
    """The metric of eq. 19's stacked dictionary, averaged over the probes' classes."""
    share = used.mean(axis=0)
    # The square root leans towards the probes that do use a gallery atom; that saves steps.
    spread = jnp.diag(jnp.sqrt(eta * jnp.sqrt(share) * (1 - share)))
    return metric_of(jnp.hstack([atoms, jnp.sqrt(eta) * share[:, None] * atoms, spread]))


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
    slack: ArrayLike = 1000,
    mesh: Mesh | None = None,
) -> Learning:
    """Learns an auxiliary dictionary A by RADL's Algorithm 2. It has no derivative.

    Over A and each probe's code x, it lowers the sum of

        ρ(y - x @ [D_e, A]) + λ‖x‖₁ + η ρ(y - x_c @ D_e - x_A @ A),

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
    own = probe_labels[:, None] == checked_labels("gallery_labels", gallery_labels, faces)
    if not isinstance(own, jax.core.Tracer) and not own.any(axis=1).all():
        raise ValueError("`probe_labels` name a subject that `gallery_labels` lack")
    numbers = lam, eta, tau, iterations, slack
    return _learn(probes, gallery, initial, own, *numbers, residual, mesh)


@functools.partial(jax.jit, static_argnames="mesh")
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
) -> Learning:
    probes, gallery, initial = map(unit, promoted(*map(floating, (probes, gallery, initial))))
    faces, dtype = len(gallery), probes.dtype
    own, eta = own.astype(dtype), jnp.asarray(eta, dtype)
    # δ_c of eq. 14 keeps the probe's own subject, and all of A.
    class_atoms = jnp.pad(own, ((0, 0), (0, len(initial))), constant_values=1)
    slopes = lasso.penalty(lam, class_atoms[0])
    tol = slack * lasso.default_tolerance(dtype)

    def iteration(_: Array, state: Learning) -> Learning:
        atoms = jnp.concatenate([gallery, state.auxiliary])
        dictionary = Dictionary(atoms, _shared_metric(atoms, class_atoms, eta))
        solution, weights, pull, c = sharding.sharded_vmap(_code, mesh)(
            (probes, state.codes, class_atoms), dictionary, slopes, residual, eta, tau, tol
        )
        codes = solution.x[:, faces:]
        auxiliary = reseed(update_atoms(state.auxiliary, codes, weights, pull), codes, c)
        codes = solution.x.at[:, faces:].multiply(jnp.linalg.norm(auxiliary, axis=1))
        return Learning(unit(auxiliary), codes, solution.converged.all())

    codes = jnp.pad(divide(own, own.sum(axis=1, keepdims=True)), ((0, 0), (0, len(initial))))
    start = Learning(initial, codes, jnp.array(False))
    return sharding.everywhere(jax.lax.fori_loop(0, iterations, iteration, start), mesh)
