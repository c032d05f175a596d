import pytest
from osgeo import gdal
from qgis.core import QgsReferencedRectangle

from tapatlas.core.exceptions import InputError
from tapatlas.ui.actions import basemap


def test_list_basemaps_credits_openstreetmap(qgis):
    assert basemap.list_basemaps()[0].credit == "© OpenStreetMap contributors"


def test_add_basemap_rejects_file_that_is_not_a_map(project, directory):
    with pytest.raises(InputError, match="“report” is not a map"):
        basemap.add_basemap(project, basemap.Basemap("report", str(directory / "report.html"), "gdal"), "")
    assert not project.mapLayers()


@pytest.mark.parametrize(("value", "expected"), [(30, True), (230, False)])
def test_is_background_dark_measures_visible_basemap(qgis, project, tmp_path, value, expected):
    path = str(tmp_path / "basemap.tif")
    raster = gdal.GetDriverByName("MEM").Create("", 8, 8, 3)
    raster.WriteRaster(0, 0, 8, 8, bytes([value]) * 192)
    gdal.Translate(path, raster, outputSRS="EPSG:3857", outputBounds=[0, 1000, 1000, 0])
    layer = basemap.add_basemap(project, basemap.Basemap("Basemap", path, "gdal"), "")
    extent = QgsReferencedRectangle(layer.extent(), layer.crs())
    assert basemap.is_background_dark(project, extent) is expected
    project.layerTreeRoot().findLayer(layer).setItemVisibilityChecked(False)
    assert not basemap.is_background_dark(project, extent)
