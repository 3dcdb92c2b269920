"""From a protocol to its specs, and from stored specs and their answers to an estimate.

A round's answers are laid out as a simulated wave, and the protocol's own referee hears them. Only
its choice of questions is replaced, by the stored ones. So a decoding depends neither on today's
tables nor on an earlier fit giving the same questions again.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from asyncsim import protocols
from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats
from asyncsim._base.coins import RunCoins
from asyncsim._base.json_data import as_json
from asyncsim.domain import Interval
from asyncsim.errors import InputError
from asyncsim.estimates import Estimate
from asyncsim.fleet.rounds import Round
from asyncsim.fleet.spec import CELLS, HASH, STRIPES, QuestionTable, Spec
from asyncsim.model import Board, Channel, Protocol, RandomisedResponse, Setting
from asyncsim.model.schedulers import Rounds
from asyncsim.model.traffic import Traffic
from asyncsim.model.verdict import LEVEL, Check, Verdict, as_settings, verdict_of
from asyncsim.problems.piles import with_piles
from asyncsim.protocols.density.histogram import Histogram
from asyncsim.protocols.density.likelihood import Adaptive, Likelihood
from asyncsim.protocols.density.likelihood.questions import EDGE_UNIT, Paintings, Questions, Stripes
from asyncsim.protocols.density.likelihood.threads import one_thread
from asyncsim.protocols.distrsim import DirectCounts
from asyncsim.protocols.flipped_counts import through
from asyncsim.protocols.private_counts import Code, PrivateCounts
from asyncsim.replaying import diagnosis
from asyncsim.replaying.deployment import Deployment, agreed

_DEPLOYABLE = Likelihood, Adaptive, Histogram
_STRAYS = 1e-3
"""So small a share of answers to other questions is no reason to refuse a log."""


def first_spec(
    protocol: Protocol | str,
    players: float,
    bits: int,
    domain: Interval | tuple[float, float],
    flip: float,
    epsilon: float | None,
    seed: int,
) -> Spec:
    """The spec of the first round, from the arguments of `Fleet`."""
    kind = protocols.protocol_class(protocol) if isinstance(protocol, str) else type(protocol)
    if issubclass(kind, Protocol) and kind not in _DEPLOYABLE:
        raise InputError(
            f"{kind.name} cannot run a fleet, which needs a built-in that counts answers by "
            "question: likelihood, adaptive or histogram. For devices that are numbered from 0, "
            "import reads the log of any noninteractive protocol"
        )
    if not isinstance(domain, Interval | tuple | list):
        raise InputError("a fleet needs its values' range: --range LO HI, or domain=(low, high)")
    prepared: Any
    prepared, setting = agreed(protocol, players, bits, domain, flip, epsilon)
    if cause := prepared.refusal(setting):
        raise InputError(f"{prepared.name} cannot run here: {cause}")
    if isinstance(prepared, Histogram):
        plan, table = [setting.players], _bins_table(prepared, setting)
    else:
        plan = list(map(len, prepared.groups(setting)))
        table = _table(prepared.questions(setting), setting, prepared.randomiser(setting))
    about = {"protocol": prepared.name, "options": as_json(prepared.options())}
    about |= {"setting": setting.to_json(), "seed": checks.whole("seed", seed, 0, 2**53)}
    return Spec.of(about | {"round": 1, "plan": plan, "suggested_devices": plan[0]}, table)


def next_spec(spec: Spec, estimate: Any) -> Spec | None:
    """The spec that follows `spec`, given the estimate so far; None after the last."""
    about, done = spec.data, spec.data["round"]
    if done == len(about["plan"]):
        return None
    players, posterior = about["plan"][done], estimate.posterior
    with one_thread():
        asked = Adaptive(**about["options"]).follow_up(posterior, spec.setting, players)
    table = _table(asked or posterior.waves[0].questions, spec.setting, spec.table.randomiser)
    return Spec.of(about | {"round": done + 1, "suggested_devices": players}, table)


def _table(asked: Questions, setting: Setting, noise: RandomisedResponse | None) -> QuestionTable:
    colours, edges, paint = asked.colours.tolist(), [], []
    if isinstance(asked, Stripes):
        numbers = np.rint(2048 * np.column_stack([asked.stripes, asked.shift])).astype(np.int64)
        rows = [[STRIPES, colours[q], *pair] for q, pair in enumerate(numbers.tolist())]
    else:
        assert isinstance(asked, Paintings)
        edges, paint = _whole(asked.edges), asked.paint.ravel().tolist()
        cells = asked.paint.shape[1]
        rows = [[CELLS, colours[q], 0, cells, q * cells] for q in range(asked.placed)]
    rows += [[HASH, colours[q], q] for q in range(len(rows), len(colours))]
    bits = noise.bits if noise else setting.bits
    return QuestionTable(bits, asked.rota.tolist(), rows, edges, paint, noise).with_controls()


def _questions(table: QuestionTable) -> Questions:
    """The inverse of `_table`."""
    rota, colours = np.array(table.rota), np.array([row[1] for row in table.questions])
    if table.paint:
        paint = np.array(table.paint).reshape(-1, len(table.edges) + 1)
        return Paintings(rota, colours, _edges(table), paint)
    placed = [row[2:] for row in table.questions if row[0] == STRIPES]
    return Stripes(rota, colours, *np.array(placed).T / 2048)


def _bins_table(protocol: Histogram, setting: Setting) -> QuestionTable:
    carrier = protocol.carrier(setting)
    bins, width, bits, noise = carrier.symbols, carrier.width, setting.bits, None
    if isinstance(carrier, PrivateCounts):
        noise, lanes, bits = carrier.randomiser, carrier.lanes, carrier.randomiser.bits
        paint = np.add.outer(carrier.doubled.astype(int) * lanes, range(lanes)).ravel().tolist()
        rows = [[CELLS, noise.inputs, 0, bins, at * lanes] for at in carrier.starts.tolist()]
    else:
        paint = list(range(width) if carrier.fits else range(1, width + 1))
        rows = [[CELLS, paint[-1] + 1, first, width, 0] for first in range(0, bins, width)]
    edges = protocol.edges(bins, setting.interval)
    inner = _whole(np.arange(bins + 1) / bins if edges is None else edges)
    return QuestionTable(bits, list(range(len(rows))), rows, inner, paint, noise).with_controls()


def _carrier(table: QuestionTable, setting: Setting) -> DirectCounts:
    """The inverse of `_bins_table`."""
    noise, bins, everyone = table.randomiser, len(table.edges) + 1, range(setting.players)
    if noise is None:
        return through(DirectCounts(bins, setting.bits, everyone), setting.channel)
    lanes = len(table.paint) // (2 * len(table.questions))
    length = sum(row[-1] == q * lanes for q, row in enumerate(table.questions))
    colourings = np.reshape(table.paint[::lanes], (-1, 2, length))[:, 0] // lanes
    code = Code(noise, lanes, colourings)
    return PrivateCounts(bins, setting.bits, everyone, 1, noise.epsilon, setting.flip, code)


def _whole(edges: Floats) -> list[int]:
    """Rounded as values are, so that a value on an edge lies in the cell that starts there."""
    return [min(round(edge / EDGE_UNIT), 2**32 - 1) for edge in edges[1:-1].tolist()]


def _edges(table: QuestionTable) -> Floats:
    return np.asarray(np.r_[0, table.edges, 2**32] * EDGE_UNIT, float)


@dataclass(frozen=True)
class _Stored(Protocol):
    """A built-in's `decode`, given all that the specs stored. Its players are the devices."""

    decode: Callable[[Board], Awaitable[Estimate]]

    async def referee(self, board: Board) -> Estimate:
        return await self.decode(board)


