"""Walking distances from stations along a layer of streets. Coordinates are planar, in metres."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

MIN_NODE_SPACING_METERS = 10.0
NODES_PER_RADIUS = 100
SNAP_TOLERANCE_METERS = 1.0  # a dead end within this distance of another street joins it
MIN_COMPONENT_METERS = 200.0  # shorter isolated pieces, such as platforms, are ignored
MAX_ACCESS_METERS = 250.0  # from an entrance to its nearest street
MIN_EDGE_METERS = 1e-6  # SciPy reads a weight of 0 as no edge
MAX_INSPECTED_LINES = 500
MIN_NODED_FRACTION = 0.5


@dataclass(frozen=True)
class StreetNetwork:
    """An undirected graph. Its first nodes are the origins, each linked to its nearest street node."""

    nodes: cKDTree
    graph: sparse.csr_matrix
    is_connected: np.ndarray  # for each origin, whether a street is within `MAX_ACCESS_METERS`

    @cached_property
    def nearest_origins(self) -> np.ndarray:
        """For each node, the origin with the shortest path to it; negative if there is none."""
        origins = np.arange(len(self.is_connected))
        return dijkstra(self.graph, indices=origins, min_only=True, return_predecessors=True)[2]

    def compute_distances(
        self, origins: np.ndarray, xy: np.ndarray, limit: float, nearest_only: bool
    ) -> np.ndarray:
        """Return the distance from `origins` to the nearest node of each of `xy`, plus the line from there.

        It is infinite for a node beyond `limit` or, with `nearest_only`, nearer to another origin.
        """
        local_nodes = np.unique(np.concatenate(self.nodes.query_ball_point(self.nodes.data[origins], limit)))
        subgraph = self.graph[local_nodes][:, local_nodes]
        node_distances = dijkstra(
            subgraph, indices=np.searchsorted(local_nodes, origins), limit=limit, min_only=True
        )
        if nearest_only:
            node_distances[~np.isin(self.nearest_origins[local_nodes], origins)] = np.inf
        offsets, nearest_nodes = self.nodes.query(xy)
        positions = np.searchsorted(local_nodes, nearest_nodes).clip(max=len(local_nodes) - 1)
        is_local = local_nodes[positions] == nearest_nodes
        return np.where(is_local, node_distances[positions] + offsets, np.inf)


def select_streets(geometries: np.ndarray, origin_xy: np.ndarray, radius: float) -> np.ndarray:
    """Return the line strings that can be nearest to a location within `radius` of an origin."""
    lines = shapely.get_parts(geometries)
    lines = lines[(shapely.get_dimensions(lines) == 1) & (shapely.length(lines) > 0)]
    windows = shapely.box(*(origin_xy - 2 * radius).T, *(origin_xy + 2 * radius).T)
    return lines[np.unique(shapely.STRtree(lines).query(windows)[1])]


def build_street_network(lines: np.ndarray, origin_xy: np.ndarray, radius: float) -> StreetNetwork:
    """Join `lines` at shared vertices or, in a layer that is drawn without them, wherever they cross."""
    if not _is_noded(lines):
        lines = shapely.get_parts(shapely.union_all(lines))
    spacing = max(MIN_NODE_SPACING_METERS, radius / NODES_PER_RADIUS)
    vertices, line_indices = shapely.get_coordinates(shapely.segmentize(lines, spacing), return_index=True)
    keys, vertex_nodes = np.unique(vertices.round(2) @ (1, 1j), return_inverse=True)
    xy = np.column_stack([keys.real, keys.imag])
    edges = np.column_stack([vertex_nodes[:-1], vertex_nodes[1:]])[line_indices[:-1] == line_indices[1:]]
    edges = _deduplicate_edges(edges, len(xy))
    edges = _deduplicate_edges(np.vstack([edges, _snap_dead_ends(xy, edges, spacing)]), len(xy))

    graph = _build_graph(xy, edges)
    components = connected_components(graph, directed=False)[1]
    component_lengths = np.bincount(components, np.asarray(graph.sum(axis=1)).ravel()) / 2
    is_kept = component_lengths[components] >= min(MIN_COMPONENT_METERS, component_lengths.max())
    node_indices = len(origin_xy) + np.cumsum(is_kept) - 1
    edges = node_indices[edges[is_kept[edges[:, 0]]]]
    xy = xy[is_kept]

    access_distances, access_nodes = cKDTree(xy).query(origin_xy)
    is_connected = access_distances <= MAX_ACCESS_METERS
    access_edges = np.column_stack([np.arange(len(origin_xy)), len(origin_xy) + access_nodes])[is_connected]
    xy = np.vstack([origin_xy, xy])
    return StreetNetwork(cKDTree(xy), _build_graph(xy, np.vstack([access_edges, edges])), is_connected)


def _is_noded(lines: np.ndarray) -> bool:
    """Return whether most lines that cross share a vertex there, so that the others are bridges."""
    inspected = lines[:: len(lines) // MAX_INSPECTED_LINES + 1]
    first, second = shapely.STRtree(lines).query(inspected, "crosses")
    share_vertex = shapely.intersects(
        shapely.extract_unique_points(inspected[first]), shapely.extract_unique_points(lines[second])
    )
    # Streets that are split at every junction meet at their end points, and cross only at bridges.
    endpoints = np.vstack([shapely.get_coordinates(shapely.get_point(lines, index)) for index in (0, -1)])
    _, endpoint_counts = np.unique(endpoints.round(2) @ (1, 1j), return_counts=True)
    split_junction_count = (endpoint_counts > 2).sum() * len(inspected) / len(lines)
    junction_count = share_vertex.sum() / 2 + split_junction_count
    return bool(junction_count >= MIN_NODED_FRACTION * (len(first) / 2 + split_junction_count))


def _snap_dead_ends(xy: np.ndarray, edges: np.ndarray, spacing: float) -> np.ndarray:
    """Return edges from each node of degree 1 to both ends of every edge within the snap tolerance."""
    dead_ends = np.flatnonzero(np.bincount(edges.ravel(), minlength=len(xy)) == 1)
    if not len(dead_ends):
        return np.empty((0, 2), int)
    midpoint_distances = cKDTree(xy[dead_ends]).query(xy[edges].mean(axis=1), distance_upper_bound=spacing)[0]
    nearby_edges = edges[np.isfinite(midpoint_distances)]
    tree = shapely.STRtree(shapely.linestrings(xy[nearby_edges]))
    end_indices, edge_indices = tree.query(shapely.points(xy[dead_ends]), "dwithin", SNAP_TOLERANCE_METERS)
    return np.column_stack([dead_ends[end_indices].repeat(2), nearby_edges[edge_indices].ravel()])


def _deduplicate_edges(edges: np.ndarray, node_count: int) -> np.ndarray:
    edges = np.sort(edges[edges[:, 0] != edges[:, 1]], axis=1).astype(np.int64)
    return np.column_stack(np.divmod(np.unique(edges[:, 0] * node_count + edges[:, 1]), node_count))


def _build_graph(xy: np.ndarray, edges: np.ndarray) -> sparse.csr_matrix:
    lengths = np.linalg.norm(xy[edges[:, 0]] - xy[edges[:, 1]], axis=1).clip(min=MIN_EDGE_METERS)
    directed = sparse.csr_matrix((lengths, tuple(edges.T)), (len(xy), len(xy)))
    return directed + directed.T
