"""What a `Fit` says of itself, and how it is stored."""

import dataclasses
import pickle

import numpy as np
import pytest
from sklearn.metrics import r2_score

import fastmom
from asv_benchmarks.benchmarks import coverage


def problem(n=300, d=30, n_effects=3, seed=0):
    """The first tenth of the responses are wild."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    y = X[:, :n_effects] @ np.arange(1.0, n_effects + 1) + rng.uniform(-1, 1, n)
    y[: n // 10] += 1000
    return X, y


def labels(summary):
    return [line.split()[0] for line in summary.splitlines() if line.startswith("  x")]


def test_summary_reports_rows_left_out_though_not_flagged():
    fit = fastmom.fit(*problem())
    fit = dataclasses.replace(fit, trusted=np.isin(np.arange(300), range(30, 299)))
    assert "269 of 300 rows used, 31 left out, 30 flagged" in repr(fit)
    assert fit.summary().endswith("18, 19 and 11 more")
    listed = fit.summary(full=True).split("rows left out: ")[1]
    assert list(map(int, listed.split(","))) == [*range(30), 299]


def test_summary_can_list_every_coefficient():
    X, y = problem(n_effects=25)
    fit, effects = fastmom.fit(X, y), np.arange(1, 26) * X[30:, :25].std(axis=0)
    assert labels(fit.summary()) == [f"x{j}" for j in np.argsort(-effects)[:20]]
    assert f"and {len(fit.support) - 20} more" in fit.summary()
    assert sorted(labels(fit.summary(full=True))) == sorted(f"x{j}" for j in fit.support)


@pytest.mark.parametrize("estimator", [fastmom.fit, fastmom.sqrt_lasso])
def test_the_ranking_does_not_depend_on_units(estimator):
    X, y = problem()
    X[:, :3] *= [1e-6, 1.0, 1e6]
    assert labels(estimator(X[30:], y[30:]).summary())[:3] == ["x2", "x1", "x0"]


@pytest.mark.parametrize("weighted", [False, True])
def test_r_squared_and_column_scales_are_those_of_the_rows_used(weighted):
    X, y = problem()
    weights = np.arange(300.0) % 4 if weighted else np.ones(300)
    fit = fastmom.fit(X, y, sample_weight=weights if weighted else None)
    X, y, weights = X[fit.trusted], y[fit.trusted], weights[fit.trusted]
    assert fit.r_squared == pytest.approx(r2_score(y, fit.predict(X), sample_weight=weights))
    np.testing.assert_allclose(
        fit.column_scale**2, np.cov(X.T, aweights=weights, ddof=0).diagonal()
    )
    assert f"robust R² {fit.r_squared:.3f}" in fit.summary()


@pytest.mark.parametrize(("n", "d"), [(40, 10), (100, 150)])
def test_prediction_intervals_cover_new_clean_rows(n, d):
    assert 0.87 <= coverage.prediction("all", n, d, range(60)) <= 0.94


def test_prediction_intervals_follow_skew_and_weights():
    rng = np.random.default_rng(0)
    X, recent = rng.standard_normal((6000, 2)), np.arange(6000) >= 3000
    y = X[:, 0] + (rng.beta(1, 3, 6000) - 0.25) * np.where(recent, 1, 1.5)
    fit = fastmom.fit(X, y, sample_weight=np.where(recent, 1, 1e-3))
    expected = 1 - np.cbrt([0.9, 0.1]) - 0.25  # the quantiles of the recent noise
    np.testing.assert_allclose(np.ravel(fit.predict_interval([[0, 0]], 0.8)), expected, atol=0.02)


def test_a_slim_fit_is_small_and_says_the_same():
    X, y = problem(20_000, 5)
    fit = fastmom.fit(X, y)
    stored = pickle.dumps(fit.slim())
    assert len(stored) < 8000
    slim = pickle.loads(stored).slim()
    assert fit.summary().startswith(slim.summary())
    np.testing.assert_array_equal(slim.outlier_scores(X, y), fit.outlier_scores(X, y))
    np.testing.assert_array_equal(slim.predict_interval(X), fit.predict_interval(X))
    assert len(fit.outliers) == 20_000


@pytest.mark.parametrize("n", [39, 5000])
def test_calibration_gives_any_estimator_intervals(n):
    X, y = (values[2000:] for values in problem(20_000, 5))
    fit = fastmom.sqrt_lasso(X[-200:], y[-200:])
    with pytest.raises(ValueError, match="no out-of-sample errors"):
        fit.predict_interval(X)
    low, high = fit.calibrate(X[:n], y[:n]).predict_interval(X[:7], 0.9)
    expected = np.quantile(y[:n] - fit.predict(X[:n]), [0.05, 0.95], method="weibull")
    np.testing.assert_allclose(low, fit.predict(X[:7]) + expected[0], atol=3e-3)
    np.testing.assert_allclose(high, fit.predict(X[:7]) + expected[1], atol=3e-3)


def test_too_few_rows_for_the_level_give_infinite_intervals():
    X, y = problem()
    fit = fastmom.fit(X[100:], y[100:])
    assert np.isfinite(fit.calibrate(X[30:49], y[30:49]).predict_interval(X)).all()
    low, high = fit.calibrate(X[30:48], y[30:48]).predict_interval(X)
    assert (low == -np.inf).all() and (high == np.inf).all()


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "0.9"])
def test_a_bad_level_is_named(level):
    X, y = problem()
    with pytest.raises((TypeError, ValueError), match="level must be"):
        fastmom.fit(X, y).predict_interval(X, level)
