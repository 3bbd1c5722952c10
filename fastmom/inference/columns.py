"""The columns of X as unit vectors. Each is a row here, of an array or of a CSR matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from fastmom.jit import Array

# A batch has this many entries (2 MB). Long vectors come 16 at a time, for quick products, unless
# the eight arrays that a batch needs would then outgrow X.
BATCH_ENTRIES, MIN_BATCH, BATCH_ARRAYS = 2**18, 16, 8


def dense(vectors: Any) -> Array:
    return vectors if isinstance(vectors, np.ndarray) else vectors.toarray()


def dots(a: Array, b: Array) -> Array:
    """The dot product of each row of `a` with that of `b`."""
    return np.einsum("ij,ij->i", a, b)


def batches(count: int, length: int) -> Iterator[slice]:
    """Slices that cover `count` vectors of this length."""
    size = max(BATCH_ENTRIES // max(length, 1), min(MIN_BATCH, count // BATCH_ARRAYS), 1)
    return (slice(first, first + size) for first in range(0, count, size))


def unit_columns(X: Any, rows: Array, weights: Array, centered: bool) -> tuple[Any, Array]:
    """The columns on `rows`, times √weights, over their lengths; and those lengths.

    With `centered`, the intercept's column comes last, and lengths are those after centring. A
    sparse column that is mostly zero is not shifted, as only precision would gain from it.
    """
    root, shares = np.sqrt(weights), weights / weights.sum()
    if isinstance(X, np.ndarray):
        Z = np.ones((X.shape[1] + centered, len(rows)))
        body = Z[: X.shape[1]]
        for part in batches(len(rows), X.shape[1]):
            body[:, part] = X[rows[part]].T
        largest = _positive(np.maximum(Z.max(axis=1), -Z.min(axis=1)))  # squares must not overflow
        Z /= largest[:, None]
        if centered:
            body -= (body @ shares)[:, None]
        Z *= root
        length = _positive(np.sqrt(dots(Z, Z)))
        Z /= length[:, None]
        return Z, largest * length
    sparse = scipy.sparse
    Z = sparse.csr_array(sparse.csc_array(X)[rows].T, dtype=float)
    largest = _positive(abs(Z).max(axis=1).toarray().ravel())
    Z.data /= np.repeat(largest, np.diff(Z.indptr))
    offsets = np.zeros(Z.shape[0] + centered)  # what centring would take from a squared length
    if centered:
        means, ones = Z @ shares, sparse.csr_array(np.ones((1, len(rows))))
        full = (Z != 0) @ shares > 0.5
        Z = sparse.vstack([Z - sparse.csr_array((means * full)[:, None]) @ ones, ones], "csr")
        largest, offsets[:-1] = np.append(largest, 1.0), (means * ~full) ** 2 * weights.sum()
    Z.data *= root[Z.indices]
    length = _positive(np.sqrt((Z * Z).sum(axis=1) - offsets))
    Z.data /= np.repeat(length, np.diff(Z.indptr))
    return Z, largest * length


def row_sizes(X: Any, rows: Array, ignored: Array) -> Array:
    """How far out in X each of `rows` lies: its sum of squares in the unit columns that count."""
    Z = unit_columns(X, rows, np.ones(len(rows)), True)[0]
    counts = np.ones(Z.shape[0])
    counts[ignored] = 0.0
    return counts @ (Z * Z)


def _positive(scale: Array) -> Array:
    return np.where(scale > 0, scale, 1.0)
