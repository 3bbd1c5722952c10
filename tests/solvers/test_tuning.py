"""The sparsity grid and Lepski's rule."""

import numpy as np
import pytest
import scipy.stats

from fastmom.solvers.tuning import lepski_choice, sparsity_grid, theory_penalty


@pytest.mark.parametrize(
    ("arguments", "grid"),
    [
        ((100, 1, 0, 0), [1]),
        ((100, 5, 0, 0), [1, 2, 4, 5]),
        ((1, 500, 0, 0), [1]),
        ((100, 500, 0, 0), [1, 2, 4, 8, 16]),
        ((10, 500, 0, 12), [1, 2, 4, 8, 12]),
        ((100, 500, 7, 0), [7]),
    ],
)
def test_sparsity_grid(arguments, grid):
    assert sparsity_grid(*arguments).tolist() == grid


@pytest.mark.parametrize(("n", "d"), [(1, 2**31 - 1), (60, 20_000), (200, 500)])
def test_noise_selects_at_most_a_quarter_of_the_rows(n, d):
    threshold = theory_penalty(n, d, d) * np.sqrt(n)
    assert 2 * d * scipy.stats.norm.sf(threshold) == pytest.approx(n / 4, rel=1e-3)


@pytest.mark.parametrize(("jump", "chosen"), [(0, 1), (1, 2), (2, 3), (4, 4)])
def test_lepski_picks_the_first_fit_that_agrees_with_its_neighbours(jump, chosen):
    grid, coefs, sigmas = 2 ** np.arange(5), np.zeros((5, 50)), np.ones(5)
    coefs[jump:, 0] = 10
    assert lepski_choice(grid, coefs, sigmas, 100) == chosen
    assert lepski_choice(grid, 0 * coefs, 11 - coefs[:, 0], 100) == chosen
