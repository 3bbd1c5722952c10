"""`diagnose`: why each row is suspicious."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.alignment import check_aligned
from fastmom.api.data import canonical_columns, matrix
from fastmom.api.frames import column_names
from fastmom.api.result import FORMAT_VERSION, Fit, check_names, check_width
from fastmom.api.tables import SUMMARY_ROWS, column_label, printable, table
from fastmom.inference.columns import batches, dense, dots
from fastmom.inference.span import DEPENDENT
from fastmom.jit import Array
from fastmom.solvers.solution import LARGEST_SCORE, OUTLIER_CUTOFF

# In noise scales. Rows are scaled down to this, so that their squares can be summed.
FARTHEST = 1e100
# Scores recomputed from the fit's own rows agree with its record to this, float32 included.
SAME_SCORE = 1e-3


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """An entry for each row. It is plain data."""

    index: Any  # a pandas frame's own, or else positions
    score: Array  # y − prediction, in units of the fit's `score_scale`
    leverage: Array  # among the good rows, in the model's columns; above 1 is extrapolation
    used: Array  # whether the fit used the row
    cause: Array  # of a score beyond ±3: the name of a column, or "y". For the others, "".
    column: Array  # that column's position in X, or −1
    format_version: int = FORMAT_VERSION

    def to_frame(self) -> Any:
        """As a pandas frame, on the same index."""
        import pandas

        fields = ("score", "leverage", "used", "cause", "column")
        return pandas.DataFrame({name: getattr(self, name) for name in fields}, self.index)

    def summary(self, full: bool = False) -> str:
        """A table of the rows flagged or left out: the 20 farthest, or with `full` them all."""
        rows = np.flatnonzero((self.cause != "") | (~self.used & self.used.any()))
        worst = rows[np.argsort(-abs(self.score[rows]), kind="stable")]
        cells = [
            (
                printable(str(self.index[i])),
                self.score[i],
                self.leverage[i],
                "yes" if self.used[i] else "no",
                self.cause[i],
            )
            for i in worst[: None if validation.flag(full, "full") else SUMMARY_ROWS]
        ]
        lines = table(["row", "score", "leverage", "used", "cause"], cells, len(rows))
        return "\n".join([self._headline(), *(lines if cells else [])])

    def __repr__(self) -> str:
        return f"<Diagnosis: {self._headline()}>"

    def _headline(self) -> str:
        n_flagged, n = np.count_nonzero(self.cause != ""), len(self.score)
        return f"{n_flagged} of {n} rows flagged, {self.used.sum()} used by the fit"


def diagnose(fit: Fit, X: Any, y: Any) -> Diagnosis:
    """Each row's signed score, leverage and use, and the cell that best explains its misfit.

    A row that scores beyond ±3 gets a cause: the cell, in y or a column of the model, without which
    the rest of the row is most like the good rows. The rows may be new; then none counts as used.
    Among the fitted rows, one of weight 0 may hold NaN.
    """
    validation.instance(fit, Fit, "fit")
    validation.refuse_lazy(X, "X")
    check_aligned(X, y=y)
    check_names(fit.feature_names, names := column_names(X))
    values = matrix(X, "X", len(fit.coef))
    validation.check_sides(values.shape, "X")
    check_width(fit, values.shape[1])
    values = values if isinstance(values, np.ndarray) else canonical_columns(values).tocsr()
    terms, y = _Terms(fit, values), validation.vector(y, "y", values.shape[0], finite=False)
    score, missing = terms.scores(y)
    own, flagged = _are_fitted_rows(fit, score), abs(score) > OUTLIER_CUTOFF
    if not own:
        validation.check_finite(values, "X", names)
        validation.check_finite(y, "y")
    used, good = np.full(len(score), own), np.flatnonzero(~flagged)
    if own and fit.trusted is not None:
        good = np.flatnonzero(used := np.array(fit.trusted))
    if len(good) <= len(fit.support) and not own:
        raise ValueError(
            f"X has {len(good)} rows that fit the model, too few to judge {len(fit.support)} "
            "columns by; pass the fitted rows along with them"
        )
    leverage, place = _examine(terms, score, good)
    place = np.where(missing < 0, place, missing)
    column = np.append(fit.support, -1)[place]
    labels = np.array([*(column_label(fit.feature_names, j) for j in fit.support), "y"], object)
    index = X.index if hasattr(X, "iloc") else np.arange(len(score))
    cause = np.where(flagged, labels[place], "")
    return Diagnosis(index, score, leverage, used, cause, column)


def _are_fitted_rows(fit: Fit, score: Array) -> bool:
    found, recorded = (np.minimum(abs(s), FARTHEST) for s in (score, fit.outlier_score))
    return len(found) == len(recorded) and np.allclose(found, recorded, SAME_SCORE, SAME_SCORE)


class _Terms:
    """The terms of the prediction, coefficient times value, in noise scales."""

    def __init__(self, fit: Fit, X: Any) -> None:
        self.fit, self.values = fit, X[:, fit.support]
        self.slopes = fit.coef[fit.support] / fit.score_scale

    def scores(self, y: Array) -> tuple[Array, Array]:
        """Each row's score, and the place in (support, y) of a cell that is not finite, or −1."""
        fit, score, missing = self.fit, np.empty(len(y)), np.empty(len(y), np.intp)
        coef = np.append(-fit.coef[fit.support], 1.0)
        for part in batches(len(y), len(coef)):
            cells = np.column_stack([dense(self.values[part]), y[part]])
            with np.errstate(over="ignore", invalid="ignore"):
                score[part] = (cells @ coef - fit.intercept) / fit.score_scale
            finite = np.isfinite(cells)
            missing[part] = np.where(finite.all(axis=1), -1, finite.argmin(axis=1))
        return np.nan_to_num(score, nan=LARGEST_SCORE), missing

    def chunks(self, rows: Array) -> Iterator[tuple[Array, Array]]:
        for part in batches(len(rows), len(self.slopes) + 1):
            with np.errstate(over="ignore", invalid="ignore"):
                terms = np.nan_to_num(dense(self.values[rows[part]]) * self.slopes)
            yield rows[part], terms


