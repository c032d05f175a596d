"""Grouping the categories of points of interest into a few land uses."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..columns import to_text
from ..exceptions import InputError
from ..feedback import Feedback
from ..utils.formatting import format_count, format_percent, format_quoted_list
from .catchment_fields import UNCATEGORIZED

DEFAULT_TABLE_PATH = Path(__file__).parents[2] / "resources" / "land_uses.csv"
OTHER = "Other"
MAX_CUSTOM_CATEGORIES = 12  # with more, categories that are mostly in the default table are grouped
MAX_LAND_USES = 40
MAX_UNLISTED_FRACTION = 0.1  # of the points; more gives a warning
_COLUMN_NAMES = ("category", "land_use")


@dataclass(frozen=True)
class LandUseAssignment:
    names: list[str]  # the land uses that occur, without `OTHER`
    labels: np.ndarray  # an index into `names`; len(names) for `OTHER`, and one more without a category
    categories: pd.DataFrame  # category, land_use, points, listed
    is_grouped: bool


def load_default_land_uses() -> dict[str, str]:
    """Return the built-in land use of each OpenStreetMap category."""
    return dict(pd.read_csv(DEFAULT_TABLE_PATH, keep_default_na=False).to_numpy().tolist())


def parse_land_uses(table: pd.DataFrame | Mapping[str, str]) -> dict[str, str]:
    """Map normalised categories to land uses, from a mapping or the columns `category` and `land_use`."""
    if isinstance(table, Mapping):
        table = pd.DataFrame(list(table.items()), columns=_COLUMN_NAMES)
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"`land_uses` must be a mapping or a DataFrame; got {type(table).__name__}.")
    land_uses: dict[str, str] = {}
    canonical_names = {_normalize_key(OTHER): OTHER, "": OTHER}
    for category, raw_name in _read_pairs(table):
        if "\ufffd" in category + raw_name:
            raise InputError(
                f"The land-use table has characters that could not be decoded, in “{category}, {raw_name}”. "
                "Save it as CSV UTF-8, or as a workbook."
            )
        key = _normalize_key(category)
        if not category or key == "category":  # a blank row, or a repeated header
            continue
        name = canonical_names.setdefault(_normalize_key(raw_name), unicodedata.normalize("NFKC", raw_name))
        if land_uses.setdefault(key, name) != name:
            conflict = format_quoted_list([land_uses[key], name])
            raise InputError(f"The land-use table puts “{category}” in both {conflict}. Keep one row.")
    land_use_count = len(set(land_uses.values()) - {OTHER})
    if not 0 < land_use_count <= MAX_LAND_USES:
        raise InputError(
            f"The land-use table has {format_count(land_use_count, 'land use')}, and it needs from 1 to "
            f"{MAX_LAND_USES}. Each row gives a category and the land use that it counts as."
        )
    return land_uses


def assign_land_uses(
    column: pd.Series, custom_table: Mapping[str, str] | None, grouping: str, feedback: Feedback
) -> LandUseAssignment:
    """Label each point. With `grouping="auto"`, only OpenStreetMap's or listed categories are grouped."""
    text = to_text(column)
    categories = list(text.cat.categories)
    codes = text.cat.codes.to_numpy()
    point_counts = np.bincount(codes + 1, minlength=len(categories) + 1)[1:]
    table = custom_table or load_default_land_uses()
    land_uses = [_find_land_use(category, table) for category in categories]

    is_grouped = grouping == "always"
    if grouping == "auto":
        is_listed = np.array([land_use is not None for land_use in land_uses], bool)
        is_mostly_listed = 2 * point_counts[is_listed].sum() >= point_counts.sum()
        is_openstreetmap = is_listed.all() or (len(categories) > MAX_CUSTOM_CATEGORIES and is_mostly_listed)
        is_grouped = bool(custom_table or is_openstreetmap)
    if not is_grouped:
        land_uses = _select_frequent_categories(categories, point_counts, str(column.name), feedback)

    present = set(land_uses) - {OTHER}
    ordered_names = dict.fromkeys(table.values() if is_grouped else land_uses)
    names = [name for name in ordered_names if name and name in present]
    if not names:
        raise InputError(
            f"No value of “{column.name}” ({format_quoted_list(categories, 4) or 'it is empty'}) has a land "
            "use. Choose another `category_field`, or list its values in `land_uses`."
        )
    category_labels = [names.index(name) if name in names else len(names) for name in land_uses]
    category_labels.append(len(names) + 1)  # serves the code -1 of a missing category
    summary = pd.DataFrame(
        {
            "category": categories,
            "land_use": [land_use or OTHER for land_use in land_uses],
            "points": point_counts,
            "listed": [land_use is not None for land_use in land_uses],
        }
    ).sort_values("points", ascending=False, kind="stable")
    assignment = LandUseAssignment(names, np.array(category_labels)[codes], summary, is_grouped)
    uncategorized_count = int((codes < 0).sum())
    if uncategorized_count:
        feedback.warn(
            f"“{column.name}” is empty for {format_count(uncategorized_count, 'point')}. They are counted in "
            f"the field {UNCATEGORIZED}, and not in the total."
        )
    _log_summary(assignment, feedback)
    return assignment


