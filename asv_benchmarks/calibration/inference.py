"""What each constant of `infer` does to its coverage, its false discoveries and its power.

    python -m asv_benchmarks.calibration.inference

Each is well placed if it gives the most power that keeps coverage above 93% and the false discovery
rate below 0.1. The seeds are not those of docs/inference.md.
"""

from unittest import mock

from asv_benchmarks.benchmarks import coverage
from fastmom.inference import selection

CONSTANTS = {"STRONG_RATE": (0.01, 0.1), "CHANCE_SHARE": (0.01, 0.15)}  # lower, higher


def measure(label: str) -> None:
    coverage.show(label, coverage.coverage("uneven", 200, 500, range(300)))
    coverage.show(label, coverage.discoveries("independent", range(60)))


if __name__ == "__main__":
    measure("as they are")
    for name, values in CONSTANTS.items():
        for value in values:
            with mock.patch.object(selection, name, value):
                measure(f"{name} = {value}")
