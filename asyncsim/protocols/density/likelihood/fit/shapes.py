"""The shapes that a fitted density may be a sum of, with their derivatives and their priors.

A shape has a place, the logarithm of a width, and two numbers that bend it. Some kinds use fewer.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.protocols.density.likelihood import tuning


class Kind:
    """Those before STEP have mass 1 within the range. Numpy is slow to compare with an enum."""

    ALL = range(8)
    FLAT = 0
    BELL = 1
    """A normal law whose two tails can each be heavier or lighter."""
    ONSET = 2
    """A generalised Weibull law, which starts at its place: an exponential, a box, a pole..."""
    ENDING = 3
    """The mirror image of ONSET."""
    CUSP = 4
    """A pointed peak, from which the density falls exponentially at two rates."""
    STEP = 5
    """A jump of height 1."""
    KINK = 6
    """A change of slope by 1."""
    RAMP = 7
    """A rise by 1, spread over its width."""


Curves = Iterator[Floats]
"""A distribution function, then its derivatives in the parameters that the kind uses."""


def _bell(z: Floats, width: Floats, first: Floats, second: Floats, _: Floats) -> Curves:
    from scipy.special import ndtr

    knee, right, left = tuning.BELL_KNEE, np.exp(first), np.exp(second)
    z = z / knee
    angle, scale = np.arcsinh(z), knee / (right + left)
    rise, fall = np.exp(np.minimum(right * angle, 5)), np.exp(np.minimum(-left * angle, 5))
    gap = rise - fall
    normal = np.minimum(np.maximum(gap * scale, -8.5), 8.5)
    yield ndtr(normal)
    height = np.exp(normal * normal * -0.5) * (scale * (2 * np.pi) ** -0.5)
    slope = height * (right * rise + left * fall) / -np.sqrt(1 + z * z)
    gap /= right + left
    yield from (
        slope / (knee * width),
        slope * z,
        height * right * (angle * rise - gap),
        height * left * (angle * fall - gap),
    )


def _onset(z: Floats, width: Floats, first: Floats, second: Floats, blur: Floats) -> Curves:
    power, tail = np.exp(first), np.where(np.abs(second) < 1e-4, 1e-4, second)
    corner = blur / width
    within = np.minimum(np.maximum(z / corner + 0.5, 0), 1)
    z = np.maximum(within * (z + corner / 2 * (1 - within)), 1e-30)
    logarithm = np.log(z)
    raised = np.exp(power * logarithm)
    base = np.maximum(1 + tail * raised, 1e-30)
    hazard = np.minimum(np.log(base) / tail, 40)
    above = np.exp(-hazard) * ((base > 1e-30) & (hazard < 40))
    yield -above
    slope = above / base * raised
    yield from (
        slope * within / z * (-power / width),
        slope * -power,
        slope * power * logarithm,
        (slope - above * hazard) / tail,
    )


def _ending(z: Floats, *parameters: Floats) -> Curves:
    for at, curve in enumerate(_onset(-z, *parameters)):
        yield curve if at == 1 else -curve


def _cusp(z: Floats, width: Floats, lean: Floats, *_: Floats) -> Curves:
    side = np.where(z > 0, 1, -1)
    rate = np.exp(-side * lean)
    share, away = 1 / (1 + rate * rate), np.abs(z) * rate
    beyond = share * np.exp(-np.minimum(away, 40))
    yield (z > 0) - side * beyond
    yield from (beyond * rate / -width, beyond * rate * -z, beyond * (2 * share - 2 - away))


def _ramp(z: Floats, width: Floats, *_: Floats) -> Curves:
    within = np.minimum(np.maximum(z + 0.5, 0), 1)
    yield from (within * (z + 0.5 - within / 2) * width, -within, within * (1 - within) / 2 * width)


def _step(z: Floats, width: Floats, _: Floats, __: Floats, blur: Floats) -> Curves:
    return islice(_ramp(z * (width / blur), blur), 2)


def _kink(z: Floats, width: Floats, *_: Floats) -> Curves:
    beyond = np.maximum(z, 0) * width
    yield from (beyond * beyond / 2, -beyond)


def _flat(z: Floats, *_: Floats) -> Curves:
    yield z


_CURVES: tuple[Callable[..., Curves], ...] = (
    _flat,
    _bell,
    _onset,
    _ending,
    _cusp,
    _step,
    _kink,
    _ramp,
)


def cell_masses(
    kinds: Ints, parameters: Floats, edges: Floats, depth: int = 5, blur: Floats | None = None
) -> Floats:
    """As [shape, depth, cell]: each shape's masses, then their derivatives in its parameters.

    Each shape's sharp corner is spread over `blur`, by default about its cell.
    """
    if blur is None:
        cells = edges[1:-1].searchsorted(parameters[:, 0])
        blur = np.where(kinds == Kind.STEP, *tuning.CORNERS) * (edges[cells + 1] - edges[cells])
    place, width, first, second = parameters.T[:, :, None]
    width = np.exp(width)
    z = (edges - place) / width
    below = np.zeros((len(kinds), depth, len(edges)))
    for kind in set(kinds.tolist()):
        (rows,) = (kinds == kind).nonzero()
        curves = _CURVES[kind](z[rows], width[rows], first[rows], second[rows], blur[rows, None])
        for at, curve in zip(range(depth), curves, strict=False):
            below[rows, at] = curve
    masses = below[:, :, 1:] - below[:, :, :-1]
    totals = (below[:, :, -1:] - below[:, :, :1]) * (kinds < Kind.STEP)[:, None, None]
    masses /= totals[:, :1] + np.where(kinds < Kind.STEP, 1e-9, 1)[:, None, None]
    masses[:, 1:] -= masses[:, :1] * (totals[:, 1:] / (totals[:, :1] + 1e-9))
    return masses


def priors(kinds: Ints, parameters: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """The mean and deviation of each parameter, for shapes that are first tried with these.

    Lengths are relative to the cells around the shape, which are narrow where the law needs it.
    """
    widths = np.diff(edges)
    span = np.minimum(len(widths) * widths[edges[1:-1].searchsorted(parameters[:, 0])], 1)
    span = np.maximum(span, np.minimum(np.exp(parameters[:, 1]), 1))
    bends = (
        (tuning.TAIL_SPREAD,) * 2,
        tuning.ONSET_SPREAD,
        tuning.ONSET_SPREAD,
        (tuning.LEAN_SPREAD, 0),
    )
    spreads = np.array(
        [
            (0, 0, 0, 0),
            *((0.4, tuning.WIDTH_SPREAD, *bend) for bend in bends),
            *[(0.4, 0, 0, 0)] * 2,
            (0.4, tuning.WIDTH_SPREAD, 0, 0),
        ]
    )[kinds]
    spreads[:, 0] *= span
    onset = (kinds == Kind.ONSET) | (kinds == Kind.ENDING)
    usual = np.log(tuning.USUAL_WIDTH * span) + 0.7 * onset
    means = np.column_stack((parameters[:, 0], usual, 0.4 * onset, 0 * span))
    return np.where(spreads > 0, means, parameters), spreads


def starting_points(edges: Floats) -> tuple[Ints, Floats]:
    """Kinds and parameters spread over all places and widths, from which a search picks."""
    cells = len(edges) - 1
    kinds, bends, scales, *marks = _layout(cells)
    low, place, high = np.interp(marks, np.arange(cells + 1), edges)
    widths = np.log((high - low + 1e-300) * scales)
    return kinds.astype(np.int64), np.column_stack((place, widths, bends, 0 * bends))


@lru_cache(maxsize=64)
def _layout(cells: int) -> Floats:
    """Rows of kinds, bends, widths over spans, and, in cells, the starts, places and ends."""
    blocks = [np.array([[Kind.FLAT, 0, 1, 0, 0, cells]])]

    def add(kind: int, apart: float, before: float, after: float, bend: float = 0) -> None:
        """Shapes `apart` cells apart, as wide as the cells from `before` them to `after`."""
        count = round(cells / apart)
        places = (np.arange(count + 1) if apart > 6 else np.arange(0.5, count)) * cells / count
        inside = np.minimum(places + after, cells) - np.maximum(places - before, 0)
        row = (
            kind,
            bend,
            max(before, after) / (inside + 1e-9),
            places - before,
            places,
            places + after,
        )
        blocks.append(np.column_stack(np.broadcast_arrays(*row))[inside > 1e-6])

    for width in np.geomspace(cells / 4, 0.9, 7):
        add(Kind.BELL, 1.6 * width, width, width)
    for width in (cells / 16, cells / 4):
        for bend in (0, 0.7):
            add(Kind.ONSET, width / 2, 0, width, bend)
            add(Kind.ENDING, width / 2, width, 0, bend)
    for width in (cells / 24, cells / 8):
        add(Kind.CUSP, width / 2, width, width)
    add(Kind.STEP, 1.5, 0.5, 0.5)
    add(Kind.KINK, 4, 0.5, 0.5)
    for width in (cells / 24, cells / 6):
        add(Kind.RAMP, width / 2, width / 2, width / 2)
    return np.concatenate(blocks).T
