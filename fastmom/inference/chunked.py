"""`infer` on Dask's chunks: least squares on all columns, whose sandwich is a sum over the rows."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmom.api.chunked.chunks import Chunk, Chunks, add
from fastmom.api.chunked.pipeline import Trust, fit_from_sample, row_scores
from fastmom.api.chunked.products import ByLabel, square_root
from fastmom.api.chunked.sample import Sample
from fastmom.api.labels import encode
from fastmom.api.result import Fit, check_converged
from fastmom.inference import sandwich
from fastmom.inference.columns import batches, dots
from fastmom.inference.cutoff import Cutoff, learn_cutoff
from fastmom.inference.rows import near_cutoff, size_limit, widening
from fastmom.inference.span import Span, dependent_columns
from fastmom.jit import Array
from fastmom.solvers.options import Options
from fastmom.solvers.solution import ROUNDING


class _Total(NamedTuple):
    sums: Any
    weight: float
    n_used: int
    n_beyond: int  # rows just beyond the cut-off


class _Rows(NamedTuple):
    """How a chunk finds the rows that `rows.usable_rows` would, and standardises them."""

    fit: Fit
    trust: Trust
    centered: bool
    largest_weight: float
    center: Array
    scale: Array
    cutoff: Cutoff
    size_limit: float = np.inf

    def sizes(self, X: Array) -> Array:
        with np.errstate(over="ignore"):
            squares = np.square((X - self.center) / self.scale)
            squares[:, self.cutoff.columns] = 0.0
            return 1 + squares.sum(axis=1)

    def total(self, chunks: Chunks, function: Callable[..., Any], *args: Any) -> _Total:
        """One pass, which sums `function(*args, panel, labels)` over batches of the rows used.

        A panel has the columns, the intercept's (or zeros) and the residual, times √weights.
        """
        return chunks.sum(functools.partial(self._sum, functools.partial(function, *args)))

    def _sum(self, function: Callable[[Array, Array], Any], chunk: Chunk) -> _Total:
        used, fit, total, weight = self.trust(chunk), self.fit, None, 0.0
        within, beyond = near_cutoff(row_scores(fit, chunk), ~used, self.cutoff.of(chunk.X))
        used[within] = self.sizes(chunk.X[within]) <= self.size_limit
        rows = np.flatnonzero(used)
        for part in batches(len(rows), len(self.scale)):
            X, y, weights, labels, _ = chunk.take(rows[part])
            panel = np.full((len(self.scale) + 2, len(y)), float(self.centered))
            panel[:-2] = ((X - self.centered * self.center) / self.scale).T
            panel[-1] = (y - fit.intercept - X @ fit.coef) / fit.score_scale
            panel *= np.sqrt(shares := weights / self.largest_weight)
            total, weight = add(total, function(panel, labels)), weight + shares.sum()
        return _Total(total, weight, len(rows), beyond)


class _Solved(NamedTuple):
    """Least squares of a panel's residual on its columns, of which `span` has a basis."""

    span: Span
    length: Array  # of the basis's columns
    coef: Array  # of the basis's unit columns
    duals: Array  # from these to the unit vector that each target alone adds
    free: float  # the share of the rows that remain as degrees of freedom

    def parts(self, panel: Array) -> tuple[Array, Array, Array]:
        """The unit columns, the targets' unit vectors, and the residual."""
        Z = panel[self.span.columns] / self.length[:, None]
        return Z, self.duals @ Z, panel[-1] - self.coef @ Z


def _top_score(fit: Fit, trust: Trust, chunk: Chunk) -> list[float]:
    return [row_scores(fit, chunk)[trust(chunk)].max(initial=0.0)]


def _products(panel: Array, labels: Array) -> Array:
    return panel @ panel.T


def _row_sums(solved: _Solved, panel: Array, labels: Array) -> Array:
    Z, unit, residual = solved.parts(panel)
    variance, parts = sandwich.by_rows(unit, residual, 1 - solved.span.leverage(Z), solved.free)
    return np.array([unit @ residual, variance, parts.sum(axis=1), dots(parts, parts)])


def _block_sums(solved: _Solved, panel: Array, labels: Array) -> tuple[ByLabel, ByLabel, Array]:
    (_, unit, residual), (labels, codes) = solved.parts(panel), encode(labels, "blocks")
    sums = sandwich.block_sums(unit, np.broadcast_to(residual, unit.shape), codes)
    return ByLabel(labels, sums.T), ByLabel(labels, np.bincount(codes)), residual @ residual


