"""The pass over X that checks the optimality conditions, and renews the working set."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.linalg import copy
from fastmom.kernels.norms import norm_prox
from fastmom.kernels.panel import set_residual
from fastmom.kernels.steps import CARRIED_BY_ROW
from fastmom.solvers.design import correlate
from fastmom.solvers.indices import count_nonzero
from fastmom.solvers.mom.game import DESCENT, Game
from fastmom.solvers.mom.problem import Problem
from fastmom.solvers.mom.rules import ADMM, Players, new_players
from fastmom.solvers.working_set import empty_panel, new_working_set

# Columns join at this share of their threshold, so that noise in the weights seldom adds more.
NEAR = 0.95


class FullStep(NamedTuple):
    """What a proximal-gradient step on all columns would do."""

    length: float  # how far it would move the estimate: 0 at the optimum
    shrinkage: float  # how much of the gradient the penalty takes away
    outgrown: bool  # whether it would leave the working set
    scores: Array  # of each position, for the next working set; −inf if it is not needed
    n_needed: int


@routine
def full_step(problem: Problem, game: Game, players: Players, level: float) -> FullStep:
    (norm, columns, factors), weighted = problem.penalty, np.empty(len(problem.y))
    for i in range(len(weighted)):
        weighted[i] = game.weights[DESCENT, i] * game.residual[DESCENT, i]
    gradient = correlate(problem.design, weighted, False)
    coef, point, scores = np.zeros(len(columns)), np.empty(len(columns)), np.empty(len(columns))
    for k, p in enumerate(players.work.members):
        coef[p] = players.coef[DESCENT, k]
    for p, j in enumerate(columns):
        point[p] = scores[p] = coef[p] + gradient[j]
    norm_prox(norm, point, level)
    norm_prox(norm, scores, NEAR * level)
    length, shrinkage, n_needed = 0.0, 0.0, 0
    for p, j in enumerate(columns):
        length += ((point[p] - coef[p]) * factors[p]) ** 2
        shrinkage += ((point[p] - coef[p] - gradient[j]) * factors[p]) ** 2
        scores[p] = math.inf if coef[p] else max(abs(scores[p]), abs(point[p])) or -math.inf
        n_needed += scores[p] > 0.0
    for p in players.work.members:
        point[p] = 0.0
    outgrown = count_nonzero(point) > 0
    return FullStep(math.sqrt(length), math.sqrt(shrinkage), outgrown, scores, n_needed)


@routine
def move_to(problem: Problem, game: Game, old: Players, solver: int, members: Array) -> Players:
    """The players on another working set."""
    coef, Z, k = np.zeros((2, len(members) + 1)), problem.design.Z, 0
    work = new_working_set(Z, problem.penalty, members, problem.fit_intercept, empty_panel(0))
    for place, p in enumerate(old.work.members):
        while k < len(members) and members[k] < p:
            k += 1
        if k < len(members) and members[k] == p:
            coef[0, k], coef[1, k] = old.coef[0, place], old.coef[1, place]
    new = new_players(work, coef, solver)
    for player in range(2):
        coef[player, -1] = old.coef[player, -1]
        set_residual(work.panel, coef[player], 0.0, problem.y, game.residual[player])
        if solver == ADMM:  # the row weights of its factor take several factorisations to learn
            held = old.memories[player].by_row[CARRIED_BY_ROW]
            copy(held, new.memories[player].by_row[CARRIED_BY_ROW])
    return new
