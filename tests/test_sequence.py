import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastmom import sequence

from .kernels.inputs import seeded, vectors

# Each estimator as a function of (y, σ) that scales like y.
ESTIMATORS = {
    "median_variance": lambda y, sigma: sequence.median_variance(y) ** 0.5,
    "trimmed_variance": lambda y, sigma: sequence.trimmed_variance(y, len(y) // 10) ** 0.5,
    "mom_variance": lambda y, sigma: sequence.mom_variance(y) ** 0.5,
    "slope": lambda y, sigma: np.hstack(sequence.slope(y)),
    "slope, heavy": lambda y, sigma: np.hstack(sequence.slope(y, tail_index=3)),
    "sqrt_slope": lambda y, sigma: np.hstack(sequence.sqrt_slope(y)),
    "l2_norm": lambda y, sigma: sequence.l2_norm(y),
    "l2_norm, σ": lambda y, sigma: sequence.l2_norm(y, sigma=sigma),
    "l2_norm, s and σ": lambda y, sigma: sequence.l2_norm(y, 1, sigma),
    "linear_functional": lambda y, sigma: sequence.linear_functional(y, 1, sigma),
}
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def problem(d, s, height=10.0, sigma=1.0, seed=0):
    rng, theta = np.random.default_rng(seed), np.zeros(d)
    theta[rng.choice(d, s, replace=False)] = height * sigma
    return theta + sigma * rng.standard_normal(d), theta


def gaussian_weights(d):
    return np.sqrt(2 * np.log(2 * d / np.arange(1, d + 1)))


def test_variances_follow_their_formulas():
    y, _ = problem(1000, 20)
    assert_allclose(sequence.median_variance(y), np.median(y**2) / stats.chi2(1).median())
    assert_allclose(sequence.trimmed_variance(y, 30), np.sort(y**2)[:970].sum() / 1000)
    means = (y**2).reshape(100, 10).mean(axis=1)
    assert_allclose(sequence.mom_variance(y, 100), np.median(means) / stats.chi2(10).median() * 10)


@pytest.mark.parametrize("sigma", [0.01, 100])
def test_noise_levels_are_consistent(sigma):
    y, _ = problem(400_000, 50, sigma=sigma)
    variances = [
        sequence.median_variance(y),
        sequence.trimmed_variance(y, 50),
        sequence.mom_variance(y),
        sequence.mom_variance(y, 160_000),
        sequence.slope(y).sigma ** 2,
        sequence.slope(y, tail_index=4).sigma ** 2,
        sequence.sqrt_slope(y).sigma ** 2,
    ]
    assert_allclose(variances, sigma**2, rtol=0.015)


def assert_optimal(theta, objective):
    x = cp.Variable(len(theta))
    expression = objective(x)
    optimum = cp.Problem(cp.Minimize(expression)).solve(cp.CLARABEL)
    x.value = theta
    assert expression.value == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("tail_index", [None, 4])
def test_slope_matches_cvxpy(seed, tail_index):
    y = np.round(problem(40, 3, seed=seed)[0], 1)
    theta, sigma = sequence.slope(y, tail_index)
    weights = 2 * gaussian_weights(40)
    if tail_index:  # Eξ⁴ = 3
        weights = 2 * (2 * np.e * 3 * 40 / np.arange(1, 41)) ** 0.25
    assert theta.any()
    assert_optimal(theta, lambda x: cp.sum_squares(y - x) + sigma * cp.dotsort(cp.abs(x), weights))


@pytest.mark.parametrize(
    "y",
    [
        problem(40, 2)[0],
        np.round(problem(60, 3, seed=1)[0]),
        problem(40, 20)[0],
        *(problem(40, s)[1] for s in (2, 5, 6, 7, 15)),
        np.array([3.0]),
    ],
)
def test_sqrt_slope_matches_cvxpy(y):
    theta, sigma = sequence.sqrt_slope(y)
    weights = gaussian_weights(len(y)) / np.sqrt(len(y))
    assert_optimal(theta, lambda x: cp.norm(y - x) + cp.dotsort(cp.abs(x), weights))
    assert sigma == pytest.approx(norm(y - theta) / np.sqrt(len(y)), abs=1e-7)


@pytest.mark.parametrize("tail_index", [2.5, 3, 5, 10, 1e300])
def test_slope_removes_the_noise_that_it_expects(tail_index):
    d, s, df = 100_000, 100, min(tail_index, 1e6)
    theta = problem(d, s, height=1e4)[1]
    y = theta + np.random.default_rng(1).standard_t(df, d) * np.sqrt(1 - 2 / df)
    estimate = sequence.slope(y, tail_index).theta
    assert estimate[theta != 0].all()
    assert norm(estimate[theta == 0]) < 0.25 * norm(estimate - theta)
    assert norm(estimate - theta) < 6 * np.sqrt(s) * (d / s) ** (1 / df)


def test_minimax_functionals_follow_their_formulas():
    y, _ = problem(10_000, 20, sigma=2.0)
    cut = 2 * np.log(1 + 10_000 / 20**2)
    kept = y[y**2 > 4 * cut]
    alpha = stats.chi2(1).expect(lb=cut, conditional=True)
    assert_allclose(sequence.l2_norm(y, 20, 2.0), np.sqrt(np.sum(kept**2 - 4 * alpha)))
    assert_allclose(sequence.l2_norm(y, 101, 2.0), np.sqrt(np.sum(y**2 - 4)))
    assert_allclose(sequence.linear_functional(y, 20, 2.0), kept.sum())


@pytest.mark.parametrize("s", [30, 3000, 20_000])
@pytest.mark.parametrize("knows_s", [False, True])
@pytest.mark.parametrize("sigma", [None, 3.0])
def test_l2_norm_is_accurate(s, knows_s, sigma):
    y, theta = problem(100_000, s, sigma=3.0)
    assert_allclose(sequence.l2_norm(y, s if knows_s else None, sigma), norm(theta), rtol=0.05)


def test_l2_norm_with_known_sigma_sees_weak_effects_and_not_noise():
    y, theta = problem(100_000, 50_000, height=0.5)
    assert_allclose(sequence.l2_norm(y, sigma=1.0), norm(theta), rtol=0.05)
    assert sequence.l2_norm(y - theta, sigma=1.0) == 0


@every_estimator
@pytest.mark.parametrize("unit", [1e-300, 1e-150, 1e150, 1e300])
def test_results_scale_with_y(name, unit):
    y, _ = problem(500, 5)
    if "variance" in name and unit == 1e300:
        with pytest.raises(ValueError, match="overflows"):
            ESTIMATORS[name](y * unit, unit)
    elif "variance" not in name or unit > 1e-300:  # a variance of 1e-600 rounds to 0
        assert_allclose(ESTIMATORS[name](y * unit, unit) / unit, ESTIMATORS[name](y, 1.0), 1e-9)


@pytest.mark.parametrize("name", list(ESTIMATORS)[:6])
def test_the_size_of_an_outlier_does_not_matter(name):
    y, _ = problem(500, 5)
    mild, wild = np.append([1e4, -2e4], y), np.append([1e300, -1.7e308], y)
    results = [np.atleast_1d(ESTIMATORS[name](data, 1.0))[-501:] for data in (mild, wild)]
    assert_allclose(*results, rtol=1e-9)


@every_estimator
@pytest.mark.parametrize("y", [[0.0], [2.0], [1.0, -3.0], [0.0] * 9, [5.0] * 9, [5e-324] * 9])
def test_degenerate_data_gives_finite_results(name, y):
    assert np.isfinite(ESTIMATORS[name](y, 1.0)).all()


@seeded
@given(vectors(min_size=1, finite=True))
def test_input_is_left_alone_and_its_form_does_not_matter(y):
    y = y.astype(float)
    other = np.repeat(y.astype(">f8"), 2)[::2, None]
    y.flags.writeable = False
    for estimator in ESTIMATORS.values():
        result = estimator(y, 1.0)
        assert np.isfinite(result).all()
        assert_array_equal(estimator(other, 1.0), result)


@every_estimator
@pytest.mark.parametrize(
    "y", [[], [1, np.nan], [np.inf], ["a"], [1j], np.ones((2, 2)), np.ma.masked_equal([1, 2], 2)]
)
def test_bad_data_is_named(name, y):
    with pytest.raises((TypeError, ValueError), match=r"^y "):
        ESTIMATORS[name](y, 1.0)


@pytest.mark.parametrize(
    "function, arguments",
    [
        (sequence.trimmed_variance, {"sparsity": 10}),
        (sequence.trimmed_variance, {"sparsity": 1.5}),
        (sequence.mom_variance, {"n_blocks": 11}),
        (sequence.slope, {"tail_index": 1.9}),
        (sequence.slope, {"tail_index": np.nan}),
        (sequence.l2_norm, {"sparsity": 10}),
        (sequence.l2_norm, {"sigma": -1}),
        (sequence.linear_functional, {"sparsity": 0, "sigma": 1}),
        (sequence.linear_functional, {"sigma": np.inf, "sparsity": 1}),
    ],
)
def test_bad_parameters_are_named(function, arguments):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(arguments))} must"):
        function(np.arange(10.0), **arguments)
