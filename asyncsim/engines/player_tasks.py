"""Gives each player a task, a window at a time, and leaves none behind."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

from bitarray import bitarray

from asyncsim._base.arrays import Array
from asyncsim._base.bits import decode, packer, unpack
from asyncsim._base.coins import Coins
from asyncsim.engines import starting
from asyncsim.engines.mailbox import Mailbox, Relay
from asyncsim.engines.starting import Life, PlayerTask, collector_paused, error_of
from asyncsim.rules import TurnsJob
from asyncsim.rules.async_player import PlayerHandle, handles
from asyncsim.rules.messages import PlayerRunner

_PLAY_WINDOW = 1024


class PlayerTasks:
    """The tasks of one run, `window` of them started at a time, in an order seeded by `shuffle`."""

    def __init__(self, window: int = 256, shuffle: int | None = None) -> None:
        self._window = window
        self._shuffle = None if shuffle is None else Coins.from_seed(shuffle, "task order")
        self._shuffled = 0
        self._context = contextvars.copy_context()
        self._running: list[PlayerTask] = []
        self._kept: dict[int, PlayerHandle] = {}
        """The `play` coroutines that may get another turn, by id. `_tasks` has their tasks."""
        self._tasks: dict[int, PlayerTask] = {}
        self._awaited: dict[PlayerHandle, Callable[..., None]] = {}
        """Those whose turn has outlasted a pass of the loop, and what to call when it ends."""

    def _order(self, size: int) -> Sequence[int]:
        if self._shuffle is None:
            return range(size)
        self._shuffled += size
        words = self._shuffle.words("", range(self._shuffled - size, self._shuffled))
        order: list[int] = words.argsort().tolist()
        return order

    async def gather(
        self, life: Callable[[Mailbox, int, Any], Life], parts: list[Any]
    ) -> list[Any]:
        """The message that `life(mailbox, slot, part)` sends for each part."""
        messages = []
        with collector_paused():
            for start in range(0, len(parts), self._window):
                window = parts[start : start + self._window]
                mailbox = Mailbox(len(window))
                lives = [life(mailbox, slot, window[slot]) for slot in self._order(len(window))]
                self._running = starting.start(lives, self._context)
                await mailbox.receive(None)
                messages += mailbox.messages
        return messages

    async def play(
        self, runner: PlayerRunner, players: Iterable[tuple[int, Any]], note: Any, wave: int
    ) -> Array:
        """Give a turn to the `play` coroutine of each (id, sample), and return their messages."""
        said: list[Any] = []
        waiting = iter(players)
        with collector_paused():
            while window := list(islice(waiting, _PLAY_WINDOW)):
                if self._shuffle is None:
                    said += await self._play_window(runner, window, note, wave)
                    continue
                order = self._order(len(window))
                found = await self._play_window(runner, [window[i] for i in order], note, wave)
                said += (message for _, message in sorted(zip(order, found, strict=True)))
        return unpack(bitarray("".join(said), "big").tobytes(), runner.context.bits, len(said))

    async def _play_window(
        self, runner: PlayerRunner, players: list[tuple[int, Any]], note: Any, wave: int
    ) -> list[Any]:
        kept, copy, fresh = self._kept, runner.copy, players
        known = [kept[id] for id, _ in players if id in kept] if kept else []
        if known:
            self._wake(known, runner, note, wave)
            fresh = [player for player in players if player[0] not in kept]
        speakers = handles(runner, fresh, note, wave, self._rest)
        # The user's coroutine is itself the task: one of ours around it would cost a tenth more.
        tasks = self._running = starting.start([copy().play(handle) for handle in speakers])
        if known or runner.bits_left:
            for handle, task in zip(speakers, tasks, strict=True):
                kept[handle.id], self._tasks[handle.id] = handle, task
            speakers = [kept[id] for id, _ in players] if fresh else known
            tasks = [self._tasks[id] for id, _ in players]
        await asyncio.sleep(0)  # most turns take one pass of the loop
        said = [handle.message for handle in speakers]
        if None in said or not _all_at_rest(speakers, tasks):
            await self._await_rest(speakers, tasks, runner.patience)
            said = [handle.message for handle in speakers]
        for handle in speakers if kept else ():
            if not handle.bits_left:
                del kept[handle.id], self._tasks[handle.id]
        return said

    def _wake(self, known: list[PlayerHandle], runner: PlayerRunner, note: Any, wave: int) -> None:
        with starting.scheduled_together(len(known)):
            for handle in known:
                if handle.wake is not None and not handle.wake.done():
                    handle.wake.set_result(None)
                handle.give_turn(note, wave, runner.context)

    def _rest(self, handle: PlayerHandle) -> "asyncio.Future[None]":
        wake: asyncio.Future[None] = asyncio.Future()
        handle.wake = wake
        if self._awaited and handle in self._awaited:
            self._awaited[handle]()
        return wake

    async def _await_rest(
        self, speakers: list[PlayerHandle], tasks: list[PlayerTask], patience: float
    ) -> None:
        """Wait until every turn has ended, and raise the first error among them."""
        mailbox = Mailbox(len(speakers))

        def rested(slot: int, _: object = None) -> None:
            if self._awaited.pop(speakers[slot], None):
                try:
                    mailbox.send(slot, speakers[slot].outcome(error_of(tasks[slot])))
                except Exception as error:
                    mailbox.fail(error)

        self._awaited = {handle: partial(rested, slot) for slot, handle in enumerate(speakers)}
        watched = list(zip(speakers, tasks, list(self._awaited.values()), strict=True))
        for handle, task, tell in watched:
            if handle.wake is not None or handle.violation or task.done():
                tell()
            else:
                task.add_done_callback(tell)
        if (silent := await mailbox.receive(patience)) is not None:
            raise speakers[silent].too_slow(patience)
        for _, task, tell in watched:
            task.remove_done_callback(tell)

    async def take_turns(self, job: TurnsJob) -> None:
        """Have the players speak one after another. Each task passes its message on itself."""
        runner, turns, speak = job.runner, job.turns, job.speak
        plays, players = runner.style == "play", zip(job.ids, job.samples, strict=True)
        if plays and runner.repeat_turns:  # its task may be there already, and outlives the turn
            for player in players:
                said = await self.play(runner, [player], turns.note, turns.number)
                if not job.hear(said.item()):
                    break
            return
        packed, copy = packer(runner.context.bits), runner.copy
        speakers = handles(runner, players if plays else (), None, 0, self._rest)

        async def take_turn(slot: int) -> None:
            if relay.stopped:
                return
            if slot != relay.received:
                await relay.turn_of(slot)
            try:
                if plays:
                    handle, error = speakers[start + slot], None
                    handle.note, handle.wave = turns.note, turns.number
                    try:
                        await copy().play(handle)
                    except asyncio.CancelledError:
                        if relay.stopped:  # and not its own wait for a second turn
                            raise
                    except Exception as raised:
                        error = raised
                    relay.send(slot, int(handle.outcome(error), 2))
                else:
                    relay.send(slot, decode(packed[speak(start + slot)]))
                if relay.declined:
                    # Here, since whatever the referee has begun to wait for belongs to this task.
                    await job.settle()
                    relay.fail(None)
            except BaseException as failure:
                relay.fail(failure)

        with collector_paused():
            for start in range(0, len(job), self._window):
                relay = Relay(size := min(self._window, len(job) - start), job.hear)
                lives = list(map(take_turn, self._order(size)))
                self._running = starting.start(lives, None if plays else self._context)
                try:
                    if await relay.receive(runner.patience if plays else None) is not None:
                        raise speakers[start + relay.received].too_slow(runner.patience)
                finally:
                    relay.stopped = True
                if relay.declined:
                    return await starting.stop(self._running)

    async def close(self) -> None:
        """Cancel every player who is still running, or waiting for a turn."""
        await starting.stop([*self._running, *self._tasks.values()])
        self._running, self._kept, self._tasks = [], {}, {}


def _all_at_rest(speakers: list[PlayerHandle], tasks: list[PlayerTask]) -> bool:
    """Whether every turn has ended, and none in an error."""
    with contextlib.suppress(asyncio.InvalidStateError, asyncio.CancelledError):
        return not any(map(asyncio.Task.exception, tasks))
    pairs = zip(speakers, tasks, strict=True)
    return all(handle.wake or (task.done() and not error_of(task)) for handle, task in pairs)
