"""The cells on which the likelihood is computed. They follow the fit, so they zoom in on atoms."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.domain import Interval
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.comb import Comb
from asyncsim.protocols.density.likelihood.questions import EDGE_UNIT

PARTS = 8
"""The estimate is reported on cells this many times finer, since its shapes are known exactly."""
NARROWEST = 16 * EDGE_UNIT
_MOST_POINTS = 4


def on_grid(domain: Interval, values: Floats) -> Floats:
    """The points of [0, 1] that players with these values hold."""
    return np.rint(domain.to_unit(values) / EDGE_UNIT) * EDGE_UNIT


def multiples(counts: Floats, step: float) -> Floats:
    """These multiples of a round step, as they would be read from text: 0.3, not 3 * 0.1."""
    for ratio in (Fraction(step).limit_denominator(10**4), Fraction(repr(step))):
        if float(ratio) == step and max(ratio.as_integer_ratio()) < 2**53:
            return counts * float(ratio.numerator) / float(ratio.denominator) + 0.0
    return counts * step + 0.0


@dataclass(frozen=True, eq=False)
class Grid:
    """Where a law may have mass: in cells of [0, 1], and then at `atoms`.

    A law is one mass for each cell and each atom. A cell's mass is spread evenly, over the whole
    cell or, if the data are rounded to `step`, over the few multiples of it in the cell. With a
    `comb` it gathers on the cell's few teeth instead, and any finer step is left to the estimate.
    """

    edges: Floats
    domain: Interval = field(default_factory=Interval)
    atoms: Floats = field(default_factory=lambda: np.zeros(0))
    """Values in the data's units."""
    step: float = 0.0
    comb: Comb | None = None

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def widths(self) -> Floats:
        """The cells' widths."""
        return np.diff(self.edges)

    @cached_property
    def points(self) -> tuple[Floats, Ints, Floats]:
        """The points of [0, 1] with mass of their own, whose mass they share, and their shares."""
        values, owners = self.atoms, len(self) + np.arange(len(self.atoms))
        if self.step and not self.comb:
            ends = self.domain.from_unit(self.edges) / self.step
            firsts = np.append(np.ceil(ends[:-1] - 1e-9), np.floor(ends[-1] + 1e-9) + 1)
            counts = np.diff(firsts)[:, None]
            cells, nth = ((np.arange(_MOST_POINTS) < counts) & (counts <= _MOST_POINTS)).nonzero()
            values = np.append(multiples(firsts[cells] + nth, self.step), values)
            owners = np.append(cells, owners)
        return on_grid(self.domain, values), owners, 1 / np.bincount(owners)[owners]

    @cached_property
    def teeth(self) -> tuple[Floats, Ints]:
        """The ends of the teeth in cells that have only a few, and those cells."""
        if not self.comb:
            return np.zeros((0, 2)), np.zeros(0, np.int64)
        ends = np.rint(self.comb.teeth(self.domain)[1] / EDGE_UNIT) * EDGE_UNIT
        ends = ends[ends[:, 0] < ends[:, 1]]
        cells = self.edges[1:-1].searchsorted(ends.mean(axis=1))
        few = np.bincount(cells)[cells] <= _MOST_POINTS
        return ends[few], cells[few]

    def moved(self, masses: Floats, cells: int, spare: int = 0) -> tuple["Grid", Floats]:
        """A grid of about `cells` cells that suit the law `masses`, and that law on it.

        Up to `spare` more cells soften sudden changes of width.
        """
        within, at_atoms = np.split(masses, [len(self)])
        edges = graded(regrid(self.edges, within, cells), spare)
        if self.comb:
            cuts = self.comb.teeth(self.domain)[0]
            inside = (edges > cuts[0]) & (edges < cuts[-1])
            nearest = np.rint(np.interp(edges[inside], cuts, np.arange(len(cuts)))).astype(int)
            edges = np.union1d(edges[~inside], np.rint(cuts[nearest] / EDGE_UNIT) * EDGE_UNIT)
        elif self.step:
            # Each cell holds whole multiples of the step, with the values that round to them.
            counts = np.unique(np.floor(self.domain.from_unit(edges[1:-1]) / self.step))
            cuts = counts[(counts * self.step >= self.domain.low)] + 0.5
            cuts = cuts[(cuts + 0.5) * self.step <= self.domain.high] * self.step
            edges = np.union1d([0, 1], on_grid(self.domain, cuts))
        return replace(self, edges=edges), np.append(rebin(self.edges, within, edges), at_atoms)

    def refined(self, masses: Floats, cells: int, cuts: Floats) -> tuple["Grid", Floats]:
        """As `moved`, but only adding edges, so that paintings of the old cells cut no new one.

        The first of `cuts` are added too, as far as there is room.
        """
        wanted = self.moved(masses, cells)[0]
        inner, narrower = wanted.edges[1:-1], np.minimum(wanted.widths[1:], wanted.widths[:-1])
        edges = np.union1d(self.edges, cuts[: max(round(1.4 * cells) - len(self), 0)])
        holders = edges[1:-1].searchsorted(inner, "right")
        room = np.minimum(inner - edges[holders], edges[holders + 1] - inner)
        edges = np.union1d(edges, inner[room > 0.7 * narrower])
        if len(edges) > 1.6 * cells:
            return self.moved(masses, cells, cells // 2)
        within, at_atoms = np.split(masses, [len(self)])
        return replace(self, edges=edges), np.append(rebin(self.edges, within, edges), at_atoms)

    def cuts(self, masses: Floats, draws: Floats) -> Floats:
        """New edges, the most useful first, in the cells that may hold much of the error.

        Paintings see only whole cells, so they can place a jump or a peak only if its cell is cut.
        """
        heights, widths = np.pad(masses[: len(self)] / self.widths, 1, "edge"), self.widths
        doubt = ((draws - masses)[:, : len(self)] ** 2).mean(axis=0) / widths
        # The part of a change in height that a slope through both neighbours does not explain.
        middles = np.concatenate(
            ([-widths[0] / 2], self.edges[1:] - widths / 2, [1 + widths[-1] / 2])
        )
        bends = np.diff(np.diff(heights) / np.diff(middles)) * widths
        errors = (doubt + bends**2 * widths / 12) * (widths > 4 * NARROWEST)
        worth = errors[:, None] / [4, 1, 4] - tuning.SPLIT_ABOVE * doubt.mean()
        cuts = self.edges[:-1, None] + widths[:, None] * [0.25, 0.5, 0.75]
        best = np.argsort(-worth, axis=None)[: 0 if self.step or self.comb else (worth > 0).sum()]
        return np.asarray(np.rint(cuts.flat[best[: tuning.MOST_SPLITS]] / EDGE_UNIT) * EDGE_UNIT)

    def blurred(self, masses: Floats, cells: float) -> Floats:
        """The masses after blurring the density over about this many cells each way."""
        from scipy.ndimage import gaussian_filter1d

        mass, width = gaussian_filter1d(np.array([masses.clip(0), self.widths]), cells)
        # A wide cell beside narrow ones must not be filled to their height.
        blurred: Floats = mass * np.minimum(self.widths / width, 1.5) + 1e-12 * self.widths
        return blurred * float((masses.clip(0).sum() + 1e-12) / blurred.sum())


def regrid(edges: Floats, masses: Floats, cells: int) -> Floats:
    """About `cells` new cells: some everywhere, more where there is mass or the density changes."""
    widths = np.diff(edges)
    masses = masses.clip(0) + 1e-12 * widths
    heights = np.pad(masses / widths, 1, "edge")
    # Against the narrower of two neighbours, or the wide cell beside an atom would take them all.
    padded = np.pad(widths, 1, "edge")
    change = np.cbrt(np.diff(heights) ** 2 * np.minimum(padded[1:], padded[:-1]))
    change = np.minimum(change[1:] + change[:-1], 10 * change.mean()) + 1e-3 * widths
    needs = np.array([widths, np.sqrt(masses * widths), masses, change])
    need = (tuning.CELL_SHARES / needs.sum(axis=1)) @ needs
    # Neighbours share a cell's need, because a feature may turn out to lie just across its edge.
    need = np.convolve(np.pad(need, 1, "edge"), [0.2, 0.6, 0.2], "valid")
    need = np.minimum(need * cells / need.sum(), widths / NARROWEST)
    total = np.concatenate(([0], np.cumsum(need)))
    new = np.interp(np.linspace(0, total[-1], cells + 1), total, edges)
    # Round edges let most players find their cell in a table.
    gaps = np.maximum(np.diff(new), NARROWEST)
    unit = 2 ** np.floor(np.log2(np.minimum(gaps[1:], gaps[:-1]) / 16))
    return np.unique(np.concatenate(([0], np.rint(new[1:-1] / unit) * unit, [1])))


def graded(edges: Floats, spare: int) -> Floats:
    """The edges, and up to `spare` more, so that no cell is far wider than its neighbour.

    A tail would otherwise lie at one side of a wide cell, and be taken for no tail at all.
    """
    most = len(edges) + spare
    while True:
        widths = np.diff(edges)
        steps = np.rint(1.5 * widths / EDGE_UNIT) * EDGE_UNIT
        after = (edges[1:-1] + steps[:-1])[widths[1:] > 3.5 * widths[:-1]]
        before = (edges[1:-1] - steps[1:])[widths[:-1] > 3.5 * widths[1:]]
        if not 0 < len(after) + len(before) <= most - len(edges):
            return edges
        edges = np.sort(np.concatenate((edges, after, before)))


def rebin(edges: Floats, masses: Floats, new: Floats) -> Floats:
    """The masses of the `new` cells, if each old cell's mass is spread evenly."""
    return np.diff(np.interp(new, edges, np.concatenate(([0], np.cumsum(masses)))))


def subdivide(edges: Floats) -> Floats:
    """The edges after cutting every cell into `PARTS` equal parts."""
    return np.interp(np.arange((len(edges) - 1) * PARTS + 1) / PARTS, np.arange(len(edges)), edges)


def spread(edges: Floats, masses: Floats) -> Floats:
    """Masses for the subdivided cells, sloping gently where the neighbours agree on a direction."""
    widths = np.diff(edges)
    slopes = np.pad(np.diff(masses / widths) / (widths[1:] + widths[:-1]) * 2, 1)
    left, right = slopes[:-1], slopes[1:]
    slope = np.where(left * right > 0, 2 * left * right / (left + right + 1e-300), 0)
    offsets = (np.arange(PARTS) + 0.5) / PARTS - 0.5
    parts: Floats = (masses[:, None] + (slope * widths**2)[:, None] * offsets) / PARTS
    return parts.ravel()


def tamed(edges: Floats, fine: Floats) -> Floats:
    """Masses on the subdivided cells, with no peak that the next cells do not suggest.

    A shape may be far narrower than its cell, but no answer that the fit has read says so.
    """
    parts, widths = fine.reshape(-1, PARTS), np.diff(edges)
    even = parts.mean(axis=1)
    heights = np.pad(even / widths, 1, "edge")
    room = 1.5 * np.ptp([heights[:-2], heights[1:-1], heights[2:]], axis=0) * widths
    kept = room / np.maximum(parts.max(axis=1) - even, room + 1e-300)
    return np.ravel(even[:, None] + kept[:, None] * (parts - even[:, None]))


def valid(edges: Floats, masses: Floats) -> Floats:
    """Signed masses made positive: negative mass cancels the mass next to it.

    Clipping it to zero instead would pile up false mass wherever the law has none.
    """
    from scipy.optimize import isotonic_regression

    widths = np.diff(edges)
    rising = isotonic_regression(masses.cumsum(), weights=widths).x.clip(0, max(masses.sum(), 0))
    return np.diff(rising, prepend=0).clip(0)
