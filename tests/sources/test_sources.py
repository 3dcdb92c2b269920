import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import asyncsim as sim
from asyncsim import sources
from asyncsim._base import normal
from asyncsim._base.alias import AliasTable
from asyncsim._base.coins import Coins
from asyncsim.errors import AsyncsimWarning, InputError
from asyncsim.estimates import Estimate
from asyncsim.problems import Density
from asyncsim.sources import Discrete, Empirical, Gaussian, Law, Tabulated, density, zipf
from asyncsim.sources.base import content_hash

DATA = Path(__file__).parents[2] / "scenarios" / "data"
RNG = np.random.default_rng(0)


def draw(source, size=50_000):
    return source.draw(Coins.from_seed(1, "test").words("x", range(size)))


@pytest.mark.parametrize(
    "weights",
    [[1], [0, 1], [1, 1, 1], [1] * 8, [0, 0, 5, 0, 1e-9], RNG.random(1000) ** 9, [3, 1, 1, 3]],
)
def test_the_alias_table_holds_the_law_exactly(weights):
    wanted = np.array(weights) / np.sum(weights)
    table = AliasTable.of(wanted)
    columns = 2**table.column_bits
    own = np.arange(columns)
    kept, alias = (table.entries >> 32) / 2**32, own ^ (table.entries % 2**32).astype(int)
    law = (kept + np.bincount(alias, 1 - kept, minlength=columns)) / columns
    assert np.abs(law[: len(wanted)] - wanted).sum() <= 2**-32
    starts = np.arange(columns, dtype=np.uint64) << np.uint64(64 - table.column_bits)
    extremes = np.concatenate([starts, starts - np.uint64(1)])
    assert (wanted[table.pick(extremes)] > 0).all()


LAWS = [stats.beta(0.5, 2), stats.norm(3, 2), stats.expon(), stats.t(3), stats.cauchy()]


@pytest.mark.parametrize(
    "source",
    [
        *map(density, [*sources.DENSITIES, "uniform"]),
        Tabulated([1, 0, 2]),
        *map(Law, LAWS),
        Law(stats.lognorm(2), log=True),
        sources.as_source(stats.rv_histogram(([1, 3], [0, 1, 2]))),
    ],
    ids=repr,
)
def test_samples_follow_the_truth(source):
    samples = draw(source)
    assert 0 <= samples.min() <= samples.max() <= 1
    assert stats.kstest(source.domain.from_unit(samples), source.cdf).pvalue > 1e-3
    assert source.cdf(source.quantile([0.1, 0.9])) == pytest.approx([0.1, 0.9])


def test_the_place_within_a_cell_is_independent_of_the_cell():
    samples = draw(Tabulated([1, 5, 2]), 400_000)
    expected = np.repeat([1, 5, 2], 50) * 1000
    assert stats.chisquare(np.histogram(samples, 150, (0, 1))[0], expected).pvalue > 1e-3


def test_named_densities_match_their_definitions():
    x = np.linspace(0, 1, 1001)
    parts = [(0.5, stats.norm()), *((0.1, stats.norm(i / 2 - 1, 0.1)) for i in range(5))]
    claw = sum(w * (law.cdf(6.4 * x - 3.2) - law.cdf(-3.2)) for w, law in parts)
    assert density("claw").cdf(x) == pytest.approx(claw / claw[-1], abs=1e-8)
    assert density("exponential").pdf(x) == pytest.approx(8 * np.exp(-8 * x) / -np.expm1(-8))
    blocks = density("blocks").pdf([0.05, 0.12, 0.14, 0.9, 1.1])
    assert blocks / blocks[0] * 2.5 == pytest.approx([2.5, 6.5, 1.5, 2.5, 0])
    assert len(sources.DENSITIES) == 13


@pytest.mark.parametrize("name", sources.DENSITIES)
def test_a_named_densitys_table_is_close_to_its_formula(name):
    source = density(name)
    x = np.random.default_rng(1).random(50_000)
    assert np.mean((source.pdf(x) - Tabulated.pdf(source, x)) ** 2) < 5e-7


def test_samples_are_the_same_on_every_machine():
    column = Empirical([1, 2, 2, 7], (0, 9))
    built_in = [*map(density, sources.DENSITIES), zipf(1000, 1.5), Gaussian(1, 2), column]
    assert content_hash("", *map(draw, built_in))[:16] == "caf77c994af16ff8"


