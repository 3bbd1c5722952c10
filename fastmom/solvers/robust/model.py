"""The problem and the linear model that the stages of `fit` pass along."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.solvers.design import Design, combine
from fastmom.solvers.solution import ROUNDING


class Task(NamedTuple):
    """A standardised problem."""

    design: Design
    y: Array
    informative: Array  # see `Ties`
    step: float  # see `Ties`
    copies: float  # see `Ties`
    precision: Array  # see `Screen`
    keep: Array  # columns that are always in the model, ascending
    centered: bool  # whether there is an intercept
    threshold: float  # the likelihood-ratio statistic that a column needs
    max_size: int
    x_rounding: float  # the relative rounding error of X
    y_rounding: float  # the rounding error of y, standardised


class Model(NamedTuple):
    """A linear model of a `Task`."""

    columns: Array  # ascending
    coef: Array
    strength: Array  # each column's t² over the critical t²; 0 if not known
    intercept: float
    residual: Array
    rounding: float  # the least noise level that means anything
    n_free: int  # the rows that its parameters could fit exactly, with their copies
    floor: float  # the least noise level to judge rows by


@routine
def new_model(task: Task, columns: Array, coef: Array, strength: Array, intercept: float) -> Model:
    """Complete a model with its residuals."""
    Z, residual = task.design.Z, np.empty(len(task.y))
    combine(task.design, columns, coef, False, residual)
    for i in range(len(residual)):
        residual[i] = task.y[i] - intercept - residual[i]
    rounding = ROUNDING + task.y_rounding
    for k in range(len(columns)):
        magnitude = 1.0 + abs(Z.center[columns[k]] * Z.inv_scale[columns[k]])
        rounding += task.x_rounding * magnitude * abs(coef[k])
    n_free = round((len(columns) + task.centered) * task.copies)
    # At half a step of a discrete response, the neighbouring values are no outliers.
    return Model(
        columns, coef, strength, intercept, residual, rounding, n_free, max(rounding, task.step / 2)
    )


@routine
def from_dense(task: Task, coef: Array, intercept: float) -> Model:
    """The model with one coefficient, mostly zero, for each column."""
    columns, values, k = np.empty(len(coef), np.int64), np.empty(len(coef)), 0
    for j in range(len(coef)):
        columns[k], values[k] = j, coef[j]
        k += coef[j] != 0.0
    return new_model(task, columns[:k], values[:k], np.zeros(k), intercept)


@routine
def to_dense(model: Model, d: int) -> Array:
    """The coefficient of each of the d columns."""
    coef = np.zeros(d)
    for k in range(len(model.columns)):
        coef[model.columns[k]] = model.coef[k]
    return coef
