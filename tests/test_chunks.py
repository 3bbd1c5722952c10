"""One `fit` and one `infer` over Dask's chunks, against those in memory and against the truth."""

import functools
import itertools
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import fastmom
import fastmom.plot
import fastmom.sklearn
from asv_benchmarks.benchmarks import cluster, coverage, scenarios
from fastmom.api.chunked.chunks import Chunks
from fastmom.api.chunked.products import equivalent_rows
from fastmom.api.chunked.sample import MAX_ROWS, draw_sample

pytestmark = pytest.mark.filterwarnings("error::fastmom.ConvergenceWarning")
N = 40_000  # over twice the sample
CUTS = (0, 9000, 1, 0, 20_000, 37, 10_962, 0)  # uneven and empty chunks


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(array, cuts=CUTS):
    return da.from_array(array, (cuts, *array.shape[1:]), name=False)


def problem(n=N, d=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, 1 + X[:, :2] @ [2.0, -1.0] + rng.normal(size=n)


def frame_of(X, y):
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    edges = np.cumsum([0, *CUTS])
    parts = [dask.delayed(table.iloc[a:b]) for a, b in itertools.pairwise(edges)]
    return dd.from_delayed(parts, table[:0])


def assert_close(got, want, n=N, errors=0.25):
    """For columns and noise of unit variance."""
    assert np.abs(got.coef - want.coef).max() < errors / np.sqrt(n)
    assert abs(got.intercept - want.intercept) < errors / np.sqrt(n)


class Counted:
    """A lazy array that counts the passes over it."""

    def __init__(self, array, cuts=CUTS):
        self.reads, self.n_chunks = 0, len(cuts)
        self.array = chunked(array, cuts).map_blocks(self.read, meta=array[:0], name="read")

    def read(self, block):
        self.reads += 1
        return block

    @property
    def passes(self):
        return self.reads / self.n_chunks


@pytest.mark.parametrize("order", ["by y", "bad rows together"])
@pytest.mark.parametrize("kind", scenarios.KINDS)
def test_the_result_is_that_in_memory(kind, order):
    """Where rival rows lie at the cut-off, a shuffle moves the fit in memory by up to 0.3 here.

    It moves it by more with fewer columns, where a crowd has no sharp edge: see docs/dask.md.
    """
    cases = [
        scenarios.make(kind, N, 50, 5, 0.2, seed) for seed in range(5 if kind == "decoy" else 1)
    ]
    distances = [cluster.distance(case, order) for case in cases]
    assert np.median(distances) < 0.25 and max(distances) < 0.5


def test_the_fields_are_those_in_memory():
    X, y = problem()
    y[::10] += 30
    X = X * [1, 1e-6, 1e6, 1, 1, 1] + [1e4, 0, 0, 0, 0, 0]
    got, want = fastmom.fit(chunked(X), chunked(y)), fastmom.fit(X, y)
    np.testing.assert_allclose(got.predict(X), want.predict(X), atol=1e-3)
    for field in "sigma", "score_scale", "r_squared", "column_scale":
        np.testing.assert_allclose(getattr(got, field), getattr(want, field), rtol=5e-3)
    np.testing.assert_allclose(got.predict_interval(X[:2]), want.predict_interval(X[:2]), atol=0.06)
    trusted, score, outliers = dask.compute(got.trusted, got.outlier_score, got.outliers)
    assert (trusted != want.trusted).sum() < 5 and got.row_counts == (N, (~trusted).sum(), None)
    np.testing.assert_allclose(score, got.outlier_scores(X, y), atol=1e-9)
    assert (outliers == (score > 3)).all() and got.converged


def test_weak_effects_are_shrunk_as_by_the_recorded_lasso():
    X, y = problem(d=30)
    y += X[:, 2:20].sum(axis=1) * 2.5 / np.sqrt(N)
    got = fastmom.fit(chunked(X), y)
    assert_close(got, fastmom.fit(X, y))
    rows = got.trusted.compute()
    gradient = X[rows].T @ (y - got.predict(X))[rows] / rows.sum()
    pull = got.alpha * got.penalty_factor * np.sign(got.coef)
    np.testing.assert_allclose(gradient[got.support], pull[got.support], atol=1e-9)
    assert np.count_nonzero(pull) > 5


@pytest.mark.parametrize("effect", [1.5, 40.0])
@pytest.mark.parametrize("rows", [slice(5, None, 25_000), slice(300_000, 300_020)])
def test_a_dummy_too_rare_for_a_random_sample_is_found(effect, rows):
    X, y = problem(500_000, 4)
    X[:, 3] = 0.0
    X[rows, 3] = 1.0
    y += effect * X[:, 3]
    y[np.flatnonzero(X[:, 3])[0]] = -1e3
    fit = fastmom.fit(chunked(X, 100_000), y)
    assert abs(fit.coef[3] - effect) < 3 / np.sqrt(19)


def test_effects_too_weak_for_the_sample_are_found_among_more_columns_than_a_pool():
    X, y = problem(30_000, 700)  # the sample has 4,096 rows, in which t is 3
    weak = np.arange(100, 700, 40)
    y += X[:, weak].sum(axis=1) * 8 / np.sqrt(len(y))
    fit = fastmom.fit(chunked(X, 15_000), y)
    assert np.isin(weak, fit.support).all()
    assert np.abs(fit.coef - fastmom.fit(X, y).coef)[weak].max() < 0.25 / np.sqrt(len(y))


def test_hundreds_of_weak_effects_get_a_larger_pool():
    X, y = problem(8000, 700)
    y += X @ np.random.default_rng(1).normal(size=700) * 2 / np.sqrt(len(y))
    lazy = Counted(X, (4000, 4000))
    got, want = fastmom.fit(lazy.array, y), fastmom.fit(X, y)
    assert len(got.support) > 600 and got.converged and lazy.passes <= 8
    assert np.std(got.coef - want.coef) < 0.25 / np.sqrt(len(y))


def test_frames_and_unknown_sizes_give_the_same_result():
    X, y = problem()
    frame, want = frame_of(X, y), fastmom.fit(chunked(np.asfortranarray(X)), chunked(y))
    columns = frame.drop(columns="y")
    for pair in (columns, frame.y), (columns, frame[["y"]]), (columns.values, y.tolist()):
        np.testing.assert_allclose(fastmom.fit(*pair).coef, want.coef, rtol=1e-12)
    fit = fastmom.fit(columns, pd.Series(y), keep=["x5"])
    assert fit.feature_names[5] == "x5" and fit.coef[5] and "x5" in fit.summary()
    again = fastmom.fit(chunked(X).rechunk({1: 4}), da.from_array(y, 777))
    np.testing.assert_allclose(again.coef, want.coef, rtol=1e-12)


@pytest.mark.parametrize(
    "keywords", [{"fit_intercept": False}, {"max_sparsity": 1}, {"keep": [4]}], ids=str
)
def test_the_keywords_are_those_in_memory(keywords):
    X, y = problem()
    got, want = fastmom.fit(chunked(X), y - 1, **keywords), fastmom.fit(X, y - 1, **keywords)
    assert_close(got, want)
    assert got.support.tolist() == want.support.tolist()


@pytest.mark.parametrize("unit", [1e-250, 1e250])
def test_weights_are_those_in_memory_and_zero_removes_a_row(unit):
    X, y = problem()
    weights = unit * np.random.default_rng(1).lognormal(size=N)
    weights[:9000], X[:9000:7, 1], y[20_000::10] = 0.0, np.nan, 50.0
    got = fastmom.fit(chunked(X), y, sample_weight=chunked(weights))
    want = fastmom.fit(X, y, sample_weight=weights)
    assert_close(got, want, N / np.e)
    assert not got.trusted[:9000].any() and got.outliers[:9000:7].all()


def test_the_sample_weighs_as_all_rows_do():
    rng = np.random.default_rng(0)
    y = np.sort(rng.normal(size=N))
    weights = np.exp(2 * y)
    chunks = Chunks(chunked(y[:, None]), y=y, sample_weight=weights)
    rows = draw_sample(chunks, 0).rows
    assert len(rows.y) == MAX_ROWS + 1 and chunks.sizes == CUTS
    assert abs(np.average(rows.y, weights=rows.weights) - np.average(y, weights=weights)) < 0.003


def test_hard_data_are_fitted_as_in_memory():
    X, y = problem()
    exact = fastmom.fit(chunked(X), np.where(np.arange(N) % 9, X[:, 0] - 3 * X[:, 4], 1e300))
    np.testing.assert_allclose(exact.coef, [1, 0, 0, 0, -3, 0], atol=1e-12)
    constant = fastmom.fit(chunked(X), np.full(N, 7.0), blocks="chunks")
    assert constant.intercept == 7 and not (constant.coef.any() or constant.block_outliers.any())
    censored = np.maximum(y, 1.0)
    got, want = fastmom.fit(chunked(X), censored), fastmom.fit(X, censored)
    assert_close(got, want)
    assert got.sigma == pytest.approx(want.sigma, rel=0.02)
    X[:, 2], X[:, 3], X[::500, 0], X[7, 5] = 4.0, X[:, 1], 1e200, -1e300
    X[::11], y[::11] = 0.0, 0.0  # a placeholder that fits the model well enough
    got, want = fastmom.fit(chunked(X), y), fastmom.fit(X, y)
    assert_close(got, want)
    assert got.trusted[::11].sum() == want.trusted[::11].sum() == 1


def test_rows_that_the_sample_holds_all_are_fitted_exactly():
    X, y = problem()
    weights, labels = 1.0 * (np.arange(N) % 100 == 0), np.arange(N) // 4000
    y[:4000] += 3
    keywords = {"sample_weight": weights, "blocks": labels}
    got, want = fastmom.fit(chunked(X), y, **keywords), fastmom.fit(X, y, **keywords)
    for field in "coef", "sigma", "trusted", "outliers", "block_score":
        np.testing.assert_array_equal(getattr(got, field), getattr(want, field))
    got, want = fastmom.infer(chunked(X), y, **keywords), fastmom.infer(X, y, **keywords)
    np.testing.assert_array_equal(got.std_error, want.std_error)
    assert (got.n_rows, got.n_used, got.n_blocks) == (want.n_rows, want.n_used, 10)


def test_chunks_that_are_slightly_wrong_are_named_within_eight_passes():
    X, y = problem()
    cuts = (2000,) * 8 + (0, 24_000)
    labels = np.repeat(np.arange(10), cuts)
    y += 0.3 * (labels == 2) + 0.2 * X[:, 0] * (labels == 9) + 1e3 * (labels == 5)
    lazy = Counted(X, cuts)
    got, want = fastmom.fit(lazy.array, y, blocks="chunks"), fastmom.fit(X, y, blocks=labels)
    assert got.blocks[got.block_outliers].tolist() == [2, 5, 9] and lazy.passes <= 8
    assert_close(got, want, 12_000)
    assert not got.trusted[labels == 9].any() and "blocks left out: 2, 5, 9" in got.summary()


@pytest.mark.parametrize("store", [np.ascontiguousarray, np.asfortranarray])
def test_blocks_may_span_chunks(store):
    X, y = problem()
    site = np.array([f"site {k:02}" for k in range(40)])[np.arange(N) % 40]
    y += 0.4 * (site == "site 07")
    y[::13] = -99.0
    got = fastmom.fit(chunked(X).map_blocks(store), y, blocks=pd.Series(site))
    want = fastmom.fit(X, y, blocks=site)
    assert got.blocks[got.block_outliers].tolist() == ["site 07"]
    np.testing.assert_allclose(got.block_score, want.block_score, atol=0.1)
    assert_close(got, want)


def test_equivalent_rows_have_the_products():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(3, 50, 6)) * [1e-9, 1e20, 1, 0, 1, 0] + [0, 0, 5, 0, 0, 1]
    A[..., 4], A[1, 1:], A[2] = A[..., 2], 0.0, 0.0
    rows, weights = equivalent_rows(A.mT @ A)
    B = np.concatenate([rows, np.ones((3, 6, 1))], axis=2) * np.sqrt(weights)[..., None]
    norms = np.linalg.norm(A, axis=1, keepdims=True)
    assert (abs(B.mT @ B - A.mT @ A) <= 1e-13 * norms.mT * norms).all()


