"""Weighted least squares on a few columns, some of which may depend on the others."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import (
    axpy,
    backward_solve,
    cholesky_append,
    forward_solve,
)
from fastmom.kernels.matrix import gather
from fastmom.solvers.design import PANEL_ROWS, Design, combine, gram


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
    order[0], factor, values, coef = (
        m + 1,
        np.empty((m + 1, m + 1)),
        np.empty(m + 1),
        np.zeros(m + 2),
    )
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
    n, m, (factor, members, _) = len(weights), len(columns), regression
    out, panel = np.zeros(n), np.empty((m + 2, PANEL_ROWS + 8))
    for top in range(0, n, PANEL_ROWS):
        rows = np.arange(top, top if design.stop[0] else min(top + PANEL_ROWS, n))
        gather(design.Z, rows, columns, panel)
        panel[m + 1] = 1.0
        for k in range(len(members)):  # `forward_solve`, for many rows at once
            line, share, inverse = panel[members[k], : len(rows)], out[top:], 1.0 / factor[k, k]
            for other in range(k):
                axpy(-factor[k, other], panel[members[other]], line)
            for i in range(len(line)):
                line[i] *= inverse
                share[i] += line[i] * line[i]
    for i in range(n):
        out[i] = weights[i] * out[i] if weights[i] else 0.0
    return out


@routine
def support_of(coef: Array) -> Array:
    """The ascending indices of the non-zeros."""
    support, count = np.empty(len(coef), np.int64), 0
    for j in range(len(coef)):
        support[count] = j
        count += coef[j] != 0.0
    return support[:count]
