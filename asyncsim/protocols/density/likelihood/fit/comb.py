"""Evenly spaced teeth on which values gather, when their digits are not known or not exact."""

from dataclasses import dataclass

import numpy as np

from asyncsim._base.arrays import Floats
from asyncsim.domain import Interval

_MOST_TEETH = 2**11
"""On each side of the origin. Beyond them the law is left smooth."""


@dataclass(frozen=True)
class Comb:
    """A `share` of the values are moved to the nearest `origin + k·step`, in the data's units.

    They lie evenly in a tooth around it, which is `blur` of a step wide.
    """

    step: float
    origin: float
    blur: float = 0.2
    share: float = 0.9
    errors: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The standard errors of the origin and the step, both in steps, and of the share."""
    odds: float = 0.0
    """The log odds that there is such a comb."""

    def doubt(self, values: Floats) -> Floats:
        """The standard error of a tooth's place near these values, in steps."""
        return np.hypot(self.errors[0], self.errors[1] * (values - self.origin) / self.step)

    def round_steps(self) -> list[float]:
        """The few roundest steps, such as 6, 15.625 or 1/60, whose multiples may be the teeth."""
        count = round(self.origin / self.step)
        # Such a comb has a tooth at 0, which tells its step better than the teeth's gaps may.
        step = self.origin / count if abs(count) > 4 else self.step
        reach = 4 * self.errors[1] + 0.003
        if abs(step / self.step - 1) > reach:
            return []
        reach = min(reach, (4 * self.errors[0] + 0.01) / (abs(count) + 1))
        found = [
            float(f"{step * parts:.{digits}g}") / parts
            for digits in range(1, 6)
            for parts in (1, 3)
        ]
        found += [1 / float(f"{1 / step:.{digits}g}") for digits in range(1, 5)]
        steps = {f"{each:.12g}": each for each in reversed(found)}.values()
        return [each for each in steps if abs(each / step - 1) < reach]

    def teeth(self, domain: Interval) -> tuple[Floats, Floats]:
        """In [0, 1]: the cuts between the values that go to each tooth, and the teeth's ends.

        A tooth is wider if its place is in doubt, and stays whole at an end of the range.
        """
        low, high = ((end - self.origin) / self.step for end in (domain.low, domain.high))
        first, last = np.clip([low - 0.25, high + 0.25], -_MOST_TEETH, _MOST_TEETH)
        counts = np.arange(np.ceil(first), np.floor(last) + 1)
        cuts = np.append(counts - 0.5, counts[-1] + 0.5)
        cuts[0] = low if cuts[0] < low + 0.75 else cuts[0]
        cuts[-1] = high if cuts[-1] > high - 0.75 else cuts[-1]
        halves = np.hypot(self.blur, 3 * self.doubt(self.origin + counts * self.step)) / 2
        halves = np.minimum(halves, 0.45 * np.diff(cuts))
        ends = counts.clip(cuts[:-1] + halves, cuts[1:] - halves) + np.outer([-1, 1], halves)
        places = (domain.to_unit(self.origin + each * self.step) for each in (cuts, ends.T))
        return next(places), next(places)

    def before(self, domain: Interval, points: Floats) -> Floats:
        """The points of [0, 1] that had as much mass below them before values moved to teeth."""
        cuts, ends = self.teeth(domain)
        moved = np.interp(points, ends.ravel(), np.column_stack((cuts[:-1], cuts[1:])).ravel())
        inside = (points > cuts[0]) & (points < cuts[-1])
        return np.asarray(points + self.share * inside * (moved - points))
