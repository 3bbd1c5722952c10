"""The schema of the estimators' keywords, for Python, compiled and batch callers alike.

An estimator takes the keywords in its signature. Each interface only converts them, by their kind,
to fields of `Options`; `option_checks.py` then judges the values.
"""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, kernel

NO_VALUES, NO_LABELS = frozen(np.empty(0)), frozen(np.empty(0, np.int64))
ROBUST, CONVEX, MOM = range(3)  # the families, each with a solver of its own
SOLVERS = ("cd", "admm", "ista", "fista", "subgradient")


class Options(NamedTuple):
    """In the caller's units. NaN, 0 and an empty array stand for "not given".

    Arrays are contiguous and read-only, so that every `Options` has the same compiled type.
    """

    family: int = ROBUST
    root: bool = False  # the square-root loss
    ranked: bool = False  # the sorted-ℓ1 norm, with the theory's weights unless some are given
    fit_intercept: bool = True
    seed: int = 0
    alpha: float = math.nan
    sparsity: int = 0
    max_sparsity: int = 0
    sigma: float = math.nan
    penalty_factor: Array = NO_VALUES
    penalty_weights: Array = NO_VALUES
    groups: Array = NO_LABELS  # a label in [0, d) for each column
    positive: bool = False
    coef_init: Array = NO_VALUES
    max_iter: int = 0
    tol: float = math.nan
    # Of the MOM estimators.
    n_blocks: int = 0
    max_outlier_fraction: float = math.nan
    sigma_max: float = math.nan
    solver: int = 0  # an index of `SOLVERS`
    window: int = 0
    shuffle: bool = True
    average: bool = True
    # By row. A solver gets positive weights of any scale: `weights.py` removes the other rows.
    sample_weight: Array = NO_VALUES
    blocks: Array = NO_LABELS


ESTIMATORS = {
    "fit": Options(family=ROBUST),
    "lasso": Options(family=CONVEX),
    "sqrt_lasso": Options(family=CONVEX, root=True),
    "slope": Options(family=CONVEX, ranked=True),
    "sqrt_slope": Options(family=CONVEX, root=True, ranked=True),
    "mom_lasso": Options(family=MOM),
    "mom_sqrt_lasso": Options(family=MOM, root=True),
}

# By keyword: the name of its converter, in `api/options.py` and in `compiled/keywords.py`.
KINDS = {
    **dict.fromkeys(("fit_intercept", "positive", "shuffle", "average"), "flag"),
    **dict.fromkeys(("sparsity", "max_sparsity", "max_iter", "n_blocks", "window"), "count"),
    **dict.fromkeys(("alpha", "sigma", "tol", "max_outlier_fraction", "sigma_max"), "real"),
    **dict.fromkeys(("penalty_factor", "coef_init"), "by_column"),
    "penalty_weights": "by_rank",
    "groups": "labels",
    "keep": "kept",
    "solver": "solver",
    "random_state": "seed",
}
# Other keywords have their field's name. The columns to keep get a factor of 0.
FIELDS = {"random_state": "seed", "keep": "penalty_factor"}


@kernel
def penalty_given(options: Options) -> bool:
    """Whether the caller set the penalty. If so it applies in the caller's units."""
    return not math.isnan(options.alpha) or len(options.penalty_weights) > 0
