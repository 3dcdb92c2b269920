"""One player run again alone, to show what its messages were made from."""

import asyncio
import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from asyncsim._base import checks
from asyncsim._base.blocking import run_blocking
from asyncsim._base.coins import Coins
from asyncsim._base.json_data import as_json
from asyncsim._base.text import aligned, brief
from asyncsim.domain import Box, Interval
from asyncsim.engines.player_tasks import PlayerTasks
from asyncsim.model import Message, Player, Protocol, WaveContext
from asyncsim.model.players import one_each
from asyncsim.replaying.meanings import Explainer, meaning_label
from asyncsim.replaying.playback import as_players_had_it
from asyncsim.rules.history import RecordedHistory
from asyncsim.rules.messages import PlayerRunner
from asyncsim.scenario import Run
from asyncsim.transcript.display import bit_text, fate_text


class TracedTurn(NamedTuple):
    """A message, the private coins that the player read for it, and its meaning."""

    message: Message
    coins: dict[str, Any]
    """What the coins gave for each name. A vector's name ends in its size, as in "noise[3]"."""
    meaning: str
    said: int
    """What the player said, before any randomiser or adversary."""


@dataclass(frozen=True)
class Trace:
    """All that one player knew and said. Print it."""

    player: int
    x: Any
    """The sample as the player saw it."""
    value: Any
    """The sample in the data's units."""
    turns: tuple[TracedTurn, ...]
    label: str = "meaning"
    """The heading over the meanings."""

    def __str__(self) -> str:
        text = _array_text if isinstance(self.x, list) else repr
        seen = "" if self.x == self.value else f", which it sees as x = {text(self.x)}"
        title = f"player {self.player} holds {text(self.value)}{seen}"
        rows = [
            [
                str(message.wave),
                brief(as_json(message.note)),
                brief(coins),
                str(said),
                f"{bit_text(message.sent, message.width)} {fate_text(message)}",
                meaning,
            ]
            for message, coins, meaning, said in self.turns
        ]
        header = ["wave", "note", "private coins", "said", "bits", self.label]
        return aligned([title, header, *rows] if rows else [title, "it was never asked"], "l" * 6)


def _array_text(values: Any) -> str:
    with np.printoptions(precision=6, threshold=12, edgeitems=2, linewidth=sys.maxsize):
        return np.array2string(np.array(values), separator=", ").replace("\n", "")


def trace(run: Run, player: int) -> Trace:
    """One player's sample and coins beside its messages, for debugging a run of your own.

    It needs the run itself, since a transcript holds no samples.
    """
    scenario, transcript = run.scenario, run.transcript
    id = checks.whole("player", player, 0, scenario.players - 1)
    protocol, setting, said = scenario.prepared(), scenario.setting, transcript.player(id)
    draws = scenario.draws()
    (x,) = one_each(draws.samples(range(id, id + 1)))
    public = draws.coins.public if transcript.header.public_coins else None
    waves, turns = [message.wave for message in said], []
    # No built-in's referee stores anything, and some take seconds to replay.
    versions = [protocol] * len(waves)
    if not transcript.header.built_in:
        versions = as_players_had_it(transcript, protocol, waves)
    for message, version in zip(said, versions, strict=True):
        # Players who speak in turn for one `ask` all see its first wave, where its note was posted.
        (wave,), _ = transcript.record.kept()[1].posted(message.wave, message.wave + 1)
        board = RecordedHistory(transcript, wave)
        _, noise = run.randomisers[bisect_right(run.randomisers, wave, key=itemgetter(0)) - 1]
        context = WaveContext(setting, message.width, draws.coins.private, public, board, noise)
        turns.append((version, Player(id, x, message.note, wave, context)))
    alone = speak_alone(turns, repeat_turns=True)
    coins = [{k: v for k, v in watched.read.items() if v is not None} for _, watched in alone]
    meanings = Explainer(transcript, protocol).meanings(said.indices)
    x, domain = np.asarray(x).tolist(), setting.domain
    value = domain.from_unit(x).tolist() if isinstance(domain, Interval | Box) else x
    return Trace(
        id,
        x,
        value,
        tuple(map(TracedTurn, said, coins, meanings, (value for value, _ in alone))),
        meaning_label(transcript, protocol),
    )


@dataclass(frozen=True, repr=False)
class WatchedCoins(Coins):
    """Coins that remember what one player read of each stream."""

    read: dict[str, Any] = field(default_factory=dict, compare=False)

    def _seen(self, name: str, drawn: Any) -> Any:
        # `speak` may draw for a subset of its rows that leaves this player out.
        values = np.ravel(drawn).tolist()
        self.read[name] = values[0] if len(values) == 1 else values or self.read.get(name)
        return drawn

    def words(self, name: str, at: Any = 0) -> Any:
        return self._seen(name, super().words(name, at))

    def uniform(self, name: str, at: Any = 0) -> Any:
        return self._seen(name, super().uniform(name, at))

    def normal(self, name: str, at: Any = 0) -> Any:
        return self._seen(name, super().normal(name, at))

    def integers(self, name: str, below: int, at: Any = 0) -> Any:
        return self._seen(name, super().integers(name, below, at))


def speak_alone(
    turns: Sequence[tuple[Protocol, Player]], repeat_turns: bool
) -> list[tuple[int, WatchedCoins]]:
    """What is said on each of these turns, and the private coins that were read for it.

    With `repeat_turns`, the turns of one id are those of one life of `play`.
    """

    async def speak() -> list[tuple[int, WatchedCoins]]:
        tasks, said = PlayerTasks(), []
        try:
            for protocol, turn in turns:
                context = turn._context
                context.private = watched = WatchedCoins(context.private.secret)
                runner = PlayerRunner(protocol, context, repeat_turns)
                if runner.style == "play":
                    (message,) = await tasks.play(runner, [(turn.id, turn.x)], turn.note, turn.wave)
                else:
                    message = runner.one(turn)
                said.append((int(message), watched))
        finally:
            await tasks.close()
        return said

    return run_blocking(speak, asyncio.new_event_loop)
