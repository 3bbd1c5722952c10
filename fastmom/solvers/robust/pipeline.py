"""`fit` from the top: merge copies, search for the good rows, and average on them."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, linked, routine
from fastmom.jit.records import replaced
from fastmom.kernels.linalg import total_of
from fastmom.solvers import status
from fastmom.solvers.copies import observations
from fastmom.solvers.design import Source, raw_design, source_of, take_rows
from fastmom.solvers.indices import picked
from fastmom.solvers.options import Options
from fastmom.solvers.robust.averaging import average
from fastmom.solvers.robust.factors import restore_levels
from fastmom.solvers.robust.mom_estimate import mom_estimate
from fastmom.solvers.robust.problem import new_problem
from fastmom.solvers.robust.report import report
from fastmom.solvers.robust.screen import Screen, column_variances, screen_rows
from fastmom.solvers.robust.search import EVERY_PROPOSAL, search
from fastmom.solvers.robust.trust import admit_unseen, rows_to_fit
from fastmom.solvers.solution import Solution, failure
from fastmom.solvers.standardize import standardize_columns, standardize_response
from fastmom.solvers.units import standard_start


class RobustFit(NamedTuple):
    solution: Solution
    trusted: Array  # flags of the rows that were fitted
    held_out: Array  # each row's residual under the fit to the other rows
    leverage: Array  # of each row; 0 if it was not fitted
    column_scale: Array  # standard deviations on the trusted rows


@routine
def screen_source(source: Source, threads: int, stop: Array, options: Options) -> Screen:
    design, centered = raw_design(source, threads, stop), options.fit_intercept
    return screen_rows(standardize_columns(design, centered, options.seed), centered)


@routine
def fit_source(
    source: Source, y: Array, threads: int, stop: Array, options: Options
) -> tuple[RobustFit, Solution]:
    """The whole of `fit`, and the raw MOM estimate that starts from it."""
    screen = screen_source(source, threads, stop, options)
    fit = fit_screened(screen, y, options)
    if fit.solution.status > status.NOT_CONVERGED or stop[0]:
        return fit, fit.solution
    return fit, mom_estimate(screen.design, y, options, fit.solution, fit.trusted, fit.leverage)


@routine
def _refused(n: int, d: int, code: int) -> RobustFit:
    solution = failure(n, d, code)
    unknown = solution.outlier_score
    return RobustFit(solution, solution.outliers, unknown, unknown, solution.coef)


@routine
def _fit_observations(screen: Screen, y: Array, weights: Array, options: Options) -> RobustFit:
    Z, response = screen.design.Z, standardize_response(y, options.fit_intercept, options.seed)
    if response.status:
        return _refused(Z.n_rows, Z.n_cols, response.status)
    problem = new_problem(screen, response, weights, options)
    found = search(problem, standard_start(Z, response, options), EVERY_PROPOSAL)
    if screen.design.stop[0]:
        return _refused(Z.n_rows, Z.n_cols, status.NOT_CONVERGED)
    (used, model), trusted = rows_to_fit(problem, found.best, weights), np.empty(len(y), np.bool_)
    problem = restore_levels(problem, found.best, weights, used)
    for again in (False, True):
        for i in range(len(y)):
            trusted[i] = used[i] > 0.0
        variances = column_variances(screen.design, used, options.fit_intercept)
        precision = np.empty(Z.n_cols)
        for j in range(Z.n_cols):
            precision[j] = 1.0 / variances[j] if variances[j] else 0.0
        estimate = average(replaced(problem, "precision", precision), model, used, total_of(used))
        if again or not admit_unseen(problem, model, estimate.model, weights, used):
            break
    solution = report(problem, response, options, estimate, used, variances, found)
    held_out, leverage = estimate.model.held_out, estimate.model.variance
    for i in range(len(y)):
        odds = used[i] * leverage[i] if used[i] else 0.0
        held_out[i], leverage[i] = held_out[i] * response.scale, odds / (1.0 + odds)
    for j in range(Z.n_cols):
        variances[j] = variances[j] ** 0.5 / Z.inv_scale[j] if variances[j] else 0.0
    return RobustFit(solution, trusted, held_out, leverage, variances)


@linked
@routine
def fit_screened(screen: Screen, y: Array, options: Options) -> RobustFit:
    """All of `fit` that depends on y."""
    Z, n = screen.design.Z, len(y)
    if screen.status != status.OK:
        return _refused(n, Z.n_cols, screen.status)
    rows, place, counted, weights = observations(screen.design, y, options.sample_weight)
    if len(rows):
        source = take_rows(source_of(Z), rows)
        screen = screen_source(source, screen.design.threads, screen.design.stop, options)
        y = frozen(picked(y, rows))
    fit = _fit_observations(screen, y, weights, options)
    if len(rows) == 0:
        return fit
    trusted = picked(fit.trusted, place)
    for i in range(n):
        trusted[i] &= counted[i]
    solution = replaced(fit.solution, "outliers", picked(fit.solution.outliers, place))
    solution = replaced(solution, "outlier_score", picked(solution.outlier_score, place))
    held_out, leverage = picked(fit.held_out, place), picked(fit.leverage, place)
    return RobustFit(solution, trusted, held_out, leverage, fit.column_scale)
