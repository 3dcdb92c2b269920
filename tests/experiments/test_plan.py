import itertools
import re
import time

import numpy as np
import pytest
from scipy import stats

import asyncsim as sim
from asyncsim.experiments.plan_search import CLOSE, RECOMMEND, ROUGH, Search
from asyncsim.experiments.pool import Pool
from asyncsim.problems import Density
from asyncsim.problems.metrics import as_metric

pytestmark = pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
UNIFORM = sim.Tabulated([1])
QUICK = {"protocols": "histogram", "seed": 1, "workers": 1}


def searched(loss, most=10**9):
    search = Search(most)
    for need in (ROUGH, CLOSE, RECOMMEND):
        while runs := search.request(need):
            for _ in range(runs):
                search.add(loss(search.players))
    return search


@pytest.mark.parametrize(
    ("law", "exponent"), [(stats.halfnorm(), 0.5), (stats.lognorm(0.3), 0.35), (stats.chi2(8), 0.8)]
)
def test_the_search_ends_above_the_exact_answer_and_near_it(law, exponent):
    random = np.random.default_rng(1)
    noise = iter(law.rvs(10**5, random_state=random) / law.ppf(0.9))
    ratios = [
        searched(lambda n, exact=exact: next(noise) * (exact / n) ** exponent).answer / exact
        for exact in np.geomspace(100, 1e7, 50)
    ]
    assert np.mean(np.less(ratios, 1)) <= 0.02
    assert np.median(ratios) < 2
    assert max(ratios) < 4


def test_the_long_test_is_as_strict_as_58_of_60():
    passing, chances = 0.0, {0: 1.0}  # of each number of misses, among the tests that go on
    for runs in range(1, 100):
        chances = {k: 0.9 * chances.get(k, 0) + 0.1 * chances.get(k - 1, 0) for k in range(10)}
        for misses in range(min(runs, 10)):
            losses = {100: [2.0] * misses + [0.5] * (runs - misses)}
            if Search(100, losses=losses).passed(RECOMMEND):
                passing += chances.pop(misses)
    assert 0.05 < passing <= stats.binom.cdf(2, 60, 0.1)


def test_in_a_tie_one_round_beats_several():
    rivals = QUICK | {"protocols": ["mean-two-rounds", "mean-gray"]}
    found = sim.plan(sim.Gaussian(0.3), 1, lambda result, source: 0, 1, **rivals)
    assert found.rows[0].players == found.rows[1].players
    assert (found.rows[0].rounds, found.recommended.rounds) == (2, 1)


@pytest.mark.parametrize("cliff", [300, 70_000, 5_000_000])
@pytest.mark.parametrize(("before", "after"), [(1.05, 0.9), (50, 0), (float("nan"), 0.5)])
def test_the_search_finds_a_cliff(cliff, before, after):
    found = searched(lambda players: before if players < cliff else after)
    assert cliff <= found.passed(RECOMMEND) < 3 * cliff


@pytest.mark.parametrize("chance", [0, 0.5, 0.85, 0.95, 1])
def test_a_target_is_unreachable_only_if_no_number_of_players_met_it(chance):
    random = np.random.default_rng(1)
    searches = [searched(lambda n: random.random() + 1 - chance, 10**5) for _ in range(20)]
    for search in searches:
        met = any(np.mean(np.less_equal(losses, 1)) >= 0.9 for losses in search.losses.values())
        assert not (met and search.unreachable)
    if not 0.5 < chance < 0.9:
        assert [search.unreachable for search in searches] == [chance < 0.9] * 20


def test_a_target_met_too_seldom_to_confirm_is_not_called_unreachable(own):
    runs = itertools.count(1)
    settings = QUICK | {"protocols": own.Share, "max_players": 10}
    found = sim.plan(UNIFORM, 1, lambda result, source: next(runs) % 12 == 0, 0.5, **settings)
    assert (found.recommended, found.rows[0].status) == (None, "unconfirmed")
    assert found.rows[0].error == 0
    assert re.search(r"held in at best 66 of 72 runs", found.reason)


