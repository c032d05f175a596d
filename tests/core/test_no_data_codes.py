import numpy as np
import pandas as pd
import pytest

from tapatlas.core.feedback import RecordingFeedback
from tapatlas.core.no_data_codes import find_no_data_codes, mask_no_data_codes

COUNTS = np.arange(0.0, 3000, 70)
CHANGES = np.arange(-1500.0, 1500, 70)


@pytest.mark.parametrize("code", [-666666666, -999999999, -9999, -999.9, -99, -1, 99999, -32768, -3.4e38])
def test_code_among_counts_is_masked_and_counted(code):
    feedback = RecordingFeedback()
    masked = mask_no_data_codes(pd.DataFrame({"people": [code, code, *COUNTS]}), feedback)
    assert list(masked["people"].dropna()) == list(COUNTS)
    assert "2 features" in feedback.warnings[0]


def test_several_codes_are_found_among_negative_values():
    assert find_no_data_codes(np.r_[CHANGES, -666666666, -222222222]) == [-666666666, -222222222]


@pytest.mark.parametrize(
    "values",
    [
        np.r_[CHANGES, -999, -99, -1],
        np.r_[COUNTS * 4, 9999],
        np.r_[COUNTS, 999, 250_000],
        np.array([-1.0, 0, 1, 2]),
        np.array([9999.0]),
        np.array([np.nan]),
    ],
)
def test_plausible_values_are_not_codes(values):
    assert find_no_data_codes(values) == []
