"""Cross products and quadratic forms of some columns of a sparse X, from their entries alone."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, linked, routine
from fastmom.kernels.linalg import dot
from fastmom.kernels.matrix import SPARSE, Matrix, read_stored, stored_shift

# A scattered product takes about 25 times as long as one in a dense tile, and their number falls
# with the square of the density.
MAX_DENSITY = 0.15


class Rows(NamedTuple):
    """Compressed rows: Z[i, columns[k]] is base[k], plus the value that row i stores for k."""

    starts: Array
    places: Array  # k, ascending within a row
    values: Array
    base: Array


@kernel
def _count_stored(Z: Matrix, columns: Array) -> int:
    count = 0
    for j in columns:
        count += Z.indptr[j + 1] - Z.indptr[j]
    return count


@kernel
def is_thin(Z: Matrix, columns: Array) -> bool:
    """Whether these columns are sparse enough for the products here to pay."""
    return Z.layout == SPARSE and _count_stored(Z, columns) < MAX_DENSITY * Z.n_rows * len(columns)


@linked
@routine
def compressed_rows(Z: Matrix, columns: Array) -> Rows:
    count, starts = _count_stored(Z, columns), np.zeros(Z.n_rows + 2, np.int64)
    for j in columns:
        for e in range(Z.indptr[j], Z.indptr[j + 1]):
            starts[Z.indices[e] + 2] += 1
    for i in range(2, len(starts)):
        starts[i] += starts[i - 1]
    places, values, base = np.empty(count, np.uint32), np.empty(count), np.empty(len(columns))
    column = np.empty(Z.n_rows)
    for k, j in enumerate(columns):
        shift, scale, first = stored_shift(Z, j), Z.inv_scale[j], Z.indptr[j]
        base[k], stored = (shift - Z.center[j]) * scale, column[: Z.indptr[j + 1] - first]
        read_stored(Z, first, stored)
        for e in range(len(stored)):
            i = Z.indices[first + e] + 1
            places[starts[i]], values[starts[i]] = k, (stored[e] - shift) * scale
            starts[i] += 1
    return Rows(starts, places, values, base)


@kernel
def add_sparse_gram(rows: Rows, y: Array, weights: Array, out: Array) -> None:
    """The lower triangle of `design.gram`, uncentred, into zeros."""
    starts, places, values, base = rows
    m = len(base)
    with_y, sums = out[m], out[m + 1]
    for i, weight in enumerate(weights):
        if weight == 0.0:
            continue
        with_y[m] += weight * y[i] * y[i]
        sums[m], sums[m + 1] = sums[m] + weight * y[i], sums[m + 1] + weight
        own, where = values[starts[i] : starts[i + 1]], places[starts[i] :]
        for e in range(len(own)):
            a, weighted = where[e], weight * own[e]
            with_y[a], sums[a] = with_y[a] + weighted * y[i], sums[a] + weighted
            for f in range(e + 1):
                out[a, where[f]] += weighted * own[f]
    for a in range(m - 1, -1, -1):
        whole = sums[a] + base[a] * sums[m + 1]
        for b in range(a + 1):
            out[a, b] += base[a] * sums[b] + base[b] * whole
        with_y[a], sums[a] = with_y[a] + base[a] * sums[m], whole


@routine
def sparse_leverage(rows: Rows, means: Array, form: Array, out: Array) -> None:
    """The quadratic forms of `design.fit_and_leverage`."""
    starts, places, values, base = rows
    shift, pull = np.empty(len(base)), np.zeros(len(base))
    for a in range(len(base)):
        shift[a] = base[a] - means[a]
    for a in range(len(base)):
        for b in range(a, len(base)):
            pull[a] += form[a, b] * shift[b]
            pull[b] += form[a, b] * shift[a] * (a != b)
    constant = dot(shift, pull)
    for i in range(len(out)):
        own, where, total = values[starts[i] : starts[i + 1]], places[starts[i] :], 0.0
        for e in range(len(own)):
            a = where[e]
            partial = pull[a] + 0.5 * form[a, a] * own[e]
            for f in range(e + 1, len(own)):
                partial += form[a, where[f]] * own[f]
            total += own[e] * partial
        out[i] = 2.0 * total + constant
