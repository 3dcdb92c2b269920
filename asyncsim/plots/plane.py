"""A joint density as contours over the data, with its marginals beside it."""

from typing import Any

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from asyncsim._base.arrays import Floats
from asyncsim.errors import InputError
from asyncsim.plane_estimates import PlaneEstimate
from asyncsim.plots.estimate import ESTIMATE, TRUTH
from asyncsim.plots.figure import COLOURS, new_figure, plain
from asyncsim.sources import BoxSource

_CONTOURS = {0.99: COLOURS[2], 0.9: ESTIMATE, 0.5: COLOURS[1]}
_CELLS = 128
_BLURS = (0, 1, 1.5, 2, 3, 4, 6)


def plot_plane(estimate: PlaneEstimate, source: Any = None, ax: Any = None) -> Figure:
    """Contours around the densest 50%, 90% and 99% of the estimate, over `source` if given."""
    if ax is not None:
        raise InputError("the figure of a plane lays out its own three panels: leave out ax")
    truth = source if isinstance(source, BoxSource) else None
    figure, (top, key, main, right) = new_figure(2, 2, (3.9, 3.5))
    main.get_gridspec().set_width_ratios([3, 1])
    main.get_gridspec().set_height_ratios([1, 3])
    top.sharex(main)
    right.sharey(main)
    units = [_edges(estimate, truth, axis) for axis in range(2)]
    edges = [axis.from_unit(cuts) for axis, cuts in zip(estimate.domain.axes, units, strict=True)]
    areas = np.outer(*map(np.diff, units))
    shaded = (estimate if truth is None else truth).cell_masses(units) / areas
    # The shading is scaled to where the mass typically is, which a pile at an edge does not move.
    typical = np.quantile(shaded, 0.8, weights=shaded * areas, method="inverted_cdf")
    fading = PowerNorm(0.3, 0, 3 * typical)
    main.pcolormesh(*edges, shaded.T, cmap="Greys", norm=fading, rasterized=True)
    label = "estimate" if truth is None else "truth" if truth.has_density else "data"
    handles: list[Any] = [Patch(color=TRUTH, label=label)]

    even = np.linspace(0, 1, _CELLS + 1)
    middles = [axis.cell_means(even) for axis in estimate.domain.axes]
    masses = estimate.cell_masses([even, even])
    errors = getattr(estimate, "errors", None) if estimate.masses.shape == masses.shape else None
    for share, colour in _CONTOURS.items():
        heights = contour_heights(masses, errors, share)
        if heights.min() < 1 < heights.max():
            main.contour(*middles, heights.T, [1], colors=colour, linewidths=1.2)
            handles.append(Line2D([], [], color=colour, label=f"{share:.0%} of estimate"))

    for axis, (panel, side) in enumerate(((top, "vertical"), (right, "horizontal"))):
        (name, other), interval = ("xy", "yx")[axis], estimate.domain.axes[axis]
        under = (shaded * areas).sum(axis=1 - axis) / np.diff(units[axis])
        panel.stairs(under, edges[axis], fill=True, color=TRUTH, orientation=side)
        heights = estimate.cell_masses(units).sum(axis=1 - axis) / np.diff(units[axis])
        panel.stairs(heights, edges[axis], baseline=None, color=ESTIMATE, orientation=side)
        if interval.log:
            scale = {"linthresh": interval.knee} if interval.knee else {}
            getattr(main, f"set_{name}scale")("symlog" if scale else "log", **scale)
        main.set(
            **{f"{name}lim": edges[axis][[0, -1]], f"{name}label": plain(estimate.names[axis])}
        )
        panel.set(**{f"{other}ticks": [], f"{other}label": "density"})
        panel.tick_params(which="both", labelbottom=False, labelleft=False)
    key.axis("off")
    key.legend(handles=handles, frameon=False, loc="center", fontsize="small")
    return figure


def contour_heights(masses: Floats, errors: Floats | None, share: float) -> Floats:
    """Heights that pass 1 on the contour around the densest `share` of the masses.

    `errors` has draws of their error along a third axis. The masses are then blurred until that is
    small beside the contour's level, and islands that noise could have made are sunk.
    """
    from scipy.ndimage import gaussian_filter, label

    level = _level(masses, masses, share)
    if errors is None:
        return masses / level
    for width in _BLURS:
        # A peak is cut off first, or blurring it would push the contour outwards.
        heights = gaussian_filter(np.minimum(masses, 4 * level), width)
        noise = gaussian_filter(errors, (width, width, 0))[np.abs(heights - level) < level / 2]
        if not len(noise) or np.median(np.sqrt((noise**2).mean(axis=-1))) < level / 4:
            break
    heights /= _level(heights, masses, share)
    islands, count = label(heights > 1)
    for inside in (islands == number for number in range(1, count + 1)):
        if masses[inside].sum() < 5 * np.sqrt((errors[inside].sum(axis=0) ** 2).mean()):
            heights[inside] = 0
    return np.asarray(heights)


def _level(heights: Floats, masses: Floats, share: float) -> float:
    """The height above which lies this share of the masses."""
    return float(np.quantile(heights, 1 - share, weights=masses, method="inverted_cdf")) * (
        1 - 1e-9
    )


def _edges(estimate: PlaneEstimate, truth: BoxSource | None, axis: int) -> Floats:
    """Edges in [0, 1]. For data they fall between values, so that rounding draws no stripes."""
    even = np.linspace(0, 1, _CELLS + 1)
    if truth is None or truth.has_density:
        return even
    values = np.unique(
        estimate.domain.axes[axis].to_unit(truth.marginal(axis).quantile(np.linspace(0, 1, 4097)))
    )
    gaps = np.append(0, (values[1:] + values[:-1]) / 2)
    nearest = gaps[np.abs(even[:, None] - gaps).argmin(axis=1)]
    return np.union1d(np.where(np.abs(nearest - even) < 1.5 / _CELLS, nearest, even)[1:-1], [0, 1])
