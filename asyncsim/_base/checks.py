"""Checks of users' numbers, each raising an `InputError` that names the value."""

import math
import numbers
from collections.abc import Collection

from asyncsim._base.text import shown
from asyncsim.errors import InputError


def whole(name: str, value: object, low: int, high: int | None = None) -> int:
    """`value` as an int in [low, high]. Whole floats such as 1e6 count."""
    yes_or_no = isinstance(value, bool)
    if isinstance(value, (int, numbers.Integral)) and not yes_or_no:
        number = int(value)
    elif isinstance(value, numbers.Real) and not yes_or_no and float(value).is_integer():
        number = int(float(value))
    else:
        raise InputError(f"{name} must be a whole number, not {shown(value)}")
    if number < low:
        raise InputError(f"{name} must be at least {low:,}, not {shown(value)}")
    if high is not None and number > high:
        raise InputError(f"{name} must be at most {high:,}, not {shown(value)}")
    return number


def real(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {shown(value)}")
    number = float(value)
    if number < low:
        raise InputError(f"{name} must be at least {low:g}, not {shown(value)}")
    if number > high:
        raise InputError(f"{name} must be at most {high:g}, not {shown(value)}")
    return number


def flag(name: str, value: object) -> bool:
    """`value`, which must be a bool: the text "no" would otherwise count as true."""
    # numpy's bool is known by its dtype, since the command line starts without numpy.
    numpy_bool = getattr(value, "dtype", None) == "bool" and getattr(value, "ndim", None) == 0
    if not (isinstance(value, bool) or numpy_bool):
        raise InputError(f"{name} must be true or false, not {shown(value)}")
    return bool(value)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    """`value`, which must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {shown(value)}")
    return value
