"""Adding up counts, against pandas."""

import numpy as np
import pandas as pd
import pytest

from tapatlas.core.records import aggregation
from tapatlas.core.records.counts import import_counts
from tapatlas.core.records.statistics import Reason

KEYS, COUNTS = ["station", "date", "time"], ["entries", "exits"]


def gate_counts(seed, gates):
    """Rows in no order, of which a fifth are missing and a few have a count that is blank or unreadable."""
    random = np.random.default_rng(seed)
    days, hours = pd.date_range("2024-03-04", periods=3), [f"{hour:02}:00" for hour in range(6, 22)]
    levels = [["Ash", "Beech", "Cedar"], days.strftime("%Y-%m-%d"), hours, [f"G{n}" for n in range(gates)]]
    rows = pd.MultiIndex.from_product(levels, names=[*KEYS, "gate"])
    table = pd.DataFrame(random.poisson(300, (len(rows), 2)), rows, COUNTS).reset_index().astype(object)
    table = table.sample(frac=0.8, random_state=seed, ignore_index=True)
    table.loc[:4, "entries"], table.loc[5:9, "exits"] = "", "error"
    return table


@pytest.mark.parametrize("gates", [1, 2, 6])
@pytest.mark.parametrize("seed", range(3))
def test_sum_counts_adds_gates_and_marks_unreadable_unknown(tmp_path, seed, gates):
    table = gate_counts(seed, gates)
    table.to_csv(tmp_path / "counts.csv", index=False)
    imported = import_counts(tmp_path / "counts.csv")
    slots = [table[key] for key in KEYS]
    expected = table[COUNTS].apply(pd.to_numeric, errors="coerce").groupby(slots).sum(min_count=1)
    expected = expected.mask(table[COUNTS].eq("error").groupby(slots).any())
    assert imported.flows[KEYS].astype(str).to_numpy().tolist() == list(map(list, expected.index))
    np.testing.assert_array_equal(imported.flows[COUNTS], expected)
    (lost,) = imported.statistics.rejected_items
    assert (lost.count, lost.locations) == (5, [f"line {line}" for line in range(7, 12)])


def test_sum_counts_matches_when_grouped_in_sql(tmp_path, monkeypatch):
    gate_counts(0, 2).to_csv(tmp_path / "counts.csv", index=False)
    fetched = import_counts(tmp_path / "counts.csv").flows
    monkeypatch.setattr(aggregation, "MAX_FLOW_ROWS", 200)
    pd.testing.assert_frame_equal(import_counts(tmp_path / "counts.csv").flows, fetched)


def test_pair_without_time_is_rejected_once(tmp_path):
    table = gate_counts(0, 3).rename(columns={"station": "origin", "gate": "destination", "entries": "trips"})
    table = table.iloc[10:].drop(columns="exits")
    table.loc[10, "time"], table.loc[11, "destination"] = "never", ""
    table.to_csv(tmp_path / "trips.csv", index=False)
    statistics = import_counts(tmp_path / "trips.csv").statistics
    assert [(entry.reason, entry.count) for entry in statistics.rejected_rows] == [(Reason.TIME, 1)]
    assert [(entry.reason, entry.count) for entry in statistics.rejected_items] == [(Reason.STATION, 1)]
