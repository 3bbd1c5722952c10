"""The result of every regression function."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.data import column_names, matrix
from fastmom.jit import Array
from fastmom.solvers import status
from fastmom.solvers.solution import Solution

FORMAT_VERSION = 1
SUMMARY_ROWS = 20


class ConvergenceWarning(UserWarning):
    """A solver stopped before its stopping rule was met."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted linear model, in the caller's units. It is plain data, and can be pickled."""

    estimator: str  # the function that made it
    coef: Array  # exact zeros off the support
    intercept: float
    sigma: float  # noise scale of the clean rows
    outliers: Array  # a flag per row
    outlier_score: Array  # per row: its residual, in units of `score_scale`
    score_scale: float
    alpha: float
    penalty_factor: Array  # the penalty is alpha·‖penalty_factor·coef‖
    n_blocks: int
    sparsity: int
    n_iter: int
    converged: bool
    feature_names: tuple[str, ...] | None = None
    penalty_weights: Array | None = None  # of a sorted-ℓ1 norm
    sigma_max: float | None = None  # the bound σ₊ of the robust square-root Lasso
    depth: Array | None = None  # MOM fits, per row: how often it was in the central blocks
    mom: "Fit | None" = None  # the raw MOM estimate, where there was a refit
    trusted: Array | None = None  # flags of the rows that the refit used
    format_version: int = FORMAT_VERSION

    @property
    def support(self) -> Array:
        """Indices of the non-zero coefficients."""
        return np.flatnonzero(self.coef)

    def predict(self, X: Any) -> Array:
        """X @ coef + intercept. A frame must have the fitted columns, in the fitted order."""
        self._check_names(column_names(X))
        X = matrix(X)
        if X.shape[1] != len(self.coef):
            raise ValueError(f"X has {X.shape[1]} columns but the fit has {len(self.coef)}")
        validation.check_finite(X if isinstance(X, np.ndarray) else X.tocoo().data, "X")
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(X, np.ndarray):  # unlike `@`, converts no copy of a float32 X
                product = np.einsum("ij,j->i", X, self.coef, dtype=float, casting="same_kind")
                return product + self.intercept
            return X @ self.coef + self.intercept

    def outlier_scores(self, X: Any, y: Any) -> Array:
        """Scores of new rows, on the scale of `outlier_score`: above 3 is an outlier."""
        predicted = self.predict(X)
        with np.errstate(over="ignore"):
            score = abs(validation.vector(y, "y", len(predicted)) - predicted) / self.score_scale
        return np.nan_to_num(score, nan=np.finfo(float).max)

    def summary(self) -> str:
        """A short table of the fit and its coefficients, largest first if some must be cut."""
        support = self.support
        shown = np.sort(support[np.argsort(-abs(self.coef[support]))[:SUMMARY_ROWS]])
        rows = [("(intercept)", self.intercept)] + [(self._label(j), self.coef[j]) for j in shown]
        width = max(len(label) for label, _ in rows)
        lines = [
            f"{self.estimator}: {len(support)} of {len(self.coef)} columns, "
            f"sigma {self.sigma:.4g}, {self.outliers.sum()} of {len(self.outliers)} rows flagged"
            + ("" if self.converged else ", NOT CONVERGED"),
            *(f"  {label:<{width}}  {value:>12.6g}" for label, value in rows),
        ]
        if len(support) > len(shown):
            lines.append(f"  ... and {len(support) - len(shown)} smaller coefficients")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Fit {self.summary().splitlines()[0]}>"

    def _label(self, j: int) -> str:
        name = self.feature_names[j] if self.feature_names else f"x{j}"
        return name if name.isprintable() else repr(name)  # no control codes reach a terminal

    def _check_names(self, names: tuple[str, ...] | None) -> None:
        fitted = self.feature_names
        if names is None or fitted is None or names == fitted:
            return
        missing, new = sorted(set(fitted) - set(names)), sorted(set(names) - set(fitted))
        cause = f"missing {missing[:5]}, unexpected {new[:5]}" if missing or new else "in order"
        raise ValueError(f"X has columns that differ from those fitted: {cause}")


def check_status(code: int, estimator: str, stacklevel: int = 3) -> None:
    """Raise for a refused problem, and warn for a solver that did not converge."""
    if code > status.NOT_CONVERGED:
        raise ValueError(status.MESSAGES[code])
    if code == status.NOT_CONVERGED:
        warnings.warn(f"{estimator}: {status.MESSAGES[code]}", ConvergenceWarning, stacklevel)


def to_fit(estimator: str, solution: Solution, names: tuple[str, ...] | None, **more: Any) -> Fit:
    """Wrap a solution whose status has been checked. `more` sets the optional fields."""
    fit = object.__new__(Fit)  # a frozen dataclass's own __init__ takes several microseconds
    fields = fit.__dict__
    fields.update(zip(Solution._fields, solution), estimator=estimator, feature_names=names, **more)
    fields.update(converged=fields.pop("status") == status.OK, format_version=FORMAT_VERSION)
    return fit
