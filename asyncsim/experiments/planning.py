"""`plan`: how many players a target needs, found by simulation."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from asyncsim import limits
from asyncsim._base import checks
from asyncsim.engines import Engine
from asyncsim.errors import InputError, warn
from asyncsim.experiments.candidates import Candidate, Contenders, Schedulers
from asyncsim.experiments.conditions import Conditions, as_grid, combinations
from asyncsim.experiments.plan_result import Plan, PlanRow
from asyncsim.experiments.plan_schedule import Row, Schedule
from asyncsim.experiments.plan_search import CONFIRM, RECOMMEND, Search
from asyncsim.experiments.pool import open_pool
from asyncsim.experiments.runner import MAX_RUNS, Experiment, Task, as_seed, check_run_count
from asyncsim.model import Setting
from asyncsim.model.faults import Faults
from asyncsim.model.schedulers import name_of
from asyncsim.problems.metrics import Loss
from asyncsim.sources import Source

DEFAULT_PROTOCOLS = ("likelihood", "adaptive", "histogram")


def plan(
    source: Any,
    bits: int | Iterable[int],
    metric: str | Loss | None,
    target: float | str,
    *,
    protocols: Contenders | None = None,
    options: Mapping[str, Any] | None = None,
    schedulers: Schedulers = None,
    faults: Faults | Iterable[Faults | None] | None = None,
    seed: int | None = None,
    max_players: float = 10**8,
    max_runs: int | None = None,
    time_limit: float | None = None,
    engine: Engine | str | None = None,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Plan:
    """The players with which the loss is at most `target` in 9 runs of 10.

    There is a row for each protocol, ℓ and value of `faults` or of a setting, such as
    `flip=[0, 0.05]`. `target` is in the metric's units, or relative, as `"5%"`. Other arguments are
    as for `compare`; the protocols are by default `likelihood`, `adaptive` and `histogram`.
    The recommendation is the confirmed row with the fewest players. No more than `max_runs` runs
    are made; by default about 180, or as many as the recommendation takes. The answer depends only
    on the arguments and the seed, unless a `time_limit` in seconds cuts it short.
    """
    seed, most = as_seed(seed), checks.whole("max_players", max_players, 1, limits.MAX_PLAYERS)
    seconds = math.inf if time_limit is None else checks.real("time_limit", time_limit, 1)
    cap = MAX_RUNS if max_runs is None else checks.whole("max_runs", max_runs, 1, MAX_RUNS)
    grid = as_grid({"bits": bits, "faults": faults, **settings})
    check_run_count(100 * math.prod(map(len, grid.values())))
    given = (Conditions.of(Search(most).players, **chosen) for chosen in combinations(grid))
    places = sorted(dict.fromkeys(given), key=lambda place: place.bits)
    experiment = Experiment.on_one_source(
        protocols or DEFAULT_PROTOCOLS, source, places[0], metric, options, schedulers
    )
    (factory,), (measure,), problem = experiment.sources, experiment.metrics, experiment.problem
    example = factory.get(places[0])
    try:
        if not protocols:
            problem.check(Setting(places[0].players, 1, example.domain))
    except InputError as error:
        raise InputError(f"{error}: name the protocols to try on {factory.name}") from None
    target, relative = _absolute(target, experiment, example)
    check_run_count(100 * len(experiment.candidates) * len(places))
    notices: list[str] = []
    if schedulers is not None:
        experiment, notices = experiment.admitted(places[0], seed)
    # A loss that is an r-th power falls about r times as fast as a distance.
    exponent = 0.5 if measure.power is None else 0.35 * measure.power
    # Beside others, a protocol with no bit limit is only a yardstick.
    free = [each.protocol.unlimited for each in experiment.candidates]
    kin: list[list[Search]] = [[] for _ in free]
    rows = [
        Row(
            Task(index, 0, place),
            Search(most, exponent, kin=kin[index]),
            all(free) or not yardstick,
        )
        for place in places
        for index, yardstick in enumerate(free)
    ]
    for row in rows:
        experiment.check(row.task)

    budget = 60 * max(3, len(places)) if max_runs is None else cap
    schedule = Schedule(rows, target, seed, budget, cap, progress, time.monotonic() + seconds)
    found: dict[Row, PlanRow] = {}
    if certain := problem.why_unreachable(measure, example, target):
        best, reason = None, f"the target is unreachable: {certain}"
    else:
        with open_pool(experiment, engine, workers) as pool:
            chosen = schedule.complete(pool)
        found = {row: _summary(row, experiment.candidates[row.task.candidate]) for row in rows}
        best, reason = found[chosen] if chosen else None, ""
        limit = f"the time limit of {seconds:g} s" * schedule.cut_short
        # The long test of a recommendation is not begun unless the budget has room for it.
        room = RECOMMEND + 2 * CONFIRM if best else 1
        limit = limit or f"the budget of {cap:,} runs" * (cap - schedule.runs < room)
        if not chosen:
            reason = _why_none([found[row] for row in rows if row.eligible], most, limit)
        elif schedule.cut_short or not chosen.search.passed(RECOMMEND):
            notices.append(f"{limit or 'max_players'} cut the search short: raise it to test more")

    notices += example.warnings(
        (best.players or 1) * best.settings.get("samples", 1) if best else 1
    )
    data_error = problem.data_error(measure, example, seed)
    if data_error is not None and target < data_error:
        notices.append(
            f"the target is finer than the data's {example.describe()['used']:,} rows can "
            f"support: they may themselves be {data_error:.2g} from the population that they came "
            "from, so any answer here holds for this column alone"
        )
    warn(notices)
    about = measure, target, relative, factory.name, data_error, seed
    spent = schedule.runs, schedule.cut_short, tuple(notices)
    return Plan(best, reason or None, tuple(found.values()), *about, *spent)


def _absolute(target: Any, experiment: Experiment, source: Source) -> tuple[float, str | None]:
    """The target in the metric's units; and if it was in percent, that in words."""
    percent = isinstance(target, str) and target.strip().endswith("%")
    try:
        target = float(target.strip().removesuffix("%")) if isinstance(target, str) else target
    except ValueError:
        raise InputError(f"the target must be such as 2.5 or 5%, not {target!r}") from None
    if (target := checks.real("the target", target)) <= 0:
        raise InputError(f"the target must be above zero, not {target:g}")
    if not percent:
        return target, None
    (factory,), (metric,) = experiment.sources, experiment.metrics
    if factory.takes:
        cause = f"on {factory.name}, which changes with the {factory.takes[0]}"
    elif metric.own or not (scale := experiment.problem.scale(metric, source)):
        cause = f"for the metric {metric.name}"
    elif not 0 < scale[0] < math.inf:
        cause = f"where {scale[1]} is {scale[0]:g}"
    else:
        return target * scale[0] / 100, f"{target:g}% of {scale[1]}"
    raise InputError(f"a target in percent has no meaning {cause}: give it as a plain number")


