"""Passes over X against plain NumPy, for every layout, serial and threaded."""

import numpy as np
import pytest

from fastmom import guards
from fastmom.api.data import to_source
from fastmom.jit import SERIAL, pool_of
from fastmom.kernels.matrix import gather
from fastmom.solvers import status
from fastmom.solvers.design import combine, correlate, gram, raw_design, rescaled
from fastmom.solvers.standardize import LIMIT, standardize_columns
from tests.problems import LAYOUTS


def design_of(X, threads=SERIAL):
    return raw_design(to_source(X), threads, np.zeros(1, bool))


def passes(design, v, columns):
    n = design.Z.n_rows
    out = [correlate(design, v, squared) for squared in (False, True)]
    for squared in (False, True):
        out.append(np.empty(n))
        combine(design, columns, columns + 1.0, squared, out[-1])
    return [*out, gram(design, columns[:9], v, abs(v), True)]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n", "d", "every"), [(1, 1, 1), (17, 4200, 3), (9001, 7, 1)])
def test_passes_match_numpy_at_any_thread_count(layout, n, d, every):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.4)
    center, inv_scale = rng.normal(size=d), rng.random(d)
    Z, columns = (X - center) * inv_scale, np.arange(0, d, every)
    v = rng.normal(size=n) * (np.arange(n) % 3 != 1)
    design = rescaled(design_of(LAYOUTS[layout](X)), center, inv_scale)
    serial = passes(design, v, columns)

    block = np.column_stack([Z[:, columns[:9]], v])
    block -= np.average(block, axis=0, weights=abs(v))
    expected = [v @ Z, v @ Z**2, Z[:, columns] @ (columns + 1), Z[:, columns] ** 2 @ (columns + 1)]
    for got, want in zip(serial, expected):
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(serial[-1][:-1, :-1], block.T * abs(v) @ block, atol=1e-8)

    rows, panel = np.arange(0, n, 2), np.empty((len(columns), (n + 1) // 2))
    gather(design.Z, rows, columns, panel)
    np.testing.assert_allclose(panel, Z[np.ix_(rows, columns)].T)

    with guards.thread_pool(2) as threads:
        for got, want in zip(passes(design._replace(threads=pool_of(threads)), v, columns), serial):
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_scales_ignore_wild_values_and_keep_dummies(layout):
    rng = np.random.default_rng(0)
    n = 5000
    X = np.column_stack([rng.normal(7, 3, n), rng.random(n) < 0.2, np.arange(n) == 77, np.ones(n)])
    X[:250, 0] = 1e300
    columns = standardize_columns(design_of(LAYOUTS[layout](X)), True, 0)
    assert columns.status == status.OK
    np.testing.assert_allclose(1 / columns.design.Z.inv_scale[:3], [3, 0.4, n**-0.5], rtol=0.15)
    assert columns.design.Z.inv_scale[3] == 0
    assert columns.design.Z.values.view(float).max() < 10 * LIMIT


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("column", [0, 1])
def test_one_bad_entry_is_found(layout, bad, column):
    X = np.column_stack([np.arange(3000.0), np.zeros(3000)])
    X[1234, column] = bad
    assert standardize_columns(design_of(LAYOUTS[layout](X)), True, 0).status == status.X_NOT_FINITE
