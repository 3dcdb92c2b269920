import numpy as np
import pytest

import asyncsim as sim
from asyncsim.protocols import PrivateIdentityTest, PublicIdentityTest
from asyncsim.sources import Discrete, zipf

pytestmark = pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
both = pytest.mark.parametrize("kind", [PrivateIdentityTest, PublicIdentityTest])
FAR = Discrete(1 + 0.5 * (-1) ** np.arange(64))


def verdicts(protocol, source, players, runs, bits=2, faults=None):
    scenarios = (
        sim.Scenario(protocol, source, players, bits, i, faults=faults) for i in range(runs)
    )
    return [scenario.run("batch", keep="digest", check=False).result for scenario in scenarios]


@both
@pytest.mark.parametrize("faults", [None, sim.Faults(drop=0.2, flip=0.05)], ids=["clean", "faulty"])
def test_the_level_holds_for_any_reference(kind, faults):
    source = zipf(23, 1)
    found = verdicts(kind(source, level=0.2, simulations=99), source, 2000, 300, faults=faults)
    assert np.mean([v.reject for v in found]) == pytest.approx(0.2, abs=3 * (0.16 / 300) ** 0.5)
    scores = [verdict.score for verdict in found]
    assert abs(np.mean(scores)) < 3 / 300**0.5
    assert 0.8 < np.std(scores) < 1.2


@both
def test_ties_among_a_handful_of_players_do_not_raise_the_level(kind):
    found = verdicts(kind(level=0.2, simulations=49), zipf(8, 0), 6, 200)
    assert np.mean([verdict.reject for verdict in found]) < 0.2 + 2 * (0.16 / 200) ** 0.5


@pytest.mark.parametrize(
    ("kind", "players"), [(PrivateIdentityTest, 2900), (PublicIdentityTest, 1700)]
)
def test_public_coins_reach_the_same_power_from_fewer_players(kind, players):
    power = np.mean([v.reject for v in verdicts(kind(simulations=199), FAR, players, 200)])
    assert power == pytest.approx(0.8, abs=3 * (0.16 / 200) ** 0.5)


@both
@pytest.mark.parametrize("bits", [1, 6, 20])
def test_a_far_law_is_rejected_under_loss(kind, bits):
    (verdict,) = verdicts(kind(), FAR, 10**5, 1, bits, sim.Faults(drop=0.2))
    assert (verdict.reject, verdict.p_value) == (True, 0.001)


@both
def test_one_transcript_answers_for_any_reference(kind):
    run = sim.Scenario(kind(), FAR, 20_000, 2, seed=1).run("batch")
    assert run.result.reject
    assert not sim.replay(run.transcript, reference=FAR.probabilities).result.reject
