"""The ways in which people write a protocol, and their usual slips."""

import numpy as np
import pytest
from bitarray import bitarray
from bitarray.util import int2ba
from example_protocols import Median, ask_everyone, scenario, scripted

import asyncsim as sim


def test_a_plain_class_sets_its_scheduler_and_keeps_its_arguments_private(tmp_path):
    class Plain(Median):
        def __init__(self, rounds=1, scale=1):
            self.scheduler, self.rounds, self._scale = sim.Rounds(rounds), rounds, scale

        async def referee(self, board):
            return self._scale * await super().referee(board)

    run = scenario(Plain(rounds=4, scale=60), bits=1).run()
    assert (run.transcript.waves, run.settings) == (4, {"rounds": 4, "scale": 60})
    run.transcript.save(tmp_path / "run.asim")
    assert sim.replay(tmp_path / "run.asim", protocol=Plain).result == run.result


@pytest.mark.parametrize("style", ["speak", "speak_one", "play"])
def test_async_in_the_wrong_place_is_refused_at_once(style):
    async def asynchronous(self, player):
        return 0

    player = (lambda self, player: 0) if style == "play" else asynchronous
    with pytest.raises(sim.InputError, match=f"`{style}` must be"):
        scenario(type("Slip", (Median,), {style: player})())


def test_a_scalar_player_may_pack_its_own_bits_but_a_vectorised_one_may_not():
    def packing(width):
        def speak_one(self, player):
            return int2ba(int(player.x > player.note), width)

        return scenario(type("Packing", (Median,), {"speak_one": speak_one})())

    assert packing(3).run().transcript.digest() == scenario(Median()).run().transcript.digest()
    with pytest.raises(sim.ModelViolation, match="exactly 3"):
        packing(2).run()
    with pytest.raises(sim.ModelViolation, match="one bitarray"):
        scenario(scripted(ask_everyone, lambda p: bitarray(len(p))), players=1).run()


@pytest.mark.parametrize("rows", [[-1, 0], np.array([10], np.uint8), [], np.arange(20) % 3 == 0])
def test_a_subset_of_players_keeps_ids_and_samples_together(rows):
    def speak(players):
        subset = players[rows]
        assert subset.ids.tolist() == players.ids[rows].tolist()
        assert [player.x for player in subset] == players.x[rows].tolist()
        return players.x > 0.5

    protocol = scripted(lambda board: board.ask(range(250, 270)), speak)
    assert len(scenario(protocol, players=300).run(check=False).result) == 20


def test_tally_and_fold_need_their_functions():
    for referee in (lambda b: b.tally([0], None), lambda b: b.fold([0], max, 0)):
        with pytest.raises(sim.InputError, match="needs a function"):
            scenario(scripted(referee)).run()


def test_numpy_flags_and_sets_of_ids(tmp_path):
    protocol = scripted(lambda board: board.ask({9, 2, 33}))
    run = scenario(protocol, scheduler=sim.NonInteractive(np.True_)).run()
    run.transcript.save(tmp_path / "run.asim")
    assert run.result.ids.tolist() == [2, 9, 33]


def _some_group(random):
    start, size = int(random.integers(12, 20)), int(random.choice([0, 1, 1, 2, 4]))
    step = int(random.choice([1, 1, 3, -1, -2]))
    ids = range(start, start + size * step, step)
    return [ids, list(ids), np.array(ids, int), random.permutation(30)[:size]][random.integers(4)]


@pytest.mark.parametrize("seed", range(25))
def test_any_mix_of_groups_is_one_transcript_that_can_be_saved_and_replayed(seed, tmp_path):
    """A fold is the same as one ask a player, however its ids are given."""
    random = np.random.default_rng(seed)
    steps = [(random.integers(2), _some_group(random), random.integers(1, 3)) for _ in range(8)]

    def protocol(folds):
        async def referee(board):
            total = 0
            for in_turn, group, bits in steps:
                if in_turn and folds:
                    total = await board.fold(group, total, lambda note, sent: note + sent, bits)
                    continue
                for speakers in group if in_turn else [group]:
                    total += int((await board.ask(speakers, total, bits)).values.sum())
            return total

        return scripted(referee, lambda p: (p.ids + p.note + (p.x > 0.5)) % 2**p.bits)

    options = {"bits": 16, "scheduler": "blackboard", "faults": sim.Faults(drop=0.2, flip=0.1)}
    folded = scenario(protocol(True), **options).run(sim.Tasks(shuffle=seed))
    asked = scenario(protocol(False), **options).run("batch")
    assert (folded.result, folded.transcript.digest()) == (asked.result, asked.transcript.digest())
    folded.transcript.save(tmp_path / "run.asim")
    assert sim.replay(tmp_path / "run.asim", protocol=protocol(True)).result == asked.result
