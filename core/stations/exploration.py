"""The explorer's queries on a type model, and the propagation of its edits to a result layer."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..legend import BETWEEN, CORE, NO_DATA, OUTLIER
from .model import MIN_CORE_VOTE_FRACTION, StationType, StationTypeModel
from .profiles import Profiles
from .sampling import embed_profiles
from .similarity import rank_by_profile


def compute_day_shares(riders: np.ndarray) -> np.ndarray:
    """Normalise `riders` along the last axis, the hours. A day without riders is NaN."""
    totals = riders.sum(axis=-1, keepdims=True)
    return riders / np.where(totals > 0, totals, np.nan)


def get_station_riders(model: StationTypeModel, station: str, day_type: str, direction: str) -> np.ndarray:
    return _get_day(model.stations, day_type, direction)[model.stations.stations.get_loc(station)]


def compute_type_riders(model: StationTypeModel, number: int, day_type: str, direction: str) -> np.ndarray:
    """Return the type's centroid; for merged types, the mean of their centroids weighted by station count."""
    assignments = list(model.assignments.values())
    sizes = [max(assignments.count(station_type.number), 1) for station_type in model.types]
    weights = np.multiply(model.resolved_numbers == number, sizes)
    return np.average(_get_day(model.centroids, day_type, direction), axis=0, weights=weights)


def find_nearest_type(model: StationTypeModel, station: str) -> StationType:
    """Return the fitted type that is nearest to `station`."""
    rows = model.tabulate_fitted_types().index.to_numpy()
    points = embed_profiles(model.station_scores, model.stations, model.compare)
    centroids = embed_profiles(model.centroid_scores[rows], model.centroids.take(rows), model.compare)
    distances = np.linalg.norm(centroids - points[model.stations.stations.get_loc(station)], axis=1)
    return model.resolve_type(model.types[rows[distances.argmin()]].number)


def find_nearest_stations(model: StationTypeModel, rows: pd.DataFrame, station: str) -> list[str]:
    """Return the other stations of the result `rows`, in the order of `find_similar_stations`."""
    with_data = rows.index[rows["status"] != NO_DATA]
    profiles = model.stations.take(model.stations.stations.isin(with_data))
    if station not in profiles.stations:
        return []
    try:
        return list(rank_by_profile(profiles, station, model.compare).table.index[1:])
    except InputError:  # `station` has no usable profile, or there is no other station
        return []


def compute_model_agreement(rows: pd.DataFrame, model: StationTypeModel) -> float:
    """Return the fraction of the result `rows` with data whose ridership and type equal those of `model`."""
    rows = rows[rows["status"] != NO_DATA]
    if rows.empty:
        return 0.0
    is_equal = np.ones(len(rows), bool)
    if rows[["wd_entries", "wd_exits"]].notna().any(axis=None):  # flows in percentages have no ridership
        for direction in ("entries", "exits"):
            totals = pd.Series(
                model.stations.get_direction(direction)[:, 0].sum(axis=1), model.stations.stations
            )
            expected = totals.reindex(rows.index).to_numpy()
            actual = rows[f"wd_{direction}"].to_numpy(float)
            is_equal &= np.isclose(actual, expected, rtol=1e-4, atol=0.1, equal_nan=True)
    types = {station_type.number: model.resolve_type(station_type.number) for station_type in model.types}
    has_same_type = [
        station in model.pins or types.get(number) == model.get_station_type(station)
        for station, number in zip(rows.index, rows["cluster"].fillna(0), strict=True)
    ]
    return float(np.mean(is_equal & has_same_type))


def apply_model_edit(rows: pd.DataFrame, before: StationTypeModel, after: StationTypeModel) -> pd.DataFrame:
    """Return the result `rows`, indexed by station, updated for the edit of `before` into `after`."""
    rows = rows.copy()
    for station in (before.pins.keys() - after.pins.keys()) & set(rows.index):
        stability = rows.loc[[station], "stability"].iloc[0]
        rows.loc[station, ["status", "note"]] = [
            _infer_status(after, station, stability),
            "No longer pinned.",
        ]

    new_names = {f"“{old.name}”": f"“{after.resolve_type(old.number).name}”" for old in before.active_types}
    pattern = re.compile("|".join(map(re.escape, new_names)))
    rows["note"] = [pattern.sub(lambda match: new_names[match[0]], note) for note in rows["note"].fillna("")]
    new_numbers = {item.number: after.resolve_type(item.number).number for item in after.types}
    for column in {"runner_up", "previous"} & set(rows):
        rows[column] = rows[column].map(new_numbers).astype("Int64")

    rows = after.label_rows(rows)
    is_merged_pair = (rows["runner_up"] == rows["cluster"]).fillna(False).to_numpy(bool)
    is_merged_pair = is_merged_pair & ~rows.index.isin(list(after.pins))
    becomes_core = is_merged_pair & (rows["status"] == BETWEEN).to_numpy()
    rows.loc[becomes_core, ["status", "note"]] = [CORE, "It lay between two types that are now one."]
    rows.loc[is_merged_pair, "runner_up"] = pd.NA
    return rows


def _infer_status(model: StationTypeModel, station: str, stability: float) -> str:
    if station in model.assignments and model.assignments[station] is None:
        return OUTLIER
    if pd.isna(stability):
        return NO_DATA
    return CORE if stability >= MIN_CORE_VOTE_FRACTION else BETWEEN


def _get_day(profiles: Profiles, day_type: str, direction: str) -> np.ndarray:
    return profiles.get_direction(direction)[:, profiles.day_types.index(day_type)]
