"""Print every speed comparison as measured: python -m asv_benchmarks.compare [--avx2] [topic ...]

A topic is a module of `asv_benchmarks/peers`. Run it on a quiet machine. `--avx2` keeps Numba,
NumPy and OpenBLAS from the AVX-512 of a machine that has it.
"""

import importlib
import os
import pkgutil
import sys

# Before NumPy loads: one thread for the peers, and the BLAS kernels that suit this processor.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
if "--avx2" in sys.argv:
    sys.argv.remove("--avx2")
    os.environ.update(
        NUMBA_CPU_NAME="x86-64-v3",
        NUMBA_CPU_FEATURES="",  # or Numba adds those of this machine
        NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR",  # NumPy 2.4's names
        OPENBLAS_CORETYPE="Haswell",
    )


def amount(value: float, unit: str) -> str:
    return f"{value / 1e6:.3g} MB" if unit == "B" else duration(value)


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
    modules = [module.name for module in pkgutil.iter_modules(peers.__path__)]
    for topic in sys.argv[1:] or [name for name in modules if not name.startswith("_")]:
        for row in importlib.import_module(f"{peers.__name__}.{topic}").rows():
            ratio = row.peer_seconds / row.seconds
            shown = f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"
            target = f"{row.target:.4g}x" + ("" if ratio >= row.target else " **missed**")
            cells = (
                row.feature,
                row.case,
                amount(row.seconds, row.unit),
                row.peer,
                amount(row.peer_seconds, row.unit),
                shown,
                target,
                row.note,
            )
            print("| " + " | ".join(cells) + " |", flush=True)
