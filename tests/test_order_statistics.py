import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastmom
from fastmom.kernels.axis import NETWORK_LENGTH

from .kernels.inputs import PATTERNS, seeded


@st.composite
def arrays_and_axes(draw, patterns=tuple(PATTERNS)):
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 7, 20, 70]), min_size=1, max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    x = PATTERNS[draw(st.sampled_from(patterns))](rng, np.prod(shape)).reshape(shape)
    x = x.astype(draw(st.sampled_from("df")), order=draw(st.sampled_from("CF")))
    return x, draw(st.none() | st.integers(-x.ndim, x.ndim - 1))


@seeded
@given(arrays_and_axes())
def test_median_matches_numpy(case):
    x, axis = case
    before = x.copy()
    with np.errstate(invalid="ignore"):
        expected = np.median(x, axis)
    assert_array_equal(fastmom.median(x, axis), expected, strict=True)
    assert_array_equal(x, before)


@pytest.mark.parametrize("length", range(1, NETWORK_LENGTH + 3))
def test_median_along_every_short_length(length):
    x = np.random.default_rng(length).standard_normal((1000, length))
    x[5, 0] = x[6, -1] = np.nan
    assert_array_equal(fastmom.median(x, axis=1), np.median(x, axis=1))


@pytest.mark.parametrize("length", [2, 100])
def test_nothing_overflows(length):
    x = np.tile([1.5e308, 1.7e308], (3, length // 2))
    assert fastmom.median(x) == 1.6e308
    assert_array_equal(fastmom.median(x, axis=1), 1.6e308)
    assert_allclose(fastmom.median_of_means(x, 1, axis=1), 1.6e308)


@seeded
@given(arrays_and_axes(("random", "ties", "sorted")), st.floats(0, 1))
def test_median_of_means_matches_its_definition(case, share):
    x, axis = case
    lines = x.ravel() if axis is None else np.moveaxis(x, axis, 0)
    n_blocks = 1 + int(share * min(len(lines) - 1, 500))
    means = [block.mean(axis=0, dtype=float) for block in np.array_split(lines, n_blocks)]
    result = fastmom.median_of_means(x, n_blocks, axis)
    assert result.dtype == x.dtype
    assert_allclose(result, np.median(means, axis=0), 10 * np.finfo(x.dtype).eps, 1e-14)


def test_prox_examples():
    assert_array_equal(fastmom.prox_sorted_l1([9, 7, 4, 1], [4, 3, 2, 1]), [5, 4, 2, 0])
    assert_array_equal(fastmom.prox_sorted_l1([0.1, -0.1, 0.1, 3], [0] * 4), [0.1, -0.1, 0.1, 3])
    assert fastmom.prox_sorted_l1(np.ones(2, np.float32), [1, 0]).dtype == np.float32


@pytest.mark.parametrize("seed", range(5))
def test_prox_matches_cvxpy(seed):
    rng = np.random.default_rng(seed)
    v, weights = np.round(rng.normal(0, 3, 25)), np.sort(rng.integers(0, 4, 25))[::-1]
    x = cp.Variable(25)
    objective = cp.sum_squares(x - v) / 2 + cp.dotsort(cp.abs(x), weights)
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    x.value = fastmom.prox_sorted_l1(v, weights)
    assert objective.value == pytest.approx(optimum, rel=1e-6)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(bytearray(b"\0" + x.tobytes()), offset=1).reshape(x.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "integer": lambda x: x.astype(np.uint8),
    "boolean": lambda x: x.astype(bool),
    "big-endian": lambda x: x.astype(">f8"),
    "strided": lambda x: np.repeat(x, 2, axis=0)[::2],
    "read-only": read_only,
    "unaligned": unaligned,
    "frame": pd.DataFrame,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_input_gives_the_same_result(form):
    x = np.random.default_rng(0).integers(0, 2, (90, 6)).astype(float)
    for axis in None, 0, 1:
        assert_array_equal(fastmom.median(form(x), axis), fastmom.median(x, axis), strict=True)
        assert_allclose(
            fastmom.median_of_means(form(x), 3, axis), fastmom.median_of_means(x, 3, axis)
        )
    v, weights = x[:, 0].copy(), 1.0 * (np.arange(90) < 10)
    expected = fastmom.prox_sorted_l1(v, weights)
    assert_array_equal(fastmom.prox_sorted_l1(form(v), form(weights)), expected, strict=True)
    assert_array_equal(v, x[:, 0])


@pytest.mark.parametrize(
    "function, arguments, message",
    [
        ("median", [[]], "x is empty"),
        ("median", [["a"]], "x must hold real numbers, got text"),
        ("median", [[1j]], "x must hold real numbers, got complex"),
        ("median", [np.ma.masked_equal([1, 2], 2)], "x has masked"),
        ("median", [[1, 2], 1], "axis must be at most 0"),
        ("median", [[1, 2], 0.0], "axis must be an integer"),
        ("median", [3.0, 0], "axis must be None"),
        ("median_of_means", [[1, np.nan], 1], "x contains NaN"),
        ("median_of_means", [[1, 2, np.inf], 3], "x contains NaN or infinity"),
        ("median_of_means", [[1, 2], 0], "n_blocks must be at least 1"),
        ("median_of_means", [[1, 2], 3], "n_blocks must be at most 2"),
        ("prox_sorted_l1", [[1, 2], [1, 2]], "weights must be non-increasing"),
        ("prox_sorted_l1", [[1, 2], [1, -1]], "weights must be non-negative"),
        ("prox_sorted_l1", [[1, 2], [np.inf, 1]], "weights contains NaN or infinity"),
        ("prox_sorted_l1", [[1, np.nan], [1, 1]], "v contains NaN"),
        ("prox_sorted_l1", [[1, 2], [1]], "weights must have length 2"),
        ("prox_sorted_l1", [np.ones(0), np.ones(0)], "v is empty"),
        ("prox_sorted_l1", [np.ones((2, 2)), [1, 1]], "v must be one-dimensional"),
        ("prox_sorted_l1", [np.broadcast_to(1.0, 2**40), [1]], "v has shape .* the limit is"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(fastmom, function)(*arguments)
