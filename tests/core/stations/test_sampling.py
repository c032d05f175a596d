import numpy as np
import pytest

from tapatlas.core.feedback import DEFAULT_FEEDBACK
from tapatlas.core.stations.profiles import build_typical_days
from tapatlas.core.stations.recommended import embed_stations
from tapatlas.core.stations.sampling import StationSample
from tapatlas.tests.support.stations import aggregate_days, make_continuum_flows


def embed_flows(flows):
    days = build_typical_days(flows)
    return embed_stations(
        StationSample(days, np.ones(len(days.array.stations), bool)), "shape", DEFAULT_FEEDBACK
    )


@pytest.mark.parametrize(("days", "is_dated"), [(1, True), (14, True), (56, True), (14, False)])
def test_perturbations_match_independent_periods(days, is_dated):
    periods = [make_continuum_flows(120, days, seed, size=800) for seed in (0, 1)]
    first, second = (embed_flows(flows if is_dated else aggregate_days(flows)) for flows in periods)
    expected = (first.points - second.points).var(axis=0).sum() / 2
    assert (first.perturbations**2).sum(axis=2).mean() == pytest.approx(expected, rel=0.3)


def test_scores_resist_one_day_of_unusual_shape():
    flows = make_continuum_flows(12)
    expected = embed_flows(flows).scores[0, 2]
    is_day = (flows["station"] == "blend 000") & (flows["date"] == "2024-01-10")
    flows.loc[is_day & (flows["time"] == "22:00"), "entries"] += 0.4 * flows.loc[is_day, "entries"].sum()
    assert build_typical_days(flows).mask.all()
    assert embed_flows(flows).scores[0, 2] == pytest.approx(expected, abs=0.1)
