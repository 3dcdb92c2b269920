"""What players are asked. A question colours [0, 1]; the answer is the colour of the sample.

This module says what a player answers and how likely each answer is. Which questions are worth
asking is decided in `first_round` and `design`.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from asyncsim._base.arrays import Floats, Ints, Mask
from asyncsim.domain import Interval
from asyncsim.model import Players
from asyncsim.protocols.shared.rota import Rota, hashed_bits

EDGE_UNIT = 2.0**-32
"""Cell edges are multiples of this, so that a note can hold them as integers."""
_BUCKETS = 1 << 14


class Questions(Rota):
    """A wave's questions about a number."""

    sieved: int = 0
    """How many of the first questions are about several samples: see `sieves`."""

    @property
    @abstractmethod
    def placed(self) -> int:
        """How many questions colour by place. Any after them ask for a hash of the sample."""

    @property
    def finest(self) -> Mask:
        """Which questions are so fine that only atoms, or very narrow data, affect the answers."""
        return np.arange(len(self.colours)) >= self.placed

    @property
    def alike(self) -> Ints:
        """For each question, how many of the wave's measure much the same thing."""
        return np.full(len(self.colours), len(self.colours))

    @abstractmethod
    def _colour(self, players: Players, x: Floats) -> Ints:
        """`answer_about`, with anything for those who are asked for a hash."""

    def answer(self, players: Players) -> Ints:
        return self.answer_about(players, players.x)

    def answer_about(self, players: Players, x: Floats) -> Ints:
        """The colours of samples in their players' questions. Players lie along the last axis."""
        messages = self._colour(players, x)
        (rows,) = players.lookup(self.rota >= self.placed).nonzero()
        if len(rows):
            question = players[rows].lookup(self.rota)
            messages[..., rows] = hashed_bits(x[..., rows], question) & (
                self.colours.take(question) - 1
            )
        return messages

    @abstractmethod
    def _colours_at(self, chosen: Ints, points: Floats) -> Ints:
        """`colours_at`, for questions that colour by place."""

    def colours_at(self, chosen: Ints, points: Floats) -> Ints:
        """The colour of each point, as [question, point]. `chosen` rises."""
        placed, hashes = np.split(chosen, [chosen.searchsorted(self.placed)])
        hashed = hashed_bits(points, hashes[:, None]) & (self.colours[hashes, None] - 1)
        return np.concatenate((self._colours_at(placed, points), hashed))

    @abstractmethod
    def _shares(self, chosen: Ints, edges: Floats, out: Floats) -> None:
        """`shares`, for questions that colour by place."""

    def shares(self, chosen: Ints, edges: Floats) -> Floats:
        """The share of each cell that has each colour, as [question, colour, cell].

        `chosen` rises, and its questions all have the same number of colours.
        """
        colours, placed = int(self.colours[chosen[0]]), int(chosen.searchsorted(self.placed))
        shares = np.empty((len(chosen), colours, len(edges) - 1))
        self._shares(chosen[:placed], edges, shares[:placed])
        shares[placed:] = 1 / colours
        return shares

    @abstractmethod
    def meaning(self, question: int, message: int) -> tuple[int, Floats]:
        """How many intervals have the colour that a message names, and the first few as rows."""

    def claim(
        self, question: int, message: int, interval: Interval, who: str = "the sample"
    ) -> str:
        """What a message says, in words and in the data's units."""
        if question >= self.placed:
            return f"hash {question} of {who} is {message}: a test for repeated values"
        return f"{who} is in {worded(*self.meaning(question, message), interval)}"


def worded(count: int, first: Floats, interval: Interval) -> str:
    """So many intervals of [0, 1], by the first few, in the data's units."""
    spans = ", ".join(f"{a:.7g} to {b:.7g}" for a, b in interval.from_unit(first))
    more = ", ..." if count > len(first) else ""
    return spans if count == 1 else f"one of {count:,} intervals: {spans}{more}"


def with_hashes(rota: Ints, colours: Ints) -> tuple[Ints, Ints]:
    """A rota and its colours, with about one turn in 40 added for questions that ask for a hash."""
    added = max(round(len(rota) / 40), 1)
    places = np.arange(1, added + 1) * len(rota) // added
    hashes = len(colours) + np.arange(added)
    return np.insert(rota, places, hashes), np.append(colours, np.full(added, min(colours[-1], 64)))


