"""The wide benchmark: protocols, engines, ways to write a player, faults, files and commands.

Name sections to run only those: protocols, widths, players, commands, experiments, scaling.
Times are CPU times, summed over threads and workers.
"""

import shutil
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from _timing import best_times, command, in_fresh_process, print_markdown, rate, with_workers
from bitarray.util import int2ba

import asyncsim as sim

CLAW = sim.density("claw")
DATA = Path(__file__).resolve().parents[1] / "scenarios/data"
ON_CLAW, ON_FLIGHTS = "--density claw --seed 1", "--data flight_air_time.csv.gz --range 0 720"
WIDTHS = (1, 3, 8, 13)
FAULTS = sim.Faults(drop=0.1, flip=0.001, latency=1, deadline=3)
ONE_THREAD = sim.Batch(threads=1)
ONE_WAVE = ("single-level", "multi-level", "histogram", "fourier", "likelihood")


def seconds(job, repeats=2, clock=time.process_time):
    return best_times({"": job}, repeats, clock)[""]


def scenario(name, players, bits=3, **options):
    """The built-in on the first kind of source that it accepts."""
    if name.startswith("maximum") and options.get("faults"):  # They refuse flips.
        options["faults"] = replace(options["faults"], flip=0)
    if name == "square-wave":
        options["epsilon"] = 1
    for source in (CLAW, sim.zipf(1000, 1.0), sim.Gaussian(0.3), sim.Gaussian([0.3, -1, 2])):
        candidate = sim.Scenario(sim.protocol(name), source, players, bits, seed=1, **options)
        try:
            candidate.prepared()
        except sim.InputError:
            continue
        return candidate
    raise LookupError(name)


def throughput(case, engine, repeats=2):
    """Messages a second over a whole run: a player who is never asked does not count."""
    runs, clock = [], with_workers if isinstance(engine, sim.Dask) else time.process_time
    took = seconds(lambda: runs.append(case.run(engine, keep="digest")), repeats, clock)
    return rate(len(runs[0].transcript) / took)


def protocols():
    rows = []
    with sim.Dask(workers=2) as dask:
        scenario("likelihood", 2e7).run(dask)  # The workers load their libraries.
        for name in sim.protocols.PROTOCOLS:
            bits = 32 if name.startswith("maximum") else 3  # with 3, a maximum is found at once
            small = seconds(lambda name=name, bits=bits: scenario(name, 1e4, bits).run("batch"))
            on_tasks = throughput(scenario(name, 2e5, bits), "tasks", 1)
            stepwise = scenario(name, 1e4).run("batch").transcript.layout.waves > 1000
            many = 5e5 if stepwise else 2e7
            large = [
                throughput(scenario(name, many, bits, faults=faults), engine, 1)
                for engine, faults in (("batch", None), ("batch", FAULTS), (dask, None))
            ]
            rows.append((f"`{name}`", f"{1e3 * small:.1f}", on_tasks, *large))
    header = ["protocol", "ms for n = 1e4", "`tasks`", "`batch`", "with faults", "Dask"]
    print_markdown(header, rows)


def players_side(case):
    """Nanoseconds a player between the first and last progress reports, so without the fit."""
    marks = []
    case.run(
        ONE_THREAD, keep="digest", progress=lambda done: marks.append((time.process_time(), done))
    )
    (began, first), (ended, last) = marks[1], max(marks, key=lambda mark: mark[1])
    return 1e9 * (ended - began) / (last - first)


def widths():
    rows = []
    for name in (*ONE_WAVE, "unconstrained-linear", "unconstrained-threshold"):
        costs = [min(players_side(scenario(name, 2e7, bits)) for _ in range(3)) for bits in WIDTHS]
        rows.append((f"`{name}`", *(f"{cost:.1f}" for cost in costs)))
    print_markdown(["ns a player, one thread", *(f"ℓ = {bits}" for bits in WIDTHS)], rows)


class Rows(sim.Protocol):
    def speak(self, players):
        return players.x > 0.5

    async def referee(self, board):
        return await board.tally(board.everyone, lambda replies: replies.values.sum())


class Scalar(Rows):
    def speak_one(self, player):
        return player.x > 0.5


class Coroutine(Rows):
    async def play(self, player):
        turn = await player.turn()
        await player.send(int2ba(int(player.x > 0.5), turn.bits))


