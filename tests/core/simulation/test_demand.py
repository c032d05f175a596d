import numpy as np
import pytest
from scipy.stats import norm

from tapatlas.core.simulation.demand import HOME_END, TOUR_NAMES, compute_departure_cdf


def test_departure_cdf_has_one_tenth_off_peak():
    # No commuter leaves home in the peak after 12:00, so these departures are all off-peak.
    cdf = compute_departure_cdf(np.array([0, 12.0, 20, 30]), 0)[HOME_END, TOUR_NAMES.index("commuter")]
    off_peak = norm(14, 4.5)
    assert list(cdf[[0, 3]]) == [0, 1]
    assert cdf[2] - cdf[1] == pytest.approx(0.1 * (off_peak.cdf(20) - off_peak.cdf(12)), rel=0.01)
