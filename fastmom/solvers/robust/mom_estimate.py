"""`fit.mom`: the robust square-root Lasso, from the fit and on its columns. It changes nothing."""

import math

import numpy as np

from fastmom.jit import SERIAL, Array, frozen, routine
from fastmom.jit.records import replaced
from fastmom.kernels.linalg import axpy, copy
from fastmom.kernels.matrix import gather
from fastmom.kernels.norms import L1, Norm
from fastmom.solvers.block_verdict import count_blocks
from fastmom.solvers.design import Design
from fastmom.solvers.indices import picked, sample_of, support_of
from fastmom.solvers.least_squares import residual_of
from fastmom.solvers.mom.blocking import deal_rows, least_count
from fastmom.solvers.mom.game import ASCENT, DESCENT, Blocks, new_game
from fastmom.solvers.mom.loop import play, review, round_length
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.problem import Problem
from fastmom.solvers.mom.rules import Players
from fastmom.solvers.options import Options
from fastmom.solvers.penalty import Penalty
from fastmom.solvers.robust.screen import SAMPLE
from fastmom.solvers.solution import Solution
from fastmom.solvers.standardize import standardize_response
from fastmom.solvers.tuning import theory_penalty
from fastmom.solvers.units import Estimate, standard_start, to_solution
from fastmom.solvers.weights import relative_weights
from fastmom.solvers.working_set import WorkingSet

MAX_ITER, TOL = 16, 2.0  # in standard errors: well within what the penalty shifts it by


@routine
def _small_problem(
    design: Design, y: Array, options: Options, coef: Array, trusted: Array, leverage: Array
) -> tuple[Problem, Array]:
    """On the support of `coef`, and on a sample if the rows are many; with its columns and ones."""
    columns, rows = support_of(coef), sample_of(len(y), 4 * SAMPLE, 0)
    n, m = len(rows), len(columns)
    lines, share, unfit = np.empty((m + 1, n)), np.empty(n), np.empty(n, np.bool_)
    gather(design.Z, rows, columns, lines)
    for a, i in enumerate(rows):
        lines[m, a], unfit[a] = options.fit_intercept, not trusted[i]
        share[a] = leverage[i] * (len(y) / n)
    start, factors = np.zeros(m + 1), np.ones(m)
    for a, j in enumerate(columns):
        start[a] = coef[j]
        factors[a] = options.penalty_factor[j] if len(options.penalty_factor) else 1.0
    problem = Problem(
        design=design,
        fit_intercept=options.fit_intercept,
        penalty=Penalty(Norm(L1, factors, rows[:0], 0, factors[:0]), columns, np.ones(m)),
        size=n,
        start=start,
        y=picked(y, rows),
        sample_weight=frozen(relative_weights(picked(options.sample_weight, rows))),
        labels=frozen(picked(options.blocks, rows)),
        unfit=unfit,
        leverage=share,
    )
    return problem, lines


@routine
def _play(problem: Problem, lines: Array, blocks: Blocks, loss: Loss) -> tuple[Array, float, int]:
    """The coefficients, σ and iterations of a game on fixed columns, so with no pass over X."""
    n, m, design = len(problem.y), len(lines) - 1, problem.design
    rows, residual = deal_rows(problem, np.arange(n), blocks.n_blocks, True), problem.y.copy()
    for k in range(m):
        axpy(-problem.start[k], lines[k], residual)
    for i in rows.order:
        problem.start[m] += lines[m, i] * residual[i] / len(rows.order)
    axpy(-problem.start[m], lines[m], residual)
    coef, game, n_iter = np.empty((2, m + 1)), new_game(blocks, rows, residual), 0
    for player in (DESCENT, ASCENT):
        copy(problem.start, coef[player])
    work = WorkingSet(problem.penalty.columns, problem.penalty, lines)  # type: ignore[arg-type]
    players = Players(work, coef, (None, None))  # type: ignore[arg-type]
    while n_iter < MAX_ITER and not design.stop[0]:
        length = round_length(game, n_iter, MAX_ITER)
        play(game, loss, players, None, SERIAL, design.stop, length)
        n_iter += length
        if review(game, coef[DESCENT], 0.0) < TOL:
            break
    return coef[DESCENT], math.sqrt(game.variance[DESCENT]), n_iter


@routine
def mom_estimate(
    design: Design, y: Array, options: Options, fit: Solution, trusted: Array, leverage: Array
) -> Solution:
    Z, response = design.Z, standardize_response(y, options.fit_intercept, options.seed)
    coef = standard_start(Z, response, replaced(options, "coef_init", frozen(fit.coef)))
    problem, lines = _small_problem(design, response.values, options, coef, trusted, leverage)
    columns = problem.penalty.columns
    n, sparsity = len(problem.y), max(len(columns), 1)
    count = count_blocks(problem.labels) or least_count(problem, Z.n_cols, sparsity)
    loss = Loss(True, theory_penalty(n, Z.n_cols, sparsity), math.inf)
    found, noise, n_iter = _play(problem, lines, Blocks(count, 0, True, True, options.seed), loss)

    for a, j in enumerate(columns):
        coef[j] = found[a]
    estimate = Estimate(
        coef=coef,
        intercept=found[-1],
        residual=residual_of(design, response.values, coef, found[-1]),
        sigma=noise,
        score_scale=max(noise, fit.score_scale / response.scale),
        alpha=loss.alpha,
        n_blocks=count,
        sparsity=sparsity,
        n_iter=n_iter,
        converged=n_iter < MAX_ITER,
    )
    return to_solution(Z, response, options, True, estimate)
