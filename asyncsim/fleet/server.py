"""The server of a fleet: publish a spec, receive logs, advance."""

import copy
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from asyncsim._base import checks
from asyncsim._base.coins import Coins
from asyncsim._base.files import PathLike
from asyncsim.domain import Interval
from asyncsim.errors import InputError, warn
from asyncsim.estimates import Estimate
from asyncsim.fleet.decoding import Decoded, decode, first_spec, next_spec, refusal
from asyncsim.fleet.firmware import words_of
from asyncsim.fleet.rounds import LABEL, Receipt, Round
from asyncsim.fleet.state import State
from asyncsim.model import Protocol
from asyncsim.model.verdict import LEVEL
from asyncsim.replaying.device_ids import mix
from asyncsim.replaying.diagnosis import MISFIT
from asyncsim.replaying.log_rows import Log, LogReader


class Fleet:
    """The referee of real devices, for `likelihood`, `adaptive` or `histogram`.

    `players` is a guess at how many devices will answer in all rounds together. `domain` is the
    range, as `(low, high)` or an `Interval`. `epsilon` makes each message locally private, and
    `flip` is the link's known chance of a bit flip. Another `seed` gives other fingerprints, and
    each device another question and round. A call that raises an error leaves the fleet as it was.
    """

    def __init__(
        self,
        protocol: Protocol | str,
        players: float,
        bits: int,
        domain: Interval | tuple[float, float],
        *,
        epsilon: float | None = None,
        flip: float = 0.0,
        seed: int = 0,
    ) -> None:
        spec = first_spec(protocol, players, bits, domain, flip, epsilon, seed)
        self._state = State(secrets.randbits(64), (Round.of(spec),))
        self._decoded: Decoded | None = None

    def __repr__(self) -> str:
        spec = self._state.rounds[-1].spec.data
        stage = "done" if self.done else f"round {spec['round']} of {len(spec['plan'])}"
        return f"<Fleet: {spec['protocol']}, {stage}, {sum(self.heard):,} devices heard>"

    @property
    def done(self) -> bool:
        """Whether the last round has been closed."""
        return self._state.done

    @property
    def heard(self) -> list[int]:
        """How many devices have answered each round so far, the open one included."""
        return [len(each.answers) for each in self._state.rounds]

    def spec(self, round: int | None = None) -> dict[str, Any]:
        """As JSON data, all that a device needs in the latest round, or in an earlier `round`."""
        rounds = self._state.rounds
        number = len(rounds) if round is None else checks.whole("round", round, 1, len(rounds))
        return copy.deepcopy(rounds[number - 1].spec.data)

    def split(self, devices: Iterable[Any]) -> list[list[Any]]:
        """The ids for each round, in the shares that the specs suggest.

        A device's round depends on its id and the fleet's settings alone, so the ids may come in
        batches, on any day.
        """
        ids = list(devices) if isinstance(devices, Iterator) else devices
        first = self._state.rounds[0].spec
        words = mix(words_of(ids) ^ np.uint64(Coins.from_seed(first.key, "fleet").words("round")))
        ends = np.cumsum(first.data["plan"])
        rounds = ends.searchsorted((words % np.uint64(ends[-1])).astype(np.int64), "right")
        shares: list[list[Any]] = [[] for _ in ends]
        for device, number in zip(ids, rounds.tolist(), strict=True):
            shares[number].append(device)
        return shares

    def receive(
        self,
        *logs: Log,
        by: str | Sequence[str] = (),
        keep: str | None = None,
        encoding: str = "bits",
        player_column: str | int | None = None,
        message_column: str | int | None = None,
        fingerprint_column: str | int | None = None,
        **reading: Any,
    ) -> Receipt:
        """Add logs to the open round: each a table's path, or rows `(id, message)`.

        `by` names columns to keep for `results_by`. In rows their values follow the message, and
        a fingerprint may come last. If a device sent two different messages, nothing is added
        unless `keep` is "first" or "last". The other arguments are those of `import_log`.
        """
        *earlier, current = self._open_rounds()
        names = (by,) if isinstance(by, str) else tuple(dict.fromkeys(by))
        if keep is not None:
            checks.choice("keep", keep, ("first", "last"))
        columns, spec = (player_column, message_column, fingerprint_column), current.spec
        reader = LogReader(spec.table.bits, encoding, *columns, spec.fingerprint, names)
        rows = (reader.read(each, **reading) for log in logs for each in _listed(log))
        current, receipt = current.receiving(rows, self._state.salt, earlier, keep)
        warn(receipt.notices)
        self._state = replace(self._state, rounds=(*earlier, current))
        return receipt

    def advance(self, allow_misfit: bool = False) -> None:
        """Close the open round, and open the next, if there is one.

        Answers that fit no law are an `InputError`, unless you `allow_misfit`. The round then
        stays open, and `discard` empties it.
        """
        rounds = self._open_rounds()
        decoded = _tested(rounds, allow_misfit)
        following = next_spec(rounds[-1].spec, decoded.result)
        warn(decoded.warnings)
        if following is not None:
            rounds = (*rounds, Round.of(following))
        self._state, self._decoded = State(self._state.salt, rounds, following is None), decoded

    def discard(self) -> None:
        """Forget every answer to the open round. Its spec stays, and may be answered again."""
        *earlier, current = self._open_rounds()
        self._state = replace(self._state, rounds=(*earlier, Round.of(current.spec)))

    def reopen(self) -> None:
        """Open the last round of a fleet that is done, for logs that came late."""
        if not self.done:
            raise InputError("the fleet is not done, so its latest round is open already")
        self._state, self._decoded = replace(self._state, done=False), None

    @property
    def result(self) -> Estimate:
        """The estimate from the rounds that are closed."""
        return self.decoded().result

    def decoded(self, provisional: bool = False, allow_misfit: bool = False) -> Decoded:
        """The `result` with its `settings` and `warnings`.

        A `provisional` one takes in the open round too, and so is tested as in `advance`.
        """
        if provisional and not self.done and self.heard[-1]:
            return _tested(self._state.rounds, allow_misfit)
        self._decoded = self._decoded or decode(self._closed_rounds())
        return self._decoded

    def results_by(
        self, column: str, values: Iterable[Any] | None = None, allow_misfit: bool = False
    ) -> dict[str, Estimate]:
        """An estimate from the closed rounds for each value of a column, or for these `values`.

        The column must have been named in `receive(by=...)`. Its values are text, and devices that
        have none are under "". Each group is tested as in `advance`, since a faulty build can hide
        in the whole.
        """
        rounds = self._closed_rounds()
        if not any(LABEL + column in each.answers.columns for each in rounds):
            raise InputError(
                f"no closed round has the column {column!r}: name it when the logs are received, "
                "with --by (by= in Python)"
            )
        labels = [each.labelled(column) for each in rounds]
        known, results = sorted({value for cells in labels for value in cells.unique()}), {}
        values = [values] if isinstance(values, str) else values
        wanted = known if values is None else list(map(str, values))
        for value in wanted:
            checks.choice(column, value, known)
            pairs = zip(rounds, labels, strict=True)
            own = [
                replace(each, answers=each.answers.filter(cells == value)) for each, cells in pairs
            ]
            decoded = decode([each for each in own if len(each.answers)])
            misfit = decoded.verdict and decoded.verdict.p_value * len(wanted) <= LEVEL
            if misfit and not checks.flag("allow_misfit", allow_misfit):
                raise InputError(
                    f"{column} {value!r}: {MISFIT}. Check those devices' firmware. To see their "
                    "estimate anyway, pass --allow-misfit (allow_misfit=True in Python)"
                )
            texts = decoded.warnings if misfit else decoded.notices
            warn(f"{column} {value!r}: {text}" for text in texts)
            results[value] = decoded.result
        return results

    def save(self, path: PathLike) -> None:
        """Write the state, whole or not at all. It holds no device's id."""
        self._state.save(path)

    @classmethod
    def load(cls, path: PathLike) -> "Fleet":
        """The fleet that was saved at `path`."""
        fleet = cls.__new__(cls)
        fleet._state, fleet._decoded = State.load(path), None
        return fleet

    @classmethod
    @contextmanager
    def editing(cls, path: PathLike) -> Iterator["Fleet"]:
        """A `with` block that loads the fleet and saves it, unless there is an error.

        Another process that edits the same file waits, so neither loses the other's changes.
        """
        if not Path(path).is_file():
            raise InputError(f"cannot read {path}: there is no such file")
        with locked(path):
            yield (fleet := cls.load(path))
            fleet.save(path)

    def _open_rounds(self) -> tuple[Round, ...]:
        if self.done:
            raise InputError("the fleet is done: to add late logs, reopen it first")
        return self._state.rounds

    def _closed_rounds(self) -> tuple[Round, ...]:
        if not (closed := self._state.rounds[: None if self.done else -1]):
            raise InputError("no round is closed yet: receive its logs, and then advance")
        return closed


def locked(path: PathLike) -> Any:
    """The lock of a state's file. The system frees it when its holder ends, however it ends."""
    from filelock import FileLock

    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot open {path}: its folder does not exist")
    return FileLock(target.with_name(f".{target.name}.lock"))


def _listed(log: Log) -> Iterable[Log]:
    """A list of paths, as `sorted(folder.glob(...))` gives, is several logs."""
    paths = isinstance(log, list | tuple) and all(isinstance(p, str | os.PathLike) for p in log)
    return log if paths else [log]  # type: ignore[return-value]


def _tested(rounds: Sequence[Round], allow_misfit: bool) -> Decoded:
    if not len(rounds[-1].answers):
        cause = "no device has answered this round: receive its logs first"
        again = ". A device counts in one round only, so deal the ids out with split"
        raise InputError(cause + again * (len(rounds) > 1))
    allowed, decoded = checks.flag("allow_misfit", allow_misfit), decode(rounds)
    if decoded.verdict and decoded.misfit and not allowed:
        raise refusal(rounds, decoded.verdict)
    return decoded
