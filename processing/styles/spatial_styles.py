"""The styles of the output layers of the spatial tools."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from qgis.core import QgsVectorLayer

from . import captions, renderers

if TYPE_CHECKING:
    from ...core.spatial.catchments import CatchmentsResult
    from ...core.spatial.local_moran import LocalMoranResult
    from ...core.spatial.regression import RegressionResult
    from ...core.spatial.sites import Sites
    from ..styled_output import Style

OUTLINE_OPACITY = 0.7
FIELD_ALIASES = {
    "field": "Variable",
    "moran_i": "Moran's I",
    "p_adjusted": "Adjusted p",
    "pattern": "Pattern",
    "expected": "Expected by chance",
    "places": "Locations",
    "apart_i": "Moran's I without overlap",
    "apart_p": "Adjusted p without overlap",
    "joins": "Joins within the type",
    "ratio": "Times chance",
    "local_i": "Local Moran's I",
    "class": "Class",
    "neighbors": "Neighbours",
    "predicted": "Predicted",
    "residual": "Residual",
    "std_resid": "Residual in standard deviations",
    "fit": "Fit",
    "likeliest": "Likeliest type",
    "model": "Model",
    "term": "Term",
    "estimate": "Coefficient",
    "std_error": "Standard error",
    "per_sd": "Effect of one standard deviation",
    "per_sd_se": "Its standard error",
    "total": "Coefficient with spillover",
    "vif": "Variance inflation",
}


def create_table_style() -> Style:
    return captions.create_field_alias_style(FIELD_ALIASES)


def create_catchments_style(result: CatchmentsResult, style_source: QgsVectorLayer | None = None) -> Style:
    """Colour by `result.map_field`, unless `style_source` has more than a single symbol to pass on."""
    symbols = renderers.create_graduated_style(result.map_field, *result.build_legend())
    if (
        style_source is not None
        and style_source.renderer()
        and style_source.renderer().type() != "singleSymbol"
    ):
        symbols = renderers.create_inherited_style(style_source)
    return renderers.combine_styles(
        symbols,
        renderers.create_alias_style(result.labels),
        _create_metadata_style(result.sites, result.measure_fields, "c_note"),
    )


def create_outlines_style(result: CatchmentsResult) -> Style:
    return renderers.combine_styles(
        renderers.create_graduated_style(result.map_field, *result.build_legend(result.site_table)),
        renderers.create_alias_style(result.labels),
        lambda layer, _: layer.setOpacity(OUTLINE_OPACITY),
    )


def create_local_moran_style(result: LocalMoranResult) -> Style:
    return renderers.combine_styles(
        renderers.create_categorized_style("class", result.build_legend()),
        create_table_style(),
        _create_metadata_style(result.sample.sites, ["class", "local_i", "p_adjusted"]),
    )


def create_residuals_style(result: RegressionResult) -> Style:
    map_tip_fields = ["fit", "likeliest"] if result.is_categorical else ["fit", "predicted", "residual"]
    return renderers.combine_styles(
        renderers.create_categorized_style("fit", result.build_legend()),
        create_table_style(),
        _create_metadata_style(result.sample.sites, map_tip_fields),
    )


def _create_metadata_style(sites: Sites, columns: Sequence[str], note_field: str = "note") -> Style:
    """Add a map tip, and copy the input's field aliases and station key."""

    def copy_input_metadata(layer: QgsVectorLayer, names: Mapping[str, str]) -> None:
        output_names = {field: renderers.resolve_field_name(layer, field) for field in sites.layer.aliases}
        renderers.create_alias_style(sites.layer.aliases)(layer, output_names)
        if sites.layer.station_field:
            renderers.create_station_key_style(sites.layer.station_field)(layer, names)

    return renderers.combine_styles(
        copy_input_metadata, captions.create_map_tip_style(sites.name_field, columns, note_field)
    )
