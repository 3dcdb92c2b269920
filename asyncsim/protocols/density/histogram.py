"""The histogram baseline: the scheme that the paper's introduction calls the natural one."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from asyncsim._base import checks
from asyncsim._base.arrays import Array, Floats
from asyncsim.domain import Interval
from asyncsim.errors import InputError
from asyncsim.estimates import RESOLUTION, Estimate, project_to_simplex
from asyncsim.model import Board, Players, Setting
from asyncsim.problems import Density, Metric
from asyncsim.protocols.density import defaults
from asyncsim.protocols.density.drawing import FINE_CELLS, repaired, smoothed
from asyncsim.protocols.distrsim import DirectCounts, Reading
from asyncsim.protocols.flipped_counts import FlippedCounts
from asyncsim.protocols.private_counts import PrivateCounts, carried
from asyncsim.protocols.shared.base import SendsSymbols, UndoesFlips
from asyncsim.protocols.shared.counts import SLACK, bin_name, bin_of


@dataclass(frozen=True, kw_only=True)
class Histogram(SendsSymbols, UndoesFlips):
    """Equal bins in blocks of 2^ℓ - 1; a player names its bin if that lies in its block.

    `bins` is chosen from n and ℓ by default. The frequencies are projected onto the simplex, which
    is best in L2, or with `project=False` scaled to add up to 1, which keeps thin tails.

    `smooth` filters the frequencies and draws a curve through them, both as the counts suggest.
    `log` makes log buckets, as in HdrHistogram, whose frequencies are always scaled. On a linear
    range they are equal in log(x - low + `knee`); on a log range they are the usual bins.

    In a private run a player says its bin's colour, as `PrivateCounts` describes.
    With `message_version=1`, as in release 0.1.0, a value on an edge may fall in the bin below.
    """

    name = "histogram"
    problem = Density()
    referee_only = frozenset({"project", "smooth"})
    has_private_form = True

    bins: int | None = None
    project: bool = True
    smooth: bool = False
    log: bool = False
    knee: float = 0.0
    message_version: int = 2

    def __post_init__(self) -> None:
        self._check("bins", checks.whole, 1, 2**defaults.MAX_LEVEL)
        self._check("knee", checks.real, 0)
        self._check("message_version", checks.whole, 1, 2)
        for option in ("project", "smooth", "log"):
            checks.flag(option, getattr(self, option))

    def aimed_at(self, metric: Metric, keep: Collection[str] = ()) -> Self:
        scale = metric.on_cdf and not self.log and "project" not in keep
        return replace(self, project=False) if scale else self

    def prepare(self, setting: Setting) -> Self:
        if self.knee and (not self.log or setting.interval.log):
            raise InputError("the option knee goes with log=True, on a linear range")
        if self.bins is not None:
            return self
        width = 1 if setting.epsilon else 2**setting.bits - 1
        family = "buckets" if self.log else "smooth" if self.smooth else "steps"
        if setting.epsilon and family == "steps":
            family = "private steps" if self.project else "private sums"

        def variance(bins: int) -> float:
            carrier = DirectCounts(bins, setting.bits, range(setting.players))
            batch = float(carrier.blocks)
            noisy = carried(carrier, setting)
            if isinstance(noisy, PrivateCounts):  # Flips move no private default.
                batch = replace(noisy, flip=0.0).inflation
            elif family != "steps" and isinstance(noisy, FlippedCounts):
                batch *= noisy.inflation
            # The noise of a distribution function does not add up over the bins.
            return (1 if self.log else bins) * batch / setting.players

        # Past one block, a last block that is not full would waste its players.
        sizes = sorted({k if k <= width + 1 else k - k % width for k in defaults.SIZES})
        rule = defaults.SMOOTHNESS[family], defaults.ROUGHNESS[family]
        bins = defaults.balanced(sizes, variance, *rule)
        if self.smooth and not setting.flip:  # Bins within one message cost the filter nothing.
            bins = max(bins, min(width + 1, FINE_CELLS, setting.players // 8))
        return replace(self, bins=bins)

    def carrier(self, setting: Setting) -> DirectCounts:
        assert self.bins is not None
        return carried(DirectCounts(self.bins, setting.bits, range(setting.players)), setting)

    def edges(self, bins: int, interval: Interval) -> Floats | None:
        """The bins' edges in [0, 1], or None if they are equal."""
        if not self.log or interval.log:
            return None
        return _log_edges(bins, Interval(0, interval.span, True, self.knee))

    def symbols_of(self, players: Players) -> Array:
        assert self.bins is not None
        edges = self.edges(self.bins, players.setting.interval)
        slack = SLACK * (self.message_version > 1)
        if edges is None:
            return bin_of(players.x, self.bins, slack)
        # The range's low end stays in the first bucket, however narrow that is.
        starts = np.maximum(edges[1:-1] - slack, RESOLUTION)
        return starts.searchsorted(players.x, "right")

    def symbol_name(self, setting: Setting, symbol: int) -> str:
        assert self.bins is not None
        interval = setting.interval
        return bin_name(symbol, self.bins, interval, self.edges(self.bins, interval))

    async def referee(self, board: Board) -> Estimate:
        return await self.decode(board, self.carrier(board.setting))

    async def decode(self, board: Board, carrier: DirectCounts) -> Estimate:
        """Hear the players' bins through this carrier. A fleet gives the one that it stored."""
        reading = carrier.read(await carrier.gather(board))
        # Bins with few samples do no harm to a distribution function, nor after filtering.
        carrier.appraise(board, reading.samples, 0 if self.log or self.smooth else carrier.symbols)
        return self.estimate(reading, board.setting.interval, type(carrier) is DirectCounts)

    def estimate(self, reading: Reading, interval: Interval, clean: bool = True) -> Estimate:
        """The estimate from the bins' frequencies, which are `clean` if no noise was undone."""
        valid = project_to_simplex if self.project and not self.log else repaired
        masses = (
            smoothed(reading.law, reading.samples, valid, clean)
            if self.smooth
            else valid(reading.law)
        )
        return Estimate(masses, interval, self.edges(len(masses), interval))


@lru_cache(maxsize=16)
def _log_edges(bins: int, scale: Interval) -> Floats:
    return scale.from_unit(np.arange(bins + 1) / bins) / scale.high


@dataclass(frozen=True, kw_only=True)
class EmpiricalDistribution(Histogram):
    """The samples' own distribution function, with no bit limit, to 1/65,536 of the range."""

    name = "empirical"
    unlimited = True
    has_private_form = False

    bins: int | None = 2**16
    project: bool = False
    message_version: int = 1

    async def referee(self, board: Board) -> Estimate:
        # Not the histogram's own, which warns of bins with few samples: here those do no harm.
        carrier = self.carrier(board.setting)
        shares = carrier.read(await carrier.gather(board)).law
        return Estimate(repaired(shares), board.setting.interval)
