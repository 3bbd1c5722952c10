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


@reducer
def add_products(left: Array, right: Array, length: int, skew: int, out: Array) -> None:
    """out[a, b] += left[a, :length]·right[b, :length], at least wherever b ≤ a + skew.

    Tiles of 4×4 sums stay in registers. Edge tiles repeat a row rather than take a second path.
    """
    last_a, last_b = len(left) - 1, len(right) - 1
    for a in range(0, last_a + 1, 4):
        l0, l1 = left[a], left[min(a + 1, last_a)]
        l2, l3 = left[min(a + 2, last_a)], left[min(a + 3, last_a)]
        for b in range(0, min(last_b + 1, a + skew + 4), 4):
            r0, r1 = right[b], right[min(b + 1, last_b)]
            r2, r3 = right[min(b + 2, last_b)], right[min(b + 3, last_b)]
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = 0.0
            for i in range(length):
                w, x, y, z = r0[i], r1[i], r2[i], r3[i]
                s0, s1, s2, s3 = s0 + l0[i] * w, s1 + l0[i] * x, s2 + l0[i] * y, s3 + l0[i] * z
                t0, t1, t2, t3 = t0 + l1[i] * w, t1 + l1[i] * x, t2 + l1[i] * y, t3 + l1[i] * z
                u0, u1, u2, u3 = u0 + l2[i] * w, u1 + l2[i] * x, u2 + l2[i] * y, u3 + l2[i] * z
                v0, v1, v2, v3 = v0 + l3[i] * w, v1 + l3[i] * x, v2 + l3[i] * y, v3 + l3[i] * z
            tile = (s0, s1, s2, s3, t0, t1, t2, t3, u0, u1, u2, u3, v0, v1, v2, v3)
            for p in range(min(4, last_a + 1 - a)):
                for q in range(min(4, last_b + 1 - b)):
                    out[a + p, b + q] += tile[4 * p + q]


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
