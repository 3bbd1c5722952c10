"""pandas, Polars and PyArrow frames and series as X and y, and `Fit.predict`."""

import dataclasses
import datetime
import decimal
import sys
import tracemalloc
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import fastmom
from fastmom.api import validation
from fastmom.solvers.options import ESTIMATORS
from tests.problems import LAYOUTS

N = 120
RNG = np.random.default_rng(0)
COLUMNS = {
    "size": RNG.standard_normal(N),
    "rooms": RNG.integers(1, 9, N),
    "garden": RNG.random(N) < 0.5,
    "noise": RNG.standard_normal(N),
}
X = np.array(list(COLUMNS.values()), float).T  # by column, as a frame is
Y = X @ [3, 1, -2, 0] + 0.1 * RNG.standard_normal(N)
FRAMES = {
    "pandas": pd.DataFrame(COLUMNS),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "boxed": pd.DataFrame(COLUMNS).astype(object),
    "polars": pl.DataFrame(COLUMNS),
    "chunked": pl.concat([pl.DataFrame(COLUMNS)[:50], pl.DataFrame(COLUMNS)[50:]], rechunk=False),
    "arrow": pa.table(COLUMNS),
    "record batch": pa.record_batch(COLUMNS),
    "pandas on arrow": pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "sparse": pd.DataFrame(COLUMNS).astype({"noise": "Sparse[float]"}),
}
DAY = datetime.date(2020, 1, 1)
ARROW = types.SimpleNamespace(DataFrame=pa.table)
each_library = pytest.mark.parametrize("library", [pd, pl, ARROW])


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("kind", FRAMES)
def test_mixed_frames_give_the_arrays_result(name, kind):
    function, frame = getattr(fastmom, name), FRAMES[kind]
    y = pl.Series(Y) if isinstance(frame, pl.DataFrame) else pd.Series(Y, dtype="Float64")
    fit, expected = function(frame, y), function(X, Y)
    np.testing.assert_array_equal(fit.coef, expected.coef)
    np.testing.assert_array_equal(fit.predict(frame), expected.predict(X))
    assert fit.feature_names == tuple(COLUMNS)
    assert all(label in fit.summary() for label in ("size", "rooms", "garden"))


@each_library
def test_y_may_be_a_frame_of_one_column(library):
    fit = fastmom.lasso(X, library.DataFrame({"price": Y}))
    np.testing.assert_array_equal(fit.coef, fastmom.lasso(X, Y).coef)


@each_library
def test_float32_stays_float32_unless_that_would_round(library):
    single = X[:, 0].astype(np.float32)
    frame = library.DataFrame({"a": single, "b": single})
    assert validation.real_array(frame, "X").dtype == np.float32
    frame = library.DataFrame({"a": single, "b": np.full(N, 2**24 + 1)})
    assert validation.real_array(frame, "X")[0, 1] == 2**24 + 1


def test_a_pandas_frame_of_one_float_type_is_not_copied():
    assert np.shares_memory(validation.real_array(pd.DataFrame(X, copy=False), "X"), X)


@each_library
def test_decimals_are_numbers(library):
    frame = library.DataFrame({"a": [decimal.Decimal("1.25")], "b": [True]})
    np.testing.assert_array_equal(validation.real_array(frame, "X"), [[1.25, 1.0]])


def test_arrow_columns_of_decimals_and_huge_integers():
    table = pa.table({"a": [decimal.Decimal("1.25")], "b": [2**62 + 1]})
    for frame in table, table.to_pandas(types_mapper=pd.ArrowDtype):
        np.testing.assert_array_equal(validation.real_array(frame, "X"), [[1.25, 2.0**62]])
    for column in table["a"], table["a"].chunk(0):
        assert validation.vector(column, "y").tolist() == [1.25]


@pytest.mark.parametrize("labels", [[0, 0, 1, 2], pd.MultiIndex.from_product([[0, 1], [2, 3]])])
def test_boxed_columns_may_have_any_labels(labels):
    frame = FRAMES["boxed"].set_axis(labels, axis=1)
    np.testing.assert_array_equal(validation.real_array(frame, "X"), X)


def test_without_narwhals_numeric_pandas_is_read_and_the_rest_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "narwhals.stable.v2", None)
    for kind in "pandas", "nullable":
        assert fastmom.lasso(FRAMES[kind], pd.Series(Y)).feature_names == tuple(COLUMNS)
    with pytest.raises(ImportError, match=r"X, a polars DataFrame, .* pip install narwhals"):
        fastmom.lasso(FRAMES["polars"], Y)


