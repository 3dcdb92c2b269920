"""A referee's result as a figure: one drawer for each problem."""

import math
from functools import singledispatch
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from asyncsim import problems
from asyncsim._base.arrays import Floats
from asyncsim._base.files import PathLike
from asyncsim.domain import Domain, Interval
from asyncsim.errors import InputError
from asyncsim.estimates import normalised
from asyncsim.plots.estimate import ESTIMATE, TRUTH, plot_estimate, set_scale
from asyncsim.plots.figure import COLOURS, name_axes, new_figure, plain, save_figure, set_title
from asyncsim.plots.plane import plot_plane
from asyncsim.replaying import Replay
from asyncsim.scenario import Run
from asyncsim.sources import Gaussian

NO_FIGURE = "this result has no figure: it is no density, and asyncsim.plots.draw lacks its problem"
_POINTS = 1024
_WIDE = (8.4, 3.8)


def plot_run(run: Run, path: PathLike | None = None, *, ax: Any = None) -> Figure:
    """A run's result over the truth, in the figure that suits its problem."""
    scenario, source = run.scenario, run.scenario.source
    budget = "no bit limit" if scenario.protocol.unlimited else f"ℓ = {scenario.bits}"
    title = f"{scenario.protocol.name} on {source.name}: n = {scenario.players:,}, {budget}"
    own = {} if ax is None else {"ax": ax}  # A user's drawer need not take it.
    figure = name_axes(
        draw(run.problem, run.result, run.truth, source.domain, **own), source.describe()
    )
    set_title(figure, ax, plain(title))
    return save_figure(figure, path)


def draw_replay(replayed: Replay) -> Figure:
    """The figure of a result that has no truth beside it."""
    header = replayed.transcript.header
    figure = draw(replayed.problem, replayed.result, None, header.setting.domain)
    return name_axes(figure, header.source)


@singledispatch
def draw(
    problem: problems.Problem, result: Any, truth: Any, domain: Domain, ax: Any = None
) -> Figure:
    """The figure for a problem's result. `truth` is None in a replay.

    `@sim.plots.draw.register(MyProblem)` gives a problem of your own its figure.
    """
    raise InputError(NO_FIGURE)


def can_draw(problem: problems.Problem) -> bool:
    """Whether the problem has a drawer."""
    return draw.dispatch(type(problem)) is not draw.dispatch(object)


@draw.register(problems.Density)
def _density(
    problem: problems.Density, result: Any, truth: Any, domain: Domain, ax: Any = None
) -> Figure:
    return plot_estimate(result, truth, ax=ax)


@draw.register(problems.PlaneDensity)
def _plane(
    problem: problems.PlaneDensity, result: Any, truth: Any, domain: Domain, ax: Any = None
) -> Figure:
    return plot_plane(result, truth, ax)


@draw.register(problems.DiscreteLaw)
def _law(
    problem: problems.DiscreteLaw, result: Floats, truth: Any, domain: Domain, ax: Any = None
) -> Figure:
    figure, (left, right) = new_figure(columns=2, ax=ax)
    true = getattr(truth, "probabilities", None)
    _by_symbol(left, result, "estimate", true)
    ranks = np.unique(np.geomspace(1, len(result), _POINTS).round().astype(int))
    symbols = np.argsort(-(result if true is None else true), kind="stable")[ranks - 1]
    if true is not None:
        right.plot(ranks, true[symbols], color=TRUTH, linewidth=4)
    right.plot(ranks, result[symbols], ".", color=ESTIMATE, markersize=4)
    right.set_yscale("log", nonpositive="mask")
    order = "estimated" if true is None else "true"
    right.set(xlabel=f"rank by {order} probability", ylabel="probability, if above 0")
    set_scale(right, 1, max(2, len(result)), log=True)
    return figure


@draw.register(problems.Identity)
def _verdict(
    problem: problems.Identity, result: Any, truth: Any, domain: Domain, ax: Any = None
) -> Figure:
    true = getattr(truth, "probabilities", None)
    figure, (axes, *others) = new_figure(size=(5.6, 3.8), columns=1 if true is None else 2, ax=ax)
    least = min(result.p_value, problem.level) / 10
    axes.axhspan(least, problem.level, color=COLOURS[1], alpha=0.2, linewidth=0, label="rejected")
    axes.plot([0], [result.p_value], "o", color=ESTIMATE, label=f"p = {result.p_value:.3g}")
    axes.set(yscale="log", ylim=(least, 1.3), ylabel="p-value", xticks=[])
    axes.set_title(f"{'not ' * (not result.reject)}rejected at level {problem.level:g}")
    axes.legend(frameon=False)
    for right in others:
        reference = normalised("reference", problem.reference or np.ones_like(true))
        _by_symbol(right, reference, "reference", true)
    return figure


