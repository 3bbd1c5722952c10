"""Weighted least squares on a few columns, some of which may depend on the others."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import backward_solve, cholesky_append, forward_solve
from fastmom.solvers.design import Design, combine, fit_and_leverage, gram
from fastmom.solvers.indices import picked, support_of


class Regression(NamedTuple):
    """Variable m + 1 is the intercept's, after the m columns and y: see `design.gram`."""

    factor: Array  # Cholesky's, of the cross products of the `members`
    members: Array  # the independent variables
    coef: Array  # for every variable; 0 unless it is a member


@kernel
def project(
    products: Array, order: Array, y: int, factor: Array, members: Array, out: Array
) -> int:
    """Orthonormalise the variables in `order`, skipping dependent ones, and return their number.

    `out` gets the coordinates of variable `y`. Only the lower triangle of `products` is read.
    """
    rank = 0
    for a in order:
        members[rank], out[rank] = a, products[max(a, y), min(a, y)]
        for k in range(rank + 1):
            factor[rank, k] = products[max(a, members[k]), min(a, members[k])]
        rank += cholesky_append(factor, rank)
    forward_solve(factor, out[:rank])
    return rank


@routine
def regress(design: Design, columns: Array, y: Array, weights: Array, centered: bool) -> Regression:
    m = len(columns)
    order, members = np.arange(-1, m), np.empty(m + 1, np.int64)
    factor, values, coef = np.empty((m + 1, m + 1)), np.empty(m + 1), np.zeros(m + 2)
    order[0] = m + 1
    products = gram(design, columns, y, weights, False)
    rank = project(products, order[0 if centered else 1 :], m, factor, members, values)
    backward_solve(factor, values[:rank])
    for k in range(rank):
        coef[members[k]] = values[k]
    return Regression(factor, members[:rank], coef)


@routine
def fitted_values(design: Design, columns: Array, regression: Regression) -> Array:
    fitted = np.empty(design.Z.n_rows)
    combine(design, columns, regression.coef[: len(columns)], False, fitted)
    for i in range(len(fitted)):
        fitted[i] += regression.coef[-1]
    return fitted


@routine
def leverages(design: Design, columns: Array, weights: Array, regression: Regression) -> Array:
    """The diagonal of the hat matrix."""
    m, (factor, members, coef) = len(columns), regression
    rank, centered = len(members), len(members) > 0 and members[0] == m + 1
    form, means, unit = np.zeros((m, m)), np.zeros(m), np.empty(rank)
    for k in range(int(centered), 0 if design.stop[0] else rank):
        means[members[k]] = centered * factor[k, 0] / factor[0, 0]
        unit[:], unit[k] = 0.0, 1.0
        forward_solve(factor, unit)
        backward_solve(factor, unit)
        for other in range(k, rank):
            form[members[k], members[other]] = unit[other]
    out = fit_and_leverage(design, columns, coef[:m], means, form)[1]
    least = 1.0 / factor[0, 0] ** 2 if centered else 0.0
    for i in range(len(out)):
        out[i] = weights[i] * (out[i] + least) if weights[i] else 0.0
    return out


@routine
def residual_of(design: Design, y: Array, coef: Array, intercept: float) -> Array:
    """y − intercept − Z @ coef, from the columns whose coefficient is not 0."""
    support, residual = support_of(coef), np.empty(len(y))
    combine(design, support, picked(coef, support), False, residual)
    for i in range(len(y)):
        residual[i] = y[i] - intercept - residual[i]
    return residual
