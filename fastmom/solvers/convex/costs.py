"""The cost model that sizes a working set and picks its form. It changes speed, never results."""

import math

from fastmom.jit import kernel
from fastmom.kernels.matrix import SPARSE, Matrix

# A pass over X is bound by memory and a Gram matrix by arithmetic: per entry, the first is about
# 8 times slower. So the Gram matrix of m columns costs one pass when m² = GRAM_SPEED·d.
GRAM_SPEED = 16
SMALL_BUFFER = 2**22  # entries (32 MB) that are affordable whatever the size of X
SHORT_COLUMN = 4096  # rows of which 32 columns fit in the second-level cache
USUAL_STEPS = 50  # that an iterative solver takes when the columns are not collinear
FEWEST_STEPS = 5  # when they are nearly orthogonal, as sparse ones are
FEWEST_PASSES = 10  # of a path: one for each penalty at which the support changes
MAX_STEPS = 1000  # of an iterative solver, in one round


@kernel
def takes_every_column(Z: Matrix, m: int, n_alphas: int) -> bool:
    """Whether to build the whole Gram matrix, with m columns in hand and `n_alphas` left to solve.

    It must cost less than the passes that it saves: one for each penalty if so many columns are in
    hand that the support will keep changing, and otherwise a few.
    """
    passes = n_alphas if 3 * m >= Z.n_cols else min(n_alphas, FEWEST_PASSES)
    return Z.n_cols <= GRAM_SPEED * passes and Z.n_cols**2 <= len(Z.values)


@kernel
def entry_limit(Z: Matrix, n_active: int) -> int:
    """The most columns to add in a round: geometric growth, from a fraction of a pass's worth."""
    return max(3 * n_active // 2, min(int(math.sqrt(GRAM_SPEED * Z.n_cols) / 2), Z.n_rows // 2) + 8)


@kernel
def _is_small_copy(Z: Matrix, m: int) -> bool:
    return m * Z.n_rows <= max(SMALL_BUFFER, len(Z.values) // 4)


@kernel
def streams_gram(Z: Matrix, m: int) -> bool:
    """Whether the Gram matrix of m columns is built straight from X, with no packed copy."""
    return Z.layout != SPARSE and (Z.n_rows > SHORT_COLUMN or not _is_small_copy(Z, m))


@kernel
def steps_before_gram(Z: Matrix, m: int, n_solves: int) -> int:
    """The steps to try on m packed columns before their Gram matrix is worth its cost.

    0 says to build it at once, and MAX_STEPS that it is too large to build.
    """
    if m * m > max(SMALL_BUFFER, len(Z.values)):
        return MAX_STEPS
    # The products cost m/4 sweeps. The Cholesky factor's share does not shrink with the columns.
    height = len(Z.values) / Z.n_cols
    steps = min(int(m / 4.0 * (1.0 + m / (10.0 * height + 10.0))), MAX_STEPS - 1)
    if Z.layout == SPARSE:
        return max(steps, USUAL_STEPS) if steps >= FEWEST_STEPS * n_solves else 0
    needed = USUAL_STEPS * n_solves * (1.0 + m / Z.n_rows)
    return steps if steps >= needed and _is_small_copy(Z, m) else 0
