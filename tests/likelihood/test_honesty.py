"""Intervals hold as often as they say, on the kinds of data that mislead a smooth fit."""

import sys

import numpy as np
import pytest
from scipy import stats

import asyncsim as sim
from asyncsim import losses
from asyncsim.protocols import Adaptive, Likelihood
from asyncsim.protocols.density.likelihood.fit.comb_search import is_probe
from asyncsim.protocols.density.likelihood.fit.evidence import pooled

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::asyncsim.errors.AsyncsimWarning"
)
LEVELS = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])


def column(law, rows=50_000):
    return law.ppf((np.arange(rows) + 0.5) / rows)


def run(source, players=20_000, bits=3, seed=1, protocol=None):
    return sim.Scenario(protocol or Likelihood(), source, players, bits, seed).run("batch")


def held(interval, truth):
    return np.mean((interval[0] <= truth) & (truth <= interval[1]))


@pytest.mark.parametrize(("protocol", "runs"), [(Likelihood(), 12), (Adaptive(rounds=2), 12)])
def test_intervals_hold_a_density_nine_times_in_ten(protocol, runs):
    x, shares = (np.arange(4096) + 0.5) / 4096, []
    for seed in range(runs):
        source = sim.Tabulated(stats.beta(5 + 4 * seed, 40).pdf(x) + stats.beta(9, 3).pdf(x))
        estimate = run(source, 10**5, 2, seed, protocol).result
        points = source.quantile(levels := np.linspace(0.02, 0.98, 49))
        shares.append(
            [
                held(estimate.quantile_interval(levels), points),
                held(estimate.cdf_interval(points), levels),
                held(estimate.pdf_band(points), source.pdf(points)),
            ]
        )
    # One run's share has a deviation of about 0.12.
    assert np.mean(shares, axis=0) == pytest.approx(0.9, abs=0.25 / np.sqrt(runs))


def test_peaks_a_few_cells_wide_are_not_fitted_too_narrow():
    x, places = (np.arange(8192) + 0.5) / 8192, np.linspace(0.06, 0.94, 10)
    source = sim.Tabulated(stats.norm(places[:, None], 0.004).pdf(x).sum(axis=0))
    estimate = run(source, 10**6, 3, 0, Likelihood()).result
    assert np.mean(estimate.pdf(places) / source.pdf(places)) == pytest.approx(1, abs=0.02)


def test_the_band_holds_a_density_that_is_rough_everywhere():
    shares = []
    for seed in range(4):
        walk = np.random.default_rng(seed).normal(0, 0.02, 4096).cumsum()
        source = sim.Tabulated(np.exp(walk))
        estimate = run(source, 10**5, 6, seed, Likelihood()).result
        points = source.quantile(np.linspace(0.002, 0.998, 499))
        shares.append(held(estimate.pdf_band(points), source.pdf(points)))
    assert 0.85 < np.mean(shares) < 0.97


@pytest.mark.parametrize(("high", "players"), [(1e8, 20_000), (60_000, 10**5)])
def test_intervals_hold_in_a_sliver_of_the_range_and_the_run_gives_advice(high, players):
    source = sim.Empirical(column(stats.lognorm(0.4, scale=35)), range=(0, high))
    runs = [run(source, players, seed=seed) for seed in range(8)]
    shares = [held(each.result.quantile_interval(LEVELS), source.quantile(LEVELS)) for each in runs]
    assert np.mean(shares) > 0.8
    assert all(
        held(each.result.quantile_interval([0, 1]), source.quantile([0, 1])) == 1 for each in runs
    )
    assert any("--range" in text and "--log" in text for text in runs[0].warnings)


@pytest.mark.parametrize("place", [0, 137.5, np.pi, 400])
def test_an_atom_among_smooth_data_is_an_atom(place):
    values = np.append(column(stats.gamma(3, scale=20), 3000), np.full(7000, place))
    source = sim.Empirical(values, range=(0, 400))
    estimate = run(source).result
    assert estimate.cdf(place) == pytest.approx(source.cdf(place), abs=0.02)
    assert estimate.cdf(place) - estimate.cdf(place - 1e-6) == pytest.approx(0.7, abs=0.02)
    assert estimate.quantile(0.5) == pytest.approx(place, abs=1e-7)
    assert held(estimate.quantile_interval(0.5), place)
    assert losses.ks(estimate, source) < 0.03


