"""The reference level of a factor, which has no dummy of its own.

One column would fit any other level that stands apart. This one takes all the dummies at once, so
the search cannot reach it, and leaves out its rows. The coding should not matter.
"""

import numpy as np

from fastmom.jit import Array, frozen, routine
from fastmom.kernels.linalg import total_of
from fastmom.solvers.design import Design, column_sums, combine, rescaled
from fastmom.solvers.indices import count_nonzero

EXACT = 0.25  # a count of rows this near to a whole number is one


@routine
def lost_level(design: Design, trusted: Array) -> tuple[Array, Array]:
    """Adjacent dummies that cover each trusted row once, and flags of the rows that they miss.

    There are no dummies unless they miss two rows or more.
    """
    n, d, weights = len(trusted), design.Z.n_cols, np.empty(len(trusted))
    for i in range(n):
        weights[i] = trusted[i]
    count, missed, first, total = total_of(weights), np.zeros(n, np.bool_), 0, 0.0
    if count > n - 2 or count_nonzero(design.Z.center) > d - 2:  # a dummy's median is mostly 0
        return np.arange(0), missed
    raw = rescaled(design, np.zeros(d), np.ones(d))
    sums, covered = column_sums(raw, frozen(weights), True), np.empty(n)
    for j in range(d):
        is_dummy = 0.0 < sums[j] == sums[d + j] < count
        first, total = (first, total + sums[j]) if is_dummy else (j + 1, 0.0)
        while total > count + EXACT:
            first, total = first + 1, total - sums[first]
        if total > count - EXACT:
            dummies, exact = np.arange(j + 1)[first:], True
            combine(raw, dummies, np.ones(len(dummies)), False, covered)
            for i in range(n):
                missed[i], exact = (
                    covered[i] == 0.0,
                    exact and (covered[i] == 1.0 or not trusted[i]),
                )
            if exact and count_nonzero(missed) >= 2:
                return dummies, missed
    return np.arange(0), missed
