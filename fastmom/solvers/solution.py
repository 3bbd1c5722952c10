"""What every solver returns."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine

# A row is flagged when its score, a residual in noise standard deviations, is above this.
# Gaussian noise gets there in 0.27% of rows.
OUTLIER_CUTOFF = 3.0
# Residuals this small, relative to the response's spread, are rounding: about 10⁴ ε.
ROUNDING = 1e-12
LARGEST_SCORE = float(np.finfo(np.float64).max)


class Solution(NamedTuple):
    """A fit in the caller's units. With a status above NOT_CONVERGED its numbers are NaN."""

    coef: Array
    intercept: float
    sigma: float
    outliers: Array
    outlier_score: Array
    score_scale: float  # the residual that scores 1
    alpha: float
    penalty_factor: Array
    n_blocks: int
    sparsity: int
    n_iter: int
    status: int


@routine
def failure(n: int, d: int, code: int) -> Solution:
    """The solution of a problem that was refused."""
    nan = math.nan
    coef, flags, score = np.full(d, nan), np.zeros(n, np.bool_), np.full(n, nan)
    return Solution(coef, nan, nan, flags, score, nan, nan, np.full(d, nan), 0, 0, 0, code)
