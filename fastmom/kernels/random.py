"""A small explicit random generator: SplitMix64, whose state is one `uint64` in an array."""

import numpy as np

from fastmom.jit import Array, kernel
from fastmom.kernels.lanes import stack_buffer

GAMMA = np.uint64(0x9E3779B97F4A7C15)  # the state's increment


@kernel
def scramble(word: np.uint64) -> np.uint64:
    """SplitMix64's output function: every input bit affects every output bit."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def random_below(state: Array, bound: int) -> int:
    """A uniform integer in [0, bound), for bound up to 2³²; advances `state[0]`."""
    state[0] += GAMMA
    high = scramble(state[0]) >> np.uint64(32)
    return int(np.int64((high * np.uint64(bound)) >> np.uint64(32)))


@kernel
def shuffle(state: Array, x: Array) -> None:
    """Permute `x` uniformly (Fisher and Yates). Draws are made in batches, which vectorise."""
    draws = stack_buffer(state)
    for start in range(0, len(x), len(draws)):
        part, word = x[start : start + len(draws)], state[0]
        for k in range(len(part)):
            high = scramble(word + np.uint64(k + 1) * GAMMA) >> np.uint64(32)
            draws[k] = (high * np.uint64(start + k + 1)) >> np.uint64(32)
        for k in range(len(part)):
            j = draws[k]
            part[k], x[j] = x[j], part[k]
        state[0] = word + np.uint64(len(part)) * GAMMA


@kernel
def spread_sample(state: Array, n: int, out: Array) -> None:
    """Fill `out` with ascending indices below `n`, one from each of `len(out)` equal stretches."""
    m, start = len(out), 0
    for k in range(m):
        end = (k + 1) * n // m if m < n else k + 1
        out[k], start = start + random_below(state, end - start), end
