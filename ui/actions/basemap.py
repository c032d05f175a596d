"""Adds a basemap below the project's layers, and shows its attribution on the map."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsDataSourceUri,
    QgsHueSaturationFilter,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
    QgsRasterLayer,
    QgsReadWriteContext,
    QgsReferencedRectangle,
    QgsSettings,
)
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QEventLoop, QMetaObject, QSize, Qt, QTimer
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget
from qgis.PyQt.QtXml import QDomDocument

from ...core.exceptions import InputError
from ...processing.translation import tr
from ..widgets.controls import FormDialog
from .text_format import create_text_format

BASEMAP_PROPERTY = "tapatlas/basemap"
WEB_MERCATOR = "EPSG:3857"
OSM_HOST = "tile.openstreetmap.org"
OSM_CREDIT = "© OpenStreetMap contributors"
BASEMAP_LAYER_TYPES = (Qgis.LayerType.Raster, Qgis.LayerType.VectorTile)
PREVIEW_SIZE = QSize(128, 128)
PREVIEW_TIMEOUT_MS = 2000
MAX_DARK_LIGHTNESS = 0.4
# Evaluates to the attributions of the visible layers.
CREDITS_EXPRESSION = (
    "[% array_to_string(array_distinct(array_filter(array_foreach(@map_layers, "
    "try(array_to_string(layer_property(@element, 'attribution'), ' · '))), @element != '')), ' · ') %]"
)


@dataclass(frozen=True)
class Basemap:
    name: str
    source: str
    provider: str
    credit: str = ""


def create_xyz_basemap(name: str, url: str, settings: dict[str, str] | None = None) -> Basemap:
    uri = QgsDataSourceUri()
    for key, value in {"type": "xyz", "url": url, "zmax": "19", **(settings or {})}.items():
        uri.setParam(key, value)
    return Basemap(name, bytes(uri.encodedUri()).decode(), "wms", OSM_CREDIT if OSM_HOST in url else "")


def list_basemaps() -> list[Basemap]:
    """Return OpenStreetMap, followed by the user's XYZ connections."""
    basemaps = [create_xyz_basemap("OpenStreetMap", f"https://{OSM_HOST}/{{z}}/{{x}}/{{y}}.png")]
    settings = QgsSettings()
    settings.beginGroup("connections/xyz/items")
    for name in settings.childGroups():
        values = {key: settings.value(f"{name}/{key}") for key in ("url", "zmin", "zmax", "authcfg")}
        options = {key: str(value) for key, value in values.items() if value and str(value) != "-1"}
        if "url" in options and OSM_HOST not in options["url"]:
            basemaps.append(create_xyz_basemap(name, options.pop("url"), options))
    return basemaps


def add_basemap(project: QgsProject, basemap: Basemap, credit: str, grayscale: bool = True) -> QgsRasterLayer:
    """Add `basemap` as the bottom layer, and hide previous basemaps, which would cover it."""
    layer = QgsRasterLayer(basemap.source, basemap.name, basemap.provider)
    if not layer.isValid() or not layer.crs().isValid():
        text = tr("“{name}” is not a map that QGIS can place. Choose MBTiles, a GeoTIFF or the like.")
        raise InputError(text.format(name=basemap.name))
    metadata = layer.metadata()
    metadata.setRights([credit] if credit else metadata.rights())
    layer.setMetadata(metadata)
    layer.setCustomProperty(BASEMAP_PROPERTY, True)
    if grayscale:
        layer.hueSaturationFilter().setGrayscaleMode(QgsHueSaturationFilter.GrayscaleMode.GrayscaleLuminosity)
    for node in project.layerTreeRoot().findLayers():
        if node.layer() and node.layer().customProperty(BASEMAP_PROPERTY):
            node.setItemVisibilityChecked(False)
    project.addMapLayer(layer, False)
    project.layerTreeRoot().addLayer(layer).setExpanded(False)
    if not project.crs().isValid() or project.crs().isGeographic():  # a geographic CRS distorts the tiles
        project.setCrs(QgsCoordinateReferenceSystem(WEB_MERCATOR), True)
    return layer


