"""The result of every regression function."""

import dataclasses
import functools
import warnings
from typing import Any, Self

import numpy as np

from fastmom.api import validation
from fastmom.api.alignment import check_aligned
from fastmom.api.chunked.chunks import Chunk, Chunks
from fastmom.api.data import Data, matrix
from fastmom.api.frames import column_names
from fastmom.api.prediction_errors import error_bounds, quantile_table
from fastmom.api.tables import SUMMARY_ROWS, column_label, printable, table
from fastmom.jit import Array
from fastmom.solvers import status
from fastmom.solvers.solution import Solution

FORMAT_VERSION = 1
# Converting X to float64 is the slow part of a prediction, so a support of up to this share of
# the columns is gathered first. The share also bounds that copy.
GATHERED_SHARE = 1 / 16


class ConvergenceWarning(UserWarning):
    """A solver stopped before its stopping rule was met."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted linear model, in the caller's units. It is plain data, and can be pickled.

    From a Dask X the arrays with an entry per row are lazy, and a pickle holds the `slim()` fit.
    """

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
    column_scale: Array | None = None  # standard deviations on the trusted rows
    r_squared: float | None = None  # on the trusted rows
    error_quantiles: Array | None = None  # probabilities, and the prediction errors at them
    # Of a slim or lazy fit: all, left out and flagged. A lazy one has not counted the last.
    row_counts: tuple[int, int, int | None] | None = None
    blocks: Array | None = None  # the caller's distinct block labels, sorted
    block_score: Array | None = None  # how far each contradicts the others, in standard deviations
    block_outliers: Array | None = None  # flags of the blocks that were left out

    @property
    def support(self) -> Array:
        """Indices of the non-zero coefficients."""
        return np.flatnonzero(self.coef)

    def predict(self, X: Any) -> Array:
        """X @ coef + intercept. A frame must have the fitted columns, in the fitted order."""
        check_names(self.feature_names, names := column_names(X))
        if validation.is_lazy(X):
            return self._lazily(Chunks(X))
        X = matrix(X, "X", len(self.coef))
        check_width(self, X.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):
            return _product(X, self.coef, names) + self.intercept

    def outlier_scores(self, X: Any, y: Any) -> Array:
        """Scores of new rows, on the scale of `outlier_score`: above 3 is an outlier."""
        if validation.is_lazy(X):
            check_names(self.feature_names, column_names(X))
            return self._lazily(Chunks(X, y=y))
        return abs(signed_scores(self, X, y))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Array, Array]:
        """`(low, high)`, which hold a share `level` of the responses of new, good rows.

        They add quantiles of out-of-sample errors to the prediction, so the noise may have any
        shape. They are infinite if the fit saw fewer than (1 + level)/(1 − level) rows.
        """
        level = validation.number(level, "level", 0.0, 1.0, above=True)
        if self.error_quantiles is None:
            raise ValueError(
                "this fit holds no out-of-sample errors: use fastmom.fit, or call "
                "calibrate(X, y) with rows that it has not seen"
            )
        predicted, (below, above) = self.predict(X), error_bounds(self.error_quantiles, level)
        return predicted + below, predicted + above

    def calibrate(self, X: Any, y: Any) -> Self:
        """A copy whose `predict_interval` follows its errors on these rows, which must be new."""
        errors = residuals(self, X, y)
        validation.check_sides(errors.shape, "X")
        return dataclasses.replace(self, error_quantiles=quantile_table(errors))

    def slim(self) -> Self:
        """A copy to store, whose arrays with an entry per row are empty or None."""
        return dataclasses.replace(
            self,
            outliers=np.empty(0, np.bool_),
            outlier_score=np.empty(0),
            depth=None,
            trusted=None,
            mom=self.mom and self.mom.slim(),
            row_counts=self._count_rows(),
        )

    def summary(self, full: bool = False) -> str:
        """The fit, its coefficients by falling standardised effect, and the rows left out.

        `full` lists every non-zero coefficient and every such row, in place of the first 20.
        """
        limit = None if validation.flag(full, "full") else SUMMARY_ROWS
        support, scale = self.support, self.column_scale
        if scale is None:  # a default penalty follows the column scales
            scale = np.where(self.penalty_factor > 0, self.penalty_factor, np.inf)
        size = abs(self.coef[support])
        rows: list[tuple[Any, ...]] = [("(intercept)", self.intercept, "")]
        for j in support[np.lexsort((-size, -size * scale[support]))][:limit]:
            rows.append(
                (column_label(self.feature_names, j), self.coef[j], self.coef[j] * scale[j])
            )
        header = ["column", "coef"] + ["per s.d."] * (self.column_scale is not None)
        rows = [row[: len(header)] for row in rows]
        lines = [self._headline(), *table(header, rows, len(support) + 1)]
        if isinstance(self.trusted, np.ndarray) and len(left_out := np.flatnonzero(~self.trusted)):
            lines.append(f"rows left out: {_listing(left_out, limit)}")
        if self.blocks is not None and len(bad := self.blocks[self.block_outliers]):
            lines.append(f"blocks left out: {_listing(bad, limit)}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Fit {self._headline()}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.slim() if validation.is_lazy(self.outliers) else self)

    def _lazily(self, chunks: Chunks) -> Array:
        """The scores if the chunks have a y, and else the predictions."""
        check_width(self, chunks.d)
        apply = functools.partial(_apply, self.slim(), chunks.names, "y" in chunks.keys)
        return chunks.by_row(apply, float)

    def _count_rows(self) -> tuple[int, int, int | None]:
        if self.row_counts:
            return self.row_counts
        n_left_out = 0 if self.trusted is None else int((~self.trusted).sum())
        return len(self.outliers), n_left_out, int(self.outliers.sum())

    def _headline(self) -> str:
        n_rows, n_left_out, n_flagged = self._count_rows()
        parts = [f"{len(self.support)} of {len(self.coef)} columns", f"sigma {self.sigma:.4g}"]
        if self.r_squared is not None:
            parts.append(f"robust R² {self.r_squared:.3f}")
        if self.trusted is not None or n_left_out or n_flagged is None:
            parts.append(f"{n_rows - n_left_out} of {n_rows} rows used, {n_left_out} left out")
            parts += [] if n_flagged is None else [f"{n_flagged} flagged"]
        else:
            parts.append(f"{n_flagged} of {n_rows} rows flagged")
        return f"{self.estimator}: {', '.join(parts)}" + (
            "" if self.converged else ", NOT CONVERGED"
        )


def _apply(fit: Fit, names: tuple[str, ...] | None, scores: bool, chunk: Chunk) -> Array:
    validation.check_finite(chunk.X, "X", names)
    return fit.outlier_scores(chunk.X, chunk.y) if scores else fit.predict(chunk.X)


def check_width(fit: Fit, n_cols: int) -> None:
    if n_cols != len(fit.coef):
        raise ValueError(f"X has {n_cols} columns but the fit has {len(fit.coef)}")


def check_names(fitted: tuple[str, ...] | None, names: tuple[str, ...] | None) -> None:
    if names is None or fitted is None or names == fitted:
        return
    missing, new = sorted(set(fitted) - set(names)), sorted(set(names) - set(fitted))
    cause = f"missing {missing[:5]}, unexpected {new[:5]}"
    if not (missing or new):
        cause = "the same names in another order; select them by the fit's feature_names"
    raise ValueError(f"X has columns that differ from those fitted: {cause}")


def _listing(items: Array, limit: int | None) -> str:
    shown = [printable(str(item)) for item in items[:limit]]
    return ", ".join(shown) + (
        f" and {len(items) - len(shown)} more" if len(items) > len(shown) else ""
    )


def residuals(fit: Fit, X: Any, y: Any) -> Array:
    """y − prediction, with the largest float where that overflows."""
    validation.refuse_lazy(X, "X")
    check_aligned(X, y=y)
    predicted = fit.predict(X)
    with np.errstate(over="ignore"):
        residual = validation.vector(y, "y", len(predicted)) - predicted
    return np.nan_to_num(residual, nan=np.finfo(float).max)


def signed_scores(fit: Fit, X: Any, y: Any) -> Array:
    with np.errstate(over="ignore"):
        return np.nan_to_num(residuals(fit, X, y) / fit.score_scale)


def _product(X: Any, coef: Array, names: tuple[str, ...] | None) -> Array:
    """X @ coef in float64, refusing NaN and infinity, without a converted copy of X."""
    dense = isinstance(X, np.ndarray)
    if not dense:
        X = validation.compressed(X, "X") if X.format in ("csr", "csc") else X.tocsr()
    whole = X  # X itself may be cut down to the support
    if X.dtype != coef.dtype and np.count_nonzero(coef) <= GATHERED_SHARE * len(coef):
        validation.check_finite(whole, "X", names)
        support = np.flatnonzero(coef)
        X, coef = X[:, support], coef[support]
    product = np.einsum("ij,j", X, coef, dtype=float, casting="same_kind") if dense else X @ coef
    if not np.isfinite(product).all():  # even a coefficient of 0 passes NaN and infinity on
        validation.check_finite(whole, "X", names)
    return product


def check_status(code: int, data: Data | None = None) -> None:
    """Raise for a refused problem. With its `data`, say where NaN or infinity is."""
    if code > status.NOT_CONVERGED:
        if data is not None:
            data.check_finite()
        raise ValueError(status.MESSAGES[code])


def check_converged(converged: bool, name: str, stacklevel: int = 3) -> None:
    if not converged:
        message = f"{name}: {status.MESSAGES[status.NOT_CONVERGED]}"
        warnings.warn(message, ConvergenceWarning, stacklevel)


def to_fit(estimator: str, solution: Solution, names: tuple[str, ...] | None, **more: Any) -> Fit:
    """Wrap a solution whose status has been checked. `more` sets the optional fields."""
    fit = object.__new__(Fit)  # a frozen dataclass's own __init__ takes several microseconds
    fields = fit.__dict__
    fields.update(zip(Solution._fields, solution), estimator=estimator, feature_names=names, **more)
    fields.update(converged=fields.pop("status") == status.OK, format_version=FORMAT_VERSION)
    if estimator != "fit" and not solution.sparsity:
        fields["sparsity"] = None
    return fit
