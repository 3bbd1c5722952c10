"""Vectors that trouble selection and sorting, and a fence that shows stray writes."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e38, -1e38, 1e-45, 1.0]
PATTERNS = {
    "random": lambda rng, n: rng.standard_normal(n),
    "sorted": lambda rng, n: np.arange(n, dtype=float),
    "reversed": lambda rng, n: -np.arange(n, dtype=float),
    "constant": lambda rng, n: np.ones(n),
    "organ pipe": lambda rng, n: np.abs(np.arange(n) - n / 2),
    "periodic": lambda rng, n: np.arange(n) % 16.0,
    "ties": lambda rng, n: np.round(rng.standard_normal(n)),
    "neighbours": lambda rng, n: 1 + rng.integers(0, 300, n) * 2.0**-52,
    "all scales": lambda rng, n: rng.standard_normal(n) * 10.0 ** rng.uniform(-30, 30, n),
    "special": lambda rng, n: rng.choice(SPECIAL, n),
}


@st.composite
def vectors(draw, min_size=0, dtypes=("float64", "float32"), finite=False):
    names = [name for name in PATTERNS if not (finite and name == "special")]
    pattern = PATTERNS[draw(st.sampled_from(names))]
    n = draw(st.integers(min_size, draw(st.sampled_from([20, 300, 3000]))))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return pattern(rng, n).astype(draw(st.sampled_from(dtypes)))


class Fence:
    """Hands out copies with sentinels on both sides, and checks those on exit."""

    WIDTH, SENTINEL = 128, 12345

    def __enter__(self):
        self.padded = []
        return self

    def __call__(self, x):
        self.padded.append(np.pad(x, self.WIDTH, constant_values=self.SENTINEL))
        return self.padded[-1][self.WIDTH : -self.WIDTH]

    def __exit__(self, *error):
        for x in self.padded:
            assert (x[: self.WIDTH] == self.SENTINEL).all()
            assert (x[-self.WIDTH :] == self.SENTINEL).all()
