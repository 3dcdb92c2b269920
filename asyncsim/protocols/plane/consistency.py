"""The test of the counts on a plane.

Stripes that run in one direction are questions about one projection of the sample, so the test on
a line applies to them. It is made for each of the directions that are asked most.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from asyncsim._base.arrays import Floats, Ints, Mask
from asyncsim.model import Channel, RandomisedResponse
from asyncsim.model.verdict import Verdict, verdict_of
from asyncsim.protocols.plane.slants import PERIOD, Slants
from asyncsim.protocols.shared.misfit import Answered, judge

_DIRECTIONS = 6


def verdict(questions: Slants, counts: Ints, channel: Channel) -> Verdict | None:
    """Whether the counts, as [question, message], fit a law in each tested direction."""
    waves = np.rint(questions.stripes / np.array(questions.families)[:, None] * PERIOD).astype(int)
    divisors = np.gcd.reduce(waves, axis=-1) * np.sign(waves @ [1, 1e-6]).astype(int)
    directions = waves // np.where(divisors, divisors, 1)[..., None]
    distinct, uses = np.unique(directions[divisors != 0], axis=0, return_counts=True)
    tables = (
        partial(
            _along, direction, (directions == direction).all(axis=-1), questions, counts, channel
        )
        for direction in distinct[np.argsort(-uses, kind="stable")[:_DIRECTIONS]]
    )
    return verdict_of([partial(judge, each) for each in tables])


def _along(
    direction: Ints, chosen: Mask, questions: Slants, counts: Ints, channel: Channel
) -> Iterator[Answered]:
    """The `chosen` families of stripes, as questions about `direction` · x."""
    slopes = questions.stripes @ direction / (direction @ direction)
    span = direction.clip(max=0).sum(), direction.clip(min=0).sum()
    points = _points(slopes[chosen], questions.shift[chosen], span)
    by_family = counts[: questions.placed].reshape(-1, *questions.families)
    for family, (colours, rows) in enumerate(zip(questions.families, chosen.T, strict=True)):
        if not rows.any():
            continue
        # Randomised response on the whole message is randomised response on each family's colour.
        if isinstance(noise := channel.randomiser, RandomisedResponse):
            noise = RandomisedResponse.described(colours, noise.other * noise.inputs // colours)
        stripes = np.outer(slopes[rows, family], points) + questions.shift[rows, family, None]
        answers = np.floor(stripes).astype(np.int64) % colours
        yield Answered.by_cell(by_family[rows].sum(axis=2 - family), answers, channel.after(noise))


def _points(slopes: Floats, shifts: Floats, span: tuple[int, int]) -> Floats:
    """A point between each two edges of stripes, and the edges, where an atom answers otherwise."""
    cuts = [np.array(span, float)]
    for slope, shift in zip(slopes, shifts, strict=True):
        first, last = np.sort(slope * cuts[0] + shift)
        cuts.append((np.arange(np.ceil(first), last) - shift) / slope)
    edges = np.unique(np.concatenate(cuts))
    return np.union1d(edges, (edges[1:] + edges[:-1]) / 2)
