"""A value exactly on an edge is on the side that its message's meaning says."""

import re

import numpy as np
import pytest

import asyncsim as sim

pytestmark = pytest.mark.filterwarnings("ignore::asyncsim.errors.AsyncsimWarning")
EDGES = {
    "integers": (np.arange(31), False, {}),
    "tenths": (np.arange(-7, 31) / 10, False, {}),
    "far from zero": (10**6 + np.arange(101), False, {}),
    "decades": (10.0 ** np.arange(-3, 8), True, {}),
    "buckets": (3.0 ** np.arange(12) - 1, False, {"log": True, "knee": 1}),
}


def meanings(protocol, values, ends, log=False, bits=7):
    """Each player's value and what its message means, and the run."""
    source = sim.Empirical(values, range=ends, log=log)
    scenario = sim.Scenario(protocol, source, 1500, bits, seed=1)
    run = scenario.run("batch")
    held = source.domain.from_unit(next(iter(scenario.held())))
    held = values[np.abs(held[:, None] - values).argmin(axis=1)]
    return set(zip(held.tolist(), sim.explain(run.transcript[:]), strict=True)), run


@pytest.mark.parametrize(("edges", "log", "options"), EDGES.values(), ids=EDGES)
def test_a_bin_holds_its_left_edge(edges, log, options):
    protocol = sim.protocol("histogram", bins=len(edges) - 1, project=False, **options)
    said, run = meanings(protocol, edges[:-1], edges[[0, -1]], log)
    assert len(said) == len(edges) - 1
    for value, meaning in said:
        assert float(re.search(r"\[(.*),", meaning)[1]) == pytest.approx(value, rel=1e-9), meaning
    unit_heights = run.result.pdf(edges[:-1]) / run.result.domain.slope(edges[:-1])
    assert unit_heights == pytest.approx(run.result.heights)


def test_version_1_still_sends_the_released_bits():
    old = sim.protocol("histogram", bins=30, project=False, message_version=1)
    run = meanings(old, np.arange(30), (0, 30))[1]
    assert np.count_nonzero(run.result.masses == 0) == 14
    assert sim.replay(run.transcript).protocol.message_version == 1


def test_the_low_end_stays_in_the_first_of_very_narrow_buckets():
    said, _ = meanings(sim.protocol("histogram", bins=99, log=True), np.zeros(1), (0, 1e13))
    assert [meaning[:9] for _, meaning in said] == ["bin 0 [0,"]


def test_square_wave_and_the_plane_fill_every_bin():
    values = np.arange(30)
    said, _ = meanings(sim.protocol("square-wave", bins=30), values, (0, 30), bits=3)
    for value, meaning in said:
        low, high = map(float, re.search(r"\[(.*), (.*).$", meaning).groups())
        assert low <= value < high
    source = sim.Empirical(np.c_[values, values[::-1]] / 10, range=[(0, 3)] * 2)
    found = sim.Scenario(sim.protocol("histogram", bins=30), source, 1000, 10, 1).run().result
    assert found.pdf(source.rows).min() > 0.1


def test_a_value_on_a_threshold_is_at_most_that():
    said, _ = meanings(sim.protocol("quantile-grid", groups=29), np.arange(31), (0, 30), bits=1)
    for value, meaning in said:
        assert (value > float(meaning.split()[-1])) == meaning.startswith("above")
