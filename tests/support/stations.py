"""Small networks with known answers, generated from Gaussian curves, independently of the simulator."""

import functools
import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from tapatlas.core.clustering.metrics import compute_adjusted_rand
from tapatlas.core.flows import get_day_types, get_start_minutes, validate_flows
from tapatlas.core.records.counts import import_counts
from tapatlas.core.stations.station_types import find_station_types

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "stations"
HOURS = np.arange(5, 24)
FIRST_DAY = "2024-01-01"  # a Monday


def compute_gaussian(center, width=1.0):
    return np.exp(-0.5 * ((HOURS - center) / width) ** 2)


_BASE_RATE = 0.12 + 0.1 * compute_gaussian(14, 4)
# Weekday entries, weekday exits, and the size of a weekend day.
SHAPES = {
    "home": (
        _BASE_RATE + compute_gaussian(8) + 0.15 * compute_gaussian(18),
        _BASE_RATE + 0.15 * compute_gaussian(8) + compute_gaussian(18),
        0.5,
    ),
    "work": (
        _BASE_RATE + 0.1 * compute_gaussian(8) + compute_gaussian(18),
        _BASE_RATE + compute_gaussian(8) + 0.1 * compute_gaussian(18),
        0.2,
    ),
    "both": (
        _BASE_RATE + compute_gaussian(8) + compute_gaussian(18),
        _BASE_RATE + compute_gaussian(8) + compute_gaussian(18),
        0.5,
    ),
    "flat": (0.2 + compute_gaussian(14, 5), 0.2 + compute_gaussian(13, 5), 1.1),
    "night": (_BASE_RATE + 2 * compute_gaussian(23), _BASE_RATE + 2 * compute_gaussian(21), 2.0),
    "market": (_BASE_RATE + compute_gaussian(15, 2), _BASE_RATE + compute_gaussian(11, 2), 9.0),
}


def make_flows(counts, days=21, seed=0, start=FIRST_DAY, shift=0):
    """Flows for `counts` stations of each shape, named like `home 3`."""
    rng, dates, frames = np.random.default_rng(seed), pd.date_range(start, periods=days), []
    for number, (shape, count) in enumerate(counts.items()):
        *weekday, weekend = SHAPES[shape]
        for index in range(count):
            station_rng = np.random.default_rng([number, index])  # the same station in every period
            size, deviations = (
                station_rng.lognormal(8.5, 0.5),
                station_rng.lognormal(0, 0.08, (2, len(HOURS))),
            )
            frame = pd.DataFrame({"date": dates.repeat(len(HOURS)), "hour": np.tile(HOURS, days) + shift})
            for direction, curve in zip(("entries", "exits"), weekday * deviations, strict=True):
                weekend_rates = (
                    weekend * (0.2 + compute_gaussian(14, 4)) / (0.2 + compute_gaussian(14, 4)).sum()
                )
                rates = np.where(
                    dates.day_of_week.to_numpy()[:, None] < 5, curve / curve.sum(), weekend_rates
                )
                frame[direction] = rng.poisson(size * rates * rng.lognormal(0, 0.03, (days, 1))).ravel()
            frames.append(frame.assign(station=f"{shape} {index}"))
    flows = pd.concat(frames, ignore_index=True)
    times = flows["hour"].map("{:02d}:00".format)
    return validate_flows(flows.assign(time=times, minutes=60, day_type=get_day_types(flows["date"])))


def make_continuum_flows(station_count=90, days=14, seed=0, start=FIRST_DAY, size=5000):
    """Flows of stations that blend the shapes in every proportion, so that no gap separates them."""
    blend_rng = np.random.default_rng(0)  # the same stations in every period
    shapes = [SHAPES[name] for name in ("home", "work", "flat", "night")]
    weights = blend_rng.dirichlet([1.2, 0.7, 0.25, 0.08], station_count)
    curves = np.array([[curve / curve.sum() for curve in shape[:2]] for shape in shapes])
    working_days = np.einsum("sk,kdh->dsh", weights, curves)
    weekend_curve = 0.2 + compute_gaussian(14, 4)
    weekends = np.outer(weights @ [shape[2] for shape in shapes], weekend_curve / weekend_curve.sum())
    dates = pd.date_range(start, periods=days)
    rates = np.where((dates.day_of_week < 5)[:, None], working_days[:, :, None], weekends[:, None])
    rates = rates * size * blend_rng.lognormal(0, 0.5, (station_count, 1, 1))
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rates * rng.lognormal(0, 0.1, rates.shape))
    names = [f"blend {index:03d}" for index in range(station_count)]
    times = [f"{hour:02d}:00" for hour in HOURS]
    flows = pd.MultiIndex.from_product([names, dates, times], names=["station", "date", "time"]).to_frame(
        index=False
    )
    flows = flows.assign(entries=counts[0].ravel(), exits=counts[1].ravel(), minutes=60)
    return validate_flows(flows.assign(day_type=get_day_types(flows["date"])))


