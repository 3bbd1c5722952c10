"""The state of the minmax game, and the way from blocks to the row weights of a step."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, inlined, kernel, reducer, routine
from fastmom.kernels.linalg import total_of
from fastmom.kernels.random import shuffle
from fastmom.kernels.scoring import central_range, mark_stretches, score_stretches
from fastmom.kernels.selection import select, weighted_select
from fastmom.kernels.steps import aligned_zeros
from fastmom.solvers.solution import ROUNDING

DESCENT, ASCENT = range(2)  # the estimate, and its adversary
LOSSES, SCORES, MASSES, SCRATCH = range(4)  # the rows of `Game.by_block`; two are scratch
FLOOR, CEILING = range(2)

# The default window, as a share of the blocks: see asv_benchmarks/calibration/mom.py.
WINDOW_SHARE = 0.75
# A sum of b squared Gaussian residuals passes (2b + WILD_MARGIN)·σ² once in 2,000 times at most.
WILD_MARGIN = 12.0
# A row this far past that limit loses its past weight too. Nearer ones fade, or they would flicker.
FORGET_FACTOR = 4.0
THREADED_ROWS = 2**15  # with fewer, scoring takes less time than waking the threads


class Blocks(NamedTuple):
    """How rows are cut into blocks, and which blocks a step uses."""

    n_blocks: int
    window: int  # 0 for the default
    shuffle: bool
    average: bool  # whether a step also remembers the windows before it
    seed: int


class Game(NamedTuple):
    """All that has a value per row or per block. The coefficients belong to the step rule."""

    blocks: Blocks
    order: Array  # block k is the k-th stretch of these rows
    starts: Array  # of the stretches; empty if they are of near-equal length
    sample_weight: Array  # empty for equal weights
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
    rate: Array  # the share of the newest window in `weights` and `variance`
    sigma_range: Array  # the FLOOR and CEILING of the σ that scales the penalty


@routine
def new_game(
    blocks: Blocks, rows: Array, residual: Array, sigma: float, sample_weight: Array
) -> Game:
    """Both players at `residual`, on these `rows`. `sigma` is a first guess, or infinity.

    The game keeps `rows`, and reorders them. Other rows only have their residuals kept up to date.
    """
    n, count = len(residual), min(blocks.n_blocks, len(rows))
    usual = math.ceil(WINDOW_SHARE * count)
    window = min(blocks.window, count) if blocks.window else usual
    rate = min(1.0, window / usual) if blocks.average else 1.0  # a narrow window needs a memory
    by_row = aligned_zeros(7, n, residual)
    residuals, weights, reviewed, depth = by_row[:2], by_row[2:4], by_row[4:6], by_row[6]
    for i in range(n):
        residuals[DESCENT, i] = residuals[ASCENT, i] = reviewed[0, i] = residual[i]
    total, squares = 0.0, 0.0
    for i in rows:
        weight = sample_weight[i] if len(sample_weight) else 1.0
        total, squares = total + weight, squares + weight * weight
    for i in rows:
        weight = sample_weight[i] if len(sample_weight) else 1.0
        weights[DESCENT, i] = weights[ASCENT, i] = weight / total
    sigma_range = np.zeros((2, 2))
    sigma_range[DESCENT, CEILING] = sigma_range[ASCENT, CEILING] = math.inf
    return Game(
        Blocks(count, window, blocks.shuffle and count > 1, blocks.average, blocks.seed),
        rows,
        rows[:0],
        sample_weight,
        total * total / squares if squares else 1.0,
        np.full(1, blocks.seed, np.uint64),
        np.empty((5, count)),
        np.zeros(n, np.bool_),
        depth,
        reviewed,
        residuals,
        weights,
        np.full(2, sigma * sigma),
        np.full(2, rate),
        sigma_range,
    )


@kernel
def wild_factor(n_rows: int, n_blocks: int) -> float:
    """The sum of squares, in variances, that a clean block does not reach."""
    return 2.0 * n_rows / n_blocks + WILD_MARGIN


@kernel
def _wild_limit(game: Game, player: int) -> float:
    variance = max(game.variance[player], ROUNDING * ROUNDING)
    return wild_factor(len(game.order), game.blocks.n_blocks) * variance


@inlined
def draw_and_score(game: Game, threads: int | None, player: int, handicap: float) -> None:
    """Draw new blocks, and fill in their LOSSES and SCORES for `player`."""
    if game.blocks.shuffle:
        shuffle(game.random, game.order)
    own, rival = game.residual[player], game.residual[1 - player]
    losses, scores = game.by_block[LOSSES], game.by_block[SCORES]
    order, starts, weights, masses = (
        game.order,
        game.starts,
        game.sample_weight,
        game.by_block[MASSES],
    )
    if threads is None or len(own) < THREADED_ROWS:
        score_stretches(None, order, starts, weights, own, rival, handicap, losses, scores, masses)
    else:
        score_stretches(
            threads, order, starts, weights, own, rival, handicap, losses, scores, masses
        )


@kernel
def _votes_by_weight(game: Game) -> bool:
    """Whether a block counts by its weight in a quantile. The caller's own count once each."""
    return len(game.sample_weight) > 0 and len(game.starts) == 0


@inlined
def update_variance(game: Game, player: int) -> None:
    """Blend in the median loss of the blocks that are not wild, corrected for the block size."""
    losses, masses, count = game.by_block[LOSSES], game.by_block[MASSES], game.blocks.n_blocks
    limit, size = _wild_limit(game, player) * count / len(game.order), max(game.size / count, 1.0)
    if _votes_by_weight(game):
        mass = 0.0
        for k in range(count):
            mass += masses[k] if losses[k] <= limit else 0.0
        target = 0.5 * max(mass, 0.5 * total_of(masses))
        level = weighted_select(losses, masses, target, game.by_block[SCRATCH:])
    else:
        tame = 0
        for loss in losses:
            tame += loss <= limit
        level = select(losses, (max(tame, (count + 1) // 2) - 1) // 2)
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
    marked, mass = mark_stretches(game.order, game.starts, scores, low, high, game.central), 0.0
    for k in range(count if len(game.sample_weight) else 0):
        mass += masses[k] if low <= scores[k] <= high else 0.0
    return mass or float(marked)


@reducer
def weigh_rows(game: Game, player: int, window_weight: float) -> None:
    """Blend the window into the player's weights, without the rows that make any block wild.

    Such a row's block is central only by chance, but one step on it can undo any number of others.
    """
    residual, weights, central = game.residual[player], game.weights[player], game.central
    depth, limit = game.depth, _wild_limit(game, player)
    kept, added = 1.0 - game.rate[player], game.rate[player] / (window_weight or 1.0)
    credit = 1.0 if player == DESCENT else 0.0
    for i in range(len(weights)):
        square = residual[i] * residual[i]
        used = central[i] & (square <= limit)
        old = kept * weights[i] if square <= FORGET_FACTOR * limit else 0.0
        weighted = i < len(game.sample_weight)  # the rows of a panel are padded, but not these
        share = added * game.sample_weight[i] if weighted else added
        weights[i] = old + (share if used else 0.0)
        depth[i] += credit if used else 0.0
