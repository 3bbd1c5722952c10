"""`fit` on the caller's blocks: fit the rows, judge the blocks, and fit again without the bad."""

import numpy as np

from fastmom.jit import Array, frozen, linked, routine
from fastmom.jit.records import replaced
from fastmom.solvers import status
from fastmom.solvers.block_verdict import Verdict, balanced_weights, judge_blocks
from fastmom.solvers.design import Design, source_of
from fastmom.solvers.indices import support_of
from fastmom.solvers.options import Options
from fastmom.solvers.robust.pipeline import fit_screened, screen_source
from fastmom.solvers.robust.screen import Screen
from fastmom.solvers.solution import Solution
from fastmom.solvers.standardize import standardize_response
from fastmom.solvers.weights import Sample, positive_part, with_all_rows


@linked
@routine
def judge_fit(design: Design, y: Array, options: Options, coef: Array, trusted: Array) -> Verdict:
    """The verdict on the blocks, from a fit of the rows under `balanced_weights`."""
    centered, labels = options.fit_intercept, options.blocks
    weights = balanced_weights(labels, options.sample_weight)[0]
    values = standardize_response(y, centered, options.seed).values
    columns = support_of(coef)
    return judge_blocks(design, values, columns, centered, labels, weights, trusted, values[:0])


@routine
def without_bad_blocks(options: Options, verdict: Verdict) -> Array:
    """The caller's weights, with 0 for the rows of a bad block."""
    weights, given = np.empty(len(options.blocks)), options.sample_weight
    for i, label in enumerate(options.blocks):
        weights[i] = 0.0 if verdict.bad[label] else given[i] if len(given) else 1.0
    return frozen(weights)


@routine
def solve_fit(screen: Screen, y: Array, options: Options) -> Solution:
    """`fit` with blocks, for batches and compiled callers."""
    design, Z, labels = screen.design, screen.design.Z, options.blocks
    weights, changed = balanced_weights(labels, options.sample_weight)
    first = fit_screened(screen, y, replaced(options, "sample_weight", weights))
    if first.solution.status > status.NOT_CONVERGED:
        return first.solution
    verdict = judge_fit(design, y, options, first.solution.coef, first.trusted)
    if not (changed or verdict.bad.any()):
        return first.solution
    whole = Sample(source_of(Z), y, without_bad_blocks(options, verdict), labels)
    part, rows = positive_part(whole)
    options = replaced(options, "sample_weight", part.sample_weight)
    rest = screen_source(part.source, design.threads, design.stop, options)
    second = fit_screened(rest, part.y, options)
    return with_all_rows(second.solution, whole, rows)
