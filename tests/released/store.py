"""Store the results of a release for `tests/test_released.py`. Run it with that release installed.

The file holds each object's own pickle, beside plain lists of what it should give back.
"""

import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import fastmom


def plain(value):
    """`value` in built-in types, which open whatever becomes of our classes."""
    if dataclasses.is_dataclass(value) or hasattr(value, "get_params"):
        return {name: plain(field) for name, field in vars(value).items()}
    if isinstance(value, list):
        return [plain(entry) for entry in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def main():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((40, 4)), columns=list("abcd"))
    y = 2 * X["a"] - 3 * X["c"] + 0.1 * rng.standard_normal(40)
    y[0] = 50.0
    results = {
        "fit": fastmom.fit(X, y),
        "slope": fastmom.slope(X.to_numpy(), y),
        "mom_sqrt_lasso": fastmom.mom_sqrt_lasso(X, y),
        "cross_validate": fastmom.cross_validate(X, y, [0.1, 0.3], 5),
        "fit_many": fastmom.fit_many(X, np.stack([y, -y])),
        "ragged fit_many": fastmom.fit_many(X, y, rows=[range(15), range(15, 40)]),
        "path": fastmom.path(X, y, n_alphas=4),
        "blocks": fastmom.fit(X, y, blocks=np.arange(40) % 5),
        "slim": fastmom.fit(X, y).slim(),
    }
    for name in fastmom.sklearn.__all__:
        results[name] = getattr(fastmom.sklearn, name)(random_state=1).fit(X, y)
    results["unfitted"] = fastmom.sklearn.MOMLasso(0.2, n_blocks=5)
    stored = {"X": X[:5].to_dict("list"), "results": {}}
    for name, result in results.items():
        predicts = hasattr(result, "predict") and name != "unfitted"
        stored["results"][name] = {
            "pickle": pickle.dumps(result, 4),
            "fields": plain(result),
            "predicted": result.predict(X[:5]).tolist() if predicts else None,
        }
    Path(__file__).with_name(f"{fastmom.__version__}.pickle").write_bytes(pickle.dumps(stored, 4))


if __name__ == "__main__":
    main()
