"""The median-block loop, driven from Python one iteration at a time."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastmom.api import validation
from fastmom.api.data import check_data
from fastmom.api.estimators import estimator_name, passed_options
from fastmom.api.mom_driver import Setting, drive
from fastmom.jit import SERIAL, Array, frozen
from fastmom.kernels import Block, admm_step, norm_value, proximal_gradient_step, subgradient_step
from fastmom.kernels.matrix import SPARSE, Matrix
from fastmom.solvers.mom.game import ASCENT, DESCENT, FLOOR, Game
from fastmom.solvers.mom.loop import choose_rows, review, round_length, step_level
from fastmom.solvers.mom.optimality import move_to
from fastmom.solvers.mom.planning import choose_plan
from fastmom.solvers.mom.problem import Plan, Problem
from fastmom.solvers.mom.rounds import full_coef, refresh, set_up
from fastmom.solvers.mom.rules import ADMM, SUBGRADIENT, Players, take_step
from fastmom.solvers.options import MOM
from fastmom.solvers.standardize import Response
from fastmom.solvers.units import to_caller_units


class Iteration(NamedTuple):
    """The estimate after an iteration, in the caller's units."""

    n_iter: int
    block: Array  # the rows of the central blocks: with `window=1`, of the median block
    coef: Array
    intercept: float
    sigma: float
    objective: float  # σ or σ²/2, plus the penalty unless it is the caller's `prox`
    converged: bool


class _OwnProx(NamedTuple):
    """The caller's prox, on coefficients that `unit` times makes the caller's."""

    function: Callable[[Array, float], Any]
    unit: float
    y_scale: float

    def __call__(self, v: Array, level: float) -> None:
        coef = v[:-1]  # without the intercept
        result = self.function(self.unit * coef, level * self.unit / self.y_scale * self.unit)
        coef[:] = validation.vector(result, "the result of prox", len(coef)) / self.unit

    def step(self, players: Players, solver: int, player: int, block: Block, level: float) -> None:
        """The source of the compiled step, interpreted so that it can call back."""
        steps: dict[Any, Any] = {ADMM: admm_step, SUBGRADIENT: subgradient_step}
        step = steps.get(solver, proximal_gradient_step)
        source = getattr(step, "py_func", step)
        source(block, self, level, players.coef[player], players.memories[player])


class _Run(NamedTuple):
    Z: Matrix
    response: Response
    problem: Problem
    plan: Plan


def _report(
    setting: _Run, game: Game, players: Players, penalized: bool
) -> tuple[Array, float, float, float]:
    """The coefficients, the intercept, σ and the objective."""
    Z, response, problem, plan = setting
    own, scale = players.coef[DESCENT], response.scale
    coef, intercept, _ = to_caller_units(Z, response, full_coef(problem, players), own[-1])
    sigma = min(math.sqrt(game.variance[DESCENT]), plan.loss.sigma_max)
    penalty = plan.loss.alpha * norm_value(players.work.penalty.norm, own) if penalized else 0.0
    objective = sigma + penalty if plan.loss.root else (0.5 * sigma**2 + penalty) * scale
    return coef, intercept, sigma * scale, objective * scale


def _iterations(setting: _Run, prox: _OwnProx | None, kept: Array) -> Iterator[Iteration]:
    """`rounds.solve` and `loop.play`, with a pause after each iteration. `kept` is `Data.rows`."""
    problem, plan, loss = setting.problem, setting.plan, setting.plan.loss
    game, players = set_up(problem, plan)
    step, pending = prox.step if prox else take_step, 0.0
    players = refresh(problem, plan, game, players)[0]
    if prox:  # it sees all coefficients at once, so no pass over X follows
        game.sigma_range[:, FLOOR] = 0.0
        players = move_to(problem, game, players, plan.solver, np.arange(len(problem.start)))
    round_end, converged = round_length(game, 0, plan.max_iter), False
    for n_iter in range(1, plan.max_iter + 1):
        for player in (DESCENT, ASCENT):
            choose_rows(game, loss, SERIAL, player)
            if player == DESCENT:
                rows = np.flatnonzero(game.central)
                rows = kept[rows] if len(kept) else rows
            block = Block(players.work.panel, game.weights[player], game.residual[player])
            step(players, plan.solver, player, block, step_level(game, loss, player))
        if n_iter == round_end:
            if not prox:
                players, pending = refresh(problem, plan, game, players)
            converged = review(game, players.coef[DESCENT], pending) < plan.tol
            round_end += round_length(game, n_iter, plan.max_iter)
        coef, intercept, sigma, objective = _report(setting, game, players, not prox)
        yield Iteration(n_iter, rows, coef, intercept, sigma, objective, converged)
        if converged:
            return


def iterate(
    X: Any,
    y: Any,
    alpha: float | None = None,
    n_blocks: int | None = None,
    *,
    estimator: Any = "mom_sqrt_lasso",
    prox: Callable[[Array, float], Any] | None = None,
    n_threads: int = 1,
    sample_weight: Any = None,
    blocks: Any = None,
    **keywords: Any,
) -> Iterator[Iteration]:
    """Yield each iteration of a MOM `estimator`, until it converges or reaches `max_iter`.

    The other keywords are the estimator's, and the last iterate is its result. Python chooses the
    blocks and calls the same compiled steps. `n_threads` serves only the set-up.

    `prox(v, step)` replaces the norm by the caller's penalty P, which `alpha` (1) multiplies. It
    returns argmin ½‖β − v‖² + step·P(β), for all the coefficients in the caller's units. X must
    then be dense, and is copied.
    """
    data = check_data(X, y, sample_weight, blocks)
    if prox is not None:
        if not callable(prox):
            raise TypeError(f"prox must be a function of (v, step), got {prox!r}")
        if data.source.layout == SPARSE:
            raise TypeError("prox needs a dense X: its steps work on all the columns")
        for name in ("penalty_factor", "penalty_weights", "groups", "positive", "sparsity"):
            if keywords.get(name) is not None:
                raise ValueError(f"give prox or {name}, not both: prox sets the whole penalty")
        # A sorted norm makes the solver give all columns one unit, which a prox needs too.
        keywords["penalty_weights"] = frozen(np.ones(data.d))
    options = passed_options(
        estimator_name(estimator, [MOM]), data, alpha=alpha, n_blocks=n_blocks, **keywords
    )

    def prepare(shared: Setting) -> _Run:
        Z, response, problem = shared.start.design.Z, shared.response, shared.problem(options)
        plan = choose_plan(problem, response, options)
        serial = problem._replace(design=problem.design._replace(threads=SERIAL))
        return _Run(Z, response, serial, plan)

    setting = drive(prepare, data, n_threads, options)
    scale, weight = setting.response.scale, setting.problem.penalty.norm.weights[:1].sum()
    return _iterations(setting, _OwnProx(prox, scale * weight, scale) if prox else None, data.rows)