def test_neither_the_clock_nor_the_order_of_runs_changes_a_plan(own, monkeypatch):
    def planned(**more):
        rivals = {"protocols": [own.Share, own.Share(0.01)], "max_players": 3000, "max_runs": 160}
        return sim.plan(UNIFORM, [1, 2], own.distance, 0.1, **QUICK | rivals | more).describe()

    alone = planned()
    assert {row["status"] for row in alone["rows"]} == {"confirmed", "unconfirmed"}
    assert planned(time_limit=1e6) == alone
    # The runs come back in any order, as they do from a busy pool.
    run = Pool.run
    with monkeypatch.context() as patch:
        patch.setattr(Pool, "run", lambda *given: reversed(list(run(*given))))
        for clock in ("monotonic", "perf_counter"):
            patch.setattr(time, clock, itertools.count(step=1000.0).__next__)
        assert planned() == alone


def test_the_budget_of_runs_is_kept_and_a_larger_one_confirms_more(own):
    def planned(runs):
        rivals = {"protocols": [own.Share(shift) for shift in (0, 0.01, 0.02)], "max_runs": runs}
        found = sim.plan(UNIFORM, [1, 2], own.distance, 0.05, **QUICK | rivals)
        assert found.runs <= runs
        assert not found.cut_short
        return found, [row.status for row in found.rows]

    found, statuses = planned(3)
    assert "within the budget of 3 runs" in found.reason
    assert statuses == ["out of runs"] * 6
    assert "out of runs" in str(found)
    short = sim.plan(
        UNIFORM, 1, own.distance, 0.05, **QUICK | {"protocols": own.Share(), "max_runs": 70}
    )
    assert short.runs < 70
    assert "the budget of 70 runs cut" in short.warnings[0]
    assert 0 < planned(160)[1].count("confirmed") < planned(1000)[1].count("confirmed") == 6


def test_each_value_of_a_setting_has_its_rows(cli, own_file):
    mine = ("--protocol", "own.py:Share", "--metric", "own.py:distance", "--drop", "0,0.9")
    asked = ("plan", "--density", "gaussian", *mine, "--bits", 1, "--target", 0.05, "--seed", 1)
    whole, lossy = cli(*asked, "--workers", 1, "--json").json["rows"]
    assert (whole["settings"], lossy["settings"]) == ({}, {"drop": 0.9})
    assert 5 < lossy["players"] / whole["players"] < 20


def test_the_table_and_the_recommendation_name_the_settings(own):
    faults = [sim.Faults(drop=0.5), sim.Faults(drop=0.95)]
    found = sim.plan(
        UNIFORM, 1, own.distance, 0.05, **QUICK | {"protocols": own.Share}, faults=faults
    )
    assert re.search(r"bits +drop +players.*\n.* 1 +0.5 .*\n.* 1 +0.95 ", str(found))
    assert "with 1 bit each, drop=0.5, running Share" in str(found)


@pytest.mark.parametrize(("metric", "size"), [("q0.2", 20), ("wasserstein", 42.5), ("ks", 1)])
def test_a_target_in_percent_is_a_share_of_the_truth(metric, size):
    source = sim.Empirical([-20, -10, 40, 100], range=(-50, 150))
    found = sim.plan(source, 4, metric, "20%", max_players=1e4, **QUICK)
    assert found.target == pytest.approx(size / 5, rel=1e-4)
    assert found.rows == sim.plan(source, 4, metric, found.target, max_players=1e4, **QUICK).rows


def test_the_command_takes_a_target_in_percent(cli, workplace):
    np.save("values.npy", np.arange(1.0, 1001))
    goal = ("--bits", 4, "--metric", "p90", "--target", "5%", "--protocol", "histogram")
    shown = cli("plan", "--data", "values.npy", *goal, "--workers", 1, "--json").json
    assert (shown["target"], shown["relative"]) == (45, "5% of the true 0.9 quantile")


