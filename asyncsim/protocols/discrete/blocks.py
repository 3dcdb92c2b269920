"""Blocks: the noninteractive estimate of a discrete law that needs no coins."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Floats, Ints
from asyncsim.estimates import project_to_simplex
from asyncsim.model import Board, Channel, Setting
from asyncsim.problems import DiscreteLaw
from asyncsim.protocols.distrsim import DirectCounts
from asyncsim.protocols.private_counts import carried
from asyncsim.protocols.shared.base import SendsSymbols
from asyncsim.protocols.shared.counts import count_in_turn
from asyncsim.protocols.shared.warnings import correctable

MAX_SYMBOLS = 2**22


def symbol_bits(setting: Setting) -> int:
    """A message's length: ℓ, or less if that holds a whole symbol."""
    symbols = checks.whole("the number of symbols", setting.symbols, 1, MAX_SYMBOLS)
    return min(setting.bits, max(1, (symbols - 1).bit_length()))


@dataclass(frozen=True)
class BlockCode(DirectCounts):
    """Direct counts as a table by block and message, so that flipped bits can be undone."""

    @classmethod
    def of(cls, setting: Setting, players: int | None = None) -> "BlockCode":
        """The code of the first `players` players, or of all."""
        return cls(setting.symbols, symbol_bits(setting), range(players or setting.players))

    @property
    def first(self) -> int:
        """The message that names a block's first symbol."""
        return 0 if self.fits else 1

    async def table(self, board: Board) -> Ints:
        """Ask the players to speak, and count each message value in each block."""
        count = partial(count_in_turn, self.blocks)
        table = (await board.tally(self.group, count, bits=self.bits, cut=self.symbols)).counts
        self.check(board, table)
        return table

    def message_laws(self, law: Floats) -> Floats:
        """The chance of each message in each block, if the symbols follow `law`."""
        rows = np.pad(law, (0, -len(law) % ((1 << self.bits) - self.first)))
        rows = rows.reshape(self.blocks, -1)
        return rows if self.fits else np.column_stack([np.maximum(1 - rows.sum(axis=1), 0), rows])

    def reports(self, table: Ints, channel: Channel) -> tuple[Floats, Ints]:
        """For each symbol, how many players reported it, and how many were heard who watched it."""
        named = channel.invert(table)[:, self.first :].ravel()
        return named[: self.symbols], np.repeat(table.sum(axis=1), self.width)[: self.symbols]


@dataclass(frozen=True)
class Blocks(SendsSymbols):
    """Each player watches one block of 2^ℓ - 1 symbols. The result is an array of probabilities.

    n times the squared error is about k(1 - ‖p‖²)/(2^ℓ - 1), however peaked the law p is. With
    `project=False` the result is the unbiased shares, whose sum is only near 1. In a private run
    a player says its symbol's colour, as `PrivateCounts` describes.
    """

    name = "blocks"
    problem = DiscreteLaw()
    referee_only = frozenset({"project"})
    has_private_form = True

    project: bool = True

    def __post_init__(self) -> None:
        checks.flag("project", self.project)

    def prepare(self, setting: Setting) -> Self:
        self.carrier(setting)  # Refuses an alphabet past the limit.
        return self

    async def referee(self, board: Board) -> Floats:
        if board.setting.epsilon:
            carrier = self.carrier(board.setting)
            reading = carrier.read(await carrier.gather(board))
            carrier.appraise(board, reading.samples)
            return project_to_simplex(reading.law) if self.project else reading.law
        code = BlockCode.of(board.setting)
        reports, watchers = code.reports(await code.table(board), correctable(board))
        return law_from_reports(board, reports, watchers, self.project)

    def carrier(self, setting: Setting) -> DirectCounts:
        code = BlockCode.of(setting)
        return carried(code, setting) if setting.epsilon else code


def law_from_reports(board: Board, reports: Floats, watchers: Ints, project: bool) -> Floats:
    """Each symbol's share among its watchers, or 1/k if it had none. Warns if they were few."""
    law = np.full(len(reports), 1 / len(reports))
    np.divide(reports, watchers, out=law, where=watchers > 0)
    BlockCode.of(board.setting).appraise(board, int(watchers.mean()))
    return project_to_simplex(law) if project else law
