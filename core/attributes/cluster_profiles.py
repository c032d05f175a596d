"""The field means of each cluster, and a name built from its most distinctive fields."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..clustering.labels import compute_centroids

HIGH_Z_SCORE = 0.4
VERY_HIGH_Z_SCORE = 1.5
FIELDS_PER_NAME = 2
FIELDS_PER_AMBIGUOUS_NAME = 3


@dataclass(frozen=True, eq=False)
class ClusterProfiles:
    """Summaries of the clusters, indexed by their labels from 0."""

    means: pd.DataFrame  # clusters by fields, in the fields' units
    z_scores: pd.DataFrame  # `means` in standard deviations from the overall mean
    explained_variance: pd.Series  # each field's between-cluster fraction of its variance
    representative_indices: list[int]  # the row closest to each cluster's centroid
    names: list[str]


def compute_cluster_profiles(values: pd.DataFrame, labels: np.ndarray) -> ClusterProfiles:
    """Summarise the rows of `values` by `labels`."""
    scales = values.std(ddof=0).replace(0, 1)
    standardized = ((values - values.mean()) / scales).to_numpy()
    centroids = compute_centroids(standardized, labels)
    squared_distances = pd.Series(((standardized - centroids[labels]) ** 2).sum(axis=1))
    z_scores = pd.DataFrame(centroids, columns=values.columns)
    return ClusterProfiles(
        means=values.groupby(labels).mean(),
        z_scores=z_scores,
        explained_variance=pd.Series(np.bincount(labels) @ centroids**2 / len(labels), values.columns),
        representative_indices=squared_distances.groupby(labels).idxmin().tolist(),
        names=_build_cluster_names(z_scores),
    )


def describe_distinctive_fields(z_scores: pd.Series) -> list[str]:
    """Return a phrase such as "very high jobs" for each distinctive field, by decreasing absolute z-score."""
    # Rounding and the initial sort make ties independent of rounding error and of the order of the fields.
    ranked = z_scores.sort_index().sort_values(key=lambda scores: -scores.abs().round(9), kind="stable")
    phrases = []
    for field, z_score in ranked[ranked.abs() >= HIGH_Z_SCORE].items():
        level = "high" if z_score > 0 else "low"
        if abs(z_score) >= VERY_HIGH_Z_SCORE:
            level = f"very {level}"
        phrases.append(f"{level} {field}")
    return phrases


def _build_cluster_names(z_scores: pd.DataFrame) -> list[str]:
    """Return unique names. Duplicates get one more field, and then the cluster number."""
    phrase_lists = [
        describe_distinctive_fields(row) or ["near the average"] for _, row in z_scores.iterrows()
    ]
    names = [", ".join(phrases[:FIELDS_PER_NAME]) for phrases in phrase_lists]
    for index in _find_duplicates(names):
        names[index] = ", ".join(phrase_lists[index][:FIELDS_PER_AMBIGUOUS_NAME])
    for index in _find_duplicates(names):
        names[index] += f", group {index + 1}"
    return [name[0].upper() + name[1:] for name in names]


def _find_duplicates(names: list[str]) -> list[int]:
    name_counts = Counter(names)
    return [index for index, name in enumerate(names) if name_counts[name] > 1]
