"""The base class of every protocol."""

import dataclasses
import inspect
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from numpy.typing import ArrayLike

from asyncsim.domain import Box, Domain, Interval
from asyncsim.errors import InputError
from asyncsim.model.board import Board
from asyncsim.model.message import Message, Review
from asyncsim.model.players import AsyncPlayer, Player, Players
from asyncsim.model.setting import Setting
from asyncsim.model.wave import Scheduler

if TYPE_CHECKING:
    from asyncsim.problems import Metric, Problem

Style = Literal["speak", "speak_one", "play"]
_STYLES: tuple[Style, ...] = ("speak", "speak_one", "play")


class Protocol:
    """A `referee`, and a player written in one of three ways: `speak`, `speak_one` or `play`.

    A run works on copies, so the object can be reused, and what a player stores on `self` reaches
    neither the referee nor a later wave.
    """

    name: ClassVar[str] = "Protocol"
    """The class's own name, unless it sets another."""
    unlimited: ClassVar[bool] = False
    """Marks a baseline with no bit limit: it may send 53 bits a player, whatever ℓ is."""
    takes_vectors: ClassVar[bool] = True
    """If false, a source of vectors is refused before any work."""
    takes_several_samples: ClassVar[bool] = True
    """If false, more than one sample a player is refused before any work."""
    referee_only: ClassVar[frozenset[str]] = frozenset()
    """Options that change no message, so that a replay may change them."""
    patience: ClassVar[float] = 2.0
    """Seconds of real time that `play` coroutines may all stay idle before one counts as silent."""
    message_version: int = 1
    """Rises whenever the same options would send other bits, or give them another meaning. A
    transcript stores it. A protocol that can still read an older version takes it as an option."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            cls.name = cls.__name__

    if TYPE_CHECKING:

        @property
        def scheduler(self) -> Scheduler | None:
            """The weakest model that the protocol needs: the default, and every stronger one works.

            Give it as an attribute or a property. With none named, the default is
            `NonInteractive()`, and waves go to the scheduler exactly as asked.
            """

        @property
        def problem(self) -> Problem | None:
            """What the protocol estimates, as an attribute or a property. It decides how a result
            is scored and shown. With none named, only an `Estimate` is scored unasked."""

    else:
        scheduler = problem = None  # a real property would refuse `self.scheduler = ...`

    @classmethod
    def form(cls, domain: Domain) -> type["Protocol"]:
        """The class that runs under this one's name on such a domain, as on a plane."""
        return cls

    def aimed_at(self, metric: "Metric", keep: Collection[str] = ()) -> Self:
        """The protocol with the options that suit a metric, but those in `keep` as they are.

        Experiments call it with their metric. A run on a source that has a density calls it with
        the L2 error, and keeps every option that is not None.
        """
        return self

    def prepare(self, setting: Setting) -> Self:
        """The protocol with every automatic option chosen. Preparing it again changes nothing."""
        return self

    def refusal(self, setting: Setting) -> str | None:
        """Why a new run in this setting could give no right result. A stored one still replays."""
        return None

    def results_version(self, setting: Setting) -> int:
        """Rises whenever a run in this setting would give another result than it used to.

        A sweep keeps the rows of different versions apart, and reuses those of this one.
        """
        return self.message_version

    def options(self) -> dict[str, Any]:
        """The options by name: a dataclass's fields, or else the public attributes, and any
        optional constructor argument `k` that is kept as `_k`."""
        if dataclasses.is_dataclass(self):
            return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.init}
        attributes, arguments = vars(self), inspect.signature(type(self)).parameters
        # A replay asks for a required argument again, but would silently take a default.
        optional = [key for key, given in arguments.items() if given.default is not given.empty]
        hidden = {key: attributes[f"_{key}"] for key in optional if f"_{key}" in attributes}
        public = {key: value for key, value in attributes.items() if not key.startswith("_")}
        if "scheduler" not in arguments:
            public.pop("scheduler", None)
        if "problem" not in arguments and hasattr(public.get("problem"), "metrics"):
            del public["problem"]
        return hidden | public

    def speak(self, players: Players) -> ArrayLike:
        """One integer below 2**players.bits for each row, computed from that row alone."""
        raise NotImplementedError

    def speak_one(self, player: Player) -> int:
        """One player's message, as an integer below 2**player.bits."""
        raise NotImplementedError

    async def play(self, player: AsyncPlayer) -> None:
        """One player's whole life: await a turn, send a bitarray, and perhaps again."""
        raise NotImplementedError

    async def referee(self, board: Board) -> Any:
        """Ask for waves and return the result."""
        raise NotImplementedError

    def named_groups(self, setting: Setting) -> dict[str, range]:
        """Players who share a role, by its name, for `inspect` and the report."""
        return {}

    def explain(self, message: Message, review: Review) -> str:
        """What a message means, in the protocol's own words."""
        return ""

    def explain_all(self, messages: Sequence[Message], review: Review) -> list[str]:
        """`explain` for consecutive messages. Override this one if they can share work."""
        return [self.explain(message, review) for message in messages]


def in_form(protocol: Protocol, domain: Domain) -> Protocol:
    """The protocol as its `form` for this domain, with the options that were set."""
    kind = protocol.form(domain)
    if kind is type(protocol):
        return protocol
    usual, known = type(protocol)().options(), inspect.signature(kind).parameters
    given = {key: value for key, value in protocol.options().items() if value != usual[key]}
    if unknown := [key for key in given if key not in known]:
        raise InputError(f"{protocol.name} cannot run: it has no option {unknown[0]} on {domain}")
    return kind(**given)


def check_shape(protocol: Protocol, setting: Setting) -> None:
    """Refuse, by name, a protocol that says it cannot take what the players hold."""
    if setting.domain.shape and not protocol.takes_vectors:
        reason = f"a sample must be one number, and these are vectors of {setting.shape[-1]:,}"
        if protocol.form(Box((Interval(), Interval()))) is not type(protocol):
            reason += "; it takes pairs only within ranges, as from Empirical or Tabulated"
    elif setting.samples > 1 and not protocol.takes_several_samples:
        reason = f"it takes one sample a player, not samples={setting.samples}"
    else:
        return
    raise InputError(f"{protocol.name} cannot run: {reason}")


def style_of(protocol: Protocol) -> Style:
    """How the protocol's player is written: the way that its nearest class defines."""
    kind: type = type(protocol)
    return _style_of(kind)


@lru_cache(maxsize=64)
def _style_of(kind: type[Protocol]) -> Style:
    if kind.referee is Protocol.referee:
        raise InputError(f"{kind.__name__} has no referee: write `async def referee(self, board)`")
    for base in kind.__mro__:
        styles = [] if base is Protocol else [style for style in _STYLES if style in vars(base)]
        if len(styles) > 1:
            raise InputError(f"{base.__name__} defines both {' and '.join(styles)}: keep one")
        if styles:
            break
    else:
        raise InputError(f"{kind.__name__} has no player: write speak, speak_one or play")
    (style,), is_async = styles, inspect.iscoroutinefunction(getattr(kind, styles[0]))
    if style == "play" and not is_async:
        raise InputError("`play` must be an `async def`; a plain function is `speak_one`")
    if style != "play" and is_async:
        raise InputError(f"`{style}` must be a plain function; an async player is `play`")
    return style
