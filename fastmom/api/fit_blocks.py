"""`fit` on the caller's blocks, by the steps of `solvers.robust_blocks.solve_fit`."""

import dataclasses
from collections.abc import Callable

import numpy as np

from fastmom.api.data import Data, run
from fastmom.api.result import Fit
from fastmom.api.row_weights import restore_rows
from fastmom.jit import Array
from fastmom.solvers.block_verdict import Verdict, balanced_weights
from fastmom.solvers.design import Source, raw_design
from fastmom.solvers.options import Options
from fastmom.solvers.robust_blocks import judge_fit, without_bad_blocks
from fastmom.solvers.standardize import standardize_columns


def fit_by_blocks(
    fit_rows: Callable[[Data], Fit], data: Data, options: Options, n_threads: int
) -> Fit:
    """`fit_rows` fits the rows that it is given, under their weights."""
    if len(data.blocks) == 0:
        return fit_rows(data)
    weights, changed = balanced_weights(data.blocks, data.sample_weight)
    fit = fit_rows(data._replace(sample_weight=weights))

    def judge(source: Source, y: Array, threads: int, stop: Array) -> Verdict:
        design = raw_design(source, threads, stop)
        design = standardize_columns(design, options.fit_intercept, options.seed).design
        return judge_fit(design, y, options, fit.coef, np.asarray(fit.trusted))

    verdict = run(judge, data, n_threads)
    if changed or verdict.bad.any():
        rest = data._replace(sample_weight=without_bad_blocks(options, verdict)).positive_part()
        fit = restore_rows(fit_rows(rest), rest)
    return dataclasses.replace(fit, **data.block_fields(verdict))
