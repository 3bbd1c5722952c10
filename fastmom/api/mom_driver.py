"""The steps of `solve_mom`, for the Python callers that solve once, many times or step by step."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastmom.api.data import Data, run
from fastmom.api.result import Fit, check_status, to_fit
from fastmom.jit import Array, frozen
from fastmom.solvers.design import Source, raw_design
from fastmom.solvers.mom.estimators import conclude, start_for
from fastmom.solvers.mom.penalty import theory_weights
from fastmom.solvers.mom.planning import choose_plan
from fastmom.solvers.mom.problem import Plan, Problem, Start, new_problem
from fastmom.solvers.mom.rounds import Outcome, solve
from fastmom.solvers.options import Options
from fastmom.solvers.standardize import Response, standardize_columns, standardize_response
from fastmom.solvers.units import recorded_factors

T = TypeVar("T")


class Setting(NamedTuple):
    """All that does not depend on the penalty."""

    response: Response
    start: Start

    def problem(self, options: Options) -> Problem:
        return new_problem(self.start, self.response, options)

    def in_callers_units(self, options: Options) -> Options:
        """The same penalty at α = 1, as the caller would have to give it."""
        factors = frozen(recorded_factors(self.start.design.Z, options))
        return options._replace(alpha=1.0, penalty_factor=factors)


def drive(job: Callable[[Setting], T], data: Data, n_threads: Any, options: Options) -> T:
    """Standardise, find the robust start, and call `job`, all under the guards of `data.run`."""

    def solver(source: Source, y: Array, threads: int, stop: Array) -> T:
        design = raw_design(source, threads, stop)
        columns = standardize_columns(design, options.fit_intercept, options.seed)
        response = standardize_response(y, options.fit_intercept, options.seed)
        check_status(columns.status or response.status)
        return job(Setting(response, start_for(columns, response, options)))

    return run(solver, data, n_threads, long=True)


def warm_path(problem: Problem, plan: Plan, alphas: Array, response: Response) -> Iterator[Outcome]:
    """Solve at each of the caller's `alphas` in turn, each from the one before."""
    for alpha in alphas / (1.0 if plan.loss.root else response.scale):
        outcome = solve(problem, plan._replace(loss=plan.loss._replace(alpha=float(alpha))))
        problem = problem._replace(start=outcome.coef)
        yield outcome


def sorted_weights(problem: Problem, options: Options) -> Array | None:
    """Those of the sorted-ℓ1 norm, if that is the penalty."""
    if len(given := options.penalty_weights):
        return np.array(given)
    return theory_weights(problem.size, len(problem.start), options) if options.ranked else None


def fit_setting(estimator: str, data: Data, setting: Setting, options: Options) -> Fit:
    """Solve from the robust start. It does not warn, and knows only the rows of `data`."""
    response, problem = setting.response, setting.problem(options)
    plan = choose_plan(problem, response, options)
    outcome = solve(problem, plan)
    solution = conclude(setting.start.design.Z, response, options, plan, outcome)
    check_status(solution.status)
    return to_fit(
        estimator,
        solution,
        data.names,
        penalty_weights=sorted_weights(problem, options),
        depth=outcome.depth,
        sigma_max=plan.loss.sigma_max * response.scale if options.root else None,
        **data.block_fields(setting.start.verdict),
    )
