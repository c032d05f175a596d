"""Where each output of a run goes, and the check that none of them would destroy data."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsDataSourceUri,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ..core.exceptions import InputError
from ..core.files import check_writable, list_dataset_files
from ..core.records.readers.paths import list_files, may_be_table
from .fare_tables import parse_paths, requires_qgis_reader
from .geopackage_tables import STYLE_TABLE, list_tables

TEMPORARY_OUTPUT = "TEMPORARY_OUTPUT"
# Formats that can hold several tables, but are written as a whole.
MULTI_TABLE_SUFFIXES = (".xlsx", ".ods", ".sqlite")
FILE_PROVIDERS = ("ogr", "delimitedtext")
MODEL_SCOPE = "algorithm_inputs"  # the expression scope that a model gives each of its steps


@dataclass(frozen=True)
class Location:
    """A file, a table in a file, or a table on a database server."""

    label: str = field(compare=False)
    path: Path | None = None
    table: str = ""  # empty for the whole file

    def overlaps(self, other: Location) -> bool:
        if self.path is None or other.path is None:
            return self.path is other.path and bool(self.table) and self.table == other.table
        if self.table and other.table and self.table.lower() != other.table.lower():
            return False
        return not _identify_files(self.path).isdisjoint(_identify_files(other.path))


@dataclass(frozen=True)
class Destination:
    """An output parameter's value, resolved."""

    name: str
    value: Any
    location: Location
    is_layer: bool = False
    is_memory: bool = False
    is_external: bool = False  # a database table or an append, which only QGIS can write
    names_table: bool = False  # false if the table's name is only that of the file

    @property
    def path(self) -> Path:
        if self.location.path is None:
            raise ValueError(f"The output {self.name} is not a file.")
        return self.location.path


def get_destination_text(value: Any, context: QgsProcessingContext) -> str:
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    return str(value) if value else ""


