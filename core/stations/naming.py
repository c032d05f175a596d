"""The role, name and colour that follow from a type's own profile, and words for how a station differs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..legend import BLUE, GREEN, ORANGE, PINK, SKY, VERMILION, YELLOW, get_categorical_colors
from ..utils.formatting import format_percent, format_time
from .model import StationType
from .profiles import HOURS, Profiles, impute_missing_profiles
from .scores import (
    EMPLOYMENT,
    EPSILON,
    MIXED,
    OTHER,
    PEAK_HOURS,
    PROTOTYPES,
    RESIDENTIAL,
    ROLES,
    SCORE_NAMES,
    SCORE_UNITS,
    Scorer,
    TimeBands,
    compute_prototype_distances,
    find_nearest_prototypes,
)

MAX_PROTOTYPE_HANDICAP = 1.0  # a type keeps its prototype's name unless another is nearer by this many units
MIN_EARLY_RATIO = 2.5  # to the median station; above it a type without commuters has the role "other"
MAX_QUALIFIERS = 2
ODD_PEAK_STRENGTH = 6  # in units of a trait; a busiest hour outside the peaks outranks smaller differences
MAX_BALANCED_COMMUTE = 0.3
MIN_ALL_DAY_RATIO = 0.9  # of the midday rate to the lesser peak's

PROTOTYPE_COLORS = dict(
    zip(
        (prototype.name for prototype in PROTOTYPES),
        (BLUE, VERMILION, YELLOW, GREEN, PINK, ORANGE, SKY),
        strict=True,
    )
)
BAND_NAMES = TimeBands("early morning", "morning peak", "middle of the day", "evening peak", "late evening")  # type: ignore[arg-type]
# The unit of each trait, and the qualifiers for a high and a low value.
_TRAITS = {
    "commute": (SCORE_UNITS[0], "leaning to homes", "leaning to jobs"),
    "offpeak": (SCORE_UNITS[1], "busy off-peak", "quiet off-peak"),
    "night": (SCORE_UNITS[2], "busy late", "quiet late"),
    "early": (0.3, "early start", "late start"),
    "weekend": (0.25, "weekend-heavy", "quiet at weekends"),
}
_COMMUTE_QUALIFIERS = {
    RESIDENTIAL: ("very one-way", "more two-way"),
    EMPLOYMENT: ("more two-way", "very one-way"),
}


def compute_traits(centroids: Profiles, scores: np.ndarray, stations: Profiles) -> pd.DataFrame:
    """Return the `scores` of `centroids`, and their other traits against the median of `stations`."""
    scorer = Scorer.from_network(stations)

    def measure_profiles(profiles: Profiles) -> pd.DataFrame:
        riders = impute_missing_profiles(profiles)
        return pd.DataFrame(
            {
                "early": np.log(scorer.compute_band_shares(riders).early.mean(axis=1) + 0.02),
                "weekend": scorer.compute_weekend_ratios(riders),
                "size": np.log(profiles.weekly_riders.clip(EPSILON)),
            }
        )

    traits = measure_profiles(centroids) - measure_profiles(stations).median()
    traits[list(SCORE_NAMES)] = scores
    shares = scorer.compute_band_shares(centroids.riders)
    midday_rates = shares.midday.mean(axis=1) / scorer.bands.midday.sum()
    peak_rates = np.minimum(shares.morning.mean(axis=1), shares.evening.mean(axis=1)) / PEAK_HOURS
    traits["is_flat"] = midday_rates >= MIN_ALL_DAY_RATIO * peak_rates
    peak_hours = (
        (centroids.riders[:, 0] / centroids.riders[:, 0].sum(axis=2, keepdims=True).clip(EPSILON))
        .max(axis=1)
        .argmax(axis=1)
    )
    is_in_peak = (scorer.bands.morning + scorer.bands.evening)[peak_hours] > 0
    traits["odd_peak"] = [
        "" if usual else f"peak at {format_time(60 * hour)}"
        for hour, usual in zip(peak_hours, is_in_peak, strict=True)
    ]
    return traits


def name_types(
    traits: pd.DataFrame, prototypes: Sequence[int | None], compare: str = "shape"
) -> tuple[tuple[StationType, ...], np.ndarray]:
    """Return a type with a unique name and colour for each row of `traits`, and the row of each type.

    `prototypes` has the index into `PROTOTYPES` that each row grew from, or None. Types are numbered by role,
    from residential to employment.
    """
    # The first type of each base name keeps it unqualified, with its colour.
    table = traits.join(_match_prototypes(traits, prototypes)).sort_values("rank", kind="stable")
    colors = _assign_colors(table["base"])
    table["base"] = table["base"].mask((table["role"] == MIXED) & table["is_flat"], "All-day")
    if compare == "volume" and len(table) > 1:
        sizes = table.groupby("base")["size"]
        thresholds = sizes.transform("mean").where(sizes.transform("size") > 1, 0)
        table["base"] += np.where(table["size"] > thresholds, ", large", ", small")
    names: dict[int, str] = {}
    for _, siblings in table.groupby("base", sort=False):
        for row in siblings.index:
            names[row] = _qualify_name(
                siblings.loc[row], siblings.iloc[0], set(names.values()), set(table["base"])
            )
    order = table.assign(role=table["role"].map(ROLES.index), commute=-table["commute"]).sort_values(
        ["role", "commute"], kind="stable"
    )
    types = tuple(
        StationType(number, names[row], colors[row], role=table.at[row, "role"])
        for number, row in enumerate(order.index, 1)
    )
    return types, order.index.to_numpy()


def select_unused_color(used_colors: Sequence[str]) -> str:
    """Return a colour that is neither in `used_colors` nor reserved for a prototype."""
    excluded = {*used_colors, *PROTOTYPE_COLORS.values()}
    return next(color for color in get_categorical_colors(len(excluded) + 1) if color not in excluded)


def _match_prototypes(traits: pd.DataFrame, prototypes: Sequence[int | None]) -> pd.DataFrame:
    """Return each type's `role`, its `base` name, and its `rank` among the types with that name."""
    scores = traits[list(SCORE_NAMES)].to_numpy()
    distances = compute_prototype_distances(scores)
    is_early = (traits["early"] >= np.log(MIN_EARLY_RATIO)) & (traits["commute"].abs() < MAX_BALANCED_COMMUTE)
    rows = []
    for row, (origin, nearest) in enumerate(zip(prototypes, find_nearest_prototypes(scores), strict=True)):
        if origin is not None and distances[row, origin] <= distances[row].min() + MAX_PROTOTYPE_HANDICAP:
            rows.append((PROTOTYPES[origin].role, PROTOTYPES[origin].name, 0.0))
        elif is_early[row]:
            rows.append((OTHER, "Early and off-peak", 0.0))
        else:
            rows.append((PROTOTYPES[nearest].role, PROTOTYPES[nearest].name, distances[row, nearest]))
    matches = pd.DataFrame(rows, columns=["role", "base", "rank"])
    if len(matches) == 1:  # there is no other type for a grade to be relative to
        matches["base"] = matches["role"].str.capitalize()
    return matches


