"""From counts of answers to a quadratic log-likelihood of the cell masses.

Counts are multinomial with means linear in the masses. Weighting them by the variances under the
current fit, and refitting, is Fisher scoring: its fixed point solves the likelihood equations. The
means of sieves are not linear, so each fit takes their tangent.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.model import Channel
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.grid import Grid
from asyncsim.protocols.density.likelihood.questions import Questions, Stripes
from asyncsim.protocols.density.likelihood.sieves import Sieves

LUMPINESS = np.append(0, np.geomspace(1e-3, 2, 9))
"""0 if mass is spread evenly within cells; 1 if each cell's mass sits at one point."""
_MOST_INFORMATION = 1e12
_MOST_MARKS = 256
_SURPRISE = 2.0
"""Beyond this standard score, the answers to a sieve move its tangent away from the guess."""


@dataclass(frozen=True)
class Answers:
    """One wave's questions, how often each got each answer, and the channel that they crossed."""

    questions: Questions
    counts: Ints
    channel: Channel

    @property
    def contrast(self) -> float:
        """The share of a change in what is said that shows in what arrives."""
        return float(np.ptp(self.channel.apply(np.eye(1, self.questions.colours[0]))))

    def groups(self, finest: bool = False) -> Iterator[tuple[Ints, Floats]]:
        """Answered questions of one number of colours, and their counts as [question, answer]."""
        questions = self.questions
        answered = np.add.reduceat(self.counts, questions.starts[:-1]) > 0
        answered &= questions.finest if finest else True
        kinds = questions.colours.astype(np.int64)
        kinds[: questions.sieved] = 0  # Sieves are a group of their own, and come first.
        for kind in np.unique(kinds[answered]):
            (chosen,) = ((kinds == kind) & answered).nonzero()
            slots = questions.starts[chosen, None] + np.arange(questions.colours[chosen[0]])
            yield chosen, self.counts[slots].astype(float)

    def shares(self, chosen: Ints, grid: Grid) -> Floats:
        """The share of each colour in each cell and atom, as [question, colour, mass]."""
        colours = self.questions.colours_at(chosen, grid.points[0])
        shares = self.questions.shares(chosen, grid.edges)
        ends, cells = grid.teeth
        if grid.comb and len(cells):
            owners, firsts, counts = np.unique(cells, return_index=True, return_counts=True)
            edges = np.union1d([0, 1], ends)
            teeth = self.questions.shares(chosen, edges)[:, :, edges[:-2].searchsorted(ends[:, 0])]
            gathered = np.add.reduceat(teeth, firsts, axis=2) / counts
            shares[:, :, owners] += grid.comb.share * (gathered - shares[:, :, owners])
        return _with_points(shares, colours, grid)

    def chances(self, chosen: Ints, grid: Grid) -> Floats:
        """The chance of each answer from each cell and atom, in questions about one sample."""
        return self.channel.apply(self.shares(chosen, grid), 1)

    def chances_under(self, chosen: Ints, points: Floats, masses: Floats) -> Floats:
        """The chance of each answer, as [question, answer], under a law of atoms alone."""
        colours = int(self.questions.colours[chosen[0]])
        slots = self.questions.colours_at(chosen, points)
        slots += np.arange(len(chosen))[:, None] * colours
        said = np.bincount(slots.ravel(), np.tile(masses, len(chosen)), len(chosen) * colours)
        return self.channel.apply(said.reshape(-1, colours), 1)


def pooled(waves: Sequence[Answers]) -> list[Answers]:
    """The waves, with those that repeat the opening questions added to the first."""
    first, same = waves[0], [w.counts for w in waves if w.questions is waves[0].questions]
    others = (wave for wave in waves if wave.questions is not first.questions)
    return [replace(first, counts=np.sum(same, axis=0)), *others]


def _with_points(shares: Floats, colours: Ints, grid: Grid) -> Floats:
    """Shares of colours in cells, corrected for the grid's points, which have these colours."""
    _, owners, parts = grid.points
    if len(owners):
        shares = np.pad(shares, ((0, 0), (0, 0), (0, len(grid.atoms))))
        shares[:, :, owners] = 0
        slots = (np.arange(len(shares))[:, None] * shares.shape[1] + colours) * shares.shape[2]
        np.add.at(shares.ravel(), (slots + owners).ravel(), np.tile(parts, len(shares)))
    return shares