EVERY_KIND = [
    density("claw"),
    Tabulated([1, 2, 3]),
    Empirical([1, 5, 5, 9]),
    Law(stats.gamma(2)),
    zipf(10),
    Gaussian(2),
]


@pytest.mark.parametrize("source", EVERY_KIND, ids=repr)
def test_a_sample_depends_on_its_own_word_alone_and_survives_pickling(source):
    words = Coins.from_seed(2, "test").words("x", range(50))
    together = source.draw(words.copy())
    copy = pickle.loads(pickle.dumps(source))
    assert together.tolist() == [copy.draw(words[i : i + 1].copy())[0] for i in range(50)]
    assert together.dtype == (np.int64 if isinstance(source, Discrete) else np.float64)
    assert source.draw(words[:0]).shape == (0,)
    assert [other.fingerprint() for other in EVERY_KIND].count(copy.fingerprint()) == 1


def test_discrete_and_gaussian_laws():
    assert zipf(3, 2).probabilities == pytest.approx(np.array([36, 9, 4]) / 49)
    counts = np.bincount(draw(zipf(20)))
    assert stats.chisquare(counts, zipf(20).probabilities * 50_000).pvalue > 1e-3
    assert stats.kstest(draw(Gaussian(-3, 2), 400_000), stats.norm(-3, 2).cdf).pvalue > 1e-3
    entries, own = normal._table().entries, np.arange(2**16)
    kept, alias = (entries >> 32) / 2**32, own ^ (entries % 2**32).astype(int)
    cdf = np.cumsum(kept + np.bincount(alias, 1 - kept, minlength=2**16)) / 2**16
    assert cdf == pytest.approx(stats.norm.cdf(np.linspace(-6.5, 6.5, 2**16 + 1)[1:]), abs=2e-9)


def test_a_discrete_scipy_law_keeps_its_atoms_and_clips_the_rest():
    law = stats.poisson(4)
    source = Law(law, range=(2, 7))
    values = source.domain.from_unit(draw(source))
    assert values == pytest.approx(np.rint(values), abs=1e-8)
    expected = np.diff([0, *law.cdf(range(2, 7)), 1]) * 50_000
    assert stats.chisquare(np.bincount(np.rint(values).astype(int))[2:], expected).pvalue > 1e-3
    assert source.clipped_shares == pytest.approx((law.cdf(1), law.sf(7)))


def test_an_unbounded_law_is_cut_where_stated():
    assert Law(stats.norm()).clipped_shares == pytest.approx((1e-6, 1e-6))
    assert Law(stats.cauchy()).clipped_shares == pytest.approx((1e-3, 1e-3))
    assert "clipped" in Law(stats.norm()).warnings(10)[0]
    assert Law(stats.beta(2, 2)).warnings(10) == []


def test_rows_are_drawn_uniformly_and_the_upper_edge_counts():
    source = Empirical([4, 0, 1, 1, 2], range=(0, 4))
    values, counts = np.unique(draw(source), return_counts=True)
    assert values.tolist() == [0, 0.25, 0.5, 1]
    assert stats.chisquare(counts, np.array([1, 2, 1, 1]) * 10_000).pvalue > 1e-3
    assert source.clipped == 0
    hundred = Empirical(range(1, 101))
    assert hundred.quantile([0, 0.07, 0.071, 1]).tolist() == [1, 7, 8, 100]
    assert hundred.cdf([0, 7, 7.5]).tolist() == [0, 0.07, 0.07]


