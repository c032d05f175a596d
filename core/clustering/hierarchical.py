"""Agglomerative clustering: linkage matrices in SciPy's format, and their cuts.

SciPy computes the linkage up to `MAX_SCIPY_SAMPLES`. Its one call holds the GIL, so on larger input it would
block the caller's other threads for seconds and could not be cancelled. It also needs all pairwise distances,
10 GB for 50,000 samples. The two incremental algorithms here give the same dendrograms and report progress,
and the one for Ward's linkage needs no distance matrix.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform

from ..exceptions import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from ..options import check_choice
from .space import check_n_clusters

LINKAGE_NAMES = {
    "single": "Nearest neighbour",
    "complete": "Furthest neighbour",
    "average": "Average",
    "weighted": "Weighted average",
    "centroid": "Centroid",
    "median": "Median",
    "ward": "Ward",
}
MEASURE_NAMES = {
    "euclidean": "Euclidean",
    "sqeuclidean": "Squared Euclidean",
    "cityblock": "Manhattan",
    "minkowski": "Minkowski",
    "chebyshev": "Chebyshev",
    "correlation": "Pearson",
}
LINKAGES = tuple(LINKAGE_NAMES)
MEASURES = tuple(MEASURE_NAMES)
EUCLIDEAN_LINKAGES = ("ward", "centroid", "median")  # defined by centroids, so only in Euclidean space
EUCLIDEAN_MEASURES = ("euclidean", "sqeuclidean")

# SciPy takes a fraction of a second within both limits.
MAX_SCIPY_SAMPLES = 2500
MAX_SCIPY_OPERATIONS = 200_000_000  # n_samples² * n_features
OPERATIONS_PER_DISTANCE_BLOCK = 10_000_000
CELLS_PER_WARD_BLOCK = 100_000  # fits in the CPU cache
MERGES_PER_PROGRESS_UPDATE = 200

_Merge = tuple[int, int, float, float]  # a row of a linkage matrix: two node ids, height and cluster size


def compute_linkage(
    data: np.ndarray,
    linkage: str = "ward",
    measure: str = "euclidean",
    power: float = 3,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> np.ndarray:
    """Return the linkage matrix of the rows of `data`. `power` is the exponent of the Minkowski distance."""
    check_linkage_measure(linkage, measure)
    needs_euclidean = linkage in EUCLIDEAN_LINKAGES
    if len(data) <= MAX_SCIPY_SAMPLES and len(data) * data.size <= MAX_SCIPY_OPERATIONS:
        distances = _compute_distances(data, None, "euclidean" if needs_euclidean else measure, power)
        linkage_matrix = compute_linkage_from_condensed(distances, linkage)
    elif linkage == "ward":
        linkage_matrix = _compute_ward_linkage(data, feedback)
    else:
        matrix_measure = "sqeuclidean" if needs_euclidean else measure
        distances = compute_distance_matrix(data, matrix_measure, power, ProgressRange(feedback, 0, 0.4))
        linkage_matrix = _compute_generic_linkage(distances, linkage, ProgressRange(feedback, 0.4, 1))
        if needs_euclidean:
            linkage_matrix[:, 2] = np.sqrt(np.maximum(linkage_matrix[:, 2], 0))
    if needs_euclidean and measure == "sqeuclidean":
        linkage_matrix[:, 2] **= 2
    return linkage_matrix


def compute_linkage_from_condensed(distances: np.ndarray, linkage: str = "complete") -> np.ndarray:
    """Return the linkage matrix of a condensed distance matrix, as `pdist` returns it."""
    return hierarchy.linkage(distances, linkage)


def compute_linkage_from_square(distances: np.ndarray, linkage: str = "complete") -> np.ndarray:
    """Return the linkage matrix of a distance matrix of shape (n_samples, n_samples)."""
    return compute_linkage_from_condensed(squareform(distances, checks=False), linkage)


def is_compatible(linkage: str, measure: str) -> bool:
    """Return whether `linkage` is defined for `measure`."""
    return linkage not in EUCLIDEAN_LINKAGES or measure in EUCLIDEAN_MEASURES


def check_linkage_measure(linkage: str, measure: str) -> None:
    """Raise `InputError` unless `linkage` and `measure` are known and compatible."""
    check_choice("linkage", linkage, LINKAGES)
    check_choice("measure", measure, MEASURES)
    if not is_compatible(linkage, measure):
        raise InputError(
            f"The {LINKAGE_NAMES[linkage]} linkage is defined by centroids, so `measure` must be Euclidean "
            f"or squared Euclidean; got {MEASURE_NAMES[measure]}. To keep that distance, choose another "
            "`linkage`, such as Average."
        )


def compute_distance_matrix(
    data: np.ndarray, measure: str = "euclidean", power: float = 3, feedback: Feedback = DEFAULT_FEEDBACK
) -> np.ndarray:
    """Return the distances of shape (n_samples, n_samples), computed in cancellable blocks of rows."""
    n_samples = len(data)
    distances = np.empty((n_samples, n_samples))
    block_size = max(OPERATIONS_PER_DISTANCE_BLOCK // data.size, 1)
    for start in range(0, n_samples, block_size):
        feedback.set_progress(start / n_samples)
        rows = slice(start, start + block_size)
        block = _compute_distances(data[rows], data[start:], measure, power)
        distances[rows, start:] = block
        distances[start:, rows] = block.T
    np.fill_diagonal(distances, 0)
    return distances


def cut_linkage(linkage_matrix: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return labels for exactly `n_clusters` clusters, numbered from 0 in order of first appearance."""
    return cut_linkage_many(linkage_matrix, [n_clusters])[0]


