"""Options and output that the commands on transcripts and device logs share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from asyncsim.cli import options, parsing
from asyncsim.errors import InputError

if TYPE_CHECKING:
    from asyncsim.model import Protocol
    from asyncsim.transcript import Messages, Transcript

File = Annotated[Path, Argument(metavar="FILE", help="A transcript.", show_default=False)]
OwnProtocol = Annotated[
    str | None,
    Option("--protocol", metavar="FILE.py:Class", help="Your protocol, if it is not a built-in."),
]
AllowMisfit = Annotated[
    bool, Option("--allow-misfit", help="Estimate even from a log whose counts fit no law.")
]
PlayerColumn = Annotated[
    str | None, Option(metavar="C", help="The ids' column, by name or position.")
]


@dataclass(frozen=True)
class LogOptions(options.TableOptions):
    """How to read a log of devices."""

    player_column: PlayerColumn = None
    message_column: Annotated[
        str | None, Option(metavar="C", help="The messages' column, by name or position.")
    ] = None
    encoding: Annotated[
        str, Option(metavar="E", help="How a message is written: bits, decimal or hex.")
    ] = "bits"

    def keywords(self) -> dict[str, Any]:
        """Those of `import_log` and `Fleet.receive`."""
        return {name: value for name, value in vars(self).items() if value is not None}


def protocol_of(transcript: "Transcript", name: str | None, changes: dict[str, Any]) -> "Protocol":
    """The transcript's protocol, prepared. Only the file that `name` gives is ever run."""
    from asyncsim.cli import loading
    from asyncsim.replaying.rebuilding import rebuilt

    return rebuilt(transcript.header, loading.protocol_class(name) if name else None, changes)


def _which(text: str) -> Any:
    if ":" not in text:
        return parsing.counts(text)
    parts = [parsing.count(part) if part.strip() else None for part in text.split(":")]
    if len(parts) > 3 or parts[2:] == [0]:
        raise BadParameter(f"{text!r} is not I, I,J,..., FROM:TO or FROM:TO:STEP")
    return slice(*parts)


@dataclass(frozen=True)
class Selection:
    """Which messages. Each option is I, I,J,... or a slice FROM:TO[:STEP], as in Python."""

    player: Annotated[
        str | None, Option("--player", "--players", metavar="I|A:B", help="These players'.")
    ] = None
    wave: Annotated[
        str | None, Option("--wave", "--waves", metavar="I|A:B", help="Those of these waves.")
    ] = None
    message: Annotated[
        str | None,
        Option("--message", "--messages", metavar="I|A:B", help="Those at these places."),
    ] = None

    def __bool__(self) -> bool:
        return any(text is not None for text in (self.player, self.wave, self.message))

    def of(self, transcript: "Transcript") -> "Messages":
        """The messages that every option given admits."""
        chosen: Messages = transcript
        try:
            if self.message is not None:
                chosen = chosen.at(_which(self.message))
            if self.wave is not None:
                chosen = chosen.wave(_which(self.wave))
            if self.player is not None:
                chosen = chosen.player(_which(self.player))
        except IndexError as error:
            raise InputError(str(error)) from None
        return chosen


@dataclass(frozen=True)
class Devices:
    """What real devices were built for."""

    like: Annotated[
        Path | None, Option(metavar="FILE", help="Take every setting from this transcript.")
    ] = None
    protocol: Annotated[
        str | None, Option(metavar="NAME", help="A built-in, or FILE.py:Class.")
    ] = None
    assignments: options.Assignments = None
    players: Annotated[
        int | None,
        Option("--players", "-n", parser=parsing.count, metavar="N", help="Devices planned for."),
    ] = None
    bits: Annotated[
        int | None, Option(parser=parsing.count, metavar="L", help="Bits in a message.")
    ] = None
    range: Annotated[
        tuple[float, float] | None, Option(metavar="LO HI", help="The range; by default 0 to 1.")
    ] = None
    log: Annotated[bool, Option("--log", help="The range is on a logarithmic scale.")] = False
    knee: options.Knee = 0.0
    symbols: Annotated[
        int | None, Option(parser=parsing.count, metavar="K", help="Samples are symbols below K.")
    ] = None
    line: Annotated[bool, Option("--line", help="Samples are any real numbers.")] = False
    seed: Annotated[
        int | None, Option(parser=parsing.count, metavar="S", help="That of any public coins.")
    ] = None
    flip: Annotated[
        float | None, Option(metavar="P", help="The link's known chance of a bit flip.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        """The keywords of `import_log` and `encoder_vectors`."""
        from asyncsim.cli import loading
        from asyncsim.domain import Alphabet, Domain, Interval, Line
        from asyncsim.transcript import Transcript

        domains: list[Domain] = [Interval(*self.range, self.log, self.knee)] if self.range else []
        domains += [Line()] * self.line + ([] if self.symbols is None else [Alphabet(self.symbols)])
        if len(domains) > 1 or ((self.log or self.knee) and not self.range):
            raise InputError("give one of --range LO HI (with or without --log), --symbols, --line")
        like = None if self.like is None else Transcript.load(self.like)
        protocol = None
        if like is not None:
            protocol = protocol_of(like, self.protocol, parsing.assignments(self.assignments))
        elif self.protocol is not None:
            protocol = loading.load_protocol(self.protocol, self.assignments)
        given = {name: getattr(self, name) for name in ("players", "bits", "seed", "flip")}
        return {"protocol": protocol, "like": like, "domain": next(iter(domains), None), **given}
