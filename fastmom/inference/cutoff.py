"""The score up to which a row is used. It is higher where the columns show more noise."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastmom.api.prediction_errors import PLAUSIBLE_SCORE
from fastmom.inference.columns import dense, row_sizes, unit_columns
from fastmom.inference.span import DEPENDENT, Span
from fastmom.jit import Array

# Four Gaussian standard deviations, in mean absolute residuals. A cut there passes on 0.1% of the
# error in its own centre; at two it would pass on 23%.
LOCAL_CUTOFF = 4 * math.sqrt(math.pi / 2)
# Bounds the chance that any column seems to predict the size of noise that is even.
FALSE_ALARM = 0.05
# Bounds the time: each column costs a pass over X.
MAX_COLUMNS = 16
# A round multiplies too tight a cut by 2.5, so these reach noise that is 1,000 times larger.
MAX_ROUNDS = 8


class Cutoff(NamedTuple):
    """`least`, or more by a linear function of some columns, within their trusted range."""

    least: float
    columns: Array
    low: Array
    high: Array
    coef: Array  # the last is the intercept

    def terms(self, X: Any) -> Array:
        values = np.clip(dense(X[:, self.columns]).astype(float), self.low, self.high)
        return np.column_stack([(values - self.low) / (self.high - self.low), np.ones(len(values))])

    def of(self, X: Any) -> Array:
        """For each row; 0 outside that range."""
        values = dense(X[:, self.columns])
        inside = ((self.low <= values) & (values <= self.high)).all(axis=1)
        return inside * np.maximum(self.terms(X) @ self.coef, self.least)


def learn_cutoff(X: Any, score: Array, trusted: Array, left_out: Array, top_score: float) -> Cutoff:
    """Regress the score on the columns, in rounds that each add the rows within the last cut-off.

    It starts from the trusted rows, so bad rows beyond a gap cannot raise their own cut-off.
    """
    least, columns = min(top_score, PLAUSIBLE_SCORE), np.empty(0, np.intp)
    if left_out.any():
        rows = np.flatnonzero(trusted | left_out)
        size = row_sizes(X, rows, columns)
        rows = rows[size <= 2 * size[trusted[rows]].max()]  # wild cells would hide their column
        columns = _noise_columns(X, rows, np.minimum(score[rows], least))
    values = dense(X[:, columns])[trusted].astype(float)
    low, high = values.min(axis=0), values.max(axis=0)
    varies, coef = low < high, np.zeros(np.count_nonzero(low < high) + 1)
    cutoff = Cutoff(least, columns[varies], low[varies], high[varies], coef)
    terms, used = cutoff.terms(X), trusted
    for _ in range(MAX_ROUNDS if varies.any() else 0):
        coef = LOCAL_CUTOFF * np.linalg.lstsq(terms[used], score[used], rcond=None)[0]
        before, used = used, trusted | (left_out & (score <= np.maximum(terms @ coef, least)))
        if (used == before).all():
            break
    return cutoff._replace(coef=coef)


def _noise_columns(X: Any, rows: Array, score: Array) -> Array:
    """Forward selection of those that predict the score."""
    Z = unit_columns(X, rows, np.ones(len(rows)), True)[0]
    chosen = np.array([X.shape[1]])  # the intercept's
    for _ in range(MAX_COLUMNS):
        [rest] = Span(Z, chosen).regress(score[None])[1]
        t_squared = (Z @ rest) ** 2 / max(rest @ rest / len(rows), DEPENDENT)
        if t_squared.max() <= 2 * math.log(X.shape[1] / FALSE_ALARM):
            break
        chosen = np.union1d(chosen, [t_squared.argmax()])
    return chosen[:-1]
