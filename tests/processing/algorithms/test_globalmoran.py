import pytest

from tapatlas.tests.support.spatial_algorithms import VALUES, create_layer, run_to_frame

pytestmark = pytest.mark.usefixtures("qgis")


@pytest.mark.parametrize(("read_as", "row_count"), [(0, 2), (1, 1)])
def test_globalmoran_passes_read_as(read_as, row_count):
    table = run_to_frame(
        "globalmoran", INPUT=create_layer(zone=1 + (VALUES > 4)), FIELDS=["zone"], READ_AS=read_as
    )
    assert len(table) == row_count


def test_globalmoran_reports_a_trend(tmp_path):
    table = run_to_frame(
        "globalmoran", INPUT=create_layer(v=VALUES), FIELDS=["v"], REPORT=tmp_path / "report.html"
    )
    assert table["pattern"].tolist() == ["clustered"]
    assert "more alike than chance" in (tmp_path / "report.html").read_text(encoding="utf-8")