def _examine(terms: _Terms, score: Array, good: Array) -> tuple[Array, Array]:
    """Each row's leverage, and a flagged row's likeliest wrong cell: its place in (support, y).

    Good rows count as Gaussian. Each cell's evidence is twice the log of the odds that it, rather
    than y, was replaced by a value from a broad law in proportion to its column's spread.
    """
    k, m = len(terms.slopes), max(len(good), 1)
    mean, covariance, reach = np.zeros(k), np.zeros((k, k)), np.zeros(k)
    for _, x in terms.chunks(good):
        mean += x.sum(axis=0) / m
    for _, x in terms.chunks(good):
        x -= mean
        covariance += x.T @ x / m
        reach = np.maximum(reach, abs(x).max(axis=0))
    variance = np.where(covariance.diagonal() > 0, covariance.diagonal(), 1.0)
    precision = np.linalg.inv(covariance + DEPENDENT * np.diag(variance))
    own = precision.diagonal()
    prior = np.log((max(covariance.sum(), 0.0) + 1) / ((own + 1) * variance))

    leverage, place = np.empty(len(score)), np.full(len(score), k)
    for rows, x in terms.chunks(np.arange(len(score))):
        x -= mean
        size = np.maximum(abs(x).max(axis=1, initial=FARTHEST), abs(score[rows])) / FARTHEST
        x /= size[:, None]
        pull = x @ precision
        with np.errstate(over="ignore"):
            leverage[rows] = np.nan_to_num((1 + dots(x, pull) * size * size) / m)
        flagged = abs(score[rows]) > OUTLIER_CUTOFF
        rows, x, pull, size = rows[flagged], x[flagged], pull[flagged], size[flagged, None]
        s, seen = score[rows, None] / size, abs(x) <= reach / size
        evidence = (pull * (pull - 2 * s) - own * s**2) / (own + 1) + prior
        # A value that good rows have too, such as a rare dummy's 1, has a chance of at least 1/m.
        evidence -= seen * np.maximum(x**2 / variance - 2 * math.log(m), 0.0)
        # However odd a cell is, it is no cause unless mending it halves the squared score.
        evidence[((pull + own * s) / (own + 1)) ** 2 > s**2 / 2] = -np.inf
        place[rows] = np.column_stack([evidence, np.zeros(len(rows))]).argmax(axis=1)
    return leverage, place
