"""The referee's fit: alternately sample mixtures, and rebuild the grid and weights around them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asyncsim.arrays import Floats
from asyncsim.protocols.likelihood import grid
from asyncsim.protocols.likelihood.chain import Chain, State
from asyncsim.protocols.likelihood.evidence import Answers, weigh
from asyncsim.protocols.likelihood.shapes import cell_masses
from asyncsim.protocols.likelihood.texture import Basis, diagonalise

P = dict(
    cold=((128, 25), (160, 25), (192, 25), (256, 25)),
    warm=((256, 20),),
    final=(320, 200),
    interim=(256, 80),
)
_PARTS = 8


@dataclass(frozen=True)
class Posterior:
    """What the answers say about the density."""

    edges: Floats
    masses: Floats
    """The posterior mean, on the cells between `edges`."""
    fine: Floats
    """The same, with every cell cut into equal parts."""
    draws: Floats
    """Rows of cell masses drawn from the posterior."""
    lumpiness: float
    last: State


def fit(
    waves: Sequence[Answers], flip: float, start: Posterior | None = None, final: bool = True
) -> Posterior:
    """The posterior after `waves`. It is a function of the counts: the sampler's seed is fixed."""
    random = np.random.Generator(np.random.PCG64DXSM(len(waves)))
    if start is None:
        edges, masses = np.array([0.0, 1.0]), np.ones(1)
        components, strength = np.array([[1, 0.5, 0.3]]), 1.0
    else:
        edges, masses = grid.subdivide(start.edges, _PARTS), start.fine
        components, strength = start.last.components, start.last.strength
    stages = (*(P["cold"] if start is None else P["warm"]), P["final"] if final else P["interim"])
    for number, (cells, sweeps) in enumerate(stages, 1):
        coarse = edges if len(masses) == 1 else edges[::_PARTS]
        new = grid.regrid(coarse, grid.rebin(edges, masses, coarse), cells)
        pilot = grid.rebin(edges, masses, new)
        evidence = weigh(waves, flip, new, pilot, True)
        basis = diagonalise(evidence, new, pilot)
        chain = Chain(basis, new, components, strength, random)
        states = [chain.sweep() for _ in range(sweeps)][min(sweeps // 2, 20) :]
        components, strength = states[-1].components, states[-1].strength
        edges, masses = grid.subdivide(new, _PARTS), _mean(states, basis, new)
    return Posterior(
        new,
        masses.reshape(-1, _PARTS).sum(axis=1),
        masses,
        _draws(states, basis, new, random),
        evidence.lumpiness,
        states[-1],
    )


def _mean(states: Sequence[State], basis: Basis, edges: Floats) -> Floats:
    """The average of the states' conditional means, on subdivided cells."""
    fine = grid.subdivide(edges, _PARTS)
    components, which = np.unique(
        np.concatenate([s.components for s in states]), axis=0, return_inverse=True
    )
    weights = np.bincount(which, np.concatenate([s.weights for s in states])) / len(states)
    masses = np.zeros(len(fine) - 1)
    for first in range(0, len(weights), 8):
        masses += weights[first : first + 8] @ cell_masses(components[first : first + 8], fine)
    field = basis.field(
        np.array([s.residual for s in states]), np.array([s.strength for s in states])
    ).mean(axis=0)
    coarse = masses.reshape(-1, _PARTS)
    shape = (coarse + 1e-12) / (coarse + 1e-12).sum(axis=1, keepdims=True)
    masses = np.maximum(masses + (field[:, None] * shape).ravel(), 0) + 1e-12 * np.diff(fine)
    return masses / masses.sum()


def _draws(
    states: Sequence[State], basis: Basis, edges: Floats, random: np.random.Generator
) -> Floats:
    """One draw of the cell masses for each state."""
    strengths = np.array([s.strength for s in states])
    white, noise = random.standard_normal((2, len(states), len(edges) - 1))
    free = np.sqrt(strengths)[:, None] * white @ basis.root
    residuals = np.array([s.drawn_residual for s in states]) - free @ basis.transform - noise
    mixtures = np.array([s.drawn @ cell_masses(s.components, edges) for s in states])
    return mixtures + free + basis.field(residuals, strengths)
