"""The pictures show the numbers that they were given."""

import dataclasses
import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.figure import Figure

import fastmom
from fastmom import plot

pytestmark = pytest.mark.filterwarnings("error")
pyplot.switch_backend("agg")

RNG = np.random.default_rng(0)
X = RNG.standard_normal((100, 15))
CLEAN = X[:, :3] @ [1, 3, -2] + RNG.uniform(-0.3, 0.3, 100)
Y = CLEAN + np.r_[50, -80, 1e300, np.zeros(97)]
DRAW = {
    "residuals": lambda **ax: plot.residuals(fastmom.fit(X, Y), X, Y, **ax),
    "intervals": lambda **ax: plot.intervals(fastmom.infer(X, Y), **ax),
    "path": lambda **ax: plot.path(fastmom.path(X, CLEAN), **ax),
    "convergence": lambda **ax: plot.convergence(fastmom.iterate(X, Y, sparsity=3), **ax),
}


@pytest.fixture
def ax():
    """Axes that pyplot does not know of. They must render once the test has drawn on them."""
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="svg")


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", DRAW)
def test_given_axes_are_returned_and_pyplot_is_left_alone(name, ax):
    before = pyplot.get_fignums(), dict(pyplot.rcParams)
    assert DRAW[name](ax=ax) is ax
    assert ax.lines
    assert (pyplot.get_fignums(), dict(pyplot.rcParams)) == before


@pytest.mark.parametrize("name", DRAW)
def test_without_axes_there_is_a_new_figure(name):
    before = pyplot.get_fignums()
    figure = DRAW[name]().figure
    assert pyplot.get_fignums() == [*before, figure.number]
    pyplot.close(figure)


def test_residuals_mark_the_flagged_rows(ax):
    fit = fastmom.fit(X, Y)
    kept, flagged = plot.residuals(fit, X, Y, ax).lines
    assert list(flagged.get_xdata()) == list(np.flatnonzero(fit.outliers)) == [0, 1, 2]
    assert list(np.sign(flagged.get_ydata())) == [1, -1, 1]
    np.testing.assert_allclose(kept.get_ydata(), (Y - fit.predict(X))[3:] / fit.score_scale)
    assert legend_of(ax) == ["97 not flagged", "3 flagged"]


def test_residuals_of_new_rows(ax):
    plot.residuals(fastmom.fit(X, CLEAN), X[1:9], Y[1:9], ax)
    assert list(ax.lines[1].get_xdata()) == [0, 1]


def test_residuals_of_an_exact_fit(ax):
    plot.residuals(fastmom.fit(X, np.ones(100)), X, np.ones(100), ax)
    assert legend_of(ax) == ["100 not flagged", "0 flagged"]


@pytest.mark.parametrize("store", [pd.DataFrame, scipy.sparse.coo_array])
@pytest.mark.parametrize("against", ["fitted", 1, -14])
def test_residuals_against_the_prediction_or_a_column(store, against, ax):
    wild = X.copy()
    wild[3, 1] = 1e6
    fit = fastmom.fit(wild, Y)
    kept, flagged, far = plot.residuals(fit, store(wild), Y, ax, against=against).lines
    across = fit.predict(wild) if against == "fitted" else wild[:, 1]
    np.testing.assert_allclose(kept.get_xdata(), across[4:])
    np.testing.assert_allclose(flagged.get_xdata(), across[:3])
    assert far.get_marker() == ">" and ax.get_xlim()[1] < 3 * across[4:].max()
    assert legend_of(ax) == ["96 not flagged", "4 flagged"]


@pytest.mark.parametrize("size", [(6.4, 4.8), (3.5, 2), (12, 9)])
@pytest.mark.parametrize("y", [CLEAN, Y])
def test_the_legend_of_the_residuals_covers_no_point(size, y):
    ax = Figure(size, layout="constrained").subplots()
    plot.residuals(fastmom.fit(X, y), X, y, ax).set_title("a title takes room")
    ax.figure.draw_without_rendering()
    points = ax.transData.transform(np.vstack([line.get_xydata() for line in ax.lines]))
    assert points[:, 1].max() < ax.get_legend().get_window_extent().y0


