"""`fit` against a robust regression of R's, by the `Rscript` on PATH."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import fastmom
from asv_benchmarks.benchmarks import scenarios
from asv_benchmarks.timing import Row, best_time

SCRIPT = Path(__file__).with_name("scripts") / "robust_fit.R"


def errors(problems: list[scenarios.Problem], coefs: Iterable[np.ndarray]) -> np.ndarray:
    """Each estimate's error, over the oracle's."""
    pairs = zip(problems, coefs, strict=True)
    return np.array([np.linalg.norm(c - p.coef) / scenarios.oracle_error(p) for p, c in pairs])


def time_fit(problems: list[scenarios.Problem]) -> tuple[float, np.ndarray]:
    """The mean time of `fit`, and its errors."""

    def fit_all() -> list[np.ndarray]:
        return [fastmom.fit(problem.X, problem.y).coef for problem in problems]

    return best_time(fit_all, budget=0.3) / len(problems), errors(problems, fit_all())


def against_r(method: str, shape: tuple[int, int, int], kinds: list[str], target: float) -> Row:
    """Mean times over these kinds of contamination, each with a seed of its own."""
    n, d, s = shape
    problems = [
        scenarios.make(kind, n, d, s, scenarios.FRACTIONS[seed % 2], seed)
        for seed, kind in enumerate(kinds)
    ]
    with tempfile.TemporaryDirectory() as folder:
        source, target_file = Path(folder, "source"), Path(folder, "target")
        np.array([np.vstack([problem.X.T, problem.y]) for problem in problems]).tofile(source)
        subprocess.run(["Rscript", SCRIPT, method, source, target_file, str(n), str(d)], check=True)
        results = np.fromfile(target_file).reshape(len(problems), d + 1)
    (seconds, ours), theirs = time_fit(problems), errors(problems, results[:, 1:])
    note = (
        f"{len(problems)} problems; error over the oracle's: median {np.median(ours):.1f} against "
        f"{np.median(theirs):.1f}, worst {ours.max():.1f} against {theirs.max():.1f}"
    )
    return Row("fit", f"{n}×{d}, {s} effects", seconds, method, results[:, 0].mean(), target, note)
