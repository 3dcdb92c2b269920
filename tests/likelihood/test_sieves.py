"""`likelihood` with several samples a player."""

from itertools import product

import numpy as np
import pytest

import asyncsim as sim
from asyncsim import losses
from asyncsim.errors import InputError
from asyncsim.protocols import Adaptive, Likelihood

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SOURCE = sim.density("bimodal")


def sieves(bits, samples):
    return Likelihood(loss="l2").questions(sim.Setting(10**5, bits, samples=samples))


def reply(questions, question, colours):
    if question < questions.voted:
        return int(2 * sum(colours) >= len(colours))
    return next((c for c in colours if c), 0) if question < questions.sieved else colours[0]


@pytest.mark.parametrize(
    ("bits", "samples", "masses"),
    [(2, 3, [0.6, 0.05, 0.1, 0.25]), (1, 7, [0.6, 0.4]), (1, 8, [0.3, 0.7])],
)
def test_the_chances_of_answers_and_their_tangent_match_an_enumeration(bits, samples, masses):
    questions, masses, first = sieves(bits, samples), np.array(masses), np.array([0])
    assert questions.layout.looks == samples
    assert (questions.voted > 0) == (bits == 1)

    def exact(masses):
        chances = np.zeros(2**bits)
        for colours in product(range(2**bits), repeat=samples):
            chances[reply(questions, 0, colours)] += masses[list(colours)].prod()
        return chances

    assert questions.said(first, masses[None])[0] == pytest.approx(exact(masses))
    (tangent,), _ = questions.tangent(first, exact(masses)[None], np.eye(2**bits)[None])
    nearby = masses + 1e-5 * np.array([2, -2, 5, -5])[: 2**bits]
    assert tangent @ nearby == pytest.approx(exact(nearby), abs=1e-8)
    assert tangent @ masses == pytest.approx(exact(masses))


@pytest.mark.parametrize(("bits", "samples"), [(1, 16), (7, 16), (62, 9)])
def test_each_part_votes_or_names_the_first_sample_that_passes_and_is_counted(bits, samples):
    questions = sieves(bits, samples)
    parts, width, looks, _, _ = questions.layout
    assert parts * width <= bits
    assert parts * looks <= samples

    class Asking(Likelihood):
        async def referee(self, board):
            replies = await board.ask(board.everyone)
            return replies.values, questions.count(replies)

        def questions(self, setting, note=None):
            return questions

    scenario = sim.Scenario(Asking(), SOURCE, 1100, bits, seed=1, samples=samples)
    (messages, counts), expected = scenario.run("batch").result, np.zeros(questions.starts[-1])
    for player, held in enumerate(np.concatenate(list(scenario.held()))):
        question = questions.rota[player % len(questions.rota)]
        colours = questions.colours_at(np.array([question]), held[: parts * looks])[0]
        for part, seen in enumerate(colours.reshape(parts, looks)):
            said = reply(questions, question, seen)
            assert messages[player] >> part * width & 2**width - 1 == said
            expected[questions.starts[question] + said] += 1
    assert counts.tolist() == expected.tolist()


def test_meanings_give_the_intervals_that_pass():
    questions, points = sieves(3, 16), np.linspace(0, 1, 20_001)[:-1] + 1e-7
    for question in range(0, 30, 3):
        colours = questions.colours_at(np.array([question]), points)[0]
        for chosen, runs in ((colours == 2, (2, 1)), (colours > 0, (1, 7))):
            count, ends = questions.runs(question, *runs)
            assert count == len(ends) <= 3
            assert np.array_equal(chosen, ends.ravel().searchsorted(points) % 2 == 1)
    assert questions.claim(0, 0, sim.Interval()).startswith("none of samples 1 to 16 is in ")
    assert questions.claim(0, 2, sim.Interval()).startswith("one of samples 1 to 16 is in ")
    votes = sieves(1, 16)
    odd = votes.claim(0, 1, sim.Interval()).removeprefix("at least half of samples 1 to 16 is in ")
    assert votes.claim(0, 0, sim.Interval()) == f"under half of samples 1 to 16 is in {odd}"
    inside = votes.runs(0, 1, 1)[1].ravel().searchsorted(points) % 2
    assert np.array_equal(inside, votes.colours_at(np.array([0]), points)[0])


@pytest.mark.parametrize(("bits", "epsilon"), [(1, None), (3, None), (3, 4)])
def test_a_layouts_worth_is_its_fisher_information(bits, epsilon):
    setting, protocol = sim.Setting(10**5, bits, epsilon=epsilon, samples=16), Likelihood(loss="l2")
    questions, channel = (
        protocol.questions(setting),
        setting.channel.after(protocol.randomiser(setting)),
    )
    _, width, _, period, worth = questions.layout
    stripes = np.arange(period)
    shares = (np.arange(2**width)[:, None] == stripes * (stripes < 2**width))[None].astype(float)
    sieve = np.array([questions.voted])
    said = questions.said(sieve, shares.mean(axis=2))
    (slopes,), (chances,) = (
        channel.apply(questions.tangent(sieve, said, shares)[0], 1),
        channel.apply(said),
    )
    assert worth * (period - 1) == pytest.approx((slopes.var(axis=1) / chances).sum())


@pytest.mark.parametrize(
    ("bits", "model"), [(1, {}), (8, {}), (6, {"epsilon": 2, "faults": sim.Faults(flip=0.03)})]
)
def test_more_samples_narrow_the_intervals_which_hold_the_truth(bits, model, tmp_path):
    one, run = (
        sim.Scenario(Likelihood(), SOURCE, 10**5, bits, seed=1, samples=m, **model).run("batch")
        for m in (1, 32)
    )
    points = np.linspace(0.05, 0.95, 19)
    low, high = run.result.cdf_interval(points, level=0.999)
    assert ((low < SOURCE.cdf(points)) & (SOURCE.cdf(points) < high)).all()
    assert (high - low).mean() < 0.9 * np.diff(
        one.result.cdf_interval(points, 0.999), axis=0
    ).mean()
    assert losses.lr(run.result, SOURCE) < 0.002
    run.transcript.save(tmp_path / "several.asim")
    replayed = sim.replay(tmp_path / "several.asim")
    assert np.array_equal(replayed.result.cdf(points), run.result.cdf(points))
    assert "of samples 1 to " in str(sim.trace(run, 1))


def test_what_takes_one_sample_says_so():
    for protocol in (Adaptive(), Likelihood(message_version=1)):
        with pytest.raises(InputError, match=f"{protocol.name} .* one sample a player"):
            sim.Scenario(protocol, SOURCE, 100, 1, samples=2).run()
