"""`likelihood` and `adaptive` under local privacy."""

from functools import partial

import numpy as np
import pytest

import asyncsim as sim
from asyncsim import losses
from asyncsim.errors import AsyncsimWarning, InputError
from asyncsim.model import Channel
from asyncsim.protocols import Adaptive, Likelihood
from asyncsim.protocols.density.likelihood.consistency import answered
from asyncsim.protocols.density.likelihood.fit.evidence import Answers
from asyncsim.protocols.shared.misfit import judge

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SOURCE = sim.density("bimodal")


def test_colours_grow_with_epsilon_within_the_bits_and_are_fewer_for_quantiles():
    def colours(loss, bits):
        settings = [sim.Setting(10**5, bits, epsilon=e) for e in (0.5, 1, 2, 4, 50)]
        asked = [set(Likelihood(loss=loss).questions(one).colours) for one in settings]
        assert asked == [{Likelihood(loss=loss).randomiser(one).inputs} for one in settings]
        return [max(each) for each in asked]

    assert colours("l2", 20) == [2, 4, 8, 32, 256]
    assert colours("l2", 3) == [2, 4, 8, 8, 8]
    assert colours("quantiles", 20) == [2, 4, 4, 8, 256]


@pytest.mark.parametrize("protocol", [Likelihood(), Adaptive(rounds=2)])
def test_a_private_run_with_flips_is_accurate_fits_replays_and_explains(protocol, tmp_path):
    faults = sim.Faults(flip=0.02, drop=0.1)
    run = sim.Scenario(protocol, SOURCE, 10**5, 6, seed=1, epsilon=2, faults=faults).run("batch")
    assert losses.lr(run.result, SOURCE) < 0.006
    points = np.linspace(0.05, 0.95, 19)
    low, high = run.result.cdf_interval(points, level=0.999)
    assert ((low < SOURCE.cdf(points)) & (SOURCE.cdf(points) < high)).all()
    assert run.transcript[0].width == 3
    assert run.settings["counts_fit"]
    run.transcript.save(tmp_path / "private.asim")
    replayed = sim.replay(tmp_path / "private.asim")
    assert np.array_equal(replayed.result.cdf(points), run.result.cdf(points))
    # 8 / (e² + 7) of the messages are drawn at random.
    assert "unless this is noise, as 55.6% are, the sample" in str(sim.trace(run, 1))


def test_answers_with_less_noise_than_promised_fail_the_test_of_fit():
    setting, protocol = sim.Setting(10**5, 2, epsilon=1), Likelihood(loss="l2")
    questions, promised = protocol.questions(setting), Channel(0, protocol.randomiser(setting))
    random, every = np.random.default_rng(1), np.arange(len(questions.colours))
    said = questions.shares(every, np.array([0.3, 0.4]))[:, :, 0].clip(0)
    for epsilon, fits in ((1, True), (1.5, False)):
        counts = random.multinomial(200, sim.RandomisedResponse(4, epsilon).apply(said))
        waves = [Answers(questions, counts.ravel(), promised)]
        assert judge(partial(answered, waves, promised)).fits == fits


def test_too_much_noise_is_said_and_the_old_table_is_refused():
    with pytest.warns(AsyncsimWarning, match="prior guess, from 10,000 message.s. at ε = 0.01"):
        sim.Scenario(Adaptive(), SOURCE, 10**4, 6, seed=1, epsilon=0.01).run("batch")
    with pytest.raises(InputError, match="message_version=1 has no private form"):
        sim.Scenario(Likelihood(message_version=1), SOURCE, 100, 6, epsilon=1).run()


def test_later_rounds_with_many_colours_pass_the_test_of_fit():
    protocol = Adaptive(loss="wasserstein", rounds=2)
    run = sim.Scenario(protocol, SOURCE, 50_000, 7, seed=1, epsilon=9).run("batch")
    assert run.settings["counts_fit"]
