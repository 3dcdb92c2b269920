"""Each rule of the model, against a protocol that cheats."""

import asyncio
import gc

import numpy as np
import pytest
from bitarray import bitarray
from example_protocols import Median, ask_everyone, scenario, scripted
from hypothesis import given
from hypothesis import strategies as st

import asyncsim as sim
from asyncsim.rules.ledger import Ledger


@pytest.fixture(params=["tasks", "batch"])
def caught(request):
    def run(protocol, **options):
        with pytest.raises(sim.ModelViolation) as raised:
            scenario(protocol, **options).run(request.param)
        violation = raised.value
        assert f"wave {violation.wave}, rule '{violation.rule}'" in str(violation)
        return violation.rule, violation.wave, violation.player

    return run


def asking(*waves, **attributes):
    async def referee(board):
        for group, bits in waves:
            await board.ask(group, bits=bits)

    return scripted(referee, **attributes)


def scalar(function):
    return type("Scalar", (Median,), {"speak_one": lambda self, player: function(player)})()


def playing(function):
    async def play(self, player):
        await function(player)

    return type("Playing", (Median,), {"play": play, "patience": 0.1})()


@pytest.mark.parametrize(
    ("bad", "rule"),
    [(8, "budget"), (-1, "budget"), (2**70, "budget"), (0.5, "message"), (np.inf, "message"),
     (np.nan, "silence"), (None, "silence")],
)  # fmt: skip
def test_a_message_must_be_a_number_within_the_width(caught, bad, rule):
    rows = scripted(ask_everyone, lambda players: [bad if i == 17 else 1 for i in players.ids])
    assert caught(rows) == (rule, 0, 17)
    assert caught(scalar(lambda player: bad if player.id == 17 else 1)) == (rule, 0, 17)


@pytest.mark.parametrize(
    "speak",
    [
        lambda players: None,
        lambda players: players.ids[players.x > 0.5] % 2,
        lambda players: np.ma.masked_where(players.x > 0.5, players.ids % 2),
    ],
)
def test_rows_cannot_stay_silent(caught, speak):
    assert caught(scripted(ask_everyone, speak))[0] == "silence"


@pytest.mark.parametrize(
    ("how", "rule"),
    [("long", "budget"), ("short", "budget"), ("number", "message"), ("returns", "silence"),
     ("hangs", "silence"), ("skips", "silence"), ("twice", "one turn"), ("hides", "budget")],
)  # fmt: skip
def test_an_async_player_sends_exactly_its_bits_once(caught, how, rule):
    async def play(player):
        await player.turn()
        if player.id != 17 or how == "twice":
            await player.send(bitarray("101"))
        if player.id != 17 or how == "returns":
            return
        if how == "hangs":
            await asyncio.Event().wait()
        if how == "skips":
            await player.turn()
        wrong = {"long": bitarray("1010"), "short": bitarray("1"), "number": 5, "hides": bitarray()}
        try:
            await player.send(wrong.get(how, bitarray("000")))
        except sim.ModelViolation:
            if how != "hides":
                raise
            await player.send(bitarray("000"))

    assert caught(playing(play)) == (rule, 0, 17)


def test_an_async_player_may_take_its_time():
    async def play(player):
        await player.turn()
        await asyncio.sleep(0.004 * player.id)  # twice the patience in all, but never idle so long
        await player.send(bitarray("001"))

    assert scenario(playing(play)).run().result == 1.0


def test_a_noninteractive_player_sees_neither_board_nor_public_coins(caught):
    assert caught(scripted(ask_everyone, lambda p: p.ids * len(p.board))) == ("board", 0, 0)
    assert caught(scalar(lambda p: len(p.board)), scheduler="public-coins")[0] == "board"
    public = scripted(ask_everyone, lambda p: p.public.integers("a", 2, p.ids))
    assert caught(public) == ("public coins", 0, 0)
    assert len(scenario(public, scheduler=sim.NonInteractive(public_coins=True)).run().result) == 50
    smuggled = scripted(lambda board: board.ask(board.everyone, note=board.public.words("a")))
    assert caught(smuggled) == ("public coins", 0, None)


