"""Running a coroutine to its end from ordinary code, whether or not a loop is running here."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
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
    with ThreadPoolExecutor(1, "asyncsim") as pool:
        try:
            future = pool.submit(contextvars.copy_context().run, run)
            # A Ctrl-C that comes just as a wait begins is only noticed when that wait ends.
            while not future.done():
                wait([future], timeout=0.2)
            future.result()
        finally:
            stopping = True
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
