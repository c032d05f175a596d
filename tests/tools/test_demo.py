import json
import subprocess
import sys

from qgis.core import QgsProject
from qgis.PyQt.QtGui import QImage

from tapatlas.tests.support.qgis_helpers import get_legend_labels
from tapatlas.tools.headless import ROOT


def run_demo(directory, *options):
    command = [sys.executable, ROOT / "tools" / "demo.py", *options]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_demo_writes_map_report_and_relocatable_project(qgis, tmp_path):
    process = run_demo(tmp_path)
    assert process.returncode == 0, process.stderr
    directory = (tmp_path / "demo").rename(tmp_path / "moved")
    project = QgsProject()
    assert project.read(str(directory / "tapatlas.qgz"))
    assert all(layer.isValid() for layer in project.mapLayers().values())
    (layer,) = project.mapLayersByName("Station types")
    assert layer.featureCount() == 60 and get_legend_labels(layer)[0].startswith("Residential")
    assert "Residential" in (directory / "report.html").read_text(encoding="utf-8")

    image = QImage(str(directory / "map.png"))
    map_colors = {image.pixelColor(x, y).name() for x in range(60, 1050, 4) for y in range(160, 1000, 4)}
    assert {item.symbol().color().name() for item in layer.renderer().categories()} <= map_colors


def test_demo_reports_invalid_input_without_traceback(tmp_path):
    point = {"type": "Point", "coordinates": [8, 50]}
    feature = {"type": "Feature", "properties": {"name": "A"}, "geometry": point}
    (tmp_path / "stations.geojson").write_text(json.dumps(feature))
    (tmp_path / "empty.csv").write_text("station,date,hour,entries\n")
    process = run_demo(tmp_path, "--stations", "stations.geojson", "--counts", "empty.csv")
    assert process.returncode == 1
    assert "empty.csv" in process.stderr and "Traceback" not in process.stderr
