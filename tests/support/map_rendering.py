"""Styled layers of simulated networks, and their rendering. Use the `qgis` fixture with these."""

import numpy as np
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsPointXY,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QImage

from tapatlas.core.legend import BLUE, NO_DATA, OUTLIER, create_cluster_categories
from tapatlas.processing.styled_output import StyledOutput
from tapatlas.processing.styles import captions, renderers
from tapatlas.tests.support.qgis_helpers import create_memory_layer

COLUMNS = ["size", "cluster", "status"]


def create_styled_layer(network, outlier_rows=(), no_data_rows=()):
    """One blue type, sized and labelled as station types are."""
    frame = network.assign(cluster=1, status="core").astype({"cluster": "Int64"})
    frame.loc[list(outlier_rows), ["cluster", "status"]] = [None, OUTLIER]
    frame.loc[list(no_data_rows), COLUMNS] = [np.nan, None, NO_DATA]
    legend = create_cluster_categories(frame["cluster"].dropna(), frame["status"], {1: ("Homes", BLUE)})
    style = renderers.combine_styles(
        renderers.create_categorized_style("cluster", legend, "status", "size", "Riders"),
        captions.create_ranked_label_style("name"),
    )
    layer = create_memory_layer(frame)
    StyledOutput("", style, COLUMNS).apply(layer)
    return layer


def render_layers(layers, lonlat, mm_per_km, crs="EPSG:32632"):
    """Return the RGB pixels of a map at 5 pixels per mm, and the texts of its labels."""
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(QgsCoordinateReferenceSystem(crs))
    settings.setOutputSize(QSize(1000, 800))
    settings.setOutputDpi(127)
    transform = QgsCoordinateTransform(
        layers[0].crs(), settings.destinationCrs(), settings.transformContext()
    )
    width = 200_000 / mm_per_km / (np.cos(np.radians(lonlat[1])) if crs == "EPSG:3857" else 1)
    settings.setExtent(
        QgsRectangle.fromCenterAndSize(transform.transform(QgsPointXY(*lonlat)), width, 0.8 * width)
    )
    settings.setExpressionContext(
        QgsExpressionContext([QgsExpressionContextUtils.mapSettingsScope(settings)])
    )
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return to_pixels(job.renderedImage()), get_label_texts(job.takeLabelingResults())


def get_label_texts(labeling_results):
    return [
        label.labelText for label in labeling_results.allLabels() if label.labelText and not label.isUnplaced
    ]


def to_pixels(image):
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    data = image.constBits().asstring(image.sizeInBytes())
    return np.frombuffer(data, np.uint8).reshape(image.height(), image.width(), 4)[..., :3]


def count_pixels(pixels, color):
    return int((pixels == list(bytes.fromhex(color[1:]))).all(axis=2).sum())
