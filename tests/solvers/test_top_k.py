"""The choice of columns against a sort."""

import numpy as np

from fastmom.solvers.top_k import top_k


def test_matches_a_sort():
    rng = np.random.default_rng(0)
    for _ in range(500):
        scores = rng.choice([-np.inf, np.nan, np.inf, *range(6)], rng.integers(1, 20))
        forced = rng.integers(len(scores), size=rng.integers(4))
        count, max_ties = rng.integers(len(scores) + 2), rng.integers(1, 4)
        others = [j for j in np.argsort(-scores) if j not in forced and scores[j] > -np.inf]
        if 0 < count < len(others):
            cutoff = scores[others[count - 1]]
            tied = sorted(j for j in others if scores[j] == cutoff)
            others = [j for j in others if scores[j] > cutoff] + tied[:max_ties]
        expected = sorted({*forced, *(others if count else [])})
        assert top_k(scores, count, forced, max_ties).tolist() == expected
