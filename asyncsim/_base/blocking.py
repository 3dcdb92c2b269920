"""Running a coroutine to its end from ordinary code, whether or not a loop is running here."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Lock
from typing import Any, TypeVar

_T = TypeVar("_T")


def run_blocking(
    main: Callable[[], Coroutine[Any, Any, _T]], new_loop: Callable[[], asyncio.AbstractEventLoop]
) -> _T:
    """The result of `main()` on a new loop. Ctrl-C cancels it and waits for it to clean up."""
    results: list[_T] = []
    stopping = False
    running: list[asyncio.Task[Any]] = []

    async def wrapped() -> None:
        running.extend(filter(None, [asyncio.current_task()]))
        # Not the task's result: asyncio.Runner takes the repr of that, however large.
        if not stopping:
            results.append(await main())

    def run() -> None:
        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.run(wrapped())

    if not _loop_is_running():
        run()
        return results[0]
    # In a notebook this thread's loop is waiting for us, so the run needs a thread of its own.
    go: SimpleQueue[None] = SimpleQueue()
    busy = Lock()
    busy.acquire()
    with ThreadPoolExecutor(1, "asyncsim") as pool:
        try:
            # Starting a thread and waiting on a future are not safe from Ctrl-C, but a lock is.
            pool.submit(go.get)
            future = pool.submit(contextvars.copy_context().run, run)
            future.add_done_callback(lambda _: busy.release())
            go.put(None)
            while not busy.acquire(timeout=0.2):  # A signal may come just before a wait begins.
                pass
            future.result()
        finally:
            stopping = True
            go.put(None)
            for task in running:
                with contextlib.suppress(RuntimeError):  # its loop has closed already
                    task.get_loop().call_soon_threadsafe(task.cancel)
    return results[0]


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