def _overlap(solved: _Solved, heaviest: Array, panel: Array, labels: Array) -> Array:
    """The products of the unit columns with each target's vector, within its heaviest block."""
    Z, unit, _ = solved.parts(panel)
    return Z @ (unit * (labels == heaviest[:, None])).T


def _find_rows(chunks: Chunks, sample: Sample, options: Options) -> _Rows:
    fit, trust = fit_from_sample(chunks, sample, options, False)
    check_converged(fit.converged, "fit", 5)
    fit, X, trusted = fit.slim(), sample.rows.X, trust(sample.rows)
    sure = X[trusted].astype(float)
    center = np.median(sure, axis=0)  # about it, a column that is constant is exactly 0
    scale = np.where(np.asarray(fit.column_scale) > 0, np.asarray(fit.column_scale), 1.0)
    top_score = max(chunks.sum(functools.partial(_top_score, fit, trust)))
    cutoff = learn_cutoff(X, row_scores(fit, sample.rows), trusted, ~trusted, top_score)
    rows = _Rows(fit, trust, options.fit_intercept, sample.largest_weight, center, scale, cutoff)
    return rows._replace(size_limit=size_limit(rows.sizes(sure), slice(None)))


def _sandwich(
    chunks: Chunks, rows: _Rows, solved: _Solved
) -> tuple[Array, Array, Array, int | None]:
    """The residual along each target's vector, its variance and dof; and the number of blocks."""
    if not chunks.has_blocks:
        along, variance, total, squares = rows.total(chunks, _row_sums, solved).sums
        return along, variance, sandwich.freedom(total, squares), None
    by_block, sizes, rss = rows.total(chunks, _block_sums, solved).sums
    n_blocks, sums = sandwich.block_count(by_block.labels), by_block.values.T
    scores, shares, free = sums[0], sums[1], sizes.values.sum() - len(solved.length)
    overlap = rows.total(chunks, _overlap, solved, by_block.labels[shares.argmax(axis=1)]).sums
    shown = shares.max(axis=1) - solved.span.leverage(overlap)
    variance, parts = sandwich.clustered(sums, sizes.values, free, rss, shown)
    dof = sandwich.freedom(parts.sum(axis=1), dots(parts, parts))
    return scores.sum(axis=1), variance, dof, n_blocks


def regress_chunks(
    chunks: Chunks, sample: Sample, targets: Array, options: Options
) -> sandwich.Regression:
    """After those of `fit`, three passes; and a fourth with blocks."""
    rows = _find_rows(chunks, sample, options)
    products, weight, n_used, beyond = rows.total(chunks, _products)
    squares, means = products.diagonal()[:-1], products[-2, :-2] / weight
    length = np.sqrt(np.where(squares > 0, squares, 1.0))
    Z = square_root(products[:-1, :-1], squares).T / length[:, None]  # stands for the unit columns
    span = Span(Z, np.arange(len(Z)))
    basis, known = span.columns, ~dependent_columns(Z, span)[targets]
    place, inverse = basis.searchsorted(targets[known]), span.inverse_gram
    step, spread = inverse @ (products[basis, -1] / length[basis]), np.sqrt(inverse[place, place])
    solved = _Solved(
        span, length[basis], step, inverse[place] / spread[:, None], 1 - len(basis) / n_used
    )
    along, variance, dof, n_blocks = _sandwich(chunks, rows, solved)

    out = np.tile([[np.nan], [np.inf], [1.0]], len(targets))
    out[0, known] = step[place] + along * spread  # the second wins back what the products lost
    out[1, known] = (np.sqrt(variance) + ROUNDING) * spread * widening(beyond, n_used)
    out[2, known] = dof
    unit = rows.fit.score_scale / (rows.scale * length[:-1])[targets]
    deviation = np.sqrt(np.maximum(squares[:-1] / weight - means**2, 0.0))
    return sandwich.Regression(
        coef=rows.fit.coef[targets] + out[0] * unit,
        std_error=out[1] * unit,
        dof=out[2],
        column_scale=(deviation * rows.scale)[targets],
        n_rows=sum(chunks.sizes),
        n_used=n_used,
        n_blocks=n_blocks,
        selected=False,
    )
