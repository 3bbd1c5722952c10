"""`infer`: intervals and tests that stay valid after columns are selected and rows left out."""

import dataclasses
import functools
from typing import Any

import numpy as np
import scipy

from fastmom.api import validation
from fastmom.api.alignment import check_aligned
from fastmom.api.chunked.chunks import Chunks
from fastmom.api.chunked.sample import draw_sample
from fastmom.api.column_choice import column_indices
from fastmom.api.data import canonical_columns, matrix
from fastmom.api.fit import fit
from fastmom.api.frames import column_names
from fastmom.api.labels import encode
from fastmom.api.options import Shape, check_options
from fastmom.api.result import FORMAT_VERSION
from fastmom.api.tables import SUMMARY_ROWS, column_label, table
from fastmom.inference.chunked import regress_chunks
from fastmom.inference.columns import unit_columns
from fastmom.inference.rows import usable_rows
from fastmom.inference.sandwich import MAX_GRAM, Regression, block_count, estimate
from fastmom.jit import Array
from fastmom.solvers.options import Options


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """An entry for each requested column, in the caller's units. It is plain data."""

    columns: Array  # their indices in X
    names: tuple[str, ...]
    coef: Array  # not shrunk; NaN where other columns reproduce this one
    std_error: Array  # infinite where the data cannot tell
    low: Array
    high: Array
    p_value: Array  # two-sided, for a coefficient of 0
    q_value: Array  # Benjamini and Hochberg's, among the requested columns
    dof: Array  # of the t distribution behind the interval and the p-value
    column_scale: Array  # standard deviations on the rows used
    level: float
    n_rows: int
    n_used: int
    n_blocks: int | None
    format_version: int = FORMAT_VERSION
    selected: bool = False  # whether controls were selected, as the columns were too many

    def strongest(self, count: int | None) -> Array:
        """Positions of the `count` entries with the least p-values, in the requested order."""
        t = np.nan_to_num(abs(self.coef) / self.std_error)  # decides among p-values that underflow
        return np.sort(np.lexsort((-t, self.p_value))[:count])

    def summary(self, full: bool = False) -> str:
        """A table of the 20 entries with the least p-values, or with `full` of them all."""
        shown = self.strongest(None if validation.flag(full, "full") else SUMMARY_ROWS)
        header = ["column", "coef", "std_error", "low", "high", "p_value", "q_value"]
        rows = [
            (
                self.names[k],
                self.coef[k] if np.isfinite(self.coef[k]) else "unidentified",
                *(values[k] for values in (self.std_error, self.low, self.high)),
                *(f"{values[k]:.2g}" for values in (self.p_value, self.q_value)),
            )
            for k in shown
        ]
        return "\n".join([self._headline(), *table(header, rows, len(self.columns))])

    def __repr__(self) -> str:
        return f"<Inference: {self._headline()}>"

    def _headline(self) -> str:
        errors = f"errors clustered in {self.n_blocks} blocks" if self.n_blocks else "HC3 errors"
        return (
            f"{100 * self.level:g}% intervals for {len(self.columns)} columns, {errors}, "
            f"{self.n_used} of {self.n_rows} rows used"
        ) + (", controls selected" if self.selected else "")


