import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from qgis.core import QgsProcessingException, QgsProject

from tapatlas.tests.support.probe_algorithm import POINTS, run_probe, write_labels
from tapatlas.tests.support.qgis_helpers import load_frame, load_layer

pytestmark = pytest.mark.usefixtures("qgis")


def test_output_cannot_replace_input(tmp_path):
    first = run_probe(write_labels, OUTPUT=str(tmp_path / "first.gpkg"))["OUTPUT"]
    with pytest.raises(QgsProcessingException, match="would overwrite"):
        run_probe(write_labels, INPUT=first, OUTPUT=first)


@pytest.mark.parametrize(
    "stored, output",
    [
        ("in.shp", "in.dbf"),
        ("in.shp", "in.SHP"),
        ("in.gpkg", "in"),
        ("in.json.geojson", "in.json"),
    ],
)
def test_output_cannot_replace_input_under_other_name(tmp_path, stored, output):
    first = run_probe(write_labels, OUTPUT=str(tmp_path / stored))["OUTPUT"]
    with pytest.raises(QgsProcessingException, match="would overwrite"):
        run_probe(write_labels, INPUT=first, OUTPUT=str(tmp_path / output))


def test_output_cannot_replace_input_through_link(tmp_path):
    first = run_probe(write_labels, OUTPUT=tmp_path / "in.geojson")["OUTPUT"]
    (tmp_path / "link.html").symlink_to(first)
    with pytest.raises(QgsProcessingException, match=r"would overwrite in\.geojson, which holds “Input”"):
        run_probe(write_labels, INPUT=first, REPORT=tmp_path / "link.html")


def test_report_cannot_replace_part_of_input_shapefile(tmp_path):
    first = run_probe(write_labels, OUTPUT=tmp_path / "in.shp")["OUTPUT"]
    with pytest.raises(QgsProcessingException, match="would overwrite"):
        run_probe(write_labels, INPUT=first, REPORT=tmp_path / "in.prj")


@pytest.mark.parametrize("template", ["{}|layername=CITY", "ogr:dbname='{}' table=\"city\" (geom)"])
def test_output_table_cannot_replace_input_table(tmp_path, template):
    path = run_probe(write_labels, OUTPUT=tmp_path / "city.gpkg")["OUTPUT"]
    with pytest.raises(QgsProcessingException, match="would overwrite the table that holds “Input”"):
        run_probe(write_labels, INPUT=path, TABLE=template.format(path))


@pytest.mark.parametrize("other", ["x.gpkg", "X.GPKG", "x", "x.gpkg|layername=x"])
def test_outputs_cannot_share_destination(tmp_path, other):
    with pytest.raises(QgsProcessingException, match="holds “Output”"):
        run_probe(write_labels, OUTPUT=tmp_path / "x.gpkg", TABLE=tmp_path / other)
    assert not list(tmp_path.iterdir())


def test_output_cannot_replace_workbook_with_several_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as writer:
        for sheet in ("a", "b"):
            POINTS.to_excel(writer, sheet_name=sheet)
    with pytest.raises(QgsProcessingException, match="holds 2 tables or sheets"):
        run_probe(write_labels, TABLE=tmp_path / "book.xlsx")


@pytest.mark.parametrize("name", ["x.gpkg|layername=flows", "a%20b.shp", "a%20b.csv", "12:30 [1]'.gpkg"])
def test_output_path_accepts_special_characters(tmp_path, name):
    for _ in range(2):  # the second run replaces the first
        output = run_probe(write_labels, OUTPUT=tmp_path / name)["OUTPUT"]
        assert (tmp_path / name.partition("|")[0]).is_file()
    assert len(load_frame(output)) == 3


@pytest.mark.parametrize(
    "name, cause",
    [("x.csv|layername=flows", "is allowed only in file.gpkg"), ("a%20b/c.gpkg", "such as %20")],
)
def test_unsupported_output_path_names_cause(tmp_path, name, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        run_probe(write_labels, OUTPUT=tmp_path / name)


def test_output_cannot_replace_layer_in_edit_mode(tmp_path):
    layer = load_layer(run_probe(write_labels, OUTPUT=tmp_path / "x.gpkg")["OUTPUT"])
    QgsProject.instance().addMapLayer(layer)
    try:
        layer.startEditing()
        with pytest.raises(QgsProcessingException, match="is being edited"):
            run_probe(write_labels, OUTPUT=tmp_path / "x.gpkg")
    finally:
        layer.rollBack()
        QgsProject.instance().clear()


def test_input_without_table_name_protects_only_first_table(tmp_path):
    path = run_probe(write_labels, OUTPUT=tmp_path / "x.gpkg")["OUTPUT"]
    for _ in range(2):
        output = run_probe(write_labels, INPUT=path, OUTPUT=f"{path}|layername=types")["OUTPUT"]
    assert len(load_frame(output)) == 3


@pytest.mark.parametrize("name", ["OUTPUT", "TABLE"])
def test_output_cannot_replace_sqlite_file_with_attribute_table(tmp_path, name):
    path = run_probe(write_labels, **{name: tmp_path / "x.sqlite"})[name]
    run_probe(write_labels, **{name: path})
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE notes (text)")
    with pytest.raises(QgsProcessingException, match="holds 2 tables"):
        run_probe(write_labels, **{name: path})
