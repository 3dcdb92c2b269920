"""Starting, failing and stopping."""

import asyncio
import io
import json
import logging
import subprocess
import sys
import threading
import traceback
import tracemalloc

import numpy as np
import pytest
from example_protocols import (
    AsyncDigits,
    AsyncMedian,
    Dither,
    Folded,
    Median,
    ScalarMedian,
    scenario,
    scripted,
)

import asyncsim as sim
from asyncsim.testing import no_stray_tasks

ENGINES = ["tasks", "batch", sim.Tasks(shuffle=5)]


def explode(ids):
    if np.any(ids == 321):
        raise ZeroDivisionError("the user's own words")


class BadRows(Median):
    def speak(self, players):
        explode(players.ids)
        return players.x > 0.5


class BadScalar(Median):
    def speak_one(self, player):
        explode(player.id)
        return 0


class BadAsync(AsyncMedian):
    async def play(self, player):
        explode(player.id)
        await super().play(player)


class BadFold(Folded, BadScalar):
    scheduler = sim.Sequential()


class GoodFold(Folded, ScalarMedian):
    scheduler = sim.Sequential()


@pytest.mark.parametrize("engine", ENGINES, ids=str)
@pytest.mark.parametrize("protocol", [BadRows, BadScalar, BadAsync, BadFold])
async def test_a_failing_player_is_named_with_its_traceback(protocol, engine):
    async with no_stray_tasks():
        with pytest.raises(sim.PlayerError, match=r"player 321 .* the user's own words") as raised:
            await scenario(protocol(), 10**9).arun(engine, keep="digest")
    assert traceback.extract_tb(raised.value.__cause__.__traceback__)[-1].name == "explode"


@pytest.mark.parametrize("engine", ENGINES, ids=str)
async def test_a_referees_error_arrives_as_it_is(engine):
    class Abandons(AsyncDigits):
        async def referee(self, board):
            await board.ask(board.everyone, bits=1)
            raise KeyError("mine")

    bad_update = scripted(lambda board: board.fold(board.everyone, {}, lambda n, m: n["mine"]))
    async with no_stray_tasks():
        for protocol in (Abandons(), bad_update):
            with pytest.raises(KeyError, match="mine"):
                await scenario(protocol, scheduler=sim.Blackboard()).arun(engine)


