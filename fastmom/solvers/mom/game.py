"""The state of the minmax game, and the way from blocks to the row weights of a step."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import SERIAL, Array, inlined, kernel, reducer, routine
from fastmom.kernels.linalg import total_of
from fastmom.kernels.random import shuffle
from fastmom.kernels.scoring import central_range, mark_stretches, score_stretches
from fastmom.kernels.selection import select, weighted_select
from fastmom.kernels.steps import aligned_zeros

DESCENT, ASCENT = range(2)  # the estimate, and its adversary
LOSSES, SCORES, MASSES, SCRATCH = range(4)  # the rows of `Game.by_block`; two are scratch
FLOOR, CEILING = range(2)

# The default window, as a share of the blocks: see asv_benchmarks/calibration/mom.py.
WINDOW_SHARE = 0.75
# From a robust start the first weights are nearly right, so the estimate's memory starts long.
FIRST_MEMORY = 4.0
THREADED_ROWS = 2**15  # with fewer, scoring takes less time than waking the threads


class Blocks(NamedTuple):
    """How rows are cut into blocks, and which blocks a step uses."""

    n_blocks: int
    window: int  # 0 for the default
    shuffle: bool
    average: bool  # whether a step also remembers the windows before it
    seed: int


class Rows(NamedTuple):
    """The rows of a game. Others only have their residuals kept up to date."""

    order: Array  # block k is the k-th stretch of these
    starts: Array  # of the stretches, if the blocks are fixed; empty if they are near-equal
    pinned: Array  # for every row: whether a step uses it even if its block is not central
    sample_weight: Array  # read-only; empty for equal weights


class Game(NamedTuple):
    """All that has a value per row or per block. The coefficients belong to the step rule."""

    blocks: Blocks
    rows: Rows
    size: float  # Kish's effective number of rows
    random: Array
    by_block: Array
    central: Array  # whether each row is in the latest window
    depth: Array  # how often the estimate has stepped on each row
    reviewed: Array  # two rows: the estimate's residual at the last review, and its last move
    # One row, or one entry, for each player:
    residual: Array
    weights: Array
    variance: Array  # the MOM estimate of σ²
    rate: Array  # the share of the newest window in `weights` and `variance`; less if narrow
    sigma_range: Array  # the FLOOR and CEILING of the σ that scales the penalty


@routine
def new_game(blocks: Blocks, rows: Rows, residual: Array) -> Game:
    """Both players at `residual`, with weight on all the rows."""
    n, (order, starts, pinned, sample_weight) = len(residual), rows
    count = len(starts) - 1 if len(starts) else min(blocks.n_blocks, len(order))
    usual = math.ceil(WINDOW_SHARE * count)
    window = min(blocks.window, count) if blocks.window else usual
    rates = np.full(2, min(1.0, window / usual) if blocks.average else 1.0)
    if blocks.average and window < count:
        rates[DESCENT] = min(rates[DESCENT], 1.0 / FIRST_MEMORY)
    by_row = aligned_zeros(7, n, residual)
    residuals, weights, reviewed, depth = by_row[:2], by_row[2:4], by_row[4:6], by_row[6]
    for i in range(n):
        residuals[DESCENT, i] = residuals[ASCENT, i] = reviewed[0, i] = residual[i]
    total, squares = 0.0, 0.0
    for i in order:
        weight = weights[DESCENT, i] = sample_weight[i] if len(sample_weight) else 1.0
        total, squares = total + weight, squares + weight * weight
    for i in order:
        weights[ASCENT, i] = weights[DESCENT, i] = weights[DESCENT, i] / total
    shuffled = blocks.shuffle and count > 1 and len(starts) == 0
    sigma_range = np.zeros((2, 2))
    sigma_range[DESCENT, CEILING] = sigma_range[ASCENT, CEILING] = math.inf
    return Game(
        blocks=Blocks(count, window, shuffled, blocks.average, blocks.seed),
        rows=Rows(order.copy(), starts, pinned, sample_weight),
        size=total * total / squares,
        random=np.full(1, blocks.seed, np.uint64),
        by_block=np.empty((5, count)),
        central=np.zeros(n, np.bool_),
        depth=depth,
        reviewed=reviewed,
        residual=residuals,
        weights=weights,
        variance=np.full(2, math.inf),
        rate=rates,
        sigma_range=sigma_range,
    )


@inlined
def draw_and_score(game: Game, threads: int, player: int, handicap: float) -> None:
    """Draw new blocks, and fill in their LOSSES and SCORES for `player`."""
    if game.blocks.shuffle:
        shuffle(game.random, game.rows.order)
    own, rival = game.residual[player], game.residual[1 - player]
    losses, scores = game.by_block[LOSSES], game.by_block[SCORES]
    (order, starts, _, weights), masses = game.rows, game.by_block[MASSES]
    pool = SERIAL if len(own) < THREADED_ROWS else threads
    score_stretches(pool, order, starts, weights, own, rival, handicap, losses, scores, masses)


@kernel
def _votes_by_weight(game: Game) -> bool:
    """Whether a block counts by its weight in a quantile. Fixed ones count once each."""
    return len(game.rows.sample_weight) > 0 and len(game.rows.starts) == 0


@inlined
def update_variance(game: Game, player: int) -> None:
    """Blend in the median loss of the blocks, corrected for their size."""
    losses, masses, count = game.by_block[LOSSES], game.by_block[MASSES], game.blocks.n_blocks
    size = max(game.size / count, 1.0)
    if _votes_by_weight(game):
        level = weighted_select(losses, masses, 0.5 * total_of(masses), game.by_block[SCRATCH:])
    else:
        level = select(losses, (count - 1) // 2)
    if count > 2:  # the median of χ²(size)/size, by Wilson and Hilferty
        level /= (1.0 - 2.0 / (9.0 * size)) ** 3
    rate, old = game.rate[player], game.variance[player]
    game.variance[player] = level if old == math.inf else (1.0 - rate) * old + rate * level


@inlined
def pick_window(game: Game) -> float:
    """Mark the rows of the blocks with central scores, and return their weight."""
    scores, masses, scratch = game.by_block[SCORES], game.by_block[MASSES], game.by_block[SCRATCH:]
    count, window = game.blocks.n_blocks, game.blocks.window
    if not _votes_by_weight(game):
        low, high = central_range(scores, window, scratch[0])
    elif window == count:
        low, high = -math.inf, math.inf
    else:
        first, unit = (count - window) // 2 + 0.5, total_of(masses) / count
        low = weighted_select(scores, masses, first * unit, scratch)
        high = weighted_select(scores, masses, (first + window - 1) * unit, scratch)
    marked = mark_stretches(game.rows.order, game.rows.starts, scores, low, high, game.central)
    mass = 0.0
    for k in range(count if len(game.rows.sample_weight) else 0):
        mass += masses[k] if low <= scores[k] <= high else 0.0
    return mass or float(marked)


@reducer
def weigh_rows(game: Game, player: int, window_weight: float) -> None:
    """Blend the window into the player's weights."""
    weights, central, (_, _, pinned, sample_weight) = game.weights[player], game.central, game.rows
    kept, added = 1.0 - game.rate[player], game.rate[player] / (window_weight or 1.0)
    depth, credit = game.depth, 1.0 if player == DESCENT else 0.0
    for i in range(len(pinned)):
        used = pinned[i] | central[i]
        share = added * sample_weight[i] if len(sample_weight) else added
        weights[i] = kept * weights[i] + (share if used else 0.0)
        depth[i] += credit if used else 0.0
