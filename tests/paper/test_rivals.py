"""The smoothed histogram and log buckets, against what their plain forms allow."""

import numpy as np
import pytest
from scipy import stats

import asyncsim as sim
from asyncsim.testing import check_engines

pytestmark = pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
LATENCY = sim.Empirical(stats.lognorm(1, scale=30).ppf(np.arange(0.5, 1e4) / 1e4), (0, 10**6))


def scenario(source, players, bits, flip=0, **options):
    protocol = sim.protocol("histogram", **options)
    return sim.Scenario(protocol, source, players, bits, 1, faults=sim.Faults(flip=flip))


@pytest.mark.parametrize(("bits", "flip"), [(1, 0), (3, 0), (12, 0), (3, 0.05)])
def test_smoothing_beats_steps_with_any_number_of_bins(bits, flip):
    def error(**options):
        return scenario(stats.beta(4, 7), 10**5, bits, flip, **options).run("batch").losses["l2"]

    assert error(smooth=True) < min(error(bins=bins) for bins in (7, 14, 21, 28, 42, 63))


def test_steps_that_fit_the_bins_are_drawn_as_steps():
    steps = sim.Tabulated([1, 5, 2, 9] * 4)
    assert scenario(steps, 10**6, 5, bins=32, smooth=True).run("batch").losses["l2"] < 1e-4


def test_a_peak_of_a_few_bins_is_drawn_without_ringing():
    # A cubic spline through the distribution function at these edges has an error of 0.72.
    peak = sim.Law(stats.norm(0.43, 0.03), range=(0, 1))
    assert scenario(peak, 10**6, 4, bins=16, smooth=True).run("batch").losses["l2"] < 0.05


def test_smoothing_leaves_empty_bins_empty():
    run = scenario(sim.Empirical([3], (0, 10)), 4000, 12, bins=4096, smooth=True).run("batch")
    assert run.losses["wasserstein"] < 0.02


def test_log_buckets_resolve_a_sliver_of_a_linear_range():
    run = scenario(LATENCY, 10**5, 8, log=True).run("batch")
    levels = [0.1, 0.5, 0.99]
    assert run.result.quantile(levels) == pytest.approx(LATENCY.quantile(levels), rel=0.04)
    assert run.result.edges * 1e6 == pytest.approx(np.geomspace(1, 1e6 + 1, 257) - 1)
    assert np.array_equal(sim.replay(run.transcript).result.masses, run.result.masses)
    check_engines(scenario(LATENCY, 300, 3, log=True, smooth=True))


@pytest.mark.parametrize("options", [{"smooth": True}, {"log": True}], ids=str)
@pytest.mark.parametrize(("players", "bits"), [(1, 1), (2, 62), (40, 2)])
def test_few_players_give_a_valid_estimate(options, players, bits):
    run = scenario(LATENCY, players, bits, **options).run("batch")
    assert run.result.masses.sum() == pytest.approx(1)
    assert any("too few players" in text for text in run.warnings)


def test_a_replay_may_smooth_a_plain_histogram():
    run = scenario(stats.beta(4, 7), 10**5, 3).run("batch")
    smooth = sim.replay(run.transcript, smooth=True).result
    assert sim.losses.lr(smooth, stats.beta(4, 7)) < run.losses["l2"] / 2
    assert sim.replay(run.transcript, log=False).settings == run.settings
    with pytest.raises(sim.InputError, match="could have changed"):
        sim.replay(run.transcript, log=True)
