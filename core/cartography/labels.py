"""Which points a map names, and where on the page their labels go."""

from __future__ import annotations

import textwrap
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from ..utils.formatting import truncate_text
from .frames import Box, Size

LEADING_LABEL_COUNT = 5  # the busiest points are named first, even if their labels must cover markers
LABEL_SPACING_MM = 13.0  # between named points on a zoomable map
PAGE_AREA_PER_LABEL_MM2 = 1100.0
MAX_LABEL_COUNT = 20
CANDIDATES_PER_LABEL = 3
FONT_SIZE_MM = 2.8
LINE_HEIGHT_MM = 1.2 * FONT_SIZE_MM
MAX_LINE_LENGTH = 24
PADDING_MM = 0.35
GAPS_MM = (0.3, 2.5, 5.0, 8.0, 12.0, 18.0)  # from a marker to its label; all but the first get a leader line
# Steps across and down the page. Where one is 0, the label is centred on that axis.
DIRECTIONS = ((1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1))
# A position's cost is the length of its leader line in mm, plus these for each marker concerned.
COVERED_MARKER_COST = 30.0
CROSSED_MARKER_COST = 5.0
AMBIGUITY_COST = 5.0  # another marker is next to the label; a leader line halves this
AMBIGUITY_DISTANCE_MM = 1.0
BLOCKED_MARKER_COST = 10.0  # the label takes the room around a leading point that has none yet
PENDING_CLEARANCE_MM = 4.0
MAX_COST = 13.0

TextMeasure = Callable[[str], float]  # the width of a line of text in mm, at `FONT_SIZE_MM`


@dataclass(frozen=True)
class Label:
    row: int
    lines: list[str]
    center: tuple[float, float]
    leader: tuple[float, float, float, float] | None  # from the marker's edge to the text


def rank_labels(points: pd.DataFrame) -> np.ndarray:
    """Return the index values of the named `points` in order of priority, with each `name` once.

    Two of the largest by `size` alternate with one notable point. The largest point of each `group` is
    notable, and so are those that `notable` marks.
    """
    named = points[points["name"].fillna("").ne("")]
    named = named.sort_values(["size", "name"], ascending=[False, True]).drop_duplicates("name")
    ranks = np.arange(len(named), dtype=float)
    is_group_leader = named["group"].notna() & ~named["group"].duplicated() & named["size"].notna()
    notable_mask = (is_group_leader | named["notable"]).to_numpy(bool) & (ranks >= LEADING_LABEL_COUNT)
    promoted_ranks = LEADING_LABEL_COUNT - 0.5 + 2 * np.arange(notable_mask.sum())
    ranks[notable_mask] = np.minimum(ranks[notable_mask], promoted_ranks)
    return named.index.to_numpy()[np.argsort(ranks, kind="stable")]


def compute_label_thresholds(xy: np.ndarray, overview_mm_per_km: float) -> np.ndarray:
    """For points in order of priority, the least scale in mm per km at which a zoomable map names each.

    A label needs room from those before it, and their number grows with the network's area on the page.
    """
    distances = np.linalg.norm(xy[:, None] - xy[None], axis=2)
    distances[np.triu_indices(len(xy))] = np.inf
    thresholds = LABEL_SPACING_MM / np.maximum(distances.min(axis=1, initial=np.inf), 1e-3)
    label_counts = np.arange(1, len(xy) + 1)
    thresholds = np.maximum(thresholds, overview_mm_per_km * np.sqrt(label_counts / (2 * MAX_LABEL_COUNT)))
    thresholds[:LEADING_LABEL_COUNT] = 0
    return thresholds


