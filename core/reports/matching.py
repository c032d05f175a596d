"""The report of a station matching, and the part of other reports that lists what was not matched."""

from __future__ import annotations

import pandas as pd

from ..aliases import ALIAS, EXCLUDED
from ..stations import name_rules
from ..stations.matching import AMBIGUOUS, UNMATCHED, Matching
from ..stations.name_resolution import CASE, EXACT, INTERCHANGE, MEMBER
from ..utils.formatting import format_count, format_percent, format_quoted_list
from .document import Block, Notice, Report, Section, Table

MAX_LISTED_NAMES = 200
MAX_UNFOLDED_ROWS = 30
METHOD_DESCRIPTIONS = {
    EXACT: "The same name",
    CASE: "The same apart from case and spacing",
    MEMBER: "A stop that was merged into the station",
    name_rules.ZEROS: "A code with or without its zeros",
    name_rules.ACCENTS: "With or without accents",
    name_rules.PUNCTUATION: "Other punctuation",
    name_rules.ABBREVIATION: "An abbreviation, such as St for Street",
    name_rules.NUMBERING: "With or without a number beside the name",
    name_rules.AFFIX: "With or without “station”, or a part that most names share",
    name_rules.BRACKETS: "With or without brackets, or a tag such as an operator's initials",
    INTERCHANGE: "One name for neighbouring stations",
    ALIAS: "Your aliases",
}
REASONS = {UNMATCHED: "Not in the layer", AMBIGUOUS: "Several stations of this name", EXCLUDED: "On request"}


def build_matching_report(matching: Matching) -> Report:
    names = matching.names
    matched_count = int(names["match"].notna().sum())
    finding: list[str | Notice] = [
        f"{format_percent(matching.matched_share)} of the ridership is on the map: {matched_count:,} of "
        f"{format_count(len(names), 'name')} in the fare data, matched to the field “{matching.field}”."
    ]
    if len(open_names := matching.open_names):
        finding.append(
            Notice(
                f"Left to decide: {format_count(len(open_names), 'name')}, of which the busiest is "
                f"“{open_names.index[0]}”. Near spellings are only suggested."
            )
        )
    sections = [*build_matching_sections(matching), *_build_method_sections(matching)]
    figures = {
        "Ridership on the map": format_percent(matching.matched_share),
        "Names matched": f"{matched_count:,}",
        "Names to decide": f"{len(open_names):,}",
        "Stations without fare data": f"{len(matching.not_in_table):,}",
    }
    return Report("Station matches", finding, sections, figures=figures)


def build_matching_notices(matching: Matching) -> list[Notice]:
    """For the top of a report, where part of the ridership is not on the map."""
    missing = matching.not_in_layer
    if missing.empty:
        return []
    return [
        Notice(
            f"The layer, or its selection, has no match for {format_count(len(missing), 'station')} of the "
            f"fare data, with {format_percent(missing['share'].sum())} of the ridership. "
            "See “Stations left out”."
        )
    ]


def build_matching_sections(matching: Matching) -> list[Section]:
    blocks: list[Block] = []
    if len(missing := matching.not_in_layer):
        columns = {
            "Station in the fare data": missing["station"],
            "Riders": missing["riders"],
            "Share of ridership": missing["share"],
            "Why": missing["station"].map(matching.names["method"]).map(REASONS),
            "Suggestion": missing["nearest"],
        }
        caption = "Names are never guessed. To decide these, choose TapAtlas > Match stations."
        blocks.append(Table(pd.DataFrame(columns), caption, {"Share of ridership": format_percent}))
    if matching.not_in_table:
        names = format_quoted_list(matching.not_in_table, MAX_LISTED_NAMES)
        blocks.append(f"In the layer, but not matched to the fare data: {names}.")
    return [Section("Stations left out", blocks)] if blocks else []


def _build_method_sections(matching: Matching) -> list[Section]:
    matched = matching.names[matching.names["match"].notna()]
    if matched.empty:
        return []
    counts = pd.Series(matching.method_counts)
    riders = matched.groupby("method")["riders"].sum()
    summary = {
        "Rule": counts.index,
        "Meaning": [METHOD_DESCRIPTIONS.get(method, "") for method in counts.index],
        "Names": counts.to_numpy(),
        "Share of ridership": riders[counts.index].to_numpy() / (matching.names["riders"].sum() or 1),
    }
    caption = "A rule applies only where it pairs one name with one station."
    blocks: list[Block] = [Table(pd.DataFrame(summary), caption, {"Share of ridership": format_percent})]
    if len(inexact := matched[matched["method"] != EXACT]):
        pairs = inexact.reset_index().set_axis(["In the fare data", "In the layer", "Rule", "Riders"], axis=1)
        caption = f"{format_count(len(pairs), 'pair')} with different spellings, to check"
        blocks.append(Table(pairs, caption, folded=len(pairs) > MAX_UNFOLDED_ROWS))
    return [Section("How the names were matched", blocks)]
