from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastmom import kernels
from fastmom.guards import thread_pool

from .inputs import Fence, seeded, vectors


def naive_means(x, n_blocks):
    blocks = np.array_split(x.astype(float), n_blocks) if n_blocks else []
    with np.errstate(invalid="ignore"):
        return np.array([block.sum() / len(block) for block in blocks])


@seeded
@given(vectors(), st.integers(0, 20) | st.integers(0, 1500))
def test_block_means_match_array_split(x, n_blocks):
    with Fence() as fenced:
        out = fenced(np.zeros(n_blocks))
        kernels.block_means(fenced(x), out)
    error_scale = np.nan_to_num(naive_means(np.abs(x), n_blocks), nan=1, posinf=1) + 1e-300
    assert_allclose(out / error_scale, naive_means(x, n_blocks) / error_scale, rtol=0, atol=1e-13)


def test_a_nan_spoils_only_its_own_block():
    x, out = np.ones(300), np.empty(100)
    x[30] = np.nan
    kernels.block_means(x, out)
    assert np.flatnonzero(out != 1).tolist() == [10]


@pytest.mark.parametrize("n_blocks", [0, 1, 3, 1001, 70_001])
def test_threaded_block_means_ignore_the_thread_count(n_blocks):
    x = np.random.default_rng(0).random(300_007)
    serial, parallel = np.empty((2, n_blocks))
    kernels.threaded_block_means(None, x, serial)
    with thread_pool(2) as threads:
        kernels.threaded_block_means(threads, x, parallel)
    assert_array_equal(serial, parallel)
    assert_allclose(serial, naive_means(x, n_blocks), rtol=1e-12)


@seeded
@given(vectors(min_size=1, finite=True), st.integers(0, 100))
def test_block_quantile_meets_its_definition(scores, percent):
    quantile, level = kernels.block_quantile(scores.copy(), percent / 100), Fraction(percent, 100)
    assert (scores >= quantile).sum() >= (1 - level) * len(scores)
    assert (scores <= quantile).sum() >= level * len(scores)


def test_block_quantile_is_the_least_such_score():
    assert kernels.block_quantile(np.arange(1.0, 26.0), 0.28) == 7


@pytest.mark.parametrize("n, level", [(0, 0.5), (3, -0.1), (3, 1.1), (3, np.nan), (3, np.inf)])
def test_block_quantile_of_nonsense_is_nan(n, level):
    assert np.isnan(kernels.block_quantile(np.ones(n), level))


@seeded
@given(vectors(min_size=1, dtypes=["float64"]))
def test_median_block_points_at_the_lower_median(scores):
    before = scores.copy()
    with Fence() as fenced:
        block = kernels.median_block(scores, fenced(np.zeros(len(scores))))
    assert block >= 0
    assert_array_equal(scores[block], np.sort(scores)[(len(scores) - 1) // 2])
    assert_array_equal(scores, before)


def test_median_block_refuses_short_buffers():
    assert kernels.median_block(np.ones(3), np.empty(2)) == -1
    assert kernels.median_block(np.ones(0), np.empty(2)) == -1
