"""The rows that `infer` uses: those that `fit` trusts, under one cut-off for all residuals."""

import math
from typing import Any

import numpy as np

from fastmom.api.prediction_errors import PLAUSIBLE_SCORE
from fastmom.api.result import Fit
from fastmom.inference.columns import unit_columns
from fastmom.jit import Array
from fastmom.solvers.robust.screen import REMOTE_SIZE

# Rows up to this multiple of the cut-off show the noise's density there.
BAND = 1.25


def usable_rows(fit: Fit, X: Any, weights: Array) -> tuple[Array, float]:
    """Their indices, and the factor by which the cut-off raises a standard error.

    Whether `fit` leaves a far residual out depends on y too. With heavy tails that biases the
    slopes, by more standard errors the more rows there are. So a flagged row comes back if a
    trusted one is as far from the model, and another as far out in X.
    """
    score, trusted = fit.outlier_score, np.asarray(fit.trusted)
    cutoff = min(score[trusted].max(), PLAUSIBLE_SCORE)
    flagged = fit.outliers & ~trusted & (weights > 0)
    rows = np.flatnonzero(trusted | (flagged & (score <= cutoff)))
    if len(rows) > trusted.sum():
        Z = unit_columns(X, rows, np.ones(len(rows)), True)[0]
        size, sure = (Z * Z).sum(axis=0), trusted[rows]
        rows = rows[sure | (size <= min(size[sure].max(), REMOTE_SIZE * np.median(size)))]
    # Rows cross the cut-off c as the estimate moves, which flattens its score by 2c·density(c).
    beyond = np.count_nonzero(flagged & (cutoff < score) & (score <= BAND * cutoff))
    return rows, 1 + beyond / len(rows) / math.log(BAND)
