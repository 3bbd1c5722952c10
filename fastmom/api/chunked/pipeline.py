"""`fit` from the top: search a sample, descend on all the rows, and average on the good ones."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastmom.api.chunked.blocks import judge_chunked_blocks
from fastmom.api.chunked.chunks import Chunk, Chunks
from fastmom.api.chunked.products import equivalent_rows
from fastmom.api.chunked.rule import Rule, Searched, design_of, learn_rule
from fastmom.api.chunked.sample import Sample, draw_sample
from fastmom.api.data import Data, check_data
from fastmom.api.labels import encode
from fastmom.api.prediction_errors import PLAUSIBLE_SCORE, quantile_table
from fastmom.api.result import Fit, check_status, to_fit
from fastmom.jit import Array, frozen
from fastmom.kernels.linalg import DEPENDENT
from fastmom.solvers.block_verdict import balanced_weights
from fastmom.solvers.design import correlate, gram
from fastmom.solvers.options import NO_LABELS, Options
from fastmom.solvers.robust.averaging import MAX_POOL, RIVALS, average
from fastmom.solvers.robust.criterion import EM_STEPS, GOOD, Moments, Noise, expectation, maximize
from fastmom.solvers.robust.problem import Model, dense_coef, noise_floor
from fastmom.solvers.robust.report import TRIMMED_VARIANCE, noise_level, report
from fastmom.solvers.robust.screen import SAMPLE
from fastmom.solvers.robust.stepwise import Selection, stepwise
from fastmom.solvers.robust.tableau import best_columns, column_scores, given_model
from fastmom.solvers.solution import LARGEST_SCORE, OUTLIER_CUTOFF

MAX_PASSES = 8
# Columns beside the model's whose cross products a pass takes, and two more for each of those. A
# step's cost less than reading so many columns, and the last pass's as much as all the reading.
STEP_POOL, LAST_POOL = 128, 512

Trust = Callable[[Chunk], Array]  # flags the fitted rows among those of positive weight


class _Sums(NamedTuple):
    """Of one pass. The first two are under the weights of a step, or in the last of the fit."""

    products: Array  # of the pool's columns, the residual and ones
    columns: Array  # of every column: with ones, with itself and with the residual
    cost: float
    moments: Moments
    counts: Array
    trimmed: Array  # the weight and the squares of the fitted rows' residuals, within a limit
    n_used: int


def _sums(rule: Rule, pool: Array, limit: float | None, chunk: Chunk) -> _Sums:
    """Only the last pass has a `limit`."""
    judged = rule.judge(chunk)
    design, residual = judged.problem.design, judged.candidate.model.residual
    weights = judged.candidate.weights if limit is None else judged.used
    lines = (weights, False), (weights, True), (weights * residual, False)
    inside = np.flatnonzero(abs(residual) <= limit) if limit else NO_LABELS
    return _Sums(
        products=gram(design, pool, residual, weights, False),
        columns=np.array([correlate(design, line, squared) for line, squared in lines]),
        cost=judged.candidate.cost,
        moments=judged.moments,
        counts=judged.counts,
        trimmed=np.array([weights[inside].sum(), (weights[inside] * residual[inside] ** 2).sum()]),
        n_used=int(np.count_nonzero(judged.used)),
    )


class _Descent:
    """The state between passes. After one, `problem`, `model` and `weights` stand for all rows."""

    def __init__(self, chunks: Chunks, rule: Rule, searched: Searched) -> None:
        self.chunks, self.rule, self.searched = chunks, rule, searched
        self.scores = column_scores(searched.problem, self.on_sample().residual, searched.used)

    def on_sample(self) -> Model:
        return given_model(self.searched.problem, self.rule.coef, self.rule.intercept)

    def take_pass(self, room: int, limit: float | None = None) -> _Sums:
        rule, sample, model = self.rule, self.searched.problem, self.on_sample()
        pool = best_columns(sample, model, self.scores, room + 2 * len(model.columns))
        sums = self.chunks.sum(functools.partial(_sums, rule, pool, limit))
        (first, second, cross), (residual, total) = sums.columns, sums.products[-1, -2:]
        squares = second - sample.centered * first**2 / total
        self.variances = np.where(squares > DEPENDENT * second, squares / total, 0.0)
        precision = np.divide(1, self.variances, np.zeros(len(first)), where=self.variances > 0)
        self.scores = (cross - sample.centered * first * residual / total) ** 2 * precision

        rows, self.weights = equivalent_rows(sums.products)
        X = np.zeros((len(rows), len(first)))
        X[:, pool] = rows[:, :-1]
        self.problem = rule.template._replace(
            design=design_of(X),
            y=rows[:, -1] + X @ rule.coef + rule.intercept,
            weights=self.weights,
            kind=sample.kind[:0],
            near=sample.near[:0],
            precision=precision * self.weights[0],  # scores are t² only at weights of 1
        )
        self.model = given_model(self.problem, rule.coef, rule.intercept)
        self.model = self.model._replace(rounding=model.rounding)
        return sums

    def refit(self, count: float) -> None:
        how, rounding = Selection(1.0, False, 0, np.empty(0)), self.model.rounding
        model = stepwise(self.problem, self.model, self.weights, count, math.inf, how)
        self.model = model._replace(rounding=rounding)

    def step(self) -> float:
        """One pass and a refit, and EM steps for the new model. Returns the old one's cost.

        The sums of each E step are the pass's, plus the change that the sample shows.
        """
        sums, old = self.take_pass(STEP_POOL), self.rule.judge(self.searched.rows)
        ratio = sums.counts.sum() / old.counts.sum()
        self.refit(float(sums.counts[:, GOOD].sum()))
        coef = dense_coef(self.model, len(self.scores))
        self.rule = self.rule._replace(coef=coef, intercept=self.model.intercept)
        model, noise = self.on_sample(), self.rule.noise
        floor = noise_floor(self.searched.problem, model)
        for _ in range(EM_STEPS):
            _, moments, counts = expectation(old.problem, model, noise)
            moments = Moments._make(sums.moments + ratio * np.subtract(moments, old.moments))
            shares = np.maximum(sums.counts + ratio * (counts - old.counts), 0.0)
            variance, growth, light = maximize(moments, shares, noise.light, floor)
            noise = Noise(variance, growth, light, shares)
        self.rule = self.rule._replace(noise=noise)
        return sums.cost


def _estimate(descent: _Descent, options: Options, converged: bool) -> Fit:
    """The last pass, and the result. Its entries by row are the sample's."""
    (_, sample, found, weights, used), response = descent.searched, descent.rule.response
    rough, scale = noise_level(sample, descent.on_sample(), used)
    for room in LAST_POOL, MAX_POOL:
        sums = descent.take_pass(room, OUTLIER_CUTOFF * scale)
        total, size = float(sums.products[-1, -1]), room + 3 * len(descent.model.columns)
        if descent.rule.moderate:
            descent.refit(total)
        estimate = average(descent.problem, descent.model, descent.weights, total)
        enough = size >= min(2 * len(estimate.model.columns) + RIVALS, len(descent.scores))
        if enough or descent.chunks.n_passes >= MAX_PASSES:
            break
    coef, y = dense_coef(estimate.model, len(descent.scores)), descent.problem.y
    spread = np.square(y - sample.centered * y.mean()).sum()
    r_squared = 1.0 - float(np.square(estimate.model.residual).sum() / (spread or 1.0))

    model = given_model(sample, coef, estimate.model.intercept)
    estimate = estimate._replace(
        model=model._replace(columns=estimate.model.columns, coef=estimate.model.coef),
        thresholds=estimate.thresholds * (used.sum() / total),
        converged=estimate.converged and converged and enough,
    )
    solution = report(sample, response, options, estimate, used, descent.variances, found)
    check_status(solution.status)
    freedom = max(sums.trimmed[0] - len(model.columns) - sample.centered, 1.0)
    sigma = math.sqrt(sums.trimmed[1] / (freedom * TRIMMED_VARIANCE))
    if rough > model.rounding:  # the pass saw the last model, and the sample shows the change
        sigma *= solution.sigma / response.scale / rough
    scale, inv_scale = max(sigma, noise_floor(sample, model)), sample.design.Z.inv_scale
    plausible = (used > 0) | (solution.outlier_score <= PLAUSIBLE_SCORE)
    return to_fit(
        "fit",
        solution._replace(sigma=sigma * response.scale, score_scale=scale * response.scale),
        descent.chunks.names,
        column_scale=np.sqrt(descent.variances) / np.where(inv_scale > 0, inv_scale, 1.0),
        r_squared=r_squared if spread * descent.weights[0] > scale**2 else None,
        error_quantiles=quantile_table(
            model.residual[plausible] * response.scale, weights[plausible]
        ),
        row_counts=(n := sum(descent.chunks.sizes), n - sums.n_used, None),
    )


