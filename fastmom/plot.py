"""Pictures of fits, with matplotlib. Each function draws on `ax`, or on a new figure's axes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from fastmom.api import validation
from fastmom.api.column_choice import column_indices
from fastmom.api.data import matrix
from fastmom.api.frames import column_names
from fastmom.api.iterate import Iteration
from fastmom.api.path import Path
from fastmom.api.result import Fit, signed_scores
from fastmom.api.tables import SUMMARY_ROWS, column_label
from fastmom.inference.columns import dense
from fastmom.inference.infer import Inference
from fastmom.jit import Array
from fastmom.solvers.solution import OUTLIER_CUTOFF

__all__ = ["convergence", "intervals", "path", "residuals"]

KEPT_COLOR, FLAGGED_COLOR, FAINT_COLOR = "tab:blue", "tab:red", "0.75"
NAMED_CURVES = 10  # the colours of matplotlib's default cycle
FARTHEST = 1e100  # drawn points are clipped to this, or the axes' own arithmetic would overflow
LEGEND_ROOM = 1.3  # in legend heights: a layout may yet shrink the axes
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # for a caller's own text
STANDARDIZED = "effect of one s.d. of the column"


def residuals(fit: Fit, X: Any, y: Any, ax: Axes | None = None, *, against: Any = None) -> Axes:
    """Residuals in units of the noise, with the flagged rows marked. The rows may be new ones.

    `against` is None for the row number, "fitted" for the prediction, or a column's index or name.
    Wild rows leave the others readable: the scale is logarithmic outside the shaded band, and a
    flagged row that lies far to one side is drawn as an arrow at that edge.
    """
    validation.instance(fit, Fit, "fit")
    heights = np.clip(signed_scores(fit, X, y), -FARTHEST, FARTHEST)
    flagged, (across, xlabel) = abs(heights) > OUTLIER_CUTOFF, _abscissa(fit, X, against)
    across = shown = np.clip(np.nan_to_num(across), -FARTHEST, FARTHEST)
    if against is not None and not flagged.all() and (spread := np.ptp(across[~flagged])):
        shown = np.clip(
            across, across[~flagged].min() - spread / 4, across[~flagged].max() + spread / 4
        )
    ax = _axes(ax)
    ax.set_yscale("symlog", linthresh=OUTLIER_CUTOFF, linscale=1.5)
    ax.axhspan(-OUTLIER_CUTOFF, OUTLIER_CUTOFF, color=KEPT_COLOR, alpha=0.08, linewidth=0)
    points = [
        ax.plot(shown[chosen], heights[chosen], marker, color=color, markersize=5)[0]
        for chosen, marker, color in (
            (~flagged, ".", KEPT_COLOR),
            (flagged & (across == shown), "x", FLAGGED_COLOR),
            (across < shown, "<", FLAGGED_COLOR),
            (across > shown, ">", FLAGGED_COLOR),
        )
        if marker in ".x" or chosen.any()
    ]
    ax.yaxis.set_major_locator(FixedLocator(_score_ticks(heights)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.locator_params("x", integer=against is None)
    ax.set_xlabel(xlabel, **LITERAL)
    ax.set_ylabel("residual / noise scale")
    _legend_above(ax, points[:2], [f"{(~flagged).sum()} not flagged", f"{flagged.sum()} flagged"])
    return ax


def intervals(inference: Inference, ax: Axes | None = None, *, standardize: bool = True) -> Axes:
    """The 20 intervals with the least p-values. A filled marker means that 0 is outside.

    With `standardize` they are per standard deviation of the column, so that they can be compared.
    """
    validation.instance(inference, Inference, "inference")
    shown = inference.strongest(SUMMARY_ROWS)
    unit = inference.column_scale[shown] if validation.flag(standardize, "standardize") else 1.0
    coef, low, high = (v[shown] * unit for v in (inference.coef, inference.low, inference.high))
    rows, finite, clear = np.arange(len(shown)), np.isfinite(low), (low > 0) | (high < 0)
    ax = _axes(ax)
    ax.axvline(0, color=FAINT_COLOR, linewidth=1)
    ax.hlines(rows[finite], low[finite], high[finite], color=KEPT_COLOR)
    for chosen, face in (clear, KEPT_COLOR), (finite & ~clear, "white"):
        ax.plot(coef[chosen], rows[chosen], "o", color=KEPT_COLOR, mfc=face, markersize=5)
    for row in rows[~finite]:
        ax.axhline(row, color=FAINT_COLOR, linestyle=":")
    labels = [inference.names[k] + ("" if ok else " (unbounded)") for k, ok in zip(shown, finite)]
    ax.set_yticks(rows, labels, **LITERAL)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    ax.locator_params("x", nbins=6)
    what = STANDARDIZED if standardize else "coefficient"
    ax.set_xlabel(f"{what}, with {100 * inference.level:g}% interval")
    if len(shown) < len(inference.columns):
        ax.set_ylabel(f"the {len(shown)} clearest of {len(inference.columns)} columns")
    return ax


def path(path_result: Path, ax: Axes | None = None) -> Axes:
    """Standardised coefficients against the falling penalty. The first to enter get names."""
    validation.instance(path_result, Path, "path_result")
    order = np.argsort(-path_result.alphas, kind="stable")
    alphas, coefs = path_result.alphas[order], path_result.coefs[order]
    ylabel = "coefficient"
    if path_result.column_scale is not None:  # 0.1.0 stored none
        coefs, ylabel = coefs * path_result.column_scale, STANDARDIZED
    used = np.flatnonzero(coefs.any(axis=0))
    used = used[np.argsort((coefs[:, used] != 0).argmax(axis=0), kind="stable")]
    named, others = used[:NAMED_CURVES], used[NAMED_CURVES:]
    ax = _axes(ax)
    if alphas[-1] > 0:
        ax.set_xscale("log")
    elif alphas[0] > 0:  # a logarithmic axis has no place for α = 0
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0][-1])
    marker = "o" if len(alphas) == 1 else ""
    curves: list[Artist] = [ax.plot(alphas, coefs[:, j], marker=marker)[0] for j in named]
    labels = [column_label(path_result.feature_names, j) for j in named]
    if len(others):  # as one line with gaps, which stays quick with thousands of columns
        across = np.tile(np.append(alphas, np.nan), len(others))
        up = np.vstack([coefs[:, others], np.full(len(others), np.nan)]).T.ravel()
        curves += ax.plot(across, up, marker=marker, color=FAINT_COLOR, linewidth=0.7, zorder=1)
        labels.append(f"{len(others)} more")
    ax.xaxis.set_inverted(True)
    ax.set(xlabel="penalty α", ylabel=ylabel)
    if curves:
        _legend_above(ax, curves, labels)
    return ax


def convergence(iterations: Iterable[Iteration], ax: Axes | None = None) -> Axes:
    """The objective and σ at each of `iterate`'s states, which may come as the generator itself."""
    trace = []
    for state in iterations:
        validation.instance(state, Iteration, "each of iterations")
        trace.append((state.n_iter, state.objective, state.sigma))
    if not trace:
        raise ValueError("iterations is empty; a generator can be read only once")
    steps, objectives, sigmas = np.array(trace).T
    ax = _axes(ax)
    if 0 < 10 * sigmas.min() < sigmas.max():  # less than a decade reads better on a linear scale
        ax.set_yscale("log")
    marker = "o" if len(steps) == 1 else ""
    ax.plot(steps, objectives, marker=marker, label="objective")
    ax.plot(steps, sigmas, marker=marker, label="σ")
    ax.locator_params("x", integer=True)
    ax.set_xlabel("iteration" if state.converged else "iteration (not converged)")
    ax.legend(loc="best")
    return ax


