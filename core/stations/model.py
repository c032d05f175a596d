"""A fitted set of station types with the user's edits, and its stored form, the `PROFILES` table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..aliases import MATCH_KIND, SavedMatch, matches_from_rows, matches_to_rows
from ..columns import parse_numbers, to_text
from ..constants import WEEKDAY_NAMES
from ..exceptions import InputError
from ..flows import DIRECTIONS
from ..legend import CORE, NO_DATA, OUTLIER, Category, create_cluster_categories
from ..utils.formatting import format_quoted_list
from .calendar import DAYS_PER_WEEK
from .profiles import COMPARISONS, DAY_TYPE_ORDER, HOURS, Profiles, impute_missing_profiles
from .scores import OTHER, ROLES, SCORE_NAMES, Scorer, compute_score_offsets, infer_roles

MIN_CORE_VOTE_FRACTION = 0.8

FORMAT_VERSION = 2
TABLE_COLUMNS = (
    *("kind", "cluster", "type", "colour", "merged_to", "station", "pinned", "note"),
    *("scaling", "out_limit", "usual_dist", "weekdays", "version"),
)
VERSION_2_COLUMNS = ("role", *SCORE_NAMES, "opened")
MANUAL_SCALING = "manual"  # marks the row of a type that the user created
TEXT_COLUMNS = ("kind", "type", "colour", "station", "note", "scaling", "role", "opened")
INTEGER_COLUMNS = ("cluster", "merged_to", "pinned", "weekdays", "version")
_DAY_TYPE_CODES = {name: name[:2] for name in DAY_TYPE_ORDER} | {"weekday": "wd", "weekend": "wk"}
_DIRECTION_CODES = {"entries": "in", "exits": "out"}
_HINT = "Use the “Type profiles” table from an earlier run of “Find station types”."


@dataclass(frozen=True)
class StationType:
    number: int
    name: str
    color: str
    merged_to: int | None = None
    role: str = OTHER
    is_manual: bool = False  # holds only the stations that are pinned to it


@dataclass(frozen=True)
class Pin:
    """The user's override of one station's type."""

    number: int
    note: str = ""


@dataclass(frozen=True, repr=False)
class StationTypeModel:
    """Everything needed to classify a later period. The editing methods return a new model."""

    types: tuple[StationType, ...]
    centroids: Profiles  # a row for each of `types`
    centroid_scores: np.ndarray
    compare: str
    outlier_threshold: float
    median_distance: float  # from a station to its centroid, in the period of the fit
    stations: Profiles
    station_scores: np.ndarray
    assignments: Mapping[str, int | None]  # each station's type number before edits; None for an outlier
    pins: Mapping[str, Pin] = field(default_factory=dict)
    matches: tuple[SavedMatch, ...] = ()  # of the fare data's names to the layer's
    opening_dates: Mapping[str, str] = field(default_factory=dict)  # of stations seen in their opening weeks
    version: int = FORMAT_VERSION  # decides how a later period is classified

    def __repr__(self) -> str:
        return f"StationTypeModel(n_types={len(self.active_types)}, n_stations={len(self.stations.stations)})"

    @property
    def active_types(self) -> list[StationType]:
        """The types that are not merged into another."""
        return [station_type for station_type in self.types if station_type.merged_to is None]

    @property
    def resolved_numbers(self) -> np.ndarray:
        """The number of each of `types` after merges."""
        return np.array([self.resolve_type(station_type.number).number for station_type in self.types])

    @property
    def weekend(self) -> list[int] | None:
        """The weekend of the fit, or None if its day types do not show it."""
        days = [day for day, name in enumerate(WEEKDAY_NAMES) if name.lower() in self.centroids.day_types]
        return days if len(days) + self.centroids.days_per_week[0] == len(WEEKDAY_NAMES) else None

    def tabulate_fitted_types(self) -> pd.DataFrame:
        """Return the `number` and `resolved` number of each fitted type, by its index in `types`."""
        table = pd.DataFrame(
            {"number": [item.number for item in self.types], "resolved": self.resolved_numbers}
        )
        return table[[not item.is_manual for item in self.types]]

    def resolve_type(self, number: int) -> StationType:
        """Return the active type that `number` refers to after merges."""
        types_by_number = {station_type.number: station_type for station_type in self.types}
        for _ in self.types:
            if number not in types_by_number:
                raise InputError(
                    f"There is no type {number}. Correct “pinned” or “merged_to” in the profiles."
                )
            station_type = types_by_number[number]
            if station_type.merged_to is None:
                return station_type
            number = station_type.merged_to
        raise InputError("The merges of the types form a cycle. Correct “merged_to” in the profiles.")

    def get_station_type(self, station: str) -> StationType | None:
        number = self.pins[station].number if station in self.pins else self.assignments.get(station)
        return None if number is None else self.resolve_type(number)

    def get_type_numbers(self, stations: Iterable[str]) -> pd.arrays.IntegerArray:
        """Return each station's type number; missing for an outlier or an unknown station."""
        types = map(self.get_station_type, stations)
        return pd.array([station_type.number if station_type else None for station_type in types], "Int64")

    def rename_type(self, number: int, name: str) -> StationTypeModel:
        return self._replace_type(replace(self.resolve_type(number), name=self._validate_name(name, number)))

    def create_type(self, name: str, color: str, stations: Sequence[str]) -> StationTypeModel:
        """Add a manual type, and pin `stations` to it. Its profile and role are those of their mean."""
        rows = np.flatnonzero(self.stations.stations.isin(stations))
        if not len(rows):
            raise InputError("Select at least one station with data for the new type.")
        number = max(item.number for item in self.types) + 1
        scores = self.station_scores[rows].mean(axis=0, keepdims=True)
        name = self._validate_name(name, number)
        station_type = StationType(number, name, color, role=infer_roles(scores)[0], is_manual=True)
        riders = impute_missing_profiles(self.stations)[rows].mean(axis=0, keepdims=True)
        centroids = replace(
            self.centroids,
            riders=np.concatenate([self.centroids.riders, riders]),
            stations=pd.RangeIndex(len(self.types) + 1),
        )
        return replace(
            self,
            types=(*self.types, station_type),
            centroids=centroids,
            centroid_scores=np.concatenate([self.centroid_scores, scores]),
            pins={**self.pins, **dict.fromkeys(self.stations.stations[rows], Pin(number))},
        )

    def recolor_type(self, number: int, color: str) -> StationTypeModel:
        return self._replace_type(replace(self.resolve_type(number), color=color))

    def merge_types(self, number: int, into: int) -> StationTypeModel:
        """Keep both centroids, so that a later period is partitioned in the same way."""
        source = self.resolve_type(number)
        target = self.resolve_type(into)
        if source == target:
            raise InputError("Choose two different types to merge.")
        return self._replace_type(replace(source, merged_to=target.number))

    def pin_station(self, station: str, number: int, note: str = "") -> StationTypeModel:
        return replace(self, pins={**self.pins, station: Pin(self.resolve_type(number).number, note.strip())})

    def unpin_station(self, station: str) -> StationTypeModel:
        return replace(self, pins={name: pin for name, pin in self.pins.items() if name != station})

    def build_legend(self, rows: pd.DataFrame) -> list[Category]:
        """Return the legend of the result `rows`, with counts."""
        types = {item.number: (item.name, item.color) for item in self.active_types}
        return create_cluster_categories(rows["cluster"].dropna().tolist(), rows["status"].tolist(), types)

    def label_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return result `rows`, indexed by station, with this model's names, merges and pins applied."""
        rows = rows.copy()
        has_data = ((rows["status"] != NO_DATA) | rows.index.isin(list(self.pins))).to_numpy()
        numbers = self.get_type_numbers(rows.index)
        numbers[~has_data] = pd.NA
        names = {item.number: item.name for item in self.active_types}
        rows["cluster"] = numbers
        rows["type"] = [
            names.get(number, "Outlier") if known else "No data"
            for number, known in zip(numbers, has_data, strict=True)
        ]
        roles = {item.number: item.role for item in self.active_types}
        rows["role"] = pd.Series([roles.get(number) for number in numbers], rows.index, dtype=object)
        for station in self.pins.keys() & set(rows.index):
            number = self.assignments.get(station)
            fitted = f"“{self.resolve_type(number).name}”" if number else OUTLIER
            note = f"Pinned by the user; the data says {fitted}. {self.pins[station].note}".strip()
            rows.loc[station, ["status", "note"]] = [CORE, note]
        return rows

    def _validate_name(self, name: str, number: int) -> str:
        name = name.strip()
        if not name or any(other.name == name and other.number != number for other in self.active_types):
            raise InputError("Each type needs a name of its own.")
        return name

    def _replace_type(self, new: StationType) -> StationTypeModel:
        return replace(self, types=tuple(new if old.number == new.number else old for old in self.types))


