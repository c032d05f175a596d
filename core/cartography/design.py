"""The design of a map of points: an overview and, for a crowded network, an inset of its centre."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..utils.formatting import format_count, format_quoted_list
from . import frames, labels, markers
from .frames import Box, Frame, Size
from .labels import Label, TextMeasure

# Fractions of `max_marker_mm`.
LEGIBLE_FRACTION = 0.65  # markers that must be smaller call for an inset
INSET_FRACTION = 0.9  # the size that an inset makes room for
LABEL_MARGIN_MM = 2.0
OVERVIEW_SIZE = (250.0, 170.0)  # a typical map canvas
MAX_THRESHOLD_COUNT = 300
ALL_LABELS_CLEARANCE_MM = 25.0  # with this much room, every point is named
_COLUMN_DEFAULTS = {"size": np.nan, "name": None, "group": None, "notable": False, "has_data": True}


@dataclass(frozen=True)
class Panel:
    frame: Frame
    marker_mm: float  # the diameter of the largest marker
    labels: list[Label]  # in order of priority
    inset_box: Box | None  # the part of this panel that another enlarges


class MapDesign:
    """Frames, marker sizes and labels for `points`, whose rows are addressed by position.

    `points` has `lon` and `lat`, and may have `size`, `name`, `group`, `notable` and `has_data`. The
    largest marker stands for `max_size`, or for the greatest `size` if that is more. If `points` is every
    `sample_step`-th point, `fit_marker_scale` gives the scale for all.
    """

    def __init__(
        self, points: pd.DataFrame, has_pies: bool = False, max_size: float = 0.0, sample_step: int = 1
    ) -> None:
        missing_columns = {name: value for name, value in _COLUMN_DEFAULTS.items() if name not in points}
        self.points = points.assign(**missing_columns).reset_index(drop=True)
        self.points["size"] = self.points["size"].to_numpy(float, na_value=np.nan)
        self.max_marker_mm = markers.MAX_PIE_MM if has_pies else markers.MAX_MARKER_MM
        self.has_pies = has_pies
        self.sample_step = sample_step
        self.xy, self.origin = frames.project_points(points[["lon", "lat"]].to_numpy(float))
        self.is_located = np.isfinite(self.xy).all(axis=1)
        self.has_data = self.points["has_data"].to_numpy(bool)
        # Points without data determine the frame only on a map that has no others.
        self.is_framed = self.is_located & (self.has_data | ~(self.is_located & self.has_data).any())
        self.is_framed[self.is_framed] = ~frames.find_stray_points(self.xy[self.is_framed])
        sizes = self.points["size"].to_numpy()
        self.max_size = float(sizes[np.isfinite(sizes)].max(initial=max_size))
        self.diameters = np.full(len(sizes), markers.UNSIZED_RELATIVE_DIAMETER)
        if self.max_size > 0:
            self.diameters = markers.compute_relative_diameters(sizes, self.max_size, has_pies)
        self.diameters[~self.has_data] = markers.NO_DATA_RELATIVE_DIAMETER

    @cached_property
    def clearances(self) -> np.ndarray:
        """`markers.compute_clearances` of the framed points."""
        return markers.compute_clearances(self.xy[self.is_framed], self.diameters[self.is_framed])

    @property
    def aspect_ratio(self) -> float:
        width, height = frames.compute_spans(self.xy[self.is_framed])
        return float(width / height)

    @property
    def size_key(self) -> dict[str, float]:
        """`markers.build_size_key`; empty on a map without sizes."""
        return markers.build_size_key(self.max_size, self.has_pies) if self.max_size else {}

    def fit_marker_scale(self) -> markers.MarkerScale:
        """The marker scale of a zoomable map."""
        clearances = np.repeat(self.clearances / np.sqrt(self.sample_step), self.sample_step)
        diameters = np.repeat(self.diameters[self.is_framed], self.sample_step)
        return markers.fit_marker_scale(clearances, diameters, self.max_marker_mm)

    def fit_frame(self, size: Size) -> Frame:
        return frames.fit_frame(self.xy[self.is_framed], size)

    def is_crowded(self, size: Size) -> bool:
        """Whether a single map of `size` is too small for legible markers."""
        return frames.is_crowded(
            self.diameters[self.is_framed],
            self.clearances,
            self.fit_frame(size),
            LEGIBLE_FRACTION * self.max_marker_mm,
        )

    def plan_panels(
        self,
        size: Size,
        inset_size: Size | None = None,
        measure_text: TextMeasure = labels.estimate_text_width,
    ) -> list[Panel]:
        """The overview and, if `inset_size` is given and the network has a crowded centre, an inset."""
        overview = self.fit_frame(size)
        inset = None
        if inset_size:
            xy = self.xy[self.is_framed]
            diameters = self.diameters[self.is_framed]
            marker_mm = INSET_FRACTION * self.max_marker_mm
            inset = frames.find_inset(xy, diameters, self.clearances, overview, inset_size, marker_mm)
        marker_mm = self.fit_marker_scale().get_diameter(overview.mm_per_km)
        if inset is None:
            return [self._plan_panel(overview, marker_mm, self.is_framed, measure_text)]
        inside_mask = self.is_framed & inset.contains(self.xy)
        clearances = self.clearances[inside_mask[self.is_framed]]
        inset_scale = markers.fit_marker_scale(clearances, self.diameters[inside_mask], self.max_marker_mm)
        inset_marker_mm = max(inset_scale.get_diameter(inset.mm_per_km), marker_mm)
        return [
            self._plan_panel(overview, marker_mm, self.is_framed & ~inside_mask, measure_text, inset),
            self._plan_panel(inset, inset_marker_mm, inside_mask, measure_text),
        ]

    def compute_label_thresholds(self) -> tuple[pd.Series, float]:
        """The least scale, in mm per km, at which a zoomable map names each leading row, and any other."""
        if not self.is_framed.any():
            return pd.Series(dtype=float), 0.0
        rows = labels.rank_labels(self.points[self.is_framed])[:MAX_THRESHOLD_COUNT]
        thresholds = labels.compute_label_thresholds(self.xy[rows], self.fit_frame(OVERVIEW_SIZE).mm_per_km)
        default_threshold = ALL_LABELS_CLEARANCE_MM / (self.fit_marker_scale().ground_km or np.inf)
        return pd.Series(np.minimum(thresholds, default_threshold), rows), default_threshold

    def describe_omissions(self, frame: Frame) -> str:
        """A sentence on the points with data that `frame` does not show, or an empty string."""
        omitted = self.points[self.has_data & ~frame.contains(self.xy)]
        if omitted.empty:
            return ""
        names = omitted["name"].dropna().unique()
        subject = format_quoted_list(names, 3) if len(names) else format_count(len(omitted), "feature")
        return f"Not shown, being far from the rest or without coordinates: {subject}."

    def _plan_panel(
        self,
        frame: Frame,
        marker_mm: float,
        candidate_mask: np.ndarray,
        measure_text: TextMeasure,
        inset: Frame | None = None,
    ) -> Panel:
        """Label the leading points of `candidate_mask`."""
        has_priority = (self.points["size"].notna() | self.points["notable"]).to_numpy(bool)
        candidates = self.points[candidate_mask & has_priority & frame.contains(self.xy, LABEL_MARGIN_MM)]
        names = candidates["name"][labels.rank_labels(candidates)]
        positions = frame.to_page(self.xy)
        radii = self.diameters * marker_mm / 2
        inset_box = frame.locate(inset) if inset else None
        placed = labels.place_labels(names, positions, radii, frame.size, measure_text, inset_box)
        return Panel(frame, marker_mm, placed, inset_box)