def cut_linkage_many(linkage_matrix: np.ndarray, cluster_counts: Sequence[int]) -> np.ndarray:
    """Return the labels of one cut for each count, of shape (len(cluster_counts), n_samples)."""
    # A cut omits the last merges, whatever their heights. SciPy's `fcluster` cuts at a height, which gives
    # too few clusters on ties and inversions, and its `cut_tree` takes quadratic time.
    n_samples = len(linkage_matrix) + 1
    for n_clusters in cluster_counts:
        check_n_clusters(n_samples, n_clusters)
    node_ids = np.arange(2 * n_samples - 1)
    parents = node_ids.copy()
    parents[linkage_matrix[:, :2].astype(np.intp)] = node_ids[n_samples:, None]

    # Each node points to its parent, or to itself if that merge is omitted. Pointer jumping finds the roots.
    first_omitted_ids = 2 * n_samples - np.array(cluster_counts)[:, None]
    roots = np.where(parents < first_omitted_ids, parents, node_ids)
    cut_indices = np.arange(len(cluster_counts))[:, None]
    for _ in range(n_samples.bit_length()):
        roots = roots[cut_indices, roots]

    leaf_ids = node_ids[:n_samples]
    leaf_roots = roots[:, :n_samples]
    first_leaf_by_root = np.full(roots.shape, n_samples)
    np.minimum.at(first_leaf_by_root, (cut_indices, leaf_roots), leaf_ids)
    first_leaves = first_leaf_by_root[cut_indices, leaf_roots]
    label_by_first_leaf = np.cumsum(first_leaves == leaf_ids, axis=1) - 1
    return label_by_first_leaf[cut_indices, first_leaves]


def _compute_distances(rows: np.ndarray, others: np.ndarray | None, measure: str, power: float) -> np.ndarray:
    """Return the distances from `rows` to `others`, or the condensed distances of `rows` if that is None."""
    options = {"p": power} if measure == "minkowski" else {}
    distances = pdist(rows, measure, **options) if others is None else cdist(rows, others, measure, **options)
    if measure == "correlation":
        np.nan_to_num(distances, copy=False, nan=1)  # a constant row has r = 0 with every row
        np.maximum(distances, 0, out=distances)
    return distances


