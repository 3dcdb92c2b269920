"""Runs of `likelihood` and `adaptive` whose counts are drawn in law, with luck that they share.

Two runs on the same samples have unrelated errors once their questions differ. Here the noise that
the counts carry about each wave of the density is fixed by the seed, whatever was asked, so a few
runs can compare two designs. Each count is still an independent Poisson draw.
"""

import asyncio
from functools import lru_cache, partial
from types import SimpleNamespace

import numpy as np
from accuracy_yardstick import mass_below
from scipy import special, stats

import asyncsim as sim
from asyncsim.protocols.density.likelihood.fit.evidence import Answers
from asyncsim.protocols.density.likelihood.fit.grid import Grid, on_grid

WAVES = np.arange(1, 65)


@lru_cache(maxsize=8)
def _parts(source):
    """Edges that resolve the law, its atoms, their masses, and the rest's mass below a point."""
    ranks = special.expit(np.linspace(-11, 11, 300)), np.linspace(0, 1, 400)[1:-1]
    edges = on_grid(source.domain, source.quantile(np.concatenate(ranks)))
    edges = np.union1d(edges.clip(0, 1), np.linspace(0, 1, 257))
    if source.has_density:
        fine = np.linspace(0, 1, 8193)
        jumps = np.abs(np.diff(mass_below(source, fine), 2)).argsort()[-64:]
        edges = np.union1d(edges, fine[jumps + 1])
        return edges, np.zeros(0), np.zeros(0), partial(mass_below, source)
    values, counts = np.unique(
        source.values.clip(source.domain.low, source.domain.high), return_counts=True
    )
    heavy = (counts > 2e-4 * counts.sum()) | (len(counts) < 1000)
    masses, places = counts / counts.sum(), source.domain.to_unit(values)
    light = partial(np.interp, xp=places, fp=(masses * ~heavy).cumsum(), left=0)
    return edges, values[heavy], masses[heavy], light


def _law(source, cuts):
    """A grid with these edges too, and as columns on it the law and its waves."""
    edges, atoms, weights, light = _parts(source)
    grid = Grid(np.union1d(edges, cuts), source.domain, atoms)
    masses = np.append(np.diff(light(grid.edges[1:]), prepend=0).clip(0), weights)
    places = np.append(grid.edges[1:] - grid.widths / 2, on_grid(source.domain, atoms))
    axis = 0.8 * mass_below(source, places) + 0.2 * places
    waves = np.cos(np.pi * axis[:, None] * WAVES) / WAVES
    return grid, masses[:, None] * np.column_stack((np.ones(len(masses)), waves - masses @ waves))


def _means(source, questions, channel, players):
    """The mean of every count, and in further columns its slope in each wave."""
    grid, law = _law(source, getattr(questions, "edges", []))
    asked = np.bincount(questions.rota) * players / len(questions.rota)
    wave = Answers(questions, np.ones(questions.starts[-1], int), channel)
    means = np.zeros((questions.starts[-1], law.shape[1]))
    for chosen, counts in wave.groups():
        said = wave.shares(chosen, grid) @ law
        if chosen[0] < questions.sieved:
            nearby = said[:, :, :1] + 1e-6 * said * (np.arange(law.shape[1]) > 0)
            said = np.dstack([questions.said(chosen, each) for each in np.moveaxis(nearby, 2, 0)])
            said[:, :, 1:] = 1e6 * (said[:, :, 1:] - said[:, :, :1])
        slots = questions.starts[chosen, None] + np.arange(counts.shape[1])
        means[slots] = channel.apply(said, 1) * asked[chosen, None, None]
    return means


class _Board:
    """As much of a board as the referee uses."""

    def __init__(self, protocol, source, setting, seed):
        self.setting, self._protocol, self._source = setting, protocol, source
        self._random = np.random.default_rng(seed)
        # The luck is a Brownian motion along the players, so rounds of any sizes share it.
        steps = self._random.standard_normal((240, len(WAVES)))
        self._luck = np.vstack((0 * WAVES, steps.cumsum(axis=0)))
        self.check = self.report = self.warn = lambda *_, **__: None

    async def tally(self, group, _, note, randomiser):
        questions, channel = self._protocol.questions(self.setting, note), self.setting.channel
        parts = questions.layout.parts if self.setting.samples > 1 else 1
        table = _means(self._source, questions, channel.after(randomiser), len(group) * parts)
        means = table[:, 0].clip(1e-12)
        left, _, right = np.linalg.svd(table[:, 1:] / np.sqrt(means)[:, None], full_matrices=False)
        first, last = (240 * end // self.setting.players for end in (group.start, group.stop))
        luck = (self._luck[last] - self._luck[first]) / np.sqrt(last - first)
        noise = self._random.standard_normal(len(means))
        noise += left @ (right @ luck - noise @ left)
        counts = stats.poisson.ppf(special.ndtr(noise), means).astype(np.int64)
        return SimpleNamespace(note=note, counts=np.append(counts, 0))


def estimate(protocol, source, seed, players, bits, epsilon=None, samples=1):
    """The referee's estimate."""
    setting = sim.Setting(players, bits, source.domain, epsilon=epsilon, samples=samples)
    return asyncio.run(protocol.referee(_Board(protocol, source, setting, seed)))
