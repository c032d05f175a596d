import zipfile

import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from tapatlas.core.exceptions import InputError
from tapatlas.core.feedback import RecordingFeedback
from tapatlas.core.gtfs.modes import get_mode
from tapatlas.core.gtfs.network import build_mode_legend, import_gtfs
from tapatlas.core.records.readers import delimited

# A metro from Harbour by Central to Côte, an express that passes Central, and a bus along Long Road.
FEED = {
    "stops.txt": """stop_id,stop_name,stop_lat,stop_lon,location_type,parent_station
C,"Central, Main Hall",,,1,
C1,Central north,50.0002,8.0,0,C
C2,Central south,49.9998,8.0,,C
C1a,Front of the train,,,4,C1
007,Harbour,50.0,7.98,0,
7,Côte,50.0,8.02,0,
NA,côte,50.001,8.02,0,
L1,Long Road,50.010,8.02,0,
L2,Long Road,50.012,8.02,0,
L3,Long Road,50.0145,8.02,0,
X,Closed,50.1,8.1,1,
E,Stray entrance,50.2,8.2,2,
""",
    "routes.txt": "route_id,route_short_name,route_long_name,route_type\nm,10,,1\nx,2,,401\nb,,Road bus,3\n",
    "trips.txt": "route_id,trip_id\nm,out\nm,back\nx,fast\nb,bus\n",
    "stop_times.txt": """trip_id,stop_id,stop_sequence,pickup_type,drop_off_type
out,007,1,0,1
out,C1,2,,
out,7,10,1,0
back,7,1,,
back,C2,2,,
back,007,3,,
fast,007,1,,
fast,C1,2,1,1
fast,7,3,,
bus,NA,0,,
bus,L1,1,,
bus,L2,2,,
bus,L3,3,,
""",
}


def write_feed(directory, change=lambda name, text: text, inside="", encoding="utf-8"):
    with zipfile.ZipFile(path := directory / "feed.zip", "w") as archive:
        for name, text in FEED.items():
            if (changed := change(name, text)) is not None:
                archive.writestr(inside + name, changed.encode(encoding))
    return path


def replace_text(file, old, new):
    return lambda name, text: text.replace(old, new) if name == file else text


def rows(table, *columns):
    return sorted(table[list(columns)].fillna("").itertuples(index=False, name=None))


def assert_same(network, other):
    for name in ("stations", "links", "stops"):
        pd.testing.assert_frame_equal(getattr(network, name), getattr(other, name))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return import_gtfs(write_feed(tmp_path_factory.mktemp("feed")))


def test_platforms_and_nearby_namesakes_make_one_station(clean):
    assert rows(clean.stations, "stop_id", "stop_name", "mode", "modes", "routes") == [
        ("007", "Harbour", "metro", "metro", "2, 10"),
        ("7", "Côte", "metro", "metro, bus", "2, 10, Road bus"),
        ("C", "Central, Main Hall", "metro", "metro", "10"),
        ("L1", "Long Road", "bus", "bus", "Road bus"),
        ("L3", "Long Road", "bus", "bus", "Road bus"),
        ("X", "Closed", "no service", "", ""),
    ]
    coordinates = shapely.get_coordinates(clean.stations.set_index("stop_id").loc[["C", "7"], "geometry"])
    assert list(coordinates.ravel()) == pytest.approx([8, 50, 8.02, 50.0005])
    stations = clean.stops.set_index("stop_id")["station"]
    assert list(stations[["C1a", "C2", "NA", "L2"]]) == ["C", "C", "7", "L1"]
    assert [entry.label for entry in build_mode_legend(clean.stations["mode"])] == [
        "Metro (3)",
        "Bus (2)",
        "No service (1)",
    ]


def test_link_joins_consecutive_calls_once_for_both_directions(clean):
    assert rows(clean.links, "id_a", "id_b", "mode", "routes") == [
        ("007", "7", "metro", "2"),
        ("007", "C", "metro", "10"),
        ("7", "C", "metro", "10"),
        ("7", "L1", "bus", "Road bus"),
        ("L1", "L3", "bus", "Road bus"),
    ]


def test_modes_can_be_chosen_and_merging_switched_off(tmp_path):
    network = import_gtfs(write_feed(tmp_path), modes=["bus"], merge_meters=0)
    assert list(network.stations["stop_id"]) == ["L1", "L2", "L3", "NA"]
    assert len(network.links) == 3
    with pytest.raises(InputError, match=r"It has metro and bus\. Set `modes`"):
        import_gtfs(write_feed(tmp_path), modes=["ferry"])


def test_basic_and_extended_route_types():
    codes = (0, 12, 109, 402, 714, 900, 1000, 1400, 1100, 99)
    assert " ".join(map(get_mode, codes)) == "tram metro rail metro bus tram ferry cable other other"


@settings(max_examples=4)
@given(st.randoms())
def test_order_of_rows_does_not_matter(tmp_path_factory, clean, rng):
    def shuffled(name, text):
        header, *lines = text.splitlines(keepends=True)
        return header + "".join(rng.sample(lines, len(lines)))

    assert_same(import_gtfs(write_feed(tmp_path_factory.mktemp("feed"), shuffled)), clean)


