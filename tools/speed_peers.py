"""asyncsim against the scripts that one would write without it, in CPU time, in one call.

Name sections to run only those: wave, tuned, sequential, blackboard, arrays, vectors, fit, privacy.
asyncsim does a whole run, with its rules on and its transcript kept. The scripts check and record
nothing.
"""

import asyncio
import gc
import random
import sys
import warnings
from functools import partial
from itertools import product

import numpy as np
import simpy
import uvloop
from _timing import best_times, print_markdown, rate
from bitarray import frozenbitarray
from bitarray.util import ba2int, int2ba

import asyncsim as sim
from asyncsim.engines import starting

BITS, ALIVE, TURNS = 3, 1000, 4
SOURCE = sim.density("claw")
VECTOR_MEAN = sim.protocol("vector-mean", bound=1)
PACKED = [frozenbitarray(int2ba(value, BITS)) for value in range(2**BITS)]


def compare(title, messages, peers, ours, repeats=7):
    """Each of `peers` and `ours` maps a name to a job that sends this many messages."""
    seconds = best_times(peers | ours, repeats)
    best = min(seconds[name] for name in peers)
    rows = [(name, rate(messages / took), f"{best / took:.2f}") for name, took in seconds.items()]
    print_markdown([title, "messages a CPU second", "against the best script"], rows)


def running(protocol, players, bits, engine="tasks", **options):
    scenario = sim.Scenario(protocol, SOURCE, players, bits, seed=1)
    return lambda: scenario.run(engine, **options)


class Cells(sim.Protocol):
    def speak(self, players):
        return (players.x * 8).astype(np.uint8)

    async def referee(self, board):
        return await board.tally(board.everyone, lambda r: np.bincount(r.values, minlength=8))


class PackingCells(Cells):
    async def play(self, player):
        async for turn in player.turns():
            await player.send(int2ba(int(player.x * 8), turn.bits))


class OneTurnCells(Cells):
    async def play(self, player):
        turn = await player.turn()
        await player.send(int2ba(int(player.x * 8), turn.bits))


class CachedCells(Cells):
    async def play(self, player):
        await player.turn()
        await player.send(PACKED[int(player.x * 8)])


def wave_asyncio(samples):
    async def player(queue, x):
        queue.put_nowait(int2ba(int(x * 8), BITS))

    async def referee():
        queue, counts = asyncio.Queue(), [0] * 8
        for start in range(0, len(samples), ALIVE):
            tasks = [asyncio.create_task(player(queue, x)) for x in samples[start : start + ALIVE]]
            for _ in tasks:
                counts[ba2int(await queue.get())] += 1
        return counts

    assert sum(asyncio.run(referee())) == len(samples)


def wave_simpy(samples):
    environment = simpy.Environment()
    queue, counts = simpy.Store(environment), [0] * 8

    def player(x):
        yield queue.put(int2ba(int(x * 8), BITS))

    def referee():
        for start in range(0, len(samples), ALIVE):
            players = [environment.process(player(x)) for x in samples[start : start + ALIVE]]
            for _ in players:
                counts[ba2int((yield queue.get()))] += 1

    environment.run(environment.process(referee()))
    assert sum(counts) == len(samples)


def plain_start(lives):
    loop = asyncio.get_running_loop()
    return [asyncio.Task(life, loop=loop, name="player") for life in lives]


def wave_tuned(samples, run, start_tasks):
    """With the tricks of the `tasks` engine: no packing, no queue, and no garbage collection."""

    async def player(mailbox, x):
        mailbox.append(PACKED[int(x * 8)])

    async def referee():
        counts = np.zeros(8, int)
        for start in range(0, len(samples), 256):
            mailbox, some = [], samples[start : start + 256]
            tasks = start_tasks([player(mailbox, x) for x in some])
            await asyncio.sleep(0)
            data = np.frombuffer(b"".join(map(frozenbitarray.tobytes, mailbox)), np.uint8)
            counts += np.bincount(data >> 8 - BITS, minlength=8)
            del tasks
        return counts

    gc.disable()
    try:
        assert run(referee()).sum() == len(samples)
    finally:
        gc.enable()


