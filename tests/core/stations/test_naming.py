import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tapatlas.core.stations.naming import name_types

DEFAULTS = {"commute": 0.0, "offpeak": 0.0, "night": 0.0, "early": 0.0, "weekend": 0.0, "size": 0.0}


def get_names(*rows, prototypes=None):
    traits = pd.DataFrame([DEFAULTS | {"is_flat": False, "odd_peak": ""} | row for row in rows])
    types, order = name_types(traits, prototypes or [None] * len(rows))
    assert len({item.color for item in types}) == len(rows)
    return [types[index].name for index in np.argsort(order)]


def test_qualifiers_follow_the_scores():
    jobs = {"offpeak": -0.35, "night": 0.4}
    names = get_names(jobs | {"commute": -0.9}, jobs | {"commute": -0.6}, jobs | {"commute": -0.4})
    assert names == ["Employment, very one-way", "Employment", "Employment, more two-way"]


def test_type_loses_the_name_of_a_prototype_that_it_has_left():
    assert get_names({"commute": 0.3}, {"commute": -0.7, "offpeak": -0.4}, prototypes=[6, 0]) == [
        "Mildly residential",
        "Employment",
    ]


def test_unforeseen_types_are_named_by_their_profile():
    names = get_names({"early": 1.2}, {"offpeak": 0.4}, {"offpeak": 0.9, "odd_peak": "peak at 12:00"})
    assert names == ["Early and off-peak", "Visitor", "Visitor, peak at 12:00"]


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 1000))
def test_names_are_unique(seed):
    values = np.random.default_rng(seed).normal(0, 0.2, (20, len(DEFAULTS))).round(1)
    assert len(set(get_names(*(dict(zip(DEFAULTS, row, strict=True)) for row in values)))) == 20
