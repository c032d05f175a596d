# The R packages that the spatial benchmarks compare with.
name: r-spatial
channels:
  - conda-forge
dependencies:
  - r-spdep
  - r-spatialreg
