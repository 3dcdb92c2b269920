"""The search for the players that one row of a plan needs. It runs nothing, and reads no clock.

Losses are in units of the target, so a run holds if its loss is at most 1. A power law through the
runs so far predicts the n at which 97 runs in 100 hold: aiming at 90 would miss half of the time.
Only real runs confirm an n. Each n is chosen before its first run, so all its runs are fresh, and
leaving one early can only lower the chance that too small an n passes.
"""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

ROUGH, CLOSE = 4, 12
"""Runs near the answer: for any row's estimate, and to choose among the best rows."""
CONFIRM, RECOMMEND = 20, 60
"""Runs to allow for the short test of the answer itself, in which 19 must hold, and the long."""
_LONG_TEST = (32, 56, 72)
"""The runs after which no miss, one miss and two misses pass the long test.

An n that holds in only 9 runs of 10 passes 5.2% of the time, as it would with 58 of a fixed 60.
"""
_JUMP = 30.0  # the most by which one move multiplies or divides n
_MOST_TRIED = 24  # after so many n, only a failed one is left


@dataclass
class Search:
    """`players` is the best guess, up to `most`. Losses are thought to fall as n^-`exponent`."""

    most: int
    exponent: float = 0.5
    players: int = 10_000
    losses: dict[int, list[float]] = field(default_factory=dict)
    kin: list["Search"] = field(default_factory=list, repr=False, compare=False)
    """The searches whose losses are thought to scatter alike. This one adds itself."""
    _growth: float = 1.12

    def __post_init__(self) -> None:
        self.players = min(self.players, self.most)
        self.kin.append(self)

    def add(self, loss: float) -> None:
        """Record a run with `players`. One with no number for a loss has missed."""
        finite = max(loss, 1e-9) if loss < 1e9 else 1e9
        self.losses.setdefault(self.players, []).append(finite)

    def tally(self, players: int) -> tuple[int, int]:
        """How many runs with so many players missed the target, and how many there were."""
        losses = self.losses.get(players, [])
        return sum(loss > 1 for loss in losses), len(losses)

    def passed(self, test: int = CONFIRM) -> int | None:
        """The fewest players that passed the short or the long test."""
        for players in sorted(self.losses):
            misses, runs = self.tally(players)
            if runs >= _length(test, misses) and misses <= _allowed(runs):
                return players
        return None

    @property
    def answer(self) -> int:
        """The best tested n that is confirmed, or failing that the best guess."""
        return self.passed(RECOMMEND) or self.passed() or self.players

    @property
    def nearby(self) -> int:
        """The runs within a factor of 2 of the best guess."""
        return sum(len(x) for n, x in self.losses.items() if 0.5 <= n / self.players <= 2)

    @property
    def unreachable(self) -> bool:
        """Whether the most players plainly fall short, and no n held in 9 runs of 10."""
        from scipy.special import bdtrc

        misses, runs = self.tally(self.most)
        plain = misses > 1 and bdtrc(misses - 1, runs, 0.1) < 0.011
        return bool(plain) and not any(map(self._met, self.losses))

    def request(self, need: int) -> int:
        """Move `players`, and say how many runs to add there towards `need`: 0 when it is done."""
        if not self.losses:
            return 1
        if self.unreachable:
            return 0
        if self.players in self.losses:
            self.players = self._next(need)
        misses, runs = self.tally(self.players)
        lacking = _length(need, misses) - runs
        if need < CONFIRM:
            lacking = need - self.nearby if len(self.losses) < _MOST_TRIED else 0
            if self.players == self.most and 10 * misses >= runs:  # it may yet be unreachable
                lacking = max(lacking, CLOSE - runs)
        return max(0, min(lacking, max(2, self.nearby // 2 * 2), 10))

    def _met(self, players: int) -> bool:
        misses, runs = self.tally(players)
        return 10 * misses <= runs

    def _next(self, need: int) -> int:
        """Where to run next. Moving forfeits the runs made here, so it takes a good reason."""
        here, wanted, runs = self.players, self._predicted(), len(self.losses[self.players])
        failed = [n for n in self.losses if self.tally(n)[0] > _allowed(max(need, CONFIRM))]
        # No power law fits the cliffs that rounded data gives a quantile's error, so bisect.
        too_few = max((n for n in failed if n < here), default=0)
        if wanted < too_few:
            wanted = math.sqrt(too_few * here)
        if here in failed:
            if wanted < 2 * here:  # near misses in a row mean a plateau, which is to be crossed
                wanted, self._growth = max(wanted, here * self._growth), min(self._growth**2, _JUMP)
        else:
            low, high = (0.85, 1.15) if need < CONFIRM else (0.64, 1.15 + 2 * runs / need)
            if low < wanted / here < high or len(self.losses) >= _MOST_TRIED:
                return here
        wanted = min(max(wanted, here / _JUMP, 10), here * _JUMP)
        unit = 10 ** (math.floor(math.log10(wanted)) - 1)  # the search knows two digits at most
        steps = itertools.count(math.ceil(wanted / unit) * unit, unit)
        there = min(int(next(n for n in steps if n not in failed)), self.most)
        if there in failed:  # the most players: any n that did meet the target is tested further
            return max(filter(self._met, self.losses), default=there)
        # An n that has not failed is never jumped over, and its runs are used if it is near.
        known = (n for n in self.losses if n not in failed and n != here)
        return min((n for n in known if min(here, there - 1) < n < 1.2 * there), default=there)

    def _predicted(self) -> float:
        """The n at which the loss's 97th percentile would meet the target."""
        sizes = np.repeat(list(self.losses), [len(found) for found in self.losses.values()])
        ratios, losses = sizes / self.players, np.concatenate(list(self.losses.values()))
        weights = np.exp(-1.4 * np.log(ratios) ** 2)
        # Defaults change in steps with n, so enough runs at this very n overrule their neighbours.
        if len(self.losses[self.players]) >= CONFIRM:
            weights = (ratios == 1) * 1.0
        # A loss that does not vary is a bias, and gives no sign of how far its plateau reaches.
        moved = losses * ratios ** (slope := self.exponent / (1 if _noise([self]) > 1e-5 else 8))
        # A rare wild run is one miss, however wild.
        usual = np.quantile(moved, 0.8, weights=weights, method="inverted_cdf")
        moved, count = np.minimum(moved, 2.5 * usual), weights.sum()
        mean = np.average(moved, weights=weights)
        # Two deviations above the mean is near the 96th percentile of the normal, half-normal and
        # chi-squared laws alike. A few runs lean on the spread elsewhere, with a wider margin.
        variance = (weights @ (moved - mean) ** 2 + 8 * _noise(self.kin) * mean**2) / (count + 7)
        upper = mean + (1.9 + 1.2 / math.sqrt(count)) * math.sqrt(variance)
        return self.players * math.exp(min(math.log(upper) / slope, 50))


def _noise(searches: list[Search]) -> float:
    """The variance of a loss over its squared mean, among runs with the same n."""
    groups = [x for search in searches for x in search.losses.values() if len(x) > 1]
    if not groups:
        return 0.1
    scatter = np.concatenate([np.divide(x, sum(x) / len(x)) - 1 for x in groups])
    return min(float(scatter @ scatter) / (len(scatter) - len(groups)), 1)


def _length(need: int, misses: int) -> int:
    """The runs that a stage of the search takes, once so many have missed."""
    return _LONG_TEST[min(misses, 2)] if need == RECOMMEND else need


def _allowed(runs: int) -> int:
    """The misses with which so many runs still confirm an n."""
    return min(runs // CONFIRM, 2)
