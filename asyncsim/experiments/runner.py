"""One run of an experiment, reduced to a few numbers where it ran."""

import secrets
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from asyncsim._base import checks
from asyncsim.engines import Batch, Engine
from asyncsim.errors import AsyncsimWarning, InputError, ModelViolation, PlayerError
from asyncsim.experiments.candidates import Candidate, Schedulers, as_candidates, as_contenders
from asyncsim.experiments.conditions import Conditions, as_grid, listed
from asyncsim.experiments.source_factories import SourceFactory, as_factory
from asyncsim.model.schedulers import NonInteractive
from asyncsim.problems import Metric, Problem, choose_metric, problem_of
from asyncsim.problems.metrics import Loss
from asyncsim.scenario import Scenario
from asyncsim.sources import Source

MAX_RUNS = 10**6
"""The most runs that one call may ask for."""


class Task(NamedTuple):
    """A run. `candidate` and `source` are positions in the experiment's lists."""

    candidate: int
    source: int | Callable[[], Source]
    """Or a function that makes this run's own source."""
    conditions: Conditions
    repeat: int = 0
    seed: int = 0
    read: Callable[[Any, Any], Any] | None = None
    """`read(result, source)` is sent back as the summary's `reading`."""


class RunSummary(NamedTuple):
    """`losses` follow the experiment's metrics. `feedback` is the largest note's size, in bits."""

    losses: list[float | None]
    rounds: int
    feedback: int
    sent: int
    scheduler: str
    settings: dict[str, Any]
    digest: str
    seconds: float
    warnings: tuple[str, ...]
    reading: Any


@dataclass(frozen=True)
class Experiment:
    """Everything that many runs share; workers get it once.

    A run that has none of the metrics, or lacks one of the `required`, is an error.
    """

    candidates: Sequence[Candidate]
    sources: Sequence[SourceFactory]
    metrics: Sequence[Metric]
    required: Sequence[Metric] = ()

    @classmethod
    def on_one_source(
        cls,
        protocols: Any,
        source: Any,
        conditions: Conditions,
        metric: str | Loss | Metric | None,
        options: Mapping[str, Any] | None = None,
        schedulers: Schedulers = None,
    ) -> Self:
        """The protocols, aimed at one metric: by default the first that their problems share."""
        factory = as_factory(source)
        job = as_contenders(protocols), factory, conditions, as_grid(options or {})
        problems = [problem_of(each.protocol) for each in as_candidates(*job, [None])]
        measure = choose_metric(problems, factory.get(conditions), metric)
        return cls(as_candidates(*job, listed(schedulers), measure), [factory], [measure])

    @property
    def problem(self) -> Problem:
        """The first protocol's problem, from which baselines and floors come."""
        return problem_of(self.candidates[0].protocol)

    def admitted(self, conditions: Conditions, seed: int) -> tuple[Self, list[str]]:
        """Without the candidates that their schedulers refuse, and a notice for each of those.

        Only a run can tell: a protocol that names a strong model may well adapt to a weaker one.
        """
        kept, refusals = [], []
        for index, each in enumerate(self.candidates):
            try:
                if each.protocol.scheduler not in (NonInteractive(), each.scheduler):
                    self.run(Task(index, 0, conditions, 0, seed), Batch(threads=1))
                kept.append(each)
            except ModelViolation as error:
                if error.rule != "scheduler" or (not kept and each is self.candidates[-1]):
                    raise
                refusals.append(f"{each.label} is left out: {error.detail}")
        return replace(self, candidates=kept), refusals

    def check(self, task: Task) -> Scenario:
        """Raise now what a task's setting or options would raise after hours of other work."""
        with self._scenario(task) as scenario:
            scenario.prepared()
            return scenario

    def run(self, task: Task, engine: Engine) -> RunSummary:
        """Do the task here."""
        began = time.perf_counter()
        with (
            self._scenario(task) as scenario,
            warnings.catch_warnings(action="ignore", category=AsyncsimWarning),
        ):
            run = scenario.run(engine, keep="digest", measure_feedback=True)
            losses = run.score(self.metrics)
            unscored = all(loss is None for loss in losses)
            for metric, loss in zip(self.metrics, losses, strict=True):
                if loss is None and (unscored or metric in self.required):
                    raise InputError(run.problem.why_undefined(metric, scenario.source))
        transcript, of_source = run.transcript, scenario.source.warnings(scenario.setting.draws)
        return RunSummary(
            losses,
            transcript.layout.waves,
            run.feedback_bits or 0,
            transcript.layout.bit_count,
            transcript.header.scheduler,
            run.figures,
            transcript.digest(),
            time.perf_counter() - began,
            tuple(text for text in run.warnings if text not in of_source),
            task.read and task.read(run.result, scenario.source),
        )

    @contextmanager
    def _scenario(self, task: Task) -> Iterator[Scenario]:
        """What the task runs. An error meanwhile says which of the many runs raised it."""
        candidate, conditions = self.candidates[task.candidate], task.conditions
        if isinstance(task.source, int):
            factory = self.sources[task.source]
            source, name = factory.get(conditions, task.repeat, task.seed), factory.name
        else:
            name = (source := task.source()).name
        try:
            if candidate.size:
                conditions = replace(conditions, players=candidate.size[0], bits=candidate.size[1])
            protocol = candidate.protocol_for(source, conditions)
            yield conditions.scenario(protocol, source, task.seed, candidate.scheduler)
        except Exception as error:
            settings = "".join(f", {key}={value}" for key, value in conditions.settings.items())
            where = (
                f"{candidate.label} on {name} with {conditions.players:,} players, "
                f"ℓ = {conditions.bits}{settings} and seed {task.seed}"
            )
            if isinstance(error, InputError | ModelViolation | PlayerError):
                error.args = (f"{error} (running {where})",)
            else:
                error.add_note(f"while running {where}")
            raise


def as_seed(seed: int | None) -> int:
    """The seed given, or a new one."""
    return secrets.randbits(48) if seed is None else checks.whole("seed", seed, 0)


def check_run_count(runs: int) -> None:
    """Refuse an experiment that is too large for one call."""
    if runs > MAX_RUNS:
        raise InputError(f"that is {runs:,} runs, and the limit for one call is {MAX_RUNS:,}")