def model_to_table(model: StationTypeModel) -> pd.DataFrame:
    """Serialise `model` as a row for each type and for each station."""
    centroids = model.centroids
    rows: list[dict[str, object]] = [
        {
            "kind": "type",
            "cluster": station_type.number,
            "type": station_type.name,
            "colour": station_type.color,
            "merged_to": station_type.merged_to,
            "scaling": MANUAL_SCALING if station_type.is_manual else model.compare,
            "out_limit": model.outlier_threshold,
            "usual_dist": model.median_distance,
            "weekdays": int(centroids.days_per_week[0]),
            "version": model.version,
            "role": station_type.role,
        }
        for station_type in model.types
    ]
    for station in model.stations.stations:
        row = {"kind": "station", "cluster": model.assignments.get(station), "station": station}
        row["opened"] = model.opening_dates.get(station)
        if pin := model.pins.get(station):
            row.update(pinned=pin.number, note=pin.note)
        rows.append(row)
    dtypes = dict.fromkeys(TEXT_COLUMNS, object) | dict.fromkeys(INTEGER_COLUMNS, "Int64")
    riders = np.concatenate([centroids.riders, model.stations.riders]).reshape(len(rows), -1)
    hourly = pd.DataFrame(riders, columns=_list_hour_columns(centroids.day_types, centroids.directions))
    table = pd.DataFrame(rows, columns=TABLE_COLUMNS + VERSION_2_COLUMNS).astype(dtypes)
    table[list(SCORE_NAMES)] = np.concatenate([model.centroid_scores, model.station_scores])
    table = pd.concat([table[list(TABLE_COLUMNS)] if model.version == 1 else table, hourly], axis=1)
    return pd.concat([table, matches_to_rows(model.matches)], ignore_index=True) if model.matches else table


