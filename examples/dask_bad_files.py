"""One fit over many Parquet files, two of which are slightly wrong. No row of theirs stands out."""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import fastmom

rng = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, f"day-{day:02}.parquet") for day in range(1, 21)]
    for path in files:
        table = pd.DataFrame(rng.normal(size=(5000, 4)), columns=["load", "heat", "wind", "age"])
        table["wear"] = 2 * table["load"] + table["heat"] + rng.normal(size=5000)
        table.loc[::50, "wear"] = -999  # every file has some garbage
        if path.stem == "day-04":
            table["wear"] += 0.3  # a gauge was not zeroed
        if path.stem == "day-17":
            table["load"] *= 1.1  # short tons for tonnes
        table.to_parquet(path)

    # It runs on Dask's current scheduler: open a `distributed.Client` first to use a cluster.
    data = dd.read_parquet(files)
    fit = fastmom.fit(data.drop(columns="wear"), data["wear"], blocks="chunks")

print(fit.summary())
for k, score in zip(fit.blocks[fit.block_outliers], fit.block_score[fit.block_outliers]):
    print(f"{files[k].name} contradicts the others by {score:.0f} standard deviations")
assert fit.blocks[fit.block_outliers].tolist() == [3, 16]
