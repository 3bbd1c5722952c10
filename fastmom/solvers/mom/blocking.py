"""How many blocks there are, and which rows they hold."""

import math

import numpy as np

from fastmom.jit import Array, frozen, kernel, routine
from fastmom.kernels.blocks import block_start
from fastmom.kernels.selection import select
from fastmom.solvers.block_verdict import count_blocks, group_rows
from fastmom.solvers.mom.game import WINDOW_SHARE, Rows
from fastmom.solvers.mom.problem import Problem
from fastmom.solvers.options import Options
from fastmom.solvers.tuning import MIN_BLOCKS, block_count

# With more gross rows than this for each block, most blocks are spoilt: 1 − exp(−0.8) is 55%.
BREAKDOWN = 0.8
SOLE_LEVERAGE = 0.99  # a block that alone determines a coefficient has a leverage of 1 or more


@kernel
def least_count(problem: Problem, n_cols: int, sparsity: int) -> int:
    """The theory's K, raised until the gross rows, by number and by weight, spoil a minority."""
    n, count, mass = len(problem.y), 0, 0.0
    for i in range(n):
        count += problem.unfit[i]
        mass += problem.sample_weight[i] * problem.unfit[i] if len(problem.sample_weight) else 0.0
    return max(block_count(n, n_cols, sparsity, 0.0), min(2 * max(count, round(mass)) + 1, n))


@routine
def chosen_count(problem: Problem, options: Options, sparsity: int) -> int:
    """The caller's number of blocks, or else the data's."""
    n, d, fraction = len(problem.y), len(problem.start), options.max_outlier_fraction
    if len(problem.labels) or options.n_blocks:
        return count_blocks(problem.labels) or options.n_blocks
    if math.isnan(fraction):
        return least_count(problem, d, sparsity)
    return block_count(n, d, sparsity, fraction)


@kernel
def thinned_count(n_blocks: int, n_kept: int, n_rows: int, least: int) -> int:
    """The count that keeps the blocks' size on fewer rows, but does not fall below `least`."""
    return min(max(math.ceil(n_blocks * n_kept / n_rows), least), n_blocks, n_kept)


@routine
def _contiguous_labels(rows: Array, n_blocks: int) -> Array:
    labels, block = np.zeros(rows[-1] + 1, np.int64), 0
    for position, i in enumerate(rows):
        block += position == block_start(len(rows), n_blocks, block + 1)
        labels[i] = block
    return frozen(labels)


@routine
def deal_rows(problem: Problem, rows: Array, n_blocks: int, shuffle: bool) -> Rows:
    """The ascending `rows`, ready for a game with this many blocks.

    A gross row's block is central only by chance, and one step on it can undo all others. So unfit
    rows are set aside, unless random blocks are too few to outvote them in any case.

    The rows of a rare level could all fall outside the window, which would lose its effect for
    good. So rows of such leverage are pinned.
    """
    kept, leverage, count = np.empty(len(rows), np.int64), np.empty(len(rows)), 0
    for i in rows:
        kept[count], leverage[count] = i, problem.leverage[i]
        count += not problem.unfit[i]
    outvoted = n_blocks >= MIN_BLOCKS and len(rows) - count <= BREAKDOWN * n_blocks
    order = kept[:count] if count and (outvoted or len(problem.labels)) else rows.copy()
    pinned, starts = np.zeros(len(problem.y), np.bool_), order[:0]
    if len(problem.labels):
        order, starts = group_rows(problem.labels, order)
        for k in range(len(starts) - 1):
            block, total = order[starts[k] : starts[k + 1]], 0.0
            for i in block:
                total += problem.leverage[i]
            for i in block:
                pinned[i] = total > SOLE_LEVERAGE
    else:
        rare = select(leverage[:count], count // 2) + 1.0 / ((1.0 - WINDOW_SHARE) * n_blocks)
        for i in order:
            pinned[i] = problem.leverage[i] > rare
        if not shuffle and len(order) < len(rows):  # the others stay in the blocks that they had
            order, starts = group_rows(_contiguous_labels(rows, n_blocks), order)
    return Rows(order, starts, pinned, problem.sample_weight)