def model_from_table(table: pd.DataFrame) -> StationTypeModel:
    """Validate and deserialise a table from `model_to_table`, which the user may have edited."""
    table = table.rename(columns=lambda name: str(name).strip().lower())
    missing = [name for name in TABLE_COLUMNS if name not in table]
    if missing:
        raise InputError(
            f"This is not a table of type profiles: it lacks {format_quoted_list(missing)}. {_HINT}"
        )
    table = table.reindex(columns=table.columns.union(VERSION_2_COLUMNS, sort=False)).copy()
    table = table.assign(**{name: to_text(table[name]).astype(object) for name in TEXT_COLUMNS})
    for name in ("kind", "scaling", "role"):
        table[name] = table[name].map(str.lower, na_action="ignore")
    is_filled = to_text(table["cluster"]).notna() | table[["type", "station"]].notna().any(axis=1)
    if (is_filled & ~table["kind"].isin(["type", "station", MATCH_KIND])).any():
        raise InputError("A row of the profiles has a “kind” other than “type”, “station” or “match”.")
    types = _parse_columns(table[table["kind"] == "type"], INTEGER_COLUMNS).sort_values("cluster")
    stations = _parse_columns(table[(table["kind"] == "station") & table["station"].notna()], INTEGER_COLUMNS)
    stations = stations.drop_duplicates("station").sort_values("station")
    _validate_type_rows(types)
    settings = _parse_columns(types[types["scaling"] != MANUAL_SCALING], ("out_limit", "usual_dist")).iloc[0]
    version = 2 if (types["version"] == 2).any() else 1
    centroids = _read_profiles(types, "type", settings["weekdays"])
    station_profiles = _read_profiles(stations, "station", settings["weekdays"])
    if version == 1:
        centroid_scores, station_scores = _derive_scores(centroids, station_profiles)
        types["role"] = infer_roles(centroid_scores)
    else:
        centroid_scores = _read_scores(types)
        station_scores = _read_scores(stations)
    if not types["role"].isin(ROLES).all():
        raise InputError(
            f"The “role” of each type in the profiles must be one of {format_quoted_list(ROLES)}."
        )
    model = StationTypeModel(
        types=tuple(
            StationType(
                number=int(row.cluster),
                name=row.type,
                color=row.colour.lower(),
                merged_to=_to_optional_int(row.merged_to),
                role=row.role,
                is_manual=row.scaling == MANUAL_SCALING,
            )
            for row in types.itertuples()
        ),
        centroids=centroids,
        centroid_scores=centroid_scores,
        compare=settings["scaling"],
        outlier_threshold=settings["out_limit"],
        median_distance=settings["usual_dist"],
        stations=station_profiles,
        station_scores=station_scores,
        assignments=dict(zip(stations["station"], map(_to_optional_int, stations["cluster"]), strict=True)),
        pins={
            row.station: Pin(int(row.pinned), "" if pd.isna(row.note) else row.note)
            for row in stations[stations["pinned"].notna()].itertuples()
        },
        matches=matches_from_rows(table),
        opening_dates=stations.set_index("station")["opened"].dropna().to_dict(),
        version=version,
    )
    for number in {*types["cluster"], *stations["cluster"].dropna(), *stations["pinned"].dropna()}:
        model.resolve_type(int(number))  # raises for a dangling reference
    return model


