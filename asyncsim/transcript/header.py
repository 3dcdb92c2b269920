"""The settings and provenance of a run. They are stored with a transcript, outside its digest."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from asyncsim.faults import Faults
from asyncsim.model import Setting


@dataclass(frozen=True)
class Header:
    """`options` are the protocol's, as JSON data, with every automatic value chosen."""

    protocol: str
    options: dict[str, Any]
    setting: Setting
    scheduler: str
    public_coins: bool
    faults: Faults
    seed: int
    source: dict[str, Any]


def as_json(value: Any) -> Any:
    """An option or figure as JSON data. Anything that is not data becomes its qualified name."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, range) or dataclasses.is_dataclass(value):
        return f"<{value!r}>"
    return f"<{getattr(value, '__qualname__', type(value).__qualname__)}>"