@pytest.mark.parametrize(
    ("protocol", "step"), [(Likelihood(), 1), (Likelihood(loss="l2"), 0.1), (Adaptive(rounds=2), 1)]
)
def test_a_die_is_six_atoms(protocol, step):
    source = sim.Empirical(np.arange(1, 7) * step, range=(0, 10 * step))
    estimate = run(source, protocol=protocol).result
    assert estimate.cdf(source.values) == pytest.approx(np.arange(1, 7) / 6, abs=0.02)
    assert estimate.quantile([0.1, 0.4, 0.9]) == pytest.approx(source.values[[0, 2, 5]], abs=1e-12)
    assert estimate.ties == pytest.approx(1 / 6, abs=0.01)
    assert losses.ks(estimate, source) < 0.02
    assert losses.wasserstein(estimate, source) < 0.05 * step


@pytest.mark.parametrize(
    ("protocol", "model"),
    [
        (Likelihood(loss="wasserstein"), {}),
        (Likelihood(loss="wasserstein"), {"epsilon": 3, "faults": sim.Faults(flip=0.01)}),
        (Adaptive(loss="wasserstein", rounds=2), {}),
    ],
)
def test_a_comb_of_any_step_and_origin_is_found_and_claims_no_digits(protocol, model):
    values = (np.rint(column(stats.gamma(6, scale=10)) / np.e**2) + 0.37) * np.e**2
    source = sim.Empirical(values, range=(0, 250))
    estimate = sim.Scenario(protocol, source, 10**5, 3, seed=1, **model).run("batch").result
    # Any law that is smooth across a step is a quarter of one away.
    assert losses.wasserstein(estimate, source) < np.e**2 / 10
    assert held(estimate.quantile_interval(LEVELS), source.quantile(LEVELS)) > 0.8
    assert not len(estimate.atoms)
    assert estimate.pdf([40, 44, 60]) == pytest.approx(
        stats.gamma.pdf([40, 44, 60], 6, 0, 10), 0.25
    )


def test_a_later_round_finds_a_comb_that_the_opening_only_hints_at():
    source = sim.Empirical(np.rint(column(stats.gamma(6, scale=10)) / np.e) * np.e, range=(0, 250))
    posterior = run(source, 10**5, 1, protocol=Adaptive(loss="wasserstein")).result.posterior
    assert any(is_probe(wave.questions) for wave in pooled(posterior.waves)[1:])
    # Its standard error is up to 0.2%.
    assert posterior.grid.comb.step == pytest.approx(np.e, rel=0.006)


@pytest.mark.parametrize("step", [1 / 60, 6, 15.625])
def test_ticks_of_a_clock_are_atoms(step):
    source = sim.Empirical(np.rint(column(stats.gamma(6, scale=2))) * step, range=(0, 50 * step))
    estimate = run(source, 10**5).result
    assert estimate.posterior.grid.step == pytest.approx(step, rel=1e-12)
    assert estimate.quantile([0.1, 0.5]) == pytest.approx(source.quantile([0.1, 0.5]), rel=1e-12)


def test_a_few_round_atoms_do_not_round_the_smooth_data_around_them():
    atoms = np.repeat([1.0, 3, 5, 6], [2000, 1400, 3400, 800])
    source = sim.Empirical(np.append(column(stats.gamma(4, scale=0.5), 2400), atoms), range=(0, 10))
    estimate = run(source, 10**5).result
    assert estimate.atoms.tolist() == [1, 3, 5, 6]
    assert losses.ks(estimate, source) < 0.008


def test_heaps_on_round_values_are_kept_apart_from_the_rest():
    values = column(stats.gamma(6, scale=5))
    source = sim.Empirical(np.append(np.rint(values), np.rint(values / 5) * 5), range=(0, 100))
    estimate, points = run(source, 10**5).result, np.arange(14.5, 45)
    assert estimate.cdf(points) == pytest.approx(source.cdf(points), abs=0.015)


def test_intervals_allow_for_ties_that_few_answers_miss():
    shares = []
    for seed in range(6):
        values = np.random.default_rng(seed).gamma(4, 10, 30)
        source = sim.Empirical(values, range=(0, 200))
        points = source.quantile(LEVELS)
        shares.append(
            held(run(source, 5000, 2, seed).result.cdf_interval(points), source.cdf(points))
        )
    assert np.mean(shares) > 0.85


