"""The keywords of the MOM estimators, as one type that compiled code can take."""

import math
from typing import NamedTuple

from fastmom.jit import Array, kernel, routine
from fastmom.solvers import status
from fastmom.solvers.batches import count_blocks
from fastmom.solvers.mom.rules import CD, SUBGRADIENT
from fastmom.solvers.options import NO_LABELS, Options, options_status
from fastmom.solvers.tuning import MIN_BLOCKS


class MomOptions(NamedTuple):
    """As in `Options`, NaN, 0 and an empty array stand for "not given"."""

    common: Options
    root: bool = True  # the robust square-root Lasso, or else the MOM Lasso
    n_blocks: int = 0
    max_outlier_fraction: float = math.nan
    sigma_max: float = math.nan
    solver: int = CD  # an index of `rules.SOLVERS`
    window: int = 0
    shuffle: bool = True
    average: bool = True
    positive: bool = False
    ranked: bool = False  # the sorted-ℓ1 norm, with the theory's weights unless some are given
    groups: Array = NO_LABELS  # a label in [0, d) for each column; read-only int64


@kernel
def is_ranked(options: MomOptions) -> bool:
    return options.ranked or len(options.common.penalty_weights) > 0


@routine
def mom_options_status(options: MomOptions, n_rows: int, n_cols: int) -> int:
    """OK, or BAD_PARAMETER."""
    fraction = options.max_outlier_fraction
    valid = (
        0 <= options.n_blocks <= n_rows
        and (math.isnan(fraction) or (0.0 <= fraction < 0.5 and options.n_blocks == 0))
        and not options.sigma_max < 0.0
        and CD <= options.solver <= SUBGRADIENT
        and 0 <= options.window <= (options.n_blocks or n_rows)
        and (len(options.groups) == 0 or (len(options.groups) == n_cols and not is_ranked(options)))
    )
    if len(options.common.blocks):
        valid &= options.n_blocks == 0 and math.isnan(fraction)
        valid &= count_blocks(options.common.blocks) >= max(MIN_BLOCKS, options.window)
    for label in options.groups:
        valid &= 0 <= label < n_cols
    return options_status(options.common, n_cols) if valid else status.BAD_PARAMETER
