"""Selection, block means and the sorted-ℓ1 prox against NumPy, bottleneck, SciPy and skglm."""

from collections.abc import Callable, Iterator

import bottleneck
import numpy as np
from scipy.optimize import isotonic_regression
from skglm.utils.prox_funcs import prox_SLOPE

import fastmom
from fastmom import kernels

from ..timing import Row, best_time

SIZES = [10**3, 10**4, 10**5, 10**6, 10**7]
PROX_CASES = [("nearly all survive", 0.02, 2), ("most survive", 0.3, 2), ("0.5% survive", 1, 10)]
BUDGET = 0.1  # seconds a timing
BATCH_ELEMENTS = 30_000  # they stay in the second-level cache
rng = np.random.default_rng(0)


def compare(feature: str, case: str, ours: Callable, peers: dict, fresh: Callable, target) -> Row:
    """Time `ours` against the fastest of `peers`, on new arguments at each repeat.

    Small arrays are timed in batches: the best of single calls would be the luckiest input's time.
    """
    count = max(1, BATCH_ELEMENTS // fresh()[0].size)

    def seconds(call: Callable) -> float:
        def each(*batch: tuple) -> None:
            for arguments in batch:
                call(*arguments)

        return best_time(each, lambda: [fresh() for _ in range(count)], BUDGET) / count

    times = {name: seconds(peer) for name, peer in peers.items()}
    peer = min(times, key=times.get)
    return Row(feature, case, seconds(ours), peer, times[peer], target)


def median_rows() -> Iterator[Row]:
    peers = {"NumPy": np.median, "bottleneck": bottleneck.median}
    cases = [((n,), None) for n in SIZES] + [((100, 10), 1), ((10, 100), 1)]
    for length in 2, 3, 5, 10, 30, 100, 1000, 100_000:
        cases += [((10**6 // length, length), 1), ((length, 10**6 // length), 0)]
    for shape, axis in cases:
        case = "×".join(map(str, shape)) + ("" if axis is None else f", axis {axis}")

        def fresh(shape=shape, axis=axis):
            return rng.random(shape), axis

        yield compare("median", case, fastmom.median, peers, fresh, 3)


def select_rows() -> Iterator[Row]:
    for dtype in "float64", "float32":
        for n in [100, *SIZES]:

            def fresh(n=n, dtype=dtype):
                return rng.random(n, dtype), n // 2

            peers = {"ndarray.partition": np.ndarray.partition}  # in place, as ours is
            yield compare("kernels.select", f"{n} {dtype}", kernels.select, peers, fresh, 1.3)


def by_argsort(solve: Callable) -> Callable:
    """The whole prox, from one that expects descending magnitudes."""

    def prox(v, weights):
        sizes = np.abs(v)
        order = np.argsort(sizes)[::-1]
        sizes[order] = solve(sizes[order], weights)
        return np.copysign(sizes, v, out=sizes)

    return prox


def isotonic(sizes, weights):
    return np.maximum(isotonic_regression(sizes - weights, increasing=False).x, 0)


def prox_rows() -> Iterator[Row]:
    peers = {"argsort + SciPy": by_argsort(isotonic), "argsort + skglm": by_argsort(prox_SLOPE)}
    for n in SIZES:
        gaussian = np.sqrt(2 * np.log(2 * n / np.arange(1, n + 1)))
        for case, strength, target in PROX_CASES:
            weights = strength * gaussian

            def fresh(n=n, weights=weights):
                v = rng.standard_normal(n)
                v[::200] += 10
                return v, weights

            ours = fastmom.prox_sorted_l1
            yield compare("prox_sorted_l1", f"{n}, {case}", ours, peers, fresh, target)


def block_mean_rows() -> Iterator[Row]:
    peers = {"x.sum()": lambda x, out: x.sum()}
    for n in 10**5, 10**7:
        x = rng.random(n)
        for size in 2, 3, 5, 10, 30, 100, 1000, 10**4:
            arguments = x, np.zeros(n // size)
            case, fresh = f"{n}, blocks of {size}", lambda arguments=arguments: arguments
            yield compare("kernels.block_means", case, kernels.block_means, peers, fresh, 0.7)


def rows() -> Iterator[Row]:
    for family in median_rows, select_rows, prox_rows, block_mean_rows:
        yield from family()
