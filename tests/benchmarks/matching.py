"""Matching of simulated station names that the fare data spells in other ways."""

import json

import numpy as np
import pandas as pd

from tapatlas.core import find_station_matches
from tapatlas.core.feedback import NULL_FEEDBACK
from tapatlas.tests.benchmarks.harness import Job

SYLLABLES = [consonant + vowel for consonant in "bdghklmnprstv" for vowel in "aeiou"]
ENDINGS = ["Road", "Street", "Park", "Square", "Hill"]
# Each takes the layer's name. Only the last is a near spelling, which must stay unmatched.
VARIANTS = [
    str,
    str.upper,
    lambda name: name.replace("Road", "Rd").replace("Street", "St."),
    lambda name: name.replace("e", "é", 1),
    lambda name: f"{name} (Stand A)",
    lambda name: f"{name} Station",
    lambda name: f"12-{name}",
    lambda name: name.replace(" ", "x "),
]


def prepare(case):
    rng = np.random.default_rng(case.seed)
    codes = rng.choice(len(SYLLABLES) ** 4, case.size, replace=False)
    syllable_indices = np.column_stack(np.unravel_index(codes, [len(SYLLABLES)] * 4))
    words = ["".join(SYLLABLES[index] for index in row).capitalize() for row in syllable_indices]
    names = [f"{word} {rng.choice(ENDINGS)}" for word in words]
    lon, lat = rng.uniform(0, 0.5, (2, case.size))
    stations = pd.DataFrame({"name": names, "zone": rng.integers(1, 7, case.size), "lon": lon, "lat": lat})
    stations["code"] = [f"Q{index}" for index in range(case.size)]
    stations.to_csv(case.inputs / "stations.csv", index=False)
    features = [
        {
            "type": "Feature",
            "properties": {"name": row.name, "zone": row.zone, "code": row.code},
            "geometry": {"type": "Point", "coordinates": [row.lon, row.lat]},
        }
        for row in stations.itertuples()
    ]
    (case.inputs / "stations.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    fare_names = [VARIANTS[index % len(VARIANTS)](name) for index, name in enumerate(names)]
    flows = pd.DataFrame(
        {"station": fare_names, "date": None, "day_type": "all", "time": "08:00", "minutes": 60}
    )
    flows = flows.assign(entries=rng.integers(1, 1000, case.size), exits=0)
    flows.to_csv(case.inputs / "flows.csv", index=False)


def check_matches(case, table):
    expected = pd.read_csv(case.inputs / "stations.csv")["name"]
    actual = table.set_index("station").loc[pd.read_csv(case.inputs / "flows.csv")["station"]]
    is_near = np.arange(case.size) % len(VARIANTS) == len(VARIANTS) - 1
    assert actual["match"].fillna("").tolist() == expected.mask(is_near, "").tolist()
    is_suggested = actual["suggestion"].notna().to_numpy()
    accuracy = (actual["suggestion"].to_numpy() == expected.to_numpy())[is_suggested].mean()
    return f"no wrong match; {accuracy:.0%} of first suggestions right"


def run_core(case):
    stations, flows = (pd.read_csv(case.inputs / name) for name in ("stations.csv", "flows.csv"))
    with case.measure():
        table = find_station_matches(stations, flows, feedback=NULL_FEEDBACK).table
    case.add_note(check_matches(case, table))


def list_algorithms(case):
    inputs = {"STATIONS": case.inputs / "stations.geojson", "FLOWS": case.inputs / "flows.csv"}
    return {"matchstations": inputs | {"OUTPUT": case.output / "matches.csv"}}


def check_output(case):
    return check_matches(case, pd.read_csv(case.output / "matches.csv"))


JOBS = [
    Job(
        "matchstations",
        {"small": 2000, "large": 20_000},
        prepare,
        run_core,
        [],
        list_algorithms,
        check_output,
    )
]
