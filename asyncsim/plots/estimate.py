"""An estimate drawn over the data or density that it estimates."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from asyncsim.arrays import Floats
from asyncsim.errors import AsyncsimWarning, InputError
from asyncsim.estimates import Estimate
from asyncsim.files import PathLike
from asyncsim.plots.figure import COLOURS, new_figure, plain, save_figure
from asyncsim.scenario import Run
from asyncsim.sources import BoundedSource, Empirical, Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRUTH, _ESTIMATE = "#b8b8b8", COLOURS[0]
_POINTS, _DATA_BINS = 1024, 200


def plot_run(run: Run, path: PathLike | None = None) -> "Figure":
    """A run's estimate over its source."""
    scenario = run.scenario
    budget = "no bit limit" if scenario.protocol.unlimited else f"ℓ = {scenario.bits}"
    title = (
        f"{scenario.protocol.name} on {scenario.source.name}: n = {scenario.players:,}, {budget}"
    )
    return plot_estimate(run.result, scenario.source, path, title)


def plot_estimate(
    estimate: Estimate, source: Source | None = None, path: PathLike | None = None, title: str = ""
) -> "Figure":
    """The pdf and the cdf, with 90% bands if the estimate has them, over `source` if given."""
    if not isinstance(estimate, Estimate):
        raise InputError(f"only a density estimate can be drawn, not a {type(estimate).__name__}")
    truth = source if isinstance(source, BoundedSource) else None
    domain = estimate.domain
    figure, (left, right) = new_figure(columns=2)
    units = np.linspace(*_view(estimate, truth), _POINTS + 1)
    edges, x = domain.from_unit(units), domain.from_unit((units[1:] + units[:-1]) / 2)
    # On a log axis, areas are right for the density per decade.
    widths = np.diff(np.log10(edges) if domain.log else edges)
    stretch = np.diff(edges) / widths

    if truth is not None:
        label = "data" if isinstance(truth, Empirical) else "true density"
        bins = _data_bins(truth, edges) if isinstance(truth, Empirical) else edges
        heights = _masses(truth, bins) / np.diff(np.log10(bins) if domain.log else bins)
        left.stairs(heights, bins, fill=True, color=_TRUTH, label=label)
        right.plot(edges, truth.cdf(edges), color=_TRUTH, linewidth=4, label=label)
    left.plot(
        x, _masses(estimate, edges) / widths, color=_ESTIMATE, linewidth=1.3, label="estimate"
    )
    right.plot(edges, estimate.cdf(edges), color=_ESTIMATE, linewidth=1.3, label="estimate")
    left.set_ylim(0, 1.1 * left.get_ylim()[1])
    if hasattr(estimate, "pdf_band") and hasattr(estimate, "cdf_interval"):
        shade = {"color": _ESTIMATE, "alpha": 0.25, "linewidth": 0, "label": "90% band"}
        low, high = estimate.pdf_band(x)
        left.fill_between(x, low * stretch, high * stretch, **shade)
        right.fill_between(x, *estimate.cdf_interval(x), **shade)

    left.set_ylabel("density per decade" if domain.log else "density")
    right.set_ylabel("share at or below")
    for axes in (left, right):
        axes.set_xscale("log" if domain.log else "linear")
        axes.set_xlim(edges[0], edges[-1])
        axes.set_xlabel(plain(source.name) if isinstance(source, Empirical) else "x")
    right.legend(frameon=False, loc="lower right")
    figure.suptitle(plain(title))
    return save_figure(figure, path)


def _masses(distribution: Any, edges: Floats) -> Floats:
    """The mass between edges. The first cell includes its lower edge, where an atom may sit."""
    below = distribution.cdf(edges)
    below[0] = distribution.cdf(np.nextafter(edges[0], -np.inf))
    return np.asarray(np.diff(below))


def _view(estimate: Estimate, truth: BoundedSource | None) -> tuple[float, float]:
    """The whole range, unless nearly all the mass lies in a small part of it."""
    with warnings.catch_warnings(action="ignore", category=AsyncsimWarning):
        tails = [d.quantile([0.002, 0.998]) for d in (estimate, truth) if d is not None]
    ends = estimate.domain.to_unit(np.concatenate(tails))
    ends = np.where(np.isnan(ends), [0.0, 1.0] * len(tails), ends)
    low, high = float(ends.min()), float(ends.max())
    margin = max((high - low) / 4, 1e-6)
    return (0.0, 1.0) if high - low > 0.4 else (max(0.0, low - margin), min(1.0, high + margin))


def _data_bins(data: Empirical, edges: Floats) -> Floats:
    """Bins whose edges lie midway between the data's values, so that rounding shows no comb."""
    bins = edges[:: _POINTS // _DATA_BINS]
    bins = np.append(bins[:-1], edges[-1])
    values = data.values[(data.values >= edges[0]) & (data.values <= edges[-1])]
    values = values[np.diff(values, prepend=-np.inf) > 0]
    if len(values) < 8:
        return bins
    gap = float(np.median(np.diff(values)))
    after = np.clip(np.searchsorted(values, bins[1:-1]), 1, len(values) - 1)
    middles = (values[after - 1] + values[after]) / 2
    inner = np.where(np.abs(middles - bins[1:-1]) <= gap, middles, bins[1:-1])
    return np.unique(np.concatenate([bins[:1], inner, bins[-1:]]))