@dataclass(frozen=True)
class Evidence:
    """The log-likelihood of masses p is `score @ p - p @ information @ p / 2`, plus a constant."""

    information: Floats
    score: Floats
    lumpiness: float = 0.0


class Rows:
    """Every answer of every wave, on one grid: its chance from each cell, and its frequency."""

    def __init__(self, waves: Sequence[Answers], grid: Grid) -> None:
        blocks = [_block(wave, *group, grid) for wave in waves for group in wave.groups()]
        blocks.append((np.zeros((0, len(grid) + len(grid.atoms))), *np.zeros((4, 0))))
        self._shares, self._seen, self._asked, self._floor, self._stripes = map(
            np.concatenate, zip(*blocks, strict=True)
        )
        least, most = _extremes(waves[0].channel)
        self._cuts = (least + most) * self._shares - self._shares * self._shares - least * most
        self._wave, self._grid = waves[0], grid
        chosen, counts = next(waves[0].groups(), (np.zeros(0, np.int64), np.zeros((0, 1))))
        sieved = chosen < waves[0].questions.sieved
        self._chosen, self._sieved = chosen[sieved], counts[sieved]
        if len(self._sieved):
            self._cuts[: counts.size] = self._shares[: counts.size] * (
                1 - self._shares[: counts.size]
            )
        self._cuts[:, grid.points[1]] = 0
        self.merged = waves[0].questions.colours.max() > _MOST_MARKS
        """Whether a row may stand for many marks of a ruler."""

    def _linear(self, masses: Floats) -> tuple[Floats, ...]:
        """Around `masses`: chances from each cell, usual chances, their slopes, and lumps."""
        shares, lumps = self._shares, (self._cuts @ (masses * masses)).clip(0)
        usual, slopes = shares @ masses, np.full(len(shares), self._wave.contrast)
        if rows := self._sieved.size:
            colours = shares[:rows].reshape(*self._sieved.shape, -1)
            tangent, steep, near = _tangent(self._wave, self._chosen, self._sieved, colours, masses)
            shares = np.concatenate((tangent.reshape(rows, -1), shares[rows:]))
            usual[:rows], slopes[:rows] = near.ravel(), steep.ravel()
            lumps[:rows] *= slopes[:rows] ** 2
        return shares, usual, slopes, lumps

    def _variances(self, chances: Floats) -> Floats:
        return np.asarray((chances + self._floor) / self._asked + 1 / _MOST_INFORMATION)

    def misfits(self, masses: Floats) -> tuple[Floats, ...]:
        """Each row's residual, chance, slope in its colour's mass, variance, and more if lumpy."""
        shares, usual, slopes, lumps = self._linear(masses)
        return self._seen - shares @ masses, usual, slopes, self._variances(usual), lumps

    def lumpiness(self, masses: Floats) -> float:
        """The lumpiness that best explains what `masses` do not."""
        return self._lumpiness(masses, *self._linear(masses))

    def _lumpiness(self, masses: Floats, *linear: Floats) -> float:
        # An answer is less predictable if its edges cut through cells that hold atoms.
        shares, usual, _, lumps = linear
        options = self._variances(usual) + LUMPINESS[:, None] * lumps
        misfit = np.log(options) + (self._seen - shares @ masses) ** 2 / options
        return float(LUMPINESS[misfit.sum(axis=1).argmin()])

    def weigh(
        self, masses: Floats, lumpiness: float | None = None, sloped: bool = False
    ) -> Evidence:
        """The evidence about the cells, expanded around `masses`, which must add up to 1.

        If `sloped`, the density within a cell is taken to slope as it does between the cells.
        """
        shares, usual, _, lumps = linear = self._linear(masses)
        lumpiness = self._lumpiness(masses, *linear) if lumpiness is None else lumpiness
        root = (self._variances(usual) + lumpiness * lumps) ** -0.5
        weighted = shares * root[:, None]
        if sloped and not (self._grid.step or self._grid.comb):
            striped = slice(np.isfinite(self._stripes).nonzero()[0].max(initial=0) + 1)
            _lean(weighted[striped], self._stripes[striped], self._grid.widths)
        information = weighted.T @ weighted
        total = 30 * (masses @ information @ masses) + 1e4
        score = (self._seen * root) @ weighted
        return Evidence(information + total, score + total, lumpiness)


