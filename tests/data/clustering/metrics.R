# Writes metrics.json: validity and agreement indices of simulated data. Needs clValid, fpc and jsonlite.
suppressMessages({library(clValid); library(fpc); library(jsonlite)})
set.seed(1)
centers <- matrix(rnorm(12, sd = 1.5), 4)
data <- round(centers[rep(1:4, c(14, 11, 9, 6)), ] + matrix(rnorm(120), 40), 3)
distances <- dist(data)
labels_a <- cutree(hclust(distances, "complete"), 4)
labels_b <- cutree(hclust(distances, "average"), 6)
statistics <- cluster.stats(distances, labels_a, labels_b)
is_pair <- upper.tri(diag(nrow(data)))
pairs_a <- outer(labels_a, labels_a, "==")[is_pair]
pairs_b <- outer(labels_b, labels_b, "==")[is_pair]
reference <- list(
  source = paste0("Simulated data. ", R.version.string, ", clValid ", packageVersion("clValid"), ", fpc ",
                  packageVersion("fpc"), "; Jaccard and Fowlkes-Mallows from pair counts."),
  data = data,
  labels_a = labels_a,
  labels_b = labels_b,
  validity = list(
    silhouette = statistics$avg.silwidth,
    calinski_harabasz = statistics$ch,
    within_ss = statistics$within.cluster.ss,
    dunn = dunn(distances, labels_a),
    connectivity = connectivity(distances, labels_a, neighbSize = 10)
  ),
  silhouettes_b = cluster::silhouette(labels_b, distances)[, "sil_width"],
  agreement = list(
    adjusted_rand = statistics$corrected.rand,
    fowlkes_mallows = sum(pairs_a & pairs_b) / sqrt(sum(pairs_a) * sum(pairs_b)),
    jaccard = sum(pairs_a & pairs_b) / sum(pairs_a | pairs_b),
    variation_of_information = statistics$vi
  )
)
write_json(reference, "metrics.json", digits = 12, auto_unbox = TRUE)