async def _decode_bins(protocol: Histogram, table: QuestionTable, board: Board) -> Estimate:
    found = await protocol.decode(board, _carrier(table, board.setting))
    if not protocol.log or found.domain.log or protocol.smooth:
        return found
    return Estimate(found.masses, found.domain, _edges(table))  # as the devices rounded them


def _deployment(rounds: Sequence[Round]) -> tuple[Deployment, list[Traffic]]:
    """A referee that asks these rounds' questions of just so many players, and their messages."""
    waves, groups, end = [each.traffic() for each in rounds], [], 0
    tables = [each.spec.table.without_controls() for each in rounds]
    for table, wave in zip(tables, waves, strict=True):
        start = end + -end % len(table.rota)  # A player's turn is its id modulo that.
        groups.append(range(start, end := start + len(wave)))
    spec, options = rounds[0].spec, rounds[0].spec.data["options"]
    setting = replace(spec.setting, players=end)
    if spec.data["protocol"] == Histogram.name:
        protocol = _Stored(partial(_decode_bins, Histogram(**options), tables[0]))
    else:
        # The fit knows a round that repeats the opening by its being the same object.
        opening, noise = _questions(tables[0]), spec.table.randomiser
        asked = [(table.rota, table.questions) for table in tables]
        stored = [
            opening if same == asked[0] else _questions(table)
            for same, table in zip(asked, tables, strict=True)
        ]
        decode = Adaptive(**options).decode
        protocol = _Stored(partial(decode, groups=groups, noise=noise, stored=stored))
    return Deployment(protocol, setting, Rounds(len(rounds)), 0, RunCoins.from_seed(0)), waves


