"""Whether station types hold between periods and seeds. Run with `bench stability --sizes stability`."""

import datetime as dt
from functools import partial
from itertools import combinations, pairwise

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, roc_auc_score, silhouette_score

from tapatlas.core.clustering.voting import align_labels
from tapatlas.core.constants import SEED
from tapatlas.core.flows import DIRECTIONS, get_day_types, validate_flows
from tapatlas.core.simulation.city import change_types, make_city
from tapatlas.core.simulation.counts import simulate_flows
from tapatlas.core.simulation.days import make_calendar
from tapatlas.core.stations.calendar import Calendar
from tapatlas.core.stations.profiles import build_typical_days, compute_features
from tapatlas.core.stations.station_types import find_station_types
from tapatlas.tests.benchmarks.harness import Job, Peer, get_real_data_path
from tapatlas.tests.support.stations import (
    classify_flows,
    compute_typed_agreement,
    find_unexpected_roles,
    load_real_flows,
)

FIRST_DAYS = {
    "bengaluru": dt.date(2025, 9, 1),
    "hangzhou": dt.date(2019, 1, 1),
    "london": None,
    "seoul": None,
}
SEEDS = 3
CITIES = 10  # simulated for each question


def cluster_by_method(method, flows, calendar, seed):
    return classify_flows(flows, method=method, calendar=calendar, random_state=seed).stations["cluster"]


def build_feature_table(flows, calendar):
    profiles = build_typical_days(flows, calendar).profiles
    usable = profiles.take(profiles.get_exclusion_reasons() == "")
    return pd.DataFrame(compute_features(usable), index=usable.stations)


def cluster_by_kmeans(flows, calendar, seed):
    """On the Hellinger features, with the K from 3 to 8 that has the best silhouette."""
    points = build_feature_table(flows, calendar)
    fits = [KMeans(k, n_init=10, random_state=seed).fit_predict(points) for k in range(3, 9)]
    return pd.Series(max(fits, key=partial(silhouette_score, points)) + 1, points.index)


def measure_stability(find, case):
    flows, first = load_real_flows(get_real_data_path(case.size).parent, case.size), FIRST_DAYS[case.size]
    whole = Calendar(first)
    if first:
        periods = Calendar(first, first.replace(day=14)), Calendar(first.replace(day=15))
        halves = [find(flows, period, SEED) for period in periods]
        agreement, share = compute_typed_agreement(*halves)
        counts = " and ".join(str(half.nunique()) for half in halves)
        case.add_note(f"halves: ARI {agreement:.3f}, {share:.0%} typed, K {counts}")
    if case.size == "bengaluru":
        months = [find(flows, month, SEED) for month in (Calendar(end=dt.date(2025, 8, 31)), whole)]
        case.add_note(
            "August and September: ARI {:.3f}, {:.0%} typed".format(*compute_typed_agreement(*months))
        )
    runs = [find(flows, whole, case.seed + step) for step in range(SEEDS)]
    worst = min(adjusted_rand_score(a.fillna(0), b.fillna(0)) for a, b in combinations(runs, 2))
    clusters = runs[0].dropna().astype(int)
    points = build_feature_table(flows, whole).loc[clusters.index]
    kmeans_labels = KMeans(clusters.nunique(), n_init=50, random_state=case.seed).fit_predict(points)
    case.add_note(f"seeds: ARI at least {worst:.3f}")
    case.add_note(f"K {clusters.nunique()}, largest {clusters.value_counts().max() / len(runs[0]):.0%}")
    case.add_note(
        f"silhouette {silhouette_score(points, clusters):.3f}, K-means "
        f"{silhouette_score(points, kmeans_labels):.3f}"
    )
    return runs[0]


