"""What the framework needs of a source of samples, and of one on an interval."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from asyncsim._base.arrays import Array, Floats, Ids, Words
from asyncsim._base.coins import Coins
from asyncsim.domain import Domain, Interval
from asyncsim.errors import InputError
from asyncsim.estimates import in_clipped_mass, like_input
from asyncsim.sources.notes import source_notes


class Source(ABC):
    """Gives each player its sample. Only engines hold one; the referee learns `domain` alone."""

    name: str
    domain: Domain
    keeps_to_domain: ClassVar[bool] = False
    """Spares the samples the check that they lie in the unit box. A subclass that draws in its own
    way does not inherit it."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "keeps_to_domain" not in vars(cls) and vars(cls).keys() & {"draw", "sample"}:
            cls.keeps_to_domain = False

    def draw(self, words: Words) -> Array:
        """Turn each uniform 64-bit word into one sample, row by row. Write this or `sample`.

        Samples are float64 in [0, 1] for an `Interval` or a `Box`, int64 for an `Alphabet` and any
        float64 for a `Line` or a `Space`. The result is a fresh array of the shape
        `(len(words), *domain.shape)`. `words` may be overwritten. Threads call this at once.
        """
        raise InputError(f"{type(self).__name__} has no `draw`: write that, or write `sample`")

    def sample(self, coins: Coins, ids: Ids) -> Array:
        """As `draw`, for a source that needs more than a word: read any streams at `ids`.

        `ids` numbers the samples. With m samples each, player i holds those from i * m on.
        """
        return self.draw(coins.words("", ids))

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of the content: two sources that share it have the same samples and truth."""

    def describe(self) -> dict[str, Any]:
        """Provenance as JSON data, for transcripts and reports. It holds no samples."""
        return {"name": self.name}

    def warnings(self, players: int) -> list[str]:
        """What a user should know before trusting a run that draws this many samples."""
        return []

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} on {self.domain}>"

    def __getstate__(self) -> dict[str, Any]:
        # Tables that can be rebuilt are most of the size, and would be sent to every worker.
        return {
            key: value
            for key, value in vars(self).items()
            if not isinstance(getattr(type(self), key, None), cached_property)
        }


@dataclass(frozen=True, eq=False)
class Truth:
    """The law of the players' samples on [0, 1], in the form that losses are computed from.

    `knots` rise from 0 to 1. Between knots i and i+1 the distribution function runs straight from
    `starts[i]` to `ends[i]`; where `starts[i]` exceeds `ends[i-1]` there is an atom. `heights` is
    the density between the knots, if the source has one.
    """

    knots: Floats
    starts: Floats
    ends: Floats
    heights: Floats | None = None


class BoundedSource(Source):
    """A source on an `Interval`. `cdf`, `quantile` and `pdf` give the truth, before clipping."""

    domain: Interval
    clipped_shares: tuple[float, float] = (0.0, 0.0)
    """The probabilities of a value below and above the range. Players see the nearer end."""
    clipped_distance: float = 0.0
    """How far clipping moves a value on average, in the data's units."""

    @property
    @abstractmethod
    def truth(self) -> Truth:
        """The law of what `draw` returns."""

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value of at most `x`, in the data's units."""

    @abstractmethod
    def quantile(self, q: ArrayLike) -> Any:
        """The least value whose `cdf` reaches `q`, in the data's units."""

    @property
    def has_density(self) -> bool:
        """Whether the losses that compare densities apply."""
        return self.truth.heights is not None

    def censors(self, q: ArrayLike) -> Any:
        """Whether the q-quantile lies outside the range, where no protocol can find it."""
        return like_input(in_clipped_mass(q, *self.clipped_shares))

    def describe(self) -> dict[str, Any]:
        clipping = {"clipped_shares": list(self.clipped_shares)} if any(self.clipped_shares) else {}
        return super().describe() | clipping

    def warnings(self, players: int) -> list[str]:
        return source_notes(self.describe(), self.domain, players)


def declared_range(ends: Any, log: bool) -> Interval:
    """A user's `range=(low, high)`, or an `Interval`."""
    if isinstance(ends, Interval):
        return replace(ends, log=True) if log else ends
    try:
        low, high = ends
    except (TypeError, ValueError):
        raise InputError(f"range must be two numbers, (low, high), not {ends!r}") from None
    return Interval(low, high, log)


def content_hash(label: str, *arrays: Array) -> str:
    """A fingerprint of some arrays and of a label that says what they mean."""
    digest = hashlib.sha256(repr((label, [len(array) for array in arrays])).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<")).data)
    return digest.hexdigest()