@pytest.mark.parametrize(
    "values",
    [
        [3, None, 1, 2],
        (2, 1, 3, float("nan")),
        [Decimal(1), 2.0, np.int8(3), pd.NA],
        np.array([1, 2, 3, np.nan], dtype=np.float32),
        np.ma.masked_equal([1, 2, 3, -999], -999),
        pd.Series([1, 2, None, 3], dtype="Int64"),
        pd.Series([1, 2, None, 3], dtype="category"),
        pd.DataFrame({"x": [1, 2, None, 3]}),
        pl.Series([1, None, 2, 3]),
        pl.Series([1, None, 2, 3]).cast(pl.Decimal(9, 2)),
    ],
    ids=lambda values: type(values).__name__,
)
def test_containers_agree(values):
    source = Empirical(values)
    assert (source.used, source.missing) == (3, 1)
    assert (draw(source) == draw(Empirical(np.array([1, 2, 3], dtype=np.uint8)))).all()


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("scale", [60, 1 / 60, 0.3048, 1e-9])
def test_units_do_not_matter(scale, log):
    minutes = np.arange(1, 721)
    shift = 0 if log else 273.15 * scale
    other = Empirical(minutes * scale + shift, (scale + shift, 720 * scale + shift), log)
    assert (draw(other) == draw(Empirical(minutes, (1, 720), log))).all()
    assert Empirical([0.1, 0.1 * 3], (0.1, 0.3), log).clipped == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Empirical([]), "empty"),
        (lambda: Empirical([None, np.nan]), "missing"),
        (lambda: Empirical([5, 5]), "constant.*--range"),
        (lambda: Empirical([1, np.inf], (0, 2)), "infinite"),
        (lambda: Empirical([1, 2], (3, 0)), "reversed"),
        (lambda: Empirical([1, 2], 3), "two numbers"),
        (lambda: Empirical([-1, 2], log=True), "log scale"),
        (lambda: Empirical([1, 2], (-1, 3), log=True), "log scale"),
        (lambda: Empirical([60, 120], (0, 3)), "every value"),
        (lambda: Empirical("data.csv"), "from_file"),
        (lambda: Empirical(["1", "x"]), "numbers"),
        (lambda: Empirical(np.ones((2, 2, 2))), "one column"),
        (lambda: Empirical(np.array([1, 2], dtype="m8[Y]")), "no fixed length"),
        (lambda: Tabulated([1, -1]), "negative"),
        (lambda: Discrete([0, 0]), "zero"),
        (lambda: zipf(10**12), "at most"),
        (lambda: Gaussian(0, 0), "above zero"),
        (lambda: density("clawed"), "claw"),
        (lambda: Law(stats.beta), "frozen"),
        (lambda: Law(stats.norm(0, -1)), "valid"),
        (lambda: Law(stats.norm(), (50, 60)), "clip all"),
        (lambda: Law(stats.norm(), log=True), "log scale"),
        (lambda: sources.as_source([1, 2]), "Empirical"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_narrow_range_withholds_the_quantiles_that_it_clips():
    source = Empirical.from_file(DATA / "flight_air_time.csv.gz", range=(0, 200))
    assert source.censors([0.5, 0.9]).tolist() == [False, True]
    result = Density().qualify(Estimate([1], source.domain), source.describe())
    assert result.quantile(0.5) == 100
    with pytest.warns(AsyncsimWarning):
        assert np.isnan(result.quantile(0.9))
    assert source.quantile(0.9) > 200


def test_a_glitch_is_counted_and_spoils_nothing():
    source = Empirical.from_file(DATA / "nyc_wind_speed.csv.gz", range=(0, 60))
    assert (source.used, source.missing, source.clipped) == (26_111, 4, 1)
    assert not source.censors([0.001, 0.5, 0.9999]).any()
    assert "1 of 26,111" in source.warnings(10)[0]
    assert "outnumber" in source.warnings(10**6)[-1]
    assert "own" in Empirical([1, 2]).warnings(1)[0]


def test_a_value_on_the_edge_counts_in_single_precision_too():
    values = [0.7, 0.9, 1.1, 1.1]
    assert Empirical(np.float32(values), range=(0.7, 1.1)).clipped == 0
    assert Empirical(np.float32([*values, 1.1000002]), range=(0.7, 1.1)).clipped == 1
    assert Empirical([1.7e9, 1.7e9 + 101], range=(1.7e9, 1.7e9 + 100)).clipped == 1


def test_a_subclass_that_draws_in_its_own_way_is_checked_again():
    class Doubled(sim.Tabulated):
        def draw(self, words):
            return 2 * super().draw(words)

    assert sim.density("claw").keeps_to_domain
    with pytest.raises(sim.InputError, match="must return samples in"):
        sim.Scenario(sim.protocol("histogram"), Doubled([1, 1]), 100, 2, seed=1).run()
