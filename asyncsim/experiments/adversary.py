"""An adversary: search a Besov ball for the density on which a protocol does worst.

It races the families on each single level, and their variants. It also climbs on all levels at
once: from random members, to the density that goes furthest along the protocol's own error. For
a linear estimator that is the power method on its bias. The winner is scored on fresh seeds,
because the winner of a noisy race looks worse than it is.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Floats, Ints
from asyncsim._base.coins import Coins
from asyncsim.engines import Engine
from asyncsim.errors import InputError, warn
from asyncsim.estimates import Estimate
from asyncsim.experiments.assouad import InstanceRuns
from asyncsim.experiments.candidates import Named
from asyncsim.experiments.conditions import Conditions
from asyncsim.experiments.intervals import Uncertain, mean_interval
from asyncsim.experiments.runner import MAX_RUNS
from asyncsim.lower_bounds import Ball, Family, LowerBound, Member, lower_bound, random_density
from asyncsim.lower_bounds.ascent import furthest
from asyncsim.lower_bounds.besov import DEFAULT_LEVELS, WaveletDensity, finest_level
from asyncsim.lower_bounds.levels import Blend
from asyncsim.lower_bounds.series import analyse
from asyncsim.model import Scheduler
from asyncsim.model.faults import Faults

_FINALISTS = 2
_PLACES = 5
_CLIMBERS, _CLIMBS = 3, 7
_SPIKINESS = (0, 0, 0, 0, 0.5, 1)
# Finer levels would make each step of the climb take longer than a run.
_FINEST_CLIMBED = 13
# A thresholding protocol is hurt most by a bump just under its threshold.
_LOWER_HEIGHTS = (0.7, 0.5)


@dataclass(frozen=True)
class WorstCase:
    """The worst `instance` found, and the protocol's `risk` on it, with a 95% interval.

    The true worst case over the ball is at least that risk, and for every protocol at least
    `bound`. `searched` has the mean loss of each family on one level during the search.
    """

    protocol: str
    instance: Member | Blend
    losses: tuple[float, ...] = field(repr=False)
    bound: float
    searched: dict[Family, float] = field(repr=False)
    runs: int
    seed: int

    @property
    def risk(self) -> Uncertain:
        """The mean of the `losses` on fresh seeds."""
        return mean_interval(self.losses)

    def __str__(self) -> str:
        family, where = self.instance.family, "an instance with details on many levels"
        if isinstance(family, Family):
            bumps = f"{family.active:,} of {family.bumps:,} bumps"
            where = f"a {family.kind} instance: level {family.level}, {bumps}"
        return (
            f"{self.protocol} does worst on {where}, height {family.height:.3g} "
            f"({self.runs} runs, seed {self.seed})\n"
            f"risk {self.risk}; "
            f"no protocol's worst case is below {self.bound:.3g}"
        )


@dataclass(eq=False)
class _Instance:
    family: Family
    signs: Ints
    losses: list[float] = field(default_factory=list)

    def member(self) -> Member:
        return self.family.member(self.signs)


@dataclass(eq=False)
class _Climber:
    ball: Ball
    details: dict[int, Floats]
    losses: list[float] = field(default_factory=list)

    def member(self) -> Blend:
        return Blend(self.ball, self.details, f"worst found (s={self.ball.s:g}, p={self.ball.p:g})")


_Entrant = TypeVar("_Entrant", bound=_Instance | _Climber)


def worst_case(
    protocol: Named,
    ball: Ball,
    players: int,
    bits: int,
    *,
    r: float = 2,
    repeats: int = 20,
    effort: int = 1,
    levels: Iterable[int] | None = None,
    seed: int | None = None,
    scheduler: Scheduler | str | None = None,
    faults: Faults | None = None,
    engine: Engine | str = "batch",
    workers: int | None = None,
    progress: Callable[[int], None] | None = None,
    **settings: Any,
) -> WorstCase:
    """Search single levels and all levels together, then score on `repeats` fresh seeds.

    The search takes 100 to 250 runs for each unit of `effort`. `levels` limits the levels that
    an instance may use. `progress` is told the number of runs so far.
    """
    repeats = checks.whole("repeats", repeats, 2, MAX_RUNS)
    effort = checks.whole("effort", effort, 1, MAX_RUNS)
    runs = InstanceRuns(protocol, Conditions.of(players, bits, faults, **settings), r, seed)
    bound = lower_bound(ball, players, runs.bits, r, runs.epsilon)
    coins = Coins.from_seed(runs.seed, "instance")
    single, together = _levels(ball, bound, levels)
    families = list(_families(ball, single))
    with runs.started(scheduler, engine, workers, progress):
        probes = runs.run(
            ((partial(_probe, each, coins), ("probe",)) for each in families), _errors
        )
        openers = [
            _against(each, errors) for each, (_, errors) in zip(families, probes, strict=True)
        ]
        leaders = _race(runs, openers, _FINALISTS, effort)
        searched = {each.family: fmean(each.losses) for each in openers}
        variants = [variant for each in leaders for variant in _variants(each, coins)]
        starts = list(_starts(ball, together, coins, effort, own=levels is None))
        starts += [_Climber(ball, each.member().details) for each in leaders[:1]]
        entrants: list[_Instance | _Climber] = [*leaders, *variants]
        entrants += _climb(runs, starts, together, effort)
        (winner,) = _race(runs, entrants, 1, effort)
        scores = runs.run((winner.member, ("score", number)) for number in range(repeats))
    warn(runs.warnings)
    name, losses = runs.protocol.name, tuple(loss for loss, _ in scores)
    return WorstCase(name, winner.member(), losses, bound.value, searched, runs.count, runs.seed)


def _levels(
    ball: Ball, bound: LowerBound, given: Iterable[int] | None
) -> tuple[list[int], list[int]]:
    """The levels to try one at a time, and those to use together."""
    if given is None:
        families = [bound.bounds["dense"].family, bound.bounds["spike"].family]
        top = min(max((each.level for each in families if each), default=0) + 1, finest_level(ball))
        single = list(range(top + 1))
        together = list(range(max(min(top + 1, _FINEST_CLIMBED) + 1, DEFAULT_LEVELS)))
    elif isinstance(given, Iterable):
        single = sorted({checks.whole("level", each, 0, finest_level(ball)) for each in given})
        together = single
    else:
        raise InputError(f"levels must list the levels to try, such as range(3, 8); not {given!r}")
    if not (together := [level for level in together if ball.places(level)]):
        raise InputError(f"none of the levels has room for a bump of {ball.wavelet}")
    return single, together


def _starts(
    ball: Ball, levels: list[int], coins: Coins, effort: int, own: bool
) -> Iterator[_Climber]:
    """Random members of the ball. Those of `random_density` choose their `own` levels."""
    for number, spikiness in enumerate(_SPIKINESS * effort * own):
        with suppress(InputError):  # None reaches so large a radius.
            yield _Climber(
                ball, random_density(ball, coins.words("start", number), spikiness).details
            )
    for number in range(_CLIMBERS):
        draws = {j: coins.uniform(f"start {number} {j}", range(2**j)) - 0.5 for j in levels}
        yield _Climber(ball, furthest(ball, draws))


def _climb(
    runs: InstanceRuns, climbers: list[_Climber], levels: list[int], effort: int
) -> list[_Climber]:
    """The best starts, and the last two places that each climbs to."""
    ball, read, steps = climbers[0].ball, partial(_slopes, levels, runs.r), []
    for step in range(_CLIMBS * effort):
        found = runs.run(((each.member, ("climb", step)) for each in climbers), read)
        best = sorted(range(len(found)), key=lambda place: -found[place][0])[:_CLIMBERS]
        steps.append([climbers[place] for place in best])
        climbers = [_Climber(ball, furthest(ball, found[place][1])) for place in best]
    return steps[0] + steps[-1] + climbers


def _slopes(
    levels: list[int], r: float, estimate: Estimate, member: WaveletDensity
) -> dict[int, Floats]:
    """The loss's gradient in the details, if the estimate stayed as it is."""
    cells = max(len(member.masses), 2 << levels[-1])
    truth = np.repeat(member.masses * len(member.masses), cells // len(member.masses))
    error = (
        truth
        - np.diff(np.interp(np.arange(cells + 1) / cells, estimate.edges, estimate.cumulative))
        * cells
    )
    pull = np.copysign((np.abs(error) / (np.abs(error).max() or 1)) ** (r - 1), error)
    series = analyse(pull, member.ball.basis, True, levels[-1] + 1)
    return {level: series.details[level] for level in levels}


def _families(ball: Ball, levels: list[int]) -> Iterator[Family]:
    """On each level: every bump, one bump, and the geometric mean of the two."""
    for level in levels:
        bumps = len(ball.bumps(level))
        if bumps >= 1:
            yield Family.at_level(ball, "dense", level)
        if bumps >= 2:
            yield Family.at_level(ball, "spike", level)
        if bumps >= 9:
            yield Family.at_level(ball, "sparse", level, active=math.isqrt(bumps))


def _race(runs: InstanceRuns, entrants: list[_Entrant], keep: int, effort: int) -> list[_Entrant]:
    """Successive halving. Rivals run on the same seeds, so that part of the noise cancels."""
    wanted = effort
    while True:
        lacking = [
            (each, number) for each in entrants for number in range(len(each.losses), wanted)
        ]
        found = runs.run((each.member, ("search", number)) for each, number in lacking)
        for (each, _), (loss, _) in zip(lacking, found, strict=True):
            each.losses.append(loss)
        ranked = sorted(entrants, key=lambda each: -fmean(each.losses))
        entrants, wanted = ranked[: max(keep, len(ranked) // 3)], 2 * wanted + effort
        if len(entrants) <= keep:
            return entrants


def _probe(family: Family, coins: Coins) -> Member:
    """A bump of this family's size in every place, so it may lie outside the ball."""
    roomy = replace(family.ball, radius=family.ball.radius * family.bumps)
    dense = Family.at_level(roomy, "dense", family.level, family.coefficient)
    return dense.member(_random_signs(dense, coins, "probe"))


def _errors(estimate: Estimate, probe: Member) -> Floats:
    return probe.family.project(estimate) - probe.family.project(probe)


def _against(family: Family, errors: Floats) -> _Instance:
    """Signs that go against the protocol's errors on the probe, to find where it is blind."""
    if family.kind == "dense":
        return _Instance(family, np.where(errors > 0, -1, 1))
    return _Instance(family, _bumps_at_lowest(family, -np.abs(errors)))


def _variants(leader: _Instance, coins: Coins) -> Iterator[_Instance]:
    """Lower bumps, and other signs or places."""
    family, order = leader.family, np.arange(leader.family.bumps)
    for share in _LOWER_HEIGHTS:
        yield _Instance(replace(family, gamma=share * family.gamma), leader.signs)
    patterns = [_random_signs(family, coins, "variant")]
    if family.kind == "dense":
        patterns += [np.ones_like(order), -np.ones_like(order), 1 - 2 * (order % 2)]
    else:
        places = np.linspace(0, family.bumps - 1, _PLACES)
        patterns += [_bumps_at_lowest(family, np.abs(order - place)) for place in places]
    distinct = {signs.tobytes(): signs for signs in patterns}
    distinct.pop(leader.signs.tobytes(), None)
    yield from (_Instance(family, signs) for signs in distinct.values())


def _random_signs(family: Family, coins: Coins, name: str) -> Ints:
    draws = coins.uniform(f"{name} {family.kind} {family.level}", range(family.bumps))
    dense = family.kind == "dense"
    return np.where(draws < 0.5, 1, -1) if dense else _bumps_at_lowest(family, draws)


def _bumps_at_lowest(family: Family, ranking: Floats) -> Ints:
    signs = np.full(family.bumps, -1)
    signs[np.argsort(ranking, kind="stable")[: family.active]] = 1
    return signs