def place_labels(
    names: pd.Series,
    positions: np.ndarray,
    radii: np.ndarray,
    size: Size,
    measure_text: TextMeasure,
    reserved_box: Box | None = None,
) -> list[Label]:
    """Place as many of `names`, which are in order of priority, as suit a map of `size`. Units are mm.

    The index of `names` selects rows of the markers' `positions` and `radii`. No label covers
    another, or `reserved_box`.
    """
    max_count = int(
        np.clip(size[0] * size[1] / PAGE_AREA_PER_LABEL_MM2, LEADING_LABEL_COUNT, MAX_LABEL_COUNT)
    )
    marker_boxes = np.hstack([positions - radii[:, None], positions + radii[:, None]])
    occupied_boxes = np.array([reserved_box] if reserved_box else []).reshape(-1, 4)
    gaps, directions = (np.array(values) for values in zip(*product(GAPS_MM, DIRECTIONS), strict=True))
    unit_vectors = directions / np.hypot(*directions.T)[:, None]
    has_leader = gaps > GAPS_MM[0]
    labels: list[Label] = []
    for rank, (row, name) in enumerate(names.head(CANDIDATES_PER_LABEL * max_count).items()):
        lines = wrap_name(str(name))
        half_size = np.array([max(map(measure_text, lines)), len(lines) * LINE_HEIGHT_MM]) / 2 + PADDING_MM
        starts = positions[row] + unit_vectors * radii[row]
        anchors = starts + unit_vectors * gaps[:, None]
        centers = anchors + directions * half_size
        boxes = np.hstack([centers - half_size, centers + half_size])
        leader_boxes = np.hstack([np.minimum(starts, anchors), np.maximum(starts, anchors)])
        other_markers = np.delete(marker_boxes, row, axis=0)
        surroundings = boxes + AMBIGUITY_DISTANCE_MM * np.array([-1, -1, 1, 1])
        costs = gaps + COVERED_MARKER_COST * _count_intersections(boxes, other_markers)
        costs += has_leader * CROSSED_MARKER_COST * _count_intersections(leader_boxes, other_markers)
        costs += (
            np.where(has_leader, 0.5, 1) * AMBIGUITY_COST * _count_intersections(surroundings, other_markers)
        )
        pending_boxes = marker_boxes[names.index[rank + 1 : LEADING_LABEL_COUNT]]
        pending_boxes = pending_boxes + PENDING_CLEARANCE_MM * np.array([-1, -1, 1, 1])
        costs += BLOCKED_MARKER_COST * _count_intersections(boxes, pending_boxes)
        is_feasible = (boxes[:, :2] >= 0).all(axis=1) & (boxes[:, 2:] <= size).all(axis=1)
        is_feasible &= _count_intersections(boxes, occupied_boxes) == 0
        is_feasible &= _count_intersections(leader_boxes, occupied_boxes) == 0
        is_feasible &= (costs <= MAX_COST) | (rank < LEADING_LABEL_COUNT)
        if not is_feasible.any():
            continue
        best = int(np.where(is_feasible, costs, np.inf).argmin())
        leader = (*starts[best], *anchors[best]) if has_leader[best] else None
        labels.append(Label(int(row), lines, tuple(centers[best]), leader))
        if len(labels) == max_count:
            break
        occupied_boxes = np.vstack([occupied_boxes, boxes[best], leader_boxes[best]])
    return labels


def wrap_name(name: str) -> list[str]:
    """One or two lines of at most `MAX_LINE_LENGTH` characters."""
    first, *others = textwrap.wrap(name, MAX_LINE_LENGTH) or [""]
    return [first, truncate_text(" ".join(others), MAX_LINE_LENGTH)] if others else [first]


def estimate_text_width(text: str) -> float:
    """A `TextMeasure` for an unknown font, such as the one that a reader's browser selects."""
    widths = (1 if unicodedata.east_asian_width(character) in "WF" else 0.56 for character in text)
    return FONT_SIZE_MM * sum(widths)


def _count_intersections(boxes: np.ndarray, obstacles: np.ndarray) -> np.ndarray:
    """For each of `boxes`, which lie close together, the number of `obstacles` that it overlaps."""
    bounds = np.hstack([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
    nearby = obstacles[_compute_overlap_mask(bounds[None], obstacles)[0]]
    return _compute_overlap_mask(boxes, nearby).sum(axis=1)


def _compute_overlap_mask(boxes: np.ndarray, obstacles: np.ndarray) -> np.ndarray:
    left, top, right, bottom = boxes.T[:, :, None]
    return (
        (obstacles[:, 0] < right)
        & (obstacles[:, 2] > left)
        & (obstacles[:, 1] < bottom)
        & (obstacles[:, 3] > top)
    )
