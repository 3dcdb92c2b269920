"""From the states of chains to cell masses: their mean, draws, and an estimate of their risk."""

from collections.abc import Sequence

import numpy as np

from asyncsim.arrays import Floats
from asyncsim.protocols.likelihood import grid
from asyncsim.protocols.likelihood.chain import State
from asyncsim.protocols.likelihood.shapes import SIZE, cell_masses
from asyncsim.protocols.likelihood.texture import Basis

_AT_ONCE = 8


def risk(states: Sequence[State], basis: Basis, cost: float) -> float:
    """The mean's squared residual, plus `cost` for each degree of freedom (Stein's is 2).

    The degrees of freedom of a posterior mean are the posterior variance of its fitted values.
    """
    damping = 1 / (1 + np.array([state.strength for state in states])[:, None] * basis.spectrum)
    mean = (np.array([state.residual for state in states]) * damping).mean(axis=0)
    drawn = np.array([state.drawn_residual for state in states]) * damping
    return float(mean @ mean + cost * ((drawn - mean) ** 2 + 1 - damping).sum(axis=1).mean())


def mean_masses(shares: Sequence[tuple[State, float]], basis: Basis, edges: Floats) -> Floats:
    """The weighted average of the states' conditional means, as a law on the subdivided cells."""
    fine = grid.subdivide(edges)
    everything = np.concatenate([state.components[:, :SIZE] for state, _ in shares])
    components, which = np.unique(everything, axis=0, return_inverse=True)
    weights = np.bincount(which.ravel(), np.concatenate([s.weights * part for s, part in shares]))
    field = np.array([part for _, part in shares]) @ basis.field(
        np.array([state.residual for state, _ in shares]),
        np.array([state.strength for state, _ in shares]),
    )
    masses = grid.spread(edges, field)
    for first in range(0, len(weights), _AT_ONCE):
        rows = slice(first, first + _AT_ONCE)
        masses += weights[rows] @ cell_masses(components[rows], fine)
    return _valid(masses, np.diff(fine))


def _valid(masses: Floats, widths: Floats) -> Floats:
    """Negative mass cancels the mass next to it, which leaves the distribution function in place.

    Clipping it to zero instead would pile up false mass wherever the law has none.
    """
    from scipy.optimize import isotonic_regression

    rising = isotonic_regression(masses.cumsum(), weights=widths).x.clip(0, max(masses.sum(), 0))
    valid: Floats = np.diff(rising, prepend=0).clip(0) + 1e-13 * widths
    return valid / float(valid.sum())


def draw_masses(
    states: Sequence[State], basis: Basis, edges: Floats, random: np.random.Generator
) -> Floats:
    """One draw of the cell masses for each state; the texture's by Matheron's rule."""
    strengths = np.array([state.strength for state in states])
    white, noise = random.standard_normal((2, len(states), len(edges) - 1))
    free = np.sqrt(strengths)[:, None] * white @ basis.root
    residuals = np.array([s.drawn_residual for s in states]) - free @ basis.transform - noise
    sums = np.array([state.drawn @ cell_masses(state.components, edges) for state in states])
    draws: Floats = sums + free + basis.field(residuals, strengths)
    return draws
