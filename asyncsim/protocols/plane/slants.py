"""The questions on a plane: stripes of a projection, in every direction and of every width.

Stripes whose colours repeat along a wave vector measure the law's Fourier transform at that vector
and its multiples. With many colours the multiples of one vector are too fine to matter, so a second
family of stripes crosses the first. Only exactly rounded arithmetic chooses the questions, so every
machine builds the same ones.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.domain import Box
from asyncsim.model import Players
from asyncsim.protocols.density.likelihood.questions import EDGE_UNIT
from asyncsim.protocols.shared.rota import Rota, hashed_bits

PERIOD = 2
"""Wave vectors are multiples of 1 / PERIOD, so one padded FFT gives the chance of every answer."""
MOST_BITS = 9
"""More would leave too few directions, or make the fit slow."""
_MOST_PARALLEL_BITS = 3
_TURNS = 2039
"""A prime, so that no short pattern in players' ids can line up with it."""
_HASH_EVERY = 33
_REACH = 0.55
_FINEST = 56
_STEPS = np.array([0.7548776662466927, 0.5698402909980532, 0.6180339887498949, 0.41421356237309503])


@dataclass(frozen=True, eq=False)
class Slants(Rota):
    """Questions that ask for a colour in each of two families of stripes.

    In family f of question q, the colour of x is ⌊x · `stripes[q, f]` + `shift[q, f]`⌋ mod
    `families[f]`. The message is the first colour times `families[1]`, plus the second. Questions
    after the `placed` ones ask for a hash of each coordinate in turn, which shows its ties.
    """

    rota: Ints
    colours: Ints
    families: tuple[int, int]
    stripes: Floats
    shift: Floats

    @property
    def placed(self) -> int:
        """How many questions colour by place."""
        return len(self.shift)

    @property
    def bits(self) -> int:
        """The width of a message."""
        return math.prod(self.families).bit_length() - 1

    def answer(self, players: Players) -> Ints:
        x, y = np.minimum(players.x, 1 - EDGE_UNIT).T
        messages, question = np.zeros(len(x), np.int64), players.lookup(self.rota)
        for family, colours in enumerate(self.families):
            if colours > 1:
                position = self.stripes[:, family, 0].take(question, mode="clip") * x
                position += self.stripes[:, family, 1].take(question, mode="clip") * y
                position += self.shift[:, family].take(question, mode="clip")
                messages *= colours
                messages += np.floor(position).astype(np.int64) & (colours - 1)
        (rows,) = (question >= self.placed).nonzero()
        salt = question[rows] - self.placed
        messages[rows] = hashed_bits(players.x[rows, salt % 2], salt) & ((1 << self.bits) - 1)
        return messages

    def answers_at(self, points: Floats) -> Ints:
        """The message from each of these rows to each placed question, as [question, point]."""
        position = self.stripes @ np.minimum(points, 1 - EDGE_UNIT).T + self.shift[..., None]
        first, second = np.floor(position).astype(np.int64).swapaxes(0, 1)
        return np.asarray(
            (first & self.families[0] - 1) * self.families[1] + (second & self.families[1] - 1)
        )

    def claim(self, question: int, message: int, domain: Box) -> str:
        """An answer in words, where u and v are the coordinates as shares of their ranges."""
        if (salt := question - self.placed) >= 0:
            return f"hash {salt} of {'uv'[salt % 2]} is {message}: a test for repeated values"
        named = np.unravel_index(message % math.prod(self.families), self.families)
        families = zip(
            self.stripes[question], self.shift[question], self.families, named, strict=True
        )
        return " and ".join(
            f"⌊{a:zg}u {'-' if b < 0 else '+'} {abs(b):g}v + {shift:.7g}⌋ mod {colours} is {colour}"
            for (a, b), shift, colours, colour in families
            if colours > 1
        )


@lru_cache(maxsize=64)
def slants(size: int, bits: int) -> Slants:
    """The questions for about 2^`size` players who each name one of 2^`bits` colours."""
    second = bits // 2 if bits > _MOST_PARALLEL_BITS else 0
    colours, hashed = (1 << bits - second, 1 << second), np.arange(1, _TURNS + 1) % _HASH_EVERY == 0
    # The fit's cost grows with the number of distinct answers.
    turns = max(int((~hashed).sum()) >> max(bits - 2, 0), 5)
    hashes = 2 * max(min(30, 256 >> bits), 1)
    rota = np.where(hashed, turns + hashed.cumsum() % hashes, ((~hashed).cumsum() - 1) % turns)
    even = np.arange(1, 2 * turns + 9)[:, None] * _STEPS % 1
    points = 2 * even[:, :2] - 1
    squares = (points * points).sum(axis=1)
    (chosen,) = (squares < 1).nonzero()
    points, squares = points[chosen[:turns]], squares[chosen[:turns]]
    # Information is level up to a frequency that grows as the budget to the power 3/16. Beyond,
    # it falls as the fourth power of the frequency, which still finds narrow peaks.
    reach = float((((1 << bits) - 1) << size) ** 3)
    for _ in range(4):
        reach = math.sqrt(reach)
    harmonic = max(1.0, colours[0] / (2.5 if second else 3))
    lengths = np.minimum(_REACH * reach * np.sqrt(squares / (1 - squares)), _FINEST) / harmonic
    first = points * (np.maximum(lengths, 0.5 if bits == 1 else 0.9) / np.sqrt(squares))[:, None]
    crossing = first[:, ::-1] * [-1, 1] * (colours[0] / colours[1]) * bool(second)
    waves = np.rint(np.stack((first, crossing), axis=1) * PERIOD) / PERIOD
    sizes = np.array(colours)
    shift = np.floor(even[:turns, 2:] * sizes * 256) / 256
    return Slants(rota, np.full(rota.max() + 1, 1 << bits), colours, waves * sizes[:, None], shift)
