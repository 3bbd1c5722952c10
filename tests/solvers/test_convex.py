"""The convex estimators against cvxpy, and against a duality gap worked out in NumPy."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmom
from tests.problems import LAYOUTS
from tests.solvers.test_gram_lasso import DESIGNS

NAMES = ["lasso", "sqrt_lasso", "slope", "sqrt_slope"]


def regression(n, d, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X[:, :3].sum(axis=1) * 2 + 1 + noise * rng.normal(size=n)


def solve(name, X, y, weights, **keywords):
    """The ℓ1 estimators get the first weight as their α."""
    return getattr(fastmom, name)(X, y, weights if "slope" in name else weights[0], **keywords)


def objective(name, residual, coef, weights):
    loss = np.sqrt(np.mean(residual**2)) if "sqrt" in name else np.mean(residual**2) / 2
    return loss + weights @ np.sort(abs(coef))[::-1]


def relative_gap(X, y, coef, intercept, weights):
    """Of a squared loss with an intercept."""
    residual, n = y - X @ coef - intercept, len(y)
    gradient = np.sort(abs(X.T @ (residual - residual.mean())))[::-1] / n
    theta = (residual - residual.mean()) / max(1, (gradient.cumsum() / weights.cumsum()).max())
    return 1 - (theta @ y - theta @ theta / 2) / n / objective("", residual, coef, weights)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(12))
def test_matches_cvxpy(name, seed):
    """With ties and zeros in the weights, unpenalised and duplicated columns, and exact fits."""
    rng = np.random.default_rng(seed)
    n, d = [(40, 8), (15, 30), (30, 25)][seed % 3]
    X, y = regression(n, d, seed)
    X[:, 4] = X[:, 0]
    weights = np.sort(rng.integers(4, size=d))[::-1] if "slope" in name else np.ones(d)
    weights = weights * [0.2, 0.01][seed % 2]
    factors = np.where(np.arange(d) % 7 == 1, 0, rng.uniform(0.5, 2, d)) if seed > 5 else np.ones(d)
    intercept, layout = seed % 4 > 0, LAYOUTS[list(LAYOUTS)[seed // 3]]
    fit = solve(name, layout(X), y, weights, penalty_factor=factors, fit_intercept=intercept)

    coef, shift = cp.Variable(d), cp.Variable()
    residual = y - X @ coef - intercept * shift
    loss = cp.norm(residual) / np.sqrt(n) if "sqrt" in name else cp.sum_squares(residual) / (2 * n)
    best = cp.Problem(cp.Minimize(loss + cp.dotsort(cp.abs(cp.multiply(factors, coef)), weights)))
    ours = objective(name, y - fit.predict(X), factors * fit.coef, weights)
    assert ours == pytest.approx(best.solve(solver="CLARABEL"), rel=1e-6, abs=2e-8)
    assert fit.sigma == pytest.approx(np.sqrt(np.mean((y - fit.predict(X)) ** 2)), abs=1e-9)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(["lasso", "slope"]),
    st.sampled_from(list(DESIGNS)),
    st.sampled_from(list(LAYOUTS)),
    st.integers(2, 70),
    st.integers(1, 70),
    st.sampled_from([1.1, 0.3, 0.01]),
)
def test_gap_is_closed(name, design, layout, n, d, share):
    X, y = regression(n, d, n * d)
    X = DESIGNS[design](X)
    weights = np.linspace(1, 0.3 if name == "slope" else 1, d)
    weights *= share * abs(X.T @ (y - y.mean())).max() / n + 1e-9
    fit = solve(name, LAYOUTS[layout](X), y, weights)
    assert relative_gap(X, y, fit.coef, fit.intercept, weights) < 1.1e-6


@pytest.mark.parametrize("name", ["lasso", "slope"])
@pytest.mark.parametrize(
    ("n", "d", "density", "share"),
    [(600, 1500, 1, 0.01), (5000, 40, 1, 0.01), (300, 900, 0.02, 0.02), (4000, 9000, 0.002, 0.03)],
    ids=["panel", "streamed", "sparse", "too large for a Gram matrix"],
)
def test_every_form_of_working_set(name, n, d, density, share):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((n, d), density=density, random_state=rng, format="csc")
    X = X.toarray() if density == 1 else X
    y = X @ (np.arange(d) < 10) + 0.3 * rng.normal(size=n)
    weights = np.linspace(1, 0.8 if name == "slope" else 1, d)
    weights *= share * abs(X.T @ (y - y.mean())).max() / n
    fit = solve(name, X, y, weights)
    assert relative_gap(X, y, fit.coef, fit.intercept, weights) < 1.1e-6


@pytest.mark.parametrize("layout", ["C", "csc"])
@pytest.mark.parametrize(("n", "d"), [(60, 300), (5000, 50), (400, 200), (5000, 200)])
def test_a_long_path_closes_the_gap(layout, n, d):
    X, y = regression(n, d)
    path = fastmom.path(LAYOUTS[layout](X), y, np.geomspace(2, 0.002, 120))
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts):
        assert relative_gap(X, y, coef, intercept, np.full(d, alpha)) < 1.1e-6


@pytest.mark.parametrize("name", ["lasso", "slope"])
def test_a_path_that_screens_by_rounded_columns_closes_the_gap(name):
    """Wild cells leave the rest of their columns few digits, and weights scale the rows."""
    (X, y), counts = regression(150, 1000), np.arange(150) % 3 + 1
    X[np.arange(0, 150, 5), np.arange(0, 60, 2)] = 1e5
    weights = np.linspace(1, 0.7 if name == "slope" else 1, 1000)
    keywords = {"penalty_weights": weights} if name == "slope" else {}
    alphas = np.geomspace(2, 0.05, 20)
    path = fastmom.path(X, y, alphas, estimator=name, sample_weight=counts, **keywords)
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    for alpha, coef, intercept in zip(alphas, path.coefs, path.intercepts):
        assert relative_gap(X, y, coef, intercept, alpha * weights) < 1.1e-6


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("case", ["plain", "positive", "weighted", "collinear", "duplicated"])
def test_many_effects_in_a_tall_design(name, case):
    """Newton steps on rounded columns, and the way back from them where they stall."""
    rng, n, d = np.random.default_rng(0), 3000, 600
    X, counts = rng.normal(3, 1, (n, d)), 1 + np.arange(n) % 2 * (case == "weighted")
    X[:, 300:] += 30 * X[:, :300] * (case == "collinear")
    X[:, 500:] = X[:, :100] if case == "duplicated" else X[:, 500:]
    y, positive = X[:, :400] @ rng.normal(size=400) + rng.normal(size=n), case == "positive"
    fit = getattr(fastmom, name)(X, y, 0.01, positive=positive, sample_weight=counts)
    alpha = 0.01 * (fit.sigma if "sqrt" in name else 1)
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    assert fit.converged and fit.sigma == pytest.approx(np.std(y - X @ fit.coef))
    assert group_gap(X, y, fit.coef, fit.intercept, alpha, np.arange(d), positive) < 3e-6


def test_slope_near_least_squares_on_a_square_design():
    """Hundreds of magnitudes must pass each other on the way."""
    X, y = regression(300, 300)
    weights = np.linspace(2e-6, 1e-6, 300)
    fit = fastmom.slope(X, y, weights, max_iter=10)
    assert relative_gap(X, y, fit.coef, fit.intercept, weights) < 1e-5


@pytest.mark.parametrize("name", NAMES)
def test_no_penalty_is_least_squares(name):
    X, y = regression(50, 20)
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(50)]), y)[0]
    fit = solve(name, X, y, np.zeros(20))
    np.testing.assert_allclose([*fit.coef, fit.intercept], expected, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("layout", ["C", "csc"])
def test_recovers_an_exact_fit(name, layout):
    X, y = regression(80, 200, noise=0.0)
    fit = getattr(fastmom, name)(LAYOUTS[layout](X), y)
    np.testing.assert_allclose(fit.coef, 2 * (np.arange(200) < 3), atol=1e-5)
    assert fit.sigma < 1e-5
    assert not fit.outliers.any()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_shifted_columns_and_response(name, layout):
    X, y = regression(60, 90)
    weights = np.linspace(0.3, 0.1, 90)
    fit = solve(name, LAYOUTS[layout](X + 1e8), y + 1e8, weights)
    np.testing.assert_allclose(fit.coef, solve(name, X, y, weights).coef, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("layout", ["C", "csc"])
@pytest.mark.parametrize("width", [3, 9, 14])
def test_columns_with_tiny_tails(name, layout, width):
    """Radial bases: most entries of a column are hundreds of powers of ten below its peak."""
    t, rng = np.arange(300), np.random.default_rng(0)
    X = np.exp(-0.5 * ((t[:, None] - t[::2]) / width) ** 2)
    signal = X[:, [30, 75, 110]] @ [100, 50, 80]
    y, weights = signal + rng.normal(size=300), np.linspace(0.02, 0.01, 150) ** ("slope" in name)
    chosen = getattr(fastmom, name)(LAYOUTS[layout](X), y)
    assert chosen.converged and np.std(chosen.predict(X) - signal) < 0.7
    if "sqrt" not in name:
        fit = solve(name, LAYOUTS[layout](X), y, weights)
        assert relative_gap(X, y, fit.coef, fit.intercept, weights) < 1.1e-6


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units(unit):
    X, y = regression(30, 50)
    expected = fastmom.lasso(X, y, 0.2).coef
    np.testing.assert_allclose(fastmom.lasso(X * unit, y, 0.2 * unit).coef * unit, expected)
    np.testing.assert_allclose(fastmom.lasso(X, y * unit, 0.2 * unit).coef / unit, expected)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("where", ["X", "y"])
def test_huge_outliers_overflow_nothing(name, given, where):
    X, y = regression(60, 10)
    (X[:, 5] if where == "X" else y)[7] = 1e300
    fit = getattr(fastmom, name)(X, y, alpha=0.1 if given else None)
    assert np.isfinite([*fit.coef, fit.intercept, fit.sigma, *fit.outlier_score]).all()
    assert (fit.coef[:3] > 1.3).all() if where == "X" else fit.outliers[7]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("alpha", [None, 0.0, 0.1, 1e300])
@pytest.mark.parametrize("layout", ["C", "csc"])
def test_degenerate_data(name, alpha, layout):
    X, y = regression(9, 4)
    for rows, response in [(X, np.full(9, 5.0)), (X[:1], y[:1]), (np.ones((9, 1)), y), (0 * X, y)]:
        fit = getattr(fastmom, name)(LAYOUTS[layout](rows), response, alpha=alpha)
        assert not fit.coef.any()
        assert (fit.intercept, fit.sigma) == pytest.approx((response.mean(), response.std()))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("size", [1e-3, 1.0, 1e300])
def test_any_start_gives_the_same_fit(name, size):
    X, y = regression(40, 30)
    weights = np.linspace(0.3, 0.1, 30)
    fit = solve(name, X, y, weights)
    assert solve(name, X, y, weights, coef_init=fit.coef).n_iter <= 1
    warm = solve(name, X, y, weights, coef_init=np.full(30, size))
    np.testing.assert_allclose(warm.coef, fit.coef, atol=1e-5)


def group_norms(v, groups):
    """Each group's ℓ2 norm, and the root of its size."""
    return np.sqrt(np.bincount(groups, v**2)), np.sqrt(np.bincount(groups).clip(1))