def test_later_rounds_invent_no_atoms_among_values_that_are_not_round():
    source = sim.Empirical(np.random.default_rng(0).gamma(4, 10, 12), range=(0, 200))
    estimate = run(source, 50_000, 1, protocol=Adaptive(rounds=2)).result
    assert (
        np.abs(np.subtract.outer(estimate.atoms, source.values))
        .min(axis=1, initial=1)
        .max(initial=0)
        < 1e-6
    )


def test_a_sentinel_does_not_hide_the_tail_of_the_other_values():
    values = np.append(column(stats.lognorm(0.4, scale=35), 400), 1e8)
    source = sim.Empirical(values)
    ends = np.array([run(source, seed=seed).result.quantile_interval(0.99) for seed in range(4)])
    assert held(ends.T, source.quantile(0.99)) >= 0.75


def test_a_light_sentinel_beside_the_end_of_the_range_is_within_its_interval():
    values = np.append(column(stats.lognorm(0.5, scale=33), 980), [99_999] * 20)
    source = sim.Empirical(values, range=(0, 1e5))
    for seed in range(4):
        assert held(run(source, 20_000, 3, seed).result.quantile_interval(0.99), 99_999)


def test_few_answers_do_not_round_a_die_to_even_numbers():
    source, levels = sim.Empirical(np.arange(1, 7.0), range=(0, 10)), [0.1, 0.25, 0.75]
    assert held(run(source, 1000, 2, seed=4).result.quantile_interval(levels), [1, 2, 5]) == 1


def test_an_atom_whose_digits_are_a_guess_has_a_wider_interval():
    source = sim.Empirical([1.234, 5.67, 5.67, 8.9123], range=(0, 10))
    done = sim.Scenario(Adaptive(), source, 20_000, 8, seed=1, epsilon=1).run("batch")
    interval = done.result.quantile_interval([0.1, 0.5, 0.85])
    assert held(interval, [1.234, 5.67, 8.9123]) == 1
    assert np.ptp(interval, axis=0).max() < 0.5


def test_a_pile_does_not_hide_the_step_of_rounded_data(root):
    path = root / "scenarios" / "data" / "flight_air_time.csv.gz"
    estimate = run(sim.Empirical.from_file(path, range=(0, 200))).result
    assert estimate.posterior.grid.step == 1
    assert np.ptp(estimate.quantile_interval(0.1)) <= 4


@pytest.mark.parametrize("side", [-1, 1])
def test_a_rare_sentinel_is_within_the_interval_of_its_level(side):
    values = np.append(column(stats.lognorm(0.4, scale=35), 400), side * 1e8)
    estimate = run(sim.Empirical(values)).result
    assert held(estimate.quantile_interval(0.5 + side * 0.499), side * 1e8)


def test_values_that_players_round_to_zero_are_not_said_to_be_zero():
    source = sim.Empirical(column(stats.lognorm(0.4, scale=35)), range=(0, 1e12))
    assert held(run(source).result.quantile_interval(LEVELS), source.quantile(LEVELS)) == 1


def test_a_median_on_the_brink_of_two_counts_gets_both():
    source = sim.Empirical(column(stats.poisson(4.676)), range=(0, 30))
    assert (source.cdf(4), source.quantile(0.5)) == (pytest.approx(0.499, abs=5e-4), 5)
    intervals = [run(source, seed=seed).result.quantile_interval(0.5) for seed in range(8)]
    assert set(intervals) <= {(4, 5), (5, 5), (4, 4)}
    assert intervals.count((4, 4)) <= 1


def test_rounding_on_a_log_scale_does_not_widen_the_tail_s_interval():
    values = column(stats.lognorm(1.5, scale=27), 10**5)
    smooth, rounded = (
        np.ptp(run(sim.Empirical(each, (1, 1e7), True), 10**6, 4).result.quantile_interval(0.99))
        for each in (values, np.rint(values))
    )
    assert rounded < 1.5 * smooth


def test_more_bits_narrow_the_intervals_of_heavy_tailed_counts():
    source = sim.Empirical(np.ceil(column(stats.lomax(1.3, scale=20))), (1, 1e7), log=True)
    estimates = [run(source, 10**5, bits).result for bits in (1, 4, 8)]
    medians, tails = np.ptp([each.quantile_interval([0.5, 0.99]) for each in estimates], axis=1).T
    assert medians.max() <= 1
    assert max(tails[1:]) < tails[0]
    assert tails[2] < 1.3 * tails[1]
    assert estimates[2].quantile(0.99) == pytest.approx(source.quantile(0.99), rel=0.06)