@dataclass(frozen=True, eq=False)
class Stripes(Questions):
    """Equal stripes whose colours repeat: the answer is ⌊x·stripes + shift⌋ mod colours.

    The first `sieved` questions are `voted` votes and then sieves. In a sieve it is taken mod
    `period`, and is 0 if that is not a colour.
    """

    rota: Ints
    colours: Ints
    stripes: Floats
    shift: Floats
    sieved: int = 0
    voted: int = 0
    period: int = 0

    def _periods(self, chosen: Ints) -> Ints:
        sieves = (self.voted <= chosen) & (chosen < self.sieved)
        return np.where(sieves, self.period, self.colours[chosen])

    @property
    def placed(self) -> int:
        return len(self.stripes)

    @property
    def finest(self) -> Mask:
        finest = super().finest
        finest[: self.placed] = self.stripes >= 2**12 * self.colours[: self.placed]
        finest[: self.sieved] = False
        return finest

    @property
    def alike(self) -> Ints:
        alike, ordered = super().alike, np.sort(self.stripes)
        below, above = ordered.searchsorted([self.stripes / 1.25, self.stripes * 1.25])
        alike[: self.placed] = above - below
        return alike

    def stripe_of(self, players: Players, x: Floats) -> Ints:
        """The number of the stripe that holds each sample. Players lie along the last axis."""
        position = np.minimum(x, 1 - EDGE_UNIT)  # the upper edge is in the last stripe
        position *= players.lookup(self.stripes.take(self.rota, mode="clip"))
        position += players.lookup(self.shift.take(self.rota, mode="clip"))
        return position.astype(np.int64)

    def _colour(self, players: Players, x: Floats) -> Ints:
        stripe = self.stripe_of(players, x)
        masks = self.colours.take(self.rota) - 1
        stripe &= masks[0] if masks.min() == masks.max() else players.lookup(masks)
        return stripe

    def _colours_at(self, chosen: Ints, points: Floats) -> Ints:
        position = self.stripes[chosen, None] * np.minimum(points, 1 - EDGE_UNIT)
        position += self.shift[chosen, None]
        return self.colours_at_stripes(chosen[:, None], position.astype(np.int64))

    def colours_at_stripes(self, chosen: Ints, stripes: Ints) -> Ints:
        """The colours of the stripes with these numbers, in these questions."""
        colours = stripes & (self._periods(chosen) - 1)
        return colours * (colours < self.colours[chosen]) if self.sieved else colours

    def _shares(self, chosen: Ints, edges: Floats, out: Floats) -> None:
        colours, periods = out.shape[1], self._periods(chosen)[:, None]
        position = self.stripes[chosen, None] * edges + self.shift[chosen, None]
        laps = np.floor(position / periods)
        within = (position - laps * periods)[:, None, :] - np.arange(colours)[:, None]
        np.clip(within, 0, 1, out=within)
        np.subtract(within[:, :, 1:], within[:, :, :-1], out=out)
        out += np.diff(laps)[:, None, :]
        out *= 1 / np.diff(position)[:, None, :]
        sieves = out[: chosen.searchsorted(self.sieved)]
        sieves[:, 0] = 1 - sieves[:, 1:].sum(axis=1)

    def meaning(self, question: int, message: int) -> tuple[int, Floats]:
        return self.runs(question, message, 1)

    def runs(self, question: int, colour: int, width: int) -> tuple[int, Floats]:
        """As `meaning`, for `width` colours that follow each other."""
        period, shift = int(self._periods(np.array(question))), self.shift[question]
        earliest = int(shift) - width + 1
        first = earliest + (colour - earliest) % period
        matches = range(first, math.ceil(self.stripes[question] + shift), period)
        ends = np.add.outer(np.array(matches[:3], float), [0, width])
        return len(matches), np.clip((ends - shift) / self.stripes[question], 0, 1)


@dataclass(frozen=True, eq=False)
class Paintings(Questions):
    """Questions that give each of some unequal cells any colour: `paint[question, cell]`."""

    rota: Ints
    colours: Ints
    edges: Floats
    paint: Ints

    def note(self) -> dict[str, Ints]:
        """The questions as integers, for the board."""
        edges = np.rint(self.edges / EDGE_UNIT).astype(np.int64)
        paint = self.paint.astype(np.min_scalar_type(int(self.colours.max()) - 1))
        return {"rota": self.rota, "colours": self.colours, "edges": edges, "paint": paint}

    @classmethod
    def from_note(cls, note: dict[str, Ints]) -> "Paintings":
        """The inverse of `note`."""
        return cls(
            note["rota"], note["colours"], note["edges"].astype(float) * EDGE_UNIT, note["paint"]
        )

    @property
    def placed(self) -> int:
        return len(self.paint)

    def _colour(self, players: Players, x: Floats) -> Ints:
        cells = self._cells(x)
        cells += players.lookup(self.rota * self.paint.shape[1])
        return self.paint.take(cells, mode="clip")

    def _cells(self, x: Floats) -> Ints:
        inner = self.edges[1:-1]
        if len(x) < _BUCKETS // 4:
            return inner.searchsorted(x, "right")
        # A binary search costs 40 ns, so it is left to samples in a bucket that an edge cuts.
        scaled = inner * _BUCKETS
        table = np.bincount(np.ceil(scaled).astype(np.int64), minlength=_BUCKETS + 1).cumsum()
        table[scaled[scaled % 1 > 0].astype(np.int64)] = -1
        cells: Ints = table.take((x * _BUCKETS).astype(np.int64))
        (unsure,) = (cells < 0).nonzero()
        cells[unsure] = inner.searchsorted(x.take(unsure), "right")
        return cells

    def _colours_at(self, chosen: Ints, points: Floats) -> Ints:
        return self.paint[chosen][:, self._cells(points)].astype(np.int64)

    def _shares(self, chosen: Ints, edges: Floats, out: Floats) -> None:
        _, colours, cells = out.shape
        cuts = np.union1d(self.edges, edges)
        cell = edges.searchsorted(cuts[:-1], "right") - 1
        colour = self.paint[chosen][:, self.edges.searchsorted(cuts[:-1], "right") - 1]
        slots = (np.arange(len(chosen))[:, None] * colours + colour) * cells + cell
        parts = np.tile(np.diff(cuts) / np.diff(edges)[cell], len(chosen))
        out[:] = np.bincount(slots.ravel(), parts, out.size).reshape(out.shape)

    def meaning(self, question: int, message: int) -> tuple[int, Floats]:
        match = self.paint[question] == message % self.colours[question]
        (changes,) = np.diff(match, prepend=False, append=False).nonzero()
        return len(changes) // 2, self.edges[changes[:6]].reshape(-1, 2)
