import dataclasses

import pytest
from specimens import SOURCE, SPECIMENS, Cells, reloaded, run, scripted

import asyncsim as sim
from asyncsim.transcript.blocks import BLOCK_MESSAGES


@dataclasses.dataclass(frozen=True)
class Slip(Cells):
    """`Cells`, but one player gets two of its bits wrong."""

    name = "Cells"

    def speak(self, players):
        return super().speak(players) ^ (players.ids == BLOCK_MESSAGES + 7) * 0b00110


def test_the_first_differing_bit_is_found_in_a_later_block():
    a, b = (
        sim.Scenario(protocol, SOURCE, 2 * BLOCK_MESSAGES + 1, 5, 1).run("batch").transcript
        for protocol in (Cells(), Slip())
    )
    difference = a.diff(b)
    first, counts = difference.first, difference.counts
    assert (first.what, first.wave, first.player, first.bit) == ("bits", 0, BLOCK_MESSAGES + 7, 2)
    assert (counts.messages, counts.bits, difference.settings) == (1, 2, {})
    assert "wave 0, player 262151, bit 2 (message 262151, offset 1310757)" in str(difference)


@pytest.mark.parametrize("second", SPECIMENS)
@pytest.mark.parametrize("first", SPECIMENS)
def test_counts_are_those_of_a_loop(first, second):
    a, b = run(first).transcript, run(second, 70, seed=2).transcript
    pairs = list(zip(a, b, strict=False))

    def fault(message):
        return message.fate, 0 if message.delivered is None else message.delivered ^ message.sent

    bits = [(x.sent ^ y.sent).bit_count() * (x.width == y.width) for x, y in pairs]
    faults = [fault(x) != fault(y) for x, y in pairs]
    speakers = [(x.wave, x.player, x.width) != (y.wave, y.player, y.width) for x, y in pairs]
    differs = list(map(any, zip(bits, faults, speakers, strict=True)))
    difference = a.diff(b)
    assert dataclasses.astuple(difference.counts) == (
        *(len(pairs), sum(differs), sum(map(bool, bits)), sum(faults), sum(speakers), sum(bits)),
        *(len(a) - len(pairs), len(b) - len(pairs)),
    )
    assert difference.first.index == differs.index(True)
    assert difference.settings["seed"] == (1, 2)


def test_each_kind_of_first_difference():
    base = scripted([(range(4), 2, "x"), (range(4, 8), 2, "y")])
    for waves, what, index in [
        ([(range(4), 2, "x")], "length", 4),
        ([(range(4), 2, "x"), ([4, 5, 7, 8], 2, "y")], "speaker", 6),
        ([(range(8), 2, "x")], "speaker", 4),
    ]:
        first = base.diff(scripted(waves)).first
        assert (first.what, first.index) == (what, index)
    lossy = scripted([(range(4), 2, "x"), (range(4, 8), 2, "y")], faults=sim.Faults(drop=1))
    assert base.diff(lossy).first.what == "fault"
    notes = base.diff(scripted([(range(4), 2, "x"), (range(4, 8), 2, "z")]))
    assert (bool(notes), notes.same_messages, notes.note_wave) == (True, True, 1)


def test_transcripts_without_bits_compare_by_digest():
    a, b = (sim.Scenario(Cells(), SOURCE, 50, 3, seed).run(keep="digest") for seed in (1, 2))
    assert not a.transcript.diff(run("one-wave", 50).transcript)
    assert "the digests differ" in str(a.transcript.diff(b.transcript))


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_file_does_not_differ_from_its_run(name, tmp_path):
    transcript = run(name).transcript
    assert str(reloaded(transcript, tmp_path).diff(transcript)) == "the transcripts are identical"


def test_exit_status_is_that_of_diff(workplace, cli):
    def save(name, protocol, source=SOURCE):
        sim.Scenario(protocol, source, 50, 3, 1).run().transcript.save(name)

    renamed = sim.Tabulated([1, 3, 2, 2])
    renamed.name = "another name"
    save("a", Cells())
    save("renamed", Cells(), renamed)
    save("noise", Cells(noise=2))
    save("offset", Cells(offset=1))
    statuses = [cli("diff", "a", b).status for b in ("a", "renamed", "noise", "offset", "absent")]
    assert statuses == [0, 0, 1, 1, 2]
    assert "options.noise: 0.5 -> 2" in cli("diff", "a", "noise").out
    described = cli("diff", "a", "noise", "--messages-only", "--json").json
    assert described["settings"] == {"options.noise": [0.5, 2]}
    assert '"messages": 50' in cli("diff", "a", "offset", "--json").out
