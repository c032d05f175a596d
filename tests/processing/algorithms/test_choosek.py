import numpy as np
import pandas as pd
import pytest
from qgis.core import QgsProcessingException

from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.counts import simulate_flows
from tapatlas.core.simulation.days import make_calendar
from tapatlas.core.stations.cluster_count import choose_n_clusters
from tapatlas.core.stations.station_types import find_station_types
from tapatlas.tests.support.qgis_helpers import (
    LoggingFeedback,
    create_memory_layer,
    load_frame,
    run_algorithm,
)

pytestmark = pytest.mark.usefixtures("qgis")


def simulate_network(**options):
    city = make_city(stations=30, **options)
    return city.stations, simulate_flows(city, make_calendar(city, days=7))


@pytest.fixture(scope="module")
def four_types():
    return simulate_network(types=4)


def run_choosek(flows, feedback=None, **options):
    options = {"METHODS": [1], "MOST_CLUSTERS": 5} | options
    return load_frame(
        run_algorithm(
            "choosek", feedback, FLOWS=create_memory_layer(flows), OUTPUT="TEMPORARY_OUTPUT", **options
        )["OUTPUT"]
    )


def test_choosek_scores_every_method(four_types, tmp_path):
    rows = run_choosek(four_types[1], METHODS=list(range(6)), REPORT=tmp_path / "report.html")
    assert rows["method"].nunique() == 6
    assert set(rows.query("advised == 1")["k"]) == {4}
    kmeans = rows.query("method == 'K-means'").set_index("k")
    assert list(kmeans.columns[kmeans.loc[4].isna()]) == ["bic", "icl"]
    assert "silhouette" in kmeans.loc[kmeans["silhouette"].idxmax(), "best_by"]
    assert len(kmeans.loc[4, "widths"].split(", ")) == 4
    assert "Use 4 station types" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", [{"types": 2}, {"types": 5, "variation": 3}, {"types": 3, "special": 2}])
def test_choosek_matches_find_station_types(options):
    stations, flows = simulate_network(**options)
    result = choose_n_clusters(flows, stations, "station", methods=["ward"], max_clusters=2)
    assert result.n_clusters == len(find_station_types(stations, flows, "station").model.types)
    assert result.table["advised"].sum() == 1


def test_choosek_ignores_row_order(four_types):
    flows = four_types[1]
    pd.testing.assert_frame_equal(
        run_choosek(flows.sample(frac=1, random_state=0), METHODS=[0]), run_choosek(flows, METHODS=[0])
    )


@pytest.mark.parametrize("profile", [0, 2])
def test_choosek_lists_excluded_station(four_types, profile, tmp_path):
    flows, feedback = four_types[1].copy(), LoggingFeedback()
    silent = flows["station"].iloc[0]
    flows.loc[flows["station"] == silent, ["entries", "exits"]] = 0
    rows = run_choosek(flows, feedback, PROFILE=profile, REPORT=tmp_path / "report.html")
    assert np.isfinite(rows[["silhouette", "dunn", "apn", "fom", "gap"]]).all(axis=None)
    assert "29 stations compared" in feedback.text
    assert silent in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_choosek_limits_clusters_to_layer(four_types):
    stations, flows = four_types
    assert list(run_choosek(flows, STATIONS=create_memory_layer(stations.head(5)), MOST_CLUSTERS=9)["k"]) == [
        2,
        3,
        4,
    ]
    with pytest.raises(QgsProcessingException, match="there are 3"):
        run_choosek(flows, STATIONS=create_memory_layer(stations.head(3)))


def test_choosek_rejects_missing_direction(four_types):
    with pytest.raises(QgsProcessingException, match="has no exits"):
        run_choosek(four_types[1].assign(exits=np.nan), PROFILE=2)
