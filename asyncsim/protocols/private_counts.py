"""Carrying players' symbols through randomised response, with no coins but the noise.

A question sorts the symbols into about e^ε + 1 colours of equal size, and a player says its
symbol's colour. Each message then favours a set of symbols, as in subset selection, which is
minimax optimal; but naming the set takes a few bits. The questions are the cyclic shifts of a few
colourings, so the referee undoes them by a Fourier transform.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import count

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats, Ints
from asyncsim._base.coins import Coins
from asyncsim.model import Board, Channel, Message, Players, RandomisedResponse, Replies, Setting
from asyncsim.protocols.distrsim import DirectCounts, Namer, Reading
from asyncsim.protocols.flipped_counts import noise_gain, through
from asyncsim.protocols.shared.counts import count_in_turn
from asyncsim.protocols.shared.misfit import MOST_RUNS, Answered, check_later
from asyncsim.protocols.shared.warnings import is_noise

MAX_SYMBOLS = 2**20
_MOST_CELLS = 2**24
_MOST_MIXED = 64
"""Past this many colours, part of the symbol is said as it is, which keeps the table small."""
_EVEN = 1.02
"""Questions weigh equally, which leaves no bias, unless that multiplies the variance by more."""


def carried(carrier: DirectCounts, setting: Setting) -> DirectCounts:
    """The carrier of the same symbols that keeps to this setting's privacy and undoes its flips."""
    if setting.epsilon is None:
        return through(carrier, setting.channel)
    flip = 0.0 if is_noise(setting.channel) else setting.flip
    return _private(carrier.symbols, setting.bits, carrier.group, 1, setting.epsilon, flip)


@dataclass(frozen=True, eq=False)
class Code:
    """All that a `PrivateCounts` chooses for its symbols, bits and epsilon."""

    randomiser: RandomisedResponse
    lanes: int
    colourings: Array


