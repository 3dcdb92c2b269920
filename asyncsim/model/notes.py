"""Notes are frozen when posted: no player can write to one, and no later change alters it."""

import copy
from typing import Any, NoReturn

import numpy as np

_IMMUTABLE = frozenset({type(None), bool, int, float, str, bytes, range, np.float64, np.int64})


class FrozenDict(dict[Any, Any]):
    """A dict in a note."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a note is read-only")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def freeze(note: Any) -> Any:
    """A read-only copy: arrays lose their write flag and lists become tuples."""
    if type(note) in _IMMUTABLE:
        return note
    if type(note) is tuple:
        for item in note:  # a fold does this on every turn, and a plain loop is the quickest
            if type(item) not in _IMMUTABLE:
                break
        else:
            return note
    if isinstance(note, tuple | list):
        items = map(freeze, note)
        return note._make(items) if hasattr(note, "_make") else tuple(items)
    if isinstance(note, np.ndarray):
        array = note.copy()
        array.flags.writeable = False
        return array
    if isinstance(note, dict):
        return FrozenDict({key: freeze(value) for key, value in note.items()})
    return frozenset(note) if isinstance(note, set) else copy.deepcopy(note)
