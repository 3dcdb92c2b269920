import math

import numpy as np
import pytest
from scipy import stats

from asyncsim import InputError
from asyncsim.experiments import fit_slope, mean_interval, paired_ratio

TRIALS = 1000  # a coverage near 0.95 is then measured to ±0.007


def coverage(intervals, truth):
    return np.mean([found.low <= truth <= found.high for found in intervals])


@pytest.mark.parametrize("freedom", [1, 8])
def test_a_mean_of_skewed_losses_is_covered(freedom):
    samples = np.random.default_rng(1).chisquare(freedom, (TRIALS, 20))
    assert 0.90 < coverage(map(mean_interval, samples), freedom) < 0.975


def test_zeros_and_ones_get_wilsons_interval():
    for ones in (0, 3, 20):
        truth = stats.binomtest(ones, 20).proportion_ci(method="wilson")
        found = mean_interval([1] * ones + [0] * (20 - ones))
        assert found == pytest.approx((ones / 20, truth.low, truth.high))


def test_values_of_both_signs_get_students_interval():
    values = [-1.0, 2.0, 0.5, 3.0]
    assert mean_interval(values)[1:] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_a_paired_ratio_is_covered_and_gains_from_the_pairing():
    random = np.random.default_rng(2)
    shared = random.lognormal(0, 1, (TRIALS, 20))
    tops, bottoms = (shared * random.gamma(50, 1 / 50, shared.shape) * size for size in (3, 1))
    found = list(map(paired_ratio, tops, bottoms))
    assert 0.90 < coverage(found, 3) < 0.975
    unpaired = paired_ratio(tops[0], bottoms[1])
    assert unpaired.high / unpaired.low > 2 * found[0].high / found[0].low


def test_a_slope_is_covered():
    random, x = np.random.default_rng(3), np.array([1e3, 1e4, 3e4, 1e6])
    losses = x[:, None] ** -0.6 * random.chisquare(6, (TRIALS, 4, 10))
    assert 0.92 < coverage((fit_slope(x, repeats) for repeats in losses), -0.6) < 0.975


def test_one_repeat_has_a_value_and_no_interval():
    for found in (mean_interval([2]), paired_ratio([4], [2]), fit_slope([1, 3], [[1], [9]])):
        assert found.value == pytest.approx(2)
        assert math.isnan(found.low)
        assert str(found) == "2"


@pytest.mark.parametrize(
    "call",
    [
        lambda: mean_interval([]),
        lambda: paired_ratio([1, 2], [1]),
        lambda: fit_slope([5, 5], [[1], [2]]),
        lambda: fit_slope([0, 5], [[1], [2]]),
    ],
)
def test_unusable_numbers_are_refused(call):
    with pytest.raises(InputError):
        call()
