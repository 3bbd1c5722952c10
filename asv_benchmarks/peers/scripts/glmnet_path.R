# Lasso paths by glmnet, without an intercept.
# usage: Rscript glmnet_path.R SOURCE TARGET N D TOL...
# SOURCE holds doubles: column-major X, y and the penalties. TARGET gets, for each tolerance, the
# seconds and then the coefficients of each penalty.
suppressMessages(library(glmnet))
args <- commandArgs(TRUE)
n <- as.integer(args[3]); d <- as.integer(args[4])
data <- readBin(args[1], "double", file.size(args[1]) / 8)
X <- matrix(data[1:(n * d)], n); y <- data[n * d + 1:n]; alphas <- data[-(1:(n * d + n))]
results <- c()
for (tol in as.numeric(args[-(1:4)])) {
  seconds <- Inf
  for (run in 1:2) {
    start <- Sys.time()
    fit <- glmnet(X, y, lambda = alphas, intercept = FALSE, standardize = FALSE,
                  control = list(thresh = tol))
    seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
  }
  results <- c(results, seconds, as.matrix(fit$beta))
}
writeBin(results, args[2])
