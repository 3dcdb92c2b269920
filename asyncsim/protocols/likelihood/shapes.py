"""The shapes that the fitted density is a mixture of, each with mean 0 and deviation 1."""

import math
from functools import cache

import numpy as np

from asyncsim.arrays import Floats

KIND, CENTRE, WIDTH = range(3)
"""The columns of an array of components."""

_ROOT3 = math.sqrt(3)
ANCHORS = np.array(
    [(0, 0), (-_ROOT3, _ROOT3), (0, 0), (-1, -1), (1, 1), (-_ROOT3, 0), (_ROOT3, 0)], dtype=float
)
"""For each kind, two points that data pin down well: its jumps, or else its middle."""
NAMES = ("bell", "box", "cusp", "decay", "growth", "right-skewed", "left-skewed")
_REACH = 16
_STEPS = 1 << 9
_ROW = 2 * _REACH * _STEPS + 1


@cache
def _tables() -> tuple[Floats, Floats]:
    """Every kind's distribution function on a fine grid, end to end, and its increments."""
    from scipy.special import gammainc, ndtr

    z = np.linspace(-_REACH, _REACH, _ROW)
    decay = gammainc(1, np.maximum(z + 1, 0))
    skewed = gammainc(3, np.maximum(z * _ROOT3 + 3, 0))
    box = np.clip(0.5 + z / (2 * _ROOT3), 0, 1)
    cusp = 0.5 - 0.5 * np.sign(z) * np.expm1(-math.sqrt(2) * np.abs(z))
    table = np.array([ndtr(z), box, cusp, decay, 1 - decay[::-1], skewed, 1 - skewed[::-1]])
    return table.ravel(), np.diff(table, append=table[:, -1:]).ravel()


def cell_masses(components: Floats, edges: Floats) -> Floats:
    """One row of cell masses for each component, cut to [0, 1] and normalised."""
    table, increments = _tables()
    position = edges - components[:, CENTRE, None]
    position *= _STEPS / components[:, WIDTH, None]
    position += _REACH * _STEPS
    position.clip(0, _ROW - 1, out=position)
    index = position.astype(np.int64)
    position -= index
    index += components[:, KIND, None].astype(np.int64) * _ROW
    position *= increments.take(index)
    position += table.take(index)
    masses: Floats = position[:, 1:] - position[:, :-1]
    masses /= position[:, -1:] - position[:, :1] + 1e-300
    return masses
