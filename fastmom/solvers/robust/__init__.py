"""`fit`. Start with `pipeline`; docs/method.md gives the reasons.

| module         | job                                                       |
|----------------|-----------------------------------------------------------|
| `criterion`    | the cost of a model, and each row's chance of being good  |
| `search`       | the loop over `proposals`, each followed by a `descent`   |
| `stepwise`     | one weighted least-squares step, on a `tableau`           |
| `trust`        | the rows to fit                                           |
| `averaging`    | the coefficients, given the good rows                     |
| `factors`      | a reference level that the search lost                    |
| `screen`       | what X alone says about the rows                          |
| `problem`      | the standardised problem, and what y alone says           |
| `report`       | σ, and the result in the caller's units                   |
| `mom_estimate` | `fit.mom`                                                 |
"""
