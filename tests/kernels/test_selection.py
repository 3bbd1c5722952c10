import inspect
import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastmom import kernels
from fastmom.kernels import emitter, lanes, partition, selection, sorting

from .inputs import PATTERNS, Fence, seeded, vectors

KEY_BITS = 64


def assert_selected(x, k, value, original):
    expected = np.sort(original)
    assert_array_equal([value, x[k]], expected[k])
    assert_array_equal(np.sort(x[:k]), expected[:k])
    assert_array_equal(np.sort(x[k:]), expected[k:])


@seeded
@given(vectors(min_size=1), st.floats(0, 1))
def test_select_partitions_around_the_order_statistic(original, share):
    k = int(share * (len(original) - 1))
    with Fence() as fenced:
        x = fenced(original)
        assert_selected(x, k, kernels.select(x, k), original)


@pytest.mark.parametrize("n, k", [(0, 0), (5, 5), (5, -1), (500, 2**62), (500, -(2**63))])
def test_select_refuses_a_rank_out_of_range(n, k):
    x = -np.arange(float(n))
    assert np.isnan(kernels.select(x, k))
    assert_array_equal(x, -np.arange(n))


def test_select_on_a_strided_view_touches_nothing_else():
    original = np.random.default_rng(0).standard_normal((1000, 2))
    x = original.copy()
    assert_selected(x[::-1, 0], 300, kernels.select(x[::-1, 0], 300), original[:, 0])
    assert_array_equal(x[:, 1], original[:, 1])


def test_select_refuses_a_read_only_array():
    with pytest.raises(numba.TypingError):
        kernels.select(np.frombuffer(bytes(80)), 0)


@seeded
@given(vectors(min_size=1))
def test_median_matches_numpy(x):
    with np.errstate(invalid="ignore"):
        expected = np.median(x)
    assert_array_equal(x.dtype.type(kernels.median(x)), expected)


def test_median_at_the_ends_of_the_range():
    assert kernels.median(np.array([1.5e308, 1.7e308])) == 1.6e308
    assert kernels.median(np.array([5e-324, 5e-324])) == 5e-324
    assert np.isnan(kernels.median(np.empty(0)))


@seeded
@given(vectors())
def test_sort_and_argsort_match_numpy(x):
    x = np.where(np.isnan(x), np.nan, x + 0)  # NumPy ties the two zeros, and all NaNs
    with Fence() as fenced:
        order, ordered = fenced(np.zeros(len(x), np.int64)), fenced(x)
        assert kernels.argsort(x, order)
        kernels.sort(ordered)
    assert_array_equal(order, np.argsort(x, kind="stable"))
    assert_array_equal(ordered, np.sort(x))


def test_argsort_refuses_a_short_buffer():
    order = np.zeros(3, np.int64)
    assert not kernels.argsort(np.ones(4), order)
    assert not order.any()


@pytest.mark.parametrize("halves", [True, False], ids=["AVX2", "AVX-512 and ARM"])
def test_partition_in_each_processors_form(monkeypatch, halves):
    monkeypatch.setattr(emitter.Emitter, "permutes_only_words", lambda self: halves)
    split, rng = numba.njit(partition.partition.py_func), np.random.default_rng(0)
    for n in [*range(lanes.LANES, 300), 1001]:
        original = rng.permutation(n) - 5.0
        with Fence() as fenced:
            x, count = fenced(original), rng.integers(n) + 1
            assert split(x, 0, n, lanes.key_at(np.array([count - 6.0]), 0)) == count
        assert_array_equal(np.r_[np.sort(x[:count]), np.sort(x[count:])], np.sort(original))


def count_reads(monkeypatch, module, adversary=False):
    """Make the module's Python source record how many elements each round reads.

    The adversary does what the worst input would: it makes every sampled pivot the minimum.
    """
    reads = []

    def counting_partition(x, lo, hi, bound):
        reads.append(hi - lo)
        return partition.partition(x, lo, hi, bound)

    def worst_bound(x, lo, hi, rank, floor, ceiling):
        if rank == partition.HALVE:
            return partition.choose_bound(x, lo, hi, rank, floor, ceiling)
        return min(lanes.key_at(x, lo + x[lo:hi].argmin()), ceiling - 1)

    monkeypatch.setattr(module, "partition", counting_partition)
    if adversary:
        monkeypatch.setattr(module, "choose_bound", worst_bound)
    return reads


@pytest.mark.parametrize("adversary", [False, True])
@pytest.mark.parametrize("pattern", [name for name in PATTERNS if name != "special"])
@pytest.mark.parametrize("n", [1000, 100_000])
def test_select_does_linear_work(monkeypatch, n, pattern, adversary):
    reads = count_reads(monkeypatch, selection, adversary)
    original = PATTERNS[pattern](np.random.default_rng(0), n)
    x = original.copy()
    assert_selected(x, n // 2, inspect.unwrap(kernels.select)(x, n // 2), original)
    assert n <= sum(reads) <= n * (selection.SAMPLED_PASSES + KEY_BITS if adversary else 4)


def test_sort_withstands_the_adversary(monkeypatch):
    reads = count_reads(monkeypatch, sorting, adversary=True)
    original = PATTERNS["all scales"](np.random.default_rng(0), 20_000)
    x = original.copy()
    inspect.unwrap(kernels.sort)(x)
    assert_array_equal(x, np.sort(original))
    assert sorting.SAMPLED_PASSES - 1 < sum(reads) / len(x) <= sorting.SAMPLED_PASSES + KEY_BITS


@pytest.mark.parametrize("setting", ["NUMBA_DISABLE_JIT=1", "NUMBA_CPU_NAME=generic"])
def test_vector_code_has_a_fallback(setting):
    script = """if True:
        import numpy as np
        from fastmom import kernels
        x, out = np.random.default_rng(0).standard_normal(1000), np.empty(90)
        assert kernels.median(x.copy()) == np.median(x)
        kernels.block_means(x, out)
        assert np.allclose(out, [block.mean() for block in np.array_split(x, 90)])
    """
    env = os.environ | dict([setting.split("=")])
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