def wave(n=100_000):
    samples = np.random.default_rng(1).random(n).tolist()
    peers = {"asyncio script": lambda: wave_asyncio(samples), "SimPy": lambda: wave_simpy(samples)}
    ours = {
        "`play`, with `await player.turn()`": running(OneTurnCells(), n, BITS),
        "`play`, with `async for`": running(PackingCells(), n, BITS),
    }
    compare("one wave", n, peers, ours)


def tuned(n=200_000):
    samples = np.random.default_rng(1).random(n).tolist()
    for engine, run in (("tasks", asyncio.run), ("uvloop", uvloop.run)):
        ours = {
            "`speak`, with a task to send each message": running(Cells(), n, BITS, engine),
            "`play`, with cached bitarrays": running(CachedCells(), n, BITS, engine),
        }
        peers = {
            "tuned script": partial(wave_tuned, samples, run, plain_start),
            "the same, starting tasks as we do": partial(wave_tuned, samples, run, starting.start),
        }
        compare(f"one wave, tuned, on `{engine}`", n, peers, ours)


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


class PackingMedian(AskedMedian):
    async def play(self, player):
        turn = await player.turn()
        await player.send(int2ba(int(player.x > turn.note[0]), 1))


def sequential_asyncio(players):
    async def player(x, guess):
        return int2ba(int(x > guess), 1)

    async def referee():
        note = (0.5, 1)
        for _ in range(players):
            note = step(note, ba2int(await asyncio.create_task(player(random.random(), note[0]))))

    asyncio.run(referee())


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


def sequential(n=50_000):
    peers = {"asyncio script": lambda: sequential_asyncio(n), "SimPy": lambda: sequential_simpy(n)}
    ours = {
        "one `ask` a player, with `speak_one`": running(AskedMedian(), n, 1),
        "one `ask` a player, with `play`": running(PackingMedian(), n, 1),
        "`fold`": running(FoldedMedian(), n, 1),
        "one `ask` a player, on `batch`": running(AskedMedian(), n, 1, "batch"),
        "`fold`, on `batch`": running(FoldedMedian(), n, 1, "batch"),
    }
    compare("sequential median", n, peers, ours)


class Digits(sim.Protocol):
    scheduler = sim.Blackboard()

    async def play(self, player):
        async for turn in player.turns():
            await player.send(int2ba(int(player.x * 2 ** (turn.note + 1)) & 1, 1))

    async def referee(self, board):
        return [(await board.ask(board.everyone, turn, 1)).values.sum() for turn in range(TURNS)]


def blackboard_asyncio(samples):
    async def player(x, inbox, board):
        for _ in range(TURNS):
            board.put_nowait(int2ba(int(x * 2 ** (await inbox.get() + 1)) & 1, 1))

    async def referee():
        board, inboxes, ones = asyncio.Queue(), [asyncio.Queue() for _ in samples], [0] * TURNS
        tasks = [
            asyncio.create_task(player(x, inbox, board))
            for x, inbox in zip(samples, inboxes, strict=True)
        ]
        for turn in range(TURNS):
            for inbox in inboxes:
                inbox.put_nowait(turn)
            for _ in tasks:
                ones[turn] += ba2int(await board.get())

    asyncio.run(referee())


def blackboard():
    for n in (2_000, 30_000):
        samples = np.random.default_rng(1).random(n).tolist()
        peers = {"a queue for each player": lambda samples=samples: blackboard_asyncio(samples)}
        ours = {"`play`": running(Digits(), n, TURNS)}
        compare(f"{n:,} players, {TURNS} turns each", n * TURNS, peers, ours)


def numpy_floor(players):
    generator, counts = np.random.default_rng(1), np.zeros(256, np.int64)
    for _ in range(players >> 15):
        counts += np.bincount((generator.random(1 << 15) * 256).astype(np.int64), minlength=256)


