"""The Wasserstein distance between every two stations, by the fastest method that is accurate enough."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import squareform

from ..clustering.metrics import find_nearest_neighbors
from ..constants import SEED
from ..exceptions import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from .approximation import MIN_KNOTS, DistanceApproximator, ErrorEstimate, LinkageTargets, iter_refined_meshes
from .distributions import VISITS_AXIS, VisitDistributions
from .transport import MAX_SUPPORT_SIZE, compute_joint_distances, compute_marginal_distances

JOINT_NORMS = {"joint_l1": 1, "joint_l2": 2}
MEASURES = ("visits", *JOINT_NORMS)
MAX_KNOTS_PER_POINT = 0.8  # of a typical station's support
REFERENCE_KNOTS = 2400
MAX_EXACT_COST = 4e8  # pairs times squared support size: a few seconds of exact solving
NEIGHBOR_COUNT = 20
CANDIDATE_NEIGHBOR_COUNT = 60
SEARCH_DIMENSIONS = 24
SEARCH_BLOCK_ROWS = 100


@dataclass(frozen=True)
class StationDistances:
    """A square distance matrix, and its error if it is approximate."""

    matrix: np.ndarray
    error: ErrorEstimate | None = None

    def list_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the first index, second index and distance of each pair."""
        first, second = np.triu_indices(len(self.matrix), 1)
        return first, second, self.matrix[first, second]

    def find_nearest(self) -> np.ndarray:
        return find_nearest_neighbors(self.matrix, 1)[:, 0]


@dataclass(frozen=True)
class NeighborDistances:
    """Exact distances to each station's nearest stations, where a full matrix would be too large."""

    indices: np.ndarray  # (n_stations, n_neighbors), nearest first
    distances: np.ndarray
    error: None = None

    def list_pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the first index, second index and distance of each pair."""
        rows = np.indices(self.indices.shape)[0]
        first = np.minimum(rows, self.indices).ravel()
        second = np.maximum(rows, self.indices).ravel()
        _, unique_indices = np.unique(first * len(rows) + second, return_index=True)
        return first[unique_indices], second[unique_indices], self.distances.ravel()[unique_indices]

    def find_nearest(self) -> np.ndarray:
        return self.indices[:, 0]


def compute_neighbor_distances(distributions: VisitDistributions, feedback: Feedback) -> NeighborDistances:
    """Find candidates by a lower bound on the distance in visits, and rank them by the exact distance."""
    areas = distributions.compute_areas(VISITS_AXIS)
    bin_offsets = np.unique(np.geomspace(1, areas.shape[1], SEARCH_DIMENSIONS).astype(int)) - 1
    tree = KDTree(np.add.reduceat(areas, bin_offsets, axis=1))
    indices = []
    distances = []
    for start in range(0, len(areas), SEARCH_BLOCK_ROWS):
        feedback.set_progress(start / len(areas))
        rows = np.arange(start, min(start + SEARCH_BLOCK_ROWS, len(areas)))
        _, candidates = tree.query(tree.data[rows], min(CANDIDATE_NEIGHBOR_COUNT, len(areas)), p=1)
        exact = np.abs(areas[candidates] - areas[rows, None]).sum(axis=2)
        exact[candidates == rows[:, None]] = np.inf
        order = np.argsort(exact, axis=1, kind="stable")[:, : min(NEIGHBOR_COUNT, len(areas) - 1)]
        indices.append(np.take_along_axis(candidates, order, axis=1))
        distances.append(np.take_along_axis(exact, order, axis=1))
    return NeighborDistances(np.vstack(indices), np.vstack(distances))


def compute_station_distances(
    distributions: VisitDistributions,
    measure: str,
    *,
    exact: bool = False,
    targets: LinkageTargets | None = None,
    random_state: int = SEED,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> StationDistances:
    """Approximations are refined for `targets`: by default, complete linkage on all stations."""
    if measure == "visits":
        return StationDistances(compute_marginal_distances(distributions, VISITS_AXIS, feedback))
    norm = JOINT_NORMS[measure]
    largest_support = distributions.support_sizes.max()
    is_solvable = largest_support <= MAX_SUPPORT_SIZE
    if exact and not is_solvable:
        raise InputError(
            f"A station has {largest_support:,} different pairs of visits and total visits, and exact "
            f"distances take at most {MAX_SUPPORT_SIZE:,}. Switch `exact` off, choose a shorter period, "
            "or lower `max_visits`."
        )
    pairs = np.column_stack(np.triu_indices(len(distributions), 1))
    pair_cost = _estimate_pair_cost(distributions)
    is_small = len(pairs) * pair_cost <= MAX_EXACT_COST or pair_cost <= (MIN_KNOTS / MAX_KNOTS_PER_POINT) ** 2
    if is_solvable and (exact or is_small):
        return StationDistances(squareform(compute_joint_distances(distributions, norm, pairs, feedback)))
    targets = targets or LinkageTargets(np.arange(len(distributions)), ["complete"])
    return _approximate_distances(distributions, norm, targets, random_state, feedback)


def _approximate_distances(
    distributions: VisitDistributions,
    norm: int,
    targets: LinkageTargets,
    random_state: int,
    feedback: Feedback,
) -> StationDistances:
    """Use the coarsest mesh that is accurate enough, or solve every pair if that is about as fast."""
    reference = distributions
    if distributions.support_sizes.max() > MAX_SUPPORT_SIZE:
        *_, reference_mesh = iter_refined_meshes(
            distributions, REFERENCE_KNOTS, ProgressRange(feedback, 0, 0.03)
        )
        reference = reference_mesh.project_distributions(distributions)
    progress = 0.1
    approximator = DistanceApproximator(
        distributions, reference, norm, random_state, ProgressRange(feedback, 0.03, progress)
    )
    max_knots = MAX_KNOTS_PER_POINT * np.sqrt(_estimate_pair_cost(reference))
    for mesh in iter_refined_meshes(distributions, max_knots, ProgressRange(feedback, progress, progress)):
        if approximator.is_nearly_solved:
            break
        if not approximator.is_mesh_accurate(mesh, ProgressRange(feedback, progress, progress)):
            continue
        stage = ProgressRange(feedback, progress, progress + 0.9 * (1 - progress))
        approximation = approximator.approximate_distances(mesh, targets, stage)
        if approximation is not None:
            distances, error = approximation
            return StationDistances(squareform(distances), error)
        feedback.info("The estimated distances are not yet accurate enough, so a finer mesh is tried.")
        progress = stage.end
    distances = approximator.solve_all_pairs(ProgressRange(feedback, progress, 1))
    if reference is distributions:
        return StationDistances(squareform(distances))
    unmeasured_error = ErrorEstimate(
        knot_count=len(reference.points),
        solved_pair_count=len(distances),
        holdout_pair_count=0,
        max_error=0,
        mean_error=0,
        reference_is_mesh=True,
    )
    return StationDistances(squareform(distances), unmeasured_error)


def _estimate_pair_cost(distributions: VisitDistributions) -> float:
    """Return the mean squared support size, to which the time for one pair is proportional."""
    return float(np.mean(np.square(distributions.support_sizes, dtype=float)))
