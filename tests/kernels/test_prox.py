import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import isotonic_regression

from fastmom import kernels

from .inputs import Fence, seeded, vectors

WEIGHTS = {
    "Gaussian": lambda n: np.sqrt(2 * np.log(2 * n / np.arange(1, n + 1))),
    "polynomial": lambda n: np.cbrt(n / np.arange(1, n + 1)),
    "down to zero": lambda n: np.linspace(4, 0, n),
    "steps": lambda n: np.floor(np.linspace(3, 0, n)),
    "equal": np.ones,
    "zero": np.zeros,
}


def naive_prox(v, weights):
    order, result = np.argsort(-np.abs(v)), np.zeros(len(v))
    result[order] = isotonic_regression(np.abs(v)[order] - weights, increasing=False).x
    return np.sign(v) * np.maximum(result, 0)


def prox(v, weights, scale=1.0):
    with Fence() as fenced:
        v, scratch = fenced(v), fenced(np.full(kernels.SORTED_L1_SCRATCH * len(v), np.nan))
        count = kernels.prox_sorted_l1(v, weights, scale, scratch)
    assert count == np.count_nonzero(v)
    return v


@settings(seeded, max_examples=600)
@given(vectors(min_size=1, finite=True), st.sampled_from(list(WEIGHTS)), st.floats(0, 1.2))
def test_sorted_l1_prox_matches_isotonic_regression(v, kind, strength):
    weights, scale = WEIGHTS[kind](len(v)), strength * float(np.quantile(np.abs(v), 0.7))
    expected, tolerance = naive_prox(v.astype(float), scale * weights), 100 * np.finfo(v.dtype).eps
    assert_allclose(prox(v, weights, scale), expected, rtol=tolerance, atol=1e-11 * scale)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("scale", [0.3, 0.6, 0.8, 1.0])
def test_screening_drops_no_survivor(kind, scale):
    v = np.random.default_rng(0).standard_normal(50_000)
    v[:100] += 5
    weights = WEIGHTS[kind](len(v))
    assert_allclose(prox(v, weights, scale), naive_prox(v, scale * weights), atol=1e-11)


def test_sorted_l1_prox_near_overflow():
    v, weights = np.random.default_rng(0).uniform(-1.7, 1.7, 1000), np.linspace(1.7, 0, 1000) ** 0.9
    assert_allclose(prox(v * 1e308, weights * 1e308) / 1e308, naive_prox(v, weights), atol=1e-12)
    v[0] = 1e300
    assert_allclose(prox(v, weights), naive_prox(v, weights), atol=1e-12)


@seeded
@given(vectors(dtypes=["float64"]), vectors(dtypes=["float64"]), st.floats(), st.integers(-1, 1))
def test_sorted_l1_kernels_stay_in_their_buffers(v, weights, scale, slack):
    weights = np.resize(weights, max(len(v) + slack, 0))
    with Fence() as fenced:
        scratch = fenced(np.zeros(max(kernels.SORTED_L1_SCRATCH * len(v) + slack, 0)))
        kernels.sorted_l1_norm(v, weights, scratch)
        count = kernels.prox_sorted_l1(result := fenced(v), weights, scale, scratch)
    assert (count == -1) == (slack < 0 and len(v) > 0)
    assert np.isnan(result[np.isnan(v)]).all()


@pytest.mark.parametrize("scratch", [np.empty(15), np.empty(16, np.int64)])
def test_sorted_l1_prox_refuses_a_scratch_that_is_short_or_of_another_type(scratch):
    v = np.ones(4)
    assert kernels.prox_sorted_l1(v, np.ones(4), 1.0, scratch) == -1
    assert_array_equal(v, 1)


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_no_kernel_rounds_its_values_into_a_scratch(dtype):
    v, scratch = np.array([0.1, 0.0, 0.3]), np.empty(3, dtype)
    assert np.isnan(kernels.sorted_l1_norm(v, np.ones(3), scratch))
    assert np.isnan(kernels.central_range(v, 1, scratch)).all()
    assert kernels.median_block(v, scratch) == -1
    assert not kernels.argsort(v, np.empty(3, np.uint64))


@pytest.mark.parametrize(
    "call",
    [
        lambda out: kernels.soft_threshold(out, 0.5),
        lambda out: kernels.group_soft_threshold(out, 0.5),
        lambda out: kernels.prox_sorted_l1(out, np.ones(3), 0.5, np.empty(12)),
        lambda out: kernels.block_means(np.ones(6), out),
    ],
)
def test_integer_outputs_do_not_compile(call):
    with pytest.raises(numba.TypingError, match="writes only to float32 or float64, got int64"):
        call(np.arange(3))


@seeded
@given(vectors(min_size=1, finite=True, dtypes=["float64"]))
def test_sorted_l1_norm(v):
    weights = WEIGHTS["Gaussian"](len(v))
    expected = np.sort(np.abs(v))[::-1] @ weights
    assert kernels.sorted_l1_norm(v, weights, np.empty(len(v))) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_soft_threshold(dtype):
    v = np.array([3, -3, 0.5, -1, np.inf, np.nan], dtype)
    kernels.soft_threshold(v, 1.0)
    assert_array_equal(v, [2, -2, 0, 0, np.inf, np.nan])


@pytest.mark.parametrize("unit", [1e-300, 1.0, 1e300])
@pytest.mark.parametrize("threshold, expected", [(0, [3, -4]), (2.5, [1.5, -2]), (6, [0, 0])])
def test_group_soft_threshold(unit, threshold, expected):
    v = unit * np.array([3.0, -4.0])
    kernels.group_soft_threshold(v, unit * threshold)
    assert_allclose(v / unit, expected)
