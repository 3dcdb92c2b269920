"""Reading users' tables."""

from asyncsim.tables.values import as_numbers

__all__ = ["as_numbers"]