@draw.register(problems.Mean)
def _mean(
    problem: problems.Mean, result: float, truth: Any, domain: Domain, ax: Any = None
) -> Figure:
    figure, (axes,) = new_figure(size=_WIDE, ax=ax)
    steps = np.linspace(-4, 4, _POINTS)
    if isinstance(truth, Gaussian):
        x = truth.mean + truth.deviation * steps
        axes.fill_between(x, truth.pdf(x), color=TRUTH, alpha=0.5, linewidth=0)
    if math.isfinite(result):
        x = result + problem.deviation * steps
        axes.plot(x, Gaussian(result, problem.deviation).pdf(x), color=ESTIMATE, linewidth=1.3)
    _mark(axes, result, truth.mean if isinstance(truth, Gaussian) else None, "bound")
    axes.set(xlabel="x", ylabel="density", ylim=(0, None))
    return figure


@draw.register(problems.VectorMean)
def _means(
    problem: problems.VectorMean, result: Floats, truth: Any, domain: Domain, ax: Any = None
) -> Figure:
    figure, (axes,) = new_figure(size=_WIDE, ax=ax)
    size = np.clip(40 / np.sqrt(len(result)), 2.5, 5)
    if truth is not None:
        axes.plot(truth, "o", color=TRUTH, markersize=2.4 * size, label="true")
    axes.plot(result, "o", color=ESTIMATE, markersize=size, label="estimate")
    if outside := int(np.isnan(result).sum()):
        axes.set_title(f"{outside:,} outside the bound, and not estimated", fontsize="small")
    axes.set(xlabel="coordinate", ylabel="mean")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


@draw.register(problems.OneQuantile)
def _quantile(
    problem: problems.OneQuantile, result: Any, truth: Any, domain: Interval, ax: Any = None
) -> Figure:
    figure, (axes,) = new_figure(size=_WIDE, ax=ax)
    if truth is not None:
        x = domain.from_unit(np.linspace(0, 1, _POINTS))
        axes.plot(x, truth.cdf(x), color=TRUTH, linewidth=4)
    axes.axhline(problem.q, color="black", linewidth=0.6, label=f"level {problem.q:g}")
    _mark(axes, result.value, None if truth is None else truth.quantile(problem.q), "range")
    set_scale(axes, domain.low, domain.high, domain.log, domain.knee)
    axes.set(xlabel="x", ylabel="share at or below", ylim=(0, 1.03))
    return figure


@draw.register(problems.LargestSamples)
def _largest(
    problem: problems.Problem, result: Any, truth: Any, domain: Interval, ax: Any = None
) -> Figure:
    figure, (axes,) = new_figure(size=_WIDE, ax=ax)
    for values, colour, size, label in (
        (truth, TRUTH, 11, "true"),
        (result.values, ESTIMATE, 4, "estimate"),
    ):
        if values is not None:
            ranks, many = np.arange(1, len(values) + 1), len(values) > _POINTS
            style = {"markersize": size, "linewidth": size / 3, "color": colour, "label": label}
            axes.plot(ranks, values, "-" if many else "o", **style)
    if len(result.values) == 1:  # Alone, its rounding would fill the axis.
        axes.set(yscale="log" if domain.log and domain.low else "linear")
        axes.axhspan(domain.low, domain.high, color=TRUTH, alpha=0.2, linewidth=0, label="range")
    if clipped := int(np.isnan(result.values).sum()):
        axes.set_title(f"{clipped:,} outside the range, and not shown", fontsize="small")
    axes.set(xlabel="rank", ylabel="value", xlim=(0.5, max(1, len(result.values)) + 0.5))
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.legend(frameon=False)
    return figure


def _by_symbol(axes: Any, law: Floats, label: str, true: Floats | None) -> None:
    """Neighbouring symbols share a step where there are more of them than points."""
    starts = np.arange(0, len(law), -(-len(law) // _POINTS))
    edges = np.append(starts, len(law)) - 0.5
    if true is not None:
        heights = np.add.reduceat(true, starts) / np.diff(edges)
        axes.stairs(heights, edges, fill=True, color=TRUTH, label="true law")
    heights = np.add.reduceat(law, starts) / np.diff(edges)
    axes.stairs(heights, edges, baseline=None, color=ESTIMATE, linewidth=1.3, label=label)
    axes.set(xlabel="symbol", ylabel="probability", ylim=(min(0, heights.min()), None))
    axes.set_ymargin(0.1)
    axes.locator_params("x", integer=True)
    axes.legend(frameon=False)


def _mark(axes: Any, value: float, true: float | None, limit: str) -> None:
    """Upright lines at an estimated and a true value, and the legend."""
    if true is not None:
        axes.axvline(true, color="#555555", linestyle="--", label=f"true: {true:.6g}")
    text = f"{value:.6g}" if math.isfinite(value) else f"outside the {limit}"
    axes.axvline(value, color=ESTIMATE, linewidth=1.3, label=f"estimate: {text}")
    axes.legend(edgecolor="none", framealpha=0.9)
