"""A mean loss with its interval."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple


class Measured(NamedTuple):
    """A measured figure and the ends of its 95% interval."""

    mean: float
    low: float
    high: float


def mean_of(losses: Sequence[float]) -> Measured:
    """The mean of two or more losses. Student's interval is taken on the mean's logarithm."""
    from scipy.special import stdtrit

    if (mean := fmean(losses)) == 0:
        return Measured(0.0, 0.0, 0.0)
    spread = stdev(loss / mean for loss in losses) / math.sqrt(len(losses))
    factor = math.exp(stdtrit(len(losses) - 1, 0.975) * spread)
    return Measured(mean, mean / factor, mean * factor)
