"""A first, rough fit that assumes nothing about shape, and so finds where the law lies.

Each stage fits positive masses to a few cells, then cuts the heavy ones. Ever finer stripes become
readable on the way, as in unwrapping a phase.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from asyncsim._base.arrays import Floats
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.atoms import Fingerprints
from asyncsim.protocols.density.likelihood.fit.comb_search import find_comb
from asyncsim.protocols.density.likelihood.fit.evidence import Answers, Evidence, Rows
from asyncsim.protocols.density.likelihood.fit.grid import NARROWEST, Grid, on_grid

_MOST_ATOMS = 16
_SOME_TIES, _COARSE_TIES = (0.5, 2.0), 0.012
"""A comb is sought from these log odds of ties, without a step and with, or from this chance."""
_FADED = (0.004, 0.01)
"""An atom on an end, or within the range, whose mass has fallen this low was a mistake."""


def positive_masses(evidence: Evidence, share: float = 1.0) -> Floats:
    """The likeliest masses if each had a small count of its own, by an interior-point method.

    With a smaller `share` of the usual count, more of the masses are next to nothing.
    """
    from scipy.linalg.lapack import dposv

    information, cells, least = evidence.information, len(evidence.score), share * tuning.CELL_COUNT
    masses = np.full(cells, 1 / cells)
    prices = np.full(cells, np.abs(information @ masses - evidence.score).max() + cells)
    for _ in range(40):
        count = max(0.1 * masses @ prices / cells, least)
        system = information + np.diag(prices / masses + 1e-13 * information.diagonal())
        step = dposv(system, evidence.score - information @ masses + count / masses)[1]
        repricing = (count - prices * step) / masses - prices
        part = 1 / max(1, -1.05 * min((step / masses).min(), (repricing / prices).min()))
        masses, prices = masses + part * step, prices + part * repricing
        if count == least and part == 1 and np.abs(step / masses).max() < 0.3:
            break
    return np.asarray(masses / masses.sum())


def locate(
    waves: Sequence[Answers], grid: Grid, masses: Floats, stages: int, final: bool, dense: bool
) -> tuple[Grid, Floats]:
    """From a first guess to a grid with no heavy cell, its atoms, step and comb, and its masses."""
    steps: list[float] = []
    combed = bool(grid.comb)
    for _ in range(stages):
        grid, masses = grid.moved(masses, tuning.LOCATING_CELLS)
        rows = Rows(waves, grid)
        for _ in range(2):
            masses = positive_masses(rows.weigh(masses))
        plain = replace(grid, step=0.0, comb=None)
        prints, comb = Fingerprints(waves, plain, masses), grid.comb
        # One false atom would outweigh all other squared error, so ties must be plain to see.
        tied = not dense or grid.step or comb or len(grid.atoms) or prints.ties()
        step = prints.step(comb, grid.step) if tied else 0.0
        left = Fingerprints(waves, grid, masses) if grid.step or grid.comb else prints
        # A fine step that explains the ties leaves nothing for a comb.
        unexplained = step == grid.step and left.odds_of_ties > _SOME_TIES[bool(step)]
        ripe = tied and not combed and (grid.step or _spans_many_cells(grid, masses))
        if ripe and (unexplained or prints.ties() > _COARSE_TIES):
            rows = Rows(waves, plain) if grid.step else rows
            combed, comb = True, find_comb(waves, rows, plain, masses, prints)
            # Paintings that followed a doubtful comb could neither prove nor refute it.
            comb = comb if comb and (final or comb.odds > tuning.SURE_COMB_ODDS) else None
            step = prints.step(comb, step) if comb else step
        comb = None if comb and step > 0.99 * comb.step else comb
        if (step, comb) != (grid.step, grid.comb) and (steps := [*steps, step]).count(step) < 3:
            grid, masses = _unfaded(replace(grid, step=step, comb=comb), masses)
            continue
        atoms = left.atoms()[: max(_MOST_ATOMS - len(grid.atoms), 0)] if tied else grid.atoms
        grid, masses = with_atoms(*_unfaded(grid, masses), atoms)
        if len(atoms):
            continue
        heavy = masses[: len(grid)] > tuning.HEAVY_CELL
        heavy[grid.points[1][grid.points[1] < len(grid)]] = False
        heavy[grid.teeth[1]] = False
        if not (heavy & (grid.widths > 4 * NARROWEST)).any():
            break
    return grid, masses


def _unfaded(grid: Grid, masses: Floats) -> tuple[Grid, Floats]:
    least = np.where(np.isin(grid.atoms, [grid.domain.low, grid.domain.high]), *_FADED)
    kept = np.append(np.ones(len(grid), bool), masses[len(grid) :] > least)
    return replace(grid, atoms=grid.atoms[kept[len(grid) :]]), masses[kept] / masses[kept].sum()


def _spans_many_cells(grid: Grid, masses: Floats) -> bool:
    """Whether the fit has zoomed in far enough to show the shape of the law's bulk."""
    shares = masses[: len(grid)] / masses[: len(grid)].sum()
    return bool(np.ptp(shares.cumsum().searchsorted([0.1, 0.9])) >= 16 and shares.max() < 0.2)


def with_atoms(grid: Grid, masses: Floats, values: Floats) -> tuple[Grid, Floats]:
    """The grid with atoms at these values too. Each takes half of its cell's mass."""
    points = on_grid(grid.domain, values)
    new = ~np.isin(points, on_grid(grid.domain, grid.atoms))
    cells = grid.edges[1:-1].searchsorted(points[new], "right")
    masses = np.append(masses, masses[cells] / 2)
    masses[cells] /= 2
    return replace(grid, atoms=np.append(grid.atoms, values[new])), masses / masses.sum()
