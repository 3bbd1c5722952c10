"""`diagnose` against planted faults and the hat matrix."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fastmom
from asv_benchmarks.benchmarks import coverage
from tests.problems import LAYOUTS

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("correlation", [0.0, 0.9])
@pytest.mark.parametrize("size", [8.0, 1e6, 1e300])
def test_it_names_the_wild_cell(correlation, size):
    X, y, cells = coverage.wild_cells(correlation, size, seed=0)
    found = fastmom.diagnose(fastmom.fit(X[len(cells) :], y[len(cells) :]), X, y)
    assert np.mean(found.column[: len(cells)] == cells) >= 0.95
    assert set(found.cause[found.column == 2]) == {"x2"}
    assert np.mean(found.cause[len(cells) :] == "") > 0.98
    assert np.isfinite(found.leverage).all()


@pytest.mark.parametrize("store", LAYOUTS)
def test_score_leverage_and_use(store):
    X, y, _ = coverage.wild_cells(0.5, 20.0, seed=1)
    fit = fastmom.fit(X, y)
    found = fastmom.diagnose(fit, LAYOUTS[store](X), y)
    np.testing.assert_allclose(found.score, (y - X @ fit.coef - fit.intercept) / fit.score_scale)
    np.testing.assert_array_equal(found.used, fit.trusted)
    model = sm.OLS(y[fit.trusted], sm.add_constant(X[fit.trusted][:, fit.support])).fit()
    np.testing.assert_allclose(found.leverage[found.used], model.get_influence().hat_matrix_diag)


def test_a_rare_level_is_not_blamed_for_a_wild_response():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=2000), np.arange(2000) < 8])
    y = X @ [1, 30] + rng.uniform(-1, 1, 2000)
    fit = fastmom.fit(X, y)
    y[0] -= 10
    assert fastmom.diagnose(fit, X, y).cause[0] == "y"


def test_an_odd_cell_that_does_not_explain_the_misfit_is_not_blamed():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2))
    X[0, 1] = 100
    y = X @ [1, 0.02] + rng.uniform(-1, 1, 500)
    y[0] -= 20
    assert fastmom.diagnose(fastmom.fit(X, y, keep=[1]), X, y).cause[0] == "y"


def test_a_frame_keeps_its_index_and_names():
    X, y, cells = coverage.wild_cells(0.5, 20.0, seed=2)
    frame = pd.DataFrame(X, [f"site {i}" for i in range(len(y))]).add_prefix("c")
    y = pd.Series(y, frame.index)
    found = fastmom.diagnose(fastmom.fit(frame, y), frame, y)
    assert found.to_frame().index.equals(frame.index)
    expected = [f"c{j}" if j >= 0 else "y" for j in cells]
    assert list(found.to_frame()["cause"][: len(cells)]) == expected
    assert found.summary().splitlines()[2].split()[1] == str(abs(found.score).argmax())


def test_new_rows_are_judged_but_not_used():
    X, y, cells = coverage.wild_cells(0.5, 20.0, seed=3)
    fit = fastmom.fit(X[200:], y[200:])
    found = fastmom.diagnose(fit, X[:200], y[:200])
    assert not found.used.any()
    assert list(found.column[: len(cells)]) == list(cells)
    with pytest.raises(ValueError, match="too few to judge"):
        fastmom.diagnose(fit, X[:3], y[:3])


def test_an_empty_model_and_an_exact_one_blame_the_right_cell():
    X = np.random.default_rng(0).normal(size=(100, 4))
    for y, expected in (np.ones(100), ["y", ""]), (X[:, 0] - X[:, 1], ["y", "x1"]):
        wild = X.copy()
        y[0], wild[1, 1] = 50, 50
        assert list(fastmom.diagnose(fastmom.fit(wild, y), wild, y).cause[:2]) == expected


def test_bad_arguments_are_named():
    X, y, _ = coverage.wild_cells(0.0, 20.0, seed=0)
    with pytest.raises(TypeError, match="fit must be"):
        fastmom.diagnose(X, X, y)
    with pytest.raises(ValueError, match="y must have length"):
        fastmom.diagnose(fastmom.fit(X, y), X, y[1:])


@pytest.mark.parametrize("store", ["C", "csr"])
def test_a_fitted_row_of_no_weight_may_hold_nan(store):
    X, y, _ = coverage.wild_cells(0.0, 8.0, seed=0)
    want = fastmom.diagnose(fastmom.fit(X[3:], y[3:]), X[3:], y[3:])
    y[0], X[1, 2], X[2, 4] = np.nan, np.nan, -np.inf
    fit = fastmom.fit(X, y, sample_weight=np.arange(len(y)) >= 3)
    found = fastmom.diagnose(fit, LAYOUTS[store](X), y)
    assert list(found.cause) == ["y", "x2", "x4", *want.cause] and not found.used[:3].any()
    np.testing.assert_allclose(found.leverage[3:], want.leverage)
    with pytest.raises(ValueError, match="X contains NaN"):
        fastmom.diagnose(fit, LAYOUTS[store](X[1:]), y[1:])
