# Robust regressions, one after another.
# usage: Rscript robust_fit.R METHOD SOURCE TARGET N D
# SOURCE holds doubles: for each problem, column-major X and then y. TARGET gets, for each problem,
# the seconds and then the D coefficients.
args <- commandArgs(TRUE)
n <- as.integer(args[4]); d <- as.integer(args[5])
methods <- list(
  # The MM estimate, spared the formula and the covariance, which `fit` has no use for.
  lmrob = function(X, y) {
    control <- robustbase::lmrob.control(cov = "none")
    robustbase::lmrob.fit(cbind(1, X), y, control, bare.only = TRUE)$coefficients
  },
  # As its users call it: a penalty grid, chosen by BIC, then reweighted.
  sparseLTS = function(X, y) {
    coef(robustHD::sparseLTS(X, y, mode = "fraction", lambda = c(0.4, 0.2, 0.1, 0.05, 0.025),
                             crit = "BIC", ncores = 1))
  }
)
method <- methods[[args[1]]]
set.seed(0)
invisible(method(matrix(rnorm(100), 50), rnorm(50)))  # loads the package
data <- readBin(args[2], "double", file.size(args[2]) / 8)
data <- array(data, c(n, d + 1, length(data) / (n * (d + 1))))
results <- apply(data, 3, function(table) {
  X <- table[, 1:d, drop = FALSE]; y <- table[, d + 1]
  start <- Sys.time()
  coef <- suppressWarnings(method(X, y))
  c(as.numeric(Sys.time() - start, units = "secs"), coef[-1])
})
writeBin(as.vector(results), args[3])
