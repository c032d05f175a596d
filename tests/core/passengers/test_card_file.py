from pathlib import Path

import pytest

from tapatlas.core.exceptions import InputError
from tapatlas.core.passengers import card_file
from tapatlas.core.passengers.change import track_passenger_change
from tapatlas.tests.support.passengers import (
    generate_two_years,
    write_test_taps,
)

VERSION_1 = (
    Path(__file__).parents[2] / "data/passengers/cards_version_1.parquet"
)  # made from `generate_two_years`


def test_card_file_opens_version_1(tmp_path):
    change = track_passenger_change(
        write_test_taps(generate_two_years(), tmp_path / "taps.parquet"), VERSION_1
    )
    assert change.card_file.names == ["Commuters", "Weekend riders"]
    assert change.comparison.counts.tolist() == [[30, 20], [0, 30]]
    assert change.comparison.is_significant


def test_card_file_rejects_other_files(tmp_path, monkeypatch):
    taps = write_test_taps(generate_two_years(), tmp_path / "taps.parquet")
    (cut := tmp_path / "cut.parquet").write_bytes(VERSION_1.read_bytes()[:-20])
    monkeypatch.setattr(card_file, "FORMAT_VERSION", 0)
    for path, message in {
        taps: "not a card file",
        cut: "damaged",
        tmp_path / "x": "no card file",
        VERSION_1: "later",
    }.items():
        with pytest.raises(InputError, match=message):
            track_passenger_change(taps, path)
