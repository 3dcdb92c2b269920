"""What a second core buys, on threads and on Dask, in wall time. Run it on a quiet machine.

With --huge, also one run of 1e10 players on Dask.
"""

import sys
import time

from _timing import best_times, print_markdown, rate

import asyncsim as sim


def run(players, engine):
    protocol, source = sim.protocol("single-level"), sim.density("claw")
    return sim.Scenario(protocol, source, players, 3, seed=1).run(engine, keep="digest")


def main():
    players, digests = 4 * 10**8, set()
    with sim.Dask(workers=1) as one, sim.Dask(workers=2) as two:
        engines = {
            "`batch`, one thread": sim.Batch(threads=1),
            "`batch`, two threads": sim.Batch(threads=2),
            "Dask, one worker": one,
            "Dask, two workers": two,
        }
        jobs = {
            name: lambda engine=engine: digests.add(run(players, engine).transcript.digest())
            for name, engine in engines.items()
        }
        seconds = best_times(jobs, clock=time.perf_counter)
        assert len(digests) == 1
        times = list(seconds.values())
        rows = [
            (name, rate(players / took), f"{times[row - row % 2] / took:.2f}")
            for row, (name, took) in enumerate(seconds.items())
        ]
        print_markdown(["engine", "players a second", "against one"], rows)
        if "--huge" in sys.argv:
            began = time.perf_counter()
            run(10**10, two)
            took = time.perf_counter() - began
            print(f"1e10 players on two workers: {took:.0f} s, {rate(1e10 / took)} a second")


if __name__ == "__main__":
    main()
