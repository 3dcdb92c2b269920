"""The grid on which the law is described, with its atoms, and what the answers say about it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from asyncsim._base.arrays import Floats
from asyncsim.domain import Interval
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.atoms import Fingerprints
from asyncsim.protocols.density.likelihood.fit.evidence import Answers, Evidence, Rows, pooled
from asyncsim.protocols.density.likelihood.fit.field import Whitened
from asyncsim.protocols.density.likelihood.fit.grid import (
    Grid,
    multiples,
    rebin,
)
from asyncsim.protocols.density.likelihood.fit.locate import locate, positive_masses, with_atoms
from asyncsim.protocols.density.likelihood.fit.log_field import log_fields

if TYPE_CHECKING:
    from asyncsim.protocols.density.likelihood.fit.posterior import Posterior

_SURE_PILE = (4.0, 6.0)
"""The standard score from which mass on an end is an atom: for any law, and for a dense one."""


def survey(
    waves: Sequence[Answers],
    domain: Interval,
    start: "Posterior | None",
    cells: int,
    final: bool,
    dense: bool,
) -> tuple[Grid, Floats, Evidence]:
    """The last grid, rough masses on it, and the evidence around them."""
    waves = pooled(waves)
    grid, masses = Grid(np.array([0.0, 1.0]), domain), np.ones(1)
    if start is not None:
        grid, masses = start.grid, start.masses.clip(0) / start.masses.clip(0).sum()
    grid, masses = locate(
        waves, grid, masses, tuning.LATER_ZOOMS if start else tuning.MOST_ZOOMS, final, dense
    )
    masses[: len(grid)] = grid.blurred(masses[: len(grid)], tuning.PILOT_BLUR)
    same = start and (grid.step, grid.comb) == (start.grid.step, start.grid.comb)
    if start and same and np.array_equal(grid.atoms, start.grid.atoms):
        # The last fit knows where the jumps are, and the rough one what it missed.
        rough = rebin(grid.edges, masses[: len(grid)], start.grid.edges)
        masses = 0.2 * np.append(rough, masses[len(grid) :]) + 0.8 * start.masses.clip(0)
        cuts = start.grid.cuts(start.masses, start.draws)
        grid, masses = start.grid.refined(masses / masses.sum(), cells, cuts)
    else:
        grid, masses = grid.moved(masses / masses.sum(), cells, cells // 2)

    # A range clips values to its ends, so a pile there needs less proof than one elsewhere.
    known, ends = len(masses), np.array([domain.low, domain.high])
    trial, rough = with_atoms(grid, masses, ends)
    rows = Rows(waves, trial)
    rough = positive_masses(evidence := rows.weigh(rough))
    lumpiness = rows.lumpiness(rough)
    precision = evidence.information + np.diag(tuning.CELL_COUNT / rough**2)
    variances = np.linalg.solve(precision, np.eye(len(rough))[:, known:])[known:].diagonal()
    piles = rough[known:] ** 2 > _SURE_PILE[dense] ** 2 * variances
    values = trial.atoms[len(grid.atoms) :][piles]
    if len(values):  # Data may lie nearer to an end than any stripes can tell.
        hashes = Fingerprints(waves, grid, masses).odds_of_atoms(values, rough[known:][piles])[0]
        values = values[hashes.diagonal() > -tuning.EXACT_ODDS / 2]
    if grid.step and not grid.comb:
        heavy = np.flatnonzero(rough[: len(grid)] > tuning.OWN_ATOM)
        first, last = domain.from_unit(grid.edges[[heavy, heavy + 1]]) / grid.step
        alone = (first := np.ceil(first - 1e-9)) == np.floor(last + 1e-9)
        values = np.union1d(
            values, multiples(first[alone], grid.step).clip(domain.low, domain.high)
        )
    if len(values):
        grid, masses = with_atoms(grid, masses, values)
        rows = Rows(waves, grid)
        masses = positive_masses(rows.weigh(masses, lumpiness))

    def weigh(masses: Floats, sloped: bool = False) -> Evidence:
        kept, untried = slice(len(masses)), 0 if len(values) else len(rough) - known
        found = rows.weigh(np.pad(masses / masses.sum(), (0, untried)), lumpiness, sloped)
        return Evidence(found.information[kept, kept], found.score[kept], lumpiness)

    # The rough fit follows the noise, so it would give a count that is low by chance too much say.
    seen = without_atoms(weigh(masses), masses, len(grid))[0]
    smooth = next(log_fields(seen, grid, masses[: len(grid)], tuning.LOG_FIELDS[1:])).masses
    # No smooth fit comes near far clusters or lone spikes, and the weights would then be far out.
    misfits = ((np.array([smooth, masses[: len(grid)]]) @ seen.transform - seen.data) ** 2).sum(1)
    room = tuning.SMOOTH_ROOM * len(grid)
    share = min(tuning.SMOOTH_SHARE, room / max(misfits[0] - misfits[1], room))
    masses[: len(grid)] += share * (smooth - masses[: len(grid)])
    return grid, masses, weigh(masses, sloped=True)


def without_atoms(evidence: Evidence, pilot: Floats, cells: int) -> tuple[Whitened, Floats]:
    """The evidence about the cells if the atoms' masses are free, and how those follow from them.

    The atoms' masses are the cells' masses, white noise for each atom and a 1, times the matrix.
    """
    from scipy.linalg import cholesky, solve_triangular

    # Directions that no question measures are held, very loosely, in place.
    ridge = 1e-10 * evidence.information.diagonal() + 1
    order = np.roll(np.arange(len(pilot)), -cells)
    lower = cholesky((evidence.information + np.diag(ridge))[order][:, order], lower=True)
    data = solve_triangular(lower, (evidence.score + ridge * pilot)[order], lower=True)
    atoms = len(pilot) - cells
    effects = np.vstack((-lower[atoms:, :atoms], np.eye(atoms), data[:atoms]))
    to_atoms = effects @ np.linalg.inv(lower[:atoms, :atoms])
    return Whitened(lower[atoms:, atoms:], data[atoms:]), to_atoms