def is_background_dark(project: QgsProject, extent: QgsReferencedRectangle) -> bool:
    """Whether the visible basemaps are dark in `extent`. One that is slow to load counts as light."""
    root = project.layerTreeRoot()
    visible_ids = {layer.id() for layer in root.checkedLayers()}
    settings = QgsMapSettings()
    settings.setLayers(
        [
            layer
            for layer in root.layerOrder()
            if layer.id() in visible_ids and layer.type() in BASEMAP_LAYER_TYPES
        ]
    )
    if not settings.layers():
        return False
    settings.setTransformContext(project.transformContext())
    settings.setDestinationCrs(extent.crs())
    settings.setOutputSize(PREVIEW_SIZE)
    settings.setExtent(extent)
    job = QgsMapRendererSequentialJob(settings)
    loop = QEventLoop()
    job.finished.connect(loop.quit)
    QTimer.singleShot(PREVIEW_TIMEOUT_MS, loop.quit)
    job.start()
    loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
    if job.isActive():
        job.cancel()
        return False
    mean_image = job.renderedImage().scaled(1, 1, transformMode=Qt.TransformationMode.SmoothTransformation)
    return bool(mean_image.pixelColor(0, 0).lightnessF() < MAX_DARK_LIGHTNESS)


def show_credits(project: QgsProject, window: QWidget) -> None:
    """Enable the copyright decoration, which is saved with the project and exported with the map."""
    is_enabled, _ = project.readBoolEntry("CopyrightLabel", "/Enabled")
    existing_text = project.readEntry("CopyrightLabel", "/Label")[0] if is_enabled else ""
    if CREDITS_EXPRESSION not in existing_text:
        project.writeEntry("CopyrightLabel", "/Label", f"{existing_text} {CREDITS_EXPRESSION}".strip())
    project.writeEntryBool("CopyrightLabel", "/Enabled", True)
    if not is_enabled:
        project.writeEntry("CopyrightLabel", "/Font", _serialize_credit_format())
    # The decoration has no Python API, and reads these entries only in its `projectRead` slot.
    for child in window.children():
        if child.metaObject().className() == "QgsDecorationCopyright":
            QMetaObject.invokeMethod(child, "projectRead")


def _serialize_credit_format() -> str:
    document = QDomDocument()
    document.appendChild(create_text_format(8, halo=True).writeXml(document, QgsReadWriteContext()))
    return str(document.toString())


class BasemapDialog(FormDialog):
    def __init__(self, parent: QWidget | None) -> None:
        basemaps = list_basemaps()
        source_combo_box = QComboBox()
        file_widget = QgsFileWidget()
        credit = QLineEdit()
        grayscale = QCheckBox(tr("In grey, so that the stations' colours stand out"))
        super().__init__(
            parent,
            tr("Put a basemap underneath"),
            tr("An online basemap is fetched from its server, which learns what area you look at."),
            {tr("Basemap"): source_combo_box, tr("File"): file_widget, tr("Credit"): credit, "": grayscale},
        )
        self.basemaps = basemaps
        self.source_combo_box = source_combo_box
        self.file_widget = file_widget
        self.credit_edit = credit
        self.grayscale_check_box = grayscale
        source_combo_box.addItems([*(basemap.name for basemap in basemaps), tr("A file of your own")])
        credit.setPlaceholderText(tr("As the basemap's publisher asks for it"))
        grayscale.setChecked(True)
        source_combo_box.currentIndexChanged.connect(self._update_controls)
        file_widget.fileChanged.connect(self._update_controls)
        self._update_controls()

    def get_basemap(self) -> Basemap:
        if self.source_combo_box.currentIndex() < len(self.basemaps):
            return self.basemaps[self.source_combo_box.currentIndex()]
        return Basemap(Path(self.file_widget.filePath()).stem, self.file_widget.filePath(), "gdal")

    def _update_controls(self) -> None:
        basemap = self.get_basemap()
        self.file_widget.setEnabled(basemap.provider == "gdal")
        self.credit_edit.setText(basemap.credit)
        self.credit_edit.setReadOnly(bool(basemap.credit))
        self.ok_button.setEnabled(bool(basemap.source))
