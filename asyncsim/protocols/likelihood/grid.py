"""The cells on which the likelihood is computed. They follow the fit, so they zoom without end."""

import numpy as np

from asyncsim.arrays import Floats
from asyncsim.protocols.likelihood.questions import EDGE_UNIT

_NARROWEST = 64 * EDGE_UNIT


def regrid(edges: Floats, masses: Floats, cells: int) -> Floats:
    """About `cells` new cells: some everywhere, more where there is mass or the density changes."""
    widths = np.diff(edges)
    density = np.pad(masses / widths, 1, "edge")
    change = np.abs(np.diff(density))
    needs = (
        (0.3, widths),
        (0.25, np.sqrt(masses * widths)),
        (0.15, masses),
        (0.3, np.cbrt((change[1:] + change[:-1]) ** 2 * widths) + 1e-3 * widths),
    )
    need = sum(share * part / part.sum() for share, part in needs)
    # Neighbours share a cell's need, because a feature may turn out to lie just across its edge.
    need = np.convolve(np.pad(need, 1, "edge"), [0.2, 0.6, 0.2], "valid")
    need = np.minimum(need * cells / need.sum(), widths / _NARROWEST)
    total = np.concatenate(([0], np.cumsum(need)))
    new = np.interp(np.linspace(0, total[-1], cells + 1), total, edges)
    # Round edges let players find their cell in a table.
    gaps = np.diff(new)
    unit = np.maximum(2 ** np.floor(np.log2(np.minimum(gaps[1:], gaps[:-1]) / 4)), EDGE_UNIT)
    return np.unique(np.concatenate(([0], np.rint(new[1:-1] / unit) * unit, [1])))


def rebin(edges: Floats, masses: Floats, new: Floats) -> Floats:
    """The masses of the `new` cells, if each old cell's mass is spread evenly."""
    return np.diff(np.interp(new, edges, np.concatenate(([0], np.cumsum(masses)))))


def subdivide(edges: Floats, parts: int) -> Floats:
    """The edges after cutting every cell into equal parts."""
    return np.interp(np.arange((len(edges) - 1) * parts + 1) / parts, np.arange(len(edges)), edges)
