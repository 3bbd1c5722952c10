"""The search for a model to refit: crowds, the starts, and then the MOM estimate."""

import numpy as np

from fastmom.jit import Array, routine
from fastmom.solvers.crowds import without_crowds
from fastmom.solvers.robust.descent import COST_TIE, Entrant, same_basin, settle
from fastmom.solvers.robust.model import Task, from_dense, to_dense
from fastmom.solvers.robust.mom_estimate import mom_estimate
from fastmom.solvers.robust.screen import TYPICAL, Screen
from fastmom.solvers.robust.starts import tournament
from fastmom.solvers.robust.task import search_task
from fastmom.solvers.robust.ties import Ties
from fastmom.solvers.units import Estimate


@routine
def search(
    task: Task, screen: Screen, ties: Ties, start: Array, seed: int
) -> tuple[Entrant, Estimate]:
    """Returns the best model and the MOM estimate, found on a sample if there are many rows."""
    rows = ties.eligible.copy()
    for i in range(len(rows)):
        rows[i] &= screen.kind[i] == TYPICAL
    small, rows = search_task(task, rows, seed)
    rows = without_crowds(small.design, small.precision, rows)
    empty = from_dense(small, np.zeros(len(start)), 0.0)
    winner = tournament(small, rows, empty, from_dense(small, start, 0.0), seed)
    mom = mom_estimate(small, winner, rows, seed)
    best, model = winner, from_dense(small, mom.coef, mom.intercept)
    if not same_basin(model, winner):
        settled = settle(small, model, rows, np.empty(0), True)
        best = settled if settled.cost < winner.cost - COST_TIE else winner
    residual, model = model.residual, best.model
    if len(rows) < len(task.y):
        model = from_dense(task, to_dense(model, len(start)), model.intercept)
        residual = from_dense(task, mom.coef, mom.intercept).residual
    return (
        Entrant(model, best.weights, best.limit, best.cost, winner.n_steps),
        Estimate(mom.coef, mom.intercept, residual, *mom[3:]),
    )
