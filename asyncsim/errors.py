"""Every exception and warning that asyncsim raises on purpose."""

import warnings
from collections.abc import Iterable
from typing import Any


def printable(text: object) -> str:
    """Text with its control characters escaped, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def printable_lines(text: str) -> str:
    """As `printable`, but keeping line breaks."""
    return "\n".join(map(printable, text.split("\n")))


class AsyncsimError(Exception):
    """Base of asyncsim's own errors."""

    def __str__(self) -> str:
        return printable_lines(super().__str__())


class InputError(AsyncsimError, ValueError):
    """An argument or a file is unusable. The message names the cause; commands exit with 2."""


class ModelViolation(AsyncsimError):
    """A protocol broke a rule of the communication model.

    `rule` is the rule's short name, such as "budget". `player` is None when the referee broke it
    and no player was involved.
    """

    def __init__(self, rule: str, detail: str, wave: int, player: int | None = None) -> None:
        who = "referee" if player is None else f"player {player}"
        super().__init__(f"{who}, wave {wave}, rule '{rule}': {detail}")
        self.rule, self.detail, self.wave, self.player = rule, detail, wave, player

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rule, self.detail, self.wave, self.player)


class PlayerError(AsyncsimError):
    """A player's own code raised. `__cause__` is that exception, with its traceback."""

    def __init__(self, player: int, wave: int, cause: BaseException) -> None:
        super().__init__(f"player {player} failed in wave {wave}: {type(cause).__name__}: {cause}")
        self.player, self.wave, self.__cause__ = player, wave, cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.player, self.wave, self.__cause__)


class AsyncsimWarning(UserWarning):
    """A result is valid but poor, for the reason given."""

    def __str__(self) -> str:
        return printable(super().__str__())


def warn(texts: Iterable[str]) -> None:
    """Raise each distinct text as a warning, at the line that called the caller."""
    for text in dict.fromkeys(texts):
        warnings.warn(text, AsyncsimWarning, stacklevel=3)
