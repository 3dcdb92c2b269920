"""`sweep`: a grid of runs, kept in a table that a later call completes."""

import json
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import asyncsim
from asyncsim._base import checks
from asyncsim._base.files import PathLike
from asyncsim._base.json_data import as_json
from asyncsim.engines import Engine
from asyncsim.errors import InputError, warn
from asyncsim.experiments import sweep_table
from asyncsim.experiments.candidates import (
    Candidate,
    Contenders,
    Schedulers,
    as_candidates,
    as_contenders,
)
from asyncsim.experiments.conditions import Conditions, as_grid, combinations, listed
from asyncsim.experiments.fingerprint import content_id
from asyncsim.experiments.pool import open_pool
from asyncsim.experiments.runner import Experiment, RunSummary, Task, check_run_count
from asyncsim.experiments.source_factories import as_factories
from asyncsim.experiments.sweep_result import Sweep
from asyncsim.model.faults import Faults
from asyncsim.model.schedulers import NonInteractive, name_of
from asyncsim.problems import problem_of
from asyncsim.problems.metrics import STANDARD_LOSSES, Loss, Metric, as_metric
from asyncsim.sources import Source

_LONGEST_SETTING = 200
_IN_EVERY_ID = {"drop": 0.0, "flip": 0.0, "latency": 0.0, "deadline": None}
"""Stored ids hold these four. Any other setting counts only where it differs from its default."""


class _Cell(NamedTuple):
    """A point of the grid: its first task, and the columns that all its rows share."""

    task: Task
    columns: dict[str, Any]