def test_intervals_are_drawn_per_standard_deviation(ax):
    found = fastmom.infer(np.column_stack([X * 1000, np.ones(100)]), CLEAN, [1, 5, 15])
    plot.intervals(found, ax)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0].T
    scale = 1000 * X[:, [1, 5]].std(axis=0)
    np.testing.assert_allclose(ends, [found.low[:2] * scale, found.high[:2] * scale])
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["x1", "x5", "x15 (unbounded)"]


@pytest.mark.parametrize("keywords", [{}, {"penalty_factor": np.arange(15)}, {"alphas": [0.1]}])
def test_a_path_records_the_column_scales(keywords):
    units = np.geomspace(1e-3, 1e3, 15)
    scale = fastmom.path(X * units, CLEAN, **keywords).column_scale
    np.testing.assert_allclose(scale, units * X.std(axis=0))


def test_path_names_columns_as_they_enter_and_draws_the_rest(ax):
    result = fastmom.path(X, CLEAN, alphas=[0.0, 2.5, 1.5, 0.5])
    plot.path(result, ax)
    assert legend_of(ax)[:3] == ["x1", "x2", "x0"]
    assert legend_of(ax)[10:] == ["5 more"]
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), [2.5, 1.5, 0.5, 0.0])
    effects = result.coefs * X.std(axis=0)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), effects[[1, 2, 3, 0], 1])
    drawn = np.concatenate([line.get_ydata() for line in ax.lines])
    np.testing.assert_allclose(np.sort(drawn[~np.isnan(drawn)]), np.sort(effects, None))


@pytest.mark.parametrize("alphas", [[0.0], [0.1], [1e6, 1e5]])
def test_degenerate_paths(alphas, ax):
    result = fastmom.path(X[:, :3], CLEAN, alphas)
    assert len(plot.path(result, ax).lines) == result.coefs.any(axis=0).sum()


def test_column_names_stay_text(ax):
    names = ["_hidden", r"$\nosuchcommand$", "from $5 to $9"]
    plot.path(fastmom.path(pd.DataFrame(X[:, :3], columns=names), CLEAN), ax)
    assert sorted(legend_of(ax)) == sorted(names)
    assert not any(text.get_parse_math() for text in ax.get_legend().get_texts())


def test_convergence_follows_the_states(ax):
    states = list(fastmom.iterate(X, Y, sparsity=3, max_iter=5))
    objective, sigma = plot.convergence(states, ax).lines
    assert objective.get_xydata().tolist() == [[s.n_iter, s.objective] for s in states]
    assert list(sigma.get_ydata()) == [s.sigma for s in states]
    assert "not converged" in ax.get_xlabel()


def test_convergence_with_no_noise(ax):
    assert plot.convergence(fastmom.iterate(X, np.ones(100), sparsity=3), ax).lines


def test_wrong_arguments_are_named_before_a_figure_opens():
    fit, before = fastmom.fit(X, Y), pyplot.get_fignums()
    with pytest.raises(TypeError, match="fit must be"):
        plot.residuals(dataclasses.asdict(fit), X, Y)
    with pytest.raises(ValueError, match="y must have length 100"):
        plot.residuals(fit, X, Y[1:])
    with pytest.raises(ValueError, match="against names the column 'age'"):
        plot.residuals(fit, X, Y, against="age")
    with pytest.raises(TypeError, match="inference must be"):
        plot.intervals(fit)
    with pytest.raises(TypeError, match="path_result must be"):
        plot.path(fit)
    with pytest.raises(ValueError, match="iterations is empty"):
        plot.convergence([])
    assert pyplot.get_fignums() == before
