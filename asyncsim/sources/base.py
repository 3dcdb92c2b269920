"""What the framework needs of a source of samples."""

from abc import ABC, abstractmethod
from typing import Any

from asyncsim.arrays import Array, Words
from asyncsim.domain import Domain


class Source(ABC):
    """Gives each player its sample. Only engines hold one; the referee learns `domain` alone."""

    name: str
    domain: Domain

    @abstractmethod
    def draw(self, words: Words) -> Array:
        """Turn one uniform 64-bit word per player into that player's sample, row by row.

        Samples are float64 in [0, 1] for an `Interval`, int64 for an `Alphabet` and float64 for a
        `Line`. The result is a fresh array. `words` may be overwritten. Threads call this at once.
        """

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of the content: equal for two sources exactly when they draw the same samples."""

    def describe(self) -> dict[str, Any]:
        """Provenance as JSON data, for transcripts and reports. It holds no samples."""
        return {"name": self.name}

    def warnings(self, players: int) -> list[str]:
        """What a user should know before trusting a run of this many players."""
        return []
