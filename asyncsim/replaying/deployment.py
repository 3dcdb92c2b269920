"""A protocol as real devices run it: what they agreed on with the referee, and that referee."""

import asyncio
import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from asyncsim import limits, protocols
from asyncsim._base import checks
from asyncsim._base.blocking import run_blocking
from asyncsim._base.coins import RunCoins
from asyncsim._base.files import PathLike
from asyncsim.domain import Alphabet, Box, Domain, Interval, Line
from asyncsim.errors import InputError
from asyncsim.model import Protocol, Scheduler, Setting
from asyncsim.model.faults import Faults
from asyncsim.model.schedulers import NonInteractive, name_of
from asyncsim.model.traffic import Fate, Traffic
from asyncsim.model.verdict import Checked
from asyncsim.replaying.rebuilding import rebuilt
from asyncsim.rules import OpenWave, Referee, Turns
from asyncsim.scenario import prepared
from asyncsim.transcript import Header, Transcript
from asyncsim.transcript.blocks import split_at_blocks
from asyncsim.transcript.recorder import Recorder
from asyncsim.transcript.transcript import as_transcript


@dataclass(frozen=True)
class Deployment:
    """What the devices and the referee agreed on. `protocol` is prepared."""

    protocol: Protocol
    setting: Setting
    scheduler: Scheduler
    seed: int | None
    """None if only the `coins` are known, as from a private run."""
    coins: RunCoins

    @classmethod
    def of(
        cls,
        protocol: Any,
        players: float | None,
        bits: int | None,
        domain: Domain | tuple[float, float] | None,
        seed: int | None,
        flip: float | None,
        like: Transcript | PathLike | None,
    ) -> "Deployment":
        """The one that the arguments of `import_log` describe."""
        if like is not None:
            if any(value is not None for value in (players, bits, domain, seed, flip)):
                raise InputError(
                    "with --like, players, bits, range, seed and flip come from its transcript"
                )
            return cls.like(as_transcript(like), protocol)
        protocol, setting = agreed(protocol, players, bits, domain, flip)
        scheduler = _one_wave(protocol)
        if seed is None and scheduler.public_coins:
            raise InputError(f"{protocol.name} uses public coins: give the devices' seed")
        seed = checks.whole("seed", 0 if seed is None else seed, 0)
        return cls(protocol, setting, scheduler, seed, RunCoins.from_seed(seed))

    @classmethod
    def like(cls, run: Transcript, protocol: Protocol | type[Protocol] | None) -> "Deployment":
        """With every setting of a simulated run."""
        header, ours = run.header, rebuilt(run.header, protocol)
        public = header.public_coins if ours.scheduler is None else _one_wave(ours).public_coins
        return cls(ours, header.setting, NonInteractive(public), header.seed, header.coins)

    def header(self, source: dict[str, Any]) -> Header:
        """That of the transcript of a log, which `source` describes."""
        model = self.setting, self.scheduler, Faults(flip=self.setting.flip)
        return Header.of(self.protocol, *model, self.seed, self.coins, source)

    @contextmanager
    def opened(self) -> Iterator[tuple[Referee, OpenWave | Turns]]:
        """The referee, and the wave that it is waiting for."""
        coins, recorder = self.coins, Recorder(self.setting, keep=True)
        with Referee(copy.deepcopy(self.protocol), self.scheduler, coins, recorder) as referee:
            if (wave := run_blocking(referee.next_wave, asyncio.new_event_loop)) is None:
                raise InputError(f"the referee of {self.protocol.name} asks nobody to speak")
            yield referee, wave

    def hear(self, waves: Sequence[Traffic], ends_at_check: bool = False) -> Referee:
        """The referee after these waves, each cut or padded with losses to the size asked."""
        opened: Any
        with self.opened() as (referee, opened), suppress(Checked):
            referee.board.ends_at_check = ends_at_check
            for traffic in waves:
                asked = len(opened.wave.speakers)
                padded = Traffic.join([traffic, lost(max(0, asked - len(traffic)))])
                for span in split_at_blocks(0, asked):
                    referee.receive(padded[span.start : span.stop])
                opened = run_blocking(referee.next_wave, asyncio.new_event_loop)
        return referee


def agreed(
    protocol: Protocol | str | None,
    players: float | None,
    bits: int | None,
    domain: Domain | tuple[float, float] | None,
    flip: float | None,
    epsilon: float | None = None,
) -> tuple[Protocol, Setting]:
    """The prepared protocol and the setting, from a user's arguments."""
    if protocol is None or players is None or bits is None:
        raise InputError(
            "give the protocol, players and bits that the devices were built for, or a "
            "simulated run's transcript to take them from (--like)"
        )
    protocol = protocols.protocol(protocol) if isinstance(protocol, str) else protocol
    if not isinstance(protocol, Protocol):
        raise InputError(f"protocol must be a name or a Protocol object, not {protocol!r}")
    if isinstance(domain, tuple | list) and len(domain) == 2:
        domain = Interval(*domain)
    if not isinstance(domain, Interval | Box | Alphabet | Line | None):
        raise InputError("domain must be (low, high), an Interval, a Box, an Alphabet or a Line")
    setting = Setting(players, bits, domain or Interval(), 0.0 if flip is None else flip, epsilon)  # type: ignore[arg-type]
    if protocol.unlimited:
        setting = replace(setting, bits=limits.UNLIMITED_BITS)
    return prepared(protocol, setting), setting


def lost(count: int) -> Traffic:
    """So many messages that did not arrive."""
    return Traffic(np.zeros(count, np.uint8), np.full(count, Fate.LOST, np.uint8))


def _one_wave(protocol: Protocol) -> NonInteractive:
    scheduler = protocol.scheduler or NonInteractive()
    if not isinstance(scheduler, NonInteractive):
        raise InputError(
            f"{protocol.name} is interactive ({name_of(scheduler)}): its messages depend on notes "
            "that the referee posts as it goes, so a noninteractive protocol is needed here, or a "
            "fleet (asyncsim fleet, sim.Fleet)"
        )
    return scheduler
