"""One solve: rounds of the loop on a working set, with a pass over X after each."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, linked, routine
from fastmom.kernels.linalg import copy
from fastmom.kernels.matrix import is_sparse
from fastmom.kernels.panel import set_residual
from fastmom.kernels.selection import select
from fastmom.solvers.indices import count_nonzero, picked
from fastmom.solvers.mom.game import ASCENT, DESCENT, FLOOR, Game, new_game
from fastmom.solvers.mom.loop import choose_rows, play, review, round_length, step_level
from fastmom.solvers.mom.optimality import FullStep, full_step, move_to
from fastmom.solvers.mom.problem import Plan, Problem
from fastmom.solvers.mom.rules import Players, new_players
from fastmom.solvers.top_k import top_k
from fastmom.solvers.working_set import empty_panel, new_working_set

MIN_GROWTH = 16  # the support can gain this many columns in a round, or else double
SPARSE_GROWTH = 8  # sparse columns cost little: one for every so many rows may join at once
SLACK = 1.125  # a working set this much larger than it need be is rebuilt
FLOOR_TOL, FLOOR_STEP = 1e-6, 0.25  # see `_lower_floor`


class Outcome(NamedTuple):
    """In standardised units."""

    coef: Array
    intercept: float
    residual: Array
    noise: float  # σ before `sigma_max` bounds it
    depth: Array
    n_iter: int
    converged: bool


@routine
def set_up(problem: Problem, plan: Plan) -> tuple[Game, Players]:
    """Both players at the start, on its support."""
    penalty, d = problem.penalty, len(problem.start)
    members, start, m = np.empty(d, np.int64), np.zeros(d + 1), 0
    for p, j in enumerate(penalty.columns):
        members[m], start[m] = p, problem.start[j] * penalty.factors[p]
        m += start[m] != 0.0
    Z, rows, coef = problem.design.Z, plan.rows.order, np.empty((2, m + 1))
    work = new_working_set(Z, penalty, members[:m], problem.fit_intercept, empty_panel(0))
    residual = np.empty(work.panel.shape[1])
    set_residual(work.panel, start[:m], 0.0, problem.y, residual)
    if problem.fit_intercept:
        start[m] = select(picked(residual, rows), len(rows) // 2)
    set_residual(work.panel, start[:m], start[m], problem.y, residual)
    copy(start, coef[DESCENT])
    copy(start, coef[ASCENT])
    game = new_game(plan.blocks, plan.rows, residual)
    choose_rows(game, plan.loss, problem.design.threads, DESCENT)
    if plan.loss.root and plan.blocks.n_blocks == 1:
        game.sigma_range[:, FLOOR] = FLOOR_STEP * math.sqrt(game.variance[DESCENT])
    return game, new_players(work, coef, plan.solver)


@kernel
def _lower_floor(game: Game, step: FullStep) -> float:
    """Lower the floor on σ once the problem above it is solved. Returns the move it holds back.

    With a single block and more columns than rows, σ can fall to 0 faster than the steps follow.
    The penalty would vanish with it, and leave any exact fit looking optimal.
    """
    floor, sigma = game.sigma_range[DESCENT, FLOOR], math.sqrt(game.variance[DESCENT])
    if step.length <= FLOOR_TOL * step.shrinkage:
        game.sigma_range[:, FLOOR] = FLOOR_STEP * min(floor, sigma)
    return step.shrinkage * (1.0 - sigma / floor) if floor > sigma else 0.0


@routine
def refresh(problem: Problem, plan: Plan, game: Game, players: Players) -> tuple[Players, float]:
    """Pass over X: the players for the next round, and the move that is still pending."""
    step = full_step(problem, game, players, step_level(game, plan.loss, DESCENT))
    members = players.work.members
    if step.outgrown or len(members) > SLACK * step.n_needed + 1:
        support = count_nonzero(players.coef[DESCENT])
        cheap = len(problem.y) // SPARSE_GROWTH if is_sparse(problem.design.Z) else 0
        growth = max(support, MIN_GROWTH, cheap)
        members = top_k(step.scores, support + growth, members[:0], growth)
        players = move_to(problem, game, players, plan.solver, members)
    return players, step.length + _lower_floor(game, step)


@routine
def full_coef(problem: Problem, players: Players) -> Array:
    """The estimate's coefficient for every standardised column."""
    coef, penalty = np.zeros(len(problem.start)), players.work.penalty
    for k, j in enumerate(penalty.columns):
        coef[j] = players.coef[DESCENT, k] / penalty.factors[k]
    return coef


@routine
def _outcome(
    problem: Problem, game: Game, players: Players, n_iter: int, converged: bool
) -> Outcome:
    n, own = len(problem.y), players.coef[DESCENT]
    coef, residual, depth = full_coef(problem, players), np.empty(n), np.empty(n)
    set_residual(players.work.panel, own, 0.0, problem.y, residual)
    for i in range(n):
        depth[i] = game.depth[i] / (n_iter + 1)  # `set_up` chose rows too
    noise = math.sqrt(game.variance[DESCENT])
    return Outcome(coef, own[-1], residual, noise, depth, n_iter, converged)


@linked
@routine
def solve(problem: Problem, plan: Plan) -> Outcome:
    """Play until the fit has converged, or for `plan.max_iter` iterations."""
    design, n_iter, converged = problem.design, 0, False
    game, players = set_up(problem, plan)
    while not design.stop[0]:
        players, pending = refresh(problem, plan, game, players)
        if n_iter:
            converged = review(game, players.coef[DESCENT], pending) < plan.tol
        if converged or n_iter == plan.max_iter:
            break
        length = round_length(game, n_iter, plan.max_iter)
        play(game, plan.loss, players, plan.solver, design.threads, design.stop, length)
        n_iter += length
    return _outcome(problem, game, players, n_iter, converged)
