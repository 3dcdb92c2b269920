"""`asyncsim inspect`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from asyncsim._base.text import brief, printable
from asyncsim.cli import options, output, parsing, transcripts
from asyncsim.errors import InputError, warn

if TYPE_CHECKING:
    from asyncsim.model import Protocol
    from asyncsim.transcript import Messages, Transcript

_FIRST_MESSAGES = 8
_MOST_MESSAGES = 10**6
_LONGEST_NOTE = 40


def command(
    file: transcripts.File,
    selection: transcripts.Selection,
    limit: Annotated[
        int, Option(parser=parsing.count, metavar="K", help="The most messages to show.")
    ] = 1000,
    protocol: transcripts.OwnProtocol = None,
    assignments: options.Assignments = None,
    as_json: options.AsJson = False,
) -> None:
    """Sum up a transcript, or show some of its messages with their meanings."""
    from asyncsim._base import checks
    from asyncsim.replaying.meanings import meaning_label, summary_of
    from asyncsim.sources.notes import source_notes
    from asyncsim.transcript import Transcript

    checks.whole("--limit", limit, 0, _MOST_MESSAGES)
    with output.progress("reading") as update:
        transcript = Transcript.load(file)
        update(0, len(transcript))
        prepared = _protocol(transcript, protocol, parsing.assignments(assignments))
        chosen = selection.of(transcript) if selection else transcript[:_FIRST_MESSAGES]
        summary = {} if selection else summary_of(transcript, prepared, update)
        rows = _rows(transcript, chosen[:limit], prepared)
    if summary:
        source, setting = transcript.header.source, transcript.header.setting
        summary["warnings"] = source_notes(source, setting.domain, setting.draws)
        warn(summary["warnings"])
    if as_json:
        return output.print_json((summary or {"selected": len(chosen)}) | {"shown": rows})
    if summary:
        _print_summary(summary)
    _print_messages(rows, meaning_label(transcript, prepared))
    if not selection and len(transcript) > len(rows):
        print("... choose others with --player, --wave or --message")
    elif len(chosen) > len(rows):
        print(f"... {len(chosen) - len(rows):,} more: raise --limit, or use `asyncsim export`")


def _protocol(
    transcript: "Transcript", name: str | None, changes: dict[str, Any]
) -> "Protocol | None":
    """None if the bits must be shown without their meanings."""
    try:
        return transcripts.protocol_of(transcript, name, changes)
    except InputError as error:
        if name is not None or changes:
            raise
        print(f"no meanings are shown: {printable(error)}", file=sys.stderr)
        return None


def _rows(
    transcript: "Transcript", chosen: "Messages", protocol: "Protocol | None"
) -> list[dict[str, Any]]:
    from asyncsim.replaying.meanings import Explainer
    from asyncsim.transcript.display import bit_text, note_text, row_of

    meanings = [""] * len(chosen)
    if protocol is not None:
        meanings = Explainer(transcript, protocol).meanings(chosen.indices)
    rows: list[dict[str, Any]] = []
    note, text = None, ""
    for message, meaning in zip(chosen, meanings, strict=True):
        *_, bits, fault = row_of(message, transcript.header.from_devices)
        if message.note is not note:
            note, text = message.note, note_text(message.note, _LONGEST_NOTE)
        arrived = message.delivered
        rows.append(
            {key: getattr(message, key) for key in ("index", "wave", "player", "offset")}
            | {"bits": bits, "received": None if arrived is None else bit_text(arrived, len(bits))}
            | {"fault": fault, "note": text, "meaning": meaning}
        )
    return rows


def _print_messages(rows: list[dict[str, Any]], label: str) -> None:
    if not rows:
        return print("no messages")
    keys = ["index", "wave", "player", "offset", "bits"]
    keys += [key for key in ("fault", "note", "meaning") if any(row[key] for row in rows)]
    lines = [[row[key] for key in keys] for row in rows]
    if "note" in keys:  # A wave's messages share their note, so it is shown once.
        for line, row, before in zip(lines[1:], rows[1:], rows, strict=False):
            line[keys.index("note")] *= row["wave"] != before["wave"]
    names = {"index": "message", "meaning": label}
    output.print_table([names.get(key, key) for key in keys], lines, align="rrrrllll")


def _print_summary(summary: dict[str, Any]) -> None:
    from asyncsim.transcript import wording

    fields = wording.describe_run(summary, brief(summary["options"]))
    output.print_fields(fields + wording.describe_bits(summary))
    for header, *rows in (wording.wave_table(summary), wording.group_table(summary)):
        if rows:
            print()
            output.print_table(header, rows)
    print()
