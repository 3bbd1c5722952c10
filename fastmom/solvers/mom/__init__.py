"""The minmax median-of-means estimators. Start with `loop`.

| module        | job                                                               |
|---------------|-------------------------------------------------------------------|
| `loop`        | the median-block iteration, and its stopping rule                 |
| `game`        | the state of the two players, and how blocks become row weights   |
| `losses`      | the squared and the square-root loss                              |
| `rules`       | the step rules                                                    |
| `problem`     | the penalty and the settings, in standardised units               |
| `working_set` | rounds of the loop on the few columns that matter                 |
| `estimators`  | `mom_lasso` and `mom_sqrt_lasso`: block count, penalty and Lepski |
| `criterion`   | the minmax criterion of a given estimate                          |
| `panel`       | the robust square-root Lasso on a dense panel, from a warm start  |
"""
