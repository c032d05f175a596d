import datetime as dt
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from tapatlas.core.clustering.voting import align_labels
from tapatlas.core.constants import MEMBER_KINDS
from tapatlas.core.exceptions import InputError
from tapatlas.core.flows import validate_flows
from tapatlas.core.reports.station_types import build_station_types_report
from tapatlas.core.simulation.city import make_city
from tapatlas.core.simulation.counts import simulate_flows
from tapatlas.core.simulation.days import make_calendar
from tapatlas.core.stations.calendar import Calendar
from tapatlas.core.stations.station_types import METHODS, find_station_types
from tapatlas.tests.support.stations import (
    EXPECTED_ROLES,
    aggregate_days,
    aggregate_periods,
    classify_flows,
    combine_flows,
    compute_typed_agreement,
    convert_to_percentages,
    find_unexpected_roles,
    load_real_flows,
    make_continuum_flows,
    make_flows,
    make_station_layer,
)

CITY = {"home": 12, "work": 8, "both": 8, "flat": 6, "night": 1, "market": 1}
FLOWS = make_flows(CITY)
COUNTS = ["entries", "exits"]
NAMES = {
    "home": "Residential",
    "work": "Employment",
    "both": "Mixed",
    "flat": "Visitor",
    "night": "Outlier",
    "market": "Outlier",
}


def get_roles(result):
    """For each planted shape, the first word of each type that its stations were given."""
    types = result.stations["type"].str.split(",").str[0]
    return {
        shape: " or ".join(sorted(set(rows))) for shape, rows in types.groupby(types.index.str.split().str[0])
    }


@pytest.fixture(scope="module")
def result():
    return classify_flows(FLOWS)


def test_types_are_named_and_ordered(result):
    assert get_roles(result) == NAMES
    assert [result.model.types[end].name.split(",")[0] for end in (0, -1)] == ["Residential", "Employment"]
    assert not result.classification.warnings


def test_outlier_note_describes_difference(result):
    assert "come at the weekend" in result.stations.loc["market 0", "note"]
    assert "late evening" in result.stations.loc["night 0", "note"]
    assert result.stations["note"].str.len().max() <= 254


def test_indicators_match_pandas_means(result):
    rows = FLOWS[FLOWS["station"] == "home 3"]
    hourly = rows[rows["day_type"] == "weekday"].groupby("time", observed=True)["entries"].mean()
    saturday = rows.loc[rows["day_type"] == "saturday", "entries"].sum() / 3
    row = result.stations.loc["home 3"]
    assert row["peak_hour"] == hourly.idxmax() == "08:00"
    assert row["wd_entries"] == pytest.approx(hourly.sum(), abs=0.06)
    expected = np.array([hourly[:"11:00"].sum(), hourly.max(), saturday]) / hourly.sum()
    assert list(row[["am_share", "peak_share", "sat_ratio"]]) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("shift", [-2, 3])
def test_peaks_follow_data(shift):
    assert get_roles(classify_flows(make_flows(CITY, shift=shift))) == NAMES


@pytest.mark.parametrize("missing", COUNTS)
def test_types_need_only_one_direction(missing):
    assert get_roles(classify_flows(FLOWS.assign(**{missing: np.nan}))) == NAMES


def test_types_follow_custom_weekend(result):
    earlier = FLOWS.assign(date=FLOWS["date"] - pd.Timedelta(days=1))
    moved = classify_flows(earlier, calendar=Calendar(weekend=(4, 5)))
    pd.testing.assert_series_equal(moved.stations["type"], result.stations["type"])
    np.testing.assert_array_equal(moved.stations["fri_ratio"], result.stations["sat_ratio"])


@pytest.mark.parametrize("member", MEMBER_KINDS)
def test_members_can_vote_alone(member):
    result = classify_flows(make_flows({"home": 8, "work": 8, "flat": 8}, days=7), members=[member])
    assert list(result.classification.votes) == [member]
    assert result.stations["stability"].mean() > 0.95


def test_compare_volume_separates_sizes():
    flows = make_flows({"home": 16}, days=7)
    totals = flows.groupby("station", observed=True)["entries"].transform("sum")
    large = flows["station"].cat.codes < 8
    flows[COUNTS] = flows[COUNTS].mul(np.where(large, 400_000, 20_000) / totals, axis=0).round()
    stations = classify_flows(flows, compare="volume", n_clusters=2).stations
    assert list(stations["type"]) == ["Residential, large"] * 8 + ["Residential, small"] * 8


def test_published_method_recovers_types():
    published = classify_flows(
        make_flows({"home": 12, "work": 10, "flat": 8}, days=7), method="published", n_clusters=3
    )
    assert get_roles(published) == {shape: NAMES[shape] for shape in ("home", "work", "flat")}
    assert {name.split()[1].strip(",") for name in published.classification.votes} == {
        "K-means",
        "HDDC",
        "PROCLUS",
    }