@pytest.mark.parametrize(
    ("column", "error", "cause"),
    [
        (pd.Series(["a"] * N), TypeError, "text"),
        (pd.Series(["1"] * N, dtype=object), TypeError, "text"),
        (pd.Series([1, 2] * (N // 2), dtype="category"), TypeError, "Categorical"),
        (pd.Series([pd.Timestamp(DAY)] * N), TypeError, "Datetime"),
        (pd.Series([1j] * N), TypeError, "complex"),
        (pd.Series([None, *range(N - 1)], dtype="Int64"), ValueError, "missing"),
        (pd.Series([None, *[True] * (N - 1)], dtype="boolean"), ValueError, "missing"),
        (pd.Series([None, *range(N - 1)], dtype=object), ValueError, "missing"),
        (pl.Series(["1"] * N), TypeError, "text"),
        (pl.Series(["a"] * N, dtype=pl.Categorical), TypeError, "Categorical"),
        (pl.Series([DAY] * N), TypeError, "Date"),
        (pl.Series([[1.0]] * N), TypeError, "List"),
        (pl.Series([None, *range(N - 1)]), ValueError, "missing"),
        (pl.Series([0.0, 1.0, None] * (N // 3)), ValueError, "missing values, first in row 2"),
        (pd.Series([np.datetime64(DAY)] * N, dtype=object), TypeError, "dates"),
        (pa.chunked_array([[0.0, None] * (N // 2)]), ValueError, "missing values, first in row 1"),
        (pa.chunked_array([[DAY] * N]), TypeError, "Date"),
        (pa.chunked_array([[1] * N]).dictionary_encode(), TypeError, "Categorical"),
    ],
)
def test_a_bad_column_is_named_with_its_cause(column, error, cause):
    library = {pd.Series: pd, pl.Series: pl, pa.ChunkedArray: ARROW}[type(column)]
    frame = library.DataFrame(COLUMNS | {"noise": column})
    for call in (lambda: fastmom.fit(frame, Y), lambda: fastmom.lasso(X, Y).predict(frame)):
        with pytest.raises(error, match=f"^column 'noise' of X .*{cause}"):
            call()
    with pytest.raises(error, match=f"^y .*{cause}"):
        fastmom.fit(X, column)


@each_library
def test_nan_is_refused_by_column_and_row(library):
    frame = library.DataFrame(COLUMNS | {"noise": np.where(np.arange(N) < 7, 1, np.nan)})
    for call in (
        lambda: fastmom.fit(frame, Y),
        lambda: fastmom.fit_many(frame, Y[None]),
        lambda: fastmom.lasso(X, Y).predict(frame),
    ):
        with pytest.raises(ValueError, match=r"X contains NaN .* first in row 7, column 'noise'"):
            call()


def test_a_null_among_floats_is_no_nan():
    for frame in pl.DataFrame({"a": [1.0, None]}), pa.table({"a": [1.0, None]}):
        with pytest.raises(ValueError, match="column 'a' of x has missing values, first in row 1"):
            fastmom.median(frame)


@each_library
def test_an_empty_frame_is_refused(library):
    with pytest.raises(ValueError, match="X is empty"):
        fastmom.fit(library.DataFrame({}), Y)


@each_library
def test_predict_refuses_other_columns(library):
    frame = library.DataFrame(COLUMNS)
    fit = fastmom.fit(frame, Y)
    with pytest.raises(ValueError, match="another order"):
        fit.predict(library.DataFrame(dict(reversed(COLUMNS.items()))))
    with pytest.raises(ValueError, match=r"missing \['noise'\]"):
        fit.outlier_scores(library.DataFrame(dict(list(COLUMNS.items())[:3])), Y)
    with pytest.raises(ValueError, match=r"unexpected \['age'\]"):
        fit.predict(library.DataFrame(COLUMNS | {"age": Y}))
    np.testing.assert_array_equal(fit.predict(X), fit.predict(frame))


def test_integer_labels_are_names_as_text():
    frame = pd.DataFrame(X, columns=[30, 20, 10, 0])
    fit = fastmom.fit(frame, Y, keep=["0"])
    assert {line.split()[0] for line in fit.summary().splitlines()[3:7]} == {"30", "20", "10", "0"}
    assert list(fit.support) == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="another order"):
        fit.predict(frame.sort_index(axis=1))


@each_library
def test_keep_by_name(library):
    frame = library.DataFrame(COLUMNS)
    assert fastmom.fit(frame, Y).coef[3] == 0
    for keep in ("noise", ["noise"], pd.Index(["noise"])):
        assert fastmom.fit(frame, Y, keep=keep).coef[3] != 0
    with pytest.raises(ValueError, match="'age', which X does not have"):
        fastmom.fit(frame, Y, keep=["age"])


def fit_with(n_cols, n_effects):
    coef = np.zeros(n_cols)
    coef[:n_effects] = 1 / 3
    return dataclasses.replace(fastmom.lasso(X, Y), coef=coef, intercept=2.0)


@pytest.mark.parametrize("n_effects", [0, 2, 99])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [*LAYOUTS.values(), scipy.sparse.coo_array])
def test_predict_is_float64_and_checks_every_column(layout, dtype, n_effects):
    fit, rows = fit_with(100, n_effects), np.random.default_rng(1).random((700, 100), dtype)
    np.testing.assert_allclose(fit.predict(layout(rows)), rows @ fit.coef + 2, rtol=1e-13)
    for value in (np.nan, np.inf, -np.inf):
        rows[500, -1] = value
        with pytest.raises(ValueError, match="X contains NaN or infinity"):
            fit.predict(layout(rows))


def test_predict_refuses_a_sparse_index_out_of_range():
    rows = scipy.sparse.csr_array(X)
    rows.indices[-1] = X.shape[1]
    with pytest.raises(ValueError, match="X is not a valid sparse matrix"):
        fastmom.lasso(X, Y).predict(rows)


@pytest.mark.parametrize("n_effects", [2, 200])
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(200, 10_000), (10_000, 200)])
def test_predict_copies_no_large_x(shape, dtype, n_effects):
    fit, rows = fit_with(shape[1], n_effects), np.ones(shape, dtype)
    tracemalloc.start()
    fit.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 10


@each_library
def test_no_rows_give_no_predictions(library):
    frame = library.DataFrame({"a": Y, "b": Y**2})
    fit, none = fastmom.fit(frame, Y), frame[:0]
    for rows in none, np.empty((0, 2)), scipy.sparse.csr_array((0, 2)):
        results = fit.predict(rows), *fit.predict_interval(rows), fit.outlier_scores(rows, [])
        assert [result.shape for result in results] == [(0,)] * 4
    for call in fastmom.fit, fit.calibrate, lambda X, y: fastmom.diagnose(fit, X, y):
        with pytest.raises(ValueError, match="X is empty"):
            call(none, [])
    with pytest.raises(ValueError, match=r"single row pass X.reshape\(1, -1\)"):
        fit.predict([1.0, 2.0])
