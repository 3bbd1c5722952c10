"""The minmax median-block iteration (Lecué and Lerasle), and when to stop it.

The estimate and an adversary take turns. Each scores the blocks against the other, and takes one
step on those with central scores. The adversary's steps follow the latest window, so it keeps
probing new directions. The estimate's follow a running mean of windows, whose memory doubles
whenever noise is all that moves it. So it settles, and with exact zeros, which a mean of
iterates would lose.
"""

import math

from fastmom.jit import Array, inlined, kernel, reducer
from fastmom.kernels.steps import Block
from fastmom.solvers.indices import count_nonzero
from fastmom.solvers.mom.game import (
    ASCENT,
    CEILING,
    DESCENT,
    FLOOR,
    Game,
    draw_and_score,
    pick_window,
    update_variance,
    weigh_rows,
)
from fastmom.solvers.mom.losses import Loss, handicap, penalty_level
from fastmom.solvers.mom.rules import Players, take_step
from fastmom.solvers.solution import ROUNDING

MIN_ROUND, LONG_ROUND = 4, 128
# Near an exact fit, a σ that followed each rise of ADMM's residual would feed it.
SIGMA_GROWTH = 1.002
# Kesten's rule, on the cosine of two rounds' moves: noise gives about −½, and progress about 1.
NOISY, STEADY = 0.25, 0.75
# The game need not have a point of rest, and may circle within a standard error or so. Once the
# memory is longer than this, a move is therefore measured per iteration rather than per round.
FULL_MEMORY = 16
# Bad rows keep the players apart however many rows there are. That distance, up to this many σ,
# counts as the standard error where it is larger.
MAX_GAP = 0.1
# After a move of this many σ, the estimate's long memory of σ gives way to the adversary's.
STALE_MOVE = 0.5


@kernel
def play(
    game: Game,
    loss: Loss,
    players: Players,
    solver: int | None,
    threads: int,
    stop: Array,
    n_iter: int,
) -> None:
    """`n_iter` iterations, each a turn for both players."""
    for turn in range(2 * n_iter):
        if stop[0]:
            return
        player = turn % 2
        choose_rows(game, loss, threads, player)
        block = Block(players.work.panel, game.weights[player], game.residual[player])
        take_step(players, solver, player, block, step_level(game, loss, player))


@inlined
def choose_rows(game: Game, loss: Loss, threads: int, player: int) -> None:
    """Score new blocks against the other player, and put weight on the central ones."""
    sigma, rival_sigma = math.sqrt(game.variance[player]), math.sqrt(game.variance[1 - player])
    known = max(sigma, rival_sigma) < math.inf
    draw_and_score(game, threads, player, handicap(loss, sigma, rival_sigma if known else sigma))
    update_variance(game, player)
    weigh_rows(game, player, pick_window(game))


@reducer
def step_level(game: Game, loss: Loss, player: int) -> float:
    """The factor of the norm in the player's next step."""
    weights, residual = game.weights[player], game.residual[player]
    total, squares = 0.0, 0.0
    for i in range(len(weights)):
        total += weights[i]
        squares += weights[i] * residual[i] * residual[i]
    sigma = math.sqrt(squares / total) if total > 0.0 else 0.0
    if game.blocks.n_blocks == 1:
        bounds = game.sigma_range[player]
        sigma = max(min(sigma, bounds[CEILING]), bounds[FLOOR])
        bounds[CEILING] = SIGMA_GROWTH * sigma
    return total * penalty_level(loss, sigma)


@kernel
def round_length(game: Game, n_iter: int, max_iter: int) -> int:
    """Iterations until the next `review`: enough to renew the weights, and to see a slow drift."""
    renewal = int(min(2.0 / game.rate[DESCENT], max_iter))
    return min(max(MIN_ROUND, renewal, min(n_iter // 4, LONG_ROUND)), max_iter - n_iter)


@reducer
def _measure_round(game: Game) -> tuple[float, float, float]:
    """The fit's move in this round, its cosine with the last one, and the adversary's distance."""
    weights, residual = game.weights[DESCENT], game.residual[DESCENT]
    before, last = game.reviewed[0], game.reviewed[1]
    rival, squares, last_squares, product, gap = game.residual[ASCENT], 0.0, 0.0, 0.0, 0.0
    for i in range(len(weights)):
        move = residual[i] - before[i]
        squares += weights[i] * move * move
        last_squares += weights[i] * last[i] * last[i]
        product += weights[i] * move * last[i]
        gap += weights[i] * (residual[i] - rival[i]) ** 2
        before[i], last[i] = residual[i], move
    moved = math.sqrt(squares)
    return moved, product / (moved * math.sqrt(last_squares)), math.sqrt(gap)


@kernel
def review(game: Game, coef: Array, pending: float) -> float:
    """End a round: adapt the memory, and return how far the fit moved, in standard errors.

    `pending` is a further move that the optimality conditions still ask for.
    """
    moved, cosine, gap = _measure_round(game)
    lagging = game.rate[DESCENT] < game.rate[ASCENT]
    if lagging and moved > STALE_MOVE * math.sqrt(game.variance[ASCENT]):
        game.variance[DESCENT] = game.variance[ASCENT]
    moved *= min(1.0, FULL_MEMORY * game.rate[DESCENT] / game.rate[ASCENT])
    if game.blocks.average and game.blocks.window < game.blocks.n_blocks:
        factor = 0.5 if cosine < NOISY else 2.0 if cosine > STEADY else 1.0
        game.rate[DESCENT] = min(factor * game.rate[DESCENT], game.rate[ASCENT])
    moved = math.hypot(moved, pending)
    sigma = math.sqrt(game.variance[DESCENT])
    error = sigma * math.sqrt(max(count_nonzero(coef), 1) / game.size)
    return moved / max(error, min(gap, MAX_GAP * sigma)) if moved > ROUNDING else 0.0
