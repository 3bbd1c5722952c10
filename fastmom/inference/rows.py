"""The rows that `infer` uses: those that `fit` trusts, and all others within the cut-off."""

import math
from typing import Any

import numpy as np

from fastmom.api.result import Fit
from fastmom.inference.columns import row_sizes
from fastmom.inference.cutoff import learn_cutoff
from fastmom.jit import Array
from fastmom.solvers.robust.screen import REMOTE_SIZE
from fastmom.solvers.solution import OUTLIER_CUTOFF

# Rows up to this multiple of the cut-off show the noise's density there.
BAND = 1.25


def usable_rows(fit: Fit, X: Any, weights: Array) -> tuple[Array, float]:
    """Their indices, and the factor by which the cut-off raises a standard error.

    Whether `fit` leaves a far residual out depends on y too. With heavy tails that biases the
    slopes, by more standard errors the more rows there are. So a flagged row comes back if it is
    within the cut-off, and a trusted one is as far out in X.
    """
    score, trusted = fit.outlier_score, np.asarray(fit.trusted)
    left_out = ~trusted & (weights > 0)
    cutoff = learn_cutoff(X, score, trusted, left_out, score[trusted].max())
    within, beyond = near_cutoff(score, left_out, cutoff.of(X))
    rows = np.flatnonzero(trusted | within)
    if within.any():
        # The cut-off bounds its own columns, in which all of a small group would seem far out.
        size, sure = row_sizes(X, rows, cutoff.columns), trusted[rows]
        rows = rows[sure | (size <= size_limit(size, sure))]
    return rows, widening(beyond, len(rows))


def near_cutoff(score: Array, left_out: Array, cutoff: Array) -> tuple[Array, int]:
    """Flags of the flagged rows within the cut-off, and the number of those just beyond it."""
    flagged = left_out & (score > OUTLIER_CUTOFF)
    within = flagged & (score <= cutoff)
    return within, int(np.count_nonzero(flagged & ~within & (score <= BAND * cutoff)))


def size_limit(size: Array, trusted: Array | slice) -> float:
    """How far out in X a row may lie, and still come back."""
    return min(size[trusted].max(), REMOTE_SIZE * np.median(size))


def widening(n_beyond: int, n_used: int) -> float:
    """Rows cross the cut-off c as the estimate moves, which flattens its score by 2c·density(c)."""
    return 1 + n_beyond / n_used / math.log(BAND)
