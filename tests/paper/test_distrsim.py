from collections import Counter
from fractions import Fraction as F
from itertools import product
from math import prod

import numpy as np
import pytest
from scipy import stats

import asyncsim as sim
from asyncsim.protocols.distrsim import DistrSim


def exact_output_law(law, bits, arrives, make_players):
    """Each symbol's probability of coming out of one batch, from every pattern of messages."""
    symbols, setting = len(law), sim.Setting(1, bits)
    period = DistrSim(symbols, bits, range(1)).period
    one_batch, survives = DistrSim(symbols, bits, range(period)), arrives / 2
    message_laws = []
    for player in range(period):
        players = make_players(setting, [player] * symbols, range(symbols))
        heard = Counter()
        for message, mass in zip(one_batch.encode(players, players.x).tolist(), law, strict=True):
            assert message < 2**bits
            heard[message] += mass * survives
            heard[0] += mass * (1 - survives)
        message_laws.append(list(heard.items()))
    patterns = list(product(*message_laws))
    values = np.array([message for pattern in patterns for message, _ in pattern])
    (ids,) = values.nonzero()
    output = [F(0)] * symbols
    accepted = DistrSim(symbols, bits, range(len(values))).accept(ids, values[ids])
    for player, symbol in zip(*accepted, strict=True):
        output[symbol] += prod(mass for _, mass in patterns[player // period])
    return output


@pytest.mark.parametrize("arrives", [F(1), F(4, 5)])
@pytest.mark.parametrize(
    ("law", "bits", "lossless_acceptance"),
    [
        ([F(1, 2), F(1, 3), F(1, 6)], 1, F(55, 192)),
        ([F(1, 7)] * 7, 2, F(1573, 5488)),
        ([F(1, 2), F(1, 3), F(1, 6), 0, 0], 2, F(1, 4)),
        ([0, 0, 0, F(1)], 1, F(1, 4)),
        ([F(i, 45) for i in range(1, 10)], 3, F(31 * 73, 2 * 45 * 90)),
    ],
)
def test_a_batch_yields_exactly_the_law(law, bits, lossless_acceptance, arrives, make_players):
    width = 2**bits - 1
    blocks = [sum(law[i : i + width]) for i in range(0, len(law), width)]
    acceptance = arrives / 2 * prod(1 - arrives * mass / 2 for mass in blocks)
    assert arrives < 1 or acceptance == lossless_acceptance
    assert exact_output_law(law, bits, arrives, make_players) == [acceptance * p for p in law]


@pytest.mark.parametrize("drop", [0, 0.2])
def test_a_run_simulates_as_many_samples_as_theory_says_with_the_right_law(drop, play):
    law = 1 / np.arange(1, 65) / np.sum(1 / np.arange(1, 65))
    faults, batches, keep = sim.Faults(drop=drop), 50_000, (1 - drop) / 2
    run = play("simulate-and-infer", sim.Discrete(law), 20 * batches + 13, 3, 2, faults, infer=list)
    acceptance = keep * np.prod(1 - keep * np.add.reduceat(law, range(0, 64, 7)))
    samples = np.array(run.result)
    assert len(samples) == run.settings["simulated_samples"]
    assert stats.binomtest(len(samples), batches, acceptance).pvalue > 1e-3
    for half in np.array_split(samples, 2):  # A sorted array would have the right law only in all.
        assert stats.chisquare(np.bincount(half, minlength=64), len(half) * law).pvalue > 1e-3


def test_players_after_the_last_whole_batch_speak_but_yield_nothing(play):
    for seed in range(8):
        run = play("simulate-and-infer", sim.Discrete([1, 0, 0]), 5, 1, seed)
        assert len(run.transcript) == 5
        assert run.settings["simulated_samples"] == 0
        assert run.result == pytest.approx([1 / 3] * 3)
        assert "a batch of 6 players" in run.warnings[0]


def test_symbols_that_fit_are_sent_as_they_are(play):
    run = play("simulate-and-infer", sim.Discrete([0, 0, 0, 1]), 200, 2)
    assert run.transcript.read(0, 200).sent.tolist() == [3] * 200
    assert run.result.tolist() == [0, 0, 0, 1]
    assert run.settings["simulated_samples"] == 200


def test_infer_must_be_a_function_and_its_samples_must_fit_in_memory(play):
    with pytest.raises(sim.InputError, match="infer must be a function"):
        sim.protocol("simulate-and-infer", infer="mean")
    with pytest.raises(sim.InputError, match="infer would get"):
        play("simulate-and-infer", sim.Discrete([1, 1]), 1e10, 1, infer=len)
