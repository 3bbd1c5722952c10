"""Dense linear algebra for small systems.

Written out rather than taken from BLAS, whose threads would change the bits of a result and
oversubscribe a caller's `prange`. These are internal: callers pass matching lengths.
"""

import math

from fastmom.jit import Array, kernel, reducer

# A column whose squared norm shrinks by more than this on projection is taken as dependent:
# normal equations leave an error of about k·ε there, for k up to a few thousand.
DEPENDENT = 1e-11


@reducer
def dot(a: Array, b: Array) -> float:
    """Σ aᵢbᵢ over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@reducer
def total_of(x: Array) -> float:
    """Σ xᵢ, in float64."""
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


@reducer
def axpy(factor: float, x: Array, out: Array) -> None:
    """out += factor·x, over the length of `out`."""
    for i in range(len(out)):
        out[i] += factor * x[i]


@kernel
def copy(x: Array, out: Array) -> None:
    """out[:] = x, over the length of `out`. Compiles far faster than a slice assignment."""
    for i in range(len(out)):
        out[i] = x[i]


@kernel
def forward_solve(factor: Array, x: Array) -> None:
    """x ← L⁻¹x, with L the leading `len(x)` rows of the lower-triangular `factor`."""
    for i in range(len(x)):
        x[i] = (x[i] - dot(x[:i], factor[i])) / factor[i, i]


@kernel
def backward_solve(factor: Array, x: Array) -> None:
    """x ← L⁻ᵀx, with L as in `forward_solve`."""
    for i in range(len(x) - 1, -1, -1):
        x[i] /= factor[i, i]
        axpy(-x[i], factor[i], x[:i])


@kernel
def cholesky_append(factor: Array, k: int) -> bool:
    """Extend a Cholesky factor of k rows by row k, which holds the new row of the matrix.

    Returns False, and leaves the pivot unset, if the new column depends on the others.
    """
    row = factor[k, :k]
    forward_solve(factor, row)
    pivot = factor[k, k] - dot(row, row)
    if not pivot > DEPENDENT * factor[k, k]:
        return False
    factor[k, k] = math.sqrt(pivot)
    return True


@kernel
def cholesky_remove(factor: Array, k: int, gone: int) -> None:
    """Remove variable `gone` from a Cholesky factor of k rows, by Givens rotations."""
    for i in range(gone, k - 1):
        copy(factor[i + 1], factor[i, : i + 2])
    for j in range(gone, k - 1):
        norm = math.sqrt(factor[j, j] ** 2 + factor[j, j + 1] ** 2)
        cos, sin = factor[j, j] / norm, factor[j, j + 1] / norm
        for i in range(j, k - 1):
            a, b = factor[i, j], factor[i, j + 1]
            factor[i, j], factor[i, j + 1] = cos * a + sin * b, cos * b - sin * a