def _compute_generic_linkage(distances: np.ndarray, linkage: str, feedback: Feedback) -> np.ndarray:
    """Merge the closest pair of clusters until one remains. Overwrites the square matrix `distances`."""
    n_samples = len(distances)
    np.fill_diagonal(distances, np.inf)
    # A lower bound on each cluster's nearest-neighbour distance, recomputed only when it is the minimum.
    lower_bounds = distances.min(axis=1)
    inactive_penalty = np.zeros(n_samples)  # infinite for a row that has been merged into another
    node_ids = list(range(n_samples))
    cluster_sizes = [1] * n_samples
    linkage_matrix = np.empty((n_samples - 1, 4))
    for step in range(n_samples - 1):
        if step % MERGES_PER_PROGRESS_UPDATE == 0:
            feedback.set_progress(step / n_samples)
            active_rows = np.flatnonzero(inactive_penalty == 0)
        while True:
            left = lower_bounds.argmin()
            left_distances = distances[left] + inactive_penalty
            right = left_distances.argmin()
            height = left_distances[right]
            if height <= lower_bounds[left]:
                break
            lower_bounds[left] = height
        merged_size = cluster_sizes[left] + cluster_sizes[right]
        linkage_matrix[step, :2] = sorted((node_ids[left], node_ids[right]))
        linkage_matrix[step, 2:] = height, merged_size

        # The merged cluster takes over the row `left`.
        inactive_penalty[right] = np.inf
        lower_bounds[right] = np.inf
        left_weight = cluster_sizes[left] / merged_size
        merged_distances = _apply_lance_williams(
            linkage, left_distances, distances[right], height, left_weight
        )
        merged_distances += inactive_penalty
        merged_distances[left] = np.inf
        distances[left] = merged_distances
        distances[active_rows, left] = merged_distances[active_rows]
        np.minimum(lower_bounds, merged_distances, out=lower_bounds)
        lower_bounds[left] = merged_distances.min()
        node_ids[left] = n_samples + step
        cluster_sizes[left] = merged_size
    return linkage_matrix


def _apply_lance_williams(
    linkage: str, left: np.ndarray, right: np.ndarray, height: float, left_weight: float
) -> np.ndarray:
    """Return the distances from the union of two clusters, given those from each and `height` between them.

    The centroid and median formulas take and return squared distances.
    """
    if linkage == "single":
        return np.minimum(left, right)
    if linkage == "complete":
        return np.maximum(left, right)
    if linkage == "average":
        return left_weight * left + (1 - left_weight) * right
    if linkage == "weighted":
        return (left + right) / 2
    if linkage == "centroid":
        return left_weight * left + (1 - left_weight) * (right - left_weight * height)
    return (left + right) / 2 - height / 4


