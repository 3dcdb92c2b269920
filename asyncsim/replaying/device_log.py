"""A transcript from the log of real devices: (player id, bits), in any order and with gaps."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from asyncsim import limits
from asyncsim._base import checks
from asyncsim._base.arrays import Ids, Ints, ids_at
from asyncsim._base.bits import unsigned
from asyncsim._base.files import PathLike
from asyncsim.domain import Domain
from asyncsim.errors import InputError
from asyncsim.model import Protocol
from asyncsim.model.traffic import Fate, Traffic
from asyncsim.replaying.deployment import Deployment
from asyncsim.replaying.log_rows import MISSING, Log, LogReader, Rows
from asyncsim.transcript import Transcript
from asyncsim.transcript.blocks import split_at_blocks

MAX_DEVICES = 10**10


def import_log(
    log: Log,
    protocol: Protocol | type[Protocol] | str | None = None,
    *,
    players: float | None = None,
    bits: int | None = None,
    domain: Domain | tuple[float, float] | None = None,
    seed: int | None = None,
    flip: float | None = None,
    like: Transcript | PathLike | None = None,
    encoding: str = "bits",
    player_column: str | int | None = None,
    message_column: str | int | None = None,
    **reading: Any,
) -> Transcript:
    """The transcript of a table, or of (id, message) pairs. `replay` runs the referee on it.

    Say what the devices were built for: a noninteractive `protocol`, `players` (their ids run from
    0), `bits`, the `domain` or range, and the `seed` of any public coins. Or take all that from
    the transcript of a simulated run, `like`. A device with no message counts as lost. `encoding`
    is "bits", "decimal" or "hex"; `reading` goes to `asyncsim.tables.read_table`.
    """
    deployment = Deployment.of(protocol, players, bits, domain, seed, flip, like)
    setting = deployment.setting
    most = min(MAX_DEVICES, limits.MAX_KEPT_BITS // (setting.bits + 2))
    checks.whole("the number of devices", setting.players, 1, most)
    with deployment.opened() as (referee, opened):
        _, speakers, width = opened.wave
        rows = LogReader(width, encoding, player_column, message_column).read(log, **reading)
        name = Path(log).name if isinstance(log, str | os.PathLike) else "log"
        positions, values = _in_order(rows, speakers, setting.players)
        if not len(values):
            raise InputError(f"{name} holds no message")
        for span in split_at_blocks(0, len(speakers)):
            here = slice(*positions.searchsorted([span.start, span.stop]))
            sent = np.zeros(len(span), unsigned(width))
            fates = np.full(len(span), Fate.LOST, np.uint8)
            sent[positions[here] - span.start] = values[here]
            fates[positions[here] - span.start] = Fate.DELIVERED
            referee.receive(Traffic(sent, fates))
    source = {
        "name": name,
        "kind": "log",
        "rows": len(rows.ids),
        "empty_rows": len(rows.ids) - len(values),
        "other_lines": rows.passed_over,
    }
    return referee.recorder.finish(deployment.header(source))


def _in_order(rows: Rows, speakers: Ids, players: int) -> tuple[Ints, Ints]:
    """Where each message stands in the wave, rising, and its value."""
    ids = rows.ids
    if isinstance(speakers, range):
        positions = (ids - speakers.start) // speakers.step
    else:
        positions = speakers.searchsorted(ids)
    positions = positions.clip(0, len(speakers) - 1)
    if (strangers := ids_at(speakers, positions) != ids).any():
        row = int(strangers.argmax())
        cause = f"there is no player {ids[row]}: ids run from 0 to {players - 1}"
        cause += "; do these count from 1?" * bool(ids.min() > 0 and ids.max() == players)
        if 0 <= ids[row] < players:
            cause = f"the referee does not ask player {ids[row]} to speak"
        raise InputError(f"{rows.where(row)}: {cause}")
    order = np.argsort(positions)
    rising = positions[order]
    if (rising[1:] == rising[:-1]).any():
        order = np.argsort(positions, kind="stable")
        row = int(order[1:][np.diff(positions[order]) == 0].min())
        earlier = rows.where(int((ids == ids[row]).argmax())).rpartition(", ")[2]
        raise InputError(f"{rows.where(row)}: duplicate of player {ids[row]}, first in {earlier}")
    del positions
    values = rows.values[order]
    del order
    return (rising, values) if (sent := values != MISSING).all() else (rising[sent], values[sent])
