"""Questions that players take in turn, each answered by a colour, in any dimension."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.estimates import RESOLUTION
from asyncsim.model import Message, Players, RandomisedResponse, Replies, Review, Setting
from asyncsim.protocols.shared.base import BuiltIn


class Rota(ABC):
    """A wave's questions. Player i answers question `rota[i % len(rota)]`."""

    rota: Ints
    colours: Ints
    """For each question, the number of possible answers: a power of two."""

    @abstractmethod
    def answer(self, players: Players) -> Ints:
        """Each player's message."""

    @abstractmethod
    def claim(self, question: int, message: int, domain: Any, /) -> str:
        """What a message says, in words."""

    @cached_property
    def starts(self) -> Ints:
        """Where each question's counts start in a tally; the last entry is the tally's length."""
        return np.concatenate(([0], np.cumsum(self.colours)))

    def count(self, replies: Replies) -> Ints:
        """How often each question got each answer."""
        return self.count_at(replies, 0)

    def count_at(self, replies: Replies, shift: int) -> Ints:
        """`count`, for answers that stand `shift` bits from the low end of the messages."""
        # A lost message is counted in a slot past the end, which keeps the rows aligned with ids.
        slots = replies.filled(0)
        if shift:
            slots >>= shift
        if self.colours.min() < 1 << replies.bits:
            slots &= _cycle(self.colours.take(self.rota) - 1, replies)
        slots += _cycle(self.starts.take(self.rota), replies)
        size = int(self.starts[-1])
        if len(replies) < len(slots):
            slots = np.maximum(slots, replies.lost * size)
        return np.bincount(slots, minlength=size)[:size]

    def strays(self, replies: Replies) -> int:
        """How many messages name a colour that their question lacks. `count` drops those bits."""
        # A message about several samples may hold several answers side by side.
        if self.colours.min() >= 1 << replies.bits or replies.setting.samples > 1:
            return 0
        return int(np.sum(replies.filled(0) >= _cycle(self.colours.take(self.rota), replies)))


class AsksByRota(BuiltIn):
    """A built-in whose players answer a `Rota`, in a private run by randomised response."""

    has_private_form = True

    def questions(self, setting: Setting, note: Any = None) -> Rota:
        """The questions of a wave that has this note."""
        raise NotImplementedError

    def randomiser(self, setting: Setting) -> RandomisedResponse | None:
        """The noise of every wave; None unless the run is private."""
        raise NotImplementedError

    def speak(self, players: Players) -> Ints:
        return self.questions(players.setting, players.note).answer(players)

    def roles(self, ids: Ints, note: Any, review: Review) -> Ints:
        rota = self.questions(review.setting, note).rota
        return rota[ids % len(rota)].astype(np.int64)

    def explain_all(self, messages: Sequence[Message], review: Review) -> list[str]:
        texts: list[str] = []
        setting, noise = review.setting, self.randomiser(review.setting)
        doubt = "" if noise is None else f"unless this is noise, as {1 - noise.kept:.1%} are, "
        for _, same_note in groupby(messages, lambda message: id(message.note)):
            wave = list(same_note)
            questions = self.questions(setting, wave[0].note)
            rota, claim = questions.rota.tolist(), cache(partial(_claim, questions, setting, doubt))
            texts += [claim(rota[each.player % len(rota)], each.delivered) for each in wave]
        return texts


def _claim(questions: Rota, setting: Setting, doubt: str, question: int, value: int | None) -> str:
    if value is None:
        return "did not arrive"
    return doubt + questions.claim(question, value, setting.domain)


def clear_worth(players: int, noise: RandomisedResponse | None) -> int:
    """How many messages without the noise of privacy would say as much as these players'."""
    return players if noise is None else int(players * noise.kept * noise.kept)


def hashed_bits(x: Floats, salt: Ints) -> Ints:
    """16 well-mixed bits of each sample."""
    word = ((x / RESOLUTION).astype(np.int64) + (salt << 33)).view(np.uint64)
    for _ in range(2):
        word *= np.uint64(0x9E3779B97F4A7C15)
        word ^= word >> np.uint64(32)
    return (word & np.uint64(0xFFFF)).view(np.int64)


def _cycle(table: Ints, replies: Replies) -> Ints:
    """`table[id % len(table)]` for everyone who was asked."""
    group = replies.group
    if not (isinstance(group, range) and group.step == 1):
        return table.take(replies.asked % len(table))
    first = group.start % len(table)
    return np.tile(table, (first + len(group)) // len(table) + 1)[first : first + len(group)]
