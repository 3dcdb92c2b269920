"""A scenario joins a protocol to a source, a model and a seed; running it gives a `Run`."""

import copy
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

from asyncsim import limits
from asyncsim._base import checks
from asyncsim._base.arrays import Array, Ints
from asyncsim._base.blocking import run_blocking
from asyncsim._base.coins import RunCoins
from asyncsim._base.json_data import as_json
from asyncsim._base.log import run_logger
from asyncsim._base.text import shown
from asyncsim.engines import Engine, choose_engine
from asyncsim.errors import InputError, warn
from asyncsim.model import Protocol, Randomiser, Scheduler, Setting
from asyncsim.model.faults import Faults
from asyncsim.model.protocol import check_shape, in_form, style_of
from asyncsim.model.schedulers import NonInteractive, scheduler_named
from asyncsim.model.traffic import FaultCounts
from asyncsim.model.verdict import Check, as_settings, verdict_of
from asyncsim.problems import Metric, Problem, problem_of
from asyncsim.problems.metrics import as_metric
from asyncsim.rules import Referee
from asyncsim.rules.blind import BlindReferee
from asyncsim.rules.draws import SeededDraws
from asyncsim.source_names import source_named
from asyncsim.sources import BoundedSource, Source, as_source
from asyncsim.transcript import Header, Transcript
from asyncsim.transcript.layout import Layout
from asyncsim.transcript.record import Progress
from asyncsim.transcript.recorder import Recorder

Keep = Literal["bits", "digest"]


@dataclass(frozen=True)
class Run:
    """The outcome of one run."""

    result: Any
    """What the referee returned."""
    transcript: Transcript
    engine: str
    """The name of the engine that ran it."""
    figures: dict[str, Any]
    """`settings` without the test of the counts, which takes time."""
    warnings: tuple[str, ...]
    """Why the result, though valid, may be poor."""
    scenario: "Scenario" = field(repr=False)
    problem: Problem = field(repr=False)
    """What was estimated."""
    feedback_bits: int | None = None
    """The size of the largest note after the first wave's, if the run was asked to measure it."""
    checks: Sequence[Check] = field(default=(), repr=False, compare=False)
    randomisers: Sequence[tuple[int, Randomiser | None]] = field(default=(), repr=False)
    """Each change of randomiser, with the number of its wave."""

    @cached_property
    def liars(self) -> Ints:
        """The ids of the corrupt players."""
        scenario = self.scenario
        return scenario.faults.liars(RunCoins.from_seed(self.seed).liars, range(scenario.players))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The options with each automatic value chosen, and what the referee reported or tested."""
        return self.figures | as_settings(verdict_of(self.checks))

    @cached_property
    def truth(self) -> Any:
        """What the result is compared with: for most problems, the source."""
        return self.problem.truth(self.scenario.source, self.scenario.held())

    @cached_property
    def losses(self) -> dict[str, float]:
        """The problem's losses by name, the default first."""
        names = self.problem.metrics(self.scenario.source)
        scores = self.score([as_metric(name, known=names) for name in names])
        return {name: loss for name, loss in zip(names, scores, strict=True) if loss is not None}

    def score(self, metrics: Sequence[Metric]) -> list[float | None]:
        """The result's loss in each metric; None where the problem does not define it."""
        return self.problem.score(metrics, self.result, self.scenario.source, self.truth)

    @property
    def seed(self) -> int:
        """The scenario's seed: the one drawn, if none was given."""
        return self.scenario.seed

    @property
    def faults(self) -> FaultCounts:
        """How many messages were lost, late and flipped."""
        return self.transcript.faults