def test_results_by_row_are_lazy_and_a_pickle_holds_no_graph():
    X, y = problem()
    lazy = Counted(X)
    fit = fastmom.fit(lazy.array, y)
    assert lazy.passes == 4
    stored = pickle.dumps(fit)
    results = [fit.predict(lazy.array), fit.outlier_scores(lazy.array, y)]
    results += fit.predict_interval(lazy.array)
    assert f"of {N} rows used" in repr(fit) and repr(pickle.loads(stored)) == repr(fit)
    assert b"dask" not in stored and len(stored) < 10_000 and fit.summary() and lazy.passes == 4
    assert all(isinstance(a, da.Array) for a in (*results, fit.outliers, fit.trusted))
    expected = [fit.predict(X), fit.outlier_scores(X, y), *fit.predict_interval(X)]
    np.testing.assert_allclose(dask.compute(*results), expected)
    columns = frame_of(X, y).drop(columns="y")
    np.testing.assert_allclose(fit.predict(columns).compute(), expected[0])
    model = fastmom.sklearn.MOMRegressor().fit(columns, y)
    assert isinstance(model.predict(columns), da.Array)
    with pytest.raises(ValueError, match="another order"):
        model.fit_.predict(columns[list(columns.columns[::-1])])
    with pytest.raises(ValueError, match="X has 5 columns but the fit has 6"):
        fit.predict(lazy.array[:, :5])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("clustered", [False, True])