def players():
    rows = []
    for name, style in (("speak", Rows), ("speak_one", Scalar), ("play", Coroutine)):
        row = [f"`{name}`"]
        for engine in ("tasks", "batch"):
            n = 3e7 if (style, engine) == (Rows, "batch") else 2e5
            for faults in (None, FAULTS):
                case = sim.Scenario(style(), CLAW, n, 3, seed=1, faults=faults)
                row.append(throughput(case, engine))
        rows.append(row)
    print_markdown(["player", "`tasks`", "with faults", "`batch`", "with faults"], rows)


def commands():
    values = np.random.default_rng(1).lognormal(3, 1, 10**7).round(3)
    pl.DataFrame({"latency": values}).write_csv("large.csv")
    devices = pl.DataFrame({"value": values[: 10**6]})
    devices.with_columns(device=pl.format("unit-{}", pl.int_range(10**6))).write_csv("devices.csv")
    delays = "--data flight_delays.csv.gz --column dep_delay --column arr_delay"
    time_commands(
        "--help",
        f"run {ON_CLAW} --players 1e4 --bits 3 --protocol histogram",
        f"run {ON_CLAW} --players 1e4 --bits 3",
        f"run {ON_CLAW} --players 1e4 --bits 3 --samples 16",
        f"run {ON_FLIGHTS} --players 1e6 --bits 3 --plot out.png",
        f"run {delays} --range -30 150 --range -60 150 --players 1e5 --bits 4",
        "run --density normal:dimension=256 --protocol vector-mean --players 1e5 --bits 4",
        "run --data large.csv --log --players 1e7 --bits 3",
        f"run {ON_CLAW} --players 1e9 --bits 3 --protocol single-level --transcript a.asim",
        "bound --players 1e6 --bits 3 --wavelet db3 --p 2 --s 1.5 --r 2 --radius 1",
        "vectors --protocol likelihood --players 1e6 --bits 3 --range 0 720 --count 1000",
        "fleet start a.fleet --protocol likelihood --players 1e6 --bits 3 --range 0 720",
        "fleet spec a.fleet spec.json",
        "fleet encode spec.json devices.csv log.jsonl",
        "fleet receive a.fleet log.jsonl",
        "fleet advance a.fleet",
    )


def experiments():
    grid = "--protocol histogram,single-level --players 1e6,1e7 --bits 1,3 --repeats 20"
    time_commands(
        f"sweep {ON_CLAW} {grid} --out sweep.csv",
        f"sweep {ON_CLAW} {grid} --out sweep.csv",
        "plot sweep.csv",
        f"compare {ON_CLAW} --players 1e5 --bits 3",
        f"plan {ON_FLIGHTS} --bits 1,2,4 --metric wasserstein --target 2 --seed 1",
    )


def time_commands(*lines):
    rows = [(f"`{line}`", command(*line.split())) for line in lines]
    print_markdown(["`asyncsim`", "CPU time and peak memory"], rows)


def scaling():
    cases = [
        ("`single-level` on `tasks`", "single-level", 1e6, 3, "'tasks'"),
        ("`single-level` on `batch`, bits kept", "single-level", 1e8, 3, "'batch'"),
        ("`single-level` on `batch`, digest", "single-level", 1e8, 3, "'batch', keep='digest'"),
        ("`adaptive` on `batch`, digest", "adaptive", 1e8, 3, "'batch', keep='digest'"),
        ("`mean-sequential` on `tasks`", "mean-sequential", 3e5, 1, "'tasks'"),
        ("`maximum` on `batch`", "maximum", 1e6, 32, "'batch'"),
    ]
    rows = []
    for label, name, n, bits, how in cases:
        source = "sim.Gaussian(0.3)" if name.startswith("mean") else "sim.density('claw')"
        row = [label, f"{n:.0e}".replace("+0", "")]
        for size in (n, 10 * n):
            run = f"sim.Scenario(sim.protocol({name!r}), {source}, {size}, {bits}, 1).run({how})"
            row.append("{:.1f} s, {:.0f} MB".format(*in_fresh_process(run)))
        rows.append(row)
    print_markdown(["run", "n", "at n", "at 10 n"], rows)


def main():
    warnings.simplefilter("ignore", sim.AsyncsimWarning)
    sections = (protocols, widths, players, commands, experiments, scaling)
    for section in sections:
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                shutil.copytree(DATA, folder, dirs_exist_ok=True)
                section()


if __name__ == "__main__":
    main()
