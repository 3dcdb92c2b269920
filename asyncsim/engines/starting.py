"""Starting and stopping many tasks at little cost."""

import asyncio
import gc
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, copy_context
from functools import partial
from typing import Any, TypeAlias

Life: TypeAlias = Coroutine[Any, Any, None]
PlayerTask: TypeAlias = asyncio.Task[None]
_Step: TypeAlias = tuple[Callable[..., object], tuple[Any, ...], Context]
_FEW = 16


def start(lives: list[Life], context: Context | None = None) -> list[PlayerTask]:
    """A task for each coroutine, all in `context` or each in a copy of the present one."""
    loop = asyncio.get_running_loop()
    if loop.get_task_factory():
        return [loop.create_task(life, name="player") for life in lives]
    # `create_task` adds a fifth to a task's cost. A given name spares it a formatted string.
    with scheduled_together(len(lives)):
        return list(map(partial(asyncio.Task, loop=loop, name="player", context=context), lives))


@contextmanager
def scheduled_together(count: int) -> Iterator[None]:
    """Have the loop run the `count` tasks that the block starts or wakes from one callback.

    They run when and in the order that they would have. But asyncio's own loop keeps its callbacks
    in Python objects, and making and running one for each task is half of a short task's cost.
    """
    loop: Any = asyncio.get_running_loop()
    ordinary = isinstance(loop, asyncio.BaseEventLoop) and "call_soon" not in vars(loop)
    if count < _FEW or not ordinary or loop.get_debug():
        yield
        return
    steps: list[_Step] = []
    here = copy_context()

    def call_soon(step: Callable[..., object], *arguments: Any, context: Context = here) -> None:
        steps.append((step, arguments, context))

    # Each new task also asks whether the loop is being debugged, and `bool()` says no at once.
    loop.call_soon, loop.get_debug = call_soon, bool
    try:
        yield
    finally:
        del loop.call_soon, loop.get_debug
        loop.call_soon(_run_all, loop, iter(steps))


def _run_all(loop: asyncio.AbstractEventLoop, steps: Iterator[_Step]) -> None:
    try:
        for step, arguments, context in steps:
            context.run(step, *arguments) if arguments else context.run(step)
    except BaseException:  # Ctrl-C: the other tasks must still get to their end
        loop.call_soon(_run_all, loop, steps)
        raise


@contextmanager
def collector_paused() -> Iterator[None]:
    """Put off garbage collection for one chunk: it would walk every live task and free none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def error_of(task: PlayerTask) -> BaseException | None:
    """What a task has raised. Cancellation is the usual end of a wait for a turn, so not that."""
    return task.exception() if task.done() and not task.cancelled() else None


async def stop(tasks: Iterable[PlayerTask]) -> None:
    """Cancel the tasks and wait for them to end, even if the caller is cancelled meanwhile."""
    interrupted: asyncio.CancelledError | None = None
    running = set(tasks)
    # Looking at an error keeps asyncio from logging it: the first one has been raised already.
    while running := {task for task in running if not error_of(task) and task.cancel()}:
        try:
            await asyncio.wait(running, timeout=0.1)
        except asyncio.CancelledError as error:
            interrupted = error
    if interrupted is not None:
        raise interrupted
