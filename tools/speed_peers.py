"""asyncsim against the scripts that one would write without it, in CPU time, in one call.

asyncsim does a whole run, from sampling to the estimate. The one-wave peers are handed their
messages ready made, so they pay only for a task, `int2ba` and a queue.
"""

import asyncio
import random

import numpy as np
import simpy
from _timing import best_times, in_fresh_process, print_markdown, rate
from bitarray.util import ba2int, int2ba

import asyncsim as sim

BITS, ALIVE = 3, 1000
SOURCE = sim.density("claw")


def single_level(players):
    return sim.Scenario(sim.protocol("single-level", wavelet="db2"), SOURCE, players, BITS, seed=1)


def plain_asyncio(messages):
    async def player(queue, message):
        queue.put_nowait(int2ba(message, BITS))

    async def referee():
        queue, counts = asyncio.Queue(), [0] * 2**BITS
        for start in range(0, len(messages), ALIVE):
            tasks = [asyncio.create_task(player(queue, m)) for m in messages[start : start + ALIVE]]
            for _ in tasks:
                counts[ba2int(await queue.get())] += 1
        return counts

    assert sum(asyncio.run(referee())) == len(messages)


def plain_simpy(messages):
    environment = simpy.Environment()
    queue, counts = simpy.Store(environment), [0] * 2**BITS

    def player(message):
        yield queue.put(int2ba(message, BITS))

    def referee():
        for start in range(0, len(messages), ALIVE):
            players = [environment.process(player(m)) for m in messages[start : start + ALIVE]]
            for _ in players:
                counts[ba2int((yield queue.get()))] += 1

    environment.run(environment.process(referee()))
    assert sum(counts) == len(messages)


def numpy_floor(players):
    generator, counts = np.random.default_rng(1), np.zeros(256, np.int64)
    for _ in range(players >> 15):
        counts += np.bincount((generator.random(1 << 15) * 256).astype(np.int64), minlength=256)


def step(note, message):
    guess, count = note
    return guess + (message - 0.5) / count, count + 1


class FoldedMedian(sim.Protocol):
    scheduler = sim.Sequential()

    def speak_one(self, player):
        return player.x > player.note[0]

    async def referee(self, board):
        return await board.fold(board.everyone, (0.5, 1), step)


class AskedMedian(FoldedMedian):
    async def referee(self, board):
        note = (0.5, 1)
        for group in board.groups():
            note = step(note, int((await board.ask(group, note)).values[0]))
        return note


def sequential_simpy(players):
    environment = simpy.Environment()
    queue = simpy.Store(environment)

    def player(x, guess):
        yield queue.put(int2ba(int(x > guess), 1))

    def referee():
        note = (0.5, 1)
        for _ in range(players):
            environment.process(player(random.random(), note[0]))
            note = step(note, ba2int((yield queue.get())))

    environment.run(environment.process(referee()))


def compare(title, peers, ours):
    """Each of `peers` and `ours` maps a name to (players, job)."""
    jobs = peers | ours
    seconds = best_times({name: job for name, (_, job) in jobs.items()}, repeats=5)
    rates = {name: players / seconds[name] for name, (players, _) in jobs.items()}
    best = max(rates[name] for name in peers)
    rows = [(name, rate(value), f"{value / best:.3g}") for name, value in rates.items()]
    print_markdown([title, "players a CPU second", "against the best peer"], rows)


def main():
    n, few, many = 10**6, 20_000, 1 << 27
    scenario = single_level(n)
    messages = scenario.run("batch").transcript.read(0, n).sent.tolist()
    compare(
        "a task for each player",
        {
            "plain asyncio script": (n, lambda: plain_asyncio(messages)),
            "SimPy script": (n, lambda: plain_simpy(messages)),
        },
        {
            "`tasks`": (n, lambda: scenario.run("tasks")),
            "`tasks` on uvloop": (n, lambda: scenario.run("uvloop")),
        },
    )
    compare(
        "arrays",
        {"numpy floor": (many, lambda: numpy_floor(many))},
        {
            "`batch`": (many, lambda: single_level(many).run("batch", keep="digest")),
            "`batch`, one thread": (
                many,
                lambda: single_level(many).run(sim.Batch(threads=1), keep="digest"),
            ),
        },
    )
    folded = sim.Scenario(FoldedMedian(), SOURCE, n // 2, 1, seed=1)
    asked = sim.Scenario(AskedMedian(), SOURCE, few, 1, seed=1)
    compare(
        "sequential median",
        {"SimPy script": (n // 2, lambda: sequential_simpy(n // 2))},
        {
            "`fold` on `tasks`": (n // 2, lambda: folded.run("tasks")),
            "`fold` on `batch`": (n // 2, lambda: folded.run("batch")),
            "one `ask` a player on `tasks`": (few, lambda: asked.run("tasks")),
            "one `ask` a player on `batch`": (few, lambda: asked.run("batch")),
        },
    )
    rows = []
    for players, engine, keep in (("1e6", "tasks", "bits"), ("1e9", "batch", "digest")):
        run = f'sim.Scenario(sim.protocol("single-level"), sim.density("claw"), {players}, 3, 1)'
        seconds, megabytes = in_fresh_process(f"{run}.run({engine!r}, keep={keep!r})")
        rows.append(
            (f"`{engine}`, {players} players, {keep}", f"{seconds:.1f}", f"{megabytes:.0f}")
        )
    print_markdown(["run, and what it keeps", "wall seconds", "peak MB"], rows)


if __name__ == "__main__":
    main()
