"""Time and memory of transcripts and device logs: `python tools/benchmark_transcripts.py`.

Python calls are timed in CPU seconds. Commands run as new processes, so their CPU seconds and
peak memory include start-up.
"""

import argparse
import os
import tempfile
import time
import warnings
from pathlib import Path

from _timing import command

import asyncsim as sim
from asyncsim._base.text import aligned


def seconds(call, *arguments):
    began = time.process_time()
    call(*arguments)
    return f"{time.process_time() - began:.3f}"


def transcript(name, players, bits, seed, faults=None):
    source = sim.Gaussian(0.3, 1.0) if name.startswith("mean") else sim.density("claw")
    scenario = sim.Scenario(sim.protocol(name), source, players, bits, seed, faults=faults)
    return scenario.run("batch").transcript


def calls(name, players, bits, faults=None):
    first, second = (transcript(name, players, bits, seed, faults) for seed in (1, 2))
    save = seconds(first.save, "a.asim")
    load = seconds(lambda: sim.Transcript.load("a.asim").digest())
    extra = Path("a.asim").stat().st_size - first.layout.bit_count / 8
    return [
        *(
            name + " with faults" * bool(faults),
            f"{players:.0e}",
            bits,
            f"{extra:,.0f}",
            save,
            load,
        ),
        seconds(first.diff, "a.asim"),
        seconds(first.diff, second),
        seconds(sim.replay, "a.asim"),
    ]


def commands(players):
    for seed, path in ((1, "a.asim"), (2, "b.asim")):
        transcript("single-level", players, 3, seed).save(path)
    small = players <= 10**7
    return {
        "inspect one message": command("inspect", "a.asim", "--player", players * 2 // 3),
        "inspect": command("inspect", "a.asim"),
        "diff, equal": command("diff", "a.asim", "a.asim"),
        "diff, other seed": command("diff", "a.asim", "b.asim", expected=1),
        "replay": command("replay", "a.asim"),
        "report": command("report", "a.asim"),
        "its page": f"{Path('a.html').stat().st_size / 1e6:.1f} MB",
        "export to CSV": command("export", "a.asim", "a.csv") if small else "",
        "import that CSV": command("import", "a.csv", "--like", "a.asim") if small else "",
    }


def reports():
    """The report's time and size for the default protocol, the paper's, and a note a message."""
    yield ["report of", "n", "Python", "command", "page"]
    for name, bits in (("likelihood", 3), ("single-level", 3), ("mean-sequential", 1)):
        for players in (10**4, 10**6 if bits == 1 else 10**7):
            transcript(name, players, bits, 1).save("a.asim")
            times = seconds(sim.write_report, "a.asim", "a.html"), command("report", "a.asim")
            yield [name, f"{players:.0e}", *times, f"{Path('a.html').stat().st_size / 1e6:.1f} MB"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=float, default=1e9, help="players in the largest file")
    parser.add_argument("--reports", action="store_true", help="time only the report")
    arguments = parser.parse_args()
    largest = int(arguments.largest)
    warnings.simplefilter("ignore", sim.AsyncsimWarning)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        calls("single-level", 1000, 3)  # Loads the libraries.
        sim.write_report("a.asim", "a.html")
        print(aligned(list(reports()), "l"), end="\n\n", flush=True)
        if arguments.reports:
            return
        faults = sim.Faults(drop=0.1, flip=0.01, latency=1, deadline=3)
        rows = [calls("single-level", 10**7, bits) for bits in (1, 3, 8, 13)]
        rows += [calls("single-level", 10**8, 3), calls("single-level", 10**7, 3, faults)]
        rows += [calls("mean-sequential", players, 1) for players in (10**5, 10**6)]
        header = [
            "protocol",
            "n",
            "ℓ",
            "extra_bytes",
            "save",
            "load",
            "diff_equal",
            "diff_other",
            "replay",
        ]
        print(aligned([header, *rows], "l"), end="\n\n", flush=True)
        columns = {players: commands(players) for players in sorted({10**6, 10**7, largest})}
        rows = [[name, *(column[name] for column in columns.values())] for name in columns[largest]]
        print(aligned([["command", *(f"n = {n:.0e}" for n in columns)], *rows], "l"))


if __name__ == "__main__":
    main()
