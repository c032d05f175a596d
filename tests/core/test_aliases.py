import pandas as pd
import pytest

from tapatlas.core.aliases import SavedMatch, matches_from_rows, matches_to_rows, parse_aliases
from tapatlas.core.exceptions import InputError


def test_parse_aliases_reads_table_of_matches():
    table = pd.DataFrame(
        {
            "fid": [1, 2, 3, 4],
            "station": [101.0, "Depot", "Harbor", "Quay"],
            "match": ["Alder", None, None, "Birch"],
            "method": ["alias", "excluded", "unmatched", "excluded"],
        }
    )
    assert parse_aliases(table) == {"101": "Alder", "Depot": None, "Quay": "Birch"}
    assert parse_aliases(table.iloc[:, ::-1].rename(columns=str.upper)) == parse_aliases(table)


def test_parse_aliases_keeps_first_row_without_header():
    table = pd.DataFrame({"Old Station": ["Quay"], "New Station": ["Pier"]})
    assert parse_aliases(table) == {"Old Station": "New Station", "Quay": "Pier"}


@pytest.mark.parametrize(
    ("aliases", "message"),
    [
        (pd.DataFrame({"name": ["a"]}), "two columns"),
        (pd.DataFrame({"alias": ["Quay", "QUAY"], "name": ["a", "b"]}), "several names for “QUAY”"),
        ("aliases.csv", "DataFrame or a mapping; got str"),
    ],
)
def test_parse_aliases_rejects_invalid_input(aliases, message):
    with pytest.raises(InputError, match=message):
        parse_aliases(aliases)


def test_saved_matches_round_trip():
    matches = (SavedMatch("0101", "101", "leading zeros"), SavedMatch("Depot", None, "excluded"))
    assert matches_from_rows(matches_to_rows(matches)) == matches
    assert matches_from_rows(pd.DataFrame({"kind": ["station"], "station": ["Quay"]})) == ()