def arrays(n=1 << 26):
    protocol = sim.protocol("single-level", wavelet="db2")
    ours = {
        "`batch`": running(protocol, n, BITS, "batch", keep="digest"),
        "`batch`, one thread": running(protocol, n, BITS, sim.Batch(threads=1), keep="digest"),
    }
    compare("arrays", n, {"numpy floor": lambda: numpy_floor(n)}, ours, repeats=3)


class LastSign(Cells):
    def speak(self, players):
        return players.x.reshape(len(players), -1)[:, -1] > 0.5


def vectors(numbers=1 << 23):
    rng = np.random.default_rng(1)
    rows, table = rng.random((100_000, 2)), sim.Tabulated(rng.random((64, 64)))

    column = rows[:, 0].copy()

    def from_table(size):
        cells = np.divmod(rng.choice(64 * 64, size // 2, p=table.masses.ravel()), 64)
        return (np.column_stack(cells) + rng.random((size // 2, 2))) / 64

    def from_rows(size):
        return rows.take(rng.integers(len(rows), size=size // 2), axis=0)

    def from_column(size):
        return column.take(rng.integers(len(column), size=size))

    cases = {}
    for d, m in ((4, 1), (64, 1), (4096, 1), (64, 16)):
        normal = sim.Gaussian(np.zeros(d)), m, rng.standard_normal
        cases[f"normal, d = {d:,}, m = {m}"] = LastSign(), *normal
        if d > 4:
            cases[f"`vector-mean`, d = {d:,}, m = {m}"] = VECTOR_MEAN, *normal
    cases["a table of 64 × 64 cells"] = LastSign(), table, 1, from_table
    cases["100,000 rows of two columns"] = LastSign(), sim.Empirical(rows), 1, from_rows
    cases["one column, m = 16"] = LastSign(), sim.Empirical(column), 16, from_column
    results = []
    for name, (protocol, source, m, draw) in cases.items():
        players = numbers // m // np.prod(source.domain.shape, dtype=int)
        scenario = sim.Scenario(protocol, source, players, BITS, 1, samples=m)
        jobs = {
            "numpy": lambda draw=draw: all(len(draw(1 << 16)) for _ in range(numbers >> 16)),
            "batch": partial(scenario.run, "batch", keep="digest"),
        }
        with warnings.catch_warnings(action="ignore", category=sim.AsyncsimWarning):
            numpy, ours = best_times(jobs, 3).values()
        results.append((name, rate(numbers / ours), f"{numpy / ours:.2f}"))
    print_markdown(["samples", "numbers a CPU second", "against numpy drawing them"], results)


def fit():
    sizes, rows = (10**4, 10**5, 10**6), []
    for name in ("likelihood", "adaptive"):
        seconds = best_times({n: running(sim.protocol(name), n, BITS, "batch") for n in sizes})
        rows.append((f"`{name}`", *(f"{took:.2f}" for took in seconds.values())))
    print_markdown(["CPU seconds for a run on `batch`", *(f"n = {n:,}" for n in sizes)], rows)


def privacy():
    def job(name, players, epsilon):
        scenario = sim.Scenario(sim.protocol(name), SOURCE, players, 6, seed=1, epsilon=epsilon)
        return lambda: scenario.run("batch", keep="digest")

    budgets, rows = (1, 4), []
    names = ("likelihood", "adaptive", "histogram", "single-level", "square-wave")
    for name, players in product(names, (10**5, 10**7)):
        seconds = best_times({e: job(name, players, e) for e in (None, *budgets)}, 2)
        ratios = (f"{seconds[e] / seconds[None]:.2f}" for e in budgets)
        rows.append((f"`{name}`, n = {players:,}", *ratios))
    header = ["CPU time on `batch`, over that without privacy", *(f"ε = {e}" for e in budgets)]
    print_markdown(header, rows)


if __name__ == "__main__":
    for section in (wave, tuned, sequential, blackboard, arrays, vectors, fit, privacy):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
