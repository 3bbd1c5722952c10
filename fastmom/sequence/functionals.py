"""The ℓ2 norm and the sum of θ."""

import math
from typing import Any

import numpy as np

from fastmom import kernels
from fastmom.api import validation
from fastmom.jit import Array
from fastmom.sequence.shrinkage import gaussian_weights, shrinker
from fastmom.sequence.variance import check_range, median_sigma


def l2_norm(y: Any, sparsity: int | None = None, sigma: float | None = None) -> float:
    """‖θ‖, from what is known of s and σ. An estimate of ‖θ‖² below 0 counts as 0.

    With both known, it is the paper's minimax estimator for Gaussian noise: equation (1) for
    s ≤ √d, and √Σ(yᵢ² − σ²) for larger s.

    Otherwise the paper takes `norm(sqrt_slope(y).theta)`, which loses several σ on each non-zero.
    We undo that shrinkage and sum yᵢ² − σ² over the s largest entries. An unknown s is the size of
    the support of `slope`, and an unknown σ² the mean square of the other entries. With σ known,
    the sum takes in the other entries too if noise cannot explain them, as with many weak effects.
    """
    y = validation.observations(y, "y")
    if sigma is not None:
        sigma = validation.number(sigma, "sigma")
    if sparsity is not None:  # an unknown σ needs an entry that is pure noise
        sparsity = validation.integer(sparsity, "sparsity", 1, len(y) - (sigma is None))
    unit = _unit(y, sigma or 0.0)
    with np.errstate(under="ignore"):
        squares, variance = np.square(y / unit), None if sigma is None else (sigma / unit) ** 2
    if sparsity is None:
        squared_norm = _top_excess(squares, _support_size(y, sigma), variance)
    elif variance is None:
        squared_norm = _top_excess(squares, sparsity, None)
    else:
        squared_norm = _minimax_excess(squares, sparsity, variance)
    return check_range(math.sqrt(max(squared_norm, 0.0)) * unit, "the norm")


def linear_functional(y: Any, sparsity: int, sigma: float) -> float:
    """Σθᵢ, as the sum of the yᵢ with yᵢ² > 2σ²·log(1 + d/s²): equation (4), unchanged."""
    y = validation.observations(y, "y")
    sparsity = validation.integer(sparsity, "sparsity", 1, len(y))
    kept = y[np.abs(y) > validation.number(sigma, "sigma") * _threshold(len(y), sparsity)]
    unit = _unit(kept, 0.0)
    with np.errstate(under="ignore"):
        return check_range(float((kept / unit).sum()) * unit, "the sum")


def _unit(y: Array, sigma: float) -> float:
    """A power of two in which y and σ are below 2, so that their sums and squares are finite."""
    peak = max(y.max(initial=sigma), -y.min(initial=0.0))
    return math.ldexp(0.5, math.frexp(peak)[1])


def _threshold(d: int, sparsity: int) -> float:
    return math.sqrt(2 * math.log1p(d / sparsity**2))


def _support_size(y: Array, sigma: float | None) -> int:
    level = median_sigma(y) if sigma is None else sigma
    return int(np.count_nonzero(shrinker(y, gaussian_weights(len(y)))(level)))


def _minimax_excess(squares: Array, sparsity: int, variance: float) -> float:
    d = len(squares)
    if sparsity**2 > d:
        return squares.sum() - d * variance
    t = _threshold(d, sparsity)
    # E(ξ² | |ξ| > t), by parts.
    alpha = 1 + t * math.sqrt(2 / math.pi) * math.exp(-t * t / 2) / math.erfc(t / math.sqrt(2))
    kept = squares[squares > t * t * variance]
    return kept.sum() - len(kept) * alpha * variance


def _top_excess(squares: Array, sparsity: int, variance: float | None) -> float:
    """Σ (yᵢ² − σ²) over the largest entries; over all, if the others exceed a known σ."""
    n_rest = len(squares) - sparsity
    kernels.select(squares, n_rest)
    top, rest = squares[n_rest:].sum(), squares[:n_rest].sum()
    if variance is None:
        return top - sparsity * rest / n_rest
    hidden = rest - n_rest * variance
    # Laurent and Massart's bound: χ²ₙ exceeds n + 2√(nx) + 2x with probability at most 1/d.
    x = math.log(len(squares))
    is_signal = hidden > 2 * variance * (math.sqrt(n_rest * x) + x)
    return top - sparsity * variance + (hidden if is_signal else 0.0)