@pytest.mark.parametrize(
    "saved",
    [
        {"inside": "export/gtfs/"},
        {"encoding": "utf-8-sig", "change": lambda name, text: text.replace("\n", "\r\n")},
        {"change": lambda name, text: text.replace(",", ";").replace("; M", ", M").replace(".", ",")},
        {"change": lambda name, text: text + "\n" + text},
        {"change": replace_text("stop_times.txt", ",", ", ")},
        {"change": replace_text("stop_times.txt", "2,1,1", "2.0,1.0,1.0")},
        {"change": replace_text("stops.txt", "Côte,50.0", "Co\u0302te,５０.０")},
        {"change": replace_text("stops.txt", "Long Road", "Long\u00a0Road")},
    ],
)
def test_feed_saved_in_another_way_reads_the_same(tmp_path, clean, saved):
    assert_same(import_gtfs(write_feed(tmp_path, **saved)), clean)


def test_another_encoding_must_be_named(tmp_path, clean):
    path = write_feed(tmp_path, encoding="cp1252")
    with pytest.raises(InputError, match="Set `encoding`"):
        import_gtfs(path)
    assert_same(import_gtfs(path, encoding="cp1252"), clean)


def test_trip_that_spans_two_blocks_keeps_its_links(tmp_path, clean, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 70)
    assert_same(import_gtfs(write_feed(tmp_path)), clean)


def test_unpacked_feed_reads_the_same(tmp_path, clean):
    with zipfile.ZipFile(write_feed(tmp_path)) as archive:
        archive.extractall(tmp_path)
    assert_same(import_gtfs(tmp_path), clean)
    assert_same(import_gtfs(tmp_path / "stops.txt"), clean)


@pytest.mark.parametrize(
    ("change", "warning", "stations"),
    [
        (replace_text("stop_times.txt", "bus,L2", "bus,L9"), "1 row of stop_times.txt with a stop", 6),
        (replace_text("stop_times.txt", "back,C2,2", "back,C2,two"), "One is of the trip “back”", 6),
        (replace_text("stop_times.txt", "back,C2,2", "back,C2,NaN"), "One is of the trip “back”", 6),
        (replace_text("stops.txt", "50.0,7.98", "0,0"), "will not be on the map: “Harbour”", 6),
        (replace_text("stops.txt", "8.0,,C\n", "8.0,,Z\n"), "lacks the parent stations “Z”", 7),
        (lambda name, text: text, "share 1 name, such as “Long Road”", 6),
    ],
)
def test_faults_that_leave_the_feed_usable_are_named(tmp_path, change, warning, stations):
    log = RecordingFeedback()
    assert len(import_gtfs(write_feed(tmp_path, change), feedback=log).stations) == stations
    assert warning in " ".join(log.warnings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda name, text: None if name == "trips.txt" else text, "it lacks trips.txt"),
        (lambda name, text: text.partition("\n")[0], "stops.txt has no rows"),
        (replace_text("stops.txt", "stop_lat", "latitude"), "stops.txt lacks “stop_lat”"),
        (replace_text("stops.txt", "Central north", "Central, north"), "Line 3 of stops.txt .* more cells"),
        (
            replace_text("stops.txt", "Harbour,50.0,7.98,0", "Harbour, East,50.0,7.98,"),
            "“7.98” as the location_type",
        ),
        (replace_text("stops.txt", "L3,", "L2,"), "differing rows for the stop_id “L2”"),
        (replace_text("stops.txt", ",,,1,", ",,,1,C1"), "circular reference"),
        (replace_text("stops.txt", ".", "00000"), "GTFS needs WGS 84"),
        (replace_text("routes.txt", ",3", ",bus"), "“bus” as the route_type of “b”"),
        (
            replace_text("routes.txt", "route_id,route_short_name", "route_short_name,route_id"),
            "Every row of stop_times.txt",
        ),
    ],
)
def test_unusable_feed_gets_a_message_with_the_cause(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        import_gtfs(write_feed(tmp_path, change))


def test_cut_zip_and_a_zip_of_feeds_are_refused(tmp_path):
    content = write_feed(tmp_path).read_bytes()
    (tmp_path / "cut.zip").write_bytes(content[:500])
    with pytest.raises(InputError, match="damaged"):
        import_gtfs(tmp_path / "cut.zip")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("rail.zip", content)
    with pytest.raises(InputError, match=r"holds other feeds: “rail\.zip”"):
        import_gtfs(tmp_path / "all.zip")


def test_new_york(data):
    network = import_gtfs(data / "gtfs" / "new-york.zip")
    assert (len(network.stations), len(network.stops)) == (413, 1223)
    terminus = network.links[network.links["id_a"] == "101"]
    assert rows(terminus, "station_a", "station_b", "routes") == [
        ("Van Cortlandt Park - 242 St", "238 St", "1")
    ]


def test_thousands_separator_keeps_the_order_of_calls(tmp_path):
    for name, text in FEED.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    links = import_gtfs(tmp_path).links
    times = FEED["stop_times.txt"].replace("bus,L3,3", 'bus,L3,"1,000"')
    (tmp_path / "stop_times.txt").write_text(times, encoding="utf-8")
    pd.testing.assert_frame_equal(import_gtfs(tmp_path).links, links)


def test_import_gtfs_makes_no_link_past_unknown_stop(tmp_path, clean):
    change = replace_text("stop_times.txt", "bus,L2", "bus,L9")
    links = import_gtfs(write_feed(tmp_path, change), feedback=RecordingFeedback()).links
    pairs, clean_pairs = (
        set(zip(t["id_a"], t["id_b"], t["mode"], strict=True)) for t in (links, clean.links)
    )
    assert pairs < clean_pairs
