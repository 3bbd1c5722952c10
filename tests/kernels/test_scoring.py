"""Block scores and central windows against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastmom import guards, kernels
from fastmom.kernels.random import shuffle

quick = settings(max_examples=60, derandomize=True, deadline=None)
lengths = st.integers(0, 9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "n_blocks"), [(1, 1), (10, 10), (103, 7), (1000, 333)])
def test_scores_and_marks_match_numpy(n, n_blocks, dtype):
    rng = np.random.default_rng(n)
    order, (own, rival) = rng.permutation(n), rng.normal(size=(2, n)).astype(dtype)
    losses, scores, scratch = np.empty((3, n_blocks), dtype)
    kernels.score_blocks(None, order, own, rival, 0.9, losses, scores)
    blocks = np.array_split(order, n_blocks)
    np.testing.assert_allclose(losses, [np.mean(own[b] ** 2) for b in blocks], rtol=1e-5)
    expected = [np.mean(own[b] ** 2 - 0.9 * rival[b] ** 2) for b in blocks]
    np.testing.assert_allclose(scores, expected, atol=1e-5)

    for window in {1, (n_blocks + 1) // 2, n_blocks}:
        first, marks = (n_blocks - window) // 2, np.empty(n, bool)
        rows = np.concatenate([blocks[k] for k in np.argsort(scores)[first : first + window]])
        low, high = kernels.central_range(scores, window, scratch)
        assert kernels.mark_blocks(order, scores, low, high, marks) == len(rows)
        assert set(np.flatnonzero(marks)) == set(rows)


def test_threads_change_no_bit():
    rng = np.random.default_rng(0)
    arguments, serial, threaded = (rng.permutation(999), *rng.normal(size=(2, 999)), 1.0), [], []
    with guards.thread_pool(2) as threads:
        for count, out in (None, serial), (threads, threaded):
            out.extend(np.empty((2, 100)))
            kernels.score_blocks(count, *arguments, *out)
    np.testing.assert_array_equal(serial, threaded)


@quick
@given(st.lists(st.integers(-(2**62), 2**62), max_size=9), *[lengths] * 5, st.integers(-2, 12))
def test_any_lengths_and_indices_stay_inside(order, a, b, c, d, e, window):
    order, room = np.array(order, np.int64), np.full((2, 12), 7.0)
    flags = np.ones(12, bool)
    kernels.score_blocks(None, order, np.full(a, np.nan), np.ones(b), 1.0, room[0, :c], room[1, :d])
    low, high = kernels.central_range(room[1, :d], window, room[0, :c])
    kernels.mark_blocks(order, room[1, :d], low, high, flags[:e])
    assert (room[0, c:] == 7).all() and (room[1, d:] == 7).all() and flags[e:].all()


@pytest.mark.parametrize("n", [5, 700])
def test_shuffle_puts_each_element_anywhere_equally_often(n):
    state, counts, repeats = np.zeros(1, np.uint64), np.zeros((2, 5)), 4000
    for _ in range(repeats):
        x = np.arange(n)
        shuffle(state, x)
        counts[[0, 1], 5 * x[[0, -1]] // n] += 1
    assert sorted(x) == list(range(n))
    np.testing.assert_allclose(counts / repeats, 0.2, atol=0.025)
