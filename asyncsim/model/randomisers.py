"""Randomisers: the noise that the rules put between what a player says and what it sends.

Every probability is a whole number of 2^-62, rounded towards privacy, and a draw compares integers.
So `epsilon` is that of the channel really used, and every machine draws the same messages.
"""

import decimal
import math
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from asyncsim import limits
from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats, Ints, Words
from asyncsim.errors import InputError
from asyncsim.estimates import as_floats

ONE = 2**62
Draws: TypeAlias = Callable[[int], Words]
"""`draws(i)` is a fresh array with the i-th uniform 64-bit word of each player."""
_MOST_ENTRIES = 1 << 24


def _uniform(words: Words) -> Ints:
    """Uniform below `ONE`."""
    words >>= np.uint64(2)
    return words.view(np.int64)


def _exp(epsilon: float) -> Fraction:
    """e^ε, rounded down. decimal's is the same on every machine, and the C library's is not."""
    exact = decimal.Decimal(checks.real("epsilon", epsilon, limits.MIN_EPSILON))
    context = decimal.Context(prec=40)
    return Fraction(context.next_minus(context.exp(min(exact, decimal.Decimal(100)))))


class Randomiser:
    """A channel given by its table: `table[said][sent]` is a probability, and a row adds up to 1.

    A referee names it in `ask`, `tally` or `fold`. A player then only picks the row, and the rules
    draw the message from it, with fresh coins on every turn.
    """

    inputs: int
    """A player says a number below this."""
    outputs: int
    """A message is a number below this."""
    epsilon: float
    """The logarithm of the largest ratio of two probabilities of one message."""

    def __init__(self, table: ArrayLike) -> None:
        given = as_floats("a randomiser's table", table)
        if given.ndim != 2 or not 0 < given.size <= _MOST_ENTRIES:
            raise InputError(
                "a randomiser's table needs a row for each thing said and a column for each "
                f"message, with at most {_MOST_ENTRIES:,} entries; its shape is {given.shape}"
            )
        sums = given.sum(axis=1)
        if (wrong := ~((given >= 0).all(axis=1) & (abs(sums - 1) < 1e-9))).any():
            row = int(wrong.argmax())
            raise InputError(
                f"row {row} of a randomiser's table must hold probabilities that add up to 1; "
                f"the least is {given[row].min():g}, and they add up to {sums[row]:g}"
            )
        self.inputs, self.outputs = given.shape
        self.weights = _rounded_towards_privacy(given / sums[:, None])
        """The table that is really used, in units of 2^-62."""
        self.weights.flags.writeable = False
        self.epsilon = _epsilon_of(self.weights)
        sums = np.full((self.inputs, 1 << self.bits), ONE)
        sums[:, : self.outputs] = self.weights.cumsum(axis=1)
        self._sums = sums.ravel()

    @property
    def bits(self) -> int:
        """The width of a message."""
        return max(1, (self.outputs - 1).bit_length())

    def draw(self, said: Array, draws: Draws) -> Array:
        """The messages: for each player, the first whose cumulative weight passes its draw."""
        words, (bits, guide) = draws(0), self._guide
        cells = (words >> np.uint64(64 - bits)).view(np.int64)
        cells |= said.astype(np.int32) << bits
        sent = guide.take(cells, mode="wrap")
        (unsure,) = (sent < 0).nonzero()
        sent[unsure] = self._search(said.take(unsure), _uniform(words.take(unsure)))
        return sent

    @cached_property
    def _guide(self) -> tuple[int, Array]:
        """The message for each row and so many leading bits of a draw; -1 if it takes more bits."""
        bits = max(1, min(self.bits + 7, 20 - (self.inputs - 1).bit_length()))
        cells, rest = np.divmod(self.weights.cumsum(axis=1), ONE >> bits)
        cells += np.arange(self.inputs)[:, None] << bits
        messages = np.arange(self.outputs, dtype=np.min_scalar_type(-self.outputs))
        guide = np.tile(messages, self.inputs).repeat(np.diff(cells.ravel(), prepend=0))
        guide[cells[rest > 0]] = -1
        return bits, guide

    def _search(self, said: Array, uniform: Ints) -> Ints:
        place = said.astype(np.int64) << self.bits
        for bit in reversed(range(self.bits)):
            place += (uniform >= self._sums.take(place + ((1 << bit) - 1))) << bit
        return place & ((1 << self.bits) - 1)

    def chances(self, said: int) -> dict[int, Fraction]:
        """The exact probability of each message that can follow `said`."""
        row = enumerate(self.weights[said].tolist())
        return {message: Fraction(weight, ONE) for message, weight in row if weight}

    def telling(self, said: Array) -> Array:
        """The message that speaks most strongly for each thing said."""
        shares = self.weights / np.maximum(self.weights.sum(axis=0, dtype=float), 1)
        return np.asarray(shares.argmax(axis=1).take(said))

    def apply(self, laws: Floats) -> Floats:
        """The laws of the messages, from the laws of what is said, both along the last axis."""
        return laws @ (self.weights / ONE)

    def expect(self, values: Floats) -> Floats:
        """For each thing said, the mean of the messages' values: the transpose of `apply`."""
        return values @ (self.weights.T / ONE)

    def invert(self, counts: Floats) -> Floats:
        """Counts of what was said, from those of the messages: unbiased if the rows can be told
        apart, and otherwise the least-squares answer."""
        return counts @ np.linalg.pinv(self.weights / ONE)

    def describe(self) -> dict[str, Any]:
        """The randomiser as JSON data."""
        return {"kind": "table", "weights": self.weights.tolist()}

    def __setattr__(self, name: str, value: object) -> None:
        # Another `epsilon` would change what the rules charge, and not the noise.
        if name in vars(self):
            raise AttributeError(f"a randomiser's {name} cannot change: make another randomiser")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Randomiser) and self._key() == other._key())

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[Any, ...]:
        return self.inputs, self.weights.tobytes()

    def __repr__(self) -> str:
        sizes = f"{self.inputs:,} inputs, {self.outputs:,} messages"
        return f"<{type(self).__name__}: {sizes}, ε = {self.epsilon:.6g}>"