@pytest.mark.parametrize("engine", ENGINES, ids=str)
@pytest.mark.parametrize("protocol", [Dither, ScalarMedian, AsyncMedian, GoodFold])
async def test_cancelling_leaves_no_task_or_thread(protocol, engine):
    threads = threading.active_count()
    async with no_stray_tasks():
        for steps in (1, 2, 3, 6):
            task = asyncio.create_task(scenario(protocol(), 10**9).arun(engine, keep="digest"))
            for _ in range(steps):
                await asyncio.sleep(0)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
    assert threading.active_count() <= threads


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize(("engine", "in_a_loop"), [("tasks", False), ("batch", True)])
def test_ctrl_c_ends_a_run_cleanly(engine, in_a_loop, root):
    script = f"""
import asyncio, os, signal, threading
from example_protocols import Dither, scenario
signal.signal(signal.SIGINT, signal.default_int_handler)
once = iter([signal.SIGINT])
def main():
    interrupt = lambda done: [os.kill(os.getpid(), number) for number in once]
    scenario(Dither(), 10**10).run({engine!r}, keep="digest", progress=interrupt)
async def notebook():
    main()
try:
    asyncio.new_event_loop().run_until_complete(notebook()) if {in_a_loop} else main()
except KeyboardInterrupt:
    print("threads", threading.active_count())
"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=root / "tests", capture_output=True, text=True, timeout=100)
    assert (done.stdout, done.stderr) == ("threads 1\n", "")


async def test_run_works_inside_a_running_loop_and_runs_can_overlap():
    small = scenario(Median(), 2000, scheduler=sim.Rounds(4))
    runs = [small.run(), *await asyncio.gather(small.arun("tasks"), small.arun("batch"))]
    assert len({run.transcript.digest() for run in runs}) == 1


def test_a_referee_may_await_other_things():
    async def referee(board):
        await asyncio.sleep(0.001)
        return await asyncio.to_thread(len, await board.ask(board.everyone))

    assert scenario(scripted(referee)).run().result == 50


def test_a_reused_protocol_behaves_like_a_fresh_one():
    class Forgetful(Median):
        def __init__(self):
            self.guesses = []

        async def referee(self, board):
            self.guesses.append(await super().referee(board))
            return self.guesses

    reused = scenario(Forgetful())
    assert reused.run().result == reused.run().result
    assert reused.protocol.guesses == []


def test_a_run_without_a_seed_reports_the_one_drawn():
    first, second = (scenario(Median(), 200, seed=None).run() for _ in range(2))
    assert first.seed != second.seed
    again = scenario(Median(), 200, seed=first.seed).run()
    assert again.transcript.digest() == first.transcript.digest()


def test_memory_does_not_grow_with_players():
    def peak(players):
        peaks = []

        def watch(done):
            peaks.append(tracemalloc.get_traced_memory()[0])

        tracemalloc.start()
        scenario(Dither(), players).run(sim.Batch(threads=1), keep="digest", progress=watch)
        tracemalloc.stop()
        return max(peaks)

    assert peak(10**7) < peak(10**6) + 500_000  # the bits alone would add 3 MB


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"players": 0}, "players must be at least 1"),
        ({"players": 2.5}, "whole number"),
        ({"players": 1e16}, "at most 1,000,000,000,000,000"),
        ({"bits": 0}, "bits must be at least 1"),
        ({"bits": 63}, "bits must be at most 62"),
        ({"seed": -1}, "seed"),
        ({"scheduler": sim.Sequential}, "call the class"),
        ({"scheduler": "often"}, "unknown scheduler"),
        ({"faults": 0.2}, "faults must be"),
        ({"protocol": Median}, "call the class"),
        ({"protocol": sim.Protocol()}, "no referee"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(sim.InputError, match=cause):
        scenario(**{"protocol": Median(), **arguments})


@pytest.mark.parametrize(
    ("players", "options", "cause"),
    [
        (10**11, {"engine": "tasks", "keep": "digest"}, "tasks engine"),
        (10**12, {}, 'keep="digest"'),
        (10**12, {"keep": "digest"}, "use board.tally"),
        (10, {"engine": "quick"}, "engine must be one of"),
        (10, {"keep": "all"}, "keep must be one of"),
    ],
)
def test_runs_past_a_limit_are_refused(players, options, cause):
    with pytest.raises(sim.InputError, match=cause):
        scenario(Median(), players).run(**options)


def test_events_are_silent_until_asked_for_and_hold_no_sample(capfd, monkeypatch):
    class Blurts(Median):
        def speak_one(self, player):
            raise ValueError(f"sample {player.x}")

    scenario(Median()).run()
    assert capfd.readouterr() == ("", "")
    logger, stream = logging.getLogger("asyncsim"), io.StringIO()
    for attribute in ("handlers", "propagate"):
        monkeypatch.setattr(logger, attribute, getattr(logger, attribute))
    sim.enable_logging("DEBUG", stream)
    try:
        run = scenario(Median(), scheduler=sim.Rounds(2)).run()
        with pytest.raises(sim.PlayerError):
            scenario(Blurts()).run()
    finally:
        logger.setLevel(logging.NOTSET)
    events = [json.loads(line) for line in stream.getvalue().splitlines()]
    assert [event["event"] for event in events] == [
        *("run_started", "wave", "wave", "run_finished", "run_started", "wave", "run_failed")
    ]
    assert all((e["players"], e["seed"], e["engine"]) == (50, 1, "tasks") for e in events)
    assert events[3]["digest"] == run.transcript.digest()
    assert "sample" not in stream.getvalue()
