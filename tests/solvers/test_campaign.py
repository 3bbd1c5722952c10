"""Random shapes, types and degenerate data: every estimator ends with a sound result.

For a long campaign set CAMPAIGN to the number of problems, and NUMBA_BOUNDSCHECK=1.
"""

import os
import warnings

import numpy as np
import pytest

import fastmom
from tests.problems import LAYOUTS

N_PROBLEMS = int(os.environ.get("CAMPAIGN", 150))
ESTIMATORS = ["fit", "lasso", "sqrt_lasso", "slope", "sqrt_slope", "mom_lasso", "mom_sqrt_lasso"]


def column(rng, n, earlier):
    kinds = [
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n),
        lambda: rng.standard_cauchy(n),
        lambda: rng.random(n) < rng.random() ** 2,
        lambda: rng.integers(-2, 3, n),
        lambda: np.full(n, rng.choice([0.0, 0.1])),
        lambda: np.arange(n) + 1e9,
        lambda: rng.exponential(size=n) * (rng.random(n) < 0.2),
        lambda: earlier[rng.integers(len(earlier))],
        lambda: earlier[-1] - earlier[0] + rng.choice([0, 1e-7]) * rng.normal(size=n),
    ]
    return kinds[rng.integers(len(kinds))]().astype(float)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([1, 2, 3, 4, 5, 7, 12, 30, 80, 300, 2500], p=[0.095] * 10 + [0.05])
    columns = [rng.normal(size=n)]
    for _ in range(rng.choice([1, 2, 3, 8, 25, 70])):
        columns.append(column(rng, n, columns))
    X = np.column_stack(columns[1:])
    signal = (X - X[0]) @ (rng.normal(size=X.shape[1]) * (rng.random(X.shape[1]) < rng.random()))
    y = rng.choice([0, 1, 1]) * signal + rng.choice([0, 1e-9, 1, 1]) * column(rng, n, columns)
    y = [y, y, y, np.round(y), np.maximum(y, 0), 1.0 * (y > 0)][rng.integers(6)]
    single = rng.random() < 0.25 and "CAMPAIGN" in os.environ  # float32 compiles everything again
    if rng.random() < 0.3:
        X, y = X * 10.0 ** rng.integers(-12, 13, X.shape[1]), y * 10.0 ** rng.integers(-12, 13)
    if rng.random() < 0.2:
        rows = rng.integers(rng.integers(n) + 1, size=n)
        X, y = X[rows], y[rows]
    if rng.random() < 0.4 and n >= 30:
        wild = rng.choice([1e3, 1e38 if single else 1e300])
        X[rng.random(X.shape) < 0.05 / X.shape[1]] = wild
        y[rng.random(n) < 0.05] = -min(wild, 1e250)  # a least-squares slope must fit in float64
    X = LAYOUTS[rng.choice(list(LAYOUTS))](X.astype(np.float32 if single else np.float64))
    return X, y, {"fit_intercept": rng.random() < 0.8, "random_state": seed}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_any_finite_problem_gets_a_sound_fit(name):
    for seed in range(N_PROBLEMS):
        X, y, keywords = random_problem(seed)
        with warnings.catch_warnings(action="ignore", category=fastmom.ConvergenceWarning):
            fit = getattr(fastmom, name)(X, y, **keywords)
        numbers = np.r_[fit.coef, fit.intercept, fit.sigma, fit.outlier_score, fit.alpha]
        assert np.isfinite(numbers).all(), seed
        assert fit.sigma >= 0 and (keywords["fit_intercept"] or fit.intercept == 0), seed
        if name == "fit":
            # On the rows that it trusts, no fit is worse than the best constant.
            residual, kept = (y - fit.predict(X))[fit.trusted], y[fit.trusted]
            baseline = kept - keywords["fit_intercept"] * np.median(kept)
            slack = 1e-9 * (abs(kept).max() + abs(fit.intercept))
            assert (
                fit.converged and np.hypot.reduce(residual) <= np.hypot.reduce(baseline) + slack
            ), seed
            assert np.isfinite(np.r_[fit.mom.coef, fit.mom.intercept, fit.mom.sigma]).all(), seed


@pytest.mark.parametrize("seed", [110, 6463, 9639, 16083, 18145])
def test_wild_rows_leave_no_trace_by_clipping_or_rounding(seed):
    X, y, keywords = random_problem(seed)
    fit = fastmom.fit(X, y, **keywords)
    assert fit.sigma <= 1.1 * np.sqrt(np.mean(y[abs(y) < 1e30] ** 2))
