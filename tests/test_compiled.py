"""The solvers inside a user's own compiled code."""

import numba
import numpy as np
import pytest

import fastmom
from asv_benchmarks.benchmarks.scenarios import make
from fastmom import compiled

X, y, *_ = make("vertical", 120, 15, 3, 0.1, 0)


def assert_same(solution, fit):
    assert solution.status == compiled.OK
    for field in ("coef", "intercept", "sigma", "outliers", "outlier_score", "alpha", "n_iter"):
        np.testing.assert_array_equal(getattr(solution, field), getattr(fit, field))


def test_fit_in_any_form_and_with_any_fault():
    @numba.njit
    def user(X, F, whole, y, broken, sites):
        space, keep = compiled.workspace(*X.shape), np.array([1, -1])
        results = [compiled.fit(X, y), compiled.fit(F, y), compiled.fit(X[::2], y[::2])]
        results.append(compiled.fit(whole, y.reshape(-1, 1), False, 3, keep, max_sparsity=4))
        results.append(compiled.fit(X, y, workspace=space))
        results.append(compiled.fit(X, -y, workspace=space))
        results.append(compiled.fit(X, y + 3 * (sites == -5), blocks=sites))
        X[:, 0] *= 100.0
        results.append(compiled.fit(X, y, workspace=space))
        faults = [compiled.fit(X, y[1:]), compiled.fit(X[:0], y[:0]), compiled.fit(X, broken)]
        faults.append(compiled.fit(X, y, keep=keep + 20))
        X[0, 0] = np.inf
        faults += [compiled.fit(X, y, workspace=space), compiled.fit(X, y, workspace=space)]
        return results, [fault.status for fault in faults]

    F, whole, wider = np.asfortranarray(X), (10 * X).astype(int), X * np.r_[100, np.ones(14)]
    sites = np.arange(120) % 6 * 10**12 - 5
    results, faults = user(X.copy(), F, whole, y, np.r_[np.nan, y[1:]], sites)
    expected = [fastmom.fit(X, y), fastmom.fit(F, y), fastmom.fit(X[::2], y[::2])]
    expected.append(fastmom.fit(whole, y, False, 3, keep=[1, 14], max_sparsity=4))
    expected += [fastmom.fit(X, y), fastmom.fit(X, -y)]
    expected += [fastmom.fit(X, y + 3 * (sites == -5), blocks=sites), fastmom.fit(wider, y)]
    for solution, fit in zip(results, expected, strict=True):
        assert_same(solution, fit)
    assert faults == [
        *[compiled.BAD_SHAPE] * 2,
        compiled.Y_NOT_FINITE,
        compiled.BAD_PARAMETER,
        *[compiled.X_NOT_FINITE] * 2,
    ]


def test_named_estimators():
    @numba.njit
    def user(X, y, weights, groups, counts):
        space = compiled.workspace(*X.shape)
        return (
            compiled.lasso(X, y, 0.1),
            compiled.sqrt_lasso(X, y, workspace=space),
            compiled.slope(X, y, weights),
            compiled.sqrt_slope(X, y, workspace=space),
            compiled.mom_lasso(X, y, 0.2, 41, groups=groups, workspace=space),
            compiled.mom_sqrt_lasso(X, y, solver="admm", sparsity=3),
            compiled.sqrt_lasso(X, y, sample_weight=counts),
            compiled.mom_lasso(X, y, sample_weight=counts),
            compiled.lasso(X, y, sample_weight=-counts),
            compiled.lasso(X, y, np.nan),
            compiled.slope(X, y, weights[::-1]),
            compiled.mom_sqrt_lasso(X, y, solver="newton"),
            compiled.mom_sqrt_lasso(X, y, n_blocks=0),
            compiled.slope(X, y, weights, sparsity=2),
            compiled.mom_lasso(X, y, blocks=counts % 2),
        )

    weights, groups = np.linspace(0.3, 0.1, 15), np.arange(15) // 3
    counts = np.arange(120) % 4
    results = user(X, y, weights, groups, counts)
    expected = [
        fastmom.lasso(X, y, 0.1),
        fastmom.sqrt_lasso(X, y),
        fastmom.slope(X, y, weights),
        fastmom.sqrt_slope(X, y),
        fastmom.mom_lasso(X, y, 0.2, 41, groups=groups),
        fastmom.mom_sqrt_lasso(X, y, solver="admm", sparsity=3),
        fastmom.sqrt_lasso(X, y, sample_weight=counts),
        fastmom.mom_lasso(X, y, sample_weight=counts),
    ]
    for solution, fit in zip(results, expected):
        assert_same(solution, fit)
    assert [solution.status for solution in results[8:]] == [compiled.BAD_PARAMETER] * 7


def test_wrong_types_do_not_compile():
    with pytest.raises(numba.TypingError, match="X must hold real numbers"):
        compiled.fit(X.astype(complex), y)