def test_infer_gives_the_errors_of_statsmodels(clustered, fit_intercept):
    rng = np.random.default_rng(1)
    X, weights = problem()[0] + 3, rng.uniform(1, 4, N)
    blocks = rng.integers(30, size=N) if clustered else None
    y = X[:, 0] + rng.uniform(-1, 1, N)  # bounded, so that no row is left out
    found = fastmom.infer(chunked(X), y, [5, 0], 0.9, weights, blocks, fit_intercept=fit_intercept)
    design = sm.add_constant(X, prepend=False) if fit_intercept else X
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": blocks}} if clustered else {}
    model = sm.WLS(y, design, weights).fit(**errors or {"cov_type": "HC3"})
    np.testing.assert_allclose(found.coef, model.params[[5, 0]], rtol=1e-9)
    np.testing.assert_allclose(found.std_error, model.bse[[5, 0]], rtol=1e-8)


@pytest.mark.parametrize("blocks", [None, "chunks"])
def test_infer_is_that_in_memory(blocks):
    case = scenarios.make("student", N, 10, 3, 0.0, 0)
    X, y, labels = case.X, case.y, np.arange(N) // 2000
    y[::20] += 40
    X[:, 6], X[:, 7], X[:, 8], X[:, 9] = 2.5, X[:, 5], labels == 3, np.arange(N) == 77
    got = fastmom.infer(chunked(X, 2000), y, blocks=blocks)
    want = fastmom.infer(X, y, blocks=blocks and labels)
    assert np.isinf(got.std_error[[5, 6, 7, 9]]).all() and np.isinf(got.high[8]) == bool(blocks)
    # A few rows at the cut-off differ, and each moves the sum of one block in twenty.
    np.testing.assert_allclose(got.std_error, want.std_error, 0.05 if blocks else 0.01)
    np.testing.assert_allclose(got.dof[:5], want.dof[:5], 0.02)
    np.testing.assert_allclose(got.column_scale, want.column_scale, 1e-3, 1e-12)
    assert abs(got.n_used - want.n_used) < 20
    assert (np.isnan(got.coef) == np.isnan(want.coef)).all()
    assert np.nanmax(abs(got.coef - want.coef) / want.std_error) < 0.25


