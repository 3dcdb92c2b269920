"""One run: the referee's requests go in, an engine computes them, a transcript comes out."""

import typing
from collections.abc import Callable
from typing import Any

from asyncsim.model import Board, Cue, Protocol, Scheduler, Setting, Wave
from asyncsim.model.board import Request
from asyncsim.model.notes import freeze
from asyncsim.model.protocol import style_of
from asyncsim.model.replies import RefereeCoins
from asyncsim.rules.admission import Admission
from asyncsim.rules.chain import Chain
from asyncsim.rules.gathering import Gathered, Gathering
from asyncsim.rules.history import RecordedHistory
from asyncsim.rules.job import Job, Portion
from asyncsim.rules.speech import Voice
from asyncsim.rules.stepping import step_referee
from asyncsim.rules.world import World
from asyncsim.traffic import Traffic
from asyncsim.transcript.recorder import Recorder


class Performer(typing.Protocol):
    """What the rules need of an engine."""

    async def wave(self, job: Job, deliver: Callable[[Portion], None]) -> None: ...

    async def fold(self, chain: Chain) -> None: ...


class Game:
    """Holds one run's state. `protocol` must be prepared, and this game's own copy."""

    def __init__(
        self,
        protocol: Protocol,
        scheduler: Scheduler,
        setting: Setting,
        world: World,
        keep: bool,
        check: bool,
    ) -> None:
        self.protocol, self.scheduler, self.setting = protocol, scheduler, setting
        self.on_wave: Callable[[Wave], None] | None = None
        self.on_progress: Callable[[int], None] | None = None
        """Told the number of messages so far, from time to time."""
        self.recorder = Recorder(setting, keep, scheduler.readable_board)
        self._style = style_of(protocol)
        self._world, self._check = world, check
        self._public = world.public if scheduler.public_coins else None
        self._coins = RefereeCoins(world.referee)
        self._admission = Admission(protocol, scheduler, setting, self._coins)
        self._history = RecordedHistory(self.recorder)
        self.board = Board(setting, scheduler, self._public, self._coins)

    async def play(self, performer: Performer) -> Any:
        """The referee's result."""
        return await step_referee(self.protocol, self.board, lambda r: self._answer(r, performer))

    async def _answer(self, request: Request, performer: Performer) -> Any:
        recorder, layout = self.recorder, self.recorder.layout
        admitted = self._admission.admit(request, layout.waves)
        wave, note = admitted.wave, freeze(request.note)
        gathering = Gathering(request, admitted, note, self.setting, self._coins)
        gathered = Gathered()
        if not len(wave.speakers):
            return gathering.answer(gathered) if request.update is None else request.note
        if self.on_wave is not None:
            self.on_wave(wave)
        first = layout.messages
        layout.add(wave.speakers, admitted.size, wave.bits)
        history = self._history if self.scheduler.readable_board else None
        cue = Cue(self.setting, wave.bits, self._world.private, self._public, history)
        voice = Voice(self.protocol, self._style, wave.bits)
        keep = recorder.wants_bits
        job = Job(wave, note, cue, voice, self._world, gathering, first, keep, self._check)

        if request.update is not None:
            chain = Chain(job, request.note, request.update, recorder, self._history, self._tell)
            await performer.fold(chain)
            self.board.waves = layout.waves
            return chain.note

        def deliver(portion: Portion) -> None:
            for record in portion.records:
                if isinstance(record, Traffic):
                    recorder.add(record)
                else:
                    recorder.add_sealed(record)
            gathering.merge(gathered, portion.gathered)
            self._coins.drawn |= portion.drew_private
            self._tell()

        if recorder.notes is not None:
            recorder.notes.extend(wave.number, [note])
        await performer.wave(job, deliver)
        self.board.waves = self._history.waves = layout.waves
        return gathering.answer(gathered)

    def _tell(self) -> None:
        if self.on_progress is not None:
            self.on_progress(self.recorder.messages)