def _without_bad_blocks(
    chunks: Chunks, sample: Sample, options: Options
) -> tuple[_Descent, dict[str, Array]]:
    """Two passes, for the columns and for the blocks; and the `Fit`'s fields for the latter."""
    rows, codes = sample.rows, encode(sample.rows.labels, "blocks")[1]
    weights = balanced_weights(codes, frozen(rows.weights))[0]
    balanced = rows._replace(weights=weights / weights.max() * sample.largest_weight)
    rule, searched = learn_rule(sample._replace(rows=balanced), options, NO_LABELS)
    (descent := _Descent(chunks, rule, searched)).step()
    columns = np.union1d(descent.model.columns, np.flatnonzero(rule.coef))
    labels, verdict = judge_chunked_blocks(chunks, rule, columns)
    rest = rows.take(np.flatnonzero(~verdict.bad[labels.searchsorted(rows.labels)]))
    rule, searched = learn_rule(sample._replace(rows=rest), options, labels[verdict.bad])
    fields = {"blocks": labels, "block_score": verdict.score, "block_outliers": verdict.bad}
    return _Descent(chunks, rule, searched), fields


def fit_from_sample(
    chunks: Chunks, sample: Sample, options: Options, blocks: bool
) -> tuple[Fit, Trust]:
    """All the passes after the first. The entries by row of the `Fit` are the sample's."""
    if blocks:
        descent, fields = _without_bad_blocks(chunks, sample, options)
    else:
        descent, fields = _Descent(chunks, *learn_rule(sample, options, NO_LABELS)), {}
    cost, least_gain = math.inf, sum(chunks.sizes) / SAMPLE
    while chunks.n_passes < MAX_PASSES - 1:
        size, before, cost = np.count_nonzero(descent.rule.coef), cost, descent.step()
        # A pool that was half taken up may have had no room for other effects.
        converged = (
            before - cost <= least_gain and len(descent.model.columns) < size + STEP_POOL / 2
        )
        if converged:
            break
    fit = dataclasses.replace(_estimate(descent, options, converged), **fields)  # type: ignore[arg-type]
    return fit, functools.partial(_is_used, descent.rule)


