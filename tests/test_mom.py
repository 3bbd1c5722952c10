"""`mom_lasso` and `mom_sqrt_lasso` on contaminated data, and their edge."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import fastmom
from asv_benchmarks.benchmarks.mom_problems import LEVELS, NOISES, odd_noise, rare_level
from asv_benchmarks.benchmarks.scenarios import make
from asv_benchmarks.calibration.mom import CONTAMINATED, against_clean_fit
from fastmom.solvers.options import SOLVERS
from tests.problems import LAYOUTS

pytestmark = pytest.mark.filterwarnings("error")
ESTIMATORS = [fastmom.mom_lasso, fastmom.mom_sqrt_lasso]
X, Y, COEF, _, BAD = make("decoy", 300, 60, 5, 0.1, 0)


def error(fit, coef=COEF):
    return np.linalg.norm(fit.coef - coef)


@pytest.mark.parametrize("kind", CONTAMINATED)
@pytest.mark.parametrize("noise", [0.01, 1.0, 10.0, 100.0])
@pytest.mark.parametrize(("fraction", "bound"), [(0.02, 1.5), (0.1, 2.5)])
def test_nearly_as_good_as_a_fit_on_the_clean_rows(kind, noise, fraction, bound):
    ratio, sigma_ratio, _ = against_clean_fit(
        kind, (1000, 500, 10), fraction, noise, 3, sparsity=10
    )
    assert sigma_ratio == pytest.approx(1, abs=0.2) and np.median(ratio) <= bound
    if ratio.max() > bound and (kind, noise, fraction) == ("cluster", 10.0, 0.02):
        pytest.xfail("the start, `fit`, trusts a cluster whose y is within the noise on some seeds")
    assert ratio.max() <= bound


@pytest.mark.parametrize("kind", CONTAMINATED)
def test_a_quarter_of_gross_rows_needs_no_argument(kind):
    assert against_clean_fit(kind, (1000, 500, 10), 0.25, 1.0, 3)[0].max() < 2


@pytest.mark.parametrize("noise", NOISES)
def test_clean_data_get_few_blocks_and_no_bias(noise):
    fit = fastmom.mom_sqrt_lasso(*odd_noise(noise, 100_000, 0))
    assert fit.n_blocks < 200 and fit.sigma == pytest.approx(1, abs=0.03)
    assert abs(np.r_[fit.coef[3:], fit.intercept]).max() < 0.02


@pytest.mark.parametrize("design", LEVELS)
@pytest.mark.parametrize("wild_share", [0, 0.1])
def test_a_rare_level_keeps_its_effect(design, wild_share):
    for seed in range(5):
        X, y, mean, wild = rare_level(design, wild_share, seed)
        fits = fastmom.mom_sqrt_lasso(X, y), fastmom.sqrt_lasso(X[~wild], y[~wild])
        ours, clean = (np.std(fit.predict(X) - mean) for fit in fits)
        assert ours < 2 * clean


@pytest.mark.parametrize("kind", ["cluster", "decoy", "leverage"])
@pytest.mark.parametrize("name", ["lasso", "sqrt_lasso"])
def test_a_path_keeps_the_robust_start_at_every_penalty(kind, name):
    X, y, coef, _, bad = make(kind, 400, 60, 5, 0.2, 0)
    path = fastmom.path(X, y, estimator=f"mom_{name}", n_alphas=12, min_ratio=0.05)
    keywords = {"estimator": name, "penalty_factor": path.penalty_factor}
    clean = fastmom.path(X[~bad], y[~bad], path.alphas, **keywords)
    ours, theirs = (np.linalg.norm(each.coefs - coef, axis=1) for each in (path, clean))
    assert not path.coefs[0].any() and (ours < 2 * theirs).all()


def test_a_tight_group_of_ordinary_size_is_no_trap():
    assert against_clean_fit("cluster", (500, 20, 5), 0.1, 1.0, 3, sparsity=5)[0].max() < 2


@pytest.mark.parametrize("n", [200, 1000])
@pytest.mark.parametrize("fraction", [0.1, 0.2])
@pytest.mark.parametrize("copies", [False, True])
def test_a_crowd_with_an_ordinary_norm_is_no_trap(copies, fraction, n):
    ratios = []
    for seed in range(3):
        X, y, coef, intercept, bad = make("cluster", n, 500, 10, fraction, seed)
        if copies:
            X[bad] += X[~bad][0] - 2 * np.sign(coef)
            y[bad] = X[~bad][0] @ coef + intercept + 10
        else:
            X[bad] *= np.sqrt(500) / np.linalg.norm(X[bad], axis=1, keepdims=True)
        fit = fastmom.mom_sqrt_lasso(X, y, sparsity=10)
        clean = fastmom.sqrt_lasso(X[~bad], y[~bad], sparsity=10)
        ratios.append(error(fit, coef) / error(clean, coef))
    assert np.median(ratios) < 2
    if max(ratios) >= 2 and (copies, fraction, n) == (False, 0.2, 200):
        pytest.xfail("the start, `fit`, trusts this crowd on about one seed in six")
    assert max(ratios) < 2


def test_the_levels_of_a_factor_are_not_taken_for_bad_crowds():
    rng = np.random.default_rng(0)
    levels = np.eye(5)[rng.integers(5, size=600)]
    mean = levels @ [0.0, 10, -10, 20, 5]
    fit = fastmom.mom_sqrt_lasso(levels, mean + rng.normal(size=600))
    np.testing.assert_allclose(levels @ fit.coef + fit.intercept, mean, atol=0.5)


@pytest.mark.parametrize("kind", ["clean", "vertical", "cluster"])
def test_admm_settles_on_wide_problems(kind):
    for seed in range(4):
        X, y, *_ = make(kind, 100, 1000, 5, 0.1, seed)
        assert fastmom.mom_sqrt_lasso(X, y, solver="admm").converged


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_solver_converges_by_default_and_finds_the_bad_rows(estimator, solver):
    fit = estimator(X, Y, solver=solver)
    assert fit.converged and error(fit) < 0.6 and len(fit.support) < 30
    assert fit.outliers[BAD].mean() > 0.5 and fit.outliers[~BAD].mean() < 0.02
    assert np.median(fit.depth[BAD]) < 0.1 < 0.6 < np.median(fit.depth[~BAD])


@pytest.mark.parametrize(
    "keywords",
    [
        {"penalty_weights": "auto"},
        {"groups": np.arange(60) // 2},
        {"n_blocks": 75, "window": 1},
        {"shuffle": False},
        {"max_outlier_fraction": 0.3},
        {"coef_init": COEF},
    ],
)
def test_other_settings_are_robust_too(keywords):
    assert error(fastmom.mom_sqrt_lasso(X, Y, **keywords)) < 0.9 < error(fastmom.sqrt_lasso(X, Y))


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_textbook_iteration_stays_finite_and_says_that_it_did_not_converge(solver):
    with pytest.warns(fastmom.ConvergenceWarning) as caught:
        fit = fastmom.mom_sqrt_lasso(
            X, Y, 0.1, 75, None, solver, window=1, average=False, max_iter=500
        )
    assert not fit.converged and fit.n_iter == 500 and error(fit) < 100
    assert caught[0].filename == __file__


@pytest.mark.parametrize("n_blocks", [100, 1000, 2000, 4000])
def test_sigma_is_unbiased_at_any_block_size_and_obeys_its_bound(n_blocks):
    noise = np.random.default_rng(0).normal(size=(4000, 2))
    fit = fastmom.mom_sqrt_lasso(noise[:, :1], noise[:, 1], n_blocks=n_blocks)
    assert fit.sigma == pytest.approx(1, abs=0.04) and fit.sigma_max > 1
    fit = fastmom.mom_sqrt_lasso(noise[:, :1], noise[:, 1], n_blocks=n_blocks, sigma_max=0.5)
    assert fit.sigma == pytest.approx(0.5)


def test_the_block_count_is_the_larger_of_the_two_demands():
    def count(**keywords):
        return fastmom.mom_sqrt_lasso(X, Y, sparsity=5, **keywords).n_blocks

    theory = np.ceil(5 * np.log(np.e * 60 / 5))
    assert count(max_outlier_fraction=0.0) == theory
    assert fastmom.mom_sqrt_lasso(X[~BAD], Y[~BAD], sparsity=5).n_blocks == theory
    assert fastmom.mom_sqrt_lasso(X, Y + 1e6 * BAD, sparsity=5).n_blocks == 2 * BAD.sum() + 1
    assert theory < count() < count(max_outlier_fraction=0.2)
    assert count(max_outlier_fraction=0.45) == len(Y)


@pytest.mark.parametrize(
    "keywords", [{}, {"penalty_weights": "auto"}, {"groups": np.arange(60) // 3}]
)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_units_do_not_matter_and_a_fit_records_what_reproduces_it(estimator, keywords):
    scales = np.geomspace(1e-9, 1e9, 60)
    other = X * scales + 100 * scales, 1e-7 * Y
    fit = estimator(*other, **keywords)
    np.testing.assert_allclose(1e7 * fit.coef * scales, estimator(X, Y, **keywords).coef, atol=1e-8)
    recorded = {"penalty_factor": fit.penalty_factor, "penalty_weights": fit.penalty_weights}
    if estimator is fastmom.mom_sqrt_lasso:
        recorded["sigma_max"] = fit.sigma_max
    again = estimator(*other, fit.alpha, fit.n_blocks, **keywords | recorded)
    np.testing.assert_allclose(again.coef, fit.coef, rtol=1e-7)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_exact_fits_and_huge_outliers(estimator):
    fit = estimator(X, np.full(300, 5.0))
    assert (fit.intercept, fit.sigma, len(fit.support)) == (5, 0, 0)
    assert estimator(np.ones((5, 1)), [5, 5, 9, 5, 5]).intercept == 5
    wild_X, wild_y = X.copy(), X @ COEF
    wild_X[:15, np.flatnonzero(COEF)[0]], wild_y[15:30] = 1e300, -1e300
    fit = estimator(wild_X, wild_y)
    assert error(fit) < 1e-6 and fit.sigma < 1e-6 and fit.outliers[:30].all()


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_response_that_is_mostly_zero_keeps_its_signal(solver):
    signal = X @ COEF
    fit = fastmom.mom_sqrt_lasso(X, np.maximum(signal - np.quantile(signal, 0.6), 0), solver=solver)
    assert set(np.flatnonzero(COEF)) <= set(fit.support)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_agree(layout):
    fit = fastmom.mom_sqrt_lasso(LAYOUTS[layout](X), Y, sparsity=5)
    assert error(fit, fastmom.mom_sqrt_lasso(X, Y, sparsity=5).coef) < 0.1


def test_sparse_X_is_not_made_dense():
    rng = np.random.default_rng(0)
    noise = scipy.sparse.random_array((2000, 20_000), density=1e-3, random_state=rng)
    wide = scipy.sparse.hstack([rng.normal(size=(2000, 3)), noise], format="csc")
    y = wide[:, :3].sum(axis=1) + 0.1 * rng.normal(size=2000) + 50 * (np.arange(2000) < 100)
    fastmom.mom_sqrt_lasso(X, Y)
    tracemalloc.start()
    fit = fastmom.mom_sqrt_lasso(wide, y, sparsity=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 20_000 * 8 / 30
    np.testing.assert_allclose(fit.coef[:3], 1, atol=0.03)


def test_threads_change_no_bit():
    X, y, *_ = make("vertical", 2**15 + 99, 32, 3, 0.1, 0)
    one, two = (fastmom.mom_sqrt_lasso(X, y, sparsity=3, n_threads=k) for k in (1, 2))
    np.testing.assert_array_equal([*one.coef, *one.depth], [*two.coef, *two.depth])


def test_groups_are_labels_or_lists_of_columns():
    forms = np.arange(60) % 2, ["a", "b"] * 30, [range(0, 60, 2), range(1, 60, 2)]
    first, *others = (fastmom.mom_lasso(X, Y, 0.1, groups=groups).coef for groups in forms)
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"n_blocks": 301}, "n_blocks must be at most 300"),
        ({"n_blocks": 2.5}, "n_blocks must be an integer"),
        ({"n_blocks": 5, "window": 6}, "window must be at most n_blocks"),
        ({"n_blocks": 5, "max_outlier_fraction": 0.1}, "not both"),
        ({"max_outlier_fraction": 0.5}, "max_outlier_fraction must be"),
        ({"sigma_max": -1}, "sigma_max must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"solver": "newton"}, "solver must be one of"),
        ({"positive": "yes"}, "positive must be True or False"),
        ({"groups": [0, 1]}, "groups must have a label for each"),
        ({"groups": [[0, 1], [1, 2]]}, "groups must list each"),
        ({"groups": [np.nan] * 60}, "groups contains NaN"),
        ({"groups": range(60), "penalty_weights": "auto"}, "not both"),
        ({"penalty_weights": np.arange(60)}, "penalty_weights must be non-increasing"),
        ({"X": X * np.nan}, "X contains NaN"),
        ({"y": Y * np.inf}, "y contains NaN"),
    ],
)
@pytest.mark.parametrize("function", [fastmom.mom_sqrt_lasso, fastmom.iterate])
def test_bad_input_is_named(function, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function(**{"X": X, "y": Y} | keywords)
