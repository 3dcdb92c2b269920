"""Users' own modules on workers, dying workers, interrupted saves and unwieldy input."""

import io
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from example_protocols import ask_everyone, scenario, scripted
from matplotlib.font_manager import fontManager

import asyncsim as sim
from asyncsim.engines import cluster
from asyncsim.engines.pickling import ship
from asyncsim.plots import plot_run

FILES = {
    "helper.py": """
import functools, os, threading
import partner
SCALE, LOCK, LOG = 1, threading.Lock(), open(os.devnull, "w")

@functools.cache
def power(k):
    return 2 * power(k - 1) if k else 1

@functools.singledispatch
def cut(x):
    with LOCK:
        return partner.whole(x * SCALE)
""",
    "partner.py": "import helper\ndef whole(x):\n    return x.astype(int) % helper.power(3)",
    "kit/late.py": "SHIFT = 0",
    "unloaded.py": "ONE = 1",
    "script.py": """
import functools, os, pickle, subprocess, sys
import asyncsim as sim, helper, kit.late
from asyncsim.engines.pickling import ship
helper.SCALE, kit.late.SHIFT = 50, 3

@functools.lru_cache(2)
def top():
    return 8

class Mine(sim.Protocol):
    @functools.cached_property
    def size(self):
        return top()

    def speak(self, players):
        import kit.late, unloaded
        return (helper.cut(players.x) + kit.late.SHIFT * unloaded.ONE) % self.size

    async def referee(self, board):
        return (await board.ask(board.everyone)).values.mean()

case = sim.Scenario(Mine(), "claw", 1000, 3, 1)
parcel = ship(case)
with sim.Dask(workers=1, local_below=0) as engine:
    print(case.run(engine).transcript.digest())
print(case.run("batch").transcript.digest(), flush=True)
for file in ("helper.py", "partner.py", "kit/late.py"):  # as on another machine
    os.remove(file)
load = "import pickle, sys; print(pickle.load(sys.stdin.buffer).run().transcript.digest())"
subprocess.run([sys.executable, "-P", "-c", load], input=parcel, check=True)
""",
}


def python(folder, *arguments):
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=100
    )


def test_users_modules_reach_other_processes_as_they_are(tmp_path):
    pytest.importorskip("distributed")
    (tmp_path / "kit").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    done = python(tmp_path, "script.py")
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == done.stdout.split()[:1] * 3


def test_what_cannot_be_sent_is_named():
    with pytest.raises(sim.InputError, match=r"cannot be sent.*generator"):
        ship(lambda rows=(row for row in "ab"): rows)


def test_a_cluster_with_no_worker_left_is_an_error():
    pytest.importorskip("distributed")
    me = os.getpid()

    def fatal(players):
        if os.getpid() != me:
            print("last words")
            os._exit(3)
        return players.ids * 0

    protocol = scripted(ask_everyone, fatal)
    with sim.Dask(workers=1, local_below=0) as engine:
        with pytest.raises(sim.AsyncsimError, match=r"(?s)no Dask worker is left.*last words"):
            scenario(protocol).run(engine)
        with pytest.raises(sim.AsyncsimError, match="no Dask worker is left"):
            sim.compare(["histogram"], "claw", 100, 3, repeats=2, engine=engine)


def test_dasks_own_stacks_do_not_crowd_out_the_last_words(monkeypatch):
    frame = '  File "/lib/distributed/core.py", line 14, in connect\n    await it\n'
    log = f"last words\nTraceback (most recent call last):\n{frame * 30}OSError: closed\n"
    monkeypatch.setitem(cluster._OUTPUTS, "here", io.BytesIO(log.encode()))
    assert cluster._last_words("here").endswith(":\n  last words\n  OSError: closed")