def _read_pairs(table: pd.DataFrame) -> list[tuple[str, str]]:
    """Return the category and land use of each row below the header, which may follow title rows."""
    columns = [to_text(column).astype(object).fillna("") for _, column in table.items()]
    rows = [tuple(map(str, table.columns)), *zip(*columns, strict=True)]
    for header_index, header in enumerate(rows):
        keys = [_normalize_key(cell).replace("landuse", "land_use") for cell in header]
        if set(_COLUMN_NAMES) <= set(keys):
            category_index, name_index = map(keys.index, _COLUMN_NAMES)
            return [
                (" ".join(row[category_index].split()), " ".join(row[name_index].split()))
                for row in rows[header_index + 1 :]
            ]
    raise InputError(
        "The land-use table needs the columns “category” and “land_use” in its first row, and has "
        f"{format_quoted_list(table.columns)}. Rename the columns, and delete any title above them."
    )


def _normalize_key(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).casefold().strip().rstrip("."))


def _find_land_use(category: str, table: Mapping[str, str]) -> str | None:
    """Look up the whole category, then each item of a list (`bar;pub`), its value and its key (`shop=x`)."""
    candidates = [part for item in category.split(";") for part in (item, *item.split("=")[::-1])]
    return next((table[key] for key in map(_normalize_key, [category, *candidates]) if key in table), None)


def _select_frequent_categories(
    categories: list[str], point_counts: np.ndarray, field: str, feedback: Feedback
) -> list[str | None]:
    """Return each category's most frequent spelling, or None outside the `MAX_LAND_USES` most frequent."""
    counts = pd.Series(point_counts, index=categories).sort_values(ascending=False, kind="stable")
    canonical_names = {_normalize_key(category): category for category in reversed(counts.index)}
    canonical_names[_normalize_key(OTHER)] = OTHER
    totals = counts.groupby(counts.index.map(_normalize_key), sort=False).sum()
    selected_keys = set(totals.nlargest(MAX_LAND_USES).index)
    if len(totals) > len(selected_keys):
        feedback.warn(
            f"“{field}” has {len(totals):,} categories, so only the {len(selected_keys)} most common get a "
            "field. To group them all, list them in a table and give it as `land_uses`."
        )
    return [canonical_names[key] if key in selected_keys else None for key in map(_normalize_key, categories)]


def _log_summary(assignment: LandUseAssignment, feedback: Feedback) -> None:
    names, categories = assignment.names, assignment.categories
    subject = format_count(len(categories), "category", "categories")
    if not assignment.is_grouped:
        feedback.info(f"{subject} counted without grouping: {format_quoted_list(names)}.")
        return
    feedback.info(
        f"{subject} grouped into {format_count(len(names), 'land use')}: {format_quoted_list(names, 15)}."
    )
    unlisted = categories[~categories["listed"]]
    if len(unlisted):
        fraction = unlisted["points"].sum() / categories["points"].sum()
        log = feedback.warn if fraction > MAX_UNLISTED_FRACTION else feedback.info
        log(
            f"{format_percent(fraction)} of the points are in categories that the land-use table lacks, and "
            f"count as “{OTHER}”: {format_quoted_list(unlisted['category'])}."
        )