def _validate_type_rows(types: pd.DataFrame) -> None:
    if types.empty:
        raise InputError(f"The profiles have no row whose “kind” is “type”. {_HINT}")
    if types["version"].max() > FORMAT_VERSION:
        raise InputError("These profiles were written by a later TapAtlas. Update the plugin.")
    for name in ("cluster", "type", "colour", "scaling", "out_limit", "usual_dist", "weekdays"):
        if types[name].isna().any():
            raise InputError(f"A type in the profiles has an empty “{name}”. Fill it in.")
    if types["cluster"].duplicated().any():
        raise InputError("Two types in the profiles have the same “cluster”. To join them, use “merged_to”.")
    invalid_colors = [color for color in types["colour"] if not re.fullmatch(r"#[0-9a-fA-F]{6}", color)]
    if invalid_colors:
        raise InputError(
            f"The profiles have the colour {format_quoted_list(invalid_colors)}. Write colours like #0072b2."
        )
    fitted_scalings = set(types["scaling"]) - {MANUAL_SCALING}
    if not fitted_scalings or not fitted_scalings <= set(COMPARISONS):
        raise InputError("The “scaling” of the profiles must be “shape” or “volume”.")


def _read_scores(rows: pd.DataFrame) -> np.ndarray:
    scores = _parse_columns(rows, SCORE_NAMES)[list(SCORE_NAMES)].to_numpy(float)
    if not np.isfinite(scores).all():
        raise InputError(f"A row of the profiles lacks one of {format_quoted_list(SCORE_NAMES)}. {_HINT}")
    return scores


def _derive_scores(centroids: Profiles, stations: Profiles) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of the types and of the stations of a version 1 table, which stores none."""
    network = stations if len(stations.stations) else centroids
    scorer = Scorer.from_network(network)
    centroid_scores = scorer.compute_scores(impute_missing_profiles(centroids))
    station_scores = scorer.compute_scores(impute_missing_profiles(stations))
    offsets = compute_score_offsets(station_scores if len(station_scores) else centroid_scores)
    return centroid_scores - offsets, station_scores - offsets


def _list_hour_columns(day_types: Sequence[str], directions: Sequence[str]) -> list[str]:
    return [
        f"{_DAY_TYPE_CODES[day_type]}_{_DIRECTION_CODES[direction]}_{hour:02d}"
        for day_type in day_types
        for direction in directions
        for hour in range(HOURS)
    ]


def _read_profiles(rows: pd.DataFrame, name_column: str, working_day_count: float) -> Profiles:
    present = [
        (day_type, direction)
        for day_type in DAY_TYPE_ORDER
        for direction in DIRECTIONS
        if _list_hour_columns([day_type], [direction])[0] in rows
    ]
    day_types = tuple(dict.fromkeys(day_type for day_type, _ in present))
    directions = tuple(dict.fromkeys(direction for _, direction in present))
    columns = _list_hour_columns(day_types, directions)
    if not columns or not set(columns) <= set(rows):
        raise InputError(f"The profiles lack some of their hourly columns. {_HINT}")
    riders = _parse_columns(rows[columns], columns).to_numpy(float)
    return Profiles(
        riders=riders.reshape(len(rows), len(day_types), len(directions), HOURS),
        stations=pd.Index(rows[name_column], dtype=object),
        day_types=day_types,
        directions=directions,
        days_per_week=np.array(
            [working_day_count, *(DAYS_PER_WEEK.get(name, 1) for name in day_types[1:])], float
        ),
    )


def _parse_columns(rows: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    numbers = {name: parse_numbers(rows[name]) for name in columns}
    for name, values in numbers.items():
        invalid = to_text(rows[name][values.isna()]).dropna()
        if len(invalid):
            raise InputError(f"The profiles have “{invalid.iloc[0]}” in “{name}”, where a number belongs.")
    return rows.assign(**numbers)


def _to_optional_int(value: float) -> int | None:
    return None if pd.isna(value) else int(value)
