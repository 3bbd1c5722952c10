"""`infer` against statsmodels, against known effects, and on columns that say nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import statsmodels.api as sm

import fastmom
from asv_benchmarks.benchmarks import coverage
from tests.problems import LAYOUTS

pytestmark = pytest.mark.filterwarnings("error")
NARROW, MIDDLE, WIDE = (200, 8), (120, 80), (100, 300)
each_shape = pytest.mark.parametrize("shape", [NARROW, MIDDLE, WIDE], ids=str)


def problem(n, d, seed=0):
    """Bounded noise, so that no row is left out."""
    rng = np.random.default_rng(seed)
    X = coverage.chain(rng, n, d, 0.5) + 3
    return X, 1 + X[:, :2] @ [2.0, -1.0] + rng.uniform(-1, 1, n)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_narrow_data_give_the_errors_of_statsmodels(weighted, clustered, fit_intercept):
    X, y = problem(*NARROW)
    rng = np.random.default_rng(1)
    weights = rng.uniform(1, 4, 200) if weighted else None
    blocks = rng.integers(30, size=200) if clustered else None
    found = fastmom.infer(X, y, None, 0.9, weights, blocks, fit_intercept=fit_intercept)
    design = sm.add_constant(X, prepend=False) if fit_intercept else X
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": blocks}} if clustered else {}
    model = sm.WLS(y, design, weights if weighted else 1.0).fit(**errors or {"cov_type": "HC3"})
    assert found.n_used == 200
    np.testing.assert_allclose(found.coef, model.params[:8], rtol=1e-9)
    np.testing.assert_allclose(found.std_error, model.bse[:8], rtol=1e-8)
    law = scipy.stats.t(found.dof, found.coef, found.std_error)
    np.testing.assert_allclose([found.low, found.high], law.interval(0.9))
    np.testing.assert_allclose(found.p_value, 2 * np.minimum(law.cdf(0), law.sf(0)))
    np.testing.assert_allclose(found.q_value, scipy.stats.false_discovery_control(found.p_value))


def test_raw_powers_of_a_year_keep_their_digits():
    rng = np.random.default_rng(0)
    year = rng.uniform(1990, 2020, 300)
    y = 0.01 * (year - 2000) ** 2 + rng.uniform(-1, 1, 300)
    X = np.column_stack([year, year**2])
    exact = sm.OLS(y, np.vander(year - 2005, 3)).fit(cov_type="HC3")
    for store in (np.asarray, scipy.sparse.csr_array):
        found = fastmom.infer(store(X), y, 1)
        np.testing.assert_allclose([*found.coef, *found.std_error], [exact.params[0], exact.bse[0]])


@pytest.mark.parametrize(("kind", "n", "d"), [("all", 150, 10), ("correlated", 100, 150)])
def test_intervals_cover_strong_weak_and_null_effects(kind, n, d):
    figures = coverage.coverage(kind, n, d, range(150))
    for effect in ("strong", "weak", "null"):  # 450 intervals each: ±3 standard errors
        assert 0.92 <= figures[effect] <= 0.98


def test_heavy_tails_do_not_bias_a_large_sample():
    """Least squares on the trusted rows alone is one standard error too steep here."""
    errors = []
    for seed in range(12):
        X, y, coef, _ = coverage.regression("t3", 50_000, 9, seed)
        found = fastmom.infer(X, y, [1, 4, 7])
        errors.append((abs(found.coef) - abs(coef[found.columns])) / found.std_error)
    assert abs(np.mean(errors)) < 0.5


@pytest.mark.parametrize("periods", [2, 3, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_short_panel_is_least_squares_on_all_its_dummies(periods, weighted):
    rng, unit = np.random.default_rng(0), np.arange(60 * periods) // periods
    effect, weights = rng.normal(size=60)[unit], rng.lognormal(0, weighted, 60)[unit]
    X = np.column_stack([effect + rng.normal(size=len(unit)), np.eye(60)[unit, 1:]])
    y = X[:, 0] + effect + rng.uniform(-2, 2, len(unit))
    found = fastmom.infer(X, y, 0, sample_weight=weights)
    model = sm.WLS(y, sm.add_constant(X), weights).fit(cov_type="HC2")
    np.testing.assert_allclose(found.coef, model.params[1])
    assert 1 < found.std_error[0] / model.bse[1] < 1.2


@each_shape
def test_the_summary_says_when_controls_were_selected(shape):
    X, y = problem(*shape)
    found = fastmom.infer(X, y, 0)
    assert found.selected == ("controls selected" in found.summary()) == (shape != NARROW)


@pytest.mark.parametrize(("share", "ratio"), [(0.1, 5), (0.1, 20), (0.03, 5)])
def test_a_noisy_group_is_not_trimmed(share, ratio):
    gaps = []
    for seed in range(10):
        X, y, _, _ = coverage.noisy_group(share, ratio, seed)
        found, model = fastmom.infer(X, y, 0), sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3")
        gaps.append([found.coef[0] - model.params[1], found.std_error[0] - model.bse[1]])
        gaps[-1] /= model.bse[1]
    assert (np.mean(np.abs(gaps), axis=0) < [0.1, 0.02]).all()


@pytest.mark.parametrize("store", ["C", "csr"])
def test_bad_rows_within_a_group_do_not_pass_for_its_noise(store):
    X, y, _, _ = coverage.noisy_group(0.1, 3, seed=0)
    bad = np.flatnonzero(X[:, 0])[:30]
    y[bad] += 60
    X[-20:] = 1e6 * np.random.default_rng(0).normal(size=(20, 4))
    found = fastmom.infer(LAYOUTS[store](X), y, 0)
    assert found.n_used == 950 and abs(found.coef[0] - 5) < 3 * found.std_error[0]


@pytest.mark.parametrize("store", ["C", "csr"])
def test_a_row_of_no_weight_may_hold_nan(store):
    X, y, _, _ = coverage.noisy_group(0.1, 5, seed=0)
    want = fastmom.infer(X[3:], y[3:])
    y[0], X[1, 0], X[2, 1] = np.nan, np.nan, np.inf
    found = fastmom.infer(LAYOUTS[store](X), y, sample_weight=np.arange(len(y)) >= 3)
    np.testing.assert_allclose([found.low, found.high], [want.low, want.high])


def test_discoveries_among_linked_columns_are_mostly_true():
    figures = coverage.discoveries("linked", range(40), n=300, d=200, n_effects=8)
    assert figures["false discovery rate"] <= 0.15
    assert figures["power"] >= 0.1


def test_clustering_covers_where_plain_errors_do_not():
    blocks, held = np.arange(400) // 10, []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((400, 3)) + rng.standard_normal((40, 3))[blocks]
        y = X[:, 0] + rng.standard_normal(400) + rng.standard_normal(40)[blocks]
        pair = fastmom.infer(X, y), fastmom.infer(X, y, blocks=blocks)
        held.append([(found.low < [1, 0, 0]) & (found.high > [1, 0, 0]) for found in pair])
    plain, clustered = np.mean(held, axis=(0, 2))
    assert plain < 0.85 and 0.91 < clustered < 0.98


@each_shape
@pytest.mark.parametrize("store", ["C", "csr"])
def test_unidentified_columns_get_infinite_intervals(shape, store):
    X, y = problem(*shape)
    single = np.arange(len(y)) == 5
    X = np.column_stack([X, -3 * X[:, 0], X[:, 2] + X[:, 3], np.full(len(y), 0.1), 0 * y, single])
    found, d = fastmom.infer(LAYOUTS[store](X), y), shape[1]
    lost = [0, 2, 3, *range(d, d + 5)]
    assert list(np.flatnonzero(np.isinf(found.std_error))) == lost
    assert (found.low[lost] == -np.inf).all() and (found.high[lost] == np.inf).all()
    assert (found.p_value[lost] == 1).all() and (found.q_value[lost] == 1).all()
    assert abs(found.coef[1] + 1) < 0.3
    assert "unidentified" in found.summary(full=True)


def test_a_full_set_of_many_dummies_is_unidentified():
    X, y = problem(200, 2)
    found = fastmom.infer(np.column_stack([X, np.eye(50)[np.arange(200) % 50]]), y)
    assert list(np.isfinite(found.std_error)) == [True] * 2 + [False] * 50


def test_a_dummy_for_one_block_has_no_clustered_error():
    X, y = problem(200, 2)
    blocks = np.arange(200) % 10
    found = fastmom.infer(np.column_stack([X, blocks == 0, blocks < 5]), y, blocks=blocks)
    assert list(np.isfinite(found.std_error)) == [True, True, False, True]


@each_shape
@pytest.mark.parametrize("store", LAYOUTS)
def test_storage_and_units_change_nothing(shape, store):
    X, y = problem(*shape)
    X[:, 1::2] *= X[:, 1::2] > 3.5
    y += 2 * X[:, 1]
    units = np.geomspace(1e-100, 1e200, shape[1])
    scaled = LAYOUTS[store](X * units)
    before = scaled.copy()
    plain, found = fastmom.infer(X, y), fastmom.infer(scaled, y * 1e100)
    np.testing.assert_allclose(found.high * units / 1e100, plain.high, atol=2e-3)
    np.testing.assert_allclose(found.column_scale / units, X.std(axis=0))
    assert (scaled != before).sum() == 0


@each_shape
def test_an_entry_does_not_depend_on_the_others_requested(shape):
    X, y = problem(*shape)
    frame = pd.DataFrame(X).add_prefix("c")
    whole, part = fastmom.infer(X, y), fastmom.infer(frame, y, ["c5", 0, -1, 5])
    assert part.names == ("c5", "c0", f"c{shape[1] - 1}")
    np.testing.assert_allclose(part.low, whole.low[[5, 0, -1]])
    assert pickle.loads(pickle.dumps(part)).summary() == part.summary()
    assert [line.split()[0] for line in part.summary().splitlines()[2:]] == list(part.names)
    assert len(whole.summary(full=True).splitlines()) == shape[1] + 2


def test_keeping_every_column_is_least_squares():
    X, y = problem(*MIDDLE)
    found = fastmom.infer(X, y, keep=range(80))
    rows = fastmom.fit(X, y).trusted
    model = sm.OLS(y[rows], sm.add_constant(X[rows])).fit()
    np.testing.assert_allclose(found.coef, model.params[1:])
    assert not found.selected


def test_many_columns_hold_the_excess_of_hc3_to_a_quarter():
    X, y = problem(200, 80)
    slack = 1 - (model := sm.OLS(y, sm.add_constant(X)).fit()).get_influence().hat_matrix_diag
    factor = np.maximum(1.25 * (1 - 81 / 200) / slack**2, 1 / slack)
    variance = np.linalg.pinv(model.model.exog) ** 2 @ (factor * model.resid**2)
    np.testing.assert_allclose(fastmom.infer(X, y).std_error ** 2, variance[1:])


@each_shape
def test_without_noise_only_the_true_effects_are_discoveries(shape):
    X, _ = problem(*shape)
    assert list(np.flatnonzero(fastmom.infer(X, 1 + X[:, 0] - X[:, 4]).q_value < 0.1)) == [0, 4]
    assert (fastmom.infer(X, np.full(len(X), 0.1)).q_value > 0.9).all()


@pytest.mark.parametrize("n", [1, 2, 3, 5])
@pytest.mark.parametrize("d", [1, 2, 30])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_tiny_problems(n, d, fit_intercept):
    rng = np.random.default_rng(0)
    found = fastmom.infer(rng.normal(size=(n, d)), rng.normal(size=n), fit_intercept=fit_intercept)
    assert (found.low < found.high).all() and (found.q_value > 0.01).all()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"level": 95}, "level must be"),
        ({"columns": []}, "columns is empty"),
        ({"columns": [8]}, "each index in columns"),
        ({"columns": "age"}, "columns names the column 'age'"),
        ({"blocks": np.zeros(200)}, "blocks"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        fastmom.infer(*problem(*NARROW), **keywords)
