"""Spreading an experiment's runs over the cores of this machine, or over a Dask cluster.

On one machine the calling process is itself a worker, and the others start only once the work has
lasted a moment, so a small job pays for none. They are loky's, which unlike multiprocessing's do
not run an unguarded script again. A task that fails in one of them goes back to the caller, where
the same error comes with its own traceback.
"""

import math
import multiprocessing
import os
import pickle
import secrets
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from threadpoolctl import threadpool_limits

from asyncsim._base import checks
from asyncsim.engines import Batch, Dask, Engine, choose_engine
from asyncsim.engines.batch import cores
from asyncsim.engines.cluster import WatchedExecutor
from asyncsim.engines.dask import freed_memory_kept
from asyncsim.engines.pickling import ship
from asyncsim.errors import InputError, warn
from asyncsim.experiments.runner import Experiment, RunSummary, Task

_ALONE_SECONDS = 0.3
_BATCH_SECONDS, _DASK_BATCH_SECONDS = 0.05, 0.25
_WORKER_ENVIRONMENT = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONSAFEPATH"), "1"
) | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}  # a large source's tables are no leak


@contextmanager
def open_pool(
    experiment: Experiment, engine: Engine | str | None, workers: int | None
) -> Iterator["Pool"]:
    """A pool for the length of a `with` block, which leaves no worker behind."""
    size = cores() if workers is None else checks.whole("workers", workers, 1, 1024)
    chosen = Batch(threads=1) if engine in (None, "batch") else choose_engine(engine, 1)
    client = None
    with ExitStack() as stack:
        if isinstance(chosen, Dask):
            if workers is not None:
                raise InputError("a Dask cluster has its own workers: leave `workers` out")
            client, chosen = stack.enter_context(chosen.client()), Batch(threads=1)
            if client.asynchronous:
                raise InputError(
                    "experiments need a blocking Dask client, or a scheduler's address"
                )
            size = max(1, sum(client.nthreads().values()))
        stack.enter_context(threadpool_limits(1, "blas"))
        pool = Pool(experiment, chosen, size, client)
        stack.callback(pool.close)
        yield pool


class Pool:
    """Runs tasks, `size` at a time. A thread lends them out, so that the caller is free to work."""

    def __init__(self, experiment: Experiment, engine: Engine, size: int, client: Any) -> None:
        self._experiment, self._engine, self._client = experiment, engine, client
        try:
            self._parcel = ship((experiment, engine)) if client or size > 1 else b""
        except Exception as error:
            if client:
                raise
            warn([f"using one core: {error}"])
            size = 1
        self.size, self._most_lent = size, 2 * size if client else size - 1
        self._backlog: deque[Task] = deque()
        self._until, self._seconds = math.inf, dict[object, float]()
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._to_caller, self._to_lender = SimpleQueue[Any](), SimpleQueue[Any]()
        self._lender = threading.Thread(target=self._lend, daemon=True)
        self._lender.start()

    def run(
        self, tasks: Iterable[Task], until: float = math.inf
    ) -> Iterator[tuple[Task, RunSummary]]:
        """Each task and its summary, in any order. None starts after `until`, in monotonic time."""
        with self._lock:
            self._backlog, self._until = deque(tasks), until
            left, failed = len(self._backlog), False
        self._to_lender.put(None)
        while left:
            if not self._client and self._to_caller.empty() and (batch := self._take(0)):
                news = [(batch[0], self._experiment.run(batch[0], self._engine))]
            elif isinstance(news := self._to_caller.get(), BaseException):
                if self._client:
                    raise news
                news, failed = [], True
            left -= len(news)
            for task, summary in news:
                if summary is not None:
                    self._seconds[task.candidate, task.conditions] = summary.seconds
                    yield task, summary
        if failed:
            warn(["a worker process failed, so its runs were done again: none is missing"])

    def close(self) -> None:
        """End the workers, whatever they are doing."""
        self._closed.set()
        self._to_lender.put(None)
        self._lender.join()

    def _take(self, seconds: float) -> list[Task]:
        """The next task, and as many more as are known to fit into that time."""
        batch: list[Task] = []
        with self._lock:
            if self._backlog and time.monotonic() > self._until:
                self._to_caller.put([(task, None) for task in self._backlog])
                self._backlog.clear()
            while self._backlog:
                task = self._backlog[0]
                seconds -= self._seconds.get((task.candidate, task.conditions), math.inf)
                if batch and seconds < 0:
                    break
                batch.append(self._backlog.popleft())
        return batch

    def _lend(self) -> None:
        """After a failure, start again with one worker fewer, so that failures come to an end."""
        self._closed.wait(0 if self._client else _ALONE_SECONDS)
        while self._most_lent and not self._closed.is_set():
            if not self._backlog:
                self._to_lender.get()
                continue
            lent: dict[int, list[Task]] = {}
            try:
                client = self._client
                with WatchedExecutor(client) if client else _on_loky(self._most_lent) as there:
                    self._feed(there, lent)
            except BaseException as error:
                self._most_lent = 0 if self._client else self._most_lent - 1
                with self._lock:
                    self._backlog.extendleft(task for batch in lent.values() for task in batch)
                self._to_caller.put(error)

    def _feed(self, executor: Any, lent: dict[int, list[Task]]) -> None:
        """Keep the executor busy until the pool is closed."""
        token, parcel, usual, seconds = secrets.token_hex(8), self._parcel, None, _BATCH_SECONDS
        if self._client:
            # A task and not scattered data, so that the scheduler can rebuild it if a worker dies.
            parcel = usual = self._client.submit(bytes, parcel, pure=False)
            seconds = _DASK_BATCH_SECONDS

        def submit(batch: list[Task], parcel: object) -> None:
            lent[id(batch)] = batch
            future = executor.submit(_work, token, parcel, ship(batch))
            future.add_done_callback(lambda done: self._to_lender.put((batch, done, lent)))

        # An empty batch first, so that no task waits for a worker that is still starting.
        submit([], parcel)
        ready = False
        while not self._closed.is_set():
            if (event := self._to_lender.get()) and event[2] is lent:
                batch, summaries, ready = event[0], event[1].result(), True
                if summaries is None:
                    submit(batch, parcel)
                else:
                    self._to_caller.put(list(zip(lent.pop(id(batch)), summaries, strict=True)))
            while ready and len(lent) < self._most_lent and (batch := self._take(seconds)):
                submit(batch, usual)


@contextmanager
def _on_loky(workers: int) -> Iterator[Any]:
    from loky import ProcessPoolExecutor

    theirs, ours = multiprocessing.Pipe(duplex=False)
    with theirs, ours, ExitStack() as stack:
        start = {"initializer": _end_with_caller, "initargs": (theirs,), "env": _WORKER_ENVIRONMENT}
        executor = ProcessPoolExecutor(workers, **start)
        stack.callback(executor.shutdown, kill_workers=True)
        yield executor


def _end_with_caller(lifeline: Any) -> None:
    """The caller's end of this pipe closes however it dies. loky's workers would outlive it."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller, who ends the workers
    os.dup2(2, 1)  # what a protocol prints must not get into the caller's results


_unpacked: list[tuple[str, Any]] = [("", None)]


def _work(token: str, parcel: bytes | None, batch: bytes) -> list[RunSummary] | None:
    """In a worker: the batch's summaries, or None if this one has yet to be sent the parcel."""
    known, work = _unpacked[0]
    if known != token:
        if parcel is None:
            return None
        _unpacked[0] = token, (work := pickle.loads(parcel))
    experiment, engine = work
    with freed_memory_kept():
        return [experiment.run(task, engine) for task in pickle.loads(batch)]
