"""Connecting to a Dask cluster, or starting one on loopback, and noticing when it has died."""

import asyncio
import logging
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, Self

from asyncsim._base.extras import require
from asyncsim.errors import AsyncsimError, InputError

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10
_START_SECONDS = 120
_RETURN_SECONDS = 15
"""How long a user's cluster has to replace its last worker."""
_POLL_SECONDS = 0.25
_OUTPUTS: dict[str, IO[bytes]] = {}
"""What the workers of each local cluster have printed, by the scheduler's address."""


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at `address`."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A client of a new cluster of single-threaded workers, which listens on loopback alone.

    The workers are fresh interpreters and not multiprocessing's children, which would run the
    user's script again unless it had a `__main__` guard.
    """
    distributed = require("distributed", "dask")
    with ExitStack() as stack:
        cluster = distributed.LocalCluster(
            n_workers=0,
            host=_LOOPBACK,
            protocol="tcp://",
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        command = [
            *(sys.executable, "-P", "-m", "distributed.cli.dask_worker", cluster.scheduler_address),
            *("--host", _LOOPBACK, "--dashboard-address", f"{_LOOPBACK}:0", "--no-dashboard"),
            *("--no-nanny", "--nthreads", "1", "--memory-limit", "0", "--death-timeout", "30"),
        ]
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        environment |= {"PYTHONFAULTHANDLER": "1", "PYTHONUNBUFFERED": "1"}
        environment |= {"DASK_LOGGING__DISTRIBUTED": "error"}
        address = cluster.scheduler_address
        output = _OUTPUTS[address] = stack.enter_context(tempfile.TemporaryFile("a+b", 0))
        stack.callback(_OUTPUTS.pop, address)
        for _ in range(workers):
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=output,
                env=environment,
            )
            threading.Thread(target=_echo, args=(process.stdout, output), daemon=True).start()
            stack.callback(process.wait)
            stack.callback(process.kill)
        client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        try:
            client.wait_for_workers(workers, timeout=_START_SECONDS)
        except TimeoutError as error:
            raise AsyncsimError(
                f"the local Dask workers did not start{_last_words(address)}"
            ) from error
        yield client


def _echo(printed: IO[bytes], output: IO[bytes]) -> None:
    """Show what a protocol prints, but not among the caller's results, and keep it."""
    with printed, suppress(ValueError):  # the cluster has closed
        for line in printed:
            output.write(line)
            print(line.decode(errors="replace"), end="", file=sys.stderr)


def _last_words(address: str) -> str:
    if (output := _OUTPUTS.get(address)) is None:
        return "; see the workers' logs"
    output.seek(max(0, output.seek(0, os.SEEK_END) - 2**16))
    text = output.read().decode(errors="replace")
    # Of the stacks that Python dumps in a crash, only the frame that crashed is of use.
    text = re.sub(
        r"(Current thread.*\n.*\n)|(  File .*\d in |Thread 0x|Extension mod).*\n", r"\1", text
    )
    # Each survivor of a crash logs a long stack of Dask's own, which would crowd out the cause.
    own = r'  File ".*[/\\](distributed|asyncio|tornado)[/\\].*\n(    .*\n)*'
    text = re.sub(rf"(?m)^({own}|(Traceback \(|The above exception|During handling).*)", "", text)
    lines = [line[:300] for line in text.splitlines() if line][-20:]
    return "\n  ".join(["; their last output:", *lines]) if lines else "; they printed nothing"


class WatchedExecutor:
    """A client's executor, for a `with` block. Its futures fail once no worker is left, where
    Dask's own would wait for ever."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._address = client.scheduler.address
        self._waiting: set[Future[Any]] = set()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        for future in self._waiting.copy():
            future.cancel()
        self._executor.shutdown(wait=False)

    def submit(self, *call: Any) -> Future[Any]:
        from distributed import KilledWorker

        ours: Future[Any] = Future()
        theirs = self._executor.submit(*call)

        def pass_on(done: Future[Any]) -> None:
            if done.cancelled():
                self._fail(ours, "the Dask cluster cancelled the work")
            elif isinstance(error := done.exception(), KilledWorker):
                self._fail(ours, "the work kills every Dask worker that takes it")
            else:
                with suppress(InvalidStateError):
                    ours.set_result(done.result()) if error is None else ours.set_exception(error)

        self._waiting.add(ours)
        ours.add_done_callback(self._waiting.discard)
        theirs.add_done_callback(pass_on)
        return ours

    def _fail(self, future: Future[Any], cause: str) -> None:
        if not future.done():
            with suppress(InvalidStateError):
                future.set_exception(AsyncsimError(cause + _last_words(self._address)))

    def _watch(self) -> None:
        async def workers() -> Any:
            return await self._client.scheduler.ncores()

        # A local cluster never gains a worker. A user's may still be starting its first.
        local = self._address in _OUTPUTS
        deadline = time.monotonic() + (0 if local else _START_SECONDS)
        while not self._closed.wait(_POLL_SECONDS):
            try:
                asked = asyncio.run_coroutine_threadsafe(workers(), self._client.loop.asyncio_loop)
                alive = bool(asked.result(_START_SECONDS))
            except Exception:  # the scheduler is gone too
                alive = False
            if alive:
                deadline = time.monotonic() + (0 if local else _RETURN_SECONDS)
            elif time.monotonic() > deadline:
                for future in self._waiting.copy():
                    self._fail(future, "no Dask worker is left: they crashed, or ran out of memory")
