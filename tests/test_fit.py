"""`fit` on awkward data, its invariances, its controls and its result."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmom
from asv_benchmarks.benchmarks.families import many_effects
from asv_benchmarks.benchmarks.scenarios import KINDS, make
from tests.problems import LAYOUTS


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def problem():
    return make("vertical", 200, 30, 4, 0.1, 2)


@pytest.mark.parametrize("value", [0.0, 5.0, -1e200])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (50, 8), (5000, 2)])
def test_constant_response(rng, value, shape):
    fit = fastmom.fit(rng.normal(size=shape), np.full(shape[0], value))
    assert (fit.intercept, fit.sigma, len(fit.support)) == (value, 0.0, 0)
    assert not fit.outliers.any()
    assert np.isfinite(fit.outlier_score).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n_wild", [0, 10])
@pytest.mark.parametrize("seed", range(4))
def test_exactly_linear_response(dtype, n_wild, seed):
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(100, 50)), np.zeros(50)
    coef[[3, 17, 40]] = 2.0, -1.0, 0.01
    y = X @ coef + 4
    y[:n_wild] += rng.uniform(10, 100, n_wild)
    fit, tolerance = fastmom.fit(X.astype(dtype), y), 1000 * np.finfo(dtype).eps
    assert list(fit.support) == [3, 17, 40]
    np.testing.assert_allclose(fit.coef, coef, atol=tolerance)
    assert fit.sigma < tolerance
    assert list(np.flatnonzero(fit.outliers)) == list(range(n_wild))


def test_constant_column_with_one_odd_response():
    fit = fastmom.fit(np.ones((5, 1)), [5, 5, 9, 5, 5])
    assert (fit.intercept, fit.coef[0], fit.sigma) == (5.0, 0.0, 0.0)
    assert list(fit.outliers) == [False, False, True, False, False]


@pytest.mark.parametrize("n", [3, 4, 5, 8])
def test_a_line_through_few_points(n):
    x = np.arange(n, dtype=float)
    fit = fastmom.fit(x[:, None], 2 * x + 1)
    np.testing.assert_allclose([fit.coef[0], fit.intercept], [2, 1])


@pytest.mark.parametrize("d", [1, 5, 200])
@pytest.mark.parametrize(("share", "effect"), [(0.08, 6), (0.08, 1000), (0.02, 10)])
@pytest.mark.parametrize("seed", range(3))
def test_rare_dummy_is_no_set_of_outliers(d, share, effect, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, d))
    X[:, 0] = np.arange(300) < 300 * share
    fit = fastmom.fit(X, effect * X[:, 0] + X[:, 1:3].sum(axis=1) + rng.normal(size=300))
    assert fit.coef[0] == pytest.approx(effect, abs=1.5)
    assert fit.outliers[X[:, 0] == 1].sum() <= 1


def test_a_dummy_does_not_adopt_one_wild_row(problem):
    X, y = problem.X.copy(), problem.y.copy()
    unused = np.flatnonzero(problem.coef == 0)[0]
    X[:, unused], y[7] = np.arange(200) == 7, 1e6
    fit = fastmom.fit(X, y)
    assert fit.coef[unused] == 0
    assert fit.outliers[7]


def test_timestamps(rng):
    stamps = 1.8e12 + np.sort(rng.integers(0, 10**6, 200))
    fit = fastmom.fit(stamps[:, None], 0.003 * stamps + rng.normal(size=200))
    assert fit.coef[0] == pytest.approx(0.003, rel=1e-3)


@pytest.mark.parametrize("change", ["columns", "rows", "constants", "order"])
@pytest.mark.parametrize("kind", ["clean", "mixed"])
def test_redundancy_and_row_order_change_little(rng, change, kind):
    X, y, *_ = make(kind, 150, 200, 5, 0.1, 0)
    fresh = rng.normal(size=X.shape)
    widen = {
        "columns": lambda X: np.hstack([X, X]),
        "constants": lambda X: np.hstack([np.ones((len(X), 3)), X]),
    }.get(change, np.asarray)
    rows = {"rows": np.tile(np.arange(150), 3), "order": rng.permutation(150)}.get(change, ...)
    changed = fastmom.fit(widen(X)[rows], y[rows]).predict(widen(fresh))
    assert np.std(changed - fastmom.fit(X, y).predict(fresh)) < 0.1


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from([*KINDS, "weak", "dummies"]), st.integers(0, 10**6), st.booleans())
def test_units_do_not_matter(kind, seed, shifted):
    rng = np.random.default_rng(seed)
    X, y, coef, *_ = make(kind if kind in KINDS else "vertical", 120, 25, 4, 0.1, seed)
    if kind == "weak":
        y = y + X @ rng.normal(0, 0.2, 25)
    if kind == "dummies":
        y, X = y - (X - (X > 0.7)) @ coef, (X > 0.7).astype(float)
    factor, shift = 10 ** rng.uniform(-12, 12, 26), shifted * rng.uniform(-1e8, 1e8, 26)
    moved = (X + shift[1:] * X.std(axis=0)) * factor[1:]
    predicted = fastmom.fit(moved, (y + shift[0]) * factor[0]).predict(moved)
    difference = predicted / factor[0] - shift[0] - fastmom.fit(X, y).predict(X)
    assert abs(difference).max() < 1e-6 * y.std()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("dtype", "wild"), [(np.float64, 1e300), (np.float32, 1e38)])
def test_huge_values_are_just_outliers(rng, layout, dtype, wild):
    X, y, coef, *_ = make("clean", 200, 30, 4, 0.0, 2)
    X *= 1e-9
    X[:6], y[4:12] = wild * rng.choice([-1, 1], (6, 30)), -wild
    X[12, coef == 0] = wild
    fit = fastmom.fit(LAYOUTS[layout](X.astype(dtype)), y.astype(dtype))
    np.testing.assert_allclose(fit.coef * 1e-9, coef, atol=0.25)
    assert fit.outliers[:12].all()
    assert np.isfinite([fit.outlier_score, fit.mom.outlier_score]).all()


def test_without_intercept(problem):
    fit = fastmom.fit(problem.X, problem.y - 3, fit_intercept=False)
    assert fit.intercept == 0 == fit.mom.intercept
    np.testing.assert_allclose(fit.coef, problem.coef, atol=0.25)
    ones = fastmom.fit(np.c_[np.ones(200), problem.X], problem.y + 1e3, fit_intercept=False)
    np.testing.assert_allclose(ones.coef, [1003, *problem.coef], atol=0.25)


def test_keep_is_unpenalised(problem):
    kept = np.flatnonzero(problem.coef == 0)[:2]
    fit = fastmom.fit(problem.X, problem.y, keep=kept)
    assert set(fit.support) == {*kept, *np.flatnonzero(problem.coef)}
    residual = (problem.y - fit.predict(problem.X))[fit.trusted]
    np.testing.assert_allclose(residual @ problem.X[fit.trusted][:, kept], 0, atol=1e-9)
    masked = fastmom.fit(problem.X, problem.y, keep=np.isin(np.arange(30), kept))
    np.testing.assert_array_equal(masked.coef, fit.coef)


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_max_sparsity(problem, limit):
    fit = fastmom.fit(problem.X, problem.y, max_sparsity=limit, coef_init=np.ones(30))
    assert len(fit.support) == limit
    assert set(fit.support) < set(np.flatnonzero(problem.coef))


def test_coef_init_rescues_a_search_and_cannot_spoil_one(problem):
    hard = [many_effects(200, 500, 30, 0.15, seed) for seed in range(8)]
    errors = [
        sum(np.linalg.norm(fastmom.fit(p.X, p.y, coef_init=k * p.coef).coef - p.coef) for p in hard)
        for k in (0, 1)
    ]
    assert errors[1] < 0.7 * errors[0]
    for start in (-problem.coef, np.full(30, 1e300)):
        fit = fastmom.fit(problem.X, problem.y, coef_init=start)
        np.testing.assert_allclose(fit.coef, problem.coef, atol=0.25)


@pytest.mark.parametrize("weak", [0.0, 0.2])
def test_the_record_reproduces_the_refit_as_a_lasso(rng, problem, weak):
    X, y = problem.X, problem.y + problem.X @ rng.normal(0, weak, 30)
    fit = fastmom.fit(X, y)
    again = fastmom.lasso(
        X[fit.trusted], y[fit.trusted], fit.alpha, penalty_factor=fit.penalty_factor, tol=1e-12
    )
    assert (len(fit.support) > 10) == (weak > 0)
    np.testing.assert_allclose(again.coef, fit.coef, atol=1e-6)


def test_the_mom_estimate_is_robust_and_shrunk(problem):
    mom = fastmom.fit(problem.X, problem.y).mom
    assert mom.converged
    assert mom.n_blocks > 2 * problem.bad.sum()
    assert np.linalg.norm(mom.coef - problem.coef) < 0.8
    assert abs(mom.coef).sum() < abs(problem.coef).sum()


def test_new_rows_are_scored_like_the_fitted_ones(problem):
    fit = fastmom.fit(problem.X, problem.y)
    np.testing.assert_allclose(fit.outlier_scores(problem.X, problem.y), fit.outlier_score)
    np.testing.assert_array_equal(fit.outliers, fit.outlier_score > 3)
    assert fit.outliers[problem.bad].all()


def test_a_fit_is_frozen_and_pickles(problem):
    fit = fastmom.fit(problem.X, problem.y)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.sigma = 1.0
    np.testing.assert_equal(
        dataclasses.asdict(pickle.loads(pickle.dumps(fit))), dataclasses.asdict(fit)
    )


@pytest.mark.parametrize("share", [0.15, 0.3])
@pytest.mark.parametrize("rate", [1, 5])
def test_counts_with_a_sentinel(rng, share, rate):
    X = rng.normal(size=(600, 20))
    y, bad = rng.poisson(rate * np.exp(0.3 * X[:, :3].sum(axis=1))), np.arange(600) < 600 * share
    fit = fastmom.fit(X, np.where(bad, -999, y))
    assert fit.outliers[bad].all()
    assert {0, 1, 2} <= set(fit.support)
    assert fit.intercept == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize("resample", ["twice", "bootstrap"])
def test_copied_rows_of_a_wide_design_give_no_exact_fit(rng, resample):
    X = rng.normal(size=(100, 500))
    y = X[:, :3] @ [3, -2, 2] + rng.normal(size=100)
    rows = (
        [np.tile(np.arange(100), 2)] if resample == "twice" else rng.integers(100, size=(30, 100))
    )
    fits = fastmom.fit_many(X, y, rows=rows)
    assert np.median(fits.sigma) == pytest.approx(1, abs=0.25)
    assert np.median(np.count_nonzero(fits.coef, axis=1)) <= len(fastmom.fit(X, y).support)


@pytest.mark.parametrize("slope", [0.003, 0.01])
def test_the_top_of_a_dilution_series_is_used(rng, slope):
    dose = np.repeat([0, 1, 10, 100, 1000.0], 20)
    fits = fastmom.fit_many(dose[:, None], slope * dose + rng.normal(size=(40, 100)))
    assert np.quantile(abs(fits.coef - slope), 0.9) < 6e-4  # least squares has an error of 2.6e-4
    assert fits.outliers.mean() < 0.02


@pytest.mark.parametrize("shape", [(200, 150), (100, 60)])
def test_every_column_matters(rng, shape):
    errors = []
    for _ in range(5):
        X, coef = rng.normal(size=shape), rng.choice([-2, 2], shape[1])
        errors.append(np.std(fastmom.fit(X, X @ coef + rng.normal(size=len(X))).coef - coef))
    assert max(errors) < 0.3


def test_effects_that_show_only_together(rng):
    X = rng.normal(size=(300, 50))
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    fit = fastmom.fit(X, 60 * (X[:, 1] - X[:, 0]) + rng.normal(size=300))
    np.testing.assert_allclose(fit.coef[:2], [-60, 60], rtol=0.1)


@pytest.mark.parametrize("n_ones", [1, 2, 3])
def test_a_kept_dummy_gets_its_rows(rng, n_ones):
    X = rng.normal(size=(300, 5))
    X[:, 0] = np.arange(300) < n_ones
    fit = fastmom.fit(X, 20 * X[:, 0] + X[:, 1] + rng.normal(size=300), keep=[0])
    assert fit.coef[0] == pytest.approx(20, abs=3)


@pytest.mark.parametrize("seed", range(20))
def test_many_kept_columns_give_no_exact_fit(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(120, 60))
    fit = fastmom.fit(X, X[:, :3].sum(axis=1) + rng.normal(size=120), keep=range(40))
    assert fit.sigma == pytest.approx(1, rel=0.25) and fit.trusted.sum() >= 115


def test_a_kept_dummy_follows_most_of_its_rows(rng):
    X = rng.normal(size=(2000, 5))
    X[:, 0] = np.arange(2000) < 8
    y = 30 * X[:, 0] + X[:, 1] + rng.normal(size=2000) - 10 * (np.arange(2000) == 0)
    fit = fastmom.fit(X, y, keep=[0])
    assert fit.coef[0] == pytest.approx(30, abs=2) and fit.trusted[1:8].all()
