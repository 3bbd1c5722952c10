"""Passes over one tile of the standardised design Z = (X − center)·inv_scale.

Z is never formed. Only these kernels know how X is stored, and they work in float64 whatever its
type. They are internal: `solvers.design` cuts the tiles and passes matching lengths.
"""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, reducer

BY_ROW, BY_COLUMN, SPARSE = range(3)


class Matrix(NamedTuple):
    """A borrowed X. The layout is a value, not a type, so all layouts share one compilation."""

    values: Array  # flat and read-only
    indices: Array  # SPARSE (compressed columns, sorted): the row of each value, int32
    indptr: Array  # SPARSE: where each column starts, int64
    layout: int
    n_rows: int
    n_cols: int
    center: Array
    inv_scale: Array  # 0 switches a column off


@kernel
def _first_entry(Z: Matrix, j: int, row: int) -> int:
    """Position of the first stored entry of sparse column j at or after `row`."""
    lo, hi = Z.indptr[j], Z.indptr[j + 1]
    if row >= Z.n_rows:
        return hi
    while row > 0 and lo < hi:
        middle = (lo + hi) // 2
        lo, hi = (middle + 1, hi) if Z.indices[middle] < row else (lo, middle)
    return lo


@reducer
def correlate_tile(Z: Matrix, v: Array, top: int, left: int, squared: bool, out: Array) -> None:
    """out[j] = Σᵢ v[i]·Z[top + i, left + j], or with Z squared."""
    n, d, height, width = Z.n_rows, Z.n_cols, len(v), len(out)
    center, inv_scale = Z.center[left:], Z.inv_scale[left:]
    if Z.layout == BY_ROW:
        for j in range(width):
            out[j] = 0.0
        i = 0
        while i < height:
            if v[i] == 0.0:
                i += 1
                continue
            # Two rows a sweep halve the traffic on `out`.
            k = i + 1
            while k < height and v[k] == 0.0:
                k += 1
            a, b = v[i], v[k] if k < height else 0.0
            x, w = (
                Z.values[(top + i) * d + left :],
                Z.values[(top + min(k, height - 1)) * d + left :],
            )
            for j in range(width):
                p, q = (x[j] - center[j]) * inv_scale[j], (w[j] - center[j]) * inv_scale[j]
                out[j] += a * (p * p if squared else p) + b * (q * q if squared else q)
            i = k + 1
    elif Z.layout == BY_COLUMN:
        for j in range(width):
            x, c, s, total = Z.values[(left + j) * n + top :], center[j], inv_scale[j], 0.0
            for i in range(height):
                p = (x[i] - c) * s
                total += v[i] * (p * p if squared else p)
            out[j] = total
    else:
        v_sum = 0.0
        for i in range(height):
            v_sum += v[i]
        for j in range(width):
            zero, total = -center[j] * inv_scale[j], 0.0
            for e in range(_first_entry(Z, left + j, top), _first_entry(Z, left + j, top + height)):
                p = Z.values[np.uint64(e)] * inv_scale[j]
                weight = v[np.uint64(Z.indices[np.uint64(e)] - top)]
                total += weight * (p * (p + 2.0 * zero) if squared else p)
            out[j] = total + v_sum * (zero * zero if squared else zero)


@reducer
def combine_tile(
    Z: Matrix, columns: Array, coef: Array, top: int, squared: bool, out: Array
) -> None:
    """out[i] = Σₖ coef[k]·Z[top + i, columns[k]], or with Z squared; `columns` ascend."""
    n, d, height = Z.n_rows, Z.n_cols, len(out)
    center, inv_scale = Z.center, Z.inv_scale
    if Z.layout == BY_ROW:
        for i in range(height):
            x, total = Z.values[(top + i) * d :], 0.0
            if len(columns) == d:
                for j in range(d):
                    p = (x[j] - center[j]) * inv_scale[j]
                    total += coef[j] * (p * p if squared else p)
            else:
                for k in range(len(columns)):
                    u = np.uint64(columns[k])
                    p = (x[u] - center[u]) * inv_scale[u]
                    total += coef[k] * (p * p if squared else p)
            out[i] = total
        return
    base = 0.0
    for k in range(len(columns) if Z.layout == SPARSE else 0):
        zero = -center[columns[k]] * inv_scale[columns[k]]
        base += coef[k] * (zero * zero if squared else zero)
    for i in range(height):
        out[i] = base
    for k in range(len(columns)):
        j, b = columns[k], coef[k]
        c, s = center[j], inv_scale[j]
        if Z.layout == BY_COLUMN:
            x = Z.values[j * n + top :]
            for i in range(height):
                p = (x[i] - c) * s
                out[i] += b * (p * p if squared else p)
        else:
            for e in range(_first_entry(Z, j, top), _first_entry(Z, j, top + height)):
                p = Z.values[e] * s
                out[Z.indices[e] - top] += b * (p * (p - 2.0 * c * s) if squared else p)


@kernel
def gather(Z: Matrix, rows: Array, columns: Array, out: Array) -> None:
    """out[k, i] = Z[rows[i], columns[k]], for strictly ascending `rows`."""
    height = len(rows)
    if Z.layout == SPARSE:
        for k in range(len(columns) if height else 0):
            j, line, i = columns[k], out[k], 0
            line[:height] = -Z.center[j] * Z.inv_scale[j]
            for e in range(_first_entry(Z, j, rows[0]), _first_entry(Z, j, rows[-1] + 1)):
                while rows[i] < Z.indices[e]:
                    i += 1
                if rows[i] == Z.indices[e]:
                    line[i] = (Z.values[e] - Z.center[j]) * Z.inv_scale[j]
        return
    row_step, column_step = (Z.n_cols, 1) if Z.layout == BY_ROW else (1, Z.n_rows)
    # Short bands of rows keep the cache lines of a row-major X alive from column to column.
    band = 64 if Z.layout == BY_ROW else max(height, 1)
    for start in range(0, height, band):
        some = rows[start : start + band]
        for k in range(len(columns)):
            j, line = columns[k], out[k, start:]
            x, c, s = Z.values[j * column_step :], Z.center[j], Z.inv_scale[j]
            for i in range(len(some)):
                line[i] = (x[np.uint64(some[i] * row_step)] - c) * s
