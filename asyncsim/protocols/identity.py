"""Testing whether samples follow a given law on k symbols, with private or with public coins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats, Ints
from asyncsim._base.coins import Coins
from asyncsim.errors import InputError
from asyncsim.estimates import as_floats, normalised
from asyncsim.model import Board, Message, Players, Review, Setting
from asyncsim.model.schedulers import NonInteractive
from asyncsim.problems import Identity, Verdict
from asyncsim.protocols.discrete.blocks import BlockCode, symbol_bits
from asyncsim.protocols.shared.base import OneWave, SendsSymbols
from asyncsim.protocols.shared.counts import count_in_turn
from asyncsim.protocols.shared.misfit import MOST_RUNS, check_counts

MAX_SIMULATIONS = 10**6
MAX_PARTITIONS = 64
_ENOUGH = 20
"""Simulation stops once this many draws reach the statistic and the p-value is plainly large."""
_CELLS_AT_ONCE = 2**15
_CELLS_IN_ALL = 2**25
_WIDEST_GAP = 0.5
"""A test that would miss even this total variation from the uniform law gets a warning."""


@dataclass(frozen=True)
class IdentityTest(OneWave):
    """Tests p = `reference` (k weights; uniform if None), rejecting it wrongly at most at `level`.

    The statistic is unbiased for the squared distance between the messages' laws and their null
    laws. Its p-value comes from up to `simulations` draws, given who was heard and the channel's
    flip rate, so the level holds for any number of players and under faults.
    """

    referee_only = frozenset({"reference", "level", "simulations"})

    reference: Any = None
    level: float = 0.05
    simulations: int | None = None

    def __post_init__(self) -> None:
        if self.reference is not None:
            weights = as_floats(
                "reference", getattr(self.reference, "probabilities", self.reference)
            )
            normalised("reference", weights)
            object.__setattr__(self, "reference", tuple(weights.tolist()))
        object.__setattr__(self, "level", checks.real("level", self.level, 1e-4, 0.5))
        self._check("simulations", checks.whole, math.ceil(1 / self.level) - 1, MAX_SIMULATIONS)

    @property
    def problem(self) -> Identity:
        return Identity(self.reference, self.level)

    def prepare(self, setting: Setting) -> Self:
        symbol_bits(setting)
        if self.reference is not None and len(self.reference) != setting.symbols:
            raise InputError(
                f"reference has {len(self.reference):,} weights, "
                f"but the samples have {setting.symbols:,} symbols"
            )
        return self

    def _law(self, symbols: int) -> Floats:
        return normalised("reference", self.reference or np.ones(symbols))

    def _judge(self, board: Board, table: Ints, laws: Floats, first: int, needed: float) -> Verdict:
        """The verdict on counts by group and message, whose laws as sent would be `laws`.

        Messages below `first` name no symbol. About `needed`/ε² players tell a distance of ε.
        """
        laws = board.setting.channel.apply(laws)
        laws = laws / laws.sum(axis=1, keepdims=True)
        heard = table.sum(axis=1)
        if heard.sum() < (least := math.ceil(needed / _WIDEST_GAP**2)):
            board.warn(
                f"too few players: {heard.sum():,} were heard, and even a total variation of "
                f"{_WIDEST_GAP} takes about {least:,} to detect. The level holds, but not "
                "rejecting means little. Use more players or more bits."
            )
        observed = float(_statistic(table, heard, laws, first))
        deviation = _deviation(heard, laws[:, first:])
        # Equal statistics must count as reaching it, whatever order their terms were added in.
        p_value = self._p_value(board, observed - 1e-9 * (1 + deviation), heard, laws, first)
        return Verdict(p_value <= self.level, p_value, observed / deviation if deviation else 0.0)

    def _p_value(self, board: Board, bar: float, heard: Ints, laws: Floats, first: int) -> float:
        """A Monte Carlo p-value with Besag and Clifford's early stop, which keeps it valid."""
        # Fewer draws keep the level; they cost a little power and give a coarser p-value.
        multiple = min(50, max(5, int(_CELLS_IN_ALL * self.level / laws.size)))
        limit = self.simulations or math.ceil(multiple / self.level) - 1
        enough = max(_ENOUGH, math.ceil(self.level * (limit + 1)))
        generator = np.random.default_rng(board.private.words("null law"))
        drawn = reached = 0
        while drawn < limit:
            size = min(limit - drawn, max(1, _CELLS_AT_ONCE // laws.size))
            tables = generator.multinomial(heard, laws, (size, len(heard)))
            hits = np.flatnonzero(_statistic(tables, heard, laws, first) >= bar)
            if reached + len(hits) >= enough:
                return enough / (drawn + int(hits[enough - reached - 1]) + 1)
            drawn, reached = drawn + size, reached + len(hits)
        return (reached + 1) / (limit + 1)


@dataclass(frozen=True)
class PrivateIdentityTest(IdentityTest, SendsSymbols):
    """Players send what they would for `Blocks`. The result is a `Verdict` on p = `reference`.

    Telling the uniform law from one at total variation ε takes about k^1.5/((2^ℓ - 1)ε²) players.
    """

    name = "identity-private"

    def carrier(self, setting: Setting) -> BlockCode:
        return BlockCode.of(setting)

    async def referee(self, board: Board) -> Verdict:
        code = self.carrier(board.setting)
        table = await code.table(board)
        laws = code.message_laws(self._law(code.symbols))
        return self._judge(board, table, laws, code.first, code.symbols**0.5 * code.blocks)


@dataclass(frozen=True)
class PublicIdentityTest(IdentityTest):
    """Players say which of 2^ℓ random parts of the alphabet holds their symbol: see `Verdict`.

    Player i uses public partition i mod `partitions`. A partition keeps most of the squared
    distance but has far fewer cells, so about 3k/(√(2^ℓ - 1)ε²) players tell the uniform law from
    one at total variation ε.
    """

    name = "identity-public"
    scheduler = NonInteractive(public_coins=True)

    partitions: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        partitions = checks.whole("partitions", self.partitions, 1, MAX_PARTITIONS)
        object.__setattr__(self, "partitions", partitions)

    def _parts(self, public: Coins, setting: Setting) -> Array:
        return _parts(public, setting.symbols, symbol_bits(setting), self.partitions)

    def speak(self, players: Players) -> Array:
        parts = self._parts(players.public, players.setting)
        return parts.take(players.lookup(np.arange(0, parts.size, parts.shape[1])) + players.x)

    async def referee(self, board: Board) -> Verdict:
        parts, bits = self._parts(board.public, board.setting), symbol_bits(board.setting)
        (groups, symbols), values = parts.shape, 1 << bits
        tally = await board.tally(
            board.everyone, partial(count_in_turn, groups), bits=bits, cut=values
        )
        if groups > 1 and parts.size <= MOST_RUNS:
            check_counts(board, tally.counts, parts)
        law = self._law(symbols)
        laws = np.array([np.bincount(row, law, values) for row in parts], np.float64)
        needed = symbols**0.5 if symbols <= values else 2 * symbols / (values - 1) ** 0.5
        return self._judge(board, tally.counts, laws, 0, needed)

    def explain_all(self, messages: Sequence[Message], review: Review) -> list[str]:
        groups = len(self._parts(review.public, review.setting))
        return [
            f"partition {m.player % groups}: "
            + ("did not arrive" if m.delivered is None else f"its symbol is in part {m.delivered}")
            for m in messages
        ]


@lru_cache(maxsize=4)
def _parts(public: Coins, symbols: int, bits: int, partitions: int) -> Array:
    """Each symbol's part in each partition. If symbols fit in a message, each is its own part."""
    kind = np.min_scalar_type((1 << bits) - 1)
    if symbols <= 1 << bits:
        return np.arange(symbols).astype(kind)[None]
    orders = (public.permutation(f"partition {index}", symbols) for index in range(partitions))
    return np.array([(order % (1 << bits)).astype(kind) for order in orders])


def _statistic(tables: Ints, heard: Ints, laws: Floats, first: int) -> Array:
    """Σ N(N - 1) - 2(g - 1)qN + g(g - 1)q², in a form that does not cancel for large counts."""
    counts, chances = tables[..., first:], laws[:, first:]
    expected = heard[:, None] * chances
    terms = (counts - expected) ** 2 - counts * (1 - 2 * chances) - expected * chances
    return np.asarray(terms.sum(axis=(-2, -1)))


def _deviation(heard: Ints, chances: Floats) -> float:
    squares, cubes = (chances**2).sum(axis=1), (chances**3).sum(axis=1)
    variance = float((2.0 * heard * (heard - 1) * (squares - 2 * cubes + squares**2)).sum())
    return math.sqrt(max(variance, 0))
