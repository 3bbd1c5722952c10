"""`fit` on rows that Dask holds in chunks. Start with `pipeline`; docs/dask.md has the method.

| module     | job                                                                 |
|------------|---------------------------------------------------------------------|
| `chunks`   | the task graphs: a sum over the chunks, or a lazy result by row     |
| `sample`   | the first pass, which checks the data and draws from all chunks     |
| `rule`     | the search on that sample, and its use on a chunk                   |
| `products` | cross products, and a few rows that have them, for the solvers      |
| `blocks`   | the verdict on the caller's blocks                                  |
| `pipeline` | the further passes, and the `Fit`                                   |
"""