def fit_chunks(chunks: Chunks, options: Options, fit_in_memory: Callable[[Data], Fit]) -> Fit:
    """The entries by row are lazy. Rows so few that the sample has them all are fitted there."""
    sample = draw_sample(chunks, options.seed)
    if sample.complete:
        rows, n = sample.rows, sum(chunks.sizes)
        data = check_data(rows.X, rows.y, rows.weights, rows.labels if chunks.has_blocks else None)
        fit = fit_in_memory(data._replace(names=chunks.names))
        trust: Trust = functools.partial(_is_among, places := rows.place[fit.trusted])
        fit = dataclasses.replace(fit.slim(), row_counts=(n, n - len(places), None))
    else:
        fit, trust = fit_from_sample(chunks, sample, options, chunks.has_blocks)
    score = chunks.by_row(functools.partial(row_scores, fit.slim()), float)
    trusted = chunks.by_row(functools.partial(_trusted, trust), bool)
    return dataclasses.replace(
        fit, outlier_score=score, outliers=score > OUTLIER_CUTOFF, trusted=trusted
    )


def row_scores(fit: Fit, chunk: Chunk) -> Array:
    """`outlier_score`. A row of weight 0 may hold NaN, and then has the largest."""
    with np.errstate(all="ignore"):
        residual = chunk.y - fit.intercept - chunk.X[:, fit.support] @ fit.coef[fit.support]
        return np.fmin(abs(residual) / fit.score_scale, LARGEST_SCORE)


def _is_used(rule: Rule, chunk: Chunk) -> Array:
    return rule.judge(chunk).used > 0


def _is_among(places: Array, chunk: Chunk) -> Array:
    return np.isin(chunk.place, places)


def _trusted(trust: Trust, chunk: Chunk) -> Array:
    flags = chunk.weights > 0
    if flags.any():
        flags[flags] = trust(chunk.positive_part())
    return flags
