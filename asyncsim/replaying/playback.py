"""Runs the referee alone, and answers each of its requests from a transcript."""

import asyncio
import copy
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from asyncsim._base import checks
from asyncsim._base.blocking import run_blocking
from asyncsim._base.files import PathLike
from asyncsim._base.json_data import as_json
from asyncsim._base.text import counted
from asyncsim.errors import InputError, warn
from asyncsim.estimates import Estimate
from asyncsim.model import Protocol, Wave
from asyncsim.model.traffic import Traffic
from asyncsim.model.verdict import as_settings, verdict_of
from asyncsim.problems import Problem, problem_of
from asyncsim.problems.piles import with_piles
from asyncsim.replaying.diagnosis import MISFIT, import_refusal
from asyncsim.replaying.rebuilding import Given, notes_for, rebuilt, scheduler_of
from asyncsim.rules import OpenWave, Referee, Turns
from asyncsim.sources.notes import source_notes
from asyncsim.transcript import Transcript
from asyncsim.transcript.blocks import Sealed, split_at_blocks
from asyncsim.transcript.difference import same_ids
from asyncsim.transcript.note_codec import plainly_equal, same_note
from asyncsim.transcript.record import Progress
from asyncsim.transcript.recorder import Recorder
from asyncsim.transcript.transcript import as_transcript

_TURNS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Replay:
    """What the referee made of a transcript. The fields are as in a `Run`."""

    result: Any
    settings: dict[str, Any]
    warnings: tuple[str, ...]
    transcript: Transcript = field(repr=False)
    protocol: Protocol = field(repr=False)
    problem: Problem = field(repr=False)


def replay(
    transcript: Transcript | PathLike,
    /,
    protocol: Given = None,
    *,
    progress: Progress | None = None,
    allow_misfit: bool = False,
    **changes: Any,
) -> Replay:
    """Run the referee alone on a transcript or its file.

    A user's `protocol` must be given again, as an object or a class. `changes` sets referee-only
    options, such as `kappa=0.5`; any other is refused. The referee gets what a live one gets.
    An imported log whose counts fit no law is an `InputError`, unless you `allow_misfit`.
    """
    loaded = as_transcript(transcript)
    prepared = rebuilt(loaded.header, protocol, changes)
    replayed = replay_prepared(
        loaded, prepared, progress, checks.flag("allow_misfit", allow_misfit)
    )
    warn(replayed.warnings)
    return replayed


def replay_prepared(
    transcript: Transcript,
    protocol: Protocol,
    progress: Progress | None = None,
    allow_misfit: bool = True,
) -> Replay:
    """As `replay`, for a protocol from `rebuilt`, and without raising the warnings."""
    header, options = transcript.header, as_json(protocol.options())
    changed = [name for name in options if not same_note(options[name], header.options.get(name))]
    scheduler, recorder = scheduler_of(transcript, protocol), _NotRecording(header.setting, False)
    referee = Referee(copy.deepcopy(protocol), scheduler, header.coins, recorder)
    playback = _Playback(transcript, referee, [n for n in changed if n in header.options], progress)
    result = run_blocking(playback.run, asyncio.new_event_loop)
    verdict = verdict_of(referee.board.checks)
    notices = [*referee.board.warnings, *_cautions(transcript, playback.other_note)]
    problem = problem_of(protocol, result, header.setting.domain)
    result = problem.qualify(result, header.source)
    if header.from_devices and verdict is not None and not verdict.fits:
        if not allow_misfit:
            raise import_refusal(transcript, protocol, verdict)
        notices.append(MISFIT)
    if header.hides_clipping and isinstance(result, Estimate) and not any(result.clipped_shares):
        heard = len(transcript) - transcript.faults.lost
        result, piles = with_piles(result, referee.board, heard)
        notices += piles
    settings = options | as_json(referee.board.reports) | as_settings(verdict)
    return Replay(result, settings, tuple(notices), transcript, protocol, problem)


def as_players_had_it(
    transcript: Transcript, protocol: Protocol, waves: list[int]
) -> list[Protocol]:
    """The protocol in each of these rising waves, with what its referee had stored on it by then.

    Where the referee cannot be replayed, it is the protocol as given.
    """
    found: list[Protocol] = []

    class Watched(Referee):
        def resume(self, value: Any, how: Any = None) -> None:
            while len(found) < bisect_left(waves, self.board.waves):
                found.append(copy.deepcopy(self.protocol))
            if len(found) == len(waves):
                raise InputError("the rest of the referee's work is not needed")
            super().resume(value, how)

    header, scheduler = transcript.header, scheduler_of(transcript, protocol)
    recorder = _NotRecording(header.setting, False)
    referee = Watched(copy.deepcopy(protocol), scheduler, header.coins, recorder)
    with suppress(InputError):
        run_blocking(_Playback(transcript, referee, [], None).run, asyncio.new_event_loop)
    return found + [protocol] * (len(waves) - len(found))


