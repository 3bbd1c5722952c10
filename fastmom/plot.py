"""Pictures of fits, with matplotlib. Each function draws on `ax`, or on a new figure's axes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from fastmom.api import validation
from fastmom.api.iterate import Iteration
from fastmom.api.path import Path
from fastmom.api.result import Fit
from fastmom.api.tables import column_label
from fastmom.jit import Array
from fastmom.solvers.solution import OUTLIER_CUTOFF

__all__ = ["convergence", "path", "residuals"]

KEPT_COLOR, FLAGGED_COLOR, FAINT_COLOR = "tab:blue", "tab:red", "0.75"
NAMED_CURVES = 10  # the colours of matplotlib's default cycle
FARTHEST = 1e100  # drawn points are clipped to this, or the axes' own arithmetic would overflow


def residuals(fit: Fit, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Residuals by row, in units of the noise, with the flagged rows marked.

    The rows may be new ones. The scale is linear inside the shaded band of unflagged rows and
    logarithmic outside it, so that wild rows leave the others readable.
    """
    _check_type(fit, Fit, "fit")
    scores, above = fit.outlier_scores(X, y), validation.vector(y, "y") > fit.predict(X)
    heights = np.minimum(scores, FARTHEST) * np.where(above, 1, -1)
    rows, flagged = np.arange(len(scores)), scores > OUTLIER_CUTOFF
    ax = _axes(ax)
    ax.set_yscale("symlog", linthresh=OUTLIER_CUTOFF, linscale=1.5)
    ax.axhspan(-OUTLIER_CUTOFF, OUTLIER_CUTOFF, color=KEPT_COLOR, alpha=0.08, linewidth=0)
    for chosen, marker, color, word in (
        (~flagged, ".", KEPT_COLOR, "not flagged"),
        (flagged, "x", FLAGGED_COLOR, "flagged"),
    ):
        label = f"{chosen.sum()} {word}"
        ax.plot(rows[chosen], heights[chosen], marker, color=color, markersize=5, label=label)
    ax.yaxis.set_major_locator(FixedLocator(_score_ticks(heights)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.locator_params("x", integer=True)
    ax.set(xlabel="row", ylabel="residual / noise scale")
    ax.legend(loc="best")
    return ax


def path(path_result: Path, ax: Axes | None = None) -> Axes:
    """Coefficients against the falling penalty. The first columns to enter get names."""
    _check_type(path_result, Path, "path_result")
    order = np.argsort(-path_result.alphas, kind="stable")
    alphas, coefs = path_result.alphas[order], path_result.coefs[order]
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
    ax.set(xlabel="penalty α", ylabel="coefficient")
    if curves:
        _literal_legend(ax, curves, labels)
    return ax


def convergence(iterations: Iterable[Iteration], ax: Axes | None = None) -> Axes:
    """The objective and σ at each of `iterate`'s states, which may come as the generator itself."""
    trace = []
    for state in iterations:
        _check_type(state, Iteration, "each of iterations")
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


def _check_type(value: Any, kind: type, name: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a fastmom.{kind.__name__}, got {type(value).__name__}")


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


def _literal_legend(ax: Axes, curves: list[Artist], labels: list[str]) -> None:
    """matplotlib would drop a label that starts with "_", and read "$…$" as a formula."""
    legend = ax.legend(curves, ["?"] * len(curves), loc="best", ncols=2, fontsize="small")
    for text, label in zip(legend.get_texts(), labels):
        text.set(text=label, parse_math=False, usetex=False)
