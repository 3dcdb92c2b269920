"""A round that looks for a comb, when the answers show ties but are too few to show their places.

Few of the opening's stripes are as narrow as the gap between values. Here every question colours
cells of about that size at random, so every answer bears on where the values are.
"""

import numpy as np

from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.design import with_rota
from asyncsim.protocols.density.likelihood.fit.atoms import Fingerprints
from asyncsim.protocols.density.likelihood.fit.comb_search import is_probe, window_of
from asyncsim.protocols.density.likelihood.fit.evidence import pooled
from asyncsim.protocols.density.likelihood.fit.grid import on_grid
from asyncsim.protocols.density.likelihood.fit.posterior import Posterior
from asyncsim.protocols.density.likelihood.questions import Paintings

_ANSWERS = 320
_CELLS = (64, 512)


def probe(posterior: Posterior, bits: int, players: int) -> Paintings | None:
    """Such questions, unless they have been asked already or would not help."""
    opening, *later = pooled(posterior.waves)
    grid, masses = posterior.grid, posterior.masses
    prints = Fingerprints(posterior.waves, grid, masses)
    ties = prints.possible_ties()
    power = ties * (2**bits - 1) * opening.contrast**2
    least, most = tuning.PROBE_POWERS
    if (
        any(is_probe(wave.questions) for wave in later)
        or prints.odds_of_ties < tuning.PROBE_ODDS
        or not (players * power > least and opening.counts.sum() * power < most)
    ):
        return None
    random = np.random.Generator(np.random.PCG64DXSM(players))
    # The window holds about twice as many values as the ties would suggest if all were as heavy.
    cells = int(np.clip(2 * tuning.PROBE_CELLS / ties, *_CELLS))
    low, high = window_of(grid, masses)
    # Uneven cells, so that no step can hide by matching theirs.
    cuts = low + (high - low) * (np.arange(cells) + random.random(cells)) / cells
    edges = np.union1d([0, 1], on_grid(grid.domain, cuts))
    paint = random.integers(2**bits, size=(max(_ANSWERS >> bits, 16), len(edges) - 1))
    return with_rota(edges, paint, bits, random)