def group_gap(X, y, coef, intercept, alpha, groups, positive):
    """`relative_gap` for a group norm, of which ℓ1 is a case."""
    residual, n = y - X @ coef - intercept, len(y)
    theta = residual - residual.mean()
    norms, sizes = group_norms((X.T @ theta / n).clip(0 if positive else None), groups)
    theta /= max(1, (norms / sizes).max() / alpha)
    primal = np.mean(residual**2) / 2 + alpha * np.dot(*group_norms(coef, groups))
    return 1 - (theta @ y - theta @ theta / 2) / n / primal


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize(("grouped", "positive"), [(False, True), (True, False), (True, True)])
@pytest.mark.parametrize("seed", range(6))
def test_groups_and_signs_match_cvxpy(name, grouped, positive, seed):
    """With scattered groups, and unpenalised columns in them."""
    rng = np.random.default_rng(seed)
    n, d = [(40, 8), (15, 30), (30, 25)][seed % 3]
    X, y = regression(n, d, seed)
    X[:, 1], X[:, 4], alpha = -X[:, 1], X[:, 0], [0.2, 0.01][seed % 2]
    groups = rng.integers(d // 3, size=d) if grouped else np.arange(d)
    factors = np.where(np.arange(d) % 5 == 1, 0, rng.uniform(0.5, 2, d)) if seed > 2 else np.ones(d)
    keywords = {"groups": groups if grouped else None, "positive": positive}
    layout = LAYOUTS[list(LAYOUTS)[seed % len(LAYOUTS)]]
    fit = getattr(fastmom, name)(layout(X), y, alpha, penalty_factor=factors, **keywords)

    coef, shift = cp.Variable(d, nonneg=positive), cp.Variable()
    residual, scaled = y - X @ coef - shift, cp.multiply(factors, coef)
    loss = cp.norm(residual) / np.sqrt(n) if "sqrt" in name else cp.sum_squares(residual) / (2 * n)
    sizes = np.bincount(groups, factors > 0)
    norm = sum(size**0.5 * cp.norm(scaled[groups == g]) for g, size in enumerate(sizes) if size)
    best = cp.Problem(cp.Minimize(loss + alpha * norm)).solve(solver="CLARABEL")
    coef.value, shift.value = fit.coef, fit.intercept  # which refuses a negative one
    assert fit.converged and (loss + alpha * norm).value == pytest.approx(best, rel=1e-6, abs=2e-8)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from([(1, True), (4, False), (4, True)]),
    st.sampled_from(list(DESIGNS)),
    st.sampled_from(list(LAYOUTS)),
    st.integers(2, 70),
    st.integers(1, 70),
    st.sampled_from([1.1, 0.3, 0.01]),
)
def test_gap_is_closed_with_groups_and_signs(form, design, layout, n, d, share):
    (size, positive), (X, y) = form, regression(n, d, n * d)
    X, groups = DESIGNS[design](X), np.random.default_rng(d).permutation(d) // size
    alpha = share * abs(X.T @ (y - y.mean())).max() / n + 1e-9
    keywords = {"groups": groups if size > 1 else None, "positive": positive}
    fit = fastmom.lasso(LAYOUTS[layout](X), y, alpha, **keywords)
    assert fit.converged and (fit.coef.min() >= 0 or not positive)
    assert group_gap(X, y, fit.coef, fit.intercept, alpha, groups, positive) < 1.1e-6


@pytest.mark.parametrize(("size", "positive"), [(1, True), (4, False), (4, True)])
@pytest.mark.parametrize(
    ("n", "d", "layout"), [(60, 300, "C"), (300, 900, "csc"), (5000, 200, "F")]
)
def test_path_with_groups_and_signs(size, positive, n, d, layout):
    X, y = regression(n, d)
    X[:, 0] *= -2
    X, groups = X * (X > 2 if layout == "csc" else 1), np.arange(d) % (d // size)
    keywords = {"groups": groups if size > 1 else None, "positive": positive}
    path = fastmom.path(LAYOUTS[layout](X), y, n_alphas=15, **keywords)
    below = fastmom.lasso(
        X, y, 0.99 * path.alphas[0], penalty_factor=path.penalty_factor, **keywords
    )
    assert below.coef.any() and not path.coefs[0].any()
    Z, coefs = X / path.penalty_factor, path.coefs * path.penalty_factor
    for alpha, coef, intercept in zip(path.alphas, coefs, path.intercepts):
        assert group_gap(Z, y, coef, intercept, alpha, groups, positive) < 1.1e-6
