"""The one driver of a referee: `next_wave()`, then `receive(...)`, until no wave is left.

It admits each request, records it and answers it. A run, a replay and an import differ only in
where they get the messages.
"""

import asyncio
import contextlib
import contextvars
import copy
import inspect
import types
from collections.abc import Callable, Generator, Iterator
from typing import Any, ClassVar

from asyncsim._base.coins import RunCoins
from asyncsim.errors import InputError
from asyncsim.model import Board, Protocol, Randomiser, Scheduler, Wave
from asyncsim.model.board import Request
from asyncsim.model.replies import RefereeCoins
from asyncsim.model.traffic import Traffic
from asyncsim.rules.admission import Admission, Admitted
from asyncsim.rules.history import RecordedHistory
from asyncsim.rules.open_wave import OpenWave, PartialWave
from asyncsim.rules.turns import AskedTurns, FoldedTurns, Turns
from asyncsim.transcript.recorder import Recorder

_MOST_TURNS = 4096
_STREAK = 64
"""After this many asks of one player after another, more of them are expected."""
_ENDED = object()


@types.coroutine
def _passed_on(awaited: object) -> Generator[object, Any, Any]:
    return (yield awaited)


class Referee:
    """One run of a prepared protocol's referee, on the caller's own copy. Use it in a `with` block.

    An error in the block ends the referee without being raised inside it: a referee that could
    catch a player's failure would learn something about its sample.
    """

    joins_asks: ClassVar[bool] = True
    """Whether a long run of single asks is served as one `Turns`, and not wave by wave."""

    def __init__(
        self, protocol: Protocol, scheduler: Scheduler, coins: RunCoins, recorder: Recorder
    ) -> None:
        if not inspect.iscoroutinefunction(protocol.referee):
            raise InputError(f"{type(protocol).__name__}.referee must be an `async def`")
        self.protocol, self.scheduler, self.recorder = protocol, scheduler, recorder
        self.public = coins.public if scheduler.public_coins else None
        self.coins = RefereeCoins(coins.referee)
        self.admission = Admission(protocol, scheduler, recorder.setting, self.coins)
        self.history = RecordedHistory(recorder)
        self.board = Board(recorder.setting, scheduler, self.public, self.coins)
        self.result: Any = None
        """What the referee returned, once `next_wave` has given None."""
        self.awaited: Any = None
        """What the referee is waiting for: a `Request`, or something of the event loop's."""
        self.randomisers: list[tuple[int, Randomiser | None]] = [(0, None)]
        """Each change of randomiser, with the number of its wave."""
        self._most_turns = recorder.setting.rows(_MOST_TURNS)
        self._coroutine: Any = None
        # Players' tasks step the referee too, and it must find its own context variables there.
        self._in_context = contextvars.copy_context().run
        self._waves: Iterator[OpenWave | Turns] = iter(())
        self._streak = self._next_single = self._received = 0

    def __enter__(self) -> "Referee":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._coroutine is None:
            return
        try:
            if isinstance(error, asyncio.CancelledError) and type(self.awaited) is Request:
                self._refuse_timeout(error)
        finally:
            self._in_context(self._coroutine.close)

    def _refuse_timeout(self, cancelled: asyncio.CancelledError) -> None:
        """A cancellation that the referee withdraws on seeing it came from a timeout of its own."""
        with contextlib.suppress(Exception, asyncio.CancelledError):
            self.resume(cancelled, self._coroutine.throw)
        if (task := asyncio.current_task()) is not None and not task.cancelling():
            raise InputError(
                "the referee timed out a request to the board, which would make the bits depend on "
                "this machine's speed: model slow players with Faults(latency=..., deadline=...)"
            ) from None

    async def next_wave(self) -> OpenWave | Turns | None:
        """What the referee asks for next, or None once it has its `result`.

        Every message of the wave before must have been received.
        """
        if self._coroutine is None:
            self._coroutine = self.protocol.referee(self.board)
            self.resume(None)
        while (opened := next(self._waves, None)) is None:
            await self.settle()
            if self.awaited is _ENDED:
                return None
            self._waves = self._serve(self.awaited)
        self._open = opened
        return opened

    def receive(self, traffic: Traffic) -> None:
        """Take the next messages of the wave that is open."""
        opened = self._open
        if isinstance(opened, Turns):
            opened.expect(traffic)
            for value in traffic.sent.tolist():
                opened.hear(value)
            opened.record()
        else:
            rows = range(self._received, self._received + len(traffic))
            self._received = rows.stop
            self.merge(opened.reduce(rows, traffic, traffic))

    def merge(self, part: PartialWave) -> None:
        """As `receive`, for messages that were counted where they were computed."""
        assert isinstance(self._open, OpenWave)
        for record in part.records:
            self.recorder.add(record)
        part.records.clear()
        self._open.merge(self._whole, part)

    def resume(self, value: Any, how: Callable[[Any], Any] | None = None) -> None:
        """Hand the referee what it waits for, and run it until it waits again."""
        board = self.board
        board.listening = True
        try:
            self.awaited = self._in_context(how or self._coroutine.send, value)
        except StopIteration as done:
            self.result, self.awaited = done.value, _ENDED
        finally:
            board.listening = False

    async def settle(self) -> None:
        """Pass on to the event loop whatever the referee awaits other than the board."""
        while type(self.awaited) is not Request and self.awaited is not _ENDED:
            self._streak = 0
            try:
                value, how = await _passed_on(self.awaited), None
            except BaseException as error:
                value, how = error, self._coroutine.throw
            self.resume(value, how)

    def _serve(self, request: Request) -> Iterator[OpenWave | Turns]:
        """The waves of one request, and then its answer."""
        admitted = self.admission.admit(request, self.board.waves)
        speakers = admitted.wave.speakers
        if len(speakers) and request.randomiser != self.randomisers[-1][1]:
            self.randomisers.append((admitted.wave.number, request.randomiser))
        single = request.update is None and len(speakers) == 1
        self._streak = self._streak + 1 if single and speakers[0] == self._next_single else 0
        if request.update is not None:
            yield from self._fold(request, admitted.wave)
        elif self._streak > _STREAK and self.joins_asks:
            yield from self._ask_in_turn(request, admitted)
        else:
            self._next_single = int(speakers[0]) + 1 if single else 0
            yield from self._ask(request, admitted)

    def _ask(self, request: Request, admitted: Admitted) -> Iterator[OpenWave]:
        self.history.catch_up = None
        recorder, (number, speakers, bits) = self.recorder, admitted.wave
        opened = OpenWave(request, admitted, recorder.layout.messages, recorder.setting, self.coins)
        self._whole, self._received = PartialWave(), 0
        if len(speakers):
            recorder.layout.add(speakers, admitted.size, bits)
            recorder.post(number, [opened.note])
            yield opened
            self.coins.drawn |= self._whole.drew_private
            self.board.waves = self.history.waves = recorder.layout.waves
        self.resume(opened.answer(self._whole))

    def _fold(self, request: Request, wave: Wave) -> Iterator[Turns]:
        note = copy.deepcopy(request.note) if len(wave.speakers) else request.note
        for start in range(0, len(wave.speakers), self._most_turns):
            some = Wave(
                wave.number + start, wave.speakers[start : start + self._most_turns], wave.bits
            )
            turns = FoldedTurns(some, start, self, request, note)
            yield turns
            turns.record()
            note, self.board.waves = turns.working_note, turns.number
        self.resume(note)

    def _ask_in_turn(self, request: Request, admitted: Admitted) -> Iterator[Turns]:
        """This ask and those like it that follow, as a fold whose `update` is the referee."""
        wave = admitted.wave
        allowed = self.admission.look_ahead(admitted, min(self._streak, self._most_turns))
        turns = AskedTurns(allowed, self._streak, self, request)
        yield turns
        turns.record()
        heard = turns.number - wave.number
        self.admission.charge_turns(admitted, allowed.speakers[1:heard])
        self._streak += heard
        self._next_single = int(wave.speakers[0]) + heard