def test_two_types_are_not_split():
    assert get_roles(classify_flows(make_flows({"home": 20, "work": 16}))) == {
        "home": "Residential",
        "work": "Employment",
    }
    assert classify_flows(make_flows({"home": 20, "work": 16})).stations["cluster"].nunique() == 2


@pytest.mark.parametrize("median_riders", [3, 30, 3000])
def test_one_rhythm_gives_one_type(median_riders):
    flows = make_flows({"home": 150}, days=14)
    rng = np.random.default_rng(0)
    fractions = np.minimum(rng.lognormal(np.log(median_riders / 5000), 1.2, 150), 1)[
        flows["station"].cat.codes
    ]
    flows[COUNTS] = rng.binomial(flows[COUNTS].astype(int), fractions[:, None])
    result = classify_flows(flows)
    assert set(result.stations["type"]) - {"No data"} == {"Residential"}
    assert "no clear station types" in result.classification.warnings[0]
    assert result.stations["note"].str.startswith("The stations form no distinct types.").mean() > 0.9
    report = build_station_types_report(result, make_station_layer(flows)[["lon", "lat"]])
    assert report.finding[0].startswith("There are no distinct station types")


def test_low_volume_stations_are_provisional_and_not_outliers():
    flows = make_flows({"home": 12, "work": 12}, days=14)
    is_sparse = flows["station"].astype(str).str.fullmatch(r"\w+ [012]").to_numpy()
    thinned = np.random.default_rng(0).binomial(
        flows[COUNTS].astype(int), np.where(is_sparse, 0.001, 1)[:, None]
    )
    stations = classify_flows(flows.assign(entries=thinned[:, 0], exits=thinned[:, 1])).stations
    assert set(stations["type"]) == {"Residential", "Employment"}
    provisional = stations.index[stations["note"].str.endswith("Provisional: too few riders.")]
    assert set(provisional) == set(flows["station"][is_sparse])


@pytest.fixture(scope="module")
def continuum():
    return classify_flows(make_continuum_flows())


def test_continuum_gives_each_role_its_own_scores(continuum):
    scores = continuum.stations.groupby("role")[["commute", "offpeak", "night"]].mean()
    assert len(continuum.model.types) >= 5
    assert list(scores.idxmax()[:2]) == ["residential", "visitor"]
    assert scores["commute"].idxmin() == "employment"


@pytest.mark.parametrize("n_clusters", [4, 7])
def test_name_and_color_persist_across_periods_and_counts(continuum, n_clusters):
    later = classify_flows(make_continuum_flows(seed=1), n_clusters=n_clusters)
    assert later.stations["cluster"].nunique() == n_clusters
    colors = {item.name: item.color for item in continuum.model.types}
    common = [item for item in later.model.types if item.name in colors]
    assert len(common) >= 4
    assert all(item.color == colors[item.name] for item in common)
    assert (later.stations["role"] == continuum.stations["role"]).mean() > 0.7


def test_vote_decides_each_type(continuum):
    for station, texts in continuum.classification.votes.iterrows():
        counts = Counter()
        for count, number in re.findall(r"(\d+) for (\d+)", " ".join(texts)):
            counts[int(number)] += int(count)
        if continuum.stations.loc[station, "status"] != "outlier":
            assert counts[continuum.stations.loc[station, "cluster"]] == max(counts.values())
    assert continuum.classification.votes.nunique(axis=1).max() > 1


@pytest.mark.parametrize(("count", "is_outlier"), [(1, True), (2, True), (3, False)])
def test_similar_outliers_form_a_type(count, is_outlier):
    stations = classify_flows(
        combine_flows(make_continuum_flows(), make_flows({"market": count}, 14))
    ).stations
    (name,) = set(stations["type"].filter(like="market"))
    assert (name == "Outlier") == is_outlier
    assert (stations["type"] == name).sum() == count or is_outlier


def test_unforeseen_type_is_found_within_a_continuum():
    flows = make_continuum_flows()
    is_planted = flows["station"].cat.codes < 8
    daily = flows.groupby(["station", "date"], observed=True)["entries"].transform("sum")
    flows[COUNTS] = flows[COUNTS].add(0.25 * daily * (is_planted & (flows["time"] == "15:00")), axis=0)
    types = classify_flows(flows).stations["type"]
    name = types.iloc[:8].mode()[0]
    assert (types.iloc[:8] == name).sum() >= 5
    assert (types.iloc[8:] == name).sum() <= 1


def test_noisy_types_are_reported_as_unstable(continuum):
    assert not continuum.classification.warnings
    warnings = classify_flows(make_continuum_flows(size=15)).classification.warnings
    assert any("not stable" in warning for warning in warnings)


