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
# Converting X to float64 is the slow part of a prediction, so a support of up to this share of
# the columns is gathered first. The share also bounds that copy.
GATHERED_SHARE = 1 / 16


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
    sparsity: int | None  # None where the caller's own penalty needed none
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
        with np.errstate(over="ignore", invalid="ignore"):
            return _product(X, self.coef) + self.intercept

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
        rows = [("(intercept)", self.intercept)]
        rows += [(column_label(self.feature_names, j), float(self.coef[j])) for j in shown]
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

    def _check_names(self, names: tuple[str, ...] | None) -> None:
        fitted = self.feature_names
        if names is None or fitted is None or names == fitted:
            return
        missing, new = sorted(set(fitted) - set(names)), sorted(set(names) - set(fitted))
        cause = f"missing {missing[:5]}, unexpected {new[:5]}"
        if not (missing or new):
            cause = "the same names in another order; select them by the fit's feature_names"
        raise ValueError(f"X has columns that differ from those fitted: {cause}")


def column_label(names: tuple[str, ...] | None, j: int) -> str:
    """The name to show for column j."""
    name = names[j] if names else f"x{j}"
    return name if name.isprintable() else repr(name)  # no control codes reach a terminal


def _product(X: Any, coef: Array) -> Array:
    """X @ coef in float64, refusing NaN and infinity, without a converted copy of X."""
    dense = isinstance(X, np.ndarray)
    if not dense:
        X = validation.compressed(X, "X") if X.format in ("csr", "csc") else X.tocsr()
    values = X if dense else X.data
    if X.dtype != coef.dtype and np.count_nonzero(coef) <= GATHERED_SHARE * len(coef):
        validation.check_finite(values, "X")
        support = np.flatnonzero(coef)
        X, coef = X[:, support], coef[support]
    product = np.einsum("ij,j", X, coef, dtype=float, casting="same_kind") if dense else X @ coef
    if not np.isfinite(product).all():  # even a coefficient of 0 passes NaN and infinity on
        validation.check_finite(values, "X")
    return product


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
    if estimator != "fit" and not solution.sparsity:
        fields["sparsity"] = None
    return fit
