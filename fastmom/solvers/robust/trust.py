"""The rows to fit: the good ones, and a region that the criterion gives up too readily.

Likelihood rewards any tight core. Where y is censored or curved, the rows outside the core miss by
no more than y itself varies, and X predicts how. Bad rows do not, unless their x is abnormal too.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import total_of
from fastmom.solvers.robust.criterion import Candidate
from fastmom.solvers.robust.problem import BULK_REACH, Model, Problem
from fastmom.solvers.robust.screen import LARGE, OUTLYING
from fastmom.solvers.robust.stepwise import Selection, stepwise

LEAST_TRUST = 0.4  # losing a good row costs more than keeping a doubtful one
MODERATE = 2.5  # a miss within this many standard deviations of the bulk of y
REGRET = 1.4  # leaving out such rows may raise the mean squared error by this factor at most


@routine
def _variance(values: Array, weights: Array) -> float:
    total, mean, squares = total_of(weights), 0.0, 0.0
    for i in range(len(values)):
        mean += weights[i] / total * values[i] if weights[i] else 0.0
    for i in range(len(values)):
        squares += weights[i] * (values[i] - mean) ** 2 if weights[i] else 0.0
    return squares / total


@routine
def trusted_weights(
    problem: Problem, best: Candidate, weights: Array, bar: float
) -> tuple[Array, Array]:
    """`weights` on the rows that are good with a chance of `bar`; and on moderate misses too."""
    marginal, model = problem.marginal, best.model
    good, wider, reach = weights.copy(), weights.copy(), MODERATE * marginal.bulk / BULK_REACH
    for i in range(len(weights)):
        if not (best.good[i] >= bar and problem.weights[i]):
            crowded = problem.weights[i] < weights[i] / 2 and problem.kind[i] != LARGE
            large = abs(problem.y[i] - marginal.center)
            normal = not crowded and (problem.kind[i] != OUTLYING or large > reach)
            good[i], wider[i] = 0.0, weights[i] * (normal and abs(model.residual[i]) < reach)
    return good, wider


@routine
def rows_to_fit(problem: Problem, best: Candidate, weights: Array) -> tuple[Array, Model]:
    """`weights`, with 0 for the rows to leave out; and a model to start from.

    The regret is in variances, so a mere shift of some responses earns them nothing.
    """
    model, bar = best.model, 0.0
    for i in range(len(weights)):  # the likeliest row is always fitted
        bar = max(bar, min(best.good[i], LEAST_TRUST) * (problem.weights[i] > 0.0))
    good, wider = trusted_weights(problem, best, weights, bar)
    count, before = total_of(wider), _variance(model.held_out, wider)
    if before > REGRET * _variance(model.held_out, good):  # else no refit could gain so much
        how = Selection(1.0, False, 0, np.empty(0))
        refit = stepwise(problem, model, wider, count, math.inf, how)
        if before > REGRET * _variance(refit.held_out, wider):
            return wider, refit
    return good, model


@kernel
def admit_unseen(problem: Problem, sparse: Model, full: Model, weights: Array, used: Array) -> bool:
    """Give their weight to the rows that `sparse` misses moderately and `full` by far more.

    The columns that `full` added run wild there, since it never saw those rows.
    """
    reach, found = MODERATE * problem.marginal.bulk / BULK_REACH, False
    for i in range(len(used)):
        left_out = used[i] == 0.0 and problem.weights[i] > 0.0 and problem.kind[i] != OUTLYING
        if left_out and abs(sparse.residual[i]) < reach < abs(full.residual[i]) / 2:
            used[i], found = weights[i], True
    return found
