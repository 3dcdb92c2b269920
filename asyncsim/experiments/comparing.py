"""`compare`: several protocols on the same samples."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Floats
from asyncsim._base.coins import derive_seed
from asyncsim._base.json_data import as_json
from asyncsim._base.text import aligned
from asyncsim.engines import Engine
from asyncsim.errors import InputError, warn
from asyncsim.experiments.candidates import Candidate, Contenders, Schedulers
from asyncsim.experiments.conditions import Conditions
from asyncsim.experiments.intervals import CONFIDENCE, Uncertain, mean_interval, paired_ratio
from asyncsim.experiments.pool import open_pool
from asyncsim.experiments.runner import Experiment, RunSummary, Task, as_seed, check_run_count
from asyncsim.model.faults import Faults
from asyncsim.problems import choose_metric
from asyncsim.problems.metrics import Loss, Metric
from asyncsim.protocols import protocol as built_in

_BYTE = 8
_FEWER_DEVICES = "fewer devices, 8 bits each, the same total"


@dataclass(frozen=True, eq=False)
class ComparisonRow:
    """One protocol's results. `ratio` is its risk over the reference's: below 1 is better.

    `rounds` and `feedback_bits`, the size of the largest note that the referee posted after the
    first wave, are the most in any repeat. `bits_per_player` is the mean of what was really sent.
    """

    label: str
    protocol: str
    options: dict[str, Any]
    settings: dict[str, Any]
    """As `Run.settings`, in the first repeat."""
    scheduler: str
    unlimited: bool
    baseline: bool
    """Whether `compare` added this row itself."""
    players: int
    bits: int
    """The row's own n and ℓ, which differ from the others' for fewer devices."""
    risk: Uncertain
    """The mean of `losses`, which has one for each repeat."""
    ratio: Uncertain
    bits_per_player: float
    rounds: int
    feedback_bits: int
    seconds: float
    """The median time of a run."""
    losses: Floats = field(repr=False)


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Index it by label or position; print it for the table."""

    rows: tuple[ComparisonRow, ...]
    reference: str
    """The label of the row that ratios are over."""
    metric: Metric
    source: str
    players: int
    bits: int
    seed: int
    seeds: tuple[int, ...] = field(repr=False)
    """Each repeat's seed, with which a `Scenario` reproduces it."""
    warnings: tuple[str, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that differ from their defaults, such as `epsilon`, `samples` and `flip`."""

    @property
    def heading(self) -> str:
        """The source, n, ℓ and the settings, in words."""
        more = "".join(f", {key}={value}" for key, value in self.settings.items())
        return f"{self.source}: {self.players:,} players, ℓ = {self.bits}{more}"

    def __getitem__(self, key: str | int) -> ComparisonRow:
        """The row at a position, with a label, or the only one of a protocol's name."""
        if isinstance(key, int):
            return self.rows[key]
        return self.rows[_position(key, [(row.label, row.protocol) for row in self.rows])]

    @property
    def best(self) -> ComparisonRow:
        """The row with the least risk, among those that keep to the bit limit."""
        rows = (row for row in self.rows if row.bits == self.bits)
        return min(rows, key=lambda row: (row.unlimited, np.nan_to_num(row.risk.value, nan=np.inf)))

    def ratio(self, numerator: str | int, denominator: str | int) -> Uncertain:
        """The paired ratio of any two rows' risks."""
        return paired_ratio(self[numerator].losses, self[denominator].losses)

    def describe(self) -> dict[str, Any]:
        """The comparison as JSON data."""
        rows = [
            {k: v._asdict() if isinstance(v, Uncertain) else as_json(v) for k, v in vars(r).items()}
            for r in self.rows
        ]
        return vars(self) | {
            "rows": rows,
            "settings": as_json(self.settings),
            "metric": self.metric.name,
            "best": self.best.label,
            "repeats": len(self.seeds),
            "confidence": CONFIDENCE,
        }

    def __str__(self) -> str:
        header = ["protocol", "risk", "ratio", "bits", "rounds", "feedback bits"]
        lines = [
            [
                row.label,
                f"{row.risk}",
                "1" if row.label == self.reference else f"{row.ratio}",
                "no limit" if row.unlimited else f"{row.bits_per_player:.3g}",
                f"{row.rounds:,}",
                f"{row.feedback_bits:,}",
            ]
            for row in self.rows
        ]
        above = f"{self.heading}, {len(self.seeds):,} repeats, seed {self.seed}"
        below = (
            f"risk: mean {self.metric.title}; ratio: over {self.reference}, on the same samples; "
            f"{CONFIDENCE:.0%} intervals"
        )
        return aligned([above, "", header, *lines, "", below], "lll")


def compare(
    protocols: Contenders,
    source: Any,
    players: float,
    bits: int,
    *,
    metric: str | Loss | None = None,
    repeats: int = 20,
    seed: int | None = None,
    options: Mapping[str, Any] | None = None,
    schedulers: Schedulers = None,
    baselines: bool = True,
    reference: str | None = None,
    faults: Faults | None = None,
    engine: Engine | str | None = None,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Comparison:
    """Run each protocol `repeats` times; in each repeat all of them get the same samples.

    `protocols` is a list, or a dict by label, of names, classes, objects and tuples such as
    `("adaptive", {"rounds": 3}, "sequential")`. Each runs with every combination of the `options`
    that it has, under each of `schedulers`.
    `source` may be a function of any of `players`, `bits`, `repeat` and `seed`. `metric` is a name
    or a function `loss(result, source)`; by default the first that the protocols' problems share.
    `baselines` adds the problem's standard rivals: on an interval, the smoothed histogram or log
    buckets, the plain histogram, the estimate with no bit limit, and the first of these on fewer
    devices with 8 bits each. With `epsilon` they are Square Wave and the two private histograms.
    Ratios are over `reference`: by default the first rival, else a histogram, else the first row.
    `settings` are such as `flip=0.05`. The result does not depend on `engine` or `workers`.
    """
    repeats, seed = checks.whole("repeats", repeats, 1), as_seed(seed)
    place = Conditions.of(players, bits, faults, **settings)
    experiment = Experiment.on_one_source(protocols, source, place, metric, options, schedulers)
    (factory,), (measure,), problem = experiment.sources, experiment.metrics, experiment.problem
    example = factory.get(place)
    notices = example.warnings(place.draws)
    if schedulers is not None:
        experiment, refusals = experiment.admitted(place, seed)
        notices += refusals
    candidates, given = list(experiment.candidates), len(experiment.candidates)
    private = "epsilon" in place.settings
    rivals_for = problem.private_baselines if private else problem.baselines
    rivals = rivals_for(measure, example) if checks.flag("baselines", baselines) else {}
    places = []
    for label, (name, own) in rivals.items():
        rival = built_in(name, **own).aimed_at(measure, keep=own)
        if "samples" in place.settings and not rival.takes_several_samples:
            notices.append(f"the baseline {label} is left out, as it takes one sample a player")
            continue
        same = (i for i, c in enumerate(candidates) if c.label == label or c.protocol == rival)
        places.append(next(same, len(candidates)))
        candidates += [Candidate(label, rival)] * (places[-1] == len(candidates))
    if places and not private and place.bits < _BYTE <= place.players * place.bits:
        size = place.players * place.bits // _BYTE, _BYTE
        candidates.append(replace(candidates[places[0]], label=_FEWER_DEVICES, size=size))
    names = [(each.label, each.protocol.name) for each in candidates]
    if reference is not None:
        base = _position(reference, names)
    elif places:
        base = places[0]
    else:
        usual = rivals_for(choose_metric([problem], example), example).values()
        kind = [name for name, _ in usual][:1]
        base = max((i for i, (_, name) in enumerate(names) if name in kind), default=0)
    check_run_count(repeats * len(candidates))

    experiment = replace(experiment, candidates=candidates)
    seeds = tuple(derive_seed(seed, "repeat", repeat) for repeat in range(repeats))
    tasks = [Task(i, 0, place, r, seeds[r]) for r in range(repeats) for i in range(len(candidates))]
    for task in tasks[: len(candidates)]:
        experiment.check(task)
    if not factory.takes:  # The quick baselines come last, and so fill the workers' last gaps.
        tasks.sort(key=lambda task: task.repeat and 1 + task.candidate)
    runs: list[list[Any]] = [[None] * repeats for _ in candidates]
    with open_pool(experiment, engine, workers) as pool:
        for done, (task, run) in enumerate(pool.run(tasks), 1):
            # Settings can be large, and only the first repeat's are shown.
            runs[task.candidate][task.repeat] = run._replace(settings={}) if task.repeat else run
            if progress is not None:
                progress(done, len(tasks))
    rows = []
    for index, (each, own_runs) in enumerate(zip(candidates, runs, strict=True)):
        rows.append(_row(each, index >= given, own_runs, runs[base], place))
        first = next((run.warnings for run in own_runs if run.warnings), ())
        notices += [f"{each.label}: {text}" for text in first]
    warn(notices)
    about = measure, factory.name, place.players, place.bits, seed, seeds
    return Comparison(tuple(rows), names[base][0], *about, tuple(notices), place.settings)


def _row(
    candidate: Candidate,
    baseline: bool,
    runs: list[RunSummary],
    reference: list[RunSummary],
    place: Conditions,
) -> ComparisonRow:
    players, bits = candidate.size or (place.players, place.bits)
    losses, others = (np.array([run.losses[0] for run in side]) for side in (runs, reference))
    return ComparisonRow(
        label=candidate.label,
        protocol=candidate.protocol.name,
        options=candidate.options,
        settings=runs[0].settings,
        scheduler=runs[0].scheduler,
        unlimited=candidate.protocol.unlimited,
        baseline=baseline,
        players=players,
        bits=bits,
        risk=mean_interval(losses),
        ratio=paired_ratio(losses, others),
        bits_per_player=statistics.fmean(run.sent for run in runs) / players,
        rounds=max(run.rounds for run in runs),
        feedback_bits=max(run.feedback for run in runs),
        seconds=statistics.median(run.seconds for run in runs),
        losses=losses,
    )


def _position(key: str, names: list[tuple[str, str]]) -> int:
    """Where `key` stands among (label, protocol's name) pairs."""
    for side in (0, 1):
        matches = [index for index, pair in enumerate(names) if pair[side] == key]
        if len(matches) == 1:
            return matches[0]
    raise InputError(f"{key!r} names no single row of: {'; '.join(label for label, _ in names)}")