def _summary(row: Row, candidate: Candidate) -> PlanRow:
    search, place, protocol = row.search, row.task.conditions, candidate.protocol
    status = "out of time" if row.too_slow else "out of runs"
    if search.passed() or search.unreachable:
        status = "unreachable" if search.unreachable else "confirmed"
    elif search.nearby > 1:
        status = "unconfirmed"
    scheduler = None if candidate.scheduler is None else name_of(candidate.scheduler)
    about = candidate.label, protocol.name, candidate.options, scheduler, place.bits
    bare = PlanRow(*about, place.settings, protocol.unlimited, status)
    if not row.runs:
        return bare
    players = search.answer if status.endswith("confirmed") else None
    misses, count = search.tally(players or 0)
    tried = min(search.losses, key=lambda n: abs(n - search.answer))
    runs = [run for n, run in row.runs if n == tried]
    losses = np.array([run.losses[0] for run in runs])
    return replace(
        bare,
        scheduler=runs[0].scheduler,
        players=players,
        held=count - misses,
        runs=count,
        tried=tried,
        error=float(np.median(np.where(np.isnan(losses), np.inf, losses))),
        rounds=max(run.rounds for run in runs),
        feedback_bits=max(run.feedback for run in runs),
    )


def _why_none(rows: list[PlanRow], most: int, limit: str) -> str:
    if all(row.status == "unreachable" for row in rows):
        near = min(rows, key=lambda row: row.error or 0)
        return (
            f"the target is unreachable with up to {most:,} players, where the least median error "
            f"was {near.error:.3g} ({near.label}, ℓ = {near.bits}): allow more bits or players"
        )
    if limit:
        return f"nothing could be confirmed within {limit}: raise it"
    near = max(rows, key=lambda row: row.held / max(row.runs, 1))
    return (
        f"with up to {most:,} players the target held in at best {near.held} of {near.runs} runs "
        f"({near.label}, ℓ = {near.bits}), too few to confirm it: allow more bits or players"
    )
