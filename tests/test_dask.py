"""`fit_many` on Dask arrays, the estimators in Dask's graphs, and both on a cluster."""

import os
import signal
import time

import dask
import dask.array as da
import numba
import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from distributed import Client

import fastmom
import fastmom.sklearn
from asv_benchmarks.benchmarks import cluster


def problems(m, n=100, d=20):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, n, d))
    return X, X[:, :, :3].sum(axis=2) + rng.standard_t(2, (m, n))


def assert_same(got, want):
    for field in ("coef", "intercept", "sigma", "status", "outliers", "outlier_score"):
        np.testing.assert_array_equal(getattr(got, field), getattr(want, field))


def test_every_form_of_batch_matches_the_local_one():
    X, Y = problems(10)
    Y[3, 0], rows = np.nan, np.random.default_rng(0).integers(100, size=(7, 60))
    lazy = fastmom.fit_many(da.from_array(X, (3, 50, 7)), da.from_array(Y, (4, 100)), keep=[5])
    assert isinstance(lazy.coef, da.Array)
    assert_same(lazy.compute(), fastmom.fit_many(X, Y, keep=[5]))
    for shared in (X[0], da.from_array(X[0], 30)):
        assert_same(
            fastmom.fit_many(shared, da.from_array(Y, 4)).compute(), fastmom.fit_many(X[0], Y)
        )
    lazy = fastmom.fit_many(X[0], Y[0], rows=da.from_array(rows, 2))
    assert_same(lazy.compute(), fastmom.fit_many(X[0], Y[0], rows=rows))


def test_bad_arguments_are_refused_before_any_task_runs():
    with pytest.raises(ValueError, match="Y must have shape"):
        fastmom.fit_many(da.ones((4, 9, 2)), da.ones((4, 8)))
    with pytest.raises(ValueError, match="max_sparsity"):
        fastmom.fit_many(da.ones((4, 9, 2)), da.ones((4, 9)), max_sparsity=0)


def test_an_xarray_is_lazy_only_if_its_data_are():
    X, Y = problems(4)
    plain = fastmom.fit_many(xr.DataArray(X), xr.DataArray(Y))
    lazy = fastmom.fit_many(xr.DataArray(X).chunk({"dim_0": 2}), xr.DataArray(Y))
    assert isinstance(plain.coef, np.ndarray) and isinstance(lazy.coef, da.Array)
    assert_same(plain, fastmom.fit_many(X, Y))
    assert_same(lazy.compute(), plain)


def test_masks_are_not_dropped():
    X, Y = problems(4)
    masked = da.ma.masked_greater(da.from_array(Y, 2), 1)
    rows = da.ma.masked_equal(da.from_array(np.arange(40).reshape(4, 10), 2), 7)
    with pytest.raises(ValueError, match="Y has masked"):
        fastmom.fit_many(X, masked).compute()
    with pytest.raises(ValueError, match="rows has masked"):
        fastmom.fit_many(X[0], Y[0], rows=rows).compute()


@pytest.mark.parametrize("store", [np.array, scipy.sparse.csc_array])
def test_equal_calls_have_equal_keys_on_any_client(store, monkeypatch):
    X, Y = problems(4)

    def key(X=X[0], **keywords):
        return fastmom.fit_many(store(X), da.from_array(Y, 2), n_threads=-1, **keywords).coef.name

    first = key(keep=[1])
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 97)
    assert key(keep=[1]) == first
    others = key(), key(keep=[2]), key(X[1], keep=[1]), key(keep=[1], sample_weight=abs(Y[0]))
    others += key(estimator="lasso"), key(estimator="slope"), key(estimator="mom_lasso")
    assert len({first, *others}) == 8


def test_two_fitted_estimators_are_told_apart():
    [X], [y] = problems(1)
    models = [fastmom.sklearn.MOMRegressor().fit(X, sign * y) for sign in (1, -1)]
    rows, expected = da.from_array(X, (50, -1)), [model.predict(X) for model in models]
    mapped = [rows.map_blocks(model.predict, drop_axis=1, dtype=float) for model in models]
    passed = [dask.delayed(type(model).predict, pure=True)(model, X) for model in models]
    for lazy in mapped, passed:
        np.testing.assert_allclose(dask.compute(*lazy), expected)
    assert dask.compute(models[0], rows)[0].coef_.any()
    with Client(processes=False, dashboard_address=None) as client:
        futures = [client.submit(model.predict, X) for model in models]
        np.testing.assert_array_equal(client.gather(futures), expected)


@pytest.fixture(scope="module")
def client():
    with cluster.local_client(2) as client:
        yield client


def test_one_fit_reads_its_files_at_most_eight_times(client):
    with cluster.parquet_files(6, 5000, 6) as files:
        with dask.config.set(scheduler="synchronous"):  # also fills the cache for the workers
            local = cluster.fit_files(files, blocks="chunks")[0]
        fit, _, passes = cluster.fit_files(files, blocks="chunks")
        assert (fit.trusted == local.trusted).all()
    assert 4 <= passes <= 8 and fit.blocks.tolist() == list(range(6))
    np.testing.assert_array_equal(fit.coef, local.coef)


def test_the_loss_of_a_worker_changes_no_bit_of_one_fit(client, tmp_path):
    def read(block, block_id):
        with (tmp_path / str(block_id[0])).open("a") as tally:
            tally.write(".")
            count = tally.tell()
        if block_id[0] == 5 and count == 2:  # in the second pass, with sums in its memory
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    [X], [y] = problems(1, 40_000, 6)
    X, before = da.from_array(X, (4000, -1)), set(client.run(os.getpid).values())
    with dask.config.set(scheduler="synchronous"):
        local = fastmom.fit(X, y)
    fit = fastmom.fit(X.map_blocks(read, meta=np.empty((0, 0))), y)
    client.wait_for_workers(2, timeout=60)
    assert set(client.run(os.getpid).values()) != before
    for field in "coef", "intercept", "sigma", "column_scale", "error_quantiles", "trusted":
        np.testing.assert_array_equal(getattr(fit, field), getattr(local, field))


def test_a_batch_survives_the_loss_of_a_worker(client):
    rng, shape = da.random.default_rng(0), (6000, 100, 20)
    X = rng.normal(size=shape, chunks=(200, -1, -1))
    lazy = fastmom.fit_many(X, X[:, :, 0] + rng.standard_t(2, shape[:2], chunks=(200, -1)))
    local = lazy.compute(scheduler="synchronous")  # also fills the cache for the workers
    victim, pid = client.run(os.getpid).popitem()
    future, deadline = client.compute(dask.delayed(lazy)), time.monotonic() + 60
    while not any("from-value" in str(key) for key in client.has_what()[victim]):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    assert not future.done()
    os.kill(pid, signal.SIGKILL)  # it holds results, which the other must compute again
    assert_same(future.result(timeout=120), local)