@dataclass(frozen=True)
class PrivateCounts(DirectCounts):
    """Symbol x is at place x // `lanes` of lane x mod `lanes`.

    Player i has question q = i mod `period`. With (c, t) = divmod(q, `length`), it says
    `colourings[c][(place + t) mod length]` · `lanes` + lane. If all symbols fit, it says x.
    """

    epsilon: float = 1.0
    flip: float = 0.0
    stored: Code | None = None
    """The code that real devices were given, which is then not chosen again."""

    def __post_init__(self) -> None:
        checks.whole("the number of symbols in a private run", self.symbols, 1, MAX_SYMBOLS)

    @property
    def colours(self) -> int:
        """The number of things that a player can say."""
        return (
            self.stored.randomiser.inputs if self.stored else self._best // self.lanes * self.lanes
        )

    @cached_property
    def lanes(self) -> int:
        if self.stored:
            return self.stored.lanes
        most = min(_MOST_MIXED, _MOST_CELLS // self.symbols)
        return self._best if self._best >= self.symbols else -(-self._best // most)

    @cached_property
    def randomiser(self) -> RandomisedResponse:
        return (
            self.stored.randomiser
            if self.stored
            else RandomisedResponse(self.colours, self.epsilon)
        )

    @cached_property
    def colourings(self) -> Array:
        """A row for each colouring, with the colour of each place."""
        if self.stored:
            return self.stored.colourings
        if self.fits:
            return np.zeros((1, 1), np.int32)
        return _colourings(-(-self.symbols // self.lanes), self.colours // self.lanes)

    @property
    def fits(self) -> bool:
        return self.symbols <= self.colours

    @property
    def width(self) -> int:
        return self.symbols

    @property
    def period(self) -> int:
        return self.colourings.size

    @property
    def counters(self) -> int:
        return self.period << self.randomiser.bits

    @cached_property
    def inflation(self) -> float:
        """About n times the shares' summed variance: how many players are worth one sample."""
        if self.symbols == 1:
            return 1.0
        gain = noise_gain(Channel(self.flip), (self.colours - 1).bit_length())
        return gain * (self.symbols - 1) ** 2 / self.symbols / self._information(self.colours)

    @property
    def expected_samples(self) -> float:
        return len(self.group) / self.inflation

    def encode(self, players: Players, symbols: Array) -> Array:
        return symbols if self.fits else self._say(players.lookup(self.starts), symbols)

    async def gather(self, board: Board) -> Ints:
        tally = await board.tally(
            self.group, self.count, cut=max(1, self.counters // 8), randomiser=self.randomiser
        )
        return self.audit(board, tally.counts)

    def count(self, replies: Replies) -> Ints:
        """How often each question got each message."""
        return count_in_turn(self.period, replies)

    def audit(self, board: Board, counts: Ints) -> Ints:
        if tested := min(self.period, MOST_RUNS // self.symbols):
            check_later(board, partial(self._answered, counts[:tested], board.setting.channel))
        return counts

    def read(self, counts: Ints, fallback: Floats | None = None) -> Reading:
        heard = counts.sum(axis=1, keepdims=True)
        if not (total := int(heard.sum())):
            return Reading(self._shares(np.zeros(self.symbols), 0, fallback), 0)
        even = heard.all() and np.mean(1 / heard) * heard.mean() < _EVEN
        shares = counts / (heard * self.period if even else total)
        said = Channel(self.flip, self.randomiser).invert(shares)
        law = (said[0] if self.fits else self._unmixed(said))[: self.symbols]
        return Reading(law + (1 - law.sum()) / self.symbols, int(total / self.inflation))

    def cost(self) -> str:
        return (
            f"With {self.symbols:,} symbols at ε = {self.epsilon:g}, a sample needs about "
            f"{self.inflation:,.0f} players. Use more players or a larger epsilon."
        )

    def _meaning(self, message: Message, name: Namer) -> str:
        if (value := message.delivered) is None:
            return "did not arrive"
        question = message.player % self.period
        named = [value] if self.fits else np.flatnonzero(self._answers(question) == value).tolist()
        if not named or named[0] >= self.symbols:
            return "names no symbol"
        more = f" or {len(named) - 3:,} more" * (len(named) > 3)
        return f"after noise: {' or '.join(map(name, named[:3]))}{more}"

    @property
    def _excess(self) -> float:
        """e^ε - 1."""
        return math.expm1(min(self.epsilon, 50))

    def _information(self, colours: int) -> float:
        """A message's Fisher information at the uniform law, summed over all directions."""
        size, larger = divmod(self.symbols, colours)
        shares, excess = (size / self.symbols, (size + 1) / self.symbols), self._excess
        small, large = (share * (1 - share) / (1 + excess * share) for share in shares)
        return (small * (colours - larger) + large * larger) * excess**2 / (excess + colours)

    @cached_property
    def _best(self) -> int:
        """The number of colours with the most information."""
        most = max(2, min(self.symbols, 1 << self.bits))
        near = {round((self._excess + 2) * 2 ** (step / 8)) for step in range(-8, 9)}
        sizes = sorted({min(max(size, 2), most) for size in near} | {most})
        # Rounding settles a tie alike on every machine.
        return max(sizes, key=lambda size: float(f"{self._information(size):.9g}"))

    @cached_property
    def starts(self) -> Array:
        """Where each question starts in `doubled`."""
        questions, length = np.arange(self.period, dtype=np.int32), self.colourings.shape[1]
        return np.asarray(questions + questions // length * length)

    @cached_property
    def doubled(self) -> Array:
        return np.asarray(np.tile(self.colourings, 2).ravel(), np.min_scalar_type(self.colours))

    def _say(self, starts: Array, symbols: Array) -> Array:
        if self.lanes == 1:
            return self.doubled.take(starts + symbols)
        places, lanes = np.divmod(symbols, self.lanes)
        said: Array = self.doubled.take(starts + places) * self.lanes + lanes
        return said

    def _answers(self, questions: int | Ints) -> Array:
        """What each symbol says to each of these questions."""
        return self._say(self.starts[questions, None], np.arange(self.symbols))

    def _answered(self, table: Ints, channel: Channel) -> list[Answered]:
        answers = self._answers(np.arange(len(table)))
        return [Answered.by_cell(table, answers, channel.after(self.randomiser))]

    def _unmixed(self, said: Floats) -> Floats:
        """The law, by weighted least squares from the shares of each question and colour."""
        from scipy.fft import irfft, rfft

        length = self.colourings.shape[1]
        said = said.reshape(*self.colourings.shape, -1, self.lanes)
        found, power = 0j, 0.0
        for colour in range(said.shape[2]):
            members = self.colourings == colour
            spectrum = rfft(members)[..., None]
            # The count of a colour with more symbols is the noisier.
            weight = 1 / (1 + self._excess * members.mean() / self.lanes)
            found += weight * (spectrum * rfft(said[:, :, colour], axis=1).conj()).sum(axis=0)
            power += weight * (np.abs(spectrum) ** 2).sum(axis=0)
        terms = np.asarray(found / power * self.period)
        terms[0] = said.sum(axis=(0, 1, 2))
        law: Floats = irfft(terms, length, axis=0).ravel()
        return law


_private = lru_cache(maxsize=256)(PrivateCounts)


@lru_cache(maxsize=16)
def _colourings(places: int, colours: int) -> Array:
    """Rows whose shifts give any two places one colour about equally often."""
    if places < max(128, 16 * colours):
        # The loss from random rows is about 1 / (rows · (colours - 1)).
        rows = -(-max(64, 1024 // places) // (colours - 1))
        words = Coins.from_seed(0, "colourings").words("", range(rows * places))
        return words.reshape(rows, places).argsort(axis=1, kind="stable") % colours
    # One row is enough if its length is a prime p and a colour is a value of x^((p - 1)/colours).
    lengths = count(places + (1 - places) % colours, colours)
    prime = next(p for p in lengths if all(p % d for d in range(2, math.isqrt(p) + 1)))
    bases, powers = np.arange(prime).clip(1), np.ones(prime, np.int64)
    for bit in f"{(prime - 1) // colours:b}":
        powers = powers * powers % prime * (bases if bit == "1" else 1) % prime
    return np.unique(powers, return_inverse=True)[1][None]