def _abscissa(fit: Fit, X: Any, against: Any) -> tuple[Array, str]:
    if isinstance(against, str) and against == "fitted":
        return fit.predict(X), "fitted value"
    names, X = column_names(X) or fit.feature_names, matrix(X)
    if against is None:
        return np.arange(X.shape[0]), "row"
    chosen = column_indices(against, "against", X.shape[1], names)
    if len(chosen) != 1:
        raise ValueError(f"against must be one column, got {len(chosen)}")
    values = dense((X if isinstance(X, np.ndarray) else X.tocsc())[:, chosen])
    return values.ravel().astype(float), column_label(names, chosen[0])


def _legend_above(ax: Axes, artists: Sequence[Artist], labels: list[str]) -> None:
    """A legend in a strip that is added to the top of the axes, where it covers nothing."""
    # matplotlib would drop a label that starts with "_", and read "$…$" as a formula.
    legend = ax.legend(artists, ["?"] * len(labels), loc="upper center", ncols=2, fontsize="small")
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=label, **LITERAL)
    strip = min(
        LEGEND_ROOM * (1 - (legend.get_window_extent().y0 - ax.bbox.y0) / ax.bbox.height), 0.5
    )
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(np.array(ax.get_ylim()))
    ax.set_ylim(*scale.inverted().transform([bottom, bottom + (top - bottom) / (1 - strip)]))


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only now: a caller with its own axes may have no use for it

    return pyplot.subplots(layout="constrained")[1]


def _score_ticks(heights: Array) -> list[float]:
    """0, the cut-off, and up to four powers of ten on each side."""
    decades = int(np.log10(max(abs(heights).max(), 1.0)))
    stride = decades // 5 + 1
    positive = [OUTLIER_CUTOFF, *10.0 ** np.arange(stride, decades + 2, stride)]
    return sorted([0.0, *positive, *(-tick for tick in positive)])