def test_infer_does_not_trim_a_noisy_group():
    X, y, _, _ = coverage.noisy_group(0.03, 10, seed=0, n=N)
    model = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3")
    for found in fastmom.infer(chunked(X), y, 0), fastmom.infer(X, y, 0):
        assert abs(found.coef[0] - model.params[1]) < 0.3 * model.bse[1]
        np.testing.assert_allclose(found.std_error, model.bse[1], 0.01)


@pytest.mark.parametrize("blocks", [None, "chunks"])
def test_infer_takes_exact_fits_wild_cells_and_chunks_with_no_good_row(blocks):
    X, y = problem()
    X[:, 4], X[5, 3], y[:9001] = 1.0, 1e300, 1e9 * y[:9001]
    found = fastmom.infer(chunked(X, 2000), y, blocks=blocks)
    assert (abs(found.coef - [2, -1, 0, 0, 0, 0]) < 4 * found.std_error).sum() == 5
    assert np.isnan(fastmom.infer(chunked(X, 2000), y, 4, blocks=blocks).coef).all()
    exact = fastmom.infer(chunked(X, 2000), 3 * X[:, 0], [0, 1], blocks=blocks)
    assert exact.p_value[0] < 1e-9 and exact.p_value[1] > 0.05


def faults():
    X, y = problem()
    bad = X.copy()
    bad[9001 + 12, 3] = np.nan
    frame, spoilt = frame_of(X, y), frame_of(bad, y)
    columns, lazy = frame.drop(columns="y"), chunked(X)
    yield (spoilt.drop(columns="y"), spoilt.y), {}, "chunk 4: X contains NaN .* row 12, column 'x3'"
    yield (lazy, bad[:, 3]), {}, "chunk 4: y contains NaN .* row 12"
    yield (columns.assign(x1="a"), frame.y), {}, "column 'x1' of X must hold real"
    yield (da.ma.masked_less(lazy, -3), y), {}, "chunk .: X has masked"
    yield (lazy, y[1:]), {}, f"X has {N} rows but y has {N - 1}"
    yield (lazy, None), {}, "y must have a value for each row"
    yield (columns, frame.y[frame.y > 0]), {}, "chunk .: X has .* rows but y has"
    yield (columns, frame.y.repartition(npartitions=2)), {}, "X has 8 chunks but y has 2"
    yield (columns, frame.y.map_partitions(lambda part: part[::-1])), {}, "in another order"
    yield (lazy[:, 0], y), {}, "X must be two-dimensional"
    yield (frame.y, y), {}, "X must be two-dimensional"
    yield (lazy[:0], y[:0]), {}, "X is empty"
    yield (lazy[:, :0], y), {}, "X is empty"
    yield (dask.delayed(X), y), {}, "X must be a Dask array or frame"
    yield (lazy, y), {"sample_weight": np.zeros(N)}, "sample_weight is zero for every row"
    yield (lazy, y), {"sample_weight": -np.ones(N)}, "sample_weight must not be negative"
    yield (lazy, y), {"blocks": "files"}, 'blocks must be "chunks" or'
    yield (lazy, y), {"blocks": bad[:, 3]}, "chunk 4: blocks contains NaN"
    yield (lazy, y), {"blocks": np.zeros(N)}, "blocks must .* at least"
    yield (X, y), {"blocks": "chunks"}, "blocks must"


