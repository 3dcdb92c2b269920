"""Input past a limit is refused before it can cost memory."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
import asyncsim as sim
from example_protocols import Median, ask_everyone, scenario, scripted

def run(protocol, players=100, bits=3, engine=None, keep="digest", **options):
    scenario(protocol, players, bits, **options).run(engine, keep=keep)

named = sim.protocol
run(named("single-level"))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (300 << 20),) * 2)
fold = scripted(lambda board: board.fold(board.everyone, 0, max))
stride = scripted(lambda board: board.ask(range(0, board.players, 10**6)))
for attempt in (
    lambda: run(named("histogram"), 10**15 + 1),
    lambda: run(named("histogram"), 1e11, engine="tasks"),
    lambda: run(named("histogram"), 1e11, keep="bits"),
    lambda: run(named("histogram"), bits=63),
    lambda: run(named("histogram", bins=10**10)),
    lambda: run(named("single-level", level=40)),
    lambda: run(named("multi-level", level=10**9)),
    lambda: run(named("fourier", terms=10**10)),
    lambda: run(named("adaptive", rounds=10**9)),
    lambda: run(Median(), scheduler=sim.Rounds(10**7)),
    lambda: run(Median(), 1e12, scheduler="sequential"),
    lambda: run(scripted(ask_everyone), 1e12),
    lambda: run(fold, 1e12, scheduler="sequential"),
    lambda: run(stride, 1e12),
    lambda: sim.zipf(10**12, 1),
):
    try:
        attempt()
        print("accepted")
    except sim.InputError:
        print("refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_refusals_under_a_memory_cap(root):
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=root / "tests",
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stdout.split() == ["refused"] * 15, done.stderr
