"""Files that a release wrote must open in every later one. Never regenerate them."""

from pathlib import Path

import pytest

import asyncsim as sim

STORED = sorted(Path(__file__).parent.glob("format-*/*.asim"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_transcript_opens_whole(path):
    transcript = sim.Transcript.load(path)
    digest, messages, waves, sent, delivered = path.with_suffix(".txt").read_text().split()
    assert (transcript.digest(), len(transcript)) == (digest, int(messages))
    assert len([transcript.note(wave) for wave in range(transcript.waves)]) == int(waves)
    assert sum(message.sent for message in transcript) == int(sent)
    assert sum(message.delivered or 0 for message in transcript) == int(delivered)
