"""`fit`, stage by stage. docs/method.md gives the reasons."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, routine
from fastmom.solvers import status
from fastmom.solvers.design import Source, raw_design
from fastmom.solvers.options import Options, options_status
from fastmom.solvers.robust.crowds import without_crowds
from fastmom.solvers.robust.descent import COST_TIE, Entrant, same_basin, settle
from fastmom.solvers.robust.model import Task, from_dense, to_dense
from fastmom.solvers.robust.mom_estimate import mom_estimate
from fastmom.solvers.robust.refit import Refit, refit
from fastmom.solvers.robust.screen import TYPICAL, Screen, screen_rows
from fastmom.solvers.robust.starts import tournament
from fastmom.solvers.robust.task import new_task, search_task
from fastmom.solvers.robust.ties import Ties, find_ties
from fastmom.solvers.solution import OUTLIER_CUTOFF, Solution, failure
from fastmom.solvers.standardize import Response, standardize_columns, standardize_response
from fastmom.solvers.units import Estimate, standard_start, to_solution

# If no column explains anything and this share of y is one value, y is that constant.
CONSTANT_SHARE = 0.75


class RobustFit(NamedTuple):
    solution: Solution
    mom: Solution  # the raw MOM estimate
    trusted: Array  # flags of the rows that the refit used


@routine
def fit_source(
    source: Source, y: Array, threads: int | None, stop: Array, options: Options
) -> RobustFit:
    """The whole of `fit`."""
    design, centered = raw_design(source, threads, stop), options.fit_intercept
    screen = screen_rows(standardize_columns(design, centered, options.seed), centered)
    return fit_screened(screen, y, options)


@routine
def fit_screened(screen: Screen, y: Array, options: Options) -> RobustFit:
    """All of `fit` that depends on y."""
    Z, seed = screen.design.Z, options.seed
    response = standardize_response(y, options.fit_intercept, seed)
    code = screen.status or response.status or options_status(options, Z.n_cols)
    if code != status.OK:
        refused = failure(Z.n_rows, Z.n_cols, code)
        return RobustFit(refused, refused, refused.outliers)

    ties = find_ties(screen.design, response.values)
    task, rows = new_task(screen, response, ties, options), _starting_rows(screen, ties)
    winner, mom = _search(task, rows, standard_start(Z, response, options), seed)
    final = refit(task, winner, screen, ties)
    return _report(task, response, options, ties, mom, final, winner.n_steps)


@routine
def _starting_rows(screen: Screen, ties: Ties) -> Array:
    rows = ties.eligible.copy()
    for i in range(len(rows)):
        rows[i] &= screen.kind[i] == TYPICAL
    return rows


@routine
def _search(task: Task, rows: Array, start: Array, seed: int) -> tuple[Entrant, Estimate]:
    """The tournament and then the MOM estimate, on a sample of the rows if there are many.

    Returns the estimate, and the better of the winner and the model that the estimate settles on.
    """
    small, rows = search_task(task, rows, seed)
    rows = without_crowds(small, rows)
    empty = from_dense(small, np.zeros(len(start)), 0.0)
    winner = tournament(small, rows, empty, from_dense(small, start, 0.0), seed)
    mom = mom_estimate(small, winner, rows, seed)
    best, model = winner, from_dense(small, mom.coef, mom.intercept)
    if not same_basin(model, winner):
        settled = settle(small, model, rows, np.empty(0))
        best = settled if settled.cost < winner.cost - COST_TIE else winner
    residual, model = model.residual, best.model
    if len(rows) < len(task.y):
        model = from_dense(task, to_dense(model, len(start)), model.intercept)
        residual = from_dense(task, mom.coef, mom.intercept).residual
    return (
        Entrant(model, best.weights, best.limit, best.cost, winner.n_steps),
        Estimate(mom.coef, mom.intercept, residual, *mom[3:]),
    )


@routine
def _report(
    task: Task,
    response: Response,
    options: Options,
    ties: Ties,
    mom: Estimate,
    final: Refit,
    n_steps: int,
) -> RobustFit:
    Z, model, n = task.design.Z, final.shrunk.model, len(task.y)
    intercept, residual, sigma, limit = model.intercept, model.residual, final.sigma, final.limit
    constant = len(model.columns) == 0 and ties.mode_share >= CONSTANT_SHARE
    if constant and (task.centered or ties.mode == 0.0):
        intercept, residual, sigma, limit = ties.mode, task.y, 0.0, OUTLIER_CUTOFF * model.rounding
    trusted, count = np.empty(n, np.bool_), 0
    for i in range(n):
        trusted[i] = final.trusted[i] and (sigma > 0.0 or abs(residual[i]) <= limit)
        count += trusted[i]
    estimate = Estimate(
        to_dense(model, Z.n_cols),
        intercept,
        residual,
        sigma,
        limit / OUTLIER_CUTOFF,
        final.shrunk.level / max(count, 1),
        mom.n_blocks,
        len(model.columns),
        n_steps + final.n_steps,
        final.shrunk.converged,
    )
    penalized = Options(*options[:6], frozen(final.shrunk.factor), *options[7:])
    solution = to_solution(Z, response, penalized, False, estimate)
    return RobustFit(solution, to_solution(Z, response, options, True, mom), trusted)
