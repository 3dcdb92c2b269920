"""Values that the range clipped, as an estimate shows them: a pile at one of its ends."""

import math

import numpy as np

from asyncsim._base.arrays import Floats
from asyncsim.estimates import Estimate
from asyncsim.model import Board

_NEAR = 1 / 32
"""Only the mass this near an end counts, so a quantile that is given up was estimated near it."""


def with_piles(estimate: Estimate, board: Board, heard: int) -> tuple[Estimate, list[str]]:
    """The estimate censored at the ends where values pile up, and a warning for each such end."""
    shares = piled(estimate, _worth(board, heard))
    notices = [
        f"about {100 * share:.2g}% of the values pile up at the range's end, {end:g}, as values "
        "beyond it do, so no quantile among them is estimated: widen the range"
        for share, end in zip(shares, (estimate.domain.low, estimate.domain.high), strict=True)
        if share
    ]
    return estimate.censored(*shares), notices


def _worth(board: Board, heard: int) -> int:
    """About how many samples the messages are worth, so that noise does not pass for a pile."""
    samples = board.reports.get("simulated_samples", heard)
    if epsilon := board.setting.epsilon:
        samples = board.reports.get("effective_samples", heard * math.tanh(epsilon / 2) ** 2)
    return max(int(samples), 1)


def piled(estimate: Estimate, samples: int) -> tuple[float, float]:
    """The shares that stand out at the lower and the upper end, where nobody counted the clipped.

    The estimate is worth `samples`. A range from 0 is taken to have nothing below it, and most of
    the mass at the lower end is taken for skewed data in a range that is too wide.
    """
    edges, sums = estimate.edges, estimate.cumulative
    below = _pile(edges, sums, samples) if estimate.domain.low else 0.0
    return below * (below < 0.5), _pile(1 - edges[::-1], 1 - sums[::-1], samples)


def _pile(edges: Floats, sums: Floats, samples: int) -> float:
    """The first stretch must hold far more than the next two, which must not be a rise towards it.

    An estimate smears a pile over a width that depends on the protocol, so several are tried.
    """
    widths = 2.0 ** np.arange(-20, -2.9, 0.5)
    widths = np.append(edges[1], widths[widths > edges[1]])
    widths = widths[widths <= 1 / 4]
    first, second, third = np.diff(np.interp(np.outer(range(4), widths), edges, sums), axis=0)
    noise = np.sqrt((first + second) / samples) + 2 / samples
    stands_out = (first > 2.5 * second) & (first - second > 6 * noise)
    stands_out &= second < 1.25 * third + noise
    # A peak that falls off before the end is no pile, nor is a wide stretch that holds the bulk.
    stands_out &= np.interp(widths / 16, edges, sums) > 0.9 * first / 16
    stands_out &= (widths <= _NEAR) | (first < 0.5)
    # An estimate rings beside a pile, which empties some stretches and flatters some widths.
    excess = (first - np.maximum(second, third))[stands_out]
    return float(np.clip(np.median(excess), 0, np.interp(_NEAR, edges, sums))) if len(excess) else 0
