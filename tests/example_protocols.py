"""Small protocols that the tests of the framework share."""

import numpy as np
from bitarray.util import int2ba

import asyncsim as sim

UNIFORM = sim.density("uniform")


def scenario(protocol, players=50, bits=3, source=UNIFORM, seed=1, **options):
    return sim.Scenario(protocol, source, players, bits, seed, **options)


def scripted(referee, speak=None, **attributes):
    """A protocol from a referee function of the board, and a player who names its cell."""

    def cell(players):
        return (players.x * 2**players.bits).astype(np.int64)

    async def run_referee(self, board):
        return await referee(board)

    members = {"referee": run_referee, "speak": lambda self, players: (speak or cell)(players)}
    return type("Scripted", (sim.Protocol,), members | attributes)()


async def ask_everyone(board):
    return await board.ask(board.everyone)


class Median(sim.Protocol):
    def speak(self, players):
        return players.x > players.note

    async def referee(self, board):
        guess = 0.5
        for step, group in enumerate(board.groups(), 1):
            replies = await board.ask(group, note=guess)
            if len(replies):
                guess += (replies.values.mean() - 0.5) / step
        return guess


class ScalarMedian(Median):
    def speak_one(self, player):
        return player.x > player.note


class AsyncMedian(Median):
    async def play(self, player):
        turn = await player.turn()
        await player.send(int2ba(int(player.x > turn.note), turn.bits))


class Folded:
    async def referee(self, board):
        steps = iter(range(1, board.players + 1))
        return await board.fold(
            board.everyone, 0.5, lambda guess, message: guess + (message - 0.5) / next(steps)
        )


class Dither(sim.Protocol):
    """Uses ids, private coins, public coins and the referee's coins, in one tallied wave."""

    scheduler = sim.NonInteractive(public_coins=True)

    def speak(self, players):
        level = players.x * (2**players.bits - 1) + players.private.uniform("dither")
        key = players.public.integers("key", 2**players.bits, players.ids)
        return np.minimum(level.astype(np.int64), 2**players.bits - 1) ^ key

    async def referee(self, board):
        def count(replies):
            kept = replies.private.integers("keep", 2, replies.ids)
            return np.bincount(replies.values & 3, kept, minlength=4).astype(np.int64)

        return (await board.tally(board.everyone, count, cut=7)).counts.tolist()


class Digits(sim.Protocol):
    """Whoever has tied for the lead so far sends its next binary digit."""

    scheduler = sim.Blackboard()

    def speak(self, players):
        return (players.x * 2 ** (players.note + 1)).astype(np.int64) & 1

    async def referee(self, board):
        leaders = np.arange(board.players)
        for digit in range(board.bits):
            replies = await board.ask(leaders, note=digit, bits=1)
            if replies.values.any():
                leaders = replies.ids[replies.values == 1]
        return leaders.tolist()


class AsyncDigits(Digits):
    async def play(self, player):
        rest = player.x  # state that lives from turn to turn
        async for _ in player.turns():
            digit, rest = divmod(2 * rest, 1)
            await player.send(int2ba(int(digit), 1))


class Echo(sim.Protocol):
    """Reads the board itself: no note at all."""

    def speak(self, players):
        board = players.board
        latest = int(board[-1].values.sum()) if len(board) else 0
        return ((players.x * 8).astype(np.int64) + latest + int(board.values[-5:].sum())) % 8

    async def referee(self, board):
        for group in board.groups():
            await board.ask(group)
