"""Each column's least-squares coefficient beside its controls, with a sandwich error."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from fastmom.inference.columns import batches, dots
from fastmom.inference.selection import (
    Partials,
    candidates,
    select_controls,
    strong_columns,
    weak_effects,
)
from fastmom.inference.span import DEPENDENT, Span, dependent_columns
from fastmom.jit import Array
from fastmom.solvers.solution import ROUNDING

# Every column is a control while this share of the rows remains as degrees of freedom, since many
# weak effects bias selection. A panel of two periods leaves half, less period dummies and bad rows.
# Below this share least squares has next to no power.
MIN_FREE = 0.4
# HC3 overstates a variance by the inverse of that share. The excess is held to this factor.
MAX_EXCESS = 1.25
# The most columns whose whole Gram matrix (32 MB) is factored.
MAX_GRAM = 2048
# A block whose residuals keep less than this share of its noise cannot show that noise.
MIN_VISIBLE = 0.1


class Regression(NamedTuple):
    """The fields of an `Inference` from which the others follow."""

    coef: Array
    std_error: Array
    dof: Array
    column_scale: Array
    n_rows: int
    n_used: int
    n_blocks: int | None
    selected: bool


def estimate(
    Z: Any,
    y: Array,
    targets: Array,
    support: Array,
    forced: Array,
    n_rows: float,
    blocks: Array | None,
) -> tuple[Array, Array, Array, bool]:
    """Each target's coefficient, error and dof, and whether any column of Z was no control.

    `support` holds the columns that may predict y, and `forced` those that always are controls.
    `n_rows` is the effective number of rows, and `blocks` has a label from 0 for each row.
    """
    d, n = Z.shape
    dependent, others = np.zeros(d, np.bool_), None
    if d <= min(n, MAX_GRAM):
        span = Span(Z, np.arange(d))
        dependent = dependent_columns(Z, span)
    if d > min(n, MAX_GRAM) or n - len(span.columns) < MIN_FREE * n:
        span = Span(Z, strong_columns(Z, y, support, forced, n_rows))
        others = candidates(Z, span)
    coef = np.zeros(d) if others is None else weak_effects(Z, y, span, n_rows)
    # The Lasso absorbs a share of any effect or noise: one degree of freedom for each column.
    free = max(n_rows - len(span.columns), 1.0)
    inflation = free / max(free - np.count_nonzero(coef), 1.0)
    residual = (y - coef @ Z)[None]
    for _ in range(2):  # the second pass wins back the digits that the Gram matrix lost
        [step], residual = span.regress(residual)
        coef[span.columns] += step
    leverage, out = span.leverage(span.vectors), np.empty((3, len(targets)))
    for part in batches(len(targets), max(n, d)):
        partials = Partials(Z, span, targets[part])
        if others is not None and len(others.columns):
            select_controls(partials, others, n_rows)
        out[:, part] = _sandwich(partials, residual[0], leverage, blocks, dependent[targets[part]])
    selected = others is not None and bool((others.room > DEPENDENT).any())
    return coef[targets] + inflation * out[0], inflation * out[1], out[2], selected


def _sandwich(
    partials: Partials, residual: Array, leverage: Array, blocks: Array | None, dependent: Array
) -> tuple[Array, Array, Array]:
    """From the span's residual and leverages: each coefficient's change, its error and its dof."""
    square = dots(partials.vectors, partials.vectors)
    dependent = dependent | (square <= DEPENDENT)
    length = np.sqrt(np.where(dependent, 1.0, square))
    unit = partials.vectors / length[:, None]
    along = unit @ residual
    residuals = residual - along[:, None] * unit
    slack = 1 - leverage + partials.own**2 - unit**2  # 1 − h in each target's own regression
    for active, units in partials.added:
        residuals[active] -= units * (units @ residual)[:, None]
        slack[active] -= units**2
    if blocks is None:
        variance, parts = by_rows(
            unit, residuals, slack, 1 - len(partials.span.columns) / len(residual)
        )
    else:
        variance, parts = _by_blocks(unit, residuals, slack, blocks, partials)
    error = np.where(dependent, np.inf, np.sqrt(variance) + ROUNDING) / length
    dof = freedom(parts.sum(axis=1), dots(parts, parts))
    return np.where(dependent, np.nan, along / length), error, dof


def by_rows(unit: Array, residuals: Array, slack: Array, free: float) -> tuple[Array, Array]:
    """The HC3 variance, and each row's expected part in it.

    If only a small share `free` of the rows remain as degrees of freedom, it moves towards HC2.
    """
    parts, exact = unit**2, slack < np.sqrt(DEPENDENT)  # such a row is fitted whatever its noise
    divisor = slack * np.minimum(slack / min(MAX_EXCESS * max(free, MIN_FREE), 1.0), 1.0)
    scores = unit * residuals / np.sqrt(np.where(exact, np.inf, divisor))
    return np.where(
        (parts * exact).sum(axis=1) > np.sqrt(DEPENDENT), np.inf, dots(scores, scores)
    ), parts


def _by_blocks(
    unit: Array, residuals: Array, slack: Array, blocks: Array, partials: Partials
) -> tuple[Array, Array]:
    _, shares, *_ = sums = block_sums(unit, residuals, blocks)
    heaviest = unit * (blocks == shares.argmax(axis=1)[:, None])
    seen = partials.residuals(heaviest, np.arange(len(unit)))
    shown = dots(seen, seen) - shares.max(axis=1) ** 2
    return clustered(
        sums, np.bincount(blocks), slack.sum(axis=1), dots(residuals, residuals), shown
    )


def block_sums(unit: Array, residuals: Array, blocks: Array) -> Array:
    """By target and block: the sums of unit·residual, unit², the residual and the unit vector."""
    member = scipy.sparse.csr_array((np.ones(len(blocks)), (np.arange(len(blocks)), blocks)))
    return np.array(
        [(unit * residuals) @ member, unit**2 @ member, residuals @ member, unit @ member]
    )


def clustered(
    sums: Array, sizes: Array, free: Any, rss: Array, shown: Array
) -> tuple[Array, Array]:
    """The clustered variance, and each block's expected part in it under equicorrelated noise.

    The residuals have `free` degrees of freedom. `shown` is what they keep of the heaviest block's
    share of the variance.
    """
    (scores, shares, totals, means), n = sums, sizes.sum()
    correction = len(sizes) / (len(sizes) - 1) * (n - 1) / np.maximum(free, 1.0)
    excess = dots(totals, totals) / np.maximum(rss, ROUNDING**2) - 1
    correlation = np.clip(excess * n / max(sizes @ sizes - n, 1), 0, 1)[:, None]
    parts = (1 - correlation) * shares + correlation * means**2
    visible = shown > MIN_VISIBLE * shares.max(axis=1)
    return np.where(visible, correction * dots(scores, scores), np.inf), parts


def freedom(total: Array, squares: Array) -> Array:
    """Satterthwaite's count of a variance's parts, less one: m if m rows or blocks carry it."""
    return np.maximum(total**2 / np.maximum(squares, DEPENDENT) - 1, 1.0)


def block_count(labels: Array) -> int:
    if len(labels) < 2:
        raise ValueError("blocks must have at least 2 labels among the rows used, got 1")
    return len(labels)
