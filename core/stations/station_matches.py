"""The entry point for matching a station layer to flows or to a tap file, without any analysis."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from ..aliases import Aliases, matches_from_rows, parse_aliases
from ..exceptions import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback, ProgressRange
from ..flows import sum_riders_by_station, validate_flows
from .matching import Matching, match_stations


def find_station_matches(
    stations: pd.DataFrame,
    flows: pd.DataFrame | None = None,
    station_field: str | None = None,
    *,
    taps: Path | str | None = None,
    aliases: pd.DataFrame | Aliases | None = None,
    baseline: pd.DataFrame | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> Matching:
    """Match the fare data's station names to a layer, and suggest a station for each name that is left.

    Parameters
    ----------
    stations : pandas.DataFrame or geopandas.GeoDataFrame
        A row for each feature. Its geometry, or the columns `lon` and `lat`, tell apart stations that share a
        name.
    flows : pandas.DataFrame, optional
        A flows table from one of the importers. Give either this or `taps`.
    station_field : str, optional
        The column of `stations` that matches the fare data. By default, the one that matches most stations.
    taps : str or pathlib.Path, optional
        A tap file.
    aliases : pandas.DataFrame or mapping, optional
        Names in the fare data and the names to use, such as the `table` of an earlier result.
    baseline : pandas.DataFrame, optional
        The `profiles` of a station types result, whose saved matches are applied.
    feedback : Feedback, optional
        Receives messages and progress, and can cancel.

    Returns
    -------
    Matching
        Each name's match and the rule that made it. No match at all is a result, not an error.

    Raises
    ------
    InputError
        If a table is invalid, or the field of `stations` cannot be inferred.
    """
    if (flows is None) == (taps is None):
        raise InputError(f"Give either `flows` or `taps`{'.' if flows is None else ', not both.'}")
    if baseline is not None and "kind" not in map(str.lower, baseline.columns):
        raise InputError("`baseline` is not a table of type profiles: it lacks “kind”.")
    aliases = parse_aliases(aliases)
    saved_matches = () if baseline is None else matches_from_rows(baseline)
    if taps is None:
        riders = sum_riders_by_station(validate_flows(flows))
    else:
        riders = _sum_tap_riders(taps, ProgressRange(feedback, 0, 0.6))
    feedback.set_progress(0.6)
    return match_stations(
        stations,
        station_field,
        riders,
        feedback,
        aliases=aliases,
        saved_matches=saved_matches,
        require_match=False,
    )


def _sum_tap_riders(path: Path | str, feedback: Feedback) -> pd.Series:
    from ..database import open_database
    from ..taps.tap_file import open_tap_file

    with open_database() as database:
        relation = open_tap_file(database, path).relation
        select = f"SELECT station, sum(riders) AS riders FROM {relation} WHERE station NOTNULL GROUP BY ALL"  # nosec B608
        totals = database.query(select, feedback=feedback)
    if totals.empty:
        raise InputError(f"{Path(path).name} has no taps.")
    return pd.Series(totals["riders"].to_numpy(float), pd.Index(totals["station"], dtype=object))
