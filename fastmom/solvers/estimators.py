"""Every estimator behind the same two calls, so that batches and compiled callers serve them all.

The type of the options picks the estimator. `prepare` does the work that depends on X alone.
"""

from typing import Any, NamedTuple

import numba

from fastmom.jit import SERIAL, Array, by_type, linked, routine
from fastmom.jit.records import replaced
from fastmom.solvers import status
from fastmom.solvers.block_verdict import count_blocks
from fastmom.solvers.convex.estimators import convex_columns, solve_convex
from fastmom.solvers.design import Design, raw_design
from fastmom.solvers.mom.estimators import solve_mom
from fastmom.solvers.option_checks import find_fault
from fastmom.solvers.options import CONVEX, MOM, ROBUST, Options
from fastmom.solvers.robust.pipeline import fit_screened
from fastmom.solvers.robust.screen import screen_rows
from fastmom.solvers.robust_blocks import solve_fit
from fastmom.solvers.solution import Solution, failure
from fastmom.solvers.weights import Sample, positive_part, weights_status, with_all_rows
from fastmom.solvers.workspace import Workspace, cached_columns


class FitOptions(NamedTuple):
    common: Options


class BlockFitOptions(NamedTuple):
    common: Options


class ConvexOptions(NamedTuple):
    common: Options


class MomOptions(NamedTuple):
    common: Options


# `Options.family` as a type, so that a caller compiles only the solver that it uses.
TYPED: dict[int, Any] = {ROBUST: FitOptions, CONVEX: ConvexOptions, MOM: MomOptions}


def _prepare_fit(design: Design, options: FitOptions, workspace: Workspace | None) -> Any:
    columns = cached_columns(design, options.common, workspace)
    return screen_rows(columns, options.common.fit_intercept)


def _prepare_convex(design: Design, options: ConvexOptions, workspace: Workspace | None) -> Any:
    return convex_columns(design, options.common)


def _prepare_mom(design: Design, options: MomOptions, workspace: Workspace | None) -> Any:
    return cached_columns(design, options.common, workspace)


def _solve_fit(prepared: Any, y: Array, options: FitOptions) -> Solution:
    return fit_screened(prepared, y, options.common).solution


def _solve_block_fit(prepared: Any, y: Array, options: BlockFitOptions) -> Solution:
    return solve_fit(prepared, y, options.common)


def _solve_convex(prepared: Any, y: Array, options: ConvexOptions) -> Solution:
    return solve_convex(prepared, y, options.common)


def _solve_mom(prepared: Any, y: Array, options: MomOptions) -> Solution:
    return solve_mom(prepared, y, options.common)


_CALLS: dict[type, tuple[Any, Any]] = {
    FitOptions: (_prepare_fit, _solve_fit),
    BlockFitOptions: (_prepare_fit, _solve_block_fit),
    ConvexOptions: (_prepare_convex, _solve_convex),
    MomOptions: (_prepare_mom, _solve_mom),
}


def prepare(design: Design, options: Any, workspace: Workspace | None) -> Any:
    """Standardise a raw design."""
    return _CALLS[type(options)][0](design, options, workspace)


def solve(prepared: Any, y: Array, options: Any) -> Solution:
    """Fit a read-only float64 `y` of the design's length. `prepared` is left as it was."""
    return _CALLS[type(options)][1](prepared, y, options)


def for_blocks(options: Any, blocks: Any) -> Any:
    """Only with `blocks` does `fit` need, and compile, the verdict on them."""
    wanted = isinstance(options, FitOptions) and blocks is not None
    return BlockFitOptions(options.common) if wanted else options


@by_type(for_blocks, allocates=True)
def _for_blocks(options: Any, blocks: Any) -> Any:
    if options.instance_class is FitOptions and blocks != numba.none:
        return lambda options, blocks: BlockFitOptions(options.common)
    return lambda options, blocks: options


@by_type(prepare, allocates=True)
def _prepare(design: Any, options: Any, workspace: Any) -> Any:
    return _CALLS[options.instance_class][0]


@by_type(solve, allocates=True)
def _solve(prepared: Any, y: Any, options: Any) -> Any:
    return _CALLS[options.instance_class][1]


@linked
@routine
def solve_sample(
    sample: Sample, options: Any, stop: Array, workspace: Workspace | None
) -> Solution:
    """One whole problem, serially. The sample's weights and blocks replace those of `options`."""
    n, d = sample.source.n_rows, sample.source.n_cols
    code = weights_status(sample.sample_weight, n)
    if code or n == 0 or len(sample.y) != n or len(sample.blocks) not in (0, n):
        return failure(n, d, code or status.BAD_SHAPE)
    part, rows = positive_part(sample)
    if len(find_fault(options.common, len(part.y), d, count_blocks(part.blocks))):
        return failure(n, d, status.BAD_PARAMETER)
    common = replaced(options.common, "sample_weight", part.sample_weight)
    options = replaced(options, "common", replaced(common, "blocks", part.blocks))
    prepared = prepare(raw_design(part.source, SERIAL, stop), options, workspace)
    return with_all_rows(solve(prepared, part.y, options), sample, rows)
