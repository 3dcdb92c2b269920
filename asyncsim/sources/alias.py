"""Walker's alias method on integers: one uniform word picks an outcome in constant time.

A word is read as [column | 32-bit coin | spare bits]. Each column holds two outcomes and the coin
chooses between them, so the law is off by less than 2^-32 in total variation, and an outcome of
probability zero never occurs. The spare bits are left for a position within a cell.
"""

from dataclasses import dataclass

import numpy as np

from asyncsim.arrays import Array, Floats, Ints, Words

MAX_OUTCOMES = 2**24
_COIN_BITS = 32
_COLUMN = 1 << _COIN_BITS


@dataclass(frozen=True, eq=False)
class AliasTable:
    """Column c gives `outcomes[2c]` to words below `thresholds[c]`, else `outcomes[2c + 1]`."""

    column_bits: int
    thresholds: Words
    outcomes: Array

    @classmethod
    def of(cls, probabilities: Floats) -> "AliasTable":
        """The table that draws index i with probability `probabilities[i]`."""
        bits = max(1, (len(probabilities) - 1).bit_length())
        # Rounding the running sum, not each term, keeps the total exact and the zeros zero.
        sums = np.cumsum(probabilities)
        ends = np.rint(sums / sums[-1] * float(_COLUMN << bits)).astype(np.int64)
        units = np.zeros(1 << bits, dtype=np.int64)
        units[: len(ends)] = ends
        units[1 : len(ends)] -= ends[:-1]
        kept, alias = _pair_up(units)
        columns = np.arange(1 << bits)
        thresholds = ((columns << _COIN_BITS) + kept).view(np.uint64) << (_COIN_BITS - bits)
        outcomes = np.empty(2 << bits, dtype=np.int32)
        outcomes[0::2], outcomes[1::2] = columns, alias
        return cls(bits, thresholds, outcomes)

    def pick(self, words: Words) -> Array:
        """Each word's outcome, as int32. The words are left as they were."""
        slot = (words >> (64 - self.column_bits)).view(np.int64)
        second = words >= self.thresholds.take(slot, mode="wrap")
        slot += slot
        slot += second
        return self.outcomes.take(slot, mode="wrap")

    def spare(self, words: Words) -> Floats:
        """A uniform number in (0, 1) for each word, independent of its outcome. Uses up `words`."""
        words <<= _COIN_BITS + self.column_bits
        words >>= 12
        # As the mantissa of a float in [1, 2) the bits need no conversion. The added bit centres
        # the number between two grid points, so that no sample lies on the edge of a cell.
        words |= np.uint64(0x3FF << 52 | 1 << (_COIN_BITS + self.column_bits - 13))
        fraction = words.view(np.float64)
        fraction -= 1.0
        return fraction


def _pair_up(units: Ints) -> tuple[Ints, Ints]:
    """How much of its column each outcome keeps, and which outcome fills the rest.

    This is Vose's sweep without the loop. Lay the deficits of the light outcomes end to end, and
    the surpluses of the heavy ones likewise. A deficit is filled whole by the surplus in which it
    starts, and a heavy outcome that is overdrawn by this is filled up by the next heavy one.
    """
    kept, alias = np.zeros_like(units), np.arange(len(units))
    light, heavy = np.flatnonzero(units < _COLUMN), np.flatnonzero(units > _COLUMN)
    if heavy.size:
        deficit = _COLUMN - units[light]
        owed, offered = np.cumsum(deficit), np.cumsum(units[heavy] - _COLUMN)
        kept[light] = units[light]
        alias[light] = heavy[np.searchsorted(offered, owed - deficit, side="right")]
        overdraft = owed[np.searchsorted(owed, offered)] - offered
        overdrawn = np.flatnonzero(overdraft)
        kept[heavy[overdrawn]] = _COLUMN - overdraft[overdrawn]
        alias[heavy[overdrawn]] = heavy[overdrawn + 1]
    return kept, alias
