"""`fit`, stage by stage. docs/method.md gives the reasons."""

from fastmom.jit import Array, routine
from fastmom.solvers import status
from fastmom.solvers.design import Source, raw_design
from fastmom.solvers.options import Options, options_status
from fastmom.solvers.robust.refit import refit
from fastmom.solvers.robust.report import RobustFit, report
from fastmom.solvers.robust.screen import Screen, screen_rows
from fastmom.solvers.robust.search import search
from fastmom.solvers.robust.task import new_task
from fastmom.solvers.robust.ties import find_ties
from fastmom.solvers.solution import failure
from fastmom.solvers.standardize import standardize_columns, standardize_response
from fastmom.solvers.units import standard_start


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
    task = new_task(screen, response, ties, options)
    winner, mom = search(task, screen, ties, standard_start(Z, response, options), seed)
    final = refit(task, winner, screen, ties)
    return report(task, response, options, ties, mom, final, winner.n_steps)