def test_the_recommendation_holds_by_the_binomial_law(own):
    found = sim.plan(UNIFORM, 1, own.distance, 0.01, **QUICK | {"protocols": own.Share})

    def chance(n):
        return stats.binom.cdf(0.51 * n, n, 0.5) - stats.binom.cdf(0.49 * n, n, 0.5)

    best = found.recommended
    assert chance(best.players) > 0.9 > chance(best.players // 3)
    assert (best.status, found.cut_short) == ("confirmed", False)
    assert (best.held, best.runs) in [(32, 32), (55, 56), (70, 72)]


def test_the_command_answers_in_the_datas_units_and_run_takes_its_answer(cli, workplace):
    minutes = np.random.default_rng(1).gamma(3, 40, 50_000).clip(0, 600)
    np.save("minutes.npy", minutes)
    source = ("--data", "minutes.npy", "--range", 0, 600)
    goal = ("--bits", "1,4", "--metric", "wasserstein", "--target", 8, "--protocol", "histogram")
    shown = cli("plan", *source, *goal, "--seed", 1, "--workers", 1, "--json").json
    best, (one, four) = shown["recommended"], shown["rows"]
    assert best == four
    assert one["players"] > 2 * four["players"]
    in_seconds = sim.plan(sim.Empirical(minutes * 60, (0, 36_000)), [1, 4], "w1", 480, **QUICK)
    assert in_seconds.recommended.players == best["players"]
    column, protocol = (
        sim.Empirical(minutes, (0, 600)),
        sim.protocol(best["protocol"], **best["options"]),
    )
    runs = (
        sim.Scenario(protocol, column, best["players"], 4, seed).run("batch") for seed in range(400)
    )
    assert sum(sim.losses.wasserstein(run.result, column) <= 8 for run in runs) >= 360


def test_a_users_protocol_is_recommended_as_it_was_typed(cli, own_file):
    mine = ("--protocol", "own.py:Share", "--set", "shift=0.5,0.01", "--metric", "own.py:distance")
    goal = ("--bits", 1, "--target", 0.05, "--max-players", "1e4", "--workers", 1)
    shown = cli("plan", "--density", "gaussian", *mine, *goal, "--json").json
    assert shown["recommended"]["protocol"] == "own.py:Share"
    assert shown["recommended"]["options"] == {"shift": 0.01}
    assert (shown["rows"][0]["status"], shown["rows"][0]["players"]) == ("unreachable", None)


@pytest.mark.parametrize(
    ("metric", "target", "cause"),
    [("q0.99", 5, "lies outside"), ("wasserstein", 8, "clipping"), ("ks", 0.2, "are equal")],
)
def test_targets_that_nothing_can_reach_need_no_run(metric, target, cause):
    column = sim.Empirical([1] * 5 + [2, 3, 4, 5, 100], range=(0, 10))
    found = sim.plan(column, 1, metric, target, **QUICK)
    assert (found.recommended, found.runs) == (None, 0)
    assert cause in found.reason
    assert "unreachable" in str(found)


def test_a_target_beyond_the_most_players_is_unreachable():
    found = sim.plan("claw", [1, 2], "l2", 1e-6, max_players=1e5, **QUICK)
    assert found.recommended is None
    assert "unreachable with up to 100,000 players" in found.reason


def test_a_target_finer_than_the_rows_is_flagged():
    column = sim.Empirical(np.linspace(0, 1, 100), range=(0, 1))
    with pytest.warns(sim.AsyncsimWarning, match="finer than the data's 100 rows"):
        assert sim.plan(column, 6, "wasserstein", 0.02, **QUICK).finer_than_data
    assert not sim.plan(column, 6, "wasserstein", 0.1, **QUICK).finer_than_data


def test_a_columns_own_error_follows_the_limit_laws():
    column = sim.Empirical(np.linspace(0, 1, 10_000))
    assert Density().data_error(as_metric("ks"), column, 1) == pytest.approx(
        stats.kstwobign.ppf(0.9) / 100, rel=0.12
    )
    assert Density().data_error(as_metric("p90"), column, 1) == pytest.approx(
        1.645 * 0.3 / 100, rel=0.12
    )
    # The 90th percentile of the area under a Brownian bridge's absolute value is 0.4993.
    assert Density().data_error(as_metric("w1"), column, 1) == pytest.approx(0.4993 / 100, rel=0.15)


@pytest.mark.parametrize("seconds_a_run", [0.05, 1.5, 20])
def test_slow_candidates_keep_to_the_time_limit(own, monkeypatch, seconds_a_run):
    now = [0.0]
    for clock in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: now[0])

    class Slow(own.Share):
        async def referee(self, board):
            now[0] += seconds_a_run
            return await super().referee(board)

    def loss(result, source):
        now[0] += 0.001
        return own.distance(result, source)

    candidates = {"protocols": [Slow, own.Share(0.03)], "time_limit": 100}
    found = sim.plan(UNIFORM, [1, 2, 4], loss, 0.05, **QUICK | candidates)
    assert now[0] <= 100 + seconds_a_run + 0.01
    assert found.recommended.status == "confirmed"
    assert found.recommended.protocol == ("Slow" if seconds_a_run < 2 else "Share")
    assert found.cut_short == (seconds_a_run > 1)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"target": 0}, "above zero"),
        ({"target": float("nan")}, "finite"),
        ({"target": "5 minutes"}, "such as 2.5 or 5%"),
        ({"target": "-5%"}, "above zero"),
        ({"target": "5%", "metric": "l2"}, "no meaning for the metric l2"),
        ({"target": "5%", "metric": lambda result, source: 0}, "no meaning for the metric"),
        ({"target": "5%", "source": "dense:s=1.5"}, "changes with the players"),
        ({"target": "5%", "metric": "median", "source": sim.Empirical([0, 0, 1])}, "quantile is 0"),
        ({"max_runs": 0}, "max_runs"),
        ({"flop": [0, 0.1]}, "no setting"),
        ({"bits": []}, "at least one"),
        ({"bits": 70}, "at most"),
        ({"source": sim.zipf(5)}, "name the protocols"),
    ],
)
def test_bad_input_names_its_cause(changed, cause):
    with pytest.raises(sim.InputError, match=cause):
        sim.plan(**{"source": UNIFORM, "bits": 1, "metric": "ks", "target": 0.1} | changed)


def test_a_protocol_that_the_scheduler_refuses_is_left_out():
    rivals = {"protocols": ["quantile-search", "histogram"], "schedulers": "noninteractive"}
    found = sim.plan(UNIFORM, 2, "median", 0.1, **QUICK | rivals)
    assert [row.protocol for row in found.rows] == ["histogram"]
    assert "quantile-search @ noninteractive is left out" in found.warnings[0]


def test_a_protocol_with_no_bit_limit_is_only_a_yardstick():
    rivals = QUICK | {"protocols": ["unconstrained-linear", "histogram"]}
    found = sim.plan(UNIFORM, 1, "ks", 0.1, **rivals)
    assert found.rows[0].players < found.recommended.players == found.rows[1].players
    assert "no limit" in str(found)
    few = sim.plan(UNIFORM, 1, "ks", 0.1, max_players=2 * found.rows[0].players, **rivals)
    assert few.rows[0].status == "confirmed"
    assert "unreachable" in few.reason
    alone = sim.plan(UNIFORM, 1, "ks", 0.1, **QUICK | {"protocols": "unconstrained-linear"})
    assert "players with no bit limit" in str(alone)
