"""`sample_weight`: ratios alone matter, 0 removes a row, and whole weights repeat it."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

import fastmom
from asv_benchmarks.benchmarks.scenarios import make
from fastmom.api.data import check_data
from fastmom.jit import SERIAL
from fastmom.kernels.selection import weighted_select
from fastmom.solvers import status
from fastmom.solvers.copies import first_copies
from fastmom.solvers.design import raw_design
from tests.problems import LAYOUTS
from tests.solvers.test_convex import NAMES, regression

ROBUST = ["fit", "mom_lasso", "mom_sqrt_lasso", "cross_validate"]
X, Y, COEF, _, BAD = make("vertical", 200, 20, 3, 0.05, 0)
COUNTS = np.random.default_rng(0).integers(4, size=200)
KEPT = COUNTS > 0


def repeated(*arrays, counts=COUNTS):
    return [np.repeat(array, counts, axis=0) for array in arrays]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n", "d", "density"), [(50, 8, 1), (300, 700, 0.1), (5000, 30, 0.7)])
def test_weighted_lasso_is_scikit_learns(layout, fit_intercept, n, d, density):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (n, d)) * (rng.random((n, d)) < density)
    y, weights = X[:, :5].sum(axis=1) + rng.normal(size=n), rng.lognormal(size=n)
    peer = Lasso(0.01, fit_intercept=fit_intercept, tol=1e-13, max_iter=10**5).fit(X, y, weights)
    keywords = {"fit_intercept": fit_intercept, "sample_weight": weights, "tol": 1e-10}
    fit = fastmom.lasso(LAYOUTS[layout](X), y, 0.01, **keywords)
    np.testing.assert_allclose(fit.predict(X), peer.predict(X), atol=1e-5)
    residual = y - fit.predict(X)
    assert fit.sigma == pytest.approx(np.sqrt(np.average(residual**2, weights=weights)))
    np.testing.assert_allclose(fit.outlier_score, abs(residual) / fit.sigma, atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("alpha", [None, 0.2])
@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("scale", [1, 0.1, 1e300, 1e-300])
def test_whole_weights_repeat_rows_exactly(name, alpha, discrete, scale):
    X, y = regression(200, 4 if discrete else 300)
    X, y = (np.sign(X), np.round(y / 3)) if discrete else (X, y)
    fit = getattr(fastmom, name)(X, y, alpha=alpha, tol=1e-10, sample_weight=scale * COUNTS)
    expected = getattr(fastmom, name)(*repeated(X, y), alpha=alpha, tol=1e-10)
    for field in ("coef", "intercept", "sigma", "alpha", "penalty_factor"):
        np.testing.assert_allclose(getattr(fit, field), getattr(expected, field), atol=1e-6)
    np.testing.assert_array_equal(fit.penalty_weights, expected.penalty_weights)


@pytest.mark.parametrize("name", ["lasso", "sqrt_slope"])
def test_path_and_lepski_repeat_rows(name):
    keywords = {"estimator": name, "n_alphas": 5}
    weighted = fastmom.path(X, Y, sample_weight=COUNTS, **keywords)
    expected = fastmom.path(*repeated(X, Y), **keywords)
    for field in ("alphas", "coefs", "intercepts", "sigmas"):
        np.testing.assert_allclose(getattr(weighted, field), getattr(expected, field), atol=1e-3)
    chosen = fastmom.lepski(name, X, Y, sample_weight=COUNTS)
    np.testing.assert_allclose(chosen.coef, fastmom.lepski(name, *repeated(X, Y)).coef, atol=1e-3)


@pytest.mark.parametrize("name", ROBUST)
@pytest.mark.parametrize("light_slope", [2.5, -3])
def test_robust_estimators_follow_the_weight_and_not_the_count(name, light_slope):
    """A third of the rows has nine tenths of the weight, and a slope of its own."""
    rng = np.random.default_rng(0)
    X, heavy = rng.normal(size=(900, 3)), np.arange(900) % 3 == 0
    y, counts = (
        X[:, 0] * np.where(heavy, 3, light_slope) + 0.5 * rng.normal(size=900),
        1 + 17 * heavy,
    )
    fit = getattr(fastmom, name)(X, y, sample_weight=counts)
    expected = getattr(fastmom, name)(*repeated(X, y, counts=counts))
    np.testing.assert_allclose(fit.coef, expected.coef, atol=0.08)
    assert fit.coef[0] == pytest.approx(3, abs=0.1)
    assert fit.sigma == pytest.approx(expected.sigma, rel=0.15)


@pytest.mark.parametrize("name", [*NAMES, *ROBUST])
@pytest.mark.parametrize("layout", ["C", "csr"])
def test_weight_zero_deletes_a_row_whatever_it_holds(name, layout):
    function, store, spoilt, y = getattr(fastmom, name), LAYOUTS[layout], X.copy(), Y.copy()
    first, second, *others = np.flatnonzero(~KEPT)
    spoilt[first], y[second] = np.nan, np.inf
    fit = function(store(spoilt), y, sample_weight=7.0 * KEPT)
    expected = function(store(X[KEPT]), Y[KEPT])
    np.testing.assert_array_equal([*fit.coef, fit.sigma], [*expected.coef, expected.sigma])
    np.testing.assert_array_equal(fit.outlier_score[KEPT], expected.outlier_score)
    np.testing.assert_allclose(fit.outlier_score[others], fit.outlier_scores(X[others], Y[others]))
    assert np.isfinite(fit.outlier_score).all() and fit.outliers[second]
    for by_row in (fit.trusted, fit.depth):
        assert by_row is None or not by_row[~KEPT].any()


def test_iterate_and_the_criterion_take_weights():
    fit = fastmom.mom_sqrt_lasso(X, Y, 0.1, sample_weight=COUNTS)
    *_, last = fastmom.iterate(X, Y, 0.1, sample_weight=COUNTS)
    np.testing.assert_array_equal(last.coef, fit.coef)
    assert KEPT[last.block].all() and last.block.max() >= KEPT.sum()
    arguments = COEF, 1.0, 0.1, 1, 10.0
    weighted = fastmom.minmax_criterion(X, Y, *arguments, sample_weight=COUNTS)
    assert weighted == pytest.approx(fastmom.minmax_criterion(*repeated(X, Y), *arguments), 1e-4)


@pytest.mark.parametrize("layout", ["C", "F", "csr"])
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("rows", [None, np.random.default_rng(1).integers(200, size=(3, 90))])
def test_a_batch_is_its_single_fits(layout, shared, rows):
    Ys, weights = np.stack([Y, -Y, Y + X[:, 5]]), np.stack([COUNTS, COUNTS[::-1], 1 + COUNTS])
    given = COUNTS if shared else weights
    keywords = {"rows": rows, "sample_weight": given, "estimator": "sqrt_lasso"}
    fits = fastmom.fit_many(LAYOUTS[layout](X), Ys, **keywords)
    for i in range(3):
        some = slice(None) if rows is None else rows[i]
        fit = fastmom.sqrt_lasso(
            X[some], Ys[i, some], sample_weight=weights[i * (not shared), some]
        )
        np.testing.assert_allclose(fits.coef[i], fit.coef, atol=1e-6)
        np.testing.assert_allclose(fits.outlier_score[i], fit.outlier_score, atol=1e-6)
    keywords["sample_weight"] = da.from_array(given, chunks=2)
    lazy = fastmom.fit_many(LAYOUTS[layout](X), Ys, **keywords).compute(scheduler="synchronous")
    np.testing.assert_array_equal(lazy.coef, fits.coef)


def test_a_problem_with_no_weight_spoils_no_other():
    weights = np.stack([0 * COUNTS, COUNTS])
    fits = fastmom.fit_many(np.stack([X, X]), [Y, Y], estimator="lasso", sample_weight=weights)
    assert fits.status.tolist() == [status.BAD_SHAPE, status.OK]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (COUNTS - 1, "sample_weight must not be negative"),
        (np.where(KEPT, 1, np.nan), "sample_weight contains NaN"),
        (np.where(KEPT, 1, np.inf), "sample_weight contains NaN or infinity"),
        (0 * COUNTS, "sample_weight is zero for every row"),
        (COUNTS[1:], "sample_weight must have"),
        (COUNTS.astype(str), "sample_weight must hold real numbers"),
    ],
)
def test_bad_weights_are_named(weights, message):
    for function in (fastmom.fit, fastmom.path, fastmom.iterate, fastmom.cross_validate):
        with pytest.raises((TypeError, ValueError), match=message):
            function(X, Y, sample_weight=weights)
    with pytest.raises((TypeError, ValueError), match=message):
        fastmom.fit_many(X, [Y], sample_weight=weights)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(list(LAYOUTS)))
def test_first_copies(seed, layout):
    rng = np.random.default_rng(seed)
    table = rng.integers(-1, 2, (30, rng.integers(2, 14))) * rng.choice([-1.0, 1.0], (30, 1))
    table[:, :9] *= rng.integers(2)
    data = check_data(LAYOUTS[layout](table[:, 1:]), table[:, 0])
    found = first_copies(raw_design(data.source, SERIAL, np.zeros(1, bool)), data.y)
    expected = (table[:, None] == table).all(axis=2).argmax(axis=1)
    assert found.tolist() == (expected.tolist() if len(set(expected)) < 30 else [])


def test_effective_size():
    def size(X, y, weights=None):
        return check_data(X, y, weights).effective_size()

    rng = np.random.default_rng(0)
    weights, groups = rng.random(200), np.eye(8)[rng.integers(8, size=5000)]
    assert size(X, Y) == size(*repeated(X, Y, counts=10)) == 200
    assert size(X, Y, weights) == int(weights.sum() ** 2 / (weights**2).sum())
    assert size(X, Y, np.r_[500, np.ones(199)]) == 199
    for mean in (np.ones(8), 10.0 * np.arange(8), np.r_[0, 0, 0, 0, 1, 2, 3, 4]):
        assert size(groups, np.log1p(rng.poisson(groups @ mean))) == 5000
    blank = scipy.sparse.random_array((5000, 300), density=0.005, random_state=rng)
    assert size(blank, rng.integers(5, size=5000)) > 4900


def test_a_large_discrete_table_keeps_its_weak_effects():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(50_000, 3))
    y = rng.random(50_000) < 0.4 + X @ [0.03, -0.03, 0]
    fit = fastmom.lasso(X, y)
    np.testing.assert_allclose(fit.coef, [0.03, -0.03, 0], atol=0.012)
    cells, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    merged = fastmom.lasso(cells[:, :3], cells[:, 3], sample_weight=counts / 50_000)
    np.testing.assert_allclose(merged.coef, fit.coef, atol=1e-8)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 4)), min_size=1), st.floats(0, 1))
def test_weighted_select(pairs, share):
    values, counts = np.array(pairs).T
    rank = int(share * (counts.sum() - 1))
    found = weighted_select(1.0 * values, 1.0 * counts, rank + 0.5, np.empty((2, len(values))))
    assert found == np.sort(np.repeat(values, counts))[rank]
