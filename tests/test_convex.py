"""The convex estimators as a user meets them: chosen penalties, paths, inputs and errors."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import fastmom
from asv_benchmarks.benchmarks import scenarios
from tests.solvers.test_convex import NAMES, regression

X, Y = regression(80, 40)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("keywords", [{}, {"sparsity": 3}, {"penalty_factor": np.arange(40) / 20}])
def test_chosen_penalty_ignores_units_and_is_reproduced(name, keywords):
    estimator, units = getattr(fastmom, name), np.logspace(-8, 8, 40)
    fit = estimator(X * units, Y * 1e5, **keywords)
    np.testing.assert_allclose(fit.coef * units / 1e5, estimator(X, Y, **keywords).coef, atol=1e-5)
    penalty = fit.penalty_weights if "slope" in name else fit.alpha
    again = estimator(X * units, Y * 1e5, penalty, penalty_factor=fit.penalty_factor)
    np.testing.assert_allclose(again.coef * units, fit.coef * units, atol=1)


@pytest.mark.parametrize("name", ["lasso", "slope"])
def test_given_noise_level_scales_the_penalty(name):
    low, high = (getattr(fastmom, name)(X, Y, sigma=sigma, sparsity=3) for sigma in (1, 3))
    np.testing.assert_allclose(high.alpha * high.penalty_factor, 3 * low.alpha * low.penalty_factor)
    assert abs(high.coef).sum() < abs(low.coef).sum()


@pytest.mark.parametrize("seed", range(3))
def test_theory_is_near_the_best_tuned_lasso(seed):
    problem = scenarios.make("clean", 1000, 500, 10, 0.0, seed)
    coefs = fastmom.path(problem.X, problem.y, n_alphas=30).coefs
    best = np.linalg.norm(coefs - problem.coef, axis=1).min()
    for fit, limit in [
        (fastmom.sqrt_lasso(problem.X, problem.y, sparsity=10), 1.2),
        (fastmom.sqrt_lasso(problem.X, problem.y), 1.4),
        (fastmom.sqrt_slope(problem.X, problem.y), 1.5),
    ]:
        assert np.linalg.norm(fit.coef - problem.coef) < limit * best
        assert fit.sigma == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("power", [1, 5])
def test_very_wide_data_is_not_interpolated(name, power):
    X, y = regression(60, 10_000)
    X[:, 3:] **= power  # heavy tails
    fit = getattr(fastmom, name)(X, y)
    assert len(fit.support) < 35
    assert 0.5 < fit.sigma < 2.5


@pytest.mark.parametrize("name", ["lasso", "sqrt_lasso"])
@pytest.mark.parametrize("max_sparsity", [None, 3, 1000])
def test_public_lepski_is_the_built_in_rule(name, max_sparsity):
    problem = scenarios.make("clean", 200, 100, 12, 0.0, 0)
    built_in = getattr(fastmom, name)(problem.X, problem.y, max_sparsity=max_sparsity)
    public = fastmom.lepski(name, problem.X, problem.y, max_sparsity)
    assert public.sparsity == built_in.sparsity
    np.testing.assert_allclose(public.coef, built_in.coef, atol=1e-5)


def test_lepski_around_a_users_estimator():
    def screened_least_squares(X, y, sparsity):
        kept, coef = np.argsort(-abs(X.T @ y))[:sparsity], np.zeros(X.shape[1])
        coef[kept] = np.linalg.lstsq(X[:, kept], y)[0]
        return coef, np.std(y - X @ coef)

    X, y = regression(2000, 100)
    coef, sigma = fastmom.lepski(screened_least_squares, X, y - 1, max_sparsity=16)
    assert 3 <= np.count_nonzero(coef) <= 16
    assert sigma == pytest.approx(1, abs=0.1)
    with pytest.raises(TypeError, match="estimator must return"):
        fastmom.lepski(lambda X, y, sparsity: None, X, y)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(80, 40), (50, 200)])
@pytest.mark.parametrize("alphas", [None, [0.3, 2.0, 0.2, 0.5]])
def test_path_is_the_single_fits(name, shape, alphas):
    X, y = regression(*shape)
    factors = 1.0 * (np.arange(shape[1]) != 5)
    path = fastmom.path(
        X, y, alphas, estimator=name, n_alphas=6, min_ratio=0.2, penalty_factor=factors
    )
    for k, alpha in enumerate(path.alphas):
        fit = getattr(fastmom, name)(X, y, alpha=alpha, penalty_factor=path.penalty_factor)
        np.testing.assert_allclose(path.coefs[k], fit.coef, atol=1e-4)
        assert (path.intercepts[k], path.sigmas[k]) == pytest.approx(
            (fit.intercept, fit.sigma), abs=1e-4
        )
    if alphas is None:
        assert np.flatnonzero(path.coefs[0]).tolist() == [5]
        just_below = fastmom.path(
            X, y, path.alphas[:1] * 0.99, estimator=name, penalty_factor=path.penalty_factor
        )
        assert np.count_nonzero(just_below.coefs) > 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(path)).coefs, path.coefs)


@pytest.mark.parametrize("name", ["mom_lasso", "mom_sqrt_lasso"])
def test_robust_path_withstands_wild_responses(name):
    X, y = regression(400, 20)
    y[:20] = 1e6
    path = fastmom.path(X, y, estimator=getattr(fastmom, name), n_alphas=6, min_ratio=0.05)
    errors = np.linalg.norm(path.coefs - 2 * (np.arange(20) < 3), axis=1)
    assert errors[0] > 2
    assert errors[-1] < 0.6


def test_other_kinds_of_input(tmp_path):
    rounded = np.round(X * 8)
    expected = fastmom.lasso(rounded, Y, 1.0).coef
    np.save(tmp_path / "X.npy", rounded)
    mapped, strided = np.load(tmp_path / "X.npy", mmap_mode="r"), np.repeat(rounded, 2, 1)[:, ::2]
    for other in [mapped, strided, rounded.tolist(), *map(rounded.astype, [int, ">f8", "f4"])]:
        np.testing.assert_allclose(fastmom.lasso(other, Y[:, None], 1.0).coef, expected, atol=1e-12)


def test_large_sparse_design_is_not_made_dense():
    rng, n, d = np.random.default_rng(0), 20_000, 200_000
    rows = (np.arange(20) * 1000 + rng.integers(1000, size=(d, 20))).ravel()
    X = scipy.sparse.csc_array((rng.normal(size=20 * d), rows, np.arange(d + 1) * 20), (n, d))
    y = X @ (5.0 * (np.arange(d) < 20)) + rng.normal(size=n)
    fastmom.sqrt_slope(X[:, :5], y)  # loads the compiled code
    tracemalloc.start()
    fits = fastmom.sqrt_lasso(X, y, sparsity=20), fastmom.sqrt_slope(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.data.nbytes
    assert all((fit.coef[:20] > 2).all() for fit in fits)


@pytest.mark.parametrize("d", [5, 40])
def test_a_row_with_no_residual_is_checked_too(d):
    rows, y = X[:, :d].copy(), Y.copy()
    rows[50, 3], y[50] = np.nan, 0.0
    with pytest.raises(ValueError, match="X contains NaN"):
        fastmom.lasso(rows, y, 1e9, fit_intercept=False)


def test_iteration_limit_warns():
    X, y = regression(100, 400)
    with pytest.warns(fastmom.ConvergenceWarning, match="lasso"):
        assert not fastmom.lasso(X, y, 0.01, max_iter=1).converged
    with pytest.warns(fastmom.ConvergenceWarning, match="path"):
        assert not fastmom.path(X, y, [0.01], max_iter=1).converged.any()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 41])
@pytest.mark.parametrize(
    "call",
    [
        fastmom.sqrt_slope,
        fastmom.path,
        lambda X, y: fastmom.path(X, y, [1.0, 0.1]),
        lambda X, y: fastmom.path(X, y, np.linspace(2, 1, 10)),
        lambda X, y: fastmom.lasso(X, y, 0.1),
        lambda X, y: fastmom.lasso(scipy.sparse.csc_array(X), y, 0.1),
        lambda X, y: fastmom.lepski("lasso", X, y),
    ],
)
def test_non_finite_data_is_refused(call, bad, row):
    hole = np.where(np.arange(80) == row, bad, 0.0)
    with pytest.raises(ValueError, match="X contains NaN or infinity"):
        call(np.column_stack([X, X[:, 0] + hole]), Y)
    with pytest.raises(ValueError, match="y contains NaN or infinity"):
        call(X, Y + hole)


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (fastmom.slope, {"penalty_weights": np.arange(40)}, "penalty_weights must be non-incr"),
        (fastmom.slope, {"penalty_weights": -np.arange(40)}, "penalty_weights must not be neg"),
        (fastmom.slope, {"penalty_weights": np.ones(40), "sparsity": 2}, "not both"),
        (fastmom.lasso, {"alpha": np.nan}, "alpha must be"),
        (fastmom.lasso, {"n_threads": 0}, "n_threads"),
        (fastmom.path, {"alphas": [1, -1]}, "alphas must not be negative"),
        (fastmom.path, {"n_alphas": 0}, "n_alphas"),
        (fastmom.path, {"estimator": "ridge"}, "estimator must be one of"),
        (fastmom.path, {"sparsity": 2}, "takes no argument 'sparsity'"),
        (fastmom.path, {"n_blocks": 2}, "takes no argument 'n_blocks'"),
    ],
)
def test_impossible_arguments(function, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(X, Y, **keywords)
