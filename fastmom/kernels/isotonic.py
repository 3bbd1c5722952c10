"""The two halves of the sorted-ℓ1 prox: which entries may survive, and what they shrink to.

With magnitudes a₁ ≥ a₂ ≥ … and thresholds tⱼ = scale·weightsⱼ, the prox is the non-increasing
least-squares fit to aⱼ − tⱼ, clipped at 0. Its support ends where Σ (aⱼ − tⱼ) peaks.
These are internal: callers pass buffers that are long enough.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel
from fastmom.kernels.linalg import total_of

_PER_BIN = 32  # entries: fewer cost more to bin than to sort
_MAX_BINS = 1024  # the counts stay in the first-level cache
# Bins reach up to the threshold of this share of the entries, so that a few huge weights do not
# stretch them. What lies above is always sorted.
_TOP_SHARE = 1 / 256
# Scaled by this, a sum of 2³¹ floats times a count of 2³¹ stays finite.
HEADROOM = 2.0**-64


@kernel
def _survival_floor(sizes: Array, weights: Array, scale: float, counts: Array) -> float:
    """A magnitude up to which all entries end at zero.

    A histogram bounds each aⱼ by its bin's upper edge. The support cannot pass the peak of
    Σ (edgeⱼ − tⱼ), and as that sum is convex within a bin, it peaks between two bins.
    """
    m = len(sizes)
    n_bins = min(m // _PER_BIN, _MAX_BINS)
    bottom = scale * weights[m - 1]
    width = (scale * weights[int(m * _TOP_SHARE)] - bottom) / n_bins
    density = 1.0 / width
    if not (0.0 < density < math.inf and width > 1e-9 * bottom):  # edges must outweigh rounding
        return -math.inf
    for b in range(n_bins + 1):
        counts[b] = 0
    for i in range(m):
        counts[np.uint32(min(max((sizes[i] - bottom) * density, 0.0), n_bins))] += 1
    rank, lowest, excess = counts[n_bins], n_bins, 0.0
    for b in range(n_bins - 1, -1, -1):
        thresholds = scale * total_of(weights[rank : rank + counts[b]])
        excess += counts[b] * (bottom + (b + 1) * width) - thresholds
        rank += counts[b]
        if not -math.inf < excess <= 0.0:  # after an overflow, keep the bin
            lowest, excess = b, 0.0
    return bottom + (lowest - 1e-3) * width  # a little low, again for rounding


@kernel
def _count_above(v: Array, floor: float) -> int:
    count = 0
    for i in range(len(v)):
        count += abs(v[i]) > floor
    return count


@kernel
def _counting_floor(v: Array, weights: Array, scale: float) -> float:
    """A magnitude up to which all entries end at zero, from a few vectorised counts.

    If at most m entries survive, none survives that is within the m-th threshold.
    """
    m = len(v)
    while m:
        floor = scale * weights[m - 1]
        above = _count_above(v, floor)
        if above < _PER_BIN or 3 * above > 2 * m:
            return floor
        m = above
    return 0.0


@kernel
def screen(v: Array, weights: Array, scale: float, sizes: Array, where: Array, spare: Array) -> int:
    """List the magnitudes and indices of the entries that may survive, and count them."""
    m, floor = 0, _counting_floor(v, weights, scale)
    for i in range(len(v)):
        where[m] = i
        m += abs(v[i]) > floor
    for k in range(m):
        sizes[k] = abs(v[np.uint64(where[k])])
    most = m - m // 4  # when that many beat their threshold, a histogram has little to remove
    if m < 4 * _PER_BIN or _count_above(sizes[:m], scale * weights[most]) >= most:
        return m
    kept, floor = 0, _survival_floor(sizes[:m], weights, scale, spare)
    for k in range(m):
        size = sizes[k]
        sizes[kept], where[kept] = size, where[k]
        kept += size > floor
    return kept


@kernel
def _merge_rising_runs(sums: Array, counts: Array) -> int:
    """Pool each run of pools with rising means, without a branch; return how many pools remain."""
    top, last_sum, last_count = 0, sums[0], counts[0]
    pooled, count = last_sum, last_count
    for j in range(1, len(sums)):
        new_sum, new_count = sums[j], counts[j]
        rising = last_sum * new_count < new_sum * last_count
        top += not rising
        pooled, count = (pooled + new_sum, count + new_count) if rising else (new_sum, new_count)
        sums[top], counts[top] = pooled, count
        last_sum, last_count = new_sum, new_count
    return top + 1


@kernel
def _merge_all(sums: Array, counts: Array) -> int:
    """Pool until the means do not rise, on a stack; return how many pools remain."""
    top = 0
    for j in range(len(sums)):
        pooled, count = sums[j], counts[j]
        while top and sums[np.uint64(top - 1)] * count < pooled * counts[np.uint64(top - 1)]:
            top -= 1
            pooled, count = pooled + sums[np.uint64(top)], count + counts[np.uint64(top)]
        sums[np.uint64(top)], counts[np.uint64(top)] = pooled, count
        top += 1
    return top


@kernel
def _spread(levels: Array, counts: Array) -> None:
    """Repeat the first `len(counts)` levels, which descend to no less than 0, by their counts.

    Each goes to its pool's last place, and a running maximum fills the rest, again with no branch.
    """
    end, level, tail = len(levels), 0.0, levels[len(counts) :]
    for j in range(len(tail)):
        tail[j] = 0.0
    for pool in range(len(counts) - 1, -1, -1):
        levels[np.uint64(max(end - 1, 0))] = levels[np.uint64(pool)]
        end -= int(counts[np.uint64(pool)])
    for j in range(len(levels) - 1, -1, -1):
        own = levels[np.uint64(j)]
        level = levels[np.uint64(j)] = level if level > own else own


@kernel
def _is_noisy(sums: Array, counts: Array) -> bool:
    """Whether enough neighbours rise, one in eight, for a sweep to cost less than the branches."""
    rises, next_sums, next_counts = 0, sums[1:], counts[1:]
    for j in range(len(next_sums)):
        rises += sums[j] * next_counts[j] < next_sums[j] * counts[j]
    return 8 * rises > len(sums)


@kernel
def pool_violators(levels: Array, weights: Array, scale: float, counts: Array) -> None:
    """Turn descending magnitudes into those of their prox, by pooling adjacent violators.

    Noisy input defeats the branch predictor, so branch-free sweeps go first while they pay.
    """
    n_pools = len(levels)
    huge = n_pools > 0 and max(levels[0], scale * weights[0]) > 1e308 * HEADROOM
    unit = HEADROOM if huge else 1.0
    for j in range(n_pools):
        levels[j], counts[j] = unit * levels[j] - unit * scale * weights[j], 1.0
    while n_pools > _PER_BIN and _is_noisy(levels[:n_pools], counts):
        n_pools = _merge_rising_runs(levels[:n_pools], counts)
    n_pools = _merge_all(levels[:n_pools], counts)
    for pool in range(n_pools):
        levels[pool] = max(levels[pool] / (counts[pool] * unit), 0.0)
    _spread(levels, counts[:n_pools])