@dataclass(frozen=True, init=False)
class Scenario:
    """`players` players, with `samples` samples each from `source`, who may send `bits` bits each.

    The same scenario gives the same transcript on every engine. Without a `seed` one is drawn, and
    kept in `seed`. The scheduler defaults to the weakest that the protocol needs. With `epsilon`,
    the rules also hold each player to that much local privacy.
    """

    protocol: Protocol
    source: Source
    players: int
    bits: int
    seed: int
    _: KW_ONLY
    scheduler: Scheduler | None
    faults: Faults
    epsilon: float | None
    samples: int

    def __init__(
        self,
        protocol: Protocol,
        source: Any,
        players: float,
        bits: int,
        seed: int | None = None,
        *,
        scheduler: Scheduler | str | None = None,
        faults: Faults | None = None,
        epsilon: float | None = None,
        samples: int = 1,
    ) -> None:
        _check_instance("protocol", protocol, Protocol, 'sim.protocol("histogram")')
        style_of(protocol)
        scheduler = scheduler_named(scheduler) if isinstance(scheduler, str) else scheduler
        for given in (scheduler, protocol.scheduler):
            _check_instance("scheduler", given, Scheduler | None, "sim.Sequential()")
        _check_instance("faults", faults, Faults | None, "sim.Faults(drop=0.1)")
        players = checks.whole("players", players, 1, limits.MAX_PLAYERS)
        bits = checks.whole("bits", bits, 1, limits.MAX_BITS)
        named = isinstance(source, str)
        # A private transcript holds hashes of the seed, so that must be too long to search for.
        drawn = secrets.randbits(48 if epsilon is None else 128)
        vars(self).update(
            protocol=protocol,
            source=source_named(source, players, bits) if named else as_source(source),
            players=players,
            bits=bits,
            seed=drawn if seed is None else checks.whole("seed", seed, 0),
            scheduler=scheduler,
            faults=faults or Faults(),
            epsilon=epsilon,
            samples=checks.whole("samples", samples, 1),
        )
        vars(self)["epsilon"], described = self.setting.epsilon, self.source.describe()
        if epsilon is not None and described.get("kind") == "data" and described["own_range"]:
            raise InputError(
                "a private run cannot take its range from the data, as that would publish the "
                "smallest and the largest value: declare one (range= or --range)"
            )

    @cached_property
    def setting(self) -> Setting:
        """What the referee and the players know in advance."""
        bits = limits.UNLIMITED_BITS if self.protocol.unlimited else self.bits
        return Setting(
            self.players, bits, self.source.domain, self.faults.flip, self.epsilon, self.samples
        )

    def draws(self) -> SeededDraws:
        """The samples, coins and faults that the seed gives."""
        return SeededDraws(self.source, self.faults, self.seed, self.samples)

    def held(self, batch: int = 2**16) -> Iterator[Array]:
        """What every player holds, as `players.x` has it: by id, up to `batch` rows at a time."""
        draws, ids, batch = self.draws(), range(self.players), self.setting.rows(batch)
        yield from (draws.samples(ids[first : first + batch]) for first in ids[::batch])

    def run(
        self,
        engine: Engine | str | None = None,
        *,
        keep: Keep = "bits",
        check: bool = True,
        progress: Progress | None = None,
        measure_feedback: bool = False,
    ) -> Run:
        """Run to the end, from a script or from inside a running loop such as a notebook's.

        `engine` is "tasks", "batch", "dask" or an `Engine`; by default `tasks` up to a million
        players and `batch` above. `keep="digest"` holds no bits, so memory does not grow with n.
        `check=False` skips re-running a few players alone. `progress` is told the number of
        messages so far. `measure_feedback` sets `Run.feedback_bits`. Ctrl-C leaves no task behind.
        """
        chosen = choose_engine(engine, self.players)
        play = partial(self._play, chosen, keep, check, progress, measure_feedback)
        run = run_blocking(play, chosen.new_loop)
        warn(run.warnings)
        return run

    async def arun(
        self,
        engine: Engine | str | None = None,
        *,
        keep: Keep = "bits",
        check: bool = True,
        progress: Progress | None = None,
        measure_feedback: bool = False,
    ) -> Run:
        """As `run`, on the caller's loop. Cancelling it ends every player's task first."""
        chosen = choose_engine(engine, self.players)
        run = await self._play(chosen, keep, check, progress, measure_feedback)
        warn(run.warnings)
        return run

    def prepared(self) -> Protocol:
        """A copy of the protocol with its automatic options chosen, as a run would use it.

        It raises whatever the setting and the options would raise at the start of a run.
        """
        smooth = isinstance(self.source, BoundedSource) and self.source.has_density
        protocol = prepared(self.protocol, self.setting, smooth)
        if reason := protocol.refusal(self.setting):
            raise InputError(f"{protocol.name} cannot run: {reason}")
        return protocol

    def referee(self, draws: SeededDraws, keep: Keep) -> Referee:
        """The referee of one run with these draws, on a freshly prepared copy of the protocol."""
        keep_bits = checks.choice("keep", keep, ("bits", "digest")) == "bits"
        setting = self.setting
        if keep_bits and setting.players * setting.bits > limits.MAX_KEPT_BITS:
            raise InputError(
                f"{setting.players:,} messages of {setting.bits} bits pass the limit of "
                f"{limits.MAX_KEPT_BITS // 2**33} GiB for a kept transcript: keep only the digest "
                '(keep="digest" in Python; on the command line, no --transcript or --trace)'
            )
        protocol = self.prepared()
        scheduler = self.scheduler or protocol.scheduler or NonInteractive()
        recorder = Recorder(setting, keep_bits, scheduler.readable_board)
        seeing = scheduler.readable_board or type(scheduler) is NonInteractive
        return (Referee if seeing else BlindReferee)(protocol, scheduler, draws.coins, recorder)

    async def _play(
        self, engine: Engine, keep: Keep, check: bool, progress: Progress | None, measure: bool
    ) -> Run:
        checks.whole(f"players on the {engine.name} engine", self.players, 1, engine.max_players)
        draws = self.draws()
        referee, source = self.referee(draws, keep), self.source.describe()
        protocol, board, recorder = referee.protocol, referee.board, referee.recorder
        recorder.feedback_bits = 0 if measure else None
        header = Header.of(
            protocol, board.setting, referee.scheduler, self.faults, self.seed, draws.coins, source
        )
        events = _Events(header, engine)

        def told() -> None:
            events.waves(recorder.layout)
            if progress is not None:
                progress(recorder.messages)

        try:
            result = await engine.start().run(referee, draws, check, told)
        except BaseException as error:
            events.failed(error)
            raise
        transcript = recorder.finish(header)
        events.finished(transcript)
        settings = header.options | as_json(board.reports)
        notices = (*self.source.warnings(board.setting.draws), *board.warnings)
        problem = problem_of(protocol, result, self.source.domain)
        result, feedback = problem.qualify(result, source), recorder.feedback_bits
        return Run(
            result,
            transcript,
            engine.name,
            settings,
            notices,
            self,
            problem,
            feedback,
            board.checks,
            referee.randomisers,
        )


