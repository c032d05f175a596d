"""Builds a project with a styled map from stations and counts, for the sample project and the demo."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)

from ...core.exceptions import InputError
from ...processing.translation import tr
from .basemap import WEB_MERCATOR
from .layout_maps import compute_map_extent
from .metro_lines import add_line_layer, open_line_layer

TYPES_FILE = "station_types.gpkg"
PROFILES_FILE = "type_profiles.gpkg"
REPORT_FILE = "report.html"


def run_station_types_workflow(
    inputs: Mapping[str, str | None], output_directory: Path, feedback: QgsProcessingFeedback
) -> None:
    """Run `typesfromcounts` into `output_directory`. It uses no project, so any thread may call it."""
    outputs = {"station_types": TYPES_FILE, "type_profiles": PROFILES_FILE, "report": REPORT_FILE}
    parameters = {
        **inputs,
        **{name: str(output_directory / file_name) for name, file_name in outputs.items()},
    }
    model = QgsApplication.processingRegistry().algorithmById("tapatlas:typesfromcounts")
    context = QgsProcessingContext()
    try:
        is_valid, error_message = model.checkParameterValues(parameters, context)
        if not is_valid:
            raise InputError(error_message)
        model.run(parameters, context, feedback, {}, False)
    except QgsProcessingException as error:
        raise InputError(str(error)) from None


def populate_project(
    project: QgsProject, output_directory: Path, title: str, lines_path: Path | None, credit: str
) -> QgsVectorLayer:
    """Add the results in `output_directory` to an empty project, and return the station types layer."""
    project.setTitle(title)
    project.setCrs(QgsCoordinateReferenceSystem(WEB_MERCATOR), True)
    types_layer = QgsVectorLayer(str(output_directory / TYPES_FILE), tr("Station types"))
    metadata = types_layer.metadata()
    metadata.setRights([credit] if credit else [])
    types_layer.setMetadata(metadata)
    for layer in (types_layer, QgsVectorLayer(str(output_directory / PROFILES_FILE), tr("Type profiles"))):
        project.addMapLayer(layer, False)
        project.layerTreeRoot().addLayer(layer)
    if lines_path:
        add_line_layer(project, open_line_layer(lines_path))
    project.viewSettings().setDefaultViewExtent(compute_map_extent(types_layer))
    return types_layer
