import numpy as np
import pytest
from scipy.stats import fisher_exact

from tapatlas.core.attributes.agreement_significance import compute_agreement_p_value
from tapatlas.core.feedback import NULL_FEEDBACK


def test_p_value_matches_fishers_exact_test_for_equal_margins():
    first = np.repeat([0, 0, 1, 1], [14, 6, 6, 14])
    second = np.repeat([0, 1, 0, 1], [14, 6, 6, 14])
    p_value = compute_agreement_p_value(first, second, 100, NULL_FEEDBACK)
    assert p_value == pytest.approx(fisher_exact([[14, 6], [6, 14]]).pvalue, rel=0.3)


def test_p_value_separates_related_from_unrelated_fields_with_many_labels():
    labels, unrelated = np.random.default_rng(0).integers(300, size=(2, 3000))
    assert compute_agreement_p_value(labels, 299 - labels, 1, NULL_FEEDBACK) == 0.001
    assert compute_agreement_p_value(labels, unrelated, 1, NULL_FEEDBACK) > 0.01
