"""Step 2 of RADL's Algorithm 1, which alternates a code with its weights, and its derivative.

The rounds run in a loop that has no derivative, and leave their codes behind. `_retrace` goes over
them again: given its code, a round is an implicit derivative and a formula for the weights. It
supplies derivatives only, so a program that asks for none does not run it.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, dot, select
from radl_jax.derivatives import no_derivative, with_derivative
from radl_jax.residuals import Residual
from radl_jax.solvers import Dictionary, Solution, lasso
from radl_jax.solvers.derivative import differentiable
from radl_jax.solvers.problem import Slopes

MOST_RECORDED = 1000
"""The most rounds to differentiate through. Each costs memory, whether or not it is run."""


class Coding(NamedTuple):
    """What all rounds share: a probe of unit length, and how it is coded and weighted."""

    dictionary: Dictionary
    y: Array
    slopes: Slopes
    residual: Residual
    tau: ArrayLike

    def errors(self, x: Array) -> Array:
        """The residual e of a code."""
        return self.y - dot(x, self.dictionary.atoms)

    def differentiable(self, x: Array, weights: Array, refined: bool = True) -> Array:
        """The code that solves eq. 12 for these weights, with its derivative."""
        return differentiable(x, self.slopes, self.dictionary, self.y, weights, refined)


class Stopping(NamedTuple):
    """When the rounds and their solves end. See `classify`."""

    max_rounds: ArrayLike
    weight_tol: ArrayLike
    slack: ArrayLike


class Reweighting(NamedTuple):
    """The state between two rounds: a solution, the weights it used and the weights it gives."""

    solution: Solution
    used: Array
    weights: Array
    codes: Array  # of the first rounds, as many as are recorded
    rounds: Array
    change: Array
    done: Array


def recordable(max_rounds: ArrayLike) -> int:
    """The rounds to record for a derivative: all, or none if they are traced or too many."""
    if isinstance(max_rounds, jax.core.Tracer):
        return 0
    most = float(max_rounds)  # type: ignore[arg-type]
    return max(math.ceil(most), 1) if most <= MOST_RECORDED else 0


def reweight(coding: Coding, weights: Array, stopping: Stopping, recorded: int) -> Reweighting:
    """Alternates the weighted lasso (eq. 12) with the weights of its residual (eq. 9)."""
    coding, weights, stopping = jax.lax.stop_gradient((coding, weights, stopping))
    (dictionary, y, slopes, residual, tau), atoms = coding, coding.dictionary.atoms
    most = jnp.asarray(stopping.max_rounds, y.dtype)  # it may be infinite
    places = jnp.arange(recorded, dtype=jnp.int32)[:, None]

    def one_round(state: Reweighting) -> Reweighting:
        last = ((state.rounds + 1).astype(y.dtype) >= most) | (state.change <= stopping.weight_tol)
        problem = lasso.one_term(atoms, y, state.weights, slopes)
        tol = lasso.round_tolerance(y.dtype, last, stopping.slack)
        solution = lasso.solve(problem, dictionary.metric, state.solution.x, tol, certified=last)
        # The residual function may close over a tracer.
        weights = jax.lax.stop_gradient(residual.weights(coding.errors(solution.x), tau))
        change = divide(jnp.linalg.norm(weights - state.weights), jnp.linalg.norm(state.weights), 1)
        codes = jnp.where(places == state.rounds, solution.x[None], state.codes)
        done = last | jnp.isnan(solution.optimality)
        return Reweighting(solution, state.weights, weights, codes, state.rounds + 1, change, done)

    no, zero, infinity = jnp.array(False), jnp.int32(0), jnp.array(jnp.inf, y.dtype)
    nothing = Solution(jnp.zeros(len(atoms), y.dtype), no, infinity, zero)
    codes = jnp.zeros((recorded, len(atoms)), y.dtype)
    start = Reweighting(nothing, weights, weights, codes, zero, infinity, no)
    return jax.lax.while_loop(lambda state: ~state.done, one_round, start)


def through_rounds(coding: Coding, weights: Array, state: Reweighting) -> tuple[Array, Array]:
    """The last code and weights, with their derivative through every round from `weights` on."""
    found = state.solution.x, state.weights
    if len(state.codes):
        return with_derivative(found, _retrace(coding, weights, state))
    name = f"`classify` with a `max_rounds` that is traced or above {MOST_RECORDED}"
    twin = _one_round(coding, state.solution.x, weights)
    advice = "make it a smaller Python number, or pass `hold_weights=True`"
    return with_derivative(found, no_derivative(name, twin, advice))


def _one_round(coding: Coding, x: Array, weights: Array) -> tuple[Array, Array]:
    x = coding.differentiable(x, weights, refined=False)
    e = coding.errors(x)
    delta = coding.residual.delta(e, coding.tau)
    # An exact fit leaves a δ of mere rounding errors, and a derivative in 1/δ² would overflow.
    exact = delta < jnp.finfo(e.dtype).eps ** 2

    def held(value: Array) -> Array:
        return jnp.where(exact, jax.lax.stop_gradient(value), value)

    return x, held(coding.residual.weight(e, held(delta)))


def _retrace(coding: Coding, weights: Array, state: Reweighting) -> tuple[Array, Array]:
    def again(last: Any, turn: tuple[Array, Array]) -> tuple[Any, None]:
        x, ran = turn
        return select(ran, _one_round(coding, x, last[1]), last), None

    ran = jnp.arange(len(state.codes), dtype=jnp.int32) < state.rounds
    return jax.lax.scan(again, (state.solution.x, weights), (state.codes, ran))[0]
