"""The median-block loop: exact with one block, and sound on degenerate data."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csc_array
from sklearn.linear_model import Lasso

import fastmom
from asv_benchmarks.benchmarks.scenarios import make
from fastmom.solvers.mom.losses import C, Loss, handicap
from fastmom.solvers.options import SOLVERS

ESTIMATORS = [fastmom.mom_lasso, fastmom.mom_sqrt_lasso]
QUICK = SOLVERS[:4]  # the subgradient's steps shrink, so it needs too many to reach five digits


def by_cvxpy(X, y, root, penalty, positive=False):
    coef, intercept = cp.Variable(X.shape[1], nonneg=positive), cp.Variable()
    residual = (y - X @ coef - intercept) / np.sqrt(len(y))
    loss = cp.norm(residual) if root else cp.sum_squares(residual) / 2
    tight = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12}
    with warnings.catch_warnings(action="ignore"):
        cp.Problem(cp.Minimize(loss + penalty(coef))).solve("CLARABEL", **tight)
    return coef.value, intercept.value


@pytest.mark.parametrize("shape", [(60, 150), (200, 30)])
def test_one_block_gives_the_lasso_and_the_square_root_lasso(shape):
    X, y, *_ = make("clean", *shape, 4, 0.0, 0)
    X = X * np.geomspace(0.5, 3, shape[1]) + 1
    lasso = Lasso(0.3, tol=1e-12, max_iter=10**5).fit(X, y)
    expected = (lasso.coef_, lasso.intercept_), by_cvxpy(X, y, True, lambda b: 0.3 * cp.norm1(b))
    for estimator, (coef, intercept) in zip(ESTIMATORS, expected):
        for solver in SOLVERS:
            fit = estimator(X, y, 0.3, 1, solver=solver)
            np.testing.assert_allclose([*fit.coef, fit.intercept], [*coef, intercept], atol=1e-5)
            np.testing.assert_array_equal(fit.support, np.flatnonzero(abs(coef) > 1e-6))
            assert fit.sigma == pytest.approx(np.std(y - fit.predict(X)), rel=1e-5)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("norm", ["l1", "sorted", "group"])
def test_one_block_is_exact_for_every_norm(norm, positive):
    X, y, *_ = make("clean", 80, 24, 6, 0.0, 1)
    rng = np.random.default_rng(0)
    factor = rng.uniform(0.5, 2, 24) * (np.arange(24) != 5)
    weights, groups = np.repeat([2.0, 1.5, 1.0, 0.0], [2, 8, 12, 2]), rng.permutation(24) // 4
    sizes = np.bincount(groups, factor > 0)
    keywords, value = {
        "l1": ({}, cp.norm1),
        "sorted": ({"penalty_weights": weights}, lambda u: cp.dotsort(cp.abs(u), weights)),
        "group": (
            {"groups": groups},
            lambda u: sum(size**0.5 * cp.norm(u[groups == g]) for g, size in enumerate(sizes)),
        ),
    }[norm]
    keywords.update(penalty_factor=factor, positive=positive)
    for root, estimator in enumerate(ESTIMATORS):
        coef, _ = by_cvxpy(X, y, root, lambda b: 0.1 * value(cp.multiply(factor, b)), positive)
        for solver in QUICK:
            fit = estimator(X, y, 0.1, 1, solver=solver, **keywords)
            np.testing.assert_allclose(fit.coef, coef, atol=2e-5)


def test_a_vanishing_residual_is_not_taken_for_convergence():
    X, y, *_ = make("clean", 30, 100, 3, 0.0, 0)
    coef, _ = by_cvxpy(X, y, True, lambda b: 0.02 * cp.norm1(b))
    for solver in SOLVERS:
        with warnings.catch_warnings(action="ignore", category=fastmom.ConvergenceWarning):
            fit = fastmom.mom_sqrt_lasso(X, y, 0.02, 1, solver=solver)
        assert abs(fit.coef - coef).max() < (1e-5 if fit.converged else 0.2)


def test_blocks_are_ranked_by_the_papers_score():
    (own, rival), sigma, chi = np.random.default_rng(0).exponential(size=(2, 50)), 0.4, 1.5
    score = (sigma - chi) * (1 - 2 * (own + rival) / (sigma + chi) ** 2)
    score += 2 * C * (own - rival) / (sigma + chi)
    ours = own - handicap(Loss(True, 0.0, np.inf), sigma, chi) * rival
    np.testing.assert_array_equal(np.argsort(ours), np.argsort(score))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data())
def test_any_small_problem_gives_a_finite_fit(data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    n, d = rng.integers(1, 25), rng.integers(1, 12)
    X, y = rng.normal(size=(n, d)).round(rng.integers(3)), rng.normal(size=n).round(rng.integers(3))
    X[:, rng.integers(d)] = X[:, 0] * rng.integers(2)
    X[rng.random((n, d)) < 0.02], y[rng.random(n) < 0.05] = 1e300, -1e300
    choices = {
        "alpha": [None, 0.0, 0.1, 1e6],
        "n_blocks": [None, 1, min(2, n), n],
        "solver": SOLVERS,
        "window": [None, 1],
        "groups": [None, rng.integers(3, size=d)],
        "penalty_factor": [None, rng.integers(2, size=d)],
        **dict.fromkeys(["shuffle", "average", "positive", "fit_intercept"], (True, False)),
    }
    keywords = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = ESTIMATORS[rng.integers(2)](X, y, max_iter=200, **keywords)
    assert np.isfinite([*fit.coef, fit.intercept, fit.sigma, *fit.outlier_score, *fit.depth]).all()
    assert [w.category for w in caught] == [fastmom.ConvergenceWarning] * (not fit.converged)
    assert not keywords["positive"] or fit.coef.min() >= 0


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(20, 60), (100, 12)])
def test_sparse_columns_give_the_dense_result(shape, fit_intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(3, 1, shape) * (rng.random(shape) < np.linspace(0, 1, shape[1]))
    y = X[:, 1::3].sum(axis=1) + rng.normal(size=len(X))
    expected = Lasso(0.2, fit_intercept=fit_intercept, tol=1e-12, max_iter=10**6).fit(X, y).coef_
    for solver in QUICK:
        fit = fastmom.mom_lasso(csc_array(X), y, 0.2, 1, solver, fit_intercept=fit_intercept)
        np.testing.assert_allclose(fit.coef, expected, atol=1e-5)
