"""Putting the rows of weight 0 back into a result."""

import dataclasses
from typing import TypeVar

import numpy as np

from fastmom.api.data import Data
from fastmom.api.result import Fit
from fastmom.jit import Array
from fastmom.solvers import status
from fastmom.solvers.solution import Solution
from fastmom.solvers.weights import with_all_rows

F = TypeVar("F", bound=Fit)


def restore_rows(fit: F, data: Data) -> F:
    """`fit` with an entry for all the caller's rows. A removed one is scored, and not trusted."""
    if (whole := data.whole) is None:
        return fit

    def padded(values: Array | None) -> Array | None:
        if values is None:
            return None
        out = np.zeros(len(whole.y), values.dtype)
        out[data.rows] = values
        return out

    fields = vars(fit) | {"sparsity": 0, "status": status.OK}
    scored = with_all_rows(Solution._make(map(fields.get, Solution._fields)), whole, data.rows)
    return dataclasses.replace(
        fit,
        outliers=scored.outliers,
        outlier_score=scored.outlier_score,
        depth=padded(fit.depth),
        trusted=padded(fit.trusted),
        mom=fit.mom and restore_rows(fit.mom, data),
    )
