"""Weighted least squares is the plain kind with each row scaled by the root of its weight.

The weights have mean 1, and the intercept's column becomes `row_scale` itself. With equal weights
`row_scale` is empty, and costs nothing.
"""

from fastmom.jit import Array, kernel
from fastmom.kernels.linalg import axpy, dot, total_of


@kernel
def scale_rows(row_scale: Array, x: Array) -> None:
    for i in range(len(row_scale)):
        x[i] *= row_scale[i]


@kernel
def intercept_dot(row_scale: Array, x: Array) -> float:
    """The intercept's column times `x`."""
    return dot(row_scale, x) if len(row_scale) else total_of(x)


@kernel
def add_intercept(row_scale: Array, value: float, out: Array) -> None:
    """out += value·(the intercept's column)."""
    if len(row_scale):
        axpy(value, row_scale, out)
    else:
        for i in range(len(out)):
            out[i] += value
