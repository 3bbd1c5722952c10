"""The cost model that sizes a working set and picks its form. It changes speed, never results."""

import math

from fastmom.jit import kernel
from fastmom.kernels.matrix import CACHED_ENTRIES, Matrix, is_sparse

# A pass over X is bound by memory and a Gram matrix by arithmetic: per entry, the first is about
# 8 times slower. So the Gram matrix of m columns costs one pass when m² = GRAM_SPEED·d.
GRAM_SPEED = 16
SMALL_BUFFER = 4_000_000  # entries; under the 32 MB from which malloc always maps new pages
SHORT_COLUMN = 4096  # rows of which 32 columns fit in the second-level cache
FEW_COLUMNS = 128  # whose products cost about as much as gathering them
USUAL_STEPS = 16  # that an iterative solver takes when the columns are not collinear
DENSE_SWEEP, SPARSE_SWEEP = 12, 4  # the Gram matrix of m columns costs m over this many sweeps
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
def growth_limit(Z: Matrix, m: int, n_active: int) -> int:
    """The most columns to add to m: geometric growth, from a fraction of a pass's worth.

    If nearly all are active, the support is much larger, as far as the rows can tell.
    """
    first = min(int(math.sqrt(GRAM_SPEED * Z.n_cols) / 2), Z.n_rows // 2) + 8
    leap = min(8 * n_active, Z.n_rows // 8) if 8 * n_active > 7 * m else 0
    return max(3 * n_active // 2, first, leap)


@kernel
def screens(Z: Matrix, n_alphas: int) -> bool:
    """Whether a path bounds its gradients from a rounded copy, which costs a few passes."""
    return not is_sparse(Z) and n_alphas > FEWEST_PASSES and len(Z.values) > CACHED_ENTRIES


@kernel
def takes_newton_steps(Z: Matrix, m: int) -> bool:
    """Whether a rounded copy of X beats a panel of m columns: they are many, the rows more."""
    return not is_sparse(Z) and max(Z.n_cols, 8 * FEW_COLUMNS) <= 4 * m <= Z.n_rows


@kernel
def streams_gram(Z: Matrix, known: int, m: int) -> bool:
    """Whether to build the Gram matrix of m columns afresh from X, forgetting those `known`.

    That saves a panel, which is worth its memory while it is a small part of X.
    """
    cheap = Z.n_cols // 8 < m <= FEW_COLUMNS or (m == Z.n_cols and 4 * known <= m)
    return cheap and Z.n_rows > SHORT_COLUMN and not is_sparse(Z)


@kernel
def steps_before_gram(Z: Matrix, m: int, n_solves: int) -> int:
    """The steps to try on a panel of m columns before their Gram matrix is worth its cost.

    0 says to build it at once, and MAX_STEPS that it is too large to build.
    """
    if m * m > max(SMALL_BUFFER, len(Z.values)):
        return MAX_STEPS
    # The Cholesky factor's share does not shrink with the columns' height.
    height, sparse = len(Z.values) / Z.n_cols, is_sparse(Z)
    steps = m / (SPARSE_SWEEP if sparse else DENSE_SWEEP) * (1.0 + m / (10.0 * height + 10.0))
    if sparse:  # such columns are nearly orthogonal
        steps = max(steps, 3 * USUAL_STEPS) if 3 * steps >= USUAL_STEPS * n_solves else 0
    elif steps < USUAL_STEPS * n_solves * (1.0 + m / Z.n_rows):
        steps = 0
    return min(int(steps), MAX_STEPS - 1)
