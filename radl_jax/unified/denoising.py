"""Removing scattered noise from an image, without a gallery.

Each pixel is either the face, a normal variable about what its trusted neighbours predict, or an
outlier, drawn from any distribution of grey levels. As in RADL, a weight for each pixel and a fit
under those weights are found in turn. The fit knows no face, so it cannot make a stranger or a
non-face resemble anyone. Lengths are in pixels, and grey levels run from 0 to 1.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import divide, einsum
from radl_jax.features import contrast

_SHORTEST = 16  # on a shorter side, a face's own features are as small as noise
_MOST_PIXELS = 512**2  # a larger image loses its noise by being shrunk
_LOUD = 0.1  # noise below this share of the image's deviation does no harm
_WHITE = 0.6  # the finest detail's energy over the next octave's: 1 for noise, under ½ for pictures
_DROWNED = 0.8  # the noise's share of the variance from which no pixel is trusted at first

_LEVELS = 16  # of grey
_VOTERS = 4.0  # σ of the neighbourhood that votes for the first estimate
_VOTE = 4.5  # the log-likelihood of a grey level, for each unit of its standardised excess
_COUPLING = 3.0  # how strongly neighbouring estimates agree
_STEP = 0.1  # the typical difference between them
_EDGE = 0.01  # the chance of any other difference
_SWEEPS = 5

_ROUNDS = 12, 4  # the second beyond _LARGE pixels, where shrinking will smooth what is left
_LARGE = 16_000
_WIDE, _NEAR = 2.0, 1.0  # σ of the fit, and of its correction by the nearest pixels
_DOUBT = 0.02  # the trusted share of the nearest pixels at which their correction counts half
_REGION = 8.0  # σ of the region that shares one rate of outliers
_FIRST_RATE, _RATES = 0.7, (0.01, 0.95)
_FIRST_SPREAD, _LEAST_SPREAD = 0.05, 0.02  # of the face about the fit, where it is level
_DETAIL = 0.04  # a spread beyond this is noise on every pixel, such as a sensor's


def _detail(image: Array, step: int) -> Array:
    """The share of an image's variance that white noise would need to give its detail at a step.

    The detail is the second difference down of the second difference across (Immerkær, CVIU
    1996). For white noise of deviation σ its mean square is 36σ², at any step.
    """
    x = contrast.standardise(image)
    x = x[: -2 * step] - 2 * x[step:-step] + x[2 * step :]
    return jnp.mean((x[:, : -2 * step] - 2 * x[:, step:-step] + x[:, 2 * step :]) ** 2) / 36


def is_noisy(image: Array) -> Array:
    """Whether the finest detail of an image `(height, width)` is both strong and white.

    >>> ramp, noise = jnp.tri(20).cumsum(0), jax.random.uniform(jax.random.key(0), (20, 20))
    >>> bool(is_noisy(ramp)), bool(is_noisy(ramp + 20 * noise))
    (False, True)
    """
    finest = _detail(image, 1)
    return (finest > _LOUD**2) & (finest > _WHITE * _detail(image, 2))


def _first_weights(bins: Array) -> Array:
    """Trusts a pixel whose grey level is commoner around it than in the whole image.

    Unlike a local mean or median, that finds the face when most pixels are outliers.
    """
    local = contrast.to_nodes(bins, _VOTERS)
    overall = local.mean(axis=(1, 2), keepdims=True) + 1e-4  # a level may be empty
    votes = _VOTE * (local - overall) * jnp.sqrt(_LEVELS / overall)
    levels = jnp.arange(_LEVELS, dtype=bins.dtype) / _LEVELS
    alike = jnp.exp(-jnp.abs(levels[:, None] - levels[None]) / _STEP)

    def sweep(_: int, beliefs: Array) -> Array:
        neighbours = einsum("ab,bij->aij", alike, contrast.smooth(beliefs, 1.0))
        return jax.nn.softmax(votes + _COUPLING * jnp.log(neighbours + _EDGE), axis=0)

    beliefs = jax.lax.fori_loop(0, _SWEEPS + 1, sweep, jnp.zeros_like(votes))
    return jnp.sum(contrast.from_nodes(beliefs, bins.shape[1:]) * bins, axis=0)


def _fit(image: Array, weights: Array) -> Array:
    """What the trusted pixels around each pixel predict for it."""
    # A pixel's own weight in the mean is left out, or an outlier would vouch for itself.
    own = 1 / (2 * math.pi * _NEAR**2)

    def of_neighbours(x: Array) -> Array:
        return contrast.smooth(x, _NEAR) - own * x

    wide = contrast.weighted_mean(image, weights, _WIDE)
    return wide + of_neighbours(weights * (image - wide)) / (of_neighbours(weights) + _DOUBT)


def _restored(image: Array) -> Array:
    """Expectation-maximisation of the mixture, and then each pixel's expected clean value."""
    grey = contrast.unit_range(image)
    bins = contrast.soft_bins(grey, _LEVELS)

    def improve(turn: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        weights, _, variance, rate, counts = state
        fit = _fit(grey, weights)
        errors, slopes = (grey - fit) ** 2, contrast.squared_slopes(fit)
        found = divide(jnp.sum(weights * (errors - slopes)), weights.sum())
        variance = jnp.where(turn > 0, jnp.maximum(found, _LEAST_SPREAD**2), variance)
        local = variance + slopes  # the fit may miss an edge by a pixel
        # The cap keeps the density from becoming subnormal, which is slow, or zero.
        as_face = jnp.exp(-jnp.minimum(errors / local / 2, 30)) / jnp.sqrt(2 * math.pi * local)
        as_outlier = einsum("b,bij->ij", counts / counts.sum() * (_LEVELS - 1), bins)
        weights = (1 - rate) * as_face / ((1 - rate) * as_face + rate * as_outlier)
        rate = contrast.from_nodes(contrast.to_nodes(1 - weights, _REGION), grey.shape)
        counts = einsum("bij,ij->b", bins, 1 - weights) + 1
        return weights, fit, variance, jnp.clip(rate, *_RATES), counts

    # The vote distrusts eyes too, so it counts only as far as the image is noise.
    doubt = jnp.minimum(_detail(image, 1) / _DROWNED, 1)
    weights, rate = 1 - doubt * (1 - _first_weights(bins)), jnp.full_like(grey, _FIRST_RATE * doubt)
    variance = jnp.asarray(_FIRST_SPREAD**2, grey.dtype)
    start = weights, grey, variance, rate, bins.sum(axis=(1, 2)) + 1
    rounds = _ROUNDS[image.size > _LARGE]
    weights, fit, variance, *_ = jax.lax.fori_loop(0, rounds, improve, start)
    clean = fit + weights * jnp.minimum(_DETAIL**2 / variance, 1) * (grey - fit)
    return image.min() + (image.max() - image.min()) * clean


@jax.custom_jvp
def _restored_if_noisy(image: Array) -> Array:
    # Under `vmap` a `cond` runs both branches, but a loop is skipped if no probe needs it.
    def once(state: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.zeros_like(state[0]), _restored(state[1])

    return jax.lax.while_loop(lambda state: state[0], once, (is_noisy(image), image))[1]


@_restored_if_noisy.defjvp
def _derivative(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """That of the same function as a `cond`, since a `while_loop` has no reverse mode."""
    return jax.jvp(lambda x: jax.lax.cond(is_noisy(x), _restored, jnp.copy, x), primals, tangents)


@jax.jit
def denoise(image: Array) -> Array:
    """A floating image `(height, width)` without its scattered noise; itself unless `is_noisy`.

    A pixel y becomes m + w·k·(y − m): m is what its neighbours predict, w the chance that it is
    no outlier, and k ≤ 1 damps noise that is on every pixel.

    >>> ramp = jnp.tile(jnp.linspace(0, 1, 32), (32, 1))
    >>> salted = jnp.where(jax.random.bernoulli(jax.random.key(0), 0.3, ramp.shape), 1, ramp)
    >>> bool(jnp.abs(denoise(salted) - ramp).mean() < 0.01)
    True
    """
    if min(image.shape) < _SHORTEST or image.size > _MOST_PIXELS:
        return image
    return _restored_if_noisy(image)