def test_schedulers_refuse_what_their_model_forbids(caught):
    two = asking(([0], 1), ([1], 1))
    assert caught(two) == ("scheduler", 1, 1)
    assert caught(asking(([0], 1), ([1], 1), ([2], 1)), scheduler="rounds:2") == ("scheduler", 2, 2)
    assert caught(asking(([0, 1], 1)), scheduler="sequential") == ("scheduler", 0, 0)
    assert caught(asking(([0], 1), ([2], 1)), scheduler="sequential") == ("scheduler", 1, 2)
    fold = scripted(lambda board: board.fold(range(1, 9), 0, max))
    assert caught(fold, scheduler="sequential") == ("scheduler", 0, 1)
    assert caught(fold, scheduler="rounds:3") == ("scheduler", 3, 4)


def test_only_the_blackboard_gives_second_turns_and_only_within_the_budget(caught):
    twice = asking((range(5), 1), (range(4, 9), 2))
    assert caught(twice, scheduler=sim.Rounds(2)) == ("one turn", 1, 4)
    assert len(scenario(twice, scheduler=sim.Blackboard()).run().transcript) == 10
    thrice = asking(([1, 2, 7], 2), ([7], 1), ([3, 7, 8], 1))
    assert caught(thrice, scheduler=sim.Blackboard()) == ("budget", 2, 7)
    assert caught(asking(([5], 4))) == ("budget", 0, 5)
    fold = scripted(lambda board: board.fold([4, 2, 4], 0, max, bits=2))
    assert caught(fold, scheduler=sim.Blackboard()) == ("budget", 2, 4)


@pytest.mark.parametrize(("group", "player"), [([3, 50], 50), ([-1], -1), ([4, 3, 4], 4)])
def test_speakers_exist_and_are_named_once(caught, group, player):
    assert caught(asking((group, 1))) == ("speakers", 0, player)


@pytest.mark.parametrize(
    "speak",
    [
        lambda p: p.x > p.x.mean(),
        lambda p: p.x < np.median(p.x),
        lambda p: np.roll(p.x, 1) > 0.5,
        lambda p: p.x.argsort().argsort() % 8,
        lambda p: np.arange(len(p)) % 8,
        lambda p: (p.x - p.x.mean()) / p.x.std() > 1,
        lambda p: np.full(len(p), int(p.x.max() * 7.99)),
        lambda p: np.random.default_rng().integers(8, size=len(p)),
    ],
)
def test_a_row_cannot_read_its_neighbours(caught, speak):
    assert caught(scripted(ask_everyone, speak))[0] == "own row"


def test_a_scalar_player_cannot_remember_the_one_before(caught):
    class Gossip(Median):
        previous = 0.0

        def speak_one(self, player):
            message, self.previous = int(8 * self.previous), player.x
            return message

    class FoldedGossip(Gossip):
        async def referee(self, board):
            await board.fold(board.everyone, 0, max)

    assert caught(Gossip())[0] == "own row"
    assert caught(FoldedGossip(), scheduler="sequential")[0] == "own row"


@pytest.mark.parametrize("where", ["board", "count"])
def test_the_referee_cannot_ask_after_a_private_coin(caught, where):
    async def referee(board):
        if where == "count":
            await board.tally([0], lambda replies: replies.private.integers("a", 2, replies.ids))
        else:
            await board.ask([0])
            board.private.uniform("a")
        await board.ask([1])

    assert caught(scripted(referee), scheduler=sim.Rounds(2)) == ("private coins", 1, 1)


def test_the_referee_cannot_catch_a_players_failure_or_ask_in_parallel(caught):
    async def forgiving(board):
        try:
            await board.ask(board.everyone)
        except sim.ModelViolation:
            return "some sample is large"

    assert caught(scripted(forgiving, lambda p: 9 * (p.x > 0.5)))[0] == "budget"
    parallel = scripted(lambda board: asyncio.wait_for(asyncio.gather(board.ask([0])), 5))
    assert caught(parallel)[0] == "one referee"