@dataclass(frozen=True)
class Decoded:
    """What the referee made of some rounds. The test of fit is run when somebody looks."""

    result: Estimate
    figures: dict[str, Any]
    notices: tuple[str, ...]
    tests: Sequence[Check]

    @cached_property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.tests)

    @property
    def misfit(self) -> bool:
        return self.verdict is not None and not self.verdict.fits

    @property
    def settings(self) -> dict[str, Any]:
        return self.figures | as_settings(self.verdict)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.notices, *[diagnosis.MISFIT] * self.misfit)


def decode(rounds: Sequence[Round]) -> Decoded:
    """The estimate from these rounds together."""
    deployment, waves = _deployment(rounds)
    referee = deployment.hear(waves)
    result, board = referee.result, referee.board
    heard = sum(len(each.answers) for each in rounds)
    result, piles = with_piles(result, board, heard)
    figures = rounds[0].spec.data["options"] | as_json(board.reports)
    # The referee takes the gaps in the rota for players too.
    notices = [
        text.replace(f"players: {board.players:,}", f"players: {heard:,}")
        for text in board.warnings
    ]
    tests = [partial(_controls_p, each.spec, each.controls()) for each in rounds]
    return Decoded(result, figures, (*notices, *piles), (*tests, *board.checks))


def _controls_p(spec: Spec, messages: Array) -> float | None:
    """A p-value for the number of wrong answers to controls. Too few show that noise is missing."""
    from scipy.special import bdtr

    if not (count := len(messages)):
        return None
    noise, flip = spec.table.randomiser, spec.setting.flip
    most, least = 1.0, (1 - flip) ** spec.table.bits
    if noise is not None:
        said = np.arange(noise.inputs) == 1
        most, least = (Channel(rate, noise).apply(said)[1] for rate in (0, flip))
    right = int((messages == 1).sum())
    tails = bdtr(right, count, least * (1 - _STRAYS)), bdtr(count - right, count, 1 - most)
    return min(1.0, 2 * float(min(tails)))


def refusal(rounds: Sequence[Round], verdict: Verdict) -> InputError:
    """The error for rounds whose last made the test of fit fail."""
    return diagnosis.refusal(
        _guesses(rounds),
        verdict,
        "firmware built from another spec, late answers to an earlier one, ids that the log writes "
        "otherwise than the device does, and noise or flipped bits other than those declared. The "
        "round is still open, and you can discard it",
    )


def _guesses(rounds: Sequence[Round]) -> Iterator[str]:
    alone, (wave,) = _deployment(rounds[-1:])
    spec, controls = rounds[-1].spec, Traffic(rounds[-1].controls(), None)

    def fits(wave: Traffic, controls: Traffic) -> bool:
        p = _controls_p(spec, controls.sent)
        return (p is None or p > LEVEL) and diagnosis.fits(alone, wave)

    if len(rounds) > 1 and fits(wave, controls):
        yield "the earlier rounds were left out, so the values have changed or the devices differ"
    guesses = (diagnosis.garblings(each, spec.table.bits) for each in (wave, controls))
    for (cause, mended), (_, mended_controls) in zip(*guesses, strict=True):
        if fits(mended, mended_controls):
            yield cause
