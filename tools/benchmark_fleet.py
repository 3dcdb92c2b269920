"""The figures of docs/results/fleets.md: `benchmark_fleet.py [sizes] [shifts] [rows]`."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from _timing import in_fresh_process, print_markdown

import asyncsim as sim

DATA = Path(__file__).parents[1] / "scenarios/data/flight_air_time.csv.gz"
RANGE, BITS, LEVELS = (0, 800), 3, np.array([0.1, 0.5, 0.9, 0.99])
FLIGHTS = sim.Empirical.from_file(DATA, range=RANGE)


def decoded(name, planned, values, seed, epsilon=None):
    """The estimate of a fleet whose devices hold these values."""
    fleet = sim.Fleet(name, planned, BITS, RANGE, epsilon=epsilon, seed=seed)
    for asked in fleet.split(range(len(values))):
        fleet.receive(zip(asked, sim.encode(fleet.spec(), asked, values[asked]), strict=True))
        fleet.advance(allow_misfit=True)
    return fleet.result


def sizes(runs, devices=30_000, names=("likelihood", "adaptive", "histogram")):
    """The mean Wasserstein error of a fleet, over that of a simulation with the same samples."""
    rows = []
    for name in names:
        for epsilon in (None, 2.0):
            losses = []
            for seed in range(runs * (15 if name == "histogram" else 1)):
                scenario = sim.Scenario(
                    sim.protocol(name), FLIGHTS, devices, BITS, seed, epsilon=epsilon
                )
                values = FLIGHTS.domain.from_unit(np.concatenate(list(scenario.held())))
                found = [
                    decoded(name, n, values, seed, epsilon) for n in (3 * devices, devices // 3)
                ]
                found.append(scenario.run("batch").result)
                losses.append([sim.losses.wasserstein(each, FLIGHTS) for each in found])
            *fleets, simulated = np.transpose(losses)
            rows.append([f"`{name}`", epsilon or "none", *(ratio(f, simulated) for f in fleets)])
    print_markdown(["protocol", "ε", "a third of the plan", "three times the plan"], rows)


def ratio(losses, reference):
    """Of the means, with its standard error."""
    found = losses.mean() / reference.mean()
    error = np.std(losses - found * reference, ddof=1) / reference.mean() / np.sqrt(len(losses))
    return f"{found:.2f} ± {error:.2f}"


def shifts(runs, devices=10**5):
    """How often a 90% interval leaves out 0, among all pairs of fleets, and misses the truth."""
    rows, runs = [], runs * 8 // 5
    for title, jitter in (("whole minutes", 0), ("continuous", 1)):
        random = np.random.default_rng(jitter)

        def draw(count, random=random, jitter=jitter):
            return random.choice(FLIGHTS.values, count) + jitter * random.random(count)

        before = [decoded("likelihood", devices, draw(devices), 0) for _ in range(runs)]
        after = [decoded("likelihood", devices, 1.1 * draw(devices), 0) for _ in range(runs // 2)]
        same = [sim.difference(a, b, LEVELS) for i, a in enumerate(before) for b in before[:i]]
        moved = [sim.difference(a, b, LEVELS) for a in before for b in after]
        truth = np.quantile(draw(10**7), LEVELS) / 10
        for what, events in {
            "no shift: the interval holds 0": [(d.low <= 0) & (d.high >= 0) for d in same],
            "10% shift: it lies above 0": [d.low > 0 for d in moved],
            "10% shift: it holds the truth": [(d.low <= truth) & (d.high >= truth) for d in moved],
        }.items():
            rows.append([title, what, *(f"{share:.0%}" for share in np.mean(events, axis=0))])
    print_markdown(["values", "outcome", *(f"p{100 * level:g}" for level in LEVELS)], rows)


def rows(runs, count=10**7, step=10**6):
    """Receiving, saving and decoding a log of UUIDs, each with a region and a fingerprint."""
    fleet, random, table = sim.Fleet("likelihood", count, BITS, RANGE), np.random.default_rng(0), []
    spec = fleet.spec()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "log.csv").open("wb") as file:
            for first in range(0, count, step):
                digits = pl.Series(random.bytes(16 * step).hex(" ", 16).split())
                ids = digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
                sent = sim.encode(spec, ids, random.choice(FLIGHTS.values, step))
                frame = pl.DataFrame(
                    {"device": ids, "bits": sent, "region": random.choice(["eu", "us"], step)}
                )
                frame = frame.with_columns(fingerprint=pl.lit(spec["fingerprint"]))
                frame.write_csv(file, include_header=not first)
        pl.scan_csv(folder / "log.csv", infer_schema=False).sink_parquet(folder / "log.parquet")
        for log in (folder / "log.csv", folder / "log.parquet"):
            fleet.save(state := folder / "state")
            seconds, megabytes = in_fresh_process(
                f"with sim.Fleet.editing({str(state)!r}) as fleet:\n"
                f"    assert fleet.receive({str(log)!r}, by='region').counted == {count}\n"
                "    fleet.advance()\n"
                "began = 0"
            )
            sizes = (f"{path.stat().st_size / 1e6:.0f} MB" for path in (log, state))
            table.append([log.suffix[1:], *sizes, f"{seconds:.1f} s", f"{megabytes:.0f} MB"])
    print_markdown(["log", "its size", "state", "CPU time", "peak memory"], table)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizes, shifts, rows)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", sim.AsyncsimWarning)
    for part in options.parts:
        parts[part](options.runs)