@pytest.mark.parametrize("function", [fastmom.fit, fastmom.infer])
def test_bad_input_is_refused_by_name(function):
    for data, keywords, message in faults():
        with pytest.raises((TypeError, ValueError), match=message):
            function(*data, **keywords)


def test_other_functions_refuse_a_dask_x_without_reading_it():
    X, y = problem(200)
    lazy, fit = Counted(X, (100, 100)), fastmom.fit(X, y)
    calls = [fastmom.lasso, fastmom.sqrt_lasso, fastmom.slope, fastmom.sqrt_slope, fastmom.path]
    calls += [fastmom.mom_lasso, fastmom.mom_sqrt_lasso, fastmom.cross_validate, fastmom.iterate]
    calls += [
        functools.partial(fastmom.lepski, "lasso"),
        fit.calibrate,
        fastmom.sklearn.Lasso().fit,
    ]
    calls += [
        lambda X, y: fastmom.diagnose(fit, X, y),
        lambda X, y: fastmom.plot.residuals(fit, X, y),
        lambda X, y: fastmom.median(X),
        lambda X, y: fastmom.median_of_means(X, 3),
        lambda X, y: fastmom.prox_sorted_l1(X[:, 0], np.ones(200)),
        lambda X, y: fastmom.sequence.slope(X[:, 0]),
    ]
    for call in calls:
        with pytest.raises(TypeError, match=r"Dask .* fastmom.fit.*\.compute\(\)"):
            call(lazy.array, y)
    assert lazy.passes == 0
