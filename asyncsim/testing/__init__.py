"""Checks for users' own protocols. Each works in a plain test and in an `async` one alike."""

from asyncsim.testing.conformance import (
    check_engines,
    check_golden,
    check_noninteractive,
    no_stray_tasks,
)
from asyncsim.testing.enumeration import Outcome, exact_law

__all__ = [
    "Outcome",
    "check_engines",
    "check_golden",
    "check_noninteractive",
    "exact_law",
    "no_stray_tasks",
]
