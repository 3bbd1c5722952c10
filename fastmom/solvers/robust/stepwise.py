"""One step of weighted least squares that also drops and adds columns.

The work is done on the Gram matrix of the model's columns and a pool of candidates, by the sweep
operator (Goodnight): sweeping a column puts it into the regression, and sweeping it again takes
it out. The response is the old residual, so each step also refines the rounding of the last.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import DEPENDENT, axpy, dot
from fastmom.kernels.random import scramble
from fastmom.kernels.selection import select
from fastmom.solvers.design import correlate, gram
from fastmom.solvers.robust.model import Model, Task, new_model

POOL = 10  # candidates a step, and one more for every two columns of the model
# An exploring step keeps this many columns that are not significant yet, and tries this many more.
PROBATION, TRIALS = 3, 4
# The mean of the exponential noise on t². At 2 a column's chance would follow its likelihood.
TEMPERATURE = 3.0
MAX_EXPONENT = 20.0  # an exact fit still passes, although the table's rounding bounds its t²
OUT, DROPPED, IN, KEPT = range(4)


class Tableau(NamedTuple):
    """A regression in the sweep operator's form; row m of `table` is the response's."""

    table: Array
    state: Array  # OUT, DROPPED, IN or KEPT, for each of the m columns
    least_pivot: Array  # below this a column depends on those that are in
    freedom: float  # distinct rows, less one for an intercept
    least_rss: float
    threshold: float


@kernel
def _sweep(table: Array, m: int, j: int) -> None:
    row, inverse = table[j], 1.0 / table[j, j]
    for a in range(m + 1):
        if a != j:
            axpy(-row[a] * inverse, row, table[a, : m + 1])
    for a in range(m + 1):
        table[a, j] = row[a] = row[a] * abs(inverse)
    row[j] = -inverse


@kernel
def _t_squared(t: Tableau, size: int, j: int) -> float:
    """The t² of column j, which is in or out of a model of `size` columns."""
    m = len(t.state)
    gain, rss = t.table[j, m] ** 2 / abs(t.table[j, j]), t.table[m, m]
    if t.state[j] < IN:
        rss, size = rss - gain, size + 1
    return max(t.freedom - size, 0.0) * gain / max(rss, t.least_rss)


@kernel
def _critical(t: Tableau, size: int) -> float:
    """The t² at which the likelihood-ratio statistic of a column meets the threshold."""
    freedom = max(t.freedom - size, 1.0)
    return freedom * math.expm1(min(t.threshold / freedom, MAX_EXPONENT))


@kernel
def _drop(t: Tableau, size: int, bonus: Array, spare: int, max_size: int) -> int:
    """Drop the weakest columns until at most `spare` are not significant; returns the size."""
    while True:
        weakest, lowest, n_weak, critical = -1, math.inf, 0, _critical(t, size)
        for j in range(len(t.state)):
            statistic = _t_squared(t, size, j) if t.state[j] == IN else math.nan
            n_weak += statistic < critical
            if (statistic < critical or size > max_size) and statistic + bonus[j] < lowest:
                weakest, lowest = j, statistic + bonus[j]
        if weakest < 0 or (n_weak <= spare and size <= max_size):
            return size
        _sweep(t.table, len(t.state), weakest)
        t.state[weakest], size = DROPPED, size - 1


@kernel
def _add(t: Tableau, size: int, bonus: Array, trials: int, max_size: int, stop: Array) -> int:
    """Add the significant columns, strongest first, and `trials` others; returns the size."""
    while size < max_size and not stop[0]:
        best, highest, trial, promise = -1, _critical(t, size + 1), -1, -math.inf
        for j in range(len(t.state)):
            if t.state[j] < IN and t.table[j, j] > t.least_pivot[j]:
                statistic = _t_squared(t, size, j)
                if statistic > highest * (1.0 + 1e-6):  # of two copies, the first
                    best, highest = j, statistic
                if t.state[j] == OUT and statistic + bonus[j] > promise:
                    trial, promise = j, statistic + bonus[j]
        if best < 0:
            if trials == 0 or trial < 0:
                break
            best, trials = trial, trials - 1
        _sweep(t.table, len(t.state), best)
        t.state[best], size = IN, size + 1
    return size


@kernel
def _restore(t: Tableau, coef: Array, stop: Array) -> int:
    """Sweep the old model in, and add its `coef` back to the response; returns the size."""
    m, size = len(t.state), 0
    for kind in (KEPT, IN):
        for j in range(m):
            if t.state[j] == kind:
                if t.table[j, j] > t.least_pivot[j] and not stop[0]:
                    _sweep(t.table, m, j)
                    size += 1
                else:
                    t.state[j] = DROPPED
    for j in range(m):
        if t.state[j] >= IN:
            t.table[j, m] += coef[j]
        for a in range(m if t.state[j] == DROPPED else 0):
            t.table[a, m] += coef[j] * t.table[a, j] * (t.state[a] >= IN)
    for j in range(m):
        t.table[m, j] = t.table[j, m]
    return size


@routine
def candidates(task: Task, model: Model, weights: Array, bonus: Array, pool: int) -> Array:
    """The model's columns, the kept ones, and the `pool` that correlate most. Ascending."""
    d = len(task.precision)
    count = len(model.columns) + len(task.keep) + pool
    if d <= count + pool:  # cheaper than the pass that would choose
        return np.arange(d)
    pull, total = np.empty(len(weights)), 0.0
    for i in range(len(pull)):
        total += weights[i]
    mean = dot(weights, model.residual) / total if task.centered and total > 0.0 else 0.0
    for i in range(len(pull)):
        pull[i] = weights[i] * (model.residual[i] - mean)
    score, unit = (
        correlate(task.design, pull, False),
        1.0 / max(task.copies * dot(pull, pull), 1e-300),
    )
    for j in range(d):
        score[j] = score[j] ** 2 * task.precision[j] * unit + (bonus[j] if len(bonus) else 0.0)
    for j in model.columns:
        score[j] = math.inf
    for j in task.keep:
        score[j] = math.inf
    cutoff, columns, m = select(score.copy(), d - count - 1), np.empty(d, np.int64), 0
    tie_open = True  # copies of one column must neither flood the pool nor all miss it
    for j in range(d):
        if score[j] > cutoff or (score[j] == cutoff and tie_open):
            columns[m], m, tie_open = j, m + 1, tie_open and score[j] > cutoff
    return columns[:m]


