"""One solve: rounds of the loop on a working set, with a pass over X after each."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, linked, routine
from fastmom.kernels.linalg import copy
from fastmom.kernels.matrix import SPARSE
from fastmom.kernels.selection import select
from fastmom.solvers.mom.game import ASCENT, DESCENT, FLOOR, Game, new_game
from fastmom.solvers.mom.loop import choose_rows, play, review, round_length, step_level
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.problem import Plan, Problem
from fastmom.solvers.mom.rules import count_nonzero
from fastmom.solvers.mom.working_set import (
    Survey,
    WorkingSet,
    compute_residual,
    new_working_set,
    regroup,
    survey,
)
from fastmom.solvers.weights import picked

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
def set_up(problem: Problem, plan: Plan) -> tuple[Game, WorkingSet]:
    """Both players at the start, on its support."""
    penalty, d = problem.penalty, len(problem.start)
    members, start, m = np.empty(d, np.int64), np.zeros(d + 1), 0
    for p in range(d):
        j = penalty.columns[p]
        members[m], start[m] = p, problem.start[j] / penalty.stretch[j]
        m += start[m] != 0.0
    work = new_working_set(problem, members[:m], np.empty((2, m + 1)), plan.solver)
    residual, rows = np.zeros(work.rule.columns.shape[1]), plan.rows.order
    compute_residual(problem.y, work.rule.columns, start[: m + 1], residual)
    if problem.fit_intercept:
        start[m] = select(picked(residual, rows).copy(), len(rows) // 2)
    compute_residual(problem.y, work.rule.columns, start[: m + 1], residual)
    copy(start, work.rule.coef[DESCENT])
    copy(start, work.rule.coef[ASCENT])
    game = new_game(plan.blocks, plan.rows, residual)
    choose_rows(game, plan.loss, problem.design.threads, DESCENT)
    if plan.loss.root and plan.blocks.n_blocks == 1:
        game.sigma_range[:, FLOOR] = FLOOR_STEP * math.sqrt(game.variance[DESCENT])
    return game, work


@kernel
def _lower_floor(game: Game, found: Survey) -> float:
    """Lower the floor on σ once the problem above it is solved. Returns the move it holds back.

    With a single block and more columns than rows, σ can fall to 0 faster than the steps follow.
    The penalty would vanish with it, and leave any exact fit looking optimal.
    """
    floor, sigma = game.sigma_range[DESCENT, FLOOR], math.sqrt(game.variance[DESCENT])
    if found.pending <= FLOOR_TOL * found.shrinkage:
        game.sigma_range[:, FLOOR] = FLOOR_STEP * min(floor, sigma)
    return found.shrinkage * (1.0 - sigma / floor) if floor > sigma else 0.0


@routine
def refresh(problem: Problem, game: Game, work: WorkingSet, loss: Loss) -> tuple[WorkingSet, float]:
    """Pass over X: the working set for the next round, and the move that is still pending."""
    found = survey(problem, game, work, step_level(game, loss, DESCENT))
    if found.outgrown or len(work.members) > SLACK * count_nonzero(found.claim) + 1:
        support = count_nonzero(work.rule.coef[DESCENT])
        cheap = len(problem.y) // SPARSE_GROWTH if problem.design.Z.layout == SPARSE else 0
        work = regroup(problem, game, work, found.claim, support + max(support, MIN_GROWTH, cheap))
    return work, found.pending + _lower_floor(game, found)


@routine
def full_coef(problem: Problem, work: WorkingSet) -> Array:
    """The estimate's coefficient for every standardised column."""
    coef = np.zeros(len(problem.start))
    for k in range(len(work.members)):
        j = problem.penalty.columns[work.members[k]]
        coef[j] = work.rule.coef[DESCENT, k] * problem.penalty.stretch[j]
    return coef


@routine
def _outcome(
    problem: Problem, game: Game, work: WorkingSet, n_iter: int, converged: bool
) -> Outcome:
    n, own = len(problem.y), work.rule.coef[DESCENT]
    coef, residual, depth = full_coef(problem, work), np.empty(n), np.empty(n)
    compute_residual(problem.y, work.rule.columns, own, residual)
    for i in range(n):
        depth[i] = game.depth[i] / (n_iter + 1)  # `set_up` chose rows too
    noise = math.sqrt(game.variance[DESCENT])
    return Outcome(coef, own[-1], residual, noise, depth, n_iter, converged)


@linked
@routine
def solve(problem: Problem, plan: Plan) -> Outcome:
    """Play until the fit has converged, or for `plan.max_iter` iterations."""
    design, n_iter, converged = problem.design, 0, False
    game, work = set_up(problem, plan)
    while not design.stop[0]:
        work, pending = refresh(problem, game, work, plan.loss)
        if n_iter:
            converged = review(game, work.rule.coef[DESCENT], pending) < plan.tol
        if converged or n_iter == plan.max_iter:
            break
        length = round_length(game, n_iter, plan.max_iter)
        play(game, plan.loss, work.rule, design.threads, design.stop, length)
        n_iter += length
    return _outcome(problem, game, work, n_iter, converged)
