"""A compact copy of a few columns, from which residuals and products come quickly."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import axpy, copy, dot
from fastmom.kernels.matrix import SPARSE, Matrix, gather, read_stored, stored_shift
from fastmom.solvers.convex.row_scale import add_intercept, intercept_dot, scale_rows

# Buffers are too large, so that growth seldom packs a column again. Untouched pages cost nothing.
ROOM, LEAST_ROOM = 4, 2**21


class Packed(NamedTuple):
    """Compressed columns of Z, each up to a constant that the intercept absorbs."""

    values: Array
    rows: Array  # of a sparse X. Unsigned, like `starts`: indexing then needs no test of the sign
    starts: Array
    means: Array  # of the columns as they are packed; zeros without an intercept
    row_scale: Array  # which `values` include


@routine
def pack(Z: Matrix, old: Packed, columns: Array, centered: bool) -> Packed:
    """Copy `columns` of Z, whose first are already in `old`. Its buffers are taken over."""
    n, m, sparse = Z.n_rows, len(columns), Z.layout == SPARSE
    starts, means, total = np.zeros(m + 1, np.uint64), np.empty(m), 0
    for k in range(m):
        total += Z.indptr[columns[k] + 1] - Z.indptr[columns[k]] if sparse else n
        starts[k + 1] = total
    values, rows, known = old.values, old.rows, len(old.means)
    if m == 0 or total > len(values):
        least = min(LEAST_ROOM, len(Z.values) // 8)
        room, known = min(max(ROOM * total, least), len(Z.values)) if m else 0, 0
        values, rows = np.empty(room), np.empty(room if sparse else 0, np.uint32)
    if not sparse and m > known:
        gather(Z, np.arange(n), columns[known:], values[known * n : total].reshape(m - known, n))
    copy(old.means, means[:known])
    for k in range(known, m):
        j, line = columns[k], values[starts[k] : starts[k + 1]]
        if sparse:
            read_stored(Z, Z.indptr[j], line)
            indices, where = Z.indices[Z.indptr[j] :], rows[starts[k] :]
            shift, scale = stored_shift(Z, j), Z.inv_scale[j]
            for e in range(len(line)):
                line[e], where[e] = (line[e] - shift) * scale, indices[e]
        scales = old.row_scale
        if sparse and len(scales):
            scales = np.empty(len(line))
            for e in range(len(line)):
                scales[e] = old.row_scale[Z.indices[Z.indptr[j] + e]]
        scale_rows(scales, line)
        means[k] = intercept_dot(scales, line) / n if centered else 0.0
    return Packed(values, rows, starts, means, old.row_scale)


@kernel
def centered_squares(packed: Packed, k: int, n_rows: int) -> float:
    """The sum of squares of column k about its mean."""
    line = packed.values[packed.starts[k] : packed.starts[k + 1]]
    return dot(line, line) - n_rows * packed.means[k] ** 2


@kernel
def column_dot(packed: Packed, k: int, v: Array) -> float:
    """Column k times `v`."""
    if len(packed.rows) == 0:
        return dot(packed.values[packed.starts[k] : packed.starts[k + 1]], v)
    total = 0.0
    for e in range(packed.starts[k], packed.starts[k + 1]):
        total += packed.values[e] * v[packed.rows[e]]
    return total


@kernel
def column_axpy(packed: Packed, k: int, factor: float, out: Array) -> None:
    """out += factor·(column k)."""
    start, end = packed.starts[k], packed.starts[k + 1]
    if len(packed.rows) == 0:
        axpy(factor, packed.values[start:end], out[: end - start])
        return
    for e in range(start, end):
        out[packed.rows[e]] += factor * packed.values[e]


@kernel
def packed_residual(packed: Packed, y: Array, coef: Array, out: Array) -> None:
    """out = y − (the centred columns) @ coef."""
    copy(y, out)
    add_intercept(packed.row_scale, dot(coef, packed.means), out)
    for k in range(len(coef)):
        if coef[k] != 0.0:
            column_axpy(packed, k, -coef[k], out)
