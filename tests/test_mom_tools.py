"""`iterate`, `cross_validate` and `minmax_criterion`."""

import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from sklearn.linear_model import Lasso, Ridge

import fastmom
from asv_benchmarks.benchmarks.scenarios import make
from fastmom.solvers.mom.losses import C
from fastmom.solvers.options import SOLVERS

X, Y, COEF, INTERCEPT, BAD = make("decoy", 200, 40, 4, 0.1, 0)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("estimator", [fastmom.mom_lasso, fastmom.mom_sqrt_lasso])
def test_iterate_has_the_bits_of_the_compiled_loop(estimator, solver):
    states = list(fastmom.iterate(X, Y, estimator=estimator, solver=solver))
    with pytest.warns(fastmom.ConvergenceWarning):
        early = estimator(X, Y, 0.1, solver=solver, max_iter=3, tol=0)
    later = list(fastmom.iterate(X, Y, 0.1, estimator=estimator, solver=solver))
    for state, fit in (states[-1], estimator(X, Y, solver=solver)), (later[2], early):
        np.testing.assert_array_equal(state.coef, fit.coef)
        for name in ("intercept", "sigma", "n_iter", "converged"):
            assert getattr(state, name) == getattr(fit, name)


def test_iterate_yields_the_median_block_and_a_falling_objective():
    settings = {"window": 1, "shuffle": False, "max_iter": 30, "coef_init": np.zeros(40)}
    states = list(fastmom.iterate(X, Y, 0.1, 50, **settings))
    assert all(len(set(s.block // 4)) == 1 for s in states)  # less its gross rows
    assert np.median([len(s.block) for s in states]) == 4
    states = list(fastmom.iterate(X, Y, 0.1, 1, estimator="mom_lasso"))
    last = states[-1]
    value = np.mean((Y - X @ last.coef - last.intercept) ** 2) / 2 + 0.1 * abs(last.coef).sum()
    assert states[0].objective > last.objective == pytest.approx(value)


@pytest.mark.parametrize("solver", ["admm", "fista", "subgradient"])
def test_a_callers_prox_works_in_the_callers_units(solver):
    X_scaled, y = X[:, :10] * np.linspace(5, 10, 10), 30 * Y
    for peer, prox in [
        (Lasso(40, tol=1e-12), lambda v, step: np.sign(v) * np.maximum(abs(v) - step, 0)),
        (Ridge(40 * len(y)), lambda v, step: v / (1 + step)),
    ][: 1 if solver == "subgradient" else 2]:
        *_, last = fastmom.iterate(
            X_scaled, y, 40, 1, estimator="mom_lasso", solver=solver, prox=prox
        )
        np.testing.assert_allclose(last.coef, peer.fit(X_scaled, y).coef_, atol=1e-5)


def test_a_bad_prox_is_named():
    with pytest.raises(ValueError, match="the result of prox contains NaN"):
        next(fastmom.iterate(X, Y, prox=lambda v, step: v * np.nan))
    with pytest.raises(TypeError, match="prox needs a dense X"):
        fastmom.iterate(scipy.sparse.csr_array(X), Y, prox=lambda v, step: v)
    with pytest.raises(ValueError, match="not both"):
        fastmom.iterate(X, Y, prox=lambda v, step: v, positive=True)


@pytest.mark.parametrize("estimator", [fastmom.mom_lasso, fastmom.mom_sqrt_lasso])
def test_cross_validation_is_not_swayed_by_wild_rows(estimator):
    fit = fastmom.cross_validate(X, np.where(BAD, 1e300, Y), estimator=estimator)
    assert fit.scores.shape == (len(fit.block_counts), len(fit.alphas))
    assert fit.alphas[-1] < fit.alpha < fit.alphas[0] and 0.8 < fit.scores.min() < 1.6
    assert np.linalg.norm(fit.coef - COEF) < 0.6
    again = estimator(
        X, np.where(BAD, 1e300, Y), fit.alpha, fit.n_blocks, penalty_factor=fit.penalty_factor
    )
    np.testing.assert_array_equal(again.coef, pickle.loads(pickle.dumps(fit)).coef)


def test_cross_validation_holds_rows_out_and_rejects_a_single_block():
    fit = fastmom.cross_validate(X, Y + 100 * BAD, [0.1, 10], [1, 60])
    assert (fit.alpha, fit.n_blocks) == (0.1, 60)
    noise = np.random.default_rng(0).normal(size=(60, 41))
    fit = fastmom.cross_validate(noise[:, 1:], noise[:, 0], [0, 1], 1)
    assert fit.alpha == 1 and fit.scores[0, 1] > 1.5 * fit.scores[0, 0]


@pytest.mark.parametrize(
    "keywords", [{"alphas": [-1]}, {"alphas": []}, {"n_blocks": [0]}, {"n_folds": 1}, {"alpha": 1}]
)
def test_cross_validation_names_a_bad_argument(keywords):
    with pytest.raises((TypeError, ValueError), match=next(iter(keywords))):
        fastmom.cross_validate(X, Y, **keywords)


def test_the_criterion_with_one_block_matches_a_direct_search():
    x, y, coef, sigma, alpha = X[:, :2], Y - 3, np.array([1.0, -2.0]), 2.0, 0.05

    def minus_t(point):
        rival, chi = point[:2], point[2]
        own, other = np.mean((y - x @ coef) ** 2), np.mean((y - x @ rival) ** 2)
        score = (sigma - chi) * (1 - 2 * (own + other) / (sigma + chi) ** 2)
        score += 2 * C * (own - other) / (sigma + chi)
        return -score - 2 * C * alpha * (abs(coef).sum() - abs(rival).sum())

    box = [(-3, 3), (-3, 3), (0, 10)]
    direct = -scipy.optimize.differential_evolution(minus_t, box, seed=0, tol=1e-8).fun
    ours = fastmom.minmax_criterion(x, y, coef, sigma, alpha, 1, 10.0, fit_intercept=False)
    assert ours == pytest.approx(direct, rel=1e-3)


def test_each_criterion_prefers_its_own_estimator():
    def criterion(fit, n_blocks, sigma_factor=1):
        sigma = sigma_factor * fit.sigma
        return fastmom.minmax_criterion(
            X, Y, fit.coef, sigma, 0.1, n_blocks, intercept=fit.intercept
        )

    robust, plain = fastmom.mom_sqrt_lasso(X, Y, 0.1, 66), fastmom.sqrt_lasso(X, Y, 0.1, tol=1e-12)
    assert 0 <= criterion(plain, 1) < 1e-6 < 1 < criterion(robust, 1)
    assert 0 <= 2 * criterion(robust, 66) < min(criterion(plain, 66), criterion(robust, 66, 3))
