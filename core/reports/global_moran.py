"""The report of global Moran's I."""

from __future__ import annotations

import math

import pandas as pd
from matplotlib.figure import Figure

from ..legend import BLUE, GREY
from ..spatial.global_moran import POSSIBLE_OVERLAP, GlobalMoranResult
from ..spatial.permutation_test import CLUSTERED, DISPERSED
from ..spatial.variables import standardize
from ..utils.formatting import format_count, format_quoted_list, truncate_text
from .charts import WIDTH_INCHES, render_chart
from .document import Block, Chart, Notice, Report, Section
from .spatial import (
    RATE_METHOD,
    build_coverage_notices,
    build_sample_section,
    build_test_table,
    describe_permutation_test,
    draw_moran_scatter,
)

MAX_PLOTS = 32
PLOTS_PER_ROW = 4
PLOTS_PER_CHART = 12  # cancellation is checked only between charts


def build_global_moran_report(result: GlobalMoranResult) -> Report:
    sample = result.variables[0].sample
    table = result.table.assign(field=[variable.get_title(sample.layer) for variable in result.variables])
    fields = [name for variable in result.variables for name in (variable.field, variable.base_field) if name]
    return Report(
        "Spatial autocorrelation",
        [
            *_describe_findings(table),
            *_build_overlap_notices(result, table),
            *build_coverage_notices(sample.layer, fields),
        ],
        [
            Section("Moran's I", _build_tables(result, table)),
            Section("Each location against its neighbours", _render_scatter_charts(result, table)),
        ],
        [build_sample_section(sample), Section("Method", _describe_method(result))],
    )


def _select_titles(table: pd.DataFrame, pattern: str) -> list[str]:
    return list(table[table["pattern"] == pattern].sort_values("moran_i", ascending=False)["field"])


def _describe_findings(table: pd.DataFrame) -> list[str]:
    clustered, dispersed = _select_titles(table, CLUSTERED), _select_titles(table, DISPERSED)
    sentences = []
    if clustered:
        count_clause = f" in {len(clustered)} of the {len(table)} variables" if len(table) > 1 else ""
        sentences.append(
            f"Neighbours are more alike than chance would make them{count_clause}: "
            f"{format_quoted_list(clustered, 5)}."
        )
    if dispersed:
        sentences.append(f"Neighbours differ more than by chance in {format_quoted_list(dispersed)}.")
    qualifier = (
        ", beyond what overlapping catchments could give" if _select_titles(table, POSSIBLE_OVERLAP) else ""
    )
    return sentences or [
        f"No clear spatial pattern was found in {format_quoted_list(table['field'], 4)}{qualifier}."
    ]


def _build_overlap_notices(result: GlobalMoranResult, table: pd.DataFrame) -> list[Notice]:
    if not result.overlap_radius:
        return []
    unconfirmed = _select_titles(table, POSSIBLE_OVERLAP)
    sentences = [
        "Catchments that overlap count the same points, which makes neighbours alike by construction.",
        "A catchment field is therefore called clustered only if it also is among catchments that do not "
        "overlap.",
    ]
    if unconfirmed:
        sentences.append(f"That could not be shown for {format_quoted_list(unconfirmed)}.")
    sentences.append("To remove the overlap, split the catchments between stations.")
    return [Notice(" ".join(sentences))]


def _build_tables(result: GlobalMoranResult, table: pd.DataFrame) -> list[Block]:
    column_labels = {
        "field": "Variable",
        "moran_i": "Moran's I",
        "z": "z",
        "p": "p",
        "p_adjusted": "Adjusted p",
    }
    if result.overlap_radius:
        column_labels |= {"apart_i": "I without overlap", "apart_p": "Its adjusted p"}
    column_labels |= {"places": "Locations", "pattern": "Pattern"}
    displayed = table[list(column_labels)].rename(columns=column_labels)
    has_pattern = displayed["Pattern"].isin([CLUSTERED, DISPERSED])
    formats = {"Moran's I": ".3f", "I without overlap": ".3f", "z": ".2f"}
    caption = (
        "Moran's I is near 0 without a pattern, rises towards 1 as neighbours grow alike, and is negative "
        "where they differ."
    )
    blocks: list[Block] = [build_test_table(displayed, caption, formats, "Pattern", has_pattern)]
    if result.constant_variables:
        blocks.append(
            "Not tested, because they are the same everywhere: "
            f"{format_quoted_list(result.constant_variables, 30)}."
        )
    return blocks


def _render_scatter_charts(result: GlobalMoranResult, table: pd.DataFrame) -> list[Chart]:
    displayed = table.head(MAX_PLOTS)
    caption = "The slope of each line is Moran's I. Blue marks a clear pattern."
    if len(displayed) < len(table):
        caption += f" Only the first {len(displayed)} of {format_count(len(table), 'variable')} are plotted."
    starts = range(0, len(displayed), PLOTS_PER_CHART)
    return [
        _render_scatter_grid(result, displayed.iloc[start : start + PLOTS_PER_CHART], caption)
        for start in starts
    ]


def _render_scatter_grid(result: GlobalMoranResult, table: pd.DataFrame, caption: str) -> Chart:
    column_count = min(len(table), PLOTS_PER_ROW)
    row_count = math.ceil(len(table) / column_count)

    def draw_figure(figure: Figure) -> None:
        for index, row in enumerate(table.itertuples()):
            axes = figure.add_subplot(row_count, column_count, index + 1)
            variable = result.variables[row.Index]
            scores = standardize(variable.sample.values[:, 0])
            color = BLUE if row.pattern in (CLUSTERED, DISPERSED) else GREY
            draw_moran_scatter(axes, scores, variable.sample.weights.row_standardized @ scores, color)
            axes.set_title(f"{truncate_text(row.field, 24)}\nI = {row.moran_i:.2f}", size=8.5, y=1)
        figure.supxlabel("Value at the location, in standard deviations from the mean", size=9)
        figure.supylabel("Mean of its neighbours", size=9)

    return render_chart(
        draw_figure, caption, height=0.9 + 2.0 * row_count, width=min(WIDTH_INCHES, 1.4 + 3 * column_count)
    )


def _describe_method(result: GlobalMoranResult) -> list[Block]:
    blocks: list[Block] = [
        "Moran's I (Moran 1950) with row-standardised weights; z is from its variance under randomisation. "
        "Each variable uses the locations at which it is known.",
        describe_permutation_test(result.permutations, result.significance),
    ]
    if any(variable.base_field for variable in result.variables):
        blocks.append(RATE_METHOD)
    if any(variable.type_name for variable in result.variables):
        blocks.append("A field of types is tested as membership of each type, never by its numbers.")
    if result.overlap_radius:
        blocks.append(
            f"The test without overlap thins the locations to {2 * result.overlap_radius:,g} m apart, "
            "and takes the six nearest of those as neighbours. With fewer locations it finds less."
        )
    return blocks
