"""Helpers for tests of the algorithms. They require the `qgis` fixture."""

import os
import subprocess
from pathlib import Path

import pandas as pd
from qgis.core import (
    QgsFeature,
    QgsField,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingFeedback,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QMetaType

from tapatlas.processing.layers import to_frame
from tapatlas.tools.headless import ROOT


class LoggingFeedback(QgsProcessingFeedback):
    """Records the log, and cancels once progress reaches `cancel_at` percent."""

    def __init__(self, cancel_at=None):
        super().__init__()
        if cancel_at is not None:
            self.progressChanged.connect(lambda percent: percent >= cancel_at and self.cancel())

    @property
    def text(self):
        return self.textLog()


def run_algorithm(algorithm, feedback=None, **parameters):
    """`processing.run`, with paths allowed as values."""
    import processing

    values = {name: str(value) if isinstance(value, Path) else value for name, value in parameters.items()}
    return processing.run(f"tapatlas:{algorithm}", values, feedback=feedback)


def create_memory_layer(frame, crs="EPSG:4326"):
    """Points if the frame has `lon` and `lat` (x and y in `crs`), and otherwise a table."""
    has_points = "lon" in frame and "lat" in frame
    layer = QgsVectorLayer(f"Point?crs={crs}" if has_points else "None", "input", "memory")
    table = frame.drop(columns=["lon", "lat"]) if has_points else frame
    type_names = {"b": "Bool", "i": "LongLong", "f": "Double", "M": "QDate"}
    layer.dataProvider().addAttributes(
        [
            QgsField(name, getattr(QMetaType.Type, type_names.get(table[name].dtype.kind, "QString")))
            for name in table
        ]
    )
    layer.updateFields()
    features = []
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    for index, row in enumerate(rows):
        feature = QgsFeature(layer.fields())
        feature.setAttributes(
            [QDate(cell.date()) if isinstance(cell, pd.Timestamp) else cell for cell in row]
        )
        if has_points and pd.notna(frame["lon"].iloc[index]):
            point = QgsPointXY(frame["lon"].iloc[index], frame["lat"].iloc[index])
            feature.setGeometry(QgsGeometry.fromPointXY(point))
        features.append(feature)
    assert layer.dataProvider().addFeatures(features)[0]
    return layer


def load_layer(output):
    layer = output if isinstance(output, QgsVectorLayer) else QgsVectorLayer(str(output))
    assert layer.isValid()
    return layer


def load_frame(output):
    layer = load_layer(output)
    return to_frame([feature.attributes() for feature in layer.getFeatures()], list(layer.fields()))


def get_legend_labels(output):
    layer = load_layer(output)
    return [item.label() for item in layer.renderer().legendSymbolItems() if item.ruleKey()]


def create_profile(directory, link=True):
    """Create a QGIS profile in `directory` with the plugin enabled, and return its plugins directory."""
    profile = Path(directory, "profiles", "default")
    plugins = profile / "python" / "plugins"
    plugins.mkdir(parents=True)
    (profile / "QGIS").mkdir()
    (profile / "QGIS" / "QGIS3.ini").write_text(
        "[PythonPlugins]\ntapatlas=true\nprocessing=true\n[fonts]\ndownloadMissingFonts=false\n"
    )
    if link:
        (plugins / "tapatlas").symlink_to(ROOT)
    return plugins


def run_qgis_process(profile_directory, algorithm, **parameters):
    """Run an algorithm id, or a model file, in a real `qgis_process`."""
    arguments = [
        f"--{name}={item}"
        for name, value in parameters.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    return subprocess.run(
        ["qgis_process", "run", str(algorithm), *arguments],
        env={**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(profile_directory)},
        cwd=profile_directory,
        capture_output=True,
        text=True,
    )
