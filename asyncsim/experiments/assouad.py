"""The Assouad game of the paper's section 4: draw signs, run a protocol, and decode the signs.

A decoder that says + with probability h when Z_i = +1, and with probability a when Z_i = -1,
proves that TV(p_{+i}, p_{-i}) ≥ h - a. So the game measures the average discrepancy from below,
while the theorem limits it from above.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from asyncsim import limits, losses, protocols
from asyncsim._base import checks
from asyncsim._base.arrays import Ints
from asyncsim._base.coins import Coins, derive_seed
from asyncsim.engines import Engine
from asyncsim.errors import InputError, warn
from asyncsim.estimates import Estimate
from asyncsim.experiments.candidates import Candidate, Named
from asyncsim.experiments.conditions import Conditions
from asyncsim.experiments.intervals import Uncertain, mean_interval, share_interval
from asyncsim.experiments.pool import open_pool
from asyncsim.experiments.runner import MAX_RUNS, Experiment, Task, as_seed
from asyncsim.lower_bounds import (
    Ball,
    Family,
    Member,
    WaveletDensity,
    discrepancy_ceiling,
    hard_family,
    prior_bound,
)
from asyncsim.lower_bounds.parameters import check_power
from asyncsim.model import Scheduler
from asyncsim.model.faults import Faults
from asyncsim.problems import Metric


@dataclass(frozen=True)
class GameResult:
    """A protocol's score on a family, with 95% intervals, beside what no protocol can beat.

    `risk`, the mean loss over the prior inside the ball, is at least `bound`. `discrepancy`, as
    far as the decoded signs prove it, is at most `ceiling`.
    """

    protocol: str
    family: Family
    players: int
    bits: int
    r: float
    risk: Uncertain
    bound: float
    discrepancy: Uncertain
    ceiling: float
    runs: int
    seed: int

    def __str__(self) -> str:
        family = self.family
        return (
            f"{self.protocol} on the {family.kind} family (level {family.level}, "
            f"{family.bumps:,} bumps), n = {self.players:,}, ℓ = {self.bits}, "
            f"{self.runs} runs, seed {self.seed}\n"
            f"risk         {self.risk}; "
            f"no protocol is below {self.bound:.3g}\n"
            f"discrepancy  {self.discrepancy:.3f}; "
            f"no protocol is above {self.ceiling:.3f}"
        )


class InstanceRuns:
    """Runs of one density protocol on hard instances. It keeps the first `warnings` only."""

    def __init__(self, protocol: Named, place: Conditions, r: float, seed: int | None) -> None:
        kind = protocols.protocol_class(protocol) if isinstance(protocol, str) else protocol
        self.protocol = protocols.build(kind, {}) if isinstance(kind, type) else kind
        self.place, self.r, self.seed = place, check_power(r), as_seed(seed)
        # The ℓ for which bounds apply: a baseline with no bit limit sends whole samples.
        self.bits = limits.UNLIMITED_BITS if self.protocol.unlimited else place.bits
        if "samples" in place.settings:
            raise InputError("the bounds on hard instances hold for one sample a player only")
        self.epsilon = place.settings.get("epsilon")
        self.count, self.warnings = 0, tuple[str, ...]()

    @contextmanager
    def started(self, scheduler: Any, engine: Any, workers: Any, progress: Any) -> Iterator[Self]:
        candidate = Candidate(self.protocol.name, self.protocol, scheduler)
        loss = Metric("loss", own=partial(_loss, self.r))
        with open_pool(Experiment([candidate], [], [loss]), engine, workers) as self._pool:
            self._progress = progress
            yield self

    def run(
        self,
        jobs: Iterable[tuple[Callable[[], WaveletDensity], tuple[object, ...]]],
        read: Any = None,
    ) -> list[tuple[Any, Any]]:
        """The loss and `read(estimate, instance)` for each function that makes an instance.

        Each comes with an address, and runs share their randomness only if they share that.
        """
        tasks = [
            Task(0, make, self.place, number, derive_seed(self.seed, *address), read)
            for number, (make, address) in enumerate(jobs)
        ]
        found = {}
        for task, run in self._pool.run(tasks):
            found[task.repeat] = run.losses[0], run.reading
            self.count, self.warnings = self.count + 1, self.warnings or run.warnings
            if self._progress is not None:
                self._progress(self.count)
        return [found[number] for number in range(len(tasks))]


def _loss(r: float, result: object, instance: WaveletDensity) -> float:
    if not isinstance(result, Estimate):
        raise InputError(
            f"the protocol returned a {type(result).__name__}: hard instances test density "
            "protocols, whose referee returns an Estimate"
        )
    return losses.lr(result, instance, r)


def assouad_game(
    protocol: Named,
    family: Family | Ball,
    players: int,
    bits: int,
    *,
    r: float = 2,
    repeats: int = 20,
    seed: int | None = None,
    scheduler: Scheduler | str | None = None,
    faults: Faults | None = None,
    engine: Engine | str = "batch",
    workers: int | None = None,
    progress: Callable[[int], None] | None = None,
    **settings: Any,
) -> GameResult:
    """Play `repeats` rounds on a family, or on the hardest family of a ball.

    The protocol sees only its players' samples, as in any run. `progress` is told the number of
    runs so far.
    """
    repeats = checks.whole("repeats", repeats, 2, MAX_RUNS)
    runs = InstanceRuns(protocol, Conditions.of(players, bits, faults, **settings), r, seed)
    if isinstance(family, Ball):
        family = hard_family(family, players, runs.bits, r)
    if not isinstance(family, Family):
        raise InputError(f"the game needs a Ball or a Family, not {family!r}")
    bound = prior_bound(family, players, runs.bits, r, runs.epsilon)
    play = _spike_rounds if family.kind == "spike" else _prior_rounds
    with runs.started(scheduler, engine, workers, progress):
        scored, counts = play(runs, family, repeats)
    warn(runs.warnings)
    return GameResult(
        protocol=runs.protocol.name,
        family=family,
        players=int(players),
        bits=runs.bits,
        r=runs.r,
        risk=mean_interval(scored),
        bound=bound,
        discrepancy=_proved(np.array(counts)),
        ceiling=discrepancy_ceiling(family, players, runs.bits, runs.epsilon),
        runs=runs.count,
        seed=runs.seed,
    )


def _prior_rounds(runs: InstanceRuns, family: Family, repeats: int) -> tuple[list[float], Any]:
    """Equation 13 needs independent signs, so a draw outside the ball is run, but not scored."""
    seeds: list[int] = []
    inside: list[int] = []
    while len(inside) < repeats:
        seeds.append(derive_seed(runs.seed, "signs", len(seeds)))
        inside += [len(seeds) - 1] if family.holds(family.signs(seeds[-1])) else []
    jobs = ((partial(_drawn, family, seed), ("round", n)) for n, seed in enumerate(seeds))
    found = runs.run(jobs, _read)
    return [found[number][0] for number in inside], [counts for _, counts in found]


def _drawn(family: Family, seed: int) -> Member:
    return Member(family, family.signs(seed))


def _spike_rounds(runs: InstanceRuns, family: Family, repeats: int) -> tuple[list[float], Any]:
    """One spike and then the bare baseline, which the prior alone would too seldom draw."""
    bumps = family.bumps
    places = Coins.from_seed(runs.seed, "instance").integers("", bumps, range(repeats))
    spikes = ((partial(_spiked, family, place), ("spike", n)) for n, place in enumerate(places))
    bares = ((partial(_spiked, family, -1), ("baseline", n)) for n in range(repeats))
    rounds = list(zip(runs.run(spikes, _read), runs.run(bares, _read), strict=True))
    scored = [(bumps * spiked[0] + bare[0]) / (bumps + 1) for spiked, bare in rounds]
    return scored, [(spiked[1][0], bare[1][1]) for spiked, bare in rounds]


def _spiked(family: Family, place: int) -> Member:
    return family.member(np.where(np.arange(family.bumps) == place, 1, -1))


def _read(estimate: Estimate, instance: Member) -> Ints:
    """For each sign, +1 first, and each decoder: how many such bumps it read as +, of how many."""
    readings = [instance.family.decode(estimate, shrunk) > 0 for shrunk in (False, True)]
    groups = instance.signs > 0, instance.signs < 0
    return np.array([[(plus[group].sum(), group.sum()) for plus in readings] for group in groups])


def _proved(counts: Ints) -> Uncertain:
    """Even rounds use the decoder that did better on the odd ones, and the other way round.

    Choosing on the very rounds that it scores would overstate the discrepancy.
    """
    chosen = []
    for parity in (0, 1):
        others = counts[1 - parity :: 2].sum(axis=0)
        hits, alarms = others[..., 0] / np.maximum(others[..., 1], 1)
        chosen.append(counts[parity::2, :, np.argmax(hits - alarms)])
    present, absent = np.concatenate(chosen).transpose(1, 2, 0)
    return _difference(_share(*present), _share(*absent))


def _share(pluses: Ints, sizes: Ints) -> Uncertain:
    """Wilson's interval, for as many independent signs as the spread between rounds is worth."""
    if not (worth := float(sizes.sum())):
        return Uncertain(0.5, 0.0, 1.0)
    share = float(pluses.sum()) / worth
    spread = float(np.var(pluses - share * sizes, ddof=1)) * len(sizes) / worth**2
    if spread > 0:
        worth = min(worth, share * (1 - share) / spread)
    return share_interval(share, worth)


def _difference(hits: Uncertain, alarms: Uncertain) -> Uncertain:
    """Newcombe's interval for a difference of two shares."""
    gap = hits.value - alarms.value
    below = math.hypot(hits.value - hits.low, alarms.high - alarms.value)
    above = math.hypot(hits.high - hits.value, alarms.value - alarms.low)
    return Uncertain(gap, gap - below, gap + above)