def _compute_ward_linkage(data: np.ndarray, feedback: Feedback) -> np.ndarray:
    """Compute Ward's linkage from centroids, in memory linear in n_samples.

    The linkage is reducible, so each round merges all pairs of reciprocal nearest neighbours at once.
    """
    n_samples = len(data)
    centroids, node_ids, sizes, merges = _merge_duplicates(data - np.median(data, axis=0))
    neighbors = np.zeros(len(node_ids), dtype=np.intp)
    merge_costs = np.zeros(len(node_ids))
    node_heights = np.zeros(len(node_ids))
    is_stale = np.ones(len(node_ids), dtype=bool)
    while len(node_ids) > 1:
        progress = 1 - len(node_ids) / n_samples
        neighbors[is_stale], merge_costs[is_stale] = _find_ward_neighbors(
            centroids, sizes, np.flatnonzero(is_stale), feedback, progress
        )
        indices = np.arange(len(node_ids))
        left = np.flatnonzero((neighbors[neighbors] == indices) & (indices < neighbors))
        if not len(left):  # ties can form a cycle of nearest neighbours
            left = merge_costs.argmin(keepdims=True)
        right = neighbors[left]

        merged_sizes = sizes[left] + sizes[right]
        offsets = centroids[right] - centroids[left]
        heights = np.sqrt(2 * sizes[left] * sizes[right] / merged_sizes * (offsets**2).sum(axis=1))
        # Rounding error must not put a node below its children.
        heights = np.max([heights, node_heights[left], node_heights[right]], axis=0)
        merged_ids = n_samples + len(merges) + np.arange(len(left))
        merges.extend(zip(node_ids[left], node_ids[right], heights, merged_sizes, strict=True))
        centroids[left] += offsets * (sizes[right] / merged_sizes)[:, None]
        node_ids[left] = merged_ids
        sizes[left] = merged_sizes
        node_heights[left] = heights

        is_merged = np.isin(indices, [left, right])
        is_active = ~np.isin(indices, right)
        is_stale = (is_merged | is_merged[neighbors])[is_active]
        neighbors = (is_active.cumsum() - 1)[neighbors[is_active]]
        centroids = centroids[is_active]
        node_ids = node_ids[is_active]
        sizes = sizes[is_active]
        merge_costs = merge_costs[is_active]
        node_heights = node_heights[is_active]
    return _sort_by_height(np.array(merges, dtype=float))


def _merge_duplicates(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[_Merge]]:
    """Return the centroids, node ids, sizes and merges after merging identical rows at height 0.

    Identical rows share one nearest neighbour, so each round of Ward's linkage would merge only one pair.
    """
    centroids, node_ids, inverse = np.unique(points, axis=0, return_index=True, return_inverse=True)
    sizes = np.ones(len(centroids))
    merges: list[_Merge] = []
    for row in np.setdiff1d(np.arange(len(points)), node_ids):
        cluster = inverse.flat[row]
        sizes[cluster] += 1
        merges.append((node_ids[cluster], int(row), 0.0, sizes[cluster]))
        node_ids[cluster] = len(points) + len(merges) - 1
    return centroids, node_ids, sizes, merges


def _find_ward_neighbors(
    centroids: np.ndarray, sizes: np.ndarray, rows: np.ndarray, feedback: Feedback, progress: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, return the cluster whose merge adds the least sum of squares, and that cost."""
    squared_norms = (centroids**2).sum(axis=1)
    ones = np.ones(len(centroids))
    inverse_sizes = 1 / sizes
    # With the norms appended, one matrix product gives squared distances.
    left_factor = np.column_stack([-2 * centroids, squared_norms, ones])
    right_factor = np.vstack([centroids.T, ones, squared_norms])
    neighbors = np.empty(len(rows), dtype=np.intp)
    min_costs = np.empty(len(rows))
    block_size = max(CELLS_PER_WARD_BLOCK // len(centroids), centroids.shape[1])
    for start in range(0, len(rows), block_size):
        feedback.set_progress(progress)
        block = slice(start, start + block_size)
        block_rows = rows[block]
        block_indices = np.arange(len(block_rows))
        costs = left_factor[block_rows] @ right_factor
        costs /= inverse_sizes[block_rows, None] + inverse_sizes
        costs[block_indices, block_rows] = np.inf
        neighbors[block] = costs.argmin(axis=1)
        min_costs[block] = costs[block_indices, neighbors[block]]
    return neighbors, min_costs


def _sort_by_height(linkage_matrix: np.ndarray) -> np.ndarray:
    """Sort the merges by height, and renumber the internal nodes to match."""
    n_samples = len(linkage_matrix) + 1
    order = np.argsort(linkage_matrix[:, 2], kind="stable")
    new_ids = np.concatenate([np.arange(n_samples), n_samples + np.argsort(order)])
    linkage_matrix[:, :2] = np.sort(new_ids[linkage_matrix[:, :2].astype(np.intp)], axis=1)
    return linkage_matrix[order]
