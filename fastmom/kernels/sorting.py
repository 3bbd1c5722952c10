"""Sorting without allocation."""

from fastmom.jit import Array, kernel


@kernel
def argsort(x: Array, order: Array) -> None:
    """Fill the int64 `order` with the indices that sort `x` ascending; ties keep their order."""
    n = min(len(x), len(order))
    for i in range(n):
        order[i] = i
    gap = n
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for i in range(gap, n):
            a, j = order[i], i
            while j >= gap and (x[order[j - gap]], order[j - gap]) > (x[a], a):
                order[j] = order[j - gap]
                j -= gap
            order[j] = a


@kernel
def sort(x: Array) -> None:
    """Sort `x` ascending, in place."""
    gap = len(x)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for i in range(gap, len(x)):
            a, j = x[i], i
            while j >= gap and x[j - gap] > a:
                x[j] = x[j - gap]
                j -= gap
            x[j] = a
