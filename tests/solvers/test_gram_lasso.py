"""The exact Gram solver against its optimality conditions."""

import warnings

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmom
from fastmom.solvers.convex.gram_lasso import new_active_set, solve_gram_lasso
from tests.solvers.test_campaign import random_problem

DESIGNS = {
    "plain": lambda X: X,
    "duplicated": lambda X: X[:, np.arange(X.shape[1]) // 2],
    "spectra": lambda X: X.cumsum(axis=1).cumsum(axis=1),
    "dummies": lambda X: 1.0 * (X > 1),
    "units": lambda X: X * np.logspace(-6, 6, X.shape[1]),
}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(list(DESIGNS)), st.integers(1, 60), st.integers(1, 60), st.integers(0, 999))
def test_warm_started_path_is_optimal(design, n, d, seed):
    rng = np.random.default_rng(seed)
    X = DESIGNS[design](rng.normal(size=(n, d)))
    y, norms = rng.normal(size=n), np.linalg.norm(X, axis=0)
    factors = norms * (rng.random(d) > 0.1 * (seed % 2))
    coef = rng.normal(size=d) * (seed % 3 == 0) / np.maximum(norms, 1)
    active = new_active_set(d + 2, np.zeros(1, bool))
    for level in (1.0, 0.1, 1e-3, 0.3):
        thresholds = level * factors
        assert solve_gram_lasso(X.T @ X, X.T @ y, thresholds, coef, active)
        gradient = X.T @ (y - X @ coef)
        miss = np.where(
            coef, abs(gradient - np.sign(coef) * thresholds), abs(gradient) - thresholds
        )
        assert (miss <= 1e-8 * norms).all()


def test_a_cycle_that_rounding_causes_ends_with_a_finite_fit():
    """Dependent columns in wild units, under a penalty that is lost in rounding."""
    X, y, keywords = random_problem(72)
    for groups in None, np.arange(X.shape[1]) // 2:
        with warnings.catch_warnings(action="ignore", category=fastmom.ConvergenceWarning):
            fit = fastmom.lasso(X, y, 0.1, groups=groups, **keywords)
        assert np.isfinite(fit.coef).all() and fit.sigma <= np.hypot.reduce(y) / np.sqrt(len(y))


def test_gives_up_when_told_to_stop():
    active = new_active_set(2, np.ones(1, bool))
    assert not solve_gram_lasso(np.eye(2), np.ones(2), np.zeros(2), np.zeros(2), active)
