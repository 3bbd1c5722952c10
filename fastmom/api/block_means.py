"""Weighted block means and their median, for the tools that are written in Python."""

import numpy as np

from fastmom.jit import Array
from fastmom.kernels import block_means
from fastmom.kernels.selection import weighted_select


def mean_squares(
    residual: Array, weights: Array, order: Array, n_blocks: int
) -> tuple[Array, Array]:
    """Each block's weighted mean square, and its mean weight. `weights` may be empty."""
    weights = weights[order] / weights.max() if len(weights) else np.ones(len(order))
    means, masses = np.empty((2, n_blocks))
    block_means(weights * residual[order] ** 2, means)
    block_means(weights, masses)
    return means / masses, masses


def block_median(values: Array, masses: Array) -> float:
    """The lower weighted median."""
    return weighted_select(values, masses, masses.sum() / 2, np.empty((2, len(values))))
