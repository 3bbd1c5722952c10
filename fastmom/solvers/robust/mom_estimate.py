"""`fit.mom`: the robust square-root Lasso, from the fit and on its columns. It changes nothing."""

import math

import numpy as np

from fastmom.jit import SERIAL, Array, frozen, linked, routine
from fastmom.jit.records import replaced
from fastmom.kernels.matrix import gather
from fastmom.kernels.norms import L1, Norm
from fastmom.solvers.batches import count_blocks
from fastmom.solvers.design import Design, combine, dense_source, raw_design
from fastmom.solvers.least_squares import leverages, regress, support_of
from fastmom.solvers.mom.blocking import deal_rows, least_count
from fastmom.solvers.mom.game import Blocks
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.problem import Plan, Problem
from fastmom.solvers.mom.rounds import solve
from fastmom.solvers.options import Options
from fastmom.solvers.penalty import Penalty
from fastmom.solvers.robust.screen import SAMPLE, sample_of
from fastmom.solvers.solution import Solution
from fastmom.solvers.standardize import standardize_response
from fastmom.solvers.tuning import theory_penalty
from fastmom.solvers.units import Estimate, standard_start, to_solution
from fastmom.solvers.weights import picked, relative_weights

MAX_ITER, TOL = 16, 2.0  # in standard errors: well within what the penalty shifts it by


@routine
def _small_problem(
    design: Design, y: Array, options: Options, coef: Array, trusted: Array
) -> Problem:
    """On the support of `coef`, and on a sample if the rows are many."""
    columns, rows = support_of(coef), sample_of(len(y), 4 * SAMPLE, 0)
    n, m, centered = len(rows), len(columns), options.fit_intercept
    panel, part, used, unfit = np.empty((m, n)), np.empty(n), np.empty(n), np.empty(n, np.bool_)
    gather(design.Z, rows, columns, panel)
    for a, i in enumerate(rows):
        part[a], used[a], unfit[a] = y[i], trusted[i], not trusted[i]
    every, start, factors = np.arange(m), np.empty(m), np.ones(m)
    for a, j in enumerate(columns):
        start[a] = coef[j]
        factors[a] = options.penalty_factor[j] if len(options.penalty_factor) else 1.0
    small = raw_design(dense_source(panel.reshape(m * n), False, n, m), SERIAL, design.stop)
    return Problem(
        design=small,
        fit_intercept=centered,
        penalty=Penalty(Norm(L1, factors, every[:0], 0, factors[:0]), every, np.ones(m)),
        size=n,
        start=start,
        y=part,
        sample_weight=frozen(relative_weights(picked(options.sample_weight, rows))),
        labels=picked(options.blocks, rows),
        unfit=unfit,
        leverage=leverages(small, every, used, regress(small, every, part, used, centered)),
    )


@linked
@routine
def mom_estimate(
    design: Design, y: Array, options: Options, fit: Solution, trusted: Array
) -> Solution:
    Z, response = design.Z, standardize_response(y, options.fit_intercept, options.seed)
    coef = standard_start(Z, response, replaced(options, "coef_init", frozen(fit.coef)))
    columns, problem = (
        support_of(coef),
        _small_problem(design, response.values, options, coef, trusted),
    )
    n, sparsity = len(problem.y), max(len(columns), 1)
    count = count_blocks(problem.labels) or least_count(problem, Z.n_cols, sparsity)
    blocks, rows = (
        Blocks(count, 0, True, True, options.seed),
        deal_rows(problem, np.arange(n), count, True),
    )
    loss = Loss(True, theory_penalty(n, Z.n_cols, sparsity), math.inf)
    game = solve(problem, Plan(blocks, rows, loss, None, sparsity, MAX_ITER, TOL))

    residual = np.empty(len(y))
    combine(design, columns, game.coef, False, residual)
    for i in range(len(y)):
        residual[i] = response.values[i] - game.intercept - residual[i]
    for a, j in enumerate(columns):
        coef[j] = game.coef[a]
    estimate = Estimate(
        coef=coef,
        intercept=game.intercept,
        residual=residual,
        sigma=game.noise,
        score_scale=max(game.noise, fit.score_scale / response.scale),
        alpha=loss.alpha,
        n_blocks=count,
        sparsity=sparsity,
        n_iter=game.n_iter,
        converged=game.converged,
    )
    return to_solution(Z, response, options, True, estimate)