@routine
def stepwise(
    task: Task, model: Model, weights: Array, grow: bool, bonus: Array, seed: int
) -> Model:
    """Refit `model` under row `weights`, so that it holds just the significant columns.

    Without `grow` it looks at no other columns, which saves a pass over X. With a `bonus` for each
    column the step explores: it also holds a few columns on probation, picked at random by their
    statistic plus their bonus.
    """
    if grow:
        columns = candidates(task, model, weights, bonus, POOL + len(model.columns) // 2)
    else:
        columns = model.columns.copy()
    m, explore, stop = len(columns), len(bonus) > 0, task.design.stop
    table = gram(task.design, columns, model.residual, weights, task.centered)
    total = max(table[m + 1, m + 1], 1e-300)
    state, rows = np.zeros(m, np.int64), np.zeros((5, m))
    old, luck, least_pivot, coef, strength = rows[0], rows[1], rows[2], rows[3], rows[4]
    n_old = n_kept = 0
    for a, j in enumerate(columns):
        least_pivot[a] = DEPENDENT * (table[a, a] + table[m + 1, a] ** 2 / total)
        if n_old < len(model.columns) and model.columns[n_old] == j:
            state[a], old[a], n_old = IN, model.coef[n_old], n_old + 1
        while n_kept < len(task.keep) and task.keep[n_kept] <= j:
            state[a], n_kept = KEPT if task.keep[n_kept] == j else state[a], n_kept + 1
        if explore:
            uniform = (scramble(scramble(np.uint64(seed)) + np.uint64(j)) + 0.5) / 2.0**64
            luck[a] = bonus[j] - TEMPERATURE * math.log(uniform)
    # The table's own rounding hides a residual below DEPENDENT times the old one.
    least_rss = max(total * model.rounding**2, DEPENDENT * table[m, m])
    freedom = total / task.copies - task.centered
    t = Tableau(table, state, least_pivot, freedom, least_rss, task.threshold)
    max_size = min(task.max_size, int(t.freedom / 2 + 1e-6))

    size = _drop(t, _restore(t, old, stop), luck, PROBATION * explore, max_size)
    size = _add(t, size, luck, TRIALS * explore, max_size, stop)
    if not explore:
        size = _drop(t, size, luck, 0, max_size)

    shift, k, critical = table[m + 1, m], 0, _critical(t, size)
    for a in range(m):
        new = table[a, m] if state[a] >= IN else 0.0
        shift += (old[a] - new) * table[m + 1, a]
        if state[a] >= IN:
            columns[k], coef[k] = columns[a], new
            strength[k] = _t_squared(t, size, a) / critical if state[a] == IN else math.inf
            k += 1
    intercept = model.intercept + shift / total if task.centered else 0.0
    return new_model(task, columns[:k], coef[:k], strength[:k], intercept)