def test_a_flat_density_stays_flat_to_its_ends():
    estimate = run(sim.density("uniform"), 10**5).result
    assert estimate.pdf([0, 0.5, 1]) == pytest.approx(1, abs=0.05)


def test_rounded_data_show_no_false_spike_or_hole(root):
    path = root / "scenarios" / "data" / "flight_air_time.csv.gz"
    source, minutes = sim.Empirical.from_file(path, range=(0, 720)), np.arange(330.0, 356)
    found = run(source, 10**6).result.pdf(minutes)
    assert found == pytest.approx(source.cdf(minutes) - source.cdf(minutes - 1), rel=0.25)


@pytest.mark.parametrize("share", [0.23, 0.04])
def test_values_clipped_to_an_end_are_a_pile_there(share):
    law = stats.lognorm(0.6, scale=100)
    values = np.minimum(column(law), top := law.isf(share))
    estimate = run(sim.Empirical(values, range=(0, top)), 50_000).result
    assert 1 - estimate.cdf(top * (1 - 1e-9)) == pytest.approx(share, abs=0.012)
    assert estimate.quantile(0.99) == top


def test_a_log_range_of_three_hundred_decades():
    source = sim.Empirical(column(stats.lognorm(1)), (sys.float_info.min, 1000), log=True)
    assert run(source).result.quantile(0.99) == pytest.approx(10.24, rel=0.3)


def test_the_mean_s_interval_holds_and_is_not_idly_wide():
    source = sim.Empirical(column(stats.gamma(4, scale=10)), range=(0, 200))
    intervals = np.array([run(source, seed=seed).result.mean_interval() for seed in range(10)])
    assert held(intervals.T, source.values.mean()) >= 0.7
    assert np.diff(intervals).mean() < 2 * 3.3 * source.values.std() / np.sqrt(20_000)


def test_an_empty_stretch_of_a_log_scale_does_not_widen_the_mean_s_interval():
    source = sim.Empirical(column(stats.lognorm(1, scale=100)), (1, 1e7), log=True)
    width = np.ptp(run(source, 10**5, 4).result.mean_interval())
    assert 0.9 < width / (3.3 * source.values.std() / np.sqrt(10**5)) < 1.6


def test_later_rounds_weigh_two_far_clusters_well():
    near = column(stats.gamma(3, scale=100))
    source = sim.Empirical(np.append(near, near + 6e6), range=(0, 1.5e7))
    estimate = run(source, 50_000, protocol=Adaptive(loss="wasserstein", rounds=3)).result
    assert held(estimate.cdf_interval(3e6, level=0.99), 0.5)
    assert estimate.cdf(5.9e6) - estimate.cdf(1e5) < 1e-3


def test_blurring_a_fitted_shape_moves_no_mass_far(root):
    """With this seed, the last fit has shapes with large weights that cancel."""
    source = sim.Empirical.from_file(
        root / "scenarios/data/nyc_temp_dewpoint.csv.gz", "dewp", (-15, 85)
    )
    run = sim.Scenario(Adaptive(loss="wasserstein"), source, 10**5, 3, 234460694407497).run("batch")
    assert run.losses["ks"] < 0.03  # the heaviest value holds 2%


def test_a_spike_that_no_hash_confirms_may_lie_beside_the_value():
    values = np.array([2.231861, 6.213518, 7.070836])
    source = sim.Empirical(values.repeat([8, 21, 21]), range=(0, 10))
    for seed in range(6):
        estimate = run(source, 10**5, 1, seed, Likelihood(loss="l2")).result
        assert held(estimate.quantile_interval([0.08, 0.37, 0.79]), values) == 1


@pytest.mark.parametrize(("low", "unit"), [(1.0, 2.0**-44), (0.0, 1e-310), (-8e307, 3e306)])
def test_ties_at_the_limits_of_floats(low, unit):
    counts = np.rint(column(stats.norm(20, 2)))
    source = sim.Empirical(low + counts * unit, range=(low, low + 50 * unit))
    median = run(source, 10**5, 6).result.quantile(0.5)
    assert (median - low) / unit == pytest.approx(20, abs=0.2)


def test_a_run_aimed_at_the_density_still_finds_ties_that_are_plain():
    values = np.append(column(stats.gamma(6, scale=5)), np.full(len(column(stats.norm())), 42.0))
    source = sim.Empirical(values, range=(0, 100))
    assert run(source, 10**5, 2, 0, Likelihood(loss="l2")).result.atoms.tolist() == [42]