def test_unsupported_count_warns():
    result = classify_flows(make_flows({"home": 10, "work": 10}, days=7), n_clusters=4)
    assert result.stations["cluster"].nunique() == 4
    assert "supports only 2 types" in result.classification.warnings[0]


def test_friday_weekend_is_inferred_and_kept_by_baseline(result):
    earlier = FLOWS.assign(date=FLOWS["date"] - pd.Timedelta(days=1))
    inferred = classify_flows(earlier)
    pd.testing.assert_series_equal(inferred.stations["wd_entries"], result.stations["wd_entries"])
    without_mondays = earlier[earlier["date"].dt.day_of_week != 0]  # too few weekdays to infer from
    assert "fri_ratio" in classify_flows(without_mondays, baseline=inferred.profiles).stations
    assert "fri_ratio" not in classify_flows(earlier, calendar=Calendar(weekend=(5, 6))).stations


def test_friday_holiday_does_not_move_the_weekend():
    flows = make_flows({"home": 6, "work": 6}, days=7)
    flows.loc[flows["date"] == "2024-01-05", COUNTS] //= 3
    assert classify_flows(flows).days.array.calendar.weekend == (5, 6)


@pytest.mark.parametrize("method", METHODS)
def test_empty_or_constant_station_has_no_data(method):
    flows = make_flows({"home": 8, "work": 8}, days=7)
    flows.loc[flows["station"] == "home 0", COUNTS] = 0
    flows.loc[flows["station"] == "home 1", COUNTS] = 7
    stations = classify_flows(flows, method=method, n_clusters=2).stations
    assert list(stations.index[stations["status"] == "no data"]) == ["home 0", "home 1"]
    assert stations.iloc[2:][["cluster", "stability", "am_share"]].notna().all().all()
    with pytest.raises(InputError, match="`n_clusters` is 15, but only 14 stations"):
        classify_flows(flows, method=method, n_clusters=15)


def test_sparse_station_is_provisional():
    flows = FLOWS[(FLOWS["station"] != "work 0") | FLOWS["date"].between("2024-01-17", "2024-01-19")].copy()
    flows.loc[flows["station"] == "home 0", "exits"] = 0
    result = classify_flows(flows)
    assert get_roles(result) == NAMES
    assert result.stations.loc["work 0", "note"].endswith("Provisional: only 3 days.")
    assert result.stations.loc["home 0", "note"].endswith("Provisional: no exits counts.")
    assert (
        classify_flows(flows, method="published", n_clusters=3).stations.loc["work 0", "status"] == "no data"
    )


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_result_is_independent_of_row_order(result, seed):
    layer = make_station_layer(FLOWS).sample(frac=1, random_state=seed)
    shuffled = find_station_types(layer, FLOWS.sample(frac=1, random_state=seed), "name")
    pd.testing.assert_frame_equal(shuffled.features.sort_index(), result.features)