def resolve_destinations(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> dict[str, Destination]:
    """Return the destination of each requested output, by parameter name."""
    destinations = {}
    for definition in algorithm.destinationParameterDefinitions():
        name = definition.name()
        value = parameters.get(name)
        text = get_destination_text(value, context)
        if not text:
            continue
        if definition.type() == "sink":
            destinations[name] = resolve_layer_destination(name, definition.description(), value, text)
        else:
            path = Path(algorithm.parameterAsFileOutput(parameters, name, context)).expanduser().resolve()
            destinations[name] = Destination(name, str(path), Location(definition.description(), path))
    return destinations


def resolve_layer_destination(name: str, label: str, value: Any, text: str) -> Destination:
    if text == TEMPORARY_OUTPUT or text.startswith("memory:"):
        return Destination(name, value, Location(label), is_layer=True, is_memory=True)
    if isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping():
        location = Location(label, table=f"append to {text}")  # replaces nothing, so it overlaps no input
        return Destination(name, value, location, is_layer=True, is_external=True)
    provider_match = re.fullmatch(r"(\w{3,}):(?://)?(.*)", text, re.DOTALL)
    provider, address = provider_match.groups() if provider_match else ("", text)
    uri = QgsDataSourceUri(address)
    if provider not in ("", "ogr", "spatialite"):
        return Destination(name, value, _locate_server_table(label, uri), is_layer=True, is_external=True)
    if provider and uri.database():
        file_name, table = uri.database(), uri.table()
    else:
        file_name, _, table = address.partition("|layername=")
    path = _add_default_suffix(Path(file_name).expanduser()).resolve()
    is_geopackage = path.suffix.lower() == ".gpkg"
    if provider and not is_geopackage:
        return Destination(name, value, Location(label, path, table), is_layer=True, is_external=True)
    if "|" in f"{path}{table}" or (table and not is_geopackage):
        raise InputError(
            f"“{label}” cannot be saved to {text}. A “|” is allowed only in file.gpkg|layername=table."
        )
    if is_geopackage and re.search(r"%[0-9A-Fa-f]{2}", str(path)):
        raise InputError(
            f"“{label}” cannot be saved to {path}: QGIS cannot open a GeoPackage whose path has a code such "
            "as %20. Choose a path without “%”."
        )
    location = Location(label, path, (table or path.stem) if is_geopackage else "")
    if location.table.lower() == STYLE_TABLE:
        raise InputError(f"“{label}” cannot be called {STYLE_TABLE}, which is the table of QGIS's styles.")
    return Destination(name, value, location, is_layer=True, names_table=bool(table))


def list_input_locations(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[Location]:
    """Return what the run reads and, if it is a step of a model, what the model reads."""
    locations = list(_iter_model_inputs(context))
    for definition in algorithm.parameterDefinitions():
        if parameters.get(definition.name()) is not None:
            locations[:0] = _iter_parameter_inputs(algorithm, definition, parameters, context)
    return locations


def check_destinations(destinations: Sequence[Destination], inputs: Sequence[Location]) -> None:
    """Raise `InputError` if an output would replace an input, another output, or an unrelated table."""
    for index, destination in enumerate(destinations):
        location = destination.location
        # Naming a file that holds an input is refused even where a table could be added to it.
        claimed = location if destination.names_table or not location.path else Location("", location.path)
        conflicts = [other for other in inputs if claimed.overlaps(other)]
        conflicts += [other.location for other in destinations[:index] if location.overlaps(other.location)]
        if conflicts:
            raise InputError(_describe_conflict(destination, conflicts[0]))
        if location.path is None:
            continue
        check_writable(location.path)
        if location.path.suffix.lower() in MULTI_TABLE_SUFFIXES and not destination.is_external:
            tables = list_tables(location.path)
            if len(tables) > 1:
                raise InputError(
                    f"“{location.label}” would overwrite {location.path.name}, which holds {len(tables)} "
                    "tables or sheets. Choose another file."
                )


def unwrap_sources(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return `parameters` with each "selected features only" wrapper replaced by its layer."""
    return {name: _unwrap_source(value) for name, value in parameters.items()}


def _unwrap_source(value: Any) -> Any:
    return value.source if isinstance(value, QgsProcessingFeatureSourceDefinition) else value


def find_project_layers(location: Location, context: QgsProcessingContext) -> list[QgsVectorLayer]:
    """Return the project's vector layers that show the file or table at `location`."""
    project = context.project()
    if project is None or location.path is None:
        return []
    return [
        layer
        for layer in project.mapLayers().values()
        if layer.providerType() in FILE_PROVIDERS and _is_layer_at(layer, location)
    ]


def check_not_edited(destination: Destination, context: QgsProcessingContext) -> None:
    """Pending edits refer to feature ids, so they would be saved onto other features of the new output."""
    if destination.is_external:
        return
    for layer in find_project_layers(destination.location, context):
        if layer.isEditable():
            raise InputError(
                f"“{destination.location.label}” would replace the layer “{layer.name()}”, which is being "
                "edited. Switch editing off first, or choose another file."
            )


def _is_layer_at(layer: QgsVectorLayer, location: Location) -> bool:
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    # Names are compared first, because the layer's file can be on a slow or disconnected drive.
    if not path or not location.path or Path(path).stem.casefold() != location.path.stem.casefold():
        return False
    return any(map(location.overlaps, _iter_uri_inputs("", layer.providerType(), layer.source())))


def get_layer_path(layer: QgsMapLayer) -> Path | None:
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    return Path(path).resolve() if path else None


def _describe_conflict(destination: Destination, other: Location) -> str:
    location = destination.location
    start = f"“{location.label}” would overwrite"
    if location.path is None or destination.names_table:
        return f"{start} the table that holds “{other.label}”. Choose another table name."
    hint = "Choose another file"
    if destination.is_layer:
        hint += ", or use “Save to GeoPackage…” to add a table"
    return f"{start} {location.path.name}, which holds “{other.label}”. {hint}."


def _iter_parameter_inputs(
    algorithm: QgsProcessingAlgorithm,
    definition: QgsProcessingParameterDefinition,
    parameters: dict[str, Any],
    context: QgsProcessingContext,
) -> Iterator[Location]:
    name, label = definition.name(), definition.description()
    if definition.type() == "file":
        yield from _iter_path_inputs(label, algorithm.parameterAsFile(parameters, name, context))
    elif definition.type() == "multilayer":
        for path in algorithm.parameterAsFileList(parameters, name, context):
            yield from _iter_path_inputs(label, path)
    elif definition.type() == "source":
        paths = parse_paths(parameters[name])
        if paths and not any(map(requires_qgis_reader, paths)):  # QGIS would scan a large CSV to open it
            yield from _iter_path_inputs(label, parameters[name])
        elif layer := algorithm.parameterAsVectorLayer(unwrap_sources(parameters), name, context):
            yield from _iter_layer_inputs(label, layer)


def _iter_model_inputs(context: QgsProcessingContext) -> Iterator[Location]:
    """A user's own model has no hook before its first step, so each step protects the model's inputs."""
    expression_context = context.expressionContext()
    scope_index = expression_context.indexOfScope(MODEL_SCOPE)
    if scope_index < 0:
        return
    scope = expression_context.scope(scope_index)
    values = []
    for name in scope.variableNames():
        is_source = scope.hasVariable(f"{name}_minx")  # only a source has extent variables
        if is_source or not _is_directory_or_pattern(scope.variable(name)):
            values.append(scope.variable(name))
    steps = context.modelResult().childResults().values()
    outputs = [value for step in steps for value in step.outputs().values()]
    for step in steps:
        for name, value in step.inputs().items():
            if name in step.outputs() or value in outputs:
                continue
            if name.endswith("INPUT") or not _is_directory_or_pattern(value):
                values.append(value)
    for value in values:
        yield from _iter_value_inputs("an input of the model", _unwrap_source(value), context)


def _is_directory_or_pattern(value: Any) -> bool:
    """Unless it is given as a source, such a value is the outputs' directory, or text such as "." or "/"."""
    return not all(path.is_file() for path in parse_paths(value))


def _iter_value_inputs(label: str, value: Any, context: QgsProcessingContext) -> Iterator[Location]:
    """Locate a value of an unknown parameter type, without opening it."""
    if isinstance(value, QgsProperty):
        value = value.staticValue()
    if isinstance(value, str) and value:
        value = QgsProcessingUtils.mapLayerFromString(value, context, False) or value
    if isinstance(value, QgsMapLayer):
        yield from _iter_layer_inputs(label, value)
    elif isinstance(value, str) and ("|" in value or value.lower().endswith(".gpkg")):
        yield from _iter_uri_inputs(label, "ogr", value)
    else:
        yield from _iter_path_inputs(label, value)


def _iter_path_inputs(label: str, value: Any) -> Iterator[Location]:
    for path in parse_paths(value):
        with suppress(InputError):  # the reader reports an unusable input itself
            yield from (Location(label, file.resolve()) for file in filter(may_be_table, list_files(path)))


def _iter_uri_inputs(label: str, provider: str, uri: str) -> Iterator[Location]:
    parts = QgsProviderRegistry.instance().decodeUri(provider, uri)
    if not parts.get("path"):
        yield _locate_server_table(label, QgsDataSourceUri(uri))
        return
    path = Path(parts["path"]).resolve()
    if path.suffix.lower() == ".gpkg" and not parts.get("layerName"):
        layer_index = parts.get("layerId") or 0
        tables = list_tables(path)[layer_index : layer_index + 1]
        yield from (Location(label, path, table) for table in tables)
    else:
        yield Location(label, path, parts.get("layerName") or "")


def _iter_layer_inputs(label: str, layer: QgsMapLayer) -> Iterator[Location]:
    yield from _iter_uri_inputs(label, layer.providerType(), layer.source())
    for join in layer.vectorJoins() if isinstance(layer, QgsVectorLayer) else []:
        if join.joinLayer() is not None:
            yield from _iter_layer_inputs(label, join.joinLayer())


def _locate_server_table(label: str, uri: QgsDataSourceUri) -> Location:
    """The host is left out, because one server has several names."""
    parts = (uri.database() or uri.service(), uri.schema() or "public", uri.table())
    return Location(label, table=".".join(parts) if uri.table() else "")


def _add_default_suffix(path: Path) -> Path:
    """Return the file that GDAL would write. A name without the suffix of a format is a GeoPackage's."""
    if path.suffix.lower() in (".dbf", ".shp"):
        return path.with_suffix(".shp")
    is_known = path.suffix and QgsVectorFileWriter.driverForExtension(path.suffix)
    return path if is_known else path.with_name(f"{path.name}.gpkg")


def _identify_files(path: Path) -> set[object]:
    """Return a key for each file of a dataset that is the same under any link or letter case."""
    keys: set[object] = set()
    for file in list_dataset_files(path):
        try:
            status = file.stat()
        except OSError:
            keys.add(str(file).casefold())
        else:  # some network drives give every file the index 0
            keys.add((status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(file))
    return keys
