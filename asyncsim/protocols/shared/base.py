"""The base classes of the built-in protocols."""

import importlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, ClassVar

from asyncsim import protocols
from asyncsim._base.arrays import Array, Ints
from asyncsim.domain import Box, Domain
from asyncsim.model import Message, Players, Protocol, Review, Setting
from asyncsim.model.schedulers import NonInteractive
from asyncsim.protocols.distrsim import DirectCounts
from asyncsim.protocols.shared.warnings import is_noise

_ON_PLANE = {"likelihood": "likelihood", "histogram": "histogram", "single-level": "single_level"}
"""The modules in `protocols.plane`, each with a class named as the built-in's own."""


class BuiltIn(Protocol):
    """A frozen dataclass of options. It writes `explain` or `explain_all`, and gets the other.

    Both speak of the bits that arrived, and never read `message.sent`.
    """

    has_private_form: ClassVar[bool] = False
    takes_vectors: ClassVar[bool] = False
    takes_several_samples: ClassVar[bool] = False

    @classmethod
    def form(cls, domain: Domain) -> type[Protocol]:
        flat = isinstance(domain, Box) and cls.name in _ON_PLANE
        if not flat or cls is not protocols.protocol_class(cls.name):
            return cls
        module = importlib.import_module(f"asyncsim.protocols.plane.{_ON_PLANE[cls.name]}")
        found: type[Protocol] = getattr(module, cls.__name__)
        return found

    def refusal(self, setting: Setting) -> str | None:
        if setting.epsilon is not None and not self.has_private_form:
            kinds = map(protocols.protocol_class, protocols.PROTOCOLS)
            private = [kind.name for kind in kinds if getattr(kind, "has_private_form", False)]
            return f"it has no private form; those that have one are {', '.join(private)}"
        if is_noise(setting.channel):
            return f"bits flip with probability {setting.flip:g}, so messages are mere noise"
        return None

    def explain(self, message: Message, review: Review) -> str:
        return self.explain_all([message], review)[0]

    def carriers(self, setting: Setting) -> Sequence[DirectCounts]:
        """The codes, if any, that carry the players' symbols to the referee."""
        return ()

    def roles(self, ids: Ints, note: Any, review: Review) -> Ints:
        """A number for each of these rising ids, so that a meaning need be worded only once.

        Equal bits mean the same from players who share a role and a note.
        """
        roles = ids.copy()
        for carrier in self.carriers(review.setting):
            if len(own := ids[rows := carrier.rows_of(ids)]):
                roles[rows] = carrier.roles(own, review)
        return roles

    def _check(self, option: str, check: Callable[..., Any], *bounds: float) -> None:
        """Replace an option by its checked value, unless it is None, which means automatic."""
        if (value := getattr(self, option)) is not None:
            object.__setattr__(self, option, check(option, value, *bounds))


class UndoesFlips(BuiltIn):
    """A built-in that took flipped bits at face value in release 0.1.0."""

    def results_version(self, setting: Setting) -> int:
        return self.message_version + bool(setting.flip)


class OneWave(BuiltIn):
    """A noninteractive protocol with no public coins."""

    scheduler = NonInteractive()


class SendsSymbols(OneWave):
    """Each player turns its sample into a symbol, and one carrier takes those to the referee."""

    def carrier(self, setting: Setting) -> DirectCounts:
        """The code of everybody's messages."""
        raise NotImplementedError

    def symbols_of(self, players: Players) -> Array:
        """Each player's symbol. On an alphabet, that is its sample."""
        return players.x

    def symbol_name(self, setting: Setting, symbol: int) -> str:
        """A symbol in words."""
        return f"symbol {symbol}"

    def speak(self, players: Players) -> Array:
        return self.carrier(players.setting).encode(players, self.symbols_of(players))

    def carriers(self, setting: Setting) -> Sequence[DirectCounts]:
        return [self.carrier(setting)]

    def explain_all(self, messages: Sequence[Message], review: Review) -> list[str]:
        name = cache(partial(self.symbol_name, review.setting))
        return self.carrier(review.setting).explain(messages, review, name)
