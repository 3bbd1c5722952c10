"""Gathered columns, as a `Panel` or as a 2-D array with a column a line, and products with them.

These are internal: callers pass matching lengths. A vector may stop short of a panel's padding.
"""

from typing import Any, NamedTuple

import numpy as np

from fastmom.jit import Array, by_type, inlined, kernel, reducer
from fastmom.kernels.linalg import axpy, dot
from fastmom.kernels.products import add_lines, dot_lines

TILE_GAIN = 2  # about how much faster a column is added in a tile than by itself
_NO_ROWS = np.empty(0, np.uint32)


class Panel(NamedTuple):
    """Columns end to end. Sparsity is a value, not a type, so both kinds share one compilation."""

    values: Array  # perhaps with room for more
    starts: Array  # of each column in `values`, and the end of the last
    rows: Array  # uint32: the ascending rows of each column's values; empty if all are dense
    shape: tuple[int, int]  # (columns, rows)


def _of_array(columns: Array, j: int) -> tuple[Array, Array]:
    return columns[j], _NO_ROWS


def _of_panel(columns: Panel, j: int) -> tuple[Array, Array]:
    start, end = columns.starts[j], columns.starts[j + 1]
    return columns.values[start:end], columns.rows[start:end]


def _stored(columns: Any, j: int) -> tuple[Array, Array]:
    """The values of column j and their rows. A column with a value for every row is dense."""
    return _of_panel(columns, j) if isinstance(columns, Panel) else _of_array(columns, j)


@by_type(_stored)
def _stored_by_type(columns: Any, j: Any) -> Any:
    return _of_panel if getattr(columns, "instance_class", None) is Panel else _of_array


def _dense_lines(columns: Any, like: Array) -> tuple[Array, bool]:
    """The values, and whether they suit `products`: those of a `Panel` of dense columns do."""
    return (columns.values, len(columns.rows) == 0) if isinstance(columns, Panel) else (like, False)


@by_type(_dense_lines)
def _dense_lines_by_type(columns: Any, like: Any) -> Any:
    if getattr(columns, "instance_class", None) is Panel:
        return lambda columns, like: (columns.values, len(columns.rows) == 0)
    return lambda columns, like: (like, False)


@inlined
def add_column(columns: Any, j: int, factor: float, out: Array) -> None:
    """out += factor·column."""
    values, rows = _stored(columns, j)
    if len(values) == columns.shape[1]:
        axpy(factor, values, out)
    else:
        for e in range(len(rows)):
            out[rows[e]] += factor * values[e]


@reducer
def dot_columns(columns: Any, v: Array, out: Array) -> None:
    """out[j] = column j · v, for the first `len(out)` columns."""
    lines, dense = _dense_lines(columns, v)
    if dense:
        dot_lines(lines, columns.shape[1], v, out)
        return
    for j in range(len(out)):
        (values, rows), total = _stored(columns, j), 0.0
        if len(values) == columns.shape[1]:
            total = dot(v, values)
        else:
            for e in range(len(rows)):
                total += values[e] * v[rows[e]]
        out[j] = total


@inlined
def combine_columns(columns: Any, factors: Array, out: Array) -> None:
    """out = Σ factorsⱼ·columnⱼ. A tile takes a zero factor like any other, so few go singly."""
    (lines, dense), n_nonzero = _dense_lines(columns, out), 0
    for j in range(len(factors)):
        n_nonzero += factors[j] != 0.0
    for i in range(len(out)):
        out[i] = 0.0
    if dense and TILE_GAIN * n_nonzero >= len(factors):
        add_lines(lines, columns.shape[1], factors, out)
    else:
        for j in range(len(factors)):
            if factors[j] != 0.0:
                add_column(columns, j, factors[j], out)


@kernel
def set_residual(columns: Panel, coef: Array, intercept: float, y: Array, out: Array) -> None:
    """out = y − intercept − Σ coefⱼ·columnⱼ."""
    combine_columns(columns, coef, out)
    for i in range(len(y)):
        out[i] = y[i] - intercept - out[i]


@kernel
def gram_line(columns: Any, j: int, weights: Array, zeros: Array, out: Array) -> None:
    """out[k] = Σ weightsᵢ·columnⱼᵢ·columnₖᵢ. `zeros`, one for each row, ends as it began."""
    values, rows = _stored(columns, j)
    dense = len(values) == columns.shape[1]
    for e in range(len(zeros) if dense else len(rows)):
        i = np.uint64(e) if dense else np.uint64(rows[e])
        zeros[i] = weights[i] * values[e]
    dot_columns(columns, zeros, out)
    for e in range(len(zeros) if dense else len(rows)):
        zeros[np.uint64(e) if dense else np.uint64(rows[e])] = 0.0


@reducer
def column_moments(columns: Any, j: int, weights: Array, v: Array) -> tuple[float, float]:
    """Σ weightsᵢ·columnᵢ·vᵢ and Σ weightsᵢ·columnᵢ²."""
    values, rows = _stored(columns, j)
    product, square = 0.0, 0.0
    if len(values) == columns.shape[1]:
        for i in range(len(v)):
            weighted = weights[i] * values[i]
            product, square = product + weighted * v[i], square + weighted * values[i]
    else:
        for e in range(len(rows)):
            weighted = weights[rows[e]] * values[e]
            product, square = product + weighted * v[rows[e]], square + weighted * values[e]
    return product, square


@inlined
def _entry(columns: Any, j: int, i: int) -> float:
    """Column j at row i."""
    values, rows = _stored(columns, j)
    if len(values) == columns.shape[1]:
        return values[i]
    lo, hi = 0, len(rows)
    while lo < hi:
        middle = (lo + hi) // 2
        lo, hi = (middle + 1, hi) if rows[middle] < i else (lo, middle)
    return values[lo] if lo < len(rows) and rows[lo] == i else 0.0


@inlined
def copy_row(columns: Any, i: int, factor: float, out: Array) -> None:
    """out[j] = factor·column j at row i."""
    lines, dense = _dense_lines(columns, out)
    if dense:
        for j in range(len(out)):
            out[j] = factor * lines[np.uint64(j * columns.shape[1] + i)]
    else:
        for j in range(len(out)):
            out[j] = factor * _entry(columns, j, i)
