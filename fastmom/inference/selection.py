"""Double selection: a column's controls are those that predict y, and those that predict it."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from fastmom.api.convex import sqrt_lasso
from fastmom.inference.columns import dense, dots
from fastmom.inference.span import DEPENDENT, Span
from fastmom.jit import Array

# The false discovery rate among the columns fitted in full. Each one chosen by chance raises every
# t by about log(d)/n of itself, which no error accounts for. See calibration/inference.py.
STRONG_RATE = 0.03
# The Lasso lets chance columns in up to about this share of the rows; from the same script.
CHANCE_SHARE = 0.05
# Bounds the time and memory for one column. Few sparse designs need a third as many.
MAX_STEPS = 32
# A control must explain this share of what is left of its column. Below it, an effect that the
# Lasso missed (t under 3) shifts the estimate by under a third of a standard error.
MIN_GAIN = 0.01


def strong_columns(Z: Any, y: Array, chosen: Array, forced: Array, n_rows: float) -> Array:
    """Drop the weakest of `chosen` until the rest pass Benjamini and Hochberg's test among all."""
    span = Span(Z, np.union1d(chosen, forced))
    [coef], [residual] = span.regress(y[None])
    inverse, rss = span.inverse_gram.copy(), residual @ residual
    free = np.flatnonzero(~np.isin(span.columns, forced))
    while len(free):
        loss = coef[free] ** 2 / inverse[free, free]
        dof = max(n_rows - len(free) - len(forced), 1.0)
        t = scipy.special.stdtrit(dof, STRONG_RATE * len(free) / Z.shape[0] / 2)
        if loss.min() * dof > t**2 * max(rss, DEPENDENT):
            break
        j, free = free[loss.argmin()], np.delete(free, loss.argmin())
        pivot = inverse[j] / inverse[j, j]
        rss, coef = rss + loss.min(), coef - coef[j] * pivot
        inverse -= np.outer(inverse[j], pivot)
    return np.union1d(span.columns[free], forced)


def weak_effects(Z: Any, y: Array, span: Span, n_rows: float) -> Array:
    """Lasso coefficients of the columns outside `span`, which is not penalised."""
    (d, n), [residual] = Z.shape, span.regress(y[None])[1]
    if residual @ residual <= DEPENDENT**2:
        return np.zeros(d)
    factor = np.ones(d)
    factor[span.columns] = 0.0
    t = -scipy.special.ndtri(CHANCE_SHARE * min(n_rows / d, 1.0) / 2)
    alpha = t / math.sqrt(n * n_rows)
    return (
        factor * sqrt_lasso(Z.T, residual, alpha, penalty_factor=factor, fit_intercept=False).coef
    )


class Partials:
    """A batch of target columns, each less its fit on its own controls.

    These start as the `span` without the target. `add` gives some targets one more.
    """

    def __init__(self, Z: Any, span: Span, targets: Array) -> None:
        self.span, self.targets, self.own = span, targets, span.own_directions(targets)
        self.added: list[tuple[Array, Array]] = []  # targets' positions, and unit vectors
        self.vectors = self.residuals(dense(Z[targets]), np.arange(len(targets)))

    def residuals(self, vectors: Array, active: Array) -> Array:
        """Each vector less its fit on the controls of the target at that position of `active`."""
        own = self.own[active]
        vectors = self.span.regress(vectors)[1] + own * dots(own, vectors)[:, None]
        for positions, units in self.added:
            mine, theirs = np.isin(active, positions), np.isin(positions, active)
            units = units[theirs]
            vectors[mine] -= units * dots(units, vectors[mine])[:, None]
        return vectors

    def add(self, controls: Array, active: Array) -> tuple[Array, Array]:
        """Returns the unit vectors that the controls add, and the targets' lengths along them."""
        units = self.residuals(controls, active)
        units /= np.sqrt(dots(units, units))[:, None]
        along = dots(units, self.vectors[active])
        self.vectors[active] -= along[:, None] * units
        self.added.append((active, units))
        return units, along


class Candidates(NamedTuple):
    """The columns outside a span."""

    columns: Array
    vectors: Any
    room: Array  # the share of each one's square that the span leaves


def candidates(Z: Any, span: Span) -> Candidates:
    columns = np.setdiff1d(np.arange(Z.shape[0]), span.columns)
    vectors = Z[columns]
    room = (vectors * vectors).sum(axis=1) - span.leverage(span.vectors @ vectors.T)
    return Candidates(columns, vectors, room)


def select_controls(partials: Partials, others: Candidates, n_rows: float) -> None:
    """Forward selection for all targets at once, while the best t² is above 2·log(d)."""
    threshold = 2 * math.log(len(others.columns) + len(partials.span.columns))
    active, dof = np.arange(len(partials.targets)), n_rows - len(partials.span.columns)
    covariance = partials.vectors @ others.vectors.T
    room = np.where(partials.targets[:, None] == others.columns, 0.0, others.room)
    inside = partials.own.any(axis=1)
    room[inside] += (partials.own[inside] @ others.vectors.T) ** 2
    for step in range(min(MAX_STEPS, int(dof / 2))):
        room[room <= DEPENDENT] = np.inf
        gain = covariance**2 / room
        best, left = gain.argmax(axis=1), dots(partials.vectors, partials.vectors)[active]
        gain = gain[np.arange(len(best)), best]
        enters = (gain * (dof - step) > threshold * (left - gain)) & (left > DEPENDENT)
        enters &= gain > MIN_GAIN * left
        if not enters.any():
            break
        active, covariance, room = active[enters], covariance[enters], room[enters]
        units, along = partials.add(dense(others.vectors[best[enters]]), active)
        overlap = units @ others.vectors.T
        covariance -= along[:, None] * overlap
        room -= overlap**2
