# Writes the simulated matrix.csv and its reference values, reference.json. Run in this directory.
# Stability and internal measures come from clValid. HDDC is a dense transcription of Bouveyron, Girard and
# Schmid (2007): full covariance matrices, full eigendecompositions, and EM to convergence.
library(clValid)
set.seed(1)
initial <- rep(1:3, c(16, 14, 12))
x <- do.call(rbind, lapply(1:3, function(k) {
  n <- sum(initial == k)
  subspace <- matrix(rnorm(n * k), n) %*% matrix(rnorm(k * 12), k)
  subspace + matrix(rnorm(n * 12, sd = 0.8), n) + matrix(rnorm(12, sd = 0.9), n, 12, byrow = TRUE)
}))
x <- round(x, 3)
write.table(x, "matrix.csv", sep = ",", row.names = FALSE, col.names = FALSE)
rownames(x) <- seq_len(nrow(x))

validation <- clValid(x, 2:4, "hierarchical", c("internal", "stability"), method = "complete")
scores <- lapply(setNames(1:3, 2:4), function(k) as.list(measures(validation)[, k, 1]))

p <- ncol(x)
posteriors <- diag(3)[initial, ]
for (iteration in 1:300) {
  fits <- lapply(1:3, function(k) {
    moments <- cov.wt(x, posteriors[, k], method = "ML")
    decomposition <- eigen(moments$cov, symmetric = TRUE)
    gaps <- -diff(decomposition$values)
    d <- max(which(gaps > 0.2 * max(gaps)))
    a <- decomposition$values[1:d]
    b <- mean(decomposition$values[-(1:d)])
    covariance <- decomposition$vectors %*% diag(c(a, rep(b, p - d))) %*% t(decomposition$vectors)
    exponent <- mahalanobis(x, moments$center, covariance) + log(det(covariance)) + p * log(2 * pi)
    list(d = d, b = b, density = mean(posteriors[, k]) * exp(-exponent / 2))
  })
  densities <- sapply(fits, `[[`, "density")
  posteriors <- densities / rowSums(densities)
}
hddc <- list(
  initial_labels = initial, labels = max.col(posteriors, "first"), loglik = sum(log(rowSums(densities))),
  d = sapply(fits, `[[`, "d"), b = sapply(fits, `[[`, "b")
)
jsonlite::write_json(list(clvalid = scores, hddc = hddc), "reference.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