def test_a_save_that_is_stopped_leaves_nothing_and_names_its_file(tmp_path):
    start = "import resource, signal\nfrom asyncsim._base.files import atomic_write\n"
    save = "with atomic_write('out.csv') as file: file.write(bytes(10**5)); "
    (tmp_path / "out.csv").write_text("old")
    ended = python(tmp_path, "-c", start + save + "signal.raise_signal(signal.SIGTERM)")
    assert ended.returncode == -signal.SIGTERM
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))\n"
    assert "too large: 'out.csv'" in python(tmp_path, "-c", start + limit + save).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_escapes_stay_text(cli, tmp_path):
    (tmp_path / "own.py").write_text(
        "import asyncsim as sim\n"
        "class Loud(sim.Protocol):\n"
        "    name = 'a\\x1b[2J'\n"
        "    def speak(self, p): return 0 * p.ids if p.bits < 2 else self.fail()\n"
        "    def fail(self): raise ValueError('b\\x1b[2J')\n"
        "    async def referee(self, board):\n"
        "        board.warn('c\\x1b[2J')\n"
        "        return self.name * len(await board.ask([0]))\n"
    )
    common = ("--protocol", f"{tmp_path}/own.py:Loud", "--density", "claw", "--players", 9)
    with pytest.warns(sim.AsyncsimWarning, match=r"c\\x1b"):
        outcomes = [cli("run", *common, "--bits", bits) for bits in (1, 2)]
    outcomes.append(cli("compare", *common, "--bits", 2, "--metric", "l2"))
    for outcome in outcomes:
        assert "\x1b" not in outcome.out + outcome.err
        assert r"\x1b[2J" in outcome.out + outcome.err


@pytest.mark.parametrize("bits", [np.full(1000, 3), [3] * 1000, "3\n" * 1000])
def test_a_large_wrong_value_gets_one_line(bits):
    async def referee(board):
        await board.ask(board.everyone, bits=bits)

    for attempt in (
        scenario(scripted(referee)).run,
        lambda: scenario(scripted(referee), faults=bits),
    ):
        with pytest.raises(sim.InputError, match=r"^.{20,150}$"):
            attempt()


def test_characters_come_from_any_font_or_get_one_note(tmp_path, monkeypatch):
    # Of matplotlib's own fonts STIX has の, and none has the others.
    own = [font for font in fontManager.ttflist if "mpl-data" in font.fname]
    monkeypatch.setattr(fontManager, "ttflist", own)
    source = sim.Empirical(np.arange(5000) / 50, range=(0, 100), name="遅延の時間")
    run = scenario(sim.protocol("histogram"), 5000, source=source).run()
    with pytest.warns(sim.AsyncsimWarning, match="no font has 遅延時間,") as caught:
        plot_run(run, tmp_path / "a.png")
    assert len(caught) == 1


def test_a_ball_is_refused_for_a_sweep_of_means(cli, workplace):
    sim.sweep(["mean-gray"], [sim.Gaussian(0.5)], [500, 1000], 1, repeats=2, out="s.csv", workers=1)
    for theory in (("--ball", "s=1"), ("--smoothness", 1)):
        outcome = cli("plot", "s.csv", *theory)
        assert (outcome.status, "describes densities" in outcome.err) == (2, True)


class Deaf(sim.Scheduler):
    readable_board = False

    def refusal(self, wave):
        return None


@pytest.mark.parametrize(
    "leak",
    [
        lambda board, mean: board.ask(range(25, 50), note=mean),
        lambda board, mean: board.ask(range(25, 50), note=mean > 0.5),
        lambda board, mean: board.ask(range(25, 40 + (mean > 6))),
        lambda board, mean: board.ask(range(25, 50), bits=1 + (mean > 3)),
        lambda board, mean: board.fold(range(25, 50), 0, max),
    ],
)
def test_without_a_board_no_wave_passes_on_earlier_answers(leak):
    async def referee(board):
        await leak(board, float((await board.ask(range(25))).values.mean()))

    with pytest.raises(sim.ModelViolation, match=r"wave 1.*earlier answers"):
        scenario(scripted(referee), scheduler=Deaf()).run()


def test_without_a_board_the_protocol_passes_on_nothing_either():
    class Keeps(sim.Protocol):
        cut = 0.5

        def speak(self, players):
            return players.x > self.cut

        async def referee(self, board):
            self.cut = (await board.ask(range(25))).values.mean()
            await board.ask(range(25, 50))

    with pytest.raises(sim.ModelViolation, match="earlier answers"):
        scenario(Keeps(), scheduler=Deaf()).run()


def test_without_a_board_waves_that_are_fixed_in_advance_run():
    async def referee(board):
        total = 1 / int((await board.ask(range(100, 200))).values.sum())
        for player in range(100):
            total += (await board.ask(player, note=board.public.uniform("a", player))).values[0]
        return total

    runs = [scenario(scripted(referee), 200, scheduler=s).run() for s in (Deaf(), sim.Blackboard())]
    assert runs[0].result == runs[1].result
