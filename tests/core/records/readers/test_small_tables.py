import pandas as pd
import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.records.readers.small_tables import read_small_table
from tapatlas.tests.support.fare_tables import write_csv

TABLE = pd.DataFrame({"alias": ["007", "NA", "Quay, North"], "name": ["Bérénice", "Opéra", "Liège"]})


@pytest.mark.parametrize(
    "options",
    [{"encoding": "cp1252"}, {"encoding": "utf-16", "sep": "\t"}, {"sep": ";", "title": "Names\n\n"}],
)
def test_read_small_table_matches_clean_file(tmp_path, options):
    table = read_small_table(write_csv(tmp_path / "a.csv", TABLE, **options))
    assert table.to_dict("list") == TABLE.to_dict("list")


def test_read_small_table_rejects_row_with_extra_cell(tmp_path):
    with pytest.raises(InputError, match="“Quay”"):
        read_small_table(write_csv(tmp_path / "a.csv", TABLE, footer="Quay, South,Dock\n"))
