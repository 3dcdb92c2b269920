"""The note of every wave, as a run posts them or as a file holds them."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any, TypeAlias

from asyncsim.transcript.note_codec import TupleClasses

Page: TypeAlias = tuple[list[int], list[Any]]
"""Rising wave numbers, and the note that holds from each until the next."""


class PagedNotes(ABC):
    """Waves that share one posted note store it once."""

    @abstractmethod
    def pages(self, wave: int = 0) -> Iterator[Page]:
        """The page that holds this wave's note, and those after it."""

    def using(self, classes: TupleClasses) -> "PagedNotes":
        """The same notes, with named tuples that were read from a file in their own classes."""
        return self

    def __getitem__(self, wave: int) -> Any:
        first_waves, values = next(self.pages(wave))
        return values[bisect_right(first_waves, wave) - 1]

    def posted(self, start: int, stop: int) -> Page:
        """The notes in force during waves `start` to `stop`, the first of which may be older."""
        waves: list[int] = []
        notes: list[Any] = []
        for first_waves, values in self.pages(start):
            low, high = max(0, bisect_right(first_waves, start) - 1), bisect_left(first_waves, stop)
            waves += first_waves[low:high]
            notes += values[low:high]
            if high < len(first_waves):
                break
        return waves, notes

    def each(self, start: int, stop: int) -> list[Any]:
        """One note for each of the waves `start` to `stop`."""
        waves, notes = self.posted(start, stop)
        if len(notes) == stop - start:
            return notes
        return [notes[bisect_right(waves, wave) - 1] for wave in range(start, stop)]


class Notes(PagedNotes):
    """Notes in memory."""

    def __init__(self) -> None:
        self.first_waves: list[int] = []
        self.values: list[Any] = []

    def pages(self, wave: int = 0) -> Iterator[Page]:
        yield self.first_waves, self.values

    def extend(self, first_wave: int, notes: list[Any]) -> None:
        """Give each wave from `first_wave` on its note. The last holds until another is added."""
        self.first_waves.extend(range(first_wave, first_wave + len(notes)))
        self.values.extend(notes)
