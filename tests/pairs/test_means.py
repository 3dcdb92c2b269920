import math

import numpy as np
import pytest

import asyncsim as sim
from asyncsim.errors import AsyncsimWarning
from asyncsim.sources import Gaussian

NAMES = ["mean-grid", "mean-gray", "mean-two-rounds", "mean-sequential"]
# n times the squared error in the limit, at a bound of 16, from the Fisher information.
LIMITS = dict(zip(NAMES, [2 * 18 / 1.806, 2.9, math.pi / 2, math.pi / 2], strict=True))


def estimate(name, source, players, seed=1, faults=None, **options):
    scenario = sim.Scenario(sim.protocol(name, **options), source, players, 1, seed, faults=faults)
    return scenario.run("batch", keep="digest").result


@pytest.mark.parametrize("name", NAMES)
def test_the_error_is_near_its_limit_with_a_fifth_lost(name):
    means, faults = np.linspace(-15.5, 15.5, 200), sim.Faults(drop=0.2)
    errors = [estimate(name, Gaussian(m), 5000, i, faults) - m for i, m in enumerate(means)]
    # A mean of 200 squares has a relative deviation of 10%; the opening players cost up to 12%.
    assert 0.7 < 4000 * np.mean(np.square(errors)) / LIMITS[name] < 1.45


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("flip", [0.1, 0.9])
def test_known_flips_only_add_noise(name, flip):
    for seed, mean in enumerate([-15.9, -4.2, 0.8, 11.3]):
        found = estimate(name, Gaussian(mean), 10_000, seed, sim.Faults(flip=flip))
        assert abs(found - mean) < 4 * math.sqrt(3 * LIMITS[name] / 10_000)


@pytest.mark.parametrize("name", NAMES)
def test_other_units_send_the_same_bits(name):
    def run(unit):
        protocol = sim.protocol(name, bound=16 * unit, deviation=unit)
        return sim.Scenario(protocol, Gaussian(5.5 * unit, unit), 2000, 1, 1).run("batch")

    assert run(1000).transcript.digest() == run(1).transcript.digest()
    assert run(1000).result == pytest.approx(1000 * run(1).result)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("mean", [16.8, -19, 25, -59, 1e4])
def test_a_mean_outside_the_bound_does_not_pass_for_one_inside(name, mean):
    with pytest.warns(AsyncsimWarning, match="raise the option `bound`"):
        assert math.isnan(estimate(name, Gaussian(mean), 5000))


@pytest.mark.parametrize("name", NAMES)
def test_a_mean_on_the_bound_is_found(name):
    for seed in range(6):
        assert 15.7 < estimate(name, Gaussian(16), 5000, seed) <= 16


@pytest.mark.parametrize("name", ["mean-gray", "mean-sequential"])
@pytest.mark.parametrize("bound", [0.1, 1e5])
def test_the_error_does_not_depend_on_the_bound(name, bound):
    assert estimate(name, Gaussian(0.77 * bound), 10_000, bound=bound) == pytest.approx(
        0.77 * bound, abs=0.07
    )


@pytest.mark.parametrize("name", NAMES[:3])
def test_a_wrong_deviation_is_noticed(name):
    with pytest.warns(AsyncsimWarning, match="do not fit a normal law with deviation 1 "):
        estimate(name, Gaussian(2, 3), 50_000)