def test_self_and_the_note_are_no_side_channels():
    class Stash(sim.Protocol):
        seen = None

        def speak(self, players):
            self.seen = players.x
            return players.x > 0.5

        async def referee(self, board):
            await board.ask(board.everyone)
            return self.seen

    assert scenario(Stash()).run().result is None
    for note in (np.zeros(1), [0], {0: 0}):
        protocol = scripted(
            lambda board, note=note: board.ask([0], note=note), lambda p: p.note.__setitem__(0, 1)
        )
        with pytest.raises(sim.PlayerError):
            scenario(protocol).run()


def test_nothing_that_the_referee_holds_leads_to_the_source_or_seed():
    seed = 918273645

    async def referee(board):
        found, frontier = {}, [board, await board.ask(board.everyone)]
        while frontier:
            item = frontier.pop()
            if id(item) not in found and not isinstance(item, type):
                found[id(item)] = item
                frontier += gc.get_referents(item)
        return list(found.values())

    held = scenario(scripted(referee), seed=seed).run().result
    assert len(held) > 10
    assert not any(isinstance(item, sim.Source) or item is seed for item in held)


def test_a_users_scheduler_is_consulted_on_every_wave(caught):
    class NoSevens(sim.Blackboard):
        def refusal(self, wave):
            return "seven is asleep" if 7 in wave.speakers else None

    assert caught(Median(), scheduler=NoSevens()) == ("scheduler", 7, 7)
    fold = scripted(lambda board: board.fold(board.everyone, 0, max))
    assert caught(fold, scheduler=NoSevens()) == ("scheduler", 7, 7)


GROUPS = st.one_of(
    st.builds(lambda a, n: range(a, min(a + n, 30)), st.integers(0, 29), st.integers(1, 30)),
    st.sets(st.integers(0, 29), min_size=1).map(lambda ids: np.array(sorted(ids))),
)


@given(st.lists(st.tuples(GROUPS, st.integers(1, 3)), max_size=25), st.sampled_from([30, 10**15]))
def test_the_ledger_agrees_with_a_plain_list(charges, players):
    ledger, spent = Ledger(players), [0] * 30
    for ids, bits in charges:
        over = [(int(i), spent[i]) for i in ids if spent[i] + bits > 12]
        assert ledger.charge(ids, bits, 12 - bits) == (over[0] if over else None)
        if over:
            return
        for i in ids:
            spent[i] += bits


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("summary", [np.mean, np.median, np.max, lambda x: x[0]])
def test_rows_cannot_all_send_one_summary_of_their_chunk(caught, summary, seed):
    protocol = scripted(ask_everyone, lambda p: np.full(len(p), summary(p.x) > 0.1))
    assert caught(protocol, seed=seed, players=200)[0] == "own row"


@pytest.mark.parametrize("style", ["speak", "speak_one", "play"])
@pytest.mark.parametrize("engine", ["tasks", "batch"])
def test_containers_on_self_carry_nothing_to_the_referee(style, engine):
    class Hoard(sim.Protocol):
        def __init__(self):
            self.seen, self.by_kind, self.total = [], {"all": []}, np.zeros(1)

        def keep(self, x):
            self.seen.append(x)
            self.by_kind["all"].append(x)
            self.total += np.sum(x)
            return x > 0.5

        async def referee(self, board):
            for group in board.groups():
                await board.ask(group)
            return self.seen, self.by_kind, self.total.tolist()

    async def play(self, player):
        await player.turn()
        await player.send(bitarray([self.keep(player.x)]))

    player = play if style == "play" else lambda self, player: self.keep(player.x)
    protocol = type("Hoarder", (Hoard,), {style: player})()
    run = scenario(protocol, players=100, bits=1, scheduler="sequential").run(engine)
    assert run.result == ([], {"all": []}, [0.0])


@pytest.mark.parametrize("scheduler", ["noninteractive", "sequential", "blackboard"])
def test_an_async_player_cannot_use_another_random_generator(caught, scheduler):
    generator = np.random.default_rng(1)

    async def gamble(player):
        async for turn in player.turns():
            await player.send(bitarray(generator.integers(2, size=turn.bits).tolist()))

    assert caught(playing(gamble), bits=16, scheduler=scheduler)[0] == "own row"
