"""Each station's visitors as a distribution over (visits to the station, total visits)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

# The columns of `VisitDistributions.points`.
VISITS_AXIS = 0
TOTAL_AXIS = 1


@dataclass(frozen=True)
class VisitDistributions:
    """Discrete distributions on a shared support, one for each station."""

    points: np.ndarray  # (n_points, 2)
    mass: sparse.csr_array  # (n_stations, n_points); each row sums to 1

    def __len__(self) -> int:
        return int(self.mass.shape[0])

    @property
    def support_sizes(self) -> np.ndarray:
        return np.diff(self.mass.indptr)

    def take(self, indices: np.ndarray) -> VisitDistributions:
        return replace(self, mass=self.mass[indices])

    def compute_means(self, point_values: np.ndarray) -> np.ndarray:
        return self.mass @ point_values.astype(float)

    def compute_marginals(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted unique coordinates along `axis`, and each station's mass at them."""
        values, inverse = np.unique(self.points[:, axis], return_inverse=True)
        indicator = sparse.csr_array((np.ones(len(inverse)), (np.arange(len(inverse)), inverse)))
        return values, (self.mass @ indicator).toarray()

    def compute_areas(self, axis: int) -> np.ndarray:
        """Return the areas under each cumulative distribution, whose L1 distance is the Wasserstein-1."""
        values, areas = self.compute_marginals(axis)
        np.cumsum(areas, axis=1, out=areas)
        areas *= np.diff(values, append=values[-1])
        return areas

    def subtract_rows(self, first: int, second: int) -> np.ndarray:
        """Return `mass[first] - mass[second]` as a dense vector."""
        # Indexing a sparse matrix takes as long as solving a small transport problem.
        first_slice = slice(*self.mass.indptr[first : first + 2])
        second_slice = slice(*self.mass.indptr[second : second + 2])
        difference = np.zeros(len(self.points))
        difference[self.mass.indices[first_slice]] = self.mass.data[first_slice]
        difference[self.mass.indices[second_slice]] -= self.mass.data[second_slice]
        return difference


def build_distributions(histogram: pd.DataFrame, weight: str = "card") -> VisitDistributions:
    """Normalise `cards` by `station`, in sorted order. `weight="visit"` multiplies them by `visits` first."""
    rows = pd.factorize(histogram["station"], sort=True)[0].astype(np.int32)
    visits = histogram["visits"].to_numpy()
    totals = histogram["total"].to_numpy()
    stride = int(totals.max()) + 1
    columns, point_keys = pd.factorize(visits.astype(np.int64) * stride + totals, sort=True)
    columns = columns.astype(np.int32)
    weights = histogram["cards"].to_numpy(float) * (visits if weight == "visit" else 1)
    weights /= np.bincount(rows, weights)[rows]
    points = np.column_stack(np.divmod(point_keys, stride)).astype(float)
    return VisitDistributions(points, sparse.csr_array((weights, (rows, columns))))
