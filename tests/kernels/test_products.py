"""The tiled products against NumPy."""

import numpy as np
import pytest

from fastmom.kernels.products import add_lines, dot_lines


@pytest.mark.parametrize("length", [0, 1, 7, 8, 21])
@pytest.mark.parametrize("count", [0, 1, 8, 19])
def test_products_match_numpy_and_stay_inside(count, length):
    rng, stride = np.random.default_rng(0), length + 3
    lines = np.full((count, stride), np.nan)
    lines[:, :length] = matrix = rng.normal(size=(count, length))
    v, factors, room = rng.normal(size=length), rng.normal(size=count), np.full((2, 32), 7.0)
    dot_lines(lines.ravel(), stride, v, room[0, :count])
    add_lines(lines.ravel(), stride, factors, room[1, :length])
    np.testing.assert_allclose(room[0, :count], matrix @ v)
    np.testing.assert_allclose(room[1, :length], 7 + factors @ matrix)
    assert (room[0, count:] == 7).all() and (room[1, length:] == 7).all()
