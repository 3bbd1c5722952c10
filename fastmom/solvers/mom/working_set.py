"""The few columns that the loop plays on, and the pass over X that finds them."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import copy
from fastmom.kernels.matrix import SPARSE, Matrix, gather, read_stored
from fastmom.kernels.norms import norm_prox
from fastmom.kernels.panel import Panel, add_column
from fastmom.kernels.selection import select
from fastmom.kernels.steps import CACHE_LINE, aligned_zeros
from fastmom.solvers.design import correlate
from fastmom.solvers.mom.game import DESCENT, Game
from fastmom.solvers.mom.penalty import restricted
from fastmom.solvers.mom.problem import Problem
from fastmom.solvers.mom.rules import Stepper, count_nonzero, hand_over, new_rule

# Columns join at this share of their threshold, so that noise in the weights seldom adds more.
NEAR = 0.95


class WorkingSet(NamedTuple):
    members: Array  # ascending positions in `Penalty.columns`
    rule: Stepper  # or a `Sweep`; on the members' columns, then the intercept's


class Survey(NamedTuple):
    """What a proximal-gradient step on all columns would do."""

    pending: float  # how far it would move the estimate: 0 at the optimum
    shrinkage: float  # how much of the gradient the penalty takes away
    outgrown: bool  # whether it would leave the working set
    claim: Array  # each position's, to be in the next working set


@routine
def _dense_panel(Z: Matrix, columns: Array, fit_intercept: bool) -> Panel:
    """Blank rows make every column start on a cache line. They are in no block."""
    m, height = len(columns), Z.n_rows + -Z.n_rows % (CACHE_LINE // 8)
    lines = aligned_zeros(m + 1, height, Z.center)
    gather(Z, np.arange(Z.n_rows), columns, lines)
    lines[m, : Z.n_rows] = fit_intercept
    starts = np.arange(0, (m + 2) * height, height)
    return Panel(lines.reshape(lines.size), starts, np.empty(0, np.uint32), (m + 1, height))


@routine
def _sparse_panel(Z: Matrix, columns: Array, fit_intercept: bool) -> Panel:
    """Only a column that is mostly non-zero has a centre, and only those are stored in full."""
    m, n, starts = len(columns), Z.n_rows, np.zeros(len(columns) + 2, np.int64)
    for k in range(m):
        j = columns[k]
        starts[k + 1] = starts[k] + (n if Z.center[j] else Z.indptr[j + 1] - Z.indptr[j])
    starts[m + 1] = starts[m] + n * fit_intercept
    values, rows, every = np.ones(starts[-1]), np.zeros(starts[-1], np.uint32), np.arange(n)
    for k in range(m):
        j, line = columns[k], values[starts[k] : starts[k + 1]]
        if Z.center[j]:
            gather(Z, every, columns[k : k + 1], line.reshape(1, n))
            continue
        read_stored(Z, Z.indptr[j], line)
        for e in range(len(line)):
            line[e] *= Z.inv_scale[j]
            rows[starts[k] + e] = Z.indices[Z.indptr[j] + e]
    return Panel(values, starts, rows, (m + 1, n))


@routine
def new_working_set(
    problem: Problem, members: Array, coef: Array, solver: int | None
) -> WorkingSet:
    """`coef` has a row for each player, with the intercept last."""
    Z, columns = problem.design.Z, np.empty(len(members), np.int64)
    for k in range(len(members)):
        columns[k] = problem.penalty.columns[members[k]]
    if Z.layout == SPARSE:
        panel = _sparse_panel(Z, columns, problem.fit_intercept)
    else:
        panel = _dense_panel(Z, columns, problem.fit_intercept)
    norm = restricted(problem.penalty.norm, members)
    return WorkingSet(members, new_rule(panel, coef, norm, solver))


@kernel
def compute_residual(y: Array, panel: Panel, coef: Array, out: Array) -> None:
    copy(y, out[: len(y)])
    for k in range(len(coef)):
        if coef[k] != 0.0:
            add_column(panel, k, -coef[k], out)


@routine
def gradient_point(problem: Problem, game: Game, work: WorkingSet) -> tuple[Array, Array]:
    """The estimate at every position, and where a unit gradient step on all columns takes it."""
    columns, weighted = problem.penalty.columns, np.empty(len(problem.y))
    for i in range(len(weighted)):
        weighted[i] = game.weights[DESCENT, i] * game.residual[DESCENT, i]
    pull = correlate(problem.design, weighted, False)
    coef, point = np.zeros(len(columns)), np.empty(len(columns))
    for k in range(len(work.members)):
        coef[work.members[k]] = work.rule.coef[DESCENT, k]
    for p in range(len(columns)):
        point[p] = coef[p] + pull[columns[p]]
    return coef, point


@routine
def survey(problem: Problem, game: Game, work: WorkingSet, level: float) -> Survey:
    """Try a proximal-gradient step on all columns."""
    penalty = problem.penalty
    coef, target = gradient_point(problem, game, work)
    point, claim, pending, shrinkage = np.empty(len(coef)), np.empty(len(coef)), 0.0, 0.0
    copy(target, point)
    copy(target, claim)
    norm_prox(penalty.norm, point, level)
    norm_prox(penalty.norm, claim, NEAR * level)
    for p in range(len(point)):
        stretch = penalty.stretch[penalty.columns[p]]
        pending += ((point[p] - coef[p]) / stretch) ** 2
        shrinkage += ((point[p] - target[p]) / stretch) ** 2
        claim[p] = math.inf if coef[p] != 0.0 else max(abs(claim[p]), abs(point[p]))
    for position in work.members:
        point[position] = 0.0
    return Survey(math.sqrt(pending), math.sqrt(shrinkage), count_nonzero(point) > 0, claim)


@routine
def strongest(claim: Array, count: int) -> Array:
    """The ascending positions of up to `count` positive claims, the largest."""
    scratch, members, size = np.empty(len(claim)), np.empty(count, np.int64), 0
    for value in claim:
        scratch[size] = -value
        size += value > 0.0
    cutoff, ties = -select(scratch[:size], count - 1) if size > count else 0.0, 0
    for k in range(count if size > count else 0):
        ties += scratch[k] == -cutoff
    size = 0
    for p in range(len(claim)):
        if claim[p] > cutoff or (claim[p] == cutoff and ties > 0):
            members[size] = p
            size, ties = size + 1, ties - (claim[p] == cutoff)
    return members[:size]


@routine
def regroup(problem: Problem, game: Game, work: WorkingSet, claim: Array, size: int) -> WorkingSet:
    """The next working set: up to `size` positions, those with the strongest claims."""
    old, members = work.rule.coef, strongest(claim, size)
    coef, k = np.zeros((2, len(members) + 1)), 0
    for new in range(len(members) + 1):
        last = new == len(members)
        while k < len(work.members) and (last or work.members[k] < members[new]):
            k += 1
        if last or (k < len(work.members) and work.members[k] == members[new]):
            coef[0, new], coef[1, new] = old[0, k], old[1, k]
    regrouped = new_working_set(problem, members, coef, work.rule.solver)
    hand_over(work.rule, regrouped.rule, work.rule.solver)
    for player in range(2):
        compute_residual(problem.y, regrouped.rule.columns, coef[player], game.residual[player])
    return regrouped
