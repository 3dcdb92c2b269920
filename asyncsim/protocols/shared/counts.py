"""Placing samples in bins, and counting the answers of players who take questions in turn."""

import numpy as np

from asyncsim._base.arrays import Array, Ints
from asyncsim._base.text import span
from asyncsim.domain import Interval
from asyncsim.estimates import RESOLUTION
from asyncsim.model import Replies

SLACK = RESOLUTION / 2
"""How far rounding may have moved a sample off the edge on which its value lies."""


def bin_of(x: Array, bins: int, slack: float = SLACK) -> Array:
    """Which of `bins` equal bins of [0, 1] holds each x. The last is closed (eq. 7)."""
    places = x * bins
    if bins & (bins - 1):  # Rounding keeps the edges of a power of two.
        places += bins * slack
    found = places.astype(np.int32)
    if len(found) and found.max() == bins:  # Rare, and the search is quicker than the repair.
        np.minimum(found, bins - 1, out=found)
    return found


def bin_name(index: int, bins: int, interval: Interval, edges: Array | None = None) -> str:
    """A bin and its ends in the data's units, such as "bin 9 [202.5, 225)"."""
    ends = [index / bins, (index + 1) / bins] if edges is None else edges[index : index + 2]
    between = span(*interval.from_unit(ends)).replace(" to", ",")
    return f"bin {index} [{between}{']' if index == bins - 1 else ')'}"


def count_in_turn(questions: int, replies: Replies) -> Ints:
    """How often each question got each message. Player i answers question i mod `questions`."""
    if questions == 1:
        return np.bincount(replies.values, minlength=1 << replies.bits)[None]
    ids, values = replies.nonzero()
    cells = ids - ids // questions * questions
    # With many questions and few nonzero answers, counting those beats summing the table's rows.
    nonzero = np.bincount(cells, minlength=questions) if len(ids) < questions else None
    cells <<= replies.bits
    cells += values
    table = np.bincount(cells, minlength=questions << replies.bits).reshape(questions, -1)
    if nonzero is None:
        nonzero = np.einsum("qm->q", table)  # `sum` is slow on short rows
    table[:, 0] = replies.heard(questions) - nonzero
    return table