def _cautions(transcript: Transcript, other_note: int | None) -> Iterator[str]:
    header = transcript.header
    yield from source_notes(header.source, header.setting.domain, header.setting.draws)
    if other_note is not None:
        yield (
            f"the referee chose another note for wave {other_note} than the players saw (another "
            "version of it, or rounding on another machine); it was given the stored one"
        )
    if header.from_devices and transcript.faults.lost:
        yield (
            f"{transcript.faults.lost:,} of {len(transcript):,} devices are missing from the log; "
            "the result holds only if being missing has nothing to do with a device's value"
        )


class _NotRecording(Recorder):
    """The bits are in a transcript already, so packing them again would only take time."""

    def add(self, traffic: Traffic | Sealed) -> None:
        pass


class _Playback:
    """Gives the referee the stored messages, for as long as it asks what was asked then."""

    def __init__(
        self,
        transcript: Transcript,
        referee: Referee,
        changed: list[str],
        progress: Progress | None,
    ) -> None:
        self._transcript, self._referee, self._changed = transcript, referee, changed
        self._notes = notes_for(transcript, referee.protocol)
        self._progress = progress
        self.other_note: int | None = None
        """The first wave for which the referee's note is not the stored one."""

    async def run(self) -> Any:
        with self._referee as referee:
            while (opened := await referee.next_wave()) is not None:
                await (self._turns(opened) if isinstance(opened, Turns) else self._wave(opened))
        if (waves := referee.board.waves) < self._transcript.waves:
            raise self._mismatch(f"stopped after {waves:,} of {self._transcript.waves:,} waves")
        return referee.result

    async def _wave(self, opened: OpenWave) -> None:
        wave, first = opened.wave, opened.first_message
        if self._stored(wave, first, opened.size) < len(wave.speakers):
            raise self._other_wave(wave)
        if self._differs(wave.number, opened.note, stored := self._notes[wave.number]):
            opened.note = stored
        for span in split_at_blocks(first, first + len(wave.speakers)):
            self._referee.receive(self._transcript.read(span.start, span.stop))
            await self._advance(span)

    async def _turns(self, turns: Turns) -> None:
        (number, speakers, bits), first = turns.wave, turns.first_message
        count = self._stored(turns.wave, first, 1)
        traffic = self._transcript.read(first, first + count)
        turns.expect(traffic)
        notes = self._notes.each(number, number + count) if count else []
        for stored, value in zip(notes, traffic.sent.tolist(), strict=True):
            note = turns.note
            if not plainly_equal(note, stored) and self._differs(turns.number, note, stored):
                turns.replace_note(stored)
            if not turns.hear(value):
                break
        else:
            if count < len(speakers):
                raise self._other_wave(Wave(number + count, speakers[count : count + 1], bits))
        await self._advance(range(first, first + turns.number - number))

    def _stored(self, wave: Wave, first: int, size: int) -> int:
        """How many of these speakers, from the first on, spoke just so in the transcript."""
        layout, seen = self._transcript.layout, 0
        stop = min(first + len(wave.speakers), layout.messages)
        for stretch, rows in layout.covering(first, stop) if first < stop else ():
            stored = stretch.ids[rows.start : rows.stop]
            alike = (stretch.size, stretch.bits) == (size, wave.bits)
            if not (alike and same_ids(stored, wave.speakers[seen : seen + len(rows)])):
                break
            seen += len(rows)
        return seen

    def _differs(self, wave: int, note: Any, stored: Any) -> bool:
        if same_note(note, stored):
            return False
        if self._changed:
            raise self._mismatch(f"posted another note for wave {wave}")
        if self.other_note is None:
            self.other_note = wave
        return True

    def _other_wave(self, wave: Wave) -> InputError:
        return self._mismatch(
            f"asked {counted(len(wave.speakers), 'player')} for {counted(wave.bits, 'bit')} from "
            f"wave {wave.number} on, which is not what the transcript holds"
        )

    def _mismatch(self, what: str) -> InputError:
        cause = "it is not the protocol that made this transcript, or it uses coins of its own"
        if self._changed:
            cause = f"changing {', '.join(self._changed)} would have changed the messages"
        return InputError(f"cannot replay: the referee {what}; {cause}")

    async def _advance(self, span: range) -> None:
        if span.stop // _TURNS_AT_ONCE > span.start // _TURNS_AT_ONCE:
            if self._progress is not None:
                self._progress(span.stop)
            await asyncio.sleep(0)  # Lets Ctrl-C in.
