import pytest

from tapatlas.core.stations.name_rules import NameIndex, abbreviate, fold_case
from tapatlas.core.stations.name_suggestions import NameSuggester

NAMES = [
    *("Harbour", "Martin Luther King Road", "Mill Road", "Old Town, Guildhall", "马安山"),
    *("Terminal 4", "Terminals 5", "Quay East", "Quay West"),
]


def rank(query, matched_names=()):
    suggester = NameSuggester(NameIndex(NAMES), matched_names)
    return [suggestion.name for suggestion in suggester.rank(abbreviate(fold_case(query)), 5)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Harbor", "Harbour"),
        ("MLK Road", "Martin Luther King Road"),
        ("M. L. K. Rd", "Martin Luther King Road"),
        ("Guildhall", "Old Town, Guildhall"),
        ("Terminal 5", "Terminals 5"),
        ("马鞍山", "马安山"),
    ],
)
def test_rank_puts_intended_name_first(query, expected):
    assert rank(query)[0] == expected


@pytest.mark.parametrize("query", ["Zoo", "?", "12345"])
def test_rank_suggests_nothing_for_unrelated_name(query):
    assert rank(query) == []


def test_rank_prefers_station_without_match():
    assert rank("Quay")[:2] == ["Quay East", "Quay West"]
    assert rank("Quay", {"Quay East"})[:2] == ["Quay West", "Quay East"]
