"""The minmax median-of-means estimators. Start with `loop`.

| module        | job                                                              |
|---------------|------------------------------------------------------------------|
| `loop`        | the median-block iteration, and its stopping rule                |
| `game`        | the state of the two players, and how blocks become row weights  |
| `losses`      | the squared and the square-root loss                             |
| `penalty`     | the penalty, in the form that the steps take                     |
| `rules`       | the step rules                                                   |
| `optimality`  | the pass over X that renews the working set                      |
| `rounds`      | one solve: the loop, with a pass over X after each round         |
| `start`       | the robust start, and the gross rows                             |
| `blocking`    | the block count, and the rows that the blocks hold               |
| `planning`    | penalty, σ₊ and Lepski's rule                                    |
| `estimators`  | `mom_lasso` and `mom_sqrt_lasso`, from `options` to a `problem`  |
"""
