"""Whole solvers for your own `@njit` functions and `prange` loops.

They take dense arrays and the keywords of their Python namesakes, and give the same numbers. They
are serial and never raise or warn: check the `status` of the `Solution` that they return.
"""

from fastmom.compiled.estimators import (
    fit,
    lasso,
    mom_lasso,
    mom_sqrt_lasso,
    slope,
    sqrt_lasso,
    sqrt_slope,
)
from fastmom.solvers.solution import Solution
from fastmom.solvers.status import (
    BAD_PARAMETER,
    BAD_SHAPE,
    NOT_CONVERGED,
    OK,
    OUT_OF_RANGE,
    TOO_LARGE,
    X_NOT_FINITE,
    Y_NOT_FINITE,
)
from fastmom.solvers.workspace import Workspace, workspace

__all__ = [
    "BAD_PARAMETER",
    "BAD_SHAPE",
    "NOT_CONVERGED",
    "OK",
    "OUT_OF_RANGE",
    "TOO_LARGE",
    "X_NOT_FINITE",
    "Y_NOT_FINITE",
    "Solution",
    "Workspace",
    "fit",
    "lasso",
    "mom_lasso",
    "mom_sqrt_lasso",
    "slope",
    "sqrt_lasso",
    "sqrt_slope",
    "workspace",
]