def sweep(
    protocols: Contenders,
    sources: Any,
    players: float | Iterable[float],
    bits: int | Iterable[int],
    *,
    out: PathLike | None = None,
    repeats: int = 10,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    schedulers: Schedulers = None,
    metrics: str | Loss | Iterable[str | Loss] | Mapping[str, Loss] = (),
    faults: Faults | Iterable[Faults | None] | None = None,
    engine: Engine | str | None = None,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Sweep:
    """Run every combination of protocol, option, scheduler, source, n, ℓ and setting.

    Protocols and sources are given as to `compare`, in lists or in dicts by label. `faults` and
    each of the `settings`, such as `flip=[0, 0.05]`, is one value or a list. Each of the `repeats`
    is added to the CSV file `out` as it ends, and runs that the file holds are not done again.
    `metrics` adds to the standard losses and those of the protocols' problems. The result has the
    rows of this grid and no others.
    """
    repeats, seed = checks.whole("repeats", repeats, 1), checks.whole("seed", seed, 0, 2**53)
    grid = as_grid({"players": players, "bits": bits, "faults": faults, **settings})
    check_run_count(math.prod(map(len, grid.values())))
    places = [Conditions.of(**chosen) for chosen in combinations(grid)]
    places.sort(key=lambda place: (place.players, place.bits))
    if not (factories := as_factories(sources)):
        raise InputError("give at least one source")
    contenders, models = as_contenders(protocols), listed(schedulers)
    options = as_grid(options or {})
    # A source may bring options, so each has its own candidates.
    candidates: list[Candidate] = []
    tasks: list[Task] = []
    named: list[str] = []
    notices: list[str] = []
    for index, factory in enumerate(factories):
        mine = as_candidates(contenders, factory, places[-1], options, models)
        check_run_count((len(tasks) + len(mine) * len(places)) * repeats)
        positions = range(len(candidates), len(candidates) + len(mine))
        tasks += [Task(position, index, place) for place in places for position in positions]
        candidates += mine
        source = factory.get(places[-1])
        named += [name for each in mine for name in problem_of(each.protocol).metrics(source)]
        notices += source.warnings(max(place.draws for place in places))
    given = (
        metrics.items() if isinstance(metrics, Mapping) else ((None, m) for m in listed(metrics))
    )
    asked = [as_metric(metric, name and str(name), named) for name, metric in given]
    experiment = Experiment(candidates, factories, _losses(asked, named), asked)
    cells = _cells(experiment, tasks)
    varied = [key for place in places for key in place.settings]
    coded = any(cell.columns["code_id"] for cell in cells.values())
    columns = sweep_table.columns_for([m.name for m in experiment.metrics], varied, coded)
    # The `faults` column tells the faults, and `code_id` matters only across options or settings.
    spare = [*vars(Faults()), *["code_id"] * (len(options) + len(varied) == 0)]
    warned: dict[str, str] = {}
    with sweep_table.open_table(out, columns, spare) as table:
        held = table.held([metric.name for metric in asked])
        # The largest first, so that no core is left with a long run at the end.
        missing = {
            cell.task._replace(repeat=repeat, seed=sweep_table.row_seed(seed, name, repeat)): cell
            for name, cell in sorted(cells.items(), key=lambda item: -item[1].columns["players"])
            for repeat in range(repeats)
            if (name, seed, repeat) not in held
        }
        if missing:
            with open_pool(experiment, engine, workers) as pool:
                for done, (task, run) in enumerate(pool.run(missing), 1):
                    row = missing[task].columns | _own_columns(task, run, experiment)
                    table.add(row | {"sweep_seed": seed})
                    if run.warnings:
                        warned.setdefault(row["label"], run.warnings[0])
                    if progress is not None:
                        progress(done, len(missing))
        rows = _of_grid(table.rows(), cells, seed, repeats)
    warn(notices + [f"{label}, in some cells: {text}" for label, text in warned.items()])
    usual = named[0] if named and not asked else None
    return Sweep(rows, None if out is None else Path(out), len(missing), usual)


def _losses(asked: list[Metric], of_problems: list[str]) -> list[Metric]:
    """The standard losses, then the others that were asked for by name, then the problems' own."""
    found = {name: as_metric(name) for name in STANDARD_LOSSES}
    own = [as_metric(name, known=of_problems) for name in of_problems]
    for metric in sorted(asked, key=lambda metric: metric.name) + own:
        if found.setdefault(metric.name, metric) != metric or metric.name in sweep_table.NOT_LOSSES:
            raise InputError(f"the table has a column {metric.name!r} already: rename the metric")
    return list(found.values())


def _cells(experiment: Experiment, tasks: list[Task]) -> dict[str, _Cell]:
    """The distinct cells by id, each checked."""
    own_losses = [metric.own for metric in experiment.metrics if metric.own]
    makers = [factory.make for factory in experiment.sources]
    source_ids = [f"s{content_id(m.fingerprint() if isinstance(m, Source) else m)}" for m in makers]
    known: dict[object, dict[str, Any]] = {}
    cells: dict[str, _Cell] = {}
    for task in tasks:
        assert isinstance(task.source, int)
        factory, place = experiment.sources[task.source], task.conditions
        scenario, source = experiment.check(task), factory.get(place)
        if (key := (task.candidate, place.faults, place.further)) not in known:
            known[key] = _protocol_columns(experiment.candidates[task.candidate], place, own_losses)
        version = scenario.protocol.results_version(scenario.setting)
        protocol_id = known[key]["protocol_id"] + f"v{version}" * (version != 1)
        source_id, ball = source_ids[task.source], source.describe().get("ball")
        content = source.fingerprint() if factory.takes else source_id
        # The letter keeps a spreadsheet from reading 1234e567 as a number.
        cell = f"c{content_id(protocol_id, source_id, content, place.players, place.bits)}"
        columns = place.by_name() | known[key]
        columns |= {"protocol_id": protocol_id, "source_id": source_id, "cell": cell}
        columns |= {"source": factory.name, "ball": _json(ball) if ball else ""}
        cells.setdefault(cell, _Cell(task, columns))
    return cells


def _protocol_columns(
    candidate: Candidate, place: Conditions, losses: list[Loss]
) -> dict[str, Any]:
    """A protocol's names, and its identity with the settings and losses that it is run under."""
    protocol, formulas = candidate.protocol, candidate.formulas
    scheduler = candidate.scheduler or protocol.scheduler or NonInteractive()
    model = name_of(scheduler) if _is_built_in(scheduler) else scheduler
    code: list[object] = [*losses, *formulas.values()]
    what: object = protocol
    if _is_built_in(protocol):
        # Built-ins count by what a user would type, which a later release does not change.
        options = protocol.options() | dict(formulas)
        what = protocol.name, tuple((key, options[key]) for key in sorted(candidate.options))
    else:
        code.append(object.__new__(type(protocol)))  # its class, with no option set
        what = (content_id(*code), sorted(candidate.arguments.items())) if formulas else what
    settings = {
        key: float(value) if isinstance(value, numbers.Real) else value  # so that 1 is 1.0
        for key, value in sorted(place.settings.items())
    }
    return {
        "format": sweep_table.FORMAT,
        "label": candidate.label,
        "protocol": protocol.name,
        "options": _json(candidate.options),
        "unlimited": int(protocol.unlimited),
        "faults": ", ".join(
            f"{key}={value:.15g}" if isinstance(value, float) else f"{key}={as_json(value)}"
            for key, value in place.settings.items()
            if hasattr(place.faults, key)
        ),
        "release": asyncsim.__version__,
        "code_id": f"k{content_id(*code)}" if code else "",
        "protocol_id": f"p{content_id(what, model, _IN_EVERY_ID | settings, *losses)}",
    }


def _is_built_in(thing: object) -> bool:
    return type(thing).__module__.startswith("asyncsim.")


def _own_columns(task: Task, run: RunSummary, experiment: Experiment) -> dict[str, Any]:
    brief = {k: v for k, v in run.settings.items() if len(str(v)) <= _LONGEST_SETTING}
    return {
        **{metric.name: loss for metric, loss in zip(experiment.metrics, run.losses, strict=True)},
        "scheduler": run.scheduler,
        "repeat": task.repeat,
        "seed": task.seed,
        "rounds": run.rounds,
        "feedback_bits": run.feedback,
        "seconds": round(run.seconds, 6),
        "settings": _json(brief),
        "warning": "; ".join(run.warnings),
        "digest": run.digest,
    }


def _of_grid(rows: Any, cells: dict[str, _Cell], seed: int, repeats: int) -> Any:
    """The grid's rows in the grid's order, under the names that this call gave."""
    import polars as pl

    def by_cell(values: Iterable[Any]) -> pl.Expr:
        return pl.col("cell").replace_strict(list(cells), list(values))

    rows = rows.filter(
        pl.col("cell").is_in(list(cells)), pl.col("repeat") < repeats, sweep_seed=seed
    )
    names = {key: by_cell(c.columns[key] for c in cells.values()) for key in ("label", "source")}
    return rows.with_columns(**names).sort(by_cell(range(len(cells))), "repeat")


def _json(data: Any) -> str:
    return json.dumps(data, sort_keys=True, ensure_ascii=False)
