"""Print every speed comparison as measured: python -m asv_benchmarks.compare [topic ...]

A topic is a module of `asv_benchmarks/peers`. Run it on a quiet machine.
"""

import importlib
import os
import pkgutil
import sys

# Before NumPy loads: one thread for the peers, and the BLAS kernels that suit this processor.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)


def duration(seconds: float) -> str:
    unit, name = next(
        u for u in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")] if seconds >= u[0] or u[0] < 1e-3
    )
    return f"{seconds / unit:.3g} {name}"


if __name__ == "__main__":
    peers = importlib.import_module("asv_benchmarks.peers")
    print(
        "| feature | case | fastmom | against | its time | ratio | target | note |",
        "|---" * 8 + "|",
        sep="\n",
    )
    for topic in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(peers.__path__)]:
        for row in importlib.import_module(f"{peers.__name__}.{topic}").rows():
            ratio = row.peer_seconds / row.seconds
            shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
            target = f"{row.target:.4g}x" + ("" if ratio >= row.target else " **missed**")
            cells = (
                row.feature,
                row.case,
                duration(row.seconds),
                row.peer,
                duration(row.peer_seconds),
                shown,
                target,
                row.note,
            )
            print("| " + " | ".join(cells) + " |", flush=True)
