"""SLOPE estimators of θ. With no design matrix, each is one sorted-ℓ1 prox at the right σ."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmom import kernels
from fastmom.api import validation
from fastmom.jit import Array, reducer
from fastmom.sequence.variance import median_sigma, mom_sigma

# y − θ keeps half of its digits up to this many σ. Past it, the residual is known without it.
_FAR = 2.0**26
_LOG_SIGMA_TOLERANCE = 1e-12
_LOG_RANGE = 2098 * math.log(2)  # from the smallest float to the largest


class Estimate(NamedTuple):
    """The signal, with exact zeros, and the noise level that went with it."""

    theta: Array
    sigma: float


def slope(y: Any, tail_index: float | None = None) -> Estimate:
    """Adaptive SLOPE, equation (11): argmin ‖y − θ‖² + σ̃·Σ λⱼ|θ|₍ⱼ₎, for unknown σ and s.

    For noise with P(|ξ| > t) ≤ (τ/t)^a, pass a ≥ 2 as `tail_index`. Then σ̃² is `mom_variance` and
    λⱼ = t·(d/j)^(1/a), as in Theorem 7. The paper leaves t open above a bound that depends on τ.
    We take t = 2·(2e)^(1/a)·τ, with τ the a-norm of a standard Gaussian: about 4, where the
    proof asks for more than 8. That halves the bias, and lets a little of the noise through.

    Without `tail_index` the noise is taken as Gaussian, which is our addition: σ̃² is
    `median_variance` and λⱼ = 2·√(2·log(2d/j)).
    """
    y = validation.observations(y, "y")
    if tail_index is None:
        sigma, weights = median_sigma(y), gaussian_weights(len(y))
    else:
        tail_index = validation.number(tail_index, "tail_index", 2.0)
        sigma, weights = mom_sigma(y), _polynomial_weights(len(y), tail_index)
    return Estimate(shrinker(y, weights)(sigma), sigma)


def sqrt_slope(y: Any) -> Estimate:
    """Square-root SLOPE, equation (14): argmin ‖y − θ‖ + Σ λⱼ|θ|₍ⱼ₎, for sub-Gaussian noise.

    λⱼ = √(2·log(2d/j)/d) are the weights of Proposition 4, whose open constant we set to √2: the
    least that covers Gaussian noise at every d. `sigma` is ‖y − θ‖/√d, as in Theorem 8. It is
    consistent as s/d → 0, and errs high by a share of about (s/d)·log(2ed/s). The estimator breaks
    down when about 13% of the entries are strong; `slope` does not.
    """
    y = validation.observations(y, "y")
    weights = gaussian_weights(len(y))
    shrink = shrinker(y, weights)
    # As σ → 0 only the non-zero entries leave a residual. If that is too little, y itself wins.
    if np.square(weights[: np.count_nonzero(y)]).sum() <= len(y):
        return Estimate(y.copy(), 0.0)

    @functools.cache
    def excess(log_ratio: float) -> float:
        sigma = _scaled(start, log_ratio)
        return _squared_residual(y, shrink(sigma), weights, sigma) / len(y) - 1.0

    start = median_sigma(y) or float(np.abs(y).max())
    sigma = _scaled(start, _falling_root(excess))
    return Estimate(shrink(sigma), sigma)


def gaussian_weights(d: int) -> Array:
    """√(2·log(2d/j)): a bound on the j-th largest of d standard Gaussian magnitudes."""
    return np.sqrt(2 * np.log(2 * d / np.arange(1.0, d + 1)))


def shrinker(y: Array, weights: Array) -> Callable[[float], Array]:
    """σ ↦ the sorted-ℓ1 prox of y at σ·weights. Each call overwrites the previous result."""
    theta, scratch = np.empty_like(y), np.empty(kernels.SORTED_L1_SCRATCH * len(y))

    def shrink(sigma: float) -> Array:
        theta[:] = y
        kernels.prox_sorted_l1(theta, weights, sigma, scratch)
        return theta

    return shrink


def _polynomial_weights(d: int, a: float) -> Array:
    """λ/2, since (11) has no ½. By Markov's inequality, τ = (E|ξ|^a)^(1/a) bounds the tail."""
    a = min(a, max(2.0, 2 * math.log(2 * d)))  # a lighter tail would only loosen that bound
    tau = math.sqrt(2) * math.exp((math.lgamma((a + 1) / 2) - math.lgamma(0.5)) / a)
    return tau * (2 * math.e * d / np.arange(1.0, d + 1)) ** (1 / a)


@reducer
def _squared_residual(y: Array, theta: Array, weights: Array, sigma: float) -> float:
    """‖y − θ‖²/σ². The far entries are the largest, so they shrink by the first weights."""
    total, n_far = 0.0, 0
    for i in range(len(y)):
        far = abs(y[i]) > _FAR * sigma
        total += 0.0 if far else ((y[i] - theta[i]) / sigma) ** 2
        n_far += far
    for j in range(n_far):
        total += weights[j] ** 2
    return total


def _scaled(start: float, log_ratio: float) -> float:
    """start·exp(log_ratio), kept within the positive floats."""
    with np.errstate(over="ignore", under="ignore"):
        sigma = np.exp(math.log(start) + log_ratio)
    return float(np.clip(sigma, math.ulp(0.0), np.finfo(float).max))


def _falling_root(function: Callable[[float], float]) -> float:
    """The root of a non-increasing function, bracketed by doubling steps from 0."""
    from scipy.optimize import brentq  # slow to import

    near, far = 0.0, math.copysign(0.125, function(0.0))
    while function(far) * far > 0:
        if abs(far) > _LOG_RANGE:
            return far
        near, far = far, 2 * far
    return brentq(function, near, far, xtol=_LOG_SIGMA_TOLERANCE, maxiter=200, disp=False)
