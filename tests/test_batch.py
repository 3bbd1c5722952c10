"""`fit_many` gives each problem the result that it would get alone."""

import numpy as np
import pytest
import scipy.sparse

import fastmom
from asv_benchmarks.benchmarks.scenarios import make
from fastmom import status

M, N, D = 12, 80, 10


@pytest.fixture(scope="module")
def stack():
    problems = [make("vertical", N, D, 3, 0.1, seed) for seed in range(M)]
    return np.array([p.X for p in problems]), np.array([p.y for p in problems])


def assert_same(fits, problems, estimator=fastmom.fit, **keywords):
    for i, (X, y) in enumerate(problems):
        alone = estimator(X, y, **keywords)
        for field in ("coef", "intercept", "sigma", "outliers", "outlier_score", "converged"):
            np.testing.assert_array_equal(getattr(fits, field)[i], getattr(alone, field))
    assert len(fits.coef) == i + 1


@pytest.mark.parametrize("n_threads", [1, 3])
def test_stacked_and_shared(stack, n_threads):
    X, Y = stack
    assert_same(fastmom.fit_many(X, Y, n_threads=n_threads), zip(X, Y))
    for shared in (X[0], np.asfortranarray(X[0]), scipy.sparse.csr_array(X[0])):
        fits = fastmom.fit_many(shared, Y, n_threads=n_threads, keep=[1], random_state=4)
        assert_same(fits, ((shared, y) for y in Y), keep=[1], random_state=4)


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
def test_rows_as_bootstraps_groups_and_masks(stack, store):
    X, y, rng = store(stack[0][0]), stack[1][0], np.random.default_rng(0)
    for rows in (
        rng.integers(-N, N, (5, N)),
        [list(range(30)), np.arange(20, N, dtype=np.uint8), [3]],
        rng.random((4, N)) < 0.7,
    ):
        fits = fastmom.fit_many(X, y, rows=rows, n_threads=2)
        assert_same(fits, ((X[chosen], y[chosen]) for chosen in rows))
    empty = fastmom.fit_many(X, y, rows=[[], range(N)])
    assert list(empty.status) == [status.BAD_SHAPE, status.OK]


@pytest.mark.parametrize(
    ("estimator", "keywords"),
    [
        (fastmom.lasso, {"alpha": 0.1}),
        (fastmom.sqrt_slope, {}),
        (fastmom.mom_sqrt_lasso, {"sparsity": 3, "solver": "admm"}),
    ],
)
def test_named_estimators(stack, estimator, keywords):
    X, Y = stack
    fits = fastmom.fit_many(X[0], Y, estimator=estimator.__name__, n_threads=2, **keywords)
    assert_same(fits, ((X[0], y) for y in Y), estimator, **keywords)


def test_a_bad_problem_spoils_no_other(stack):
    X, Y = stack[0].copy(), stack[1].copy()
    X[2, 5, 5], Y[7, 0] = np.nan, np.inf
    fits, good = fastmom.fit_many(X, Y), ~np.isin(np.arange(M), [2, 7])
    assert list(fits.status[[2, 7]]) == [status.X_NOT_FINITE, status.Y_NOT_FINITE]
    assert np.isnan(fits.coef[~good]).all()
    np.testing.assert_array_equal(fits.coef[good], fastmom.fit_many(*stack).coef[good])


def test_slow_problems_warn_once(stack):
    with pytest.warns(fastmom.ConvergenceWarning, match=f"of {M} problems") as caught:
        fastmom.fit_many(stack[0][0], stack[1], estimator="mom_lasso", alpha=0.1, max_iter=1)
    assert len(caught) == 1


def test_progress_bar(stack, capsys):
    fastmom.fit_many(*stack, progress=True)
    assert f"{M}/{M}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "keywords", "message"),
    [
        ((9, 2), (9,), {}, r"Y must have shape \(m, 9\)"),
        ((3, 9, 2), (4, 9), {}, r"Y must have shape \(3, 9\)"),
        ((9,), (1, 9), {}, "X must have shape"),
        ((9, 2), (0, 9), {}, "Y is empty"),
        ((9, 2), (9,), {"rows": [[0, 9]]}, "index in rows must be at most 8"),
        ((9, 2), (9,), {"rows": [[0.5]]}, "rows must hold integers"),
        ((9, 2), (9,), {"rows": [0, 1]}, "rows must hold a list"),
        ((9, 2), (9,), {"rows": []}, "rows is empty"),
        ((1, 9, 2), (1, 9), {"rows": [[0]]}, "rows needs one X"),
        ((9, 2), (1, 9), {"alpha": 1.0}, "fit takes no argument 'alpha'"),
        ((9, 2), (1, 9), {"estimator": "ridge"}, "estimator must be one of"),
    ],
)
def test_bad_arguments(x_shape, y_shape, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastmom.fit_many(np.ones(x_shape), np.ones(y_shape), **keywords)


@pytest.mark.parametrize("rows", [None, [range(40), range(10, 80), [], range(80)] * 3])
def test_fits_can_be_indexed(stack, rows):
    X, Y = stack[0][0], stack[1][:1].repeat(M, axis=0) * np.arange(1, M + 1)[:, None]
    fits, alone = fastmom.fit_many(X, Y, rows=rows), fastmom.fit(X, Y[-1])
    assert repr(fits) == f"<Fits fit: 12 problems, 10 columns, {9 if rows else 12} converged>"
    for one in fits[-1], fits[np.int64(11)], fits[3::4][2], list(fits[fits.converged])[-1]:
        np.testing.assert_array_equal(one.outlier_scores(X, Y[0]), alone.outlier_scores(X, Y[0]))
        np.testing.assert_array_equal(one.outliers, alone.outliers)
        assert "(intercept)" in one.summary()
    assert len(fits[[0, 5]]) == 2
    with pytest.raises(IndexError):
        fits[M]


def test_fits_predict_as_each_one_does(stack):
    X, Y = stack[0], stack[1].copy()
    Y[2, 0] = np.nan
    fits = fastmom.fit_many(X, Y)
    np.testing.assert_allclose(fits.predict(X), [one.predict(x) for one, x in zip(fits, X)])
    for shared in X[0], X[0].tolist(), scipy.sparse.csr_array(X[0]):
        np.testing.assert_allclose(fits.predict(shared), [one.predict(X[0]) for one in fits])
    assert list(np.isnan(fits.predict(X)).any(axis=1).nonzero()[0]) == [2]
    with pytest.raises(ValueError, match=r"X must have shape \(n, 10\) or \(12, n, 10\)"):
        fits.predict(X[1:])