def _epsilon_of(table: Array) -> float:
    most, least = table.max(axis=0), table.min(axis=0)
    with np.errstate(divide="ignore"):
        return float(np.log1p((most - least)[most > 0] / least[most > 0]).max())


def _rounded_towards_privacy(table: Floats) -> Ints:
    """Whole weights whose ε is at most the table's: rows move towards their mean until it is."""
    wanted, rows = _epsilon_of(table), np.arange(len(table))
    for share in (0, *2.0 ** np.arange(-52, 1, 4)):
        mixed = (1 - share) * table + share * table.mean(axis=0)
        weights: Ints = np.ceil(mixed * ONE).astype(np.int64)
        weights[rows, weights.argmax(axis=1)] += ONE - weights.sum(axis=1)
        if _epsilon_of(weights) <= wanted:
            break
    return weights


class RandomisedResponse(Randomiser):
    """k-ary randomised response: the symbol said is e^ε times as likely as each other one."""

    def __init__(self, symbols: int, epsilon: float) -> None:
        symbols = checks.whole("symbols", symbols, 2, 2**32)
        other = math.ceil(ONE / (_exp(epsilon) + symbols - 1))
        if symbols * other >= ONE:
            raise InputError(f"epsilon {epsilon:g} is too small for {symbols:,} symbols")
        self._weigh(symbols, other)

    @classmethod
    def described(cls, symbols: int, other: int) -> "RandomisedResponse":
        """The one with exactly the weights that `describe` gave."""
        found, symbols = cls.__new__(cls), checks.whole("symbols", symbols, 2, 2**32)
        found._weigh(symbols, checks.whole("other", other, 1, (ONE - 1) // symbols))
        return found

    def _weigh(self, symbols: int, other: int) -> None:
        self.inputs = self.outputs = symbols
        self.other = other
        """The weight of each other symbol, in units of 2^-62."""
        self._kept = ONE - symbols * other
        self.epsilon = math.log1p(self._kept / self.other)
        self.kept = self._kept / ONE
        """The chance that the symbol said is sent on; otherwise any symbol is as likely."""

    def draw(self, said: Array, draws: Draws) -> Array:
        """The draw divided by `other`, if that is a symbol, and otherwise the symbol said."""
        symbol = draws(0)
        symbol //= np.uint64(4 * self.other)  # a word has two bits more than a draw
        narrow = np.minimum(symbol, self.inputs, out=symbol).astype(np.min_scalar_type(self.inputs))
        # Arithmetic that may wrap, since `np.where` is slow on a mask with no pattern.
        narrow += (narrow == self.inputs) * (said.astype(narrow.dtype) - narrow)
        return narrow

    def chances(self, said: int) -> dict[int, Fraction]:
        symbols = range(self.inputs)
        return {sent: Fraction(self.other + self._kept * (sent == said), ONE) for sent in symbols}

    def telling(self, said: Array) -> Array:
        return said

    def apply(self, laws: Floats) -> Floats:
        spread: Floats = laws.sum(axis=-1, keepdims=True) * (self.other / ONE)
        return laws * (self._kept / ONE) + spread

    def expect(self, values: Floats) -> Floats:
        return self.apply(values)

    def invert(self, counts: Floats) -> Floats:
        spread: Floats = counts.sum(axis=-1, keepdims=True) * (self.other / ONE)
        return (counts - spread) / (self._kept / ONE)

    def describe(self) -> dict[str, Any]:
        return {"kind": "response", "symbols": self.inputs, "other": self.other}

    def _key(self) -> tuple[Any, ...]:
        return "response", self.inputs, self.other


class SubsetSelection(Randomiser):
    """A set of `size` symbols, e^ε times as likely if it holds the symbol said.

    A message has a bit for each of up to 62 symbols: i is in the set if `message >> i & 1`.
    The default size, about symbols/(e^ε + 1), is the best for estimating frequencies.
    """

    def __init__(self, symbols: int, epsilon: float, size: int | None = None) -> None:
        self.inputs = k = checks.whole("symbols", symbols, 2, limits.MAX_BITS)
        self.outputs, odds = 2**k, _exp(epsilon)
        self.size = checks.whole("size", size or max(1, round(k / (odds + 1))), 1, k - 1)
        # A word modulo m is uniform only to within m·2^-64, which the margin and `epsilon` cover.
        uneven = Fraction(k * k, 2**63)
        odds *= (1 - 2 * uneven) * self.size / (k - self.size)
        self._inside = math.floor(ONE * odds / (1 + odds))
        ratio = Fraction(self._inside * (k - self.size), (ONE - self._inside) * self.size)
        self.epsilon = math.log1p(ratio * (1 + uneven) - 1)

    def draw(self, said: Array, draws: Draws) -> Array:
        """Whether the set holds the symbol said, and then the others by Floyd's algorithm."""
        inside, others = _uniform(draws(0)) < self._inside, self.inputs - 1
        chosen = np.zeros(len(said), np.int64)
        for step, top in enumerate(range(others - self.size, others)):
            bit = 1 << (draws(step + 1) % np.uint64(top + 1)).view(np.int64)
            chosen |= np.where(chosen & bit, 1 << top, bit) * (~inside | (step > 0))
        own = 1 << said.astype(np.int64)
        message: Ints = chosen & (own - 1) | (chosen & -own) << 1 | own * inside
        return message

    def chances(self, said: int) -> dict[int, Fraction]:
        inside, others = Fraction(self._inside, ONE), self.inputs - 1
        each = (
            (1 - inside) / math.comb(others, self.size),
            inside / math.comb(others, self.size - 1),
        )
        subsets = combinations(range(self.inputs), self.size)
        return {sum(1 << i for i in subset): each[said in subset] for subset in subsets}

    def telling(self, said: Array) -> Array:
        members = (said.astype(np.int64)[:, None] + np.arange(self.size)) % self.inputs
        return np.asarray((1 << members).sum(axis=1))

    def frequencies(self, members: ArrayLike, heard: int) -> Floats:
        """Each symbol's unbiased share, given how many of the `heard` sets held it."""
        inside = self._inside / ONE
        outside = (self.size - inside) / (self.inputs - 1)
        return (as_floats("members", members) / heard - outside) / (inside - outside)

    def apply(self, laws: Floats) -> Floats:
        raise InputError("subsets are too many for a table: count members, and use `frequencies`")

    expect = invert = apply  # type: ignore[assignment]

    def describe(self) -> dict[str, Any]:
        return {"kind": "subset", "symbols": self.inputs, "size": self.size, "inside": self._inside}

    def _key(self) -> tuple[Any, ...]:
        return "subset", self.inputs, self.size, self._inside
