"""Layer styles for visit types and similar stations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...core.legend import Category
from ..translation import tr
from . import captions, renderers

if TYPE_CHECKING:
    from ..styled_output import Style

NEAREST_LABEL_COUNT = 5
FIELD_ALIASES = {
    "cards": "Cards seen",
    "mean_visit": "Mean visits here",
    "mean_total": "Mean visits to all stations",
    "one_off": "Share of one-off visitors",
    "silhouette": "Silhouette",
    "stability": "Stability",
    "rank": "Rank by likeness",
    "distance": "Distance from the chosen station",
    "likeness": "Likeness",
}


def create_visit_type_style(legend: Sequence[Category], name_field: str) -> Style:
    """Colour by type and size by cards, with the busiest stations labelled."""
    return renderers.combine_styles(
        renderers.create_categorized_style(
            "cluster", legend, fallback_column="status", size="cards", size_label=tr(FIELD_ALIASES["cards"])
        ),
        captions.create_field_alias_style(FIELD_ALIASES),
        captions.create_map_tip_style(name_field, ["type", "cards"]),
        captions.create_ranked_label_style(name_field),
    )


def create_similarity_style(legend: Sequence[Category], name_field: str) -> Style:
    """Colour by `likeness`, and label the query station and its nearest neighbours."""
    return renderers.combine_styles(
        renderers.create_categorized_style("likeness", legend),
        captions.create_field_alias_style(FIELD_ALIASES),
        captions.create_map_tip_style(name_field, ["likeness", "rank"]),
        captions.create_label_style(name_field, "rank", f"<= {NEAREST_LABEL_COUNT}"),
    )
