"""The spatial tools on a layer of station types that draws each station more than once."""

import pandas as pd
import pytest

from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.counts import simulate_flows
from tapatlas.core.simulation.days import make_calendar
from tapatlas.tests.support.qgis_helpers import create_memory_layer, load_frame, run_algorithm

pytestmark = pytest.mark.usefixtures("qgis")


@pytest.mark.parametrize("suffix", [None, "gpkg", "shp"])
def test_platforms_of_a_typed_station_count_once(tmp_path, suffix):
    def output(name):
        return tmp_path / f"{name}.{suffix}" if suffix else "TEMPORARY_OUTPUT"

    city = make_city(30, 3, special=1)
    flows = create_memory_layer(simulate_flows(city, make_calendar(city, 7)))
    stations = city.stations[["station", "lon", "lat"]].assign(type="metro")
    platforms = create_memory_layer(pd.concat([stations, stations.assign(lon=stations["lon"] + 0.0003)]))
    typed = run_algorithm("clusterstations", STATIONS=platforms, FLOWS=flows, OUTPUT=output("typed"))[
        "OUTPUT"
    ]
    described = run_algorithm("catchments", STATIONS=typed, POINTS=platforms, OUTPUT=output("described"))[
        "OUTPUT"
    ]
    with_a_type = load_frame(typed).dropna(subset="cluster")["station"].nunique()
    assert with_a_type < len(stations)
    for layer, field in ((typed, "cluster"), (described, "cluster"), (typed, "type_2")):
        joins = load_frame(
            run_algorithm("joincounts", INPUT=layer, FIELD=field, OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"]
        )
        assert joins["places"].sum() == with_a_type
