"""The report of join counts."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.figure import Figure

from ..legend import BLUE, GREY, TEXT_COLOR
from ..spatial.join_counts import JoinCountsResult
from ..spatial.permutation_test import CLUSTERED, DISPERSED
from ..utils.formatting import format_count, format_quoted_list, truncate_text
from .charts import render_chart, render_heatmap
from .document import Chart, Report, Section, Table
from .maps import MAX_VECTOR_MARKERS
from .spatial import build_sample_section, build_test_table, describe_permutation_test

MAX_MAPS = 16
MAPS_PER_ROW = 4


def build_join_counts_report(result: JoinCountsResult) -> Report:
    method = (
        "A join is a pair of neighbours of the same type (Cliff and Ord 1981). A pair in which only one "
        "counts the other as a neighbour is half a join. Chance is the same types, permuted over the "
        "locations."
    )
    return Report(
        "Do the types cluster in space?",
        _describe_findings(result),
        [
            Section("Neighbours of the same type", [_build_table(result)]),
            Section("Where each type is", [_render_type_maps(result)]),
            Section("Which types lie side by side", [_render_ratio_heatmap(result)]),
        ],
        [
            build_sample_section(result.sample),
            Section("Method", [method, describe_permutation_test(result.permutations, result.significance)]),
        ],
    )


def _describe_findings(result: JoinCountsResult) -> list[str]:
    table = result.table.sort_values("ratio", ascending=False)
    clustered = table[table["pattern"] == CLUSTERED]
    dispersed = table[table["pattern"] == DISPERSED]
    sentences = []
    if len(clustered):
        strongest = clustered.iloc[0]
        verb = "clusters" if len(clustered) == 1 else "cluster"
        sentences += [
            f"{len(clustered)} of {format_count(len(table), 'type')} {verb} in space: "
            f"{format_quoted_list(clustered['type'])}.",
            f"Locations of the type “{strongest['type']}” neighbour each other {strongest['ratio']:.1f} "
            "times as often as they would by chance.",
        ]
    if len(dispersed):
        sentences.append(f"More evenly spread than by chance: {format_quoted_list(dispersed['type'])}.")
    return sentences or ["No type clusters in space more than it could by chance."]


def _build_table(result: JoinCountsResult) -> Table:
    column_labels = [
        "Type",
        "Locations",
        "Joins",
        "By chance",
        "Times chance",
        "z",
        "p",
        "Adjusted p",
        "Pattern",
    ]
    displayed = result.table.set_axis(column_labels, axis=1)
    formats = {"Joins": ",.1f", "By chance": ",.1f", "Times chance": ".2f", "z": ".2f"}
    caption = "A small type has few joins, so only a strong pattern can show."
    return build_test_table(
        displayed, caption, formats, "Pattern", displayed["Pattern"].isin([CLUSTERED, DISPERSED])
    )


def _render_type_maps(result: JoinCountsResult) -> Chart:
    x, y = result.sample.sites.planar_coordinates[result.sample.site_indices].T
    map_count = min(len(result.table), MAX_MAPS)
    column_count = min(map_count, MAPS_PER_ROW if map_count > 6 or map_count == 4 else 3)
    row_count = math.ceil(map_count / column_count)
    marker_area = float(np.clip(1500 / len(x), 1, 18))
    is_dense = len(x) * map_count > MAX_VECTOR_MARKERS

    def draw_figure(figure: Figure) -> None:
        for index, row in enumerate(result.table.head(map_count).itertuples()):
            axes = figure.add_subplot(row_count, column_count, index + 1)
            is_member = result.sample.values[:, index] > 0
            axes.scatter(
                x[~is_member], y[~is_member], marker_area / 2, GREY, linewidths=0, rasterized=is_dense
            )
            axes.scatter(
                x[is_member],
                y[is_member],
                marker_area,
                BLUE,
                edgecolors=TEXT_COLOR,
                linewidths=0.2,
                rasterized=is_dense,
            )
            axes.set_title(f"{truncate_text(row.type, 28)}\n{row.pattern}", size=8.5, y=1)
            axes.set_aspect("equal", adjustable="datalim")
            axes.set_axis_off()

    return render_chart(
        draw_figure, "Locations of the type are blue, and all others grey.", height=2.7 * row_count
    )


def _render_ratio_heatmap(result: JoinCountsResult) -> Chart:
    ratios = result.ratios.iloc[:MAX_MAPS, :MAX_MAPS]
    texts = ratios.map(lambda ratio: f"{ratio:.1f}" if np.isfinite(ratio) else "–")
    caption = (
        "How often two types are neighbours, as a multiple of chance. Colour marks at least twice or at most "
        "half as often. This describes the map, and is no test."
    )
    intensities = np.log2(ratios.clip(lower=0.25)) / 2
    return render_heatmap(texts, intensities, intensities.abs() >= 0.5, caption)