def combine_flows(*tables):
    return validate_flows(pd.concat([table.astype({"station": str}) for table in tables]))


def make_station_layer(flows):
    names = list(flows["station"].cat.categories)
    steps = np.arange(len(names))
    return pd.DataFrame({"name": names, "lon": 10 + steps % 7 / 100, "lat": 50 + steps // 7 / 100})


def classify_flows(flows, **options):
    return find_station_types(make_station_layer(flows), flows, "name", **options)


@functools.cache
def load_real_flows(data, city):
    if city == "bengaluru":
        return import_counts(*(data / city / f"station-hourly{end}.csv.zip" for end in ("", "-exits"))).flows
    return import_counts(
        data / city / {"hangzhou": "counts.csv.gz", "seoul": "hourly_202411.csv"}.get(city, "")
    ).flows


# Model-labelled from general knowledge of these places: the acceptable roles of well-known stations.
EXPECTED_ROLES = {
    "bengaluru": {"employment": ["Trinity"], "visitor leisure": ["Chickpete"], "residential": ["Attiguppe"]},
    "hangzhou": {"visitor leisure": ["15"]},
    "london": {
        "employment": ["Bank & Monument", "Moorgate", "Canary Wharf"],
        "leisure": ["Leicester Square", "Covent Garden", "Camden Town"],
        "visitor leisure": ["Heathrow Terminals 123", "Heathrow Terminal 4", "Heathrow Terminal 5"],
        "residential": ["Brixton"],
    },
    "seoul": {
        "employment": ["가산디지털단지", "역삼"],
        "leisure": ["홍대입구", "이태원"],
        "visitor leisure": ["고속터미널"],
        "residential": ["신림"],
    },
}


def find_unexpected_roles(stations, city):
    """Return the stations that contradict `EXPECTED_ROLES`, and Oxford Circus if it has Bank's type."""
    unexpected = [
        name
        for roles, names in EXPECTED_ROLES[city].items()
        for name in names
        if stations.loc[name, "role"] not in roles.split()
    ]
    if city == "london" and stations.loc["Oxford Circus", "type"] == stations.loc["Bank & Monument", "type"]:
        unexpected.append("Oxford Circus")
    return unexpected


def compute_typed_agreement(first, second):
    """The adjusted Rand index on the stations that both runs typed, and their share of all."""
    both = pd.concat([first, second], axis=1).dropna().to_numpy(int)
    return compute_adjusted_rand(*both.T), len(both) / max(len(first), len(second))


def load_reference():
    """Return a small simulated matrix, and the values that `reference.R` computed from it."""
    matrix = np.loadtxt(DATA_DIRECTORY / "matrix.csv", delimiter=",")
    return matrix, json.loads((DATA_DIRECTORY / "reference.json").read_text(encoding="utf-8"))


def load_bengaluru_reference(data):
    """Return September's hourly exits, scaled per station, and the results of clValid and HDclassif."""
    reference = json.loads((DATA_DIRECTORY / "bengaluru_exits.json").read_text(encoding="utf-8"))
    table = duckdb.read_parquet(str(data / "bengaluru" / "station-hourly-exits.parquet")).df()
    september = table[table["Date"].str.startswith("2025-09")]
    counts = september.pivot(index="Station", columns=["Date", "Hour"], values="Ridership")
    counts = counts.loc[reference["stations"]].sort_index(axis=1).to_numpy(float)
    return (counts - counts.min(axis=1, keepdims=True)) / np.ptp(counts, axis=1, keepdims=True), reference


def aggregate_periods(flows, boundaries=(5, 10, 16, 20, 24)):
    """Sum hourly flows into the unequal periods between the hours in `boundaries`."""
    indices = np.searchsorted(boundaries, get_start_minutes(flows) // 60, side="right") - 1
    times = np.array([f"{hour:02d}:00" for hour in boundaries])
    periods = flows.assign(time=times[indices], minutes=60 * np.diff(boundaries)[indices])
    groups = periods.groupby(
        ["station", "date", "day_type", "time", "minutes"], observed=True, as_index=False
    )
    return validate_flows(groups[["entries", "exits"]].sum())


def aggregate_days(flows):
    """Sum hourly flows into undated totals by day type, with their number of `days`."""
    groups = flows.groupby(["station", "day_type", "time", "minutes"], observed=True, as_index=False)
    totals = groups.agg(entries=("entries", "sum"), exits=("exits", "sum"), days=("date", "nunique"))
    return validate_flows(totals.assign(date=None))


def convert_to_percentages(flows):
    totals = aggregate_days(flows)
    counts = totals[["entries", "exits"]]
    day_totals = counts.groupby([totals["station"], totals["day_type"]], observed=True).transform("sum")
    return totals.assign(**(100 * counts / day_totals), days=np.nan)
