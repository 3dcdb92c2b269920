"""What all engines share."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from asyncsim.arrays import Array
from asyncsim.bits import decode, decode_all
from asyncsim.engines.cast import Cast
from asyncsim.limits import MAX_PLAYERS
from asyncsim.rules import Chain, Job, Portion
from asyncsim.rules.job import THOROUGH_WAVES

_BREATH = 0.02
_RERUN_PLAYERS = 32


class Engine(ABC):
    """An engine's options. It holds no state of a run, so one serves any number of them."""

    name: ClassVar[str]
    max_players: ClassVar[int] = MAX_PLAYERS

    def new_loop(self) -> asyncio.AbstractEventLoop:
        """The event loop for `Scenario.run`."""
        return asyncio.new_event_loop()

    @abstractmethod
    def start(self, cast: Cast) -> "Session":
        """Begin one run."""


class Session:
    """One run on one engine. As it stands, it calls the protocol on chunks in this thread.

    Players written as `async def play` are tasks on every engine: `cast` runs them.
    """

    def __init__(self, cast: Cast, chunk: int) -> None:
        self.cast = cast
        self.chunk = chunk
        self._next_breath = time.monotonic() + _BREATH

    async def wave(self, job: Job, deliver: Callable[[Portion], None]) -> None:
        await self.span(job, range(len(job)), deliver)

    async def span(self, job: Job, rows: range, deliver: Callable[[Portion], None]) -> None:
        """Some consecutive rows of a wave, piece by piece."""
        for piece in job.pieces(rows):
            starts = range(0, len(piece), self.chunk)
            sent = [await self._chunk(job, piece[start : start + self.chunk]) for start in starts]
            deliver(job.finish(piece, sent[0] if len(sent) == 1 else np.concatenate(sent)))

    async def _chunk(self, job: Job, rows: range) -> Array:
        await self.breathe()
        if job.voice.style == "play":
            messages = await self.cast.speak(list(job.players(rows).each()))
            # Only a first turn can be played again; on the blackboard, only wave 0 is surely one.
            checked_waves = 1 if self.cast.repeat_turns else THOROUGH_WAVES
            if job.check and rows.start == 0 and job.wave.number < checked_waves:
                some = slice(None, None, -1 - len(rows) // _RERUN_PLAYERS)
                await self.cast.check(list(job.players(rows).each())[some], messages[some])
            return decode_all(messages, job.wave.bits)
        return await self.speak(job, rows)

    async def speak(self, job: Job, rows: range) -> Array:
        """The messages at these rows."""
        return job.speak(rows)

    async def fold(self, chain: Chain) -> None:
        for ids, samples in chain.laps():
            await self.breathe()
            if chain.job.voice.style != "play":
                await self.take_turns(chain, ids, samples)
                continue
            for id, x in zip(ids, samples, strict=True):
                (message,) = await self.cast.speak([chain.player(id, x)])
                chain.hear(decode(message))

    async def take_turns(self, chain: Chain, ids: list[int], samples: list[Any]) -> None:
        """Have these players speak one after another."""
        for id, x in zip(ids, samples, strict=True):
            chain.hear(chain.speak(id, x))

    async def breathe(self) -> None:
        """Let the event loop run now and then, so that other tasks and cancellation get through."""
        if time.monotonic() > self._next_breath:
            await asyncio.sleep(0)
            self._next_breath = time.monotonic() + _BREATH

    async def close(self) -> None:
        """Leave no task, thread or connection behind."""
        await self.cast.dismiss()
