"""Order statistics by selection."""

from fastmom.jit import Array, kernel


@kernel
def select(x: Array, k: int) -> float:
    """Reorder `x` so that `x[k]` is its k-th smallest element, and return that element."""
    lo, hi = 0, len(x)
    while hi - lo > 1:
        pivot = x[(lo + hi) // 2]
        below = lo
        for i in range(lo, hi):
            value = x[i]
            x[i] = x[below]
            x[below] = value
            below += value < pivot
        if k < below:
            hi = below
            continue
        equal = below
        for i in range(below, hi):
            value = x[i]
            x[i] = x[equal]
            x[equal] = value
            equal += not value > pivot
        if k < equal:
            break
        lo = equal
    return x[k]


@kernel
def median(x: Array) -> float:
    """The median of `x`, which is reordered."""
    n = len(x)
    upper = select(x, n // 2)
    if n % 2:
        return upper
    lower = x[0]
    for i in range(n // 2):
        lower = max(lower, x[i])
    return 0.5 * lower + 0.5 * upper
