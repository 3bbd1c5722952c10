"""The penalties and block counts that theory gives, and Lepski's rule for an unknown sparsity.

Equation numbers refer to Finocchio, Derumigny and Proksch. The papers leave the constants open:
`asv_benchmarks/calibration/penalties.py` measures them. All is in standardised units.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine

PENALTY_CONSTANT = 0.8
SLOPE_CONSTANT = 1.0
# C₁ = C₂ = C₃ of section 4.2: for the ℓ1 distance, the ℓ2 distance and the noise level.
LEPSKI_CONSTANT = 0.5
# Columns of pure noise may use up this share of the rows. It lowers σ by about as much.
NOISE_SHARE = 0.25
MIN_BLOCKS = 3  # the median of fewer withstands no bad block
BLOCKS_PER_OUTLIER = 10 / 3  # so that about a quarter of the blocks are spoilt
NEWTON_STEPS = 7  # the first overshoots to at most 30, and the next ones halve that


@kernel
def complexity(n_cols: int, sparsity: int) -> float:
    """s·log(ed/s): the rows that it takes to find s columns among d."""
    return sparsity * (1.0 + math.log(n_cols / sparsity))


@kernel
def block_count(n_rows: int, n_cols: int, sparsity: int, outlier_fraction: float) -> int:
    """K of (4.1), or enough blocks to keep most of them clean, whichever is more."""
    wanted = max(complexity(n_cols, sparsity), BLOCKS_PER_OUTLIER * outlier_fraction * n_rows)
    return min(max(math.ceil(wanted), MIN_BLOCKS), n_rows)


@kernel
def _least_threshold(n_rows: int, n_cols: int) -> float:
    """The t for which d·P(|N(0, 1)| > t) = NOISE_SHARE·n.

    At α = t/√n a square-root Lasso selects that many columns of pure noise. As they near n it
    interpolates and σ falls to 0, which the constants alone do not prevent when d ≫ n.
    """
    t = 0.0
    for _ in range(NEWTON_STEPS):  # on the logarithm of the tail, which is concave
        tail = math.erfc(t / math.sqrt(2.0))
        hazard = math.sqrt(2.0 / math.pi) * math.exp(-0.5 * t * t) / tail
        t = max(t + math.log(tail * n_cols / (NOISE_SHARE * n_rows)) / hazard, 0.0)
    return t


@kernel
def theory_penalty(n_rows: int, n_cols: int, sparsity: int) -> float:
    """The square-root Lasso's α ∝ √(log(ed/s)/n), equation (4.1). The Lasso's is σ times it."""
    threshold = PENALTY_CONSTANT * math.sqrt(complexity(n_cols, sparsity) / sparsity)
    return max(threshold, _least_threshold(n_rows, n_cols)) / math.sqrt(n_rows)


@routine
def slope_weights(n_rows: int, n_cols: int, sparsity: int) -> Array:
    """wⱼ ∝ √(log(2d/j)/n), from Proposition 4 of Collier, Comminges and Tsybakov.

    The weight at rank NOISE_SHARE·n is at least `_least_threshold`. Past a known `sparsity` (0 if
    unknown) the weights stop falling.
    """
    rank = min(NOISE_SHARE * n_rows, n_cols)
    least = _least_threshold(n_rows, n_cols) / math.sqrt(math.log(2 * n_cols / rank))
    weights, last, constant = np.empty(n_cols), sparsity or n_cols, max(SLOPE_CONSTANT, least)
    for j in range(n_cols):
        weights[j] = constant * math.sqrt(math.log(2 * n_cols / min(j + 1, last)) / n_rows)
    return weights


@routine
def sparsity_grid(n_rows: int, n_cols: int, sparsity: int, max_sparsity: int) -> Array:
    """The sparsities to try: the given one, or else 1, 2, 4, … up to `max_sparsity`.

    Without a bound the grid ends where the rate s·log(ed/s)/n would pass 1, or at d. The paper
    stops at d/e, which leaves a small d no candidate; the penalty falls all the way to d.
    """
    grid, count = np.empty(64, np.int64), 1
    grid[0] = max(sparsity, 1)
    top = min(max_sparsity, n_cols) if max_sparsity else n_cols
    while sparsity == 0 and grid[count - 1] < top:
        grid[count] = min(2 * grid[count - 1], top)
        if max_sparsity == 0 and complexity(n_cols, grid[count]) > n_rows:
            break
        count += 1
    return grid[:count]


@kernel
def lepski_choice(grid: Array, coefs: Array, sigmas: Array, n_rows: int) -> int:
    """The index that Lepski's rule picks, given a row of `coefs` and a σ for each sparsity.

    It is the first fit from which on each is within the minimax rate of the one before.
    """
    last, n_cols = len(grid) - 1, coefs.shape[1]
    for k in range(last, 0, -1):
        l1, squares = 0.0, 0.0
        for j in range(n_cols):
            change = coefs[k, j] - coefs[k - 1, j]
            l1, squares = l1 + abs(change), squares + change * change
        rate = LEPSKI_CONSTANT * sigmas[last] * math.sqrt(complexity(n_cols, grid[k]) / n_rows)
        if not (
            l1 <= rate * math.sqrt(grid[k])
            and math.sqrt(squares) <= rate
            and abs(sigmas[k] - sigmas[k - 1]) <= rate
        ):
            return min(k + 1, last)
    return min(1, last)