def _lean(shares: Floats, stripes: Floats, widths: Floats) -> None:
    """Correct rows of shares, in place, for the slope of the density within the cells.

    A slope puts a cell's mass nearer to its higher neighbour. Even cells would blur every peak,
    and the fit would make it too narrow in return. Stripes finer than a cell see only its total.
    """
    cells, span = shares[:, : len(widths)], (widths[1:] + widths[:-1]) / 2
    flow = np.diff(cells) * (widths[1:] * widths[:-1] / span / 12)
    flow *= np.maximum(1 - np.outer(stripes, span), 0)
    cells[:, :-1] -= flow / widths[:-1]
    cells[:, 1:] += flow / widths[1:]


def _tangent(
    wave: Answers, chosen: Ints, counts: Floats, shares: Floats, masses: Floats
) -> tuple[Floats, ...]:
    """For sieves: linear chances of what arrives, their slopes, and the chances where they touch.

    They touch at `masses`, unless the counts are far from that. A tangent that always followed
    the counts would give their noise a bias, and one that never did would converge slowly.
    """
    sieves, channel, asked = wave.questions, wave.channel, counts.sum(axis=1, keepdims=True)
    assert isinstance(sieves, Sieves)
    guess = sieves.said(chosen, (shares @ masses).clip(0))
    none = channel.apply(guess)[:, :1]
    scores = (counts[:, :1] - asked * none) ** 2 / (asked * none * (1 - none) + 1) + 1e-300
    seen = channel.invert(counts).clip(0) + 0.5
    seen /= seen.sum(axis=1, keepdims=True)
    near = guess + (1 - _SURPRISE**2 / scores).clip(0) * (seen - guess)
    chances, slopes = sieves.tangent(chosen, near, shares)
    return channel.apply(chances, 1), slopes * wave.contrast, channel.apply(near)


def _extremes(channel: Channel) -> tuple[float, float]:
    """Bounds on the chance of an answer from any one sample."""
    if channel.randomiser is None:
        return 0.0, 1.0
    chances = channel.apply(np.eye(1, channel.randomiser.inputs))
    return chances.min(), chances.max()


def _block(wave: Answers, chosen: Ints, counts: Floats, grid: Grid) -> tuple[Floats, ...]:
    ruler = isinstance(wave.questions, Stripes) and counts.shape[1] > _MOST_MARKS
    if ruler and wave.channel.clean:
        shares, counts = _merged_marks(counts[0], grid)
    elif chosen[0] < wave.questions.sieved:
        shares = wave.shares(chosen, grid)
    else:
        shares = wave.chances(chosen, grid)
    asked = counts.sum(axis=1).repeat(counts.shape[1])
    # Without a floor, an answer that the fit thinks impossible would have infinite weight. It
    # is a count among all who were asked something alike, unless that outweighs the real counts.
    alike = wave.questions.alike[chosen].repeat(counts.shape[1])
    floor = np.minimum(tuning.LEAST_COUNT / (asked * alike), 0.3 / counts.shape[1])
    stripes = np.full(len(wave.questions.colours), np.inf)
    if isinstance(wave.questions, Stripes):
        stripes[: wave.questions.placed] = wave.questions.stripes
    stripes = stripes[chosen].repeat(counts.shape[1])
    return shares.reshape(counts.size, -1), counts.ravel() / asked, asked, floor, stripes


def _merged_marks(counts: Floats, grid: Grid) -> tuple[Floats, Floats]:
    """Rows for a ruler with more marks than there are cells: marks within a cell are merged."""
    edges, scaled = grid.edges, grid.edges * len(counts)
    own = np.minimum(np.floor(grid.points[0] * len(counts)), len(counts) - 1)
    beside = np.append(own, own + 1)
    marks = np.unique(np.append(np.rint(scaled), beside)).astype(np.int64)
    ends = marks / len(counts)
    overlap = np.minimum(ends[1:, None], edges[1:]) - np.maximum(ends[:-1, None], edges[:-1])
    shares = np.maximum(overlap[None], 0) / grid.widths
    shares = _with_points(shares, marks.searchsorted(own), grid)
    return shares, np.add.reduceat(counts, marks[:-1])[None]
