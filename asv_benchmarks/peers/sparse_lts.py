"""`fit` against sparseLTS from R's robustHD, which must be installed for the `Rscript` on PATH."""

import functools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastmom
from asv_benchmarks.benchmarks import scenarios
from asv_benchmarks.timing import Row, best_time


def _sparse_lts(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The seconds that R reports, and the coefficients."""
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, y]).T.tofile(data := Path(folder, "data"))
        command = ["Rscript", Path(__file__).with_suffix(".R"), data, *map(str, X.shape)]
        numbers = np.array(subprocess.check_output(command, text=True).split(), float)
    return numbers[0], numbers[3:]


def rows() -> Iterator[Row]:
    for n, d, s in scenarios.SHAPES:
        problem = scenarios.make("vertical", n, d, s, 0.1, 0)
        call, oracle = functools.partial(fastmom.fit, *problem[:2]), scenarios.oracle_error(problem)
        seconds, coef = _sparse_lts(*problem[:2])
        ours, theirs = (np.linalg.norm(c - problem.coef) / oracle for c in (call().coef, coef))
        note = f"error over the oracle's {ours:.1f} against {theirs:.1f}"
        yield Row(
            "fit",
            f"{n}×{d}",
            best_time(call),
            "sparseLTS",
            seconds,
            2000 if d >= 500 else 300,
            note,
        )
