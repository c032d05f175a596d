"""Converts the profiles of a station type model to plots."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.stations.exploration import compute_day_shares, compute_type_riders, get_station_riders
from ...core.stations.model import StationType, StationTypeModel
from ...processing.translation import tr
from ..widgets.profile_chart import Curve, Plot, get_max_share

MAX_OPAQUE_CURVES = 4
MAX_CURVES = 200


def build_station_plots(
    model: StationTypeModel, stations: Sequence[str], station_type: StationType | None, day: str
) -> list[Plot]:
    """Return a plot per direction, with `stations` as lines and `station_type` as a filled area."""
    hours = model.stations.service_hours
    curves_by_title = {}
    for direction in model.stations.directions:
        riders = [get_station_riders(model, station, day, direction) for station in stations]
        curves = [
            Curve(compute_day_shares(row)[hours], faint=len(riders) > MAX_OPAQUE_CURVES)
            for row in riders[:MAX_CURVES]
        ]
        if station_type:
            centroid = compute_type_riders(model, station_type.number, day, direction)
            curves.insert(0, Curve(compute_day_shares(centroid)[hours], station_type.color, filled=True))
        title = tr("Entries") if direction == "entries" else tr("Exits")
        if riders and np.isfinite(total := np.sum(riders)):
            title = tr("{direction}: {count} a day").format(direction=title, count=f"{total:,.0f}")
        curves_by_title[title] = curves
    return _build_plots_with_shared_scale(curves_by_title, hours)


def build_type_plots(model: StationTypeModel) -> list[Plot]:
    """Return a plot per type for the first day type, with entries filled and exits dashed."""
    hours = model.stations.service_hours
    day = model.centroids.day_types[0]

    def build_curve(station_type: StationType, direction: str) -> Curve:
        shares = compute_day_shares(compute_type_riders(model, station_type.number, day, direction))[hours]
        if direction == "entries":
            return Curve(shares, station_type.color, filled=True)
        return Curve(shares, dashed=True)

    directions = model.centroids.directions
    curves = {
        station_type.name: [build_curve(station_type, direction) for direction in directions]
        for station_type in model.active_types
    }
    return _build_plots_with_shared_scale(curves, hours)


def get_day_type_label(day_type: str) -> str:
    names = {
        "weekday": tr("Weekday"),
        "all": tr("All days"),
        "weekend": tr("Weekend"),
        "friday": tr("Friday"),
        "saturday": tr("Saturday"),
        "sunday": tr("Sunday"),
    }
    return names.get(day_type, day_type.capitalize())


def _build_plots_with_shared_scale(curves: dict[str, list[Curve]], hours: np.ndarray) -> list[Plot]:
    minutes = [60 * (hours[0] + offset + 0.5) for offset in range(len(hours))]
    max_share = max(map(get_max_share, curves.values()))
    return [Plot(title, minutes, plot_curves, max_share) for title, plot_curves in curves.items()]