def infer(
    X: Any,
    y: Any,
    columns: Any = None,
    level: float = 0.95,
    sample_weight: Any = None,
    blocks: Any = None,
    *,
    keep: Any = None,
    fit_intercept: bool = True,
    random_state: Any = 0,
) -> Inference:
    """Intervals, p-values and q-values for coefficients, whether `fit` selects them or not.

    On the rows that `fit` finds good, y is regressed on each column and its controls: all other
    columns if the rows allow, or else those that predict y or that column. Errors are sandwiches.

    Parameters
    ----------
    X, y, fit_intercept, random_state : as for `fit`
    columns : indices, a mask or a frame's names; all by default
    level : of the intervals
    sample_weight : sampling weights: how much each row counts. They add no observations.
    blocks : a label for each row; errors may be correlated among rows that share one. With Dask,
        "chunks" makes each chunk a block.
    keep : columns that are always controls
    """
    level = validation.number(level, "level", 0.0, 1.0, above=True)
    given = {"y": y, "sample_weight": sample_weight, "blocks": blocks}
    chunks, names = Chunks(X, **given) if validation.is_lazy(X) else None, column_names(X)
    d = chunks.d if chunks else (values := matrix(X)).shape[1]
    targets = np.arange(d) if columns is None else column_indices(columns, "columns", d, names)
    if len(targets) == 0:
        raise ValueError("columns is empty; pass None for all of them")
    kept = column_indices([] if keep is None else keep, "keep", d, names)
    options = check_options(
        "fit", Shape(1, d), fit_intercept=fit_intercept, random_state=random_state
    )
    regress = functools.partial(_regress, targets=targets, kept=kept, options=options)
    if chunks is None:
        found = regress(X, values, **given)
    elif d > MAX_GRAM:
        raise ValueError(f"with Dask, X may have at most {MAX_GRAM} columns, got {d}; select some")
    elif (sample := draw_sample(chunks, options.seed)).complete:
        X, y, weights, labels, _ = sample.rows
        found = regress(X, X, y, weights, labels if chunks.has_blocks else None)
        found = found._replace(n_rows=sum(chunks.sizes))
    else:
        found = regress_chunks(chunks, sample, targets, options)

    coef, error = np.nan_to_num(found.coef), found.std_error
    p_value = 2 * scipy.special.stdtr(found.dof, -np.nan_to_num(abs(coef) / error))
    margin = error * scipy.special.stdtrit(found.dof, (1 + level) / 2)
    return Inference(
        columns=targets,
        names=tuple(column_label(names, j) for j in targets),
        low=coef - margin,
        high=coef + margin,
        p_value=p_value,
        q_value=_q_values(p_value),
        level=level,
        **found._asdict(),
    )


def _regress(
    X: Any,
    values: Any,
    y: Any,
    sample_weight: Any,
    blocks: Any,
    targets: Array,
    kept: Array,
    options: Options,
) -> Regression:
    """In memory. `values` are those of X, which has the labels."""
    (n, d), centered = values.shape, options.fit_intercept
    check_aligned(X, y=y, blocks=blocks)
    labels = None if blocks is None else encode(blocks, "blocks")[1]
    if labels is not None and labels.shape != (n,):
        raise ValueError(f"blocks must have a label for each of {n} rows, got {labels.shape}")
    # `fit` gets no blocks: it would drop those with the largest shifts, which are noise here.
    model = fit(X, y, centered, options.seed, sample_weight=sample_weight)

    values = values if isinstance(values, np.ndarray) else canonical_columns(values)
    weights = np.ones(n)
    if sample_weight is not None:
        weights = validation.vector(sample_weight, "sample_weight")
    rows, widening = usable_rows(model, values, weights)
    weights, n_blocks = weights[rows] / weights[rows].max(), None
    if labels is not None:
        present, labels = np.unique(labels[rows], return_inverse=True)
        n_blocks = block_count(present)
    Z, length = unit_columns(values, rows, weights, centered)
    y = validation.vector(y, "y", finite=False)  # `fit` has checked the rows of positive weight
    response, size = unit_columns(y[:, None], rows, weights, centered)
    forced = np.append(kept, np.arange(d, len(length)))  # with the intercept's column
    n_effective = weights.sum() ** 2 / (weights @ weights)
    coef, error, dof, selected = estimate(
        Z, response[0], targets, model.support, forced, n_effective, labels
    )
    unit, scale = size[0] / length[targets], length[targets] / np.sqrt(weights.sum())
    return Regression(
        coef * unit, widening * error * unit, dof, scale, n, len(rows), n_blocks, selected
    )


def _q_values(p_value: Array) -> Array:
    """As `scipy.stats.false_discovery_control`, whose import takes longer than most calls here."""
    order, q_value = np.argsort(-p_value), np.empty(len(p_value))
    ranks = np.arange(len(p_value), 0, -1)
    q_value[order] = np.minimum.accumulate(p_value[order] * len(p_value) / ranks)
    return q_value