def split_flows(city, first_weeks=(0, 1)):
    """Return two halves of a city's flows, by weeks. Undated counts are thinned, which shows no drift."""
    flows = load_real_flows(get_real_data_path(city).parent, city)
    if FIRST_DAYS[city]:
        flows = flows[flows["date"] >= pd.Timestamp(FIRST_DAYS[city])]
        is_first = ((flows["date"].dt.day - 1) // 7).clip(upper=3).isin(first_weeks)
        return flows[is_first], flows[~is_first]
    counts = flows[list(DIRECTIONS)].fillna(0).round().astype(int)
    first = counts * 0 + np.random.default_rng(SEED).binomial(counts, 0.5)
    return flows.assign(**first), flows.assign(**(counts - first))


def compare_types(first, second):
    """Return the adjusted Rand index of two results' `stations`, and the fraction that keep their name."""
    names = pd.concat(
        [run.loc[run["status"] != "no data", "type"] for run in (first, second)], axis=1
    ).dropna()
    agreement, _ = compute_typed_agreement(first["cluster"], second["cluster"])
    return agreement, (names.iloc[:, 0] == names.iloc[:, 1]).mean()


def measure_default_types(case):
    stations = classify_flows(load_real_flows(get_real_data_path(case.size).parent, case.size)).stations
    outlier_fraction = (stations["status"] == "outlier").mean()
    case.add_note(f"{stations['cluster'].nunique()} types, {outlier_fraction:.1%} outliers")
    case.add_note(f"unexpected roles: {', '.join(find_unexpected_roles(stations, case.size)) or 'none'}")
    halves = split_flows(case.size)
    for n_clusters in (None, 4, 5, 6, 7):
        agreement, name_fraction = compare_types(
            *(classify_flows(half, n_clusters=n_clusters).stations for half in halves)
        )
        kind = "halves" if FIRST_DAYS[case.size] else "thinned halves"
        case.add_note(
            f"{kind}, K {n_clusters or 'chosen'}: ARI {agreement:.3f}, {name_fraction:.1%} keep their name"
        )


def measure_calibration(case):
    """Compare `stability` in one fortnight with whether the name holds in the other, over three splits."""
    tables = []
    for city in ("bengaluru", "hangzhou"):
        for first_weeks in ((0, 1), (0, 2), (0, 3)):
            halves = [classify_flows(half).stations for half in split_flows(city, first_weeks)]
            is_kept = halves[0]["type"] == halves[1]["type"]
            tables += [pd.DataFrame({"stability": half["stability"], "is_kept": is_kept}) for half in halves]
    table = pd.concat(tables).dropna()
    for interval, rows in table.groupby(pd.cut(table["stability"], [0, 0.6, 0.8, 0.95, 1]), observed=True):
        case.add_note(
            f"{interval}: {rows['stability'].mean():.0%} predicted, "
            f"{rows['is_kept'].mean():.0%} of {len(rows)} kept"
        )
    case.add_note(f"AUC {roc_auc_score(table['is_kept'], table['stability']):.2f}")


def load_mibici_flows():
    trips = pd.read_csv(get_real_data_path("mibici") / "trips.csv.gz")
    counts = {}
    for direction, station, time in (
        ("entries", "Origen_Id", "Inicio_del_viaje"),
        ("exits", "Destino_Id", "Fin_del_viaje"),
    ):
        hours = pd.to_datetime(trips[time]).dt.floor("h")
        counts[direction] = pd.DataFrame({"station": trips[station], "hour": hours}).value_counts()
    flows = pd.DataFrame(counts).fillna(0).reset_index()
    dates = flows["hour"].dt.normalize()
    times = flows["hour"].dt.hour.map("{:02d}:00".format)
    return validate_flows(flows.assign(date=dates, time=times, minutes=60, day_type=get_day_types(dates)))


def measure_bike_share(case):
    flows = load_mibici_flows()
    months = pd.period_range("2015-06", "2016-04", freq="M")
    calendars = [Calendar(month.start_time.date(), month.end_time.date()) for month in months]
    results = [classify_flows(flows, calendar=calendar) for calendar in calendars]
    warned_count = sum(bool(result.classification.warnings) for result in results)
    name_fractions = [
        compare_types(first.stations, second.stations)[1] for first, second in pairwise(results)
    ]
    predicted = np.mean([result.stations["stability"].mean() for result in results])
    case.add_note(f"{warned_count} of {len(months)} months are reported as unstable or without clear types")
    case.add_note(
        f"{np.mean(name_fractions):.0%} keep their name in the next month, {predicted:.0%} predicted"
    )


def compare_with_recommended(ours, theirs):
    return f"ARI {compute_typed_agreement(ours, theirs)[0]:.2f} with the recommended method"


def classify_city(city, baseline=None, **days):
    flows = simulate_flows(city, make_calendar(city, **days))
    return find_station_types(city.stations, flows, "station", baseline=baseline)


def measure_type_recovery(case):
    correct_count = special = ordinary = 0
    for number in range(CITIES):
        types = 3 + number % 5
        city = make_city(120, types, special=3, seed=case.seed + number)
        found, is_special = (
            classify_city(city, holidays=1, damaged=4).features,
            city.stations["true_kind"] == "special",
        )
        correct_count += found["cluster"].nunique() == types
        special += (found.loc[is_special, "status"] == "outlier").sum()
        ordinary += (found.loc[~is_special, "status"] == "outlier").sum()
    case.add_note(f"the planted number of types in {correct_count} of {CITIES} cities")
    single_count = sum(
        classify_city(make_city(120, 1, seed=case.seed + number)).features["cluster"].nunique() == 1
        for number in range(CITIES)
    )
    case.add_note(f"one type in {single_count} of {CITIES} cities with one rhythm")
    case.add_note(
        f"outliers: {special} of {3 * CITIES} special stations, {ordinary} of {117 * CITIES:,} others"
    )


def measure_change_prediction(case):
    stability, changed = [], []
    for number in range(CITIES):
        city = make_city(150, 3 + number % 3, borderline=40, variation=2, seed=case.seed + number)
        first, second = (
            classify_city(city, days=14, start=day).features for day in ("2025-03-03", "2025-04-07")
        )
        both = first["cluster"].notna() & second["cluster"].notna()
        labels = align_labels(np.array([run.loc[both, "cluster"].to_numpy(int) for run in (first, second)]))
        stability += list(first.loc[both, "stability"])
        changed += list(labels[0] != labels[1])
    auc = roc_auc_score(changed, -np.array(stability))
    case.add_note(f"AUC {auc:.2f}, with {sum(changed)} changes among {len(changed):,} stations")


def measure_change_detection(case):
    found = false_positive_count = 0
    for number in range(CITIES):
        city = make_city(120, 3 + number % 3, borderline=15, seed=case.seed + number)
        baseline, later = classify_city(city).profiles, change_types(city, 5)
        marked = classify_city(later, baseline, start="2025-04-07").features["changed"]
        found += marked[later.stations["true_was"].notna()].sum()
        false_positive_count += classify_city(city, baseline, start="2025-04-07").features["changed"].sum()
    case.add_note(f"{found} of {5 * CITIES} planted changes marked")
    case.add_note(f"{false_positive_count} of {120 * CITIES:,} stations marked in a month without change")


def skip_preparation(case):
    pass


JOBS = [
    *(
        Job(
            f"stability-{city}",
            {"stability": city},
            skip_preparation,
            partial(measure_stability, partial(cluster_by_method, "recommended")),
            [
                Peer(name, partial(measure_stability, find), compare_with_recommended, ["stability"])
                for name, find in (
                    ("As published", partial(cluster_by_method, "published")),
                    ("K-means", cluster_by_kmeans),
                )
            ],
        )
        for city in FIRST_DAYS
    ),
    *(
        Job(f"stability-types-{city}", {"stability": city}, skip_preparation, measure_default_types)
        for city in FIRST_DAYS
    ),
    Job(
        "stability-calibration",
        {"stability": "Bengaluru and Hangzhou"},
        skip_preparation,
        measure_calibration,
    ),
    Job("stability-mibici", {"stability": "mibici"}, skip_preparation, measure_bike_share),
    *(
        Job(f"stability-{name}", {"stability": f"{CITIES} simulated cities"}, skip_preparation, core)
        for name, core in (
            ("planted", measure_type_recovery),
            ("foretold", measure_change_prediction),
            ("refresh", measure_change_detection),
        )
    ),
]
