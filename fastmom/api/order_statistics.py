"""NumPy-style wrappers of the selection and proximal kernels. They leave their input alone."""

import math
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.jit import Array, frozen
from fastmom.kernels import axis as along
from fastmom.kernels import prox, selection
from fastmom.kernels.isotonic import HEADROOM

_FLOAT64 = np.dtype(np.float64)


def median(x: Any, axis: int | None = None) -> Any:
    """The median of all of `x`, or along `axis`, in linear time.

    As in NumPy, a NaN makes its median NaN, infinities are ordinary values, float32 stays float32
    and other types give float64. Unlike in NumPy, the mean of the two middle values never
    overflows, and an empty `x` is an error.
    """
    array = _samples(x)
    if axis is None:
        dtype = validation.float_type(array)
        return dtype.type(selection.median(array.astype(dtype).ravel("K")))
    return _median_along(array, _axis(axis, array))


def median_of_means(x: Any, n_blocks: int, axis: int | None = None) -> Any:
    """The median of the means of `n_blocks` contiguous blocks of `x`, or of each line on `axis`.

    The blocks are those of `np.array_split`, so no element is dropped; without `axis`, `x` is read
    in C order. Fewer than `n_blocks / 2` wild values cannot carry the result away. One block gives
    the mean, and one block per element the median.
    """
    array = _samples(x)
    array, axis = (array.reshape(-1), 0) if axis is None else (array, _axis(axis, array))
    n_blocks = validation.integer(n_blocks, "n_blocks", 1, array.shape[axis])
    means, unit = _block_means_along(array, axis, n_blocks), 1.0
    if not np.isfinite(means).all():
        validation.check_finite(array, "x")
        means, unit = _block_means_along(array * HEADROOM, axis, n_blocks), HEADROOM
    return validation.float_type(array).type(_median_along(means, axis) / unit)


def prox_sorted_l1(v: Any, weights: Any) -> Array:
    """argmin over x of ½‖x − v‖² + Σ weightsⱼ·|x|₍ⱼ₎, where |x|₍₁₎ is the largest magnitude.

    `weights` is as long as `v`, non-negative and non-increasing. float32 `v` gives float32.
    """
    if type(v) is not np.ndarray:
        validation.refuse_lazy(v, "v")
    v = validation.real_array(v, "v")
    result, weights = _doubles(v, "v").copy(), _doubles(weights, "weights")
    if not prox.is_valid_input(result, weights):
        validation.vector(weights, "weights", len(validation.vector(v, "v")))
        cause = "non-negative" if weights.min() < 0 else "non-increasing, largest first"
        raise ValueError(f"weights must be {cause}")
    prox.prox_sorted_l1(result, weights, 1.0, np.empty(prox.SORTED_L1_SCRATCH * len(result)))
    return result.astype(np.float32) if v.dtype.char == "f" else result


def _doubles(value: Any, name: str) -> Array:
    """A plain float64 vector. One that already is skips the checks, which outlast a small prox."""
    is_array = type(value) is np.ndarray
    if is_array and value.dtype is _FLOAT64 and value.ndim == 1 and value.flags.carray:
        return value
    return validation.vector(value, name, finite=False).copy()


def _samples(x: Any) -> Array:
    validation.refuse_lazy(x, "x")
    array = validation.real_array(x, "x")
    if not array.size:
        raise ValueError(f"x is empty: its shape is {array.shape}")
    return array


def _axis(axis: Any, array: Array) -> int:
    if not array.ndim:
        raise ValueError("axis must be None when x is a scalar")
    return validation.integer(axis, "axis", -array.ndim, array.ndim - 1) % array.ndim


def _lines(array: Array, axis: int) -> tuple[Array, int, int]:
    """`array` as the flat values, length and inner size that `kernels.axis` works on."""
    flat = np.ascontiguousarray(array, validation.float_type(array)).reshape(-1)
    flat = flat if flat.flags.aligned else flat.copy()
    return frozen(flat), array.shape[axis], math.prod(array.shape[axis + 1 :])


def _is_transposed(array: Array) -> bool:
    return array.flags.f_contiguous and not array.flags.c_contiguous


def _median_along(array: Array, axis: int) -> Any:
    if array.ndim == 1:
        return median(array)
    if _is_transposed(array):
        return _median_along(array.T, array.ndim - 1 - axis).T
    flat, length, inner = _lines(array, axis)
    out = np.empty(array.shape[:axis] + array.shape[axis + 1 :], flat.dtype)
    if length <= min(along.NETWORK_LENGTH, 2 * out.size):  # a few lines would leave a tile idle
        tile = np.empty(length * along.TILE, flat.dtype)
        along.short_medians(flat, length, inner, tile, out.ravel())
    else:
        lines = np.empty((length + along.PADDING) * min(inner, along.BAND), flat.dtype)
        along.long_medians(flat, length, inner, lines, out.ravel())
    return out


def _block_means_along(array: Array, axis: int, n_blocks: int) -> Array:
    if _is_transposed(array):
        return _block_means_along(array.T, array.ndim - 1 - axis, n_blocks).T
    means = np.zeros((*array.shape[:axis], n_blocks, *array.shape[axis + 1 :]))
    along.line_block_means(*_lines(array, axis), n_blocks, means.reshape(-1))
    return means
