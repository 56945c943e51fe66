import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from lusjax.metrics.bootstrap import Estimate, bootstrap
from lusjax.metrics.diagnostic import auc, sensitivity, specificity

scores = st.lists(st.integers(0, 5), min_size=1, max_size=12)


@given(scores, scores)
def test_auc_is_the_mann_whitney_statistic(positives, negatives):
    labels = np.arange(len(positives) + len(negatives)) < len(positives)
    expected = mannwhitneyu(positives, negatives).statistic / (len(positives) * len(negatives))
    assert auc(np.array(positives + negatives, float), labels) == pytest.approx(expected)


def test_sensitivity_and_specificity():
    called, positive = np.array([[1, 1, 0, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0, 0]], bool)
    assert (sensitivity(called, positive), specificity(called, positive)) == (2 / 3, 3 / 4)


def test_the_interval_of_a_mean_is_set_by_patients_and_not_by_their_clips():
    by_patient = np.random.default_rng(0).normal(size=100)
    values = np.repeat(by_patient, 9)
    patients = np.repeat(range(100), 9).tolist()
    low, high = bootstrap(lambda i: {"mean": values[i].mean()}, patients)["mean"].interval_95
    assert high - low == pytest.approx(2 * 1.96 * by_patient.std() / 10, rel=0.1)


def test_what_the_data_does_not_define_is_none():
    values, positive = np.array([0.2, 0.7]), np.array([True, True])

    def figures(i):
        return {"auc": auc(values[i], positive[i]), "sensitivity": sensitivity(values[i] > 0.5, positive[i])}

    assert bootstrap(figures, ["a", "a"]) == {"auc": Estimate(None), "sensitivity": Estimate(0.5)}


def test_no_interval_claims_certainty():
    values = np.array([1.0, 1, 1, 1, 1, 0.99])

    def mean(cases):
        return bootstrap(lambda i: {"mean": values[cases][i].mean()}, cases)["mean"]

    assert mean([2, 3, 4, 5]).interval_95 is None  # too few patients
    assert mean([0, 1, 2, 3, 4]).interval_95 is None  # no variation
    assert str(mean([0, 1, 2, 3, 4, 5])) == "0.998 (0.99-1.00)"