def _assign_colors(base_names: pd.Series) -> dict[int, str]:
    colors: dict[int, str] = {}
    for row, name in base_names.items():
        color = PROTOTYPE_COLORS.get(name)
        used_colors = list(colors.values())
        colors[row] = color if color and color not in used_colors else select_unused_color(used_colors)
    return colors


def _qualify_name(traits: pd.Series, reference: pd.Series, used_names: set[str], base_names: set[str]) -> str:
    """Append the largest differences from the unqualified `reference` type until the name is unique."""
    name = traits["base"]
    if name not in used_names:
        return name
    effects = {trait: (traits[trait] - reference[trait]) / unit for trait, (unit, *_) in _TRAITS.items()}
    strengths = {}
    if traits["odd_peak"] not in ("", reference["odd_peak"]):
        strengths[traits["odd_peak"]] = ODD_PEAK_STRENGTH
    for trait, effect in effects.items():
        high, low = _TRAITS[trait][1:]
        if trait == "commute":
            high, low = _COMMUTE_QUALIFIERS.get(traits["role"], (high, low))
        strengths[high if effect > 0 else low] = abs(effect)
    qualifiers = [text for text in sorted(strengths, key=lambda text: -strengths[text]) if text not in name]
    for qualifier in qualifiers[:MAX_QUALIFIERS]:
        name += f", {qualifier}"
        if name not in used_names | base_names:
            return name
    return next(
        f"{name} {count}" for count in range(2, len(used_names) + 3) if f"{name} {count}" not in used_names
    )


def format_band(fractions: np.ndarray, hours: np.ndarray) -> str:
    """Format the whole `hours`, in service order, that lie mostly in a band."""
    included = hours[fractions[hours] >= 0.5]
    return f"{format_time(60 * included[0])}–{format_time(60 * ((included[-1] + 1) % HOURS))}"


class DifferenceDescriber:
    """Describes the parts of the week in which a station differs most from a type."""

    def __init__(self, network: Profiles, compare: str) -> None:
        self.compare = compare
        hours = network.hours
        prefix = "" if network.day_types[0] == "all" else f"{network.day_types[0]} "
        # A sentence template, and the index of its numerator and of its denominator.
        self.comparisons: list[tuple[str, Any, Any]] = [
            (
                f"{prefix}{{}} come in the {name} ({format_band(band, hours)})",
                np.s_[:1, :, band >= 0.5],
                np.s_[:1],
            )
            for name, band in zip(BAND_NAMES, Scorer.from_network(network).bands, strict=True)
            if (band >= 0.5).any()
        ]
        if len(network.day_types) > 1 and network.has_volumes:
            self.comparisons.append(("{} come at the weekend", np.s_[1:], np.s_[:]))

    def describe(self, station: Profiles, centroid: Profiles, max_clauses: int = 2) -> str:
        """Compare two profiles of one row each."""
        station_week = impute_missing_profiles(station)[0] * station.days_per_week[:, None, None]
        centroid_week = impute_missing_profiles(centroid)[0] * centroid.days_per_week[:, None, None]
        ratio = station_week.sum() / centroid_week.sum()
        if self.compare == "volume" and not 0.5 < ratio < 2:
            return f"it has {ratio:.2g} times that type's riders"
        differences = []
        for template, numerator, denominator in self.comparisons:
            observed, expected = (
                week[numerator].sum(axis=(0, 2)) / np.maximum(week[denominator].sum(axis=(0, 2)), EPSILON)
                for week in (station_week, centroid_week)
            )
            is_counted = ~np.isnan(station.riders[0][numerator]).all(axis=(0, 2))
            angles = np.arcsin(np.sqrt(np.clip([observed, expected], 0, 1)))
            effects = is_counted * np.abs(angles[0] - angles[1])
            direction = int(effects.argmax())
            subject = template.format(station.directions[direction])
            text = f"{format_percent(observed[direction])} of its {subject}"
            text += f", against {format_percent(expected[direction])}"
            differences.append((effects[direction], text))
        differences.sort(reverse=True)
        first_effect, first_text = differences[0]
        second_effect, second_text = differences[1]
        if max_clauses > 1 and second_effect >= 0.6 * first_effect:
            return f"{first_text} for that type; and {second_text}"
        return f"{first_text} for that type"
