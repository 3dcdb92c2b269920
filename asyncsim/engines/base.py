"""What all engines share."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from asyncsim._base.arrays import Array
from asyncsim.engines.player_tasks import PlayerTasks
from asyncsim.limits import MAX_PLAYERS
from asyncsim.model.players import one_each
from asyncsim.rules import PartialWave, Referee, Turns, TurnsJob, WaveJob
from asyncsim.rules.draws import SeededDraws

_BREATH = 0.02


class Engine(ABC):
    """An engine's options. It holds no state of a run, so one serves any number of them."""

    name: ClassVar[str]
    max_players: ClassVar[int] = MAX_PLAYERS

    def new_loop(self) -> asyncio.AbstractEventLoop:
        """The event loop for `Scenario.run`."""
        return asyncio.new_event_loop()

    @abstractmethod
    def start(self) -> "Session":
        """Begin one run."""


class Session:
    """One run on one engine. As it stands, it calls the protocol on chunks in this thread.

    Players written as `async def play` are tasks on every engine.
    """

    def __init__(self, chunk: int, tasks: PlayerTasks | None = None) -> None:
        self.chunk = chunk
        self.tasks = tasks or PlayerTasks()
        self._next_breath = time.monotonic() + _BREATH

    async def run(
        self, referee: Referee, draws: SeededDraws, check: bool, told: Callable[[], None]
    ) -> Any:
        """Answer the referee until it has its result. `told` is called as the transcript grows."""

        def deliver(part: PartialWave) -> None:
            referee.merge(part)
            told()

        with referee:
            try:
                while (opened := await referee.next_wave()) is not None:
                    told()
                    if isinstance(opened, Turns):
                        await self.turns(TurnsJob(opened, referee, draws, check))
                    else:
                        await self.wave(WaveJob(opened, referee, draws, check), deliver)
                told()
            finally:
                await self.close()
        return referee.result

    async def wave(self, job: WaveJob, deliver: Callable[[PartialWave], None]) -> None:
        """Compute a wave, and deliver its parts in order."""
        await self.span(job, range(len(job)), deliver)

    async def span(self, job: WaveJob, rows: range, deliver: Callable[[PartialWave], None]) -> None:
        """Some consecutive rows of a wave, piece by piece."""
        speak = self._play if job.runner.style == "play" else self.speak
        chunk = job.chunk(self.chunk)
        for piece in job.pieces(rows):
            said = []
            for start in range(0, len(piece), chunk):
                await self.breathe()
                said.append(await speak(job, piece[start : start + chunk]))
            deliver(job.finish(piece, said[0] if len(said) == 1 else np.concatenate(said)))

    async def speak(self, job: WaveJob, rows: range) -> Array:
        """The messages at these rows."""
        return job.speak(rows)

    async def _play(self, job: WaveJob, rows: range) -> Array:
        async def play(tasks: PlayerTasks, rows: range) -> Array:
            players = job.players(rows)
            pairs = zip(players.ids.tolist(), one_each(players.x), strict=True)
            return await tasks.play(job.runner, pairs, job.note, job.wave.number)

        async def play_alone(rows: range) -> Array:
            tasks = PlayerTasks()
            try:
                return await play(tasks, rows)
            finally:
                await tasks.close()

        values = await play(self.tasks, rows)
        await job.spot_check_play(rows, values, play_alone)
        return values

    async def turns(self, job: TurnsJob) -> None:
        """Have players speak one after another."""
        await self.breathe()
        if job.runner.style == "play":
            return await self.tasks.take_turns(job)
        speak, hear = job.speak, job.hear
        for row in range(len(job)):
            if not hear(speak(row)):
                break

    async def breathe(self) -> None:
        """Let the event loop run now and then, so that other tasks and cancellation get through."""
        if time.monotonic() > self._next_breath:
            await asyncio.sleep(0)
            self._next_breath = time.monotonic() + _BREATH

    async def close(self) -> None:
        """Leave no task, thread or connection behind."""
        await self.tasks.close()
