import numpy as np
import pytest

from tapatlas.core.passengers.permutation_test import ExcessTransitions, PeriodComparison, _compute_excess


@pytest.mark.parametrize(
    ("z_score", "switch_rate", "expected"), [(3.1, 0.011, True), (2.9, 0.5, False), (50, 0.009, False)]
)
def test_comparison_needs_three_standard_errors_and_one_percent(z_score, switch_rate, expected):
    excess = ExcessTransitions(np.zeros((2, 2)), switch_rate, 0.001, z_score, 1000)
    assert PeriodComparison("2024", "2025", np.eye(2), excess).is_significant is expected


def test_excess_weights_unchanged_cards_by_inverse_stay_rate():
    # Each of four cards keeps its pattern in a third of the draws. One was observed to, and represents three.
    later_labels = np.array([[0, 1, 1, 1], [1, 0, 0, 0], [1, 1, 1, 1]])
    label_pairs = np.stack([np.zeros_like(later_labels), later_labels], axis=2)
    assert _compute_excess(label_pairs, 2).switch_rate == pytest.approx(1 / 4)
