"""A small explicit random generator: SplitMix64, whose state is one `uint64` in an array."""

import numpy as np

from fastmom.jit import Array, kernel


@kernel
def scramble(word: np.uint64) -> np.uint64:
    """SplitMix64's output function: every input bit affects every output bit."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def random_below(state: Array, bound: int) -> int:
    """A uniform integer in [0, bound), for bound up to 2³²; advances `state[0]`."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    high = scramble(state[0]) >> np.uint64(32)
    return int(np.int64((high * np.uint64(bound)) >> np.uint64(32)))


@kernel
def shuffle(state: Array, x: Array) -> None:
    """Permute `x` uniformly (Fisher and Yates)."""
    for i in range(len(x) - 1, 0, -1):
        j = random_below(state, i + 1)
        x[i], x[j] = x[j], x[i]


@kernel
def spread_sample(state: Array, n: int, out: Array) -> None:
    """Fill `out` with ascending indices below `n`, one from each of `len(out)` equal stretches."""
    m = len(out)
    for k in range(m):
        start = k * n // m
        out[k] = start + random_below(state, (k + 1) * n // m - start)
