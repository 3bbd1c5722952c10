"""Status codes, which stand in for exceptions and warnings in compiled code."""

OK = 0
NOT_CONVERGED = 1  # the estimate is finite and usable
BAD_SHAPE = 2
X_NOT_FINITE = 3
Y_NOT_FINITE = 4
BAD_PARAMETER = 5
TOO_LARGE = 6
OUT_OF_RANGE = 7

MESSAGES = {
    OK: "converged",
    NOT_CONVERGED: "the solver stopped at its iteration limit before it converged",
    BAD_SHAPE: "X and y must be non-empty and have the same number of rows",
    X_NOT_FINITE: "X contains NaN or infinity",
    Y_NOT_FINITE: "y contains NaN or infinity",
    BAD_PARAMETER: "a parameter is out of range",
    TOO_LARGE: "X is past the size limits",
    OUT_OF_RANGE: "the units of X and y are so far apart that a coefficient overflows float64",
}

MAX_SIDE = 2**31 - 1  # rows or columns; their product may be larger