def prepared(protocol: Protocol, setting: Setting, has_density: bool = False) -> Protocol:
    """A copy in its form for this setting, with its automatic options chosen."""
    protocol = in_form(copy.deepcopy(protocol), setting.domain)
    check_shape(protocol, setting)
    problem_of(protocol).check(setting)
    if has_density:
        given = [name for name, value in protocol.options().items() if value is not None]
        protocol = protocol.aimed_at(as_metric("l2"), keep=given)
    protocol = protocol.prepare(setting)
    _check_instance("the result of `prepare`", protocol, Protocol, "self")
    return protocol


class _Events:
    """A run's log events. An error's text stays out of them, since it could quote a sample."""

    def __init__(self, header: Header, engine: Engine) -> None:
        self._began, self._next_wave = time.perf_counter(), 0
        # Which player's code failed, and so in which wave, can depend on its sample.
        self._told = ("rule",) if header.seed is None else ("player", "wave", "rule")
        self.log = run_logger(
            protocol=header.protocol,
            players=header.setting.players,
            bits=header.setting.bits,
            **{"epsilon": header.setting.epsilon} if header.seed is None else {"seed": header.seed},
            scheduler=header.scheduler,
            engine=engine.name,
        )
        if self.log:
            self.log.info("run_started")

    def waves(self, layout: Layout) -> None:
        # Every wave at first, then ever fewer: a sequential run has millions.
        while self.log and (number := self._next_wave) < layout.waves:
            wave, _ = layout.wave(number)
            self.log.debug("wave", wave=number, speakers=len(wave.speakers), width=wave.bits)
            self._next_wave = number + 1 if number < 99 else 1 << number.bit_length()

    def failed(self, error: BaseException) -> None:
        if self.log:
            where = {key: getattr(error, key, None) for key in self._told}
            self.log.error("run_failed", error=type(error).__name__, **where)

    def finished(self, transcript: Transcript) -> None:
        if self.log:
            self.log.info(
                "run_finished",
                digest=transcript.digest(),
                messages=len(transcript),
                waves=transcript.layout.waves,
                seconds=round(time.perf_counter() - self._began, 6),
                **transcript.faults._asdict(),
            )


def _check_instance(name: str, value: object, kind: Any, example: str) -> None:
    if not isinstance(value, kind):
        hint = "; call the class to make one" if isinstance(value, type) else ""
        raise InputError(f"{name} must be an object such as {example}, not {shown(value)}{hint}")
