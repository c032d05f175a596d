# The R packages that the clustering benchmarks compare with.
name: r-clustering
channels:
  - conda-forge
dependencies:
  - r-base=4.4
  - r-clvalid=0.7
  - r-cluster
  - r-fastcluster
  - r-clue