@settings(max_examples=12)
@given(st.integers(4, 12), st.integers(1, 9), st.none() | st.integers(2, 4))
def test_tiny_network_has_unique_names(stations, days, clusters):
    flows = make_flows({"home": stations // 2, "work": stations - stations // 2}, days, start="2024-01-05")
    small = classify_flows(flows, n_clusters=clusters)
    types = small.model.types
    assert (
        len({station_type.name for station_type in types})
        == len({station_type.color for station_type in types})
        == (clusters or len(types))
    )
    assert "nan" not in " ".join(small.stations["note"])
    if days == 1:
        assert (
            "Station types"
            in build_station_types_report(small, make_station_layer(flows)[["lon", "lat"]]).render_html()
        )


def test_undated_report_notes_missing_stability():
    days = FLOWS.groupby(["station", "day_type", "time"], observed=True, as_index=False)[COUNTS].mean()
    flows = validate_flows(days.assign(date=None, minutes=60))
    result = classify_flows(flows)
    assert get_roles(result) == NAMES
    assert (
        "stability over time was not measured"
        in build_station_types_report(result, make_station_layer(flows)[["lon", "lat"]]).render_html()
    )


def classify_city(city, **days):
    return find_station_types(
        city.stations, simulate_flows(city, make_calendar(city, **days)), "station"
    ).features


@pytest.mark.parametrize("types", [3, 4, 5, 6, 7])
def test_simulated_types_and_outliers_are_recovered(types):
    city = make_city(90, types, special=3, seed=100 + types)
    actual, truth = classify_city(city, holidays=1, damaged=4), city.stations
    special = truth["true_kind"] == "special"
    assert actual["cluster"].nunique() == types
    assert (actual.loc[special, "status"] == "outlier").all()
    assert (actual.loc[~special, "status"] == "outlier").mean() < 0.04
    assert (
        adjusted_rand_score(truth["true_type"][actual["cluster"].notna()], actual["cluster"].dropna()) > 0.95
    )


def test_stability_predicts_changes():
    stability, changed = [], []
    for seed in range(6):
        city = make_city(150, 3, borderline=40, variation=2, seed=seed)
        first, second = (classify_city(city, days=7, start=start) for start in ("2025-03-03", "2025-04-07"))
        both = first["cluster"].notna() & second["cluster"].notna()
        labels = align_labels(np.array([run.loc[both, "cluster"].to_numpy(int) for run in (first, second)]))
        stability += list(first.loc[both, "stability"])
        changed += list(labels[0] != labels[1])
    assert roc_auc_score(changed, -np.array(stability)) >= 0.8


@pytest.mark.parametrize("city", EXPECTED_ROLES)
def test_real_stations_have_expected_roles(data, city):
    stations = classify_flows(load_real_flows(data, city)).stations
    assert not find_unexpected_roles(stations, city)
    assert stations["cluster"].nunique() >= 5
    assert (stations["status"] == "outlier").mean() <= 0.04


@pytest.mark.parametrize(
    ("city", "first_day"), [("bengaluru", dt.date(2025, 9, 1)), ("hangzhou", dt.date(2019, 1, 1))]
)
def test_real_types_agree_between_periods(data, city, first_day):
    periods = Calendar(first_day, first_day.replace(day=14)), Calendar(first_day.replace(day=15))
    halves = [
        classify_flows(load_real_flows(data, city), calendar=period).stations["cluster"] for period in periods
    ]
    agreement, share = compute_typed_agreement(*halves)
    assert agreement >= 0.9
    assert share >= 0.95


def test_default_members_are_independent_of_seed(continuum):
    pd.testing.assert_frame_equal(
        classify_flows(make_continuum_flows(), random_state=9).stations, continuum.stations
    )


@pytest.mark.parametrize(
    "options",
    [
        {"method": "paper"},
        {"method": 1},
        {"compare": "Shape"},
        {"members": ["kmeans"]},
        {"members": "Ward"},
        {"members": []},
        {"n_clusters": 0},
        {"random_state": -1},
    ],
)
def test_invalid_option_is_rejected_before_reading_input(options):
    with pytest.raises(InputError) as error:
        find_station_types(None, None, **options)
    assert error.value.parameters == tuple(options)


def test_compare_shape_ignores_volume(result):
    factors = np.where(FLOWS["station"].cat.codes % 2, 16, 1)
    scaled = classify_flows(FLOWS.assign(**FLOWS[COUNTS].mul(factors, axis=0)), compare="shape")
    pd.testing.assert_series_equal(scaled.stations["cluster"], result.stations["cluster"])


def test_result_repr_is_short(result):
    assert repr(result) == "StationTypeResult(n_stations=36, n_types=4)"


def test_summed_days_give_daily_indicators(result):
    stations = classify_flows(aggregate_days(FLOWS)).stations
    columns = ["type", "wd_entries", "wd_exits", "sat_ratio", "peak_hour"]
    pd.testing.assert_frame_equal(stations[columns], result.stations[columns], rtol=1e-3)


@pytest.mark.parametrize("boundaries", [(5, 10, 16, 20, 24), (5, 10, 16, 24)])
@pytest.mark.parametrize("is_dated", [True, False])
def test_named_periods_give_types_without_peak_hour(boundaries, is_dated):
    hourly = make_flows({"home": 10, "work": 10, "flat": 10}, days=7)
    periods = aggregate_periods(hourly, boundaries)
    result = classify_flows(periods if is_dated else aggregate_days(periods))
    assert get_roles(result) == {shape: NAMES[shape] for shape in ("home", "work", "flat")}
    assert result.stations[["peak_hour", "peak_share"]].isna().all(axis=None)
    weekdays = hourly[hourly["day_type"] == "weekday"]
    assert result.stations["wd_entries"].sum() == pytest.approx(weekdays["entries"].sum() / 5, rel=1e-4)


def test_percentages_give_types_without_volumes():
    flows = convert_to_percentages(make_flows({"home": 10, "work": 10, "flat": 10, "night": 1}, days=7))
    result = classify_flows(flows)
    assert get_roles(result) == {shape: NAMES[shape] for shape in ("home", "work", "flat", "night")}
    assert result.stations[["wd_entries", "wd_exits", "sat_ratio"]].isna().all(axis=None)
    html = build_station_types_report(result, make_station_layer(flows)[["lon", "lat"]]).render_html()
    assert "Share of riders" not in html
    with pytest.raises(InputError, match="percentages"):
        classify_flows(flows, compare="volume")
