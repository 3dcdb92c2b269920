"""A hash of what an object would do: its data, and the user's own code that it can reach.

Code is hashed as loaded, so comments, layout and a file's name or folder do not count, and a class
typed into a notebook has an identity too. Installed libraries count by name alone.
"""

import dis
import functools
import hashlib
import importlib.util
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from asyncsim.engines.shipping import is_installed
from asyncsim.sources import Source

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))


def content_id(*things: object) -> str:
    """Sixteen hexadecimal digits that change when the things' data or own code does."""
    # The package that defines one of the things is the user's own, even if it is installed.
    homes = {
        _package(kind)
        for thing in things
        for kind in ([thing] if isinstance(thing, types.FunctionType) else type(thing).__mro__)
    }
    walker = _Walker(homes - {"asyncsim"} - sys.stdlib_module_names)
    walker.add(things)
    return walker.digest.hexdigest()[:16]


class _Walker:
    def __init__(self, own_packages: set[str]) -> None:
        self.digest = hashlib.sha256()
        self._own = own_packages
        self._seen: dict[int, tuple[int, object]] = {}

    def add(self, thing: Any) -> None:
        if isinstance(thing, _PLAIN):
            self._write(hex(thing) if type(thing) is int else repr(thing))
        elif isinstance(thing, np.ndarray | np.generic) and not thing.dtype.hasobject:
            self._write(f"{thing.dtype}{thing.shape}")
            self.digest.update(thing.tobytes())
        elif isinstance(thing, tuple):
            self._write(f"({len(thing)}")
            for item in thing:
                self.add(item)
        elif isinstance(thing, set | frozenset):
            self._write(repr(sorted(map(content_id, thing))))
        elif id(thing) in self._seen:
            self._write(f"again {self._seen[id(thing)][0]}")
        else:
            self._seen[id(thing)] = len(self._seen), thing
            self.add(tuple(self._parts(thing)))

    def _write(self, text: str) -> None:
        self.digest.update(f"{len(text)}:{text}".encode(errors="backslashreplace"))

    def _parts(self, thing: Any) -> Iterator[object]:
        if isinstance(thing, list | dict):
            yield from thing.items() if isinstance(thing, dict) else thing
        elif isinstance(thing, Source):
            yield thing.fingerprint()
        elif isinstance(thing, types.ModuleType):
            yield thing.__name__
        elif isinstance(thing, types.CodeType):
            yield thing.co_code, thing.co_exceptiontable, thing.co_names, thing.co_consts
        elif isinstance(thing, type):
            yield from self._class(thing)
        elif isinstance(thing, types.FunctionType):
            yield from self._function(thing)
        elif isinstance(thing, property):
            yield thing.fget
        elif isinstance(thing, functools.cached_property):
            yield thing.func
        elif wrapped := _wrapped(thing):
            yield wrapped
        else:
            yield type(thing)
            yield _state(thing)

    def _is_own(self, thing: object, file: str | None) -> bool:
        package = _package(thing)
        if package in self._own:
            return True
        return package not in sys.stdlib_module_names and not (file and is_installed(file))

    def _class(self, kind: type) -> Iterator[object]:
        yield kind.__name__
        if self._is_own(kind, getattr(sys.modules.get(kind.__module__), "__file__", None)):
            yield kind.__bases__
            for name, member in sorted(vars(kind).items()):
                bookkeeping = name.startswith(("__", "_abc_")) and name.endswith(("__", "_impl"))
                if callable(member) or not bookkeeping:
                    yield name, member

    def _function(self, function: types.FunctionType) -> Iterator[object]:
        yield function.__name__
        file = function.__code__.co_filename
        if not self._is_own(function, None if file.startswith("<") else file):
            return
        yield function.__code__, function.__defaults__, function.__kwdefaults__
        steps = list(_instructions(function.__code__))
        reached = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not assigned yet
                reached.append(cell.cell_contents)
        names = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
        reached += [
            function.__globals__[name]
            for name in names
            if name in function.__globals__ and not name.startswith("__")
        ]
        yield from reached
        attributes = sorted({s.argval for s in steps if s.opname in ("LOAD_ATTR", "LOAD_METHOD")})
        for module in reached:  # which grows, to follow package.module.function
            home = isinstance(module, types.ModuleType) and getattr(module, "__file__", None)
            if home and self._is_own(module, home):
                members = [vars(module)[name] for name in attributes if name in vars(module)]
                yield from members
                reached += [m for m in members if not any(m is other for other in reached)]
        for step in steps:
            if step.opname == "IMPORT_NAME":
                yield _text_of_module(step.argval)


def _package(thing: object) -> str:
    name = thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__
    return (name or "").partition(".")[0]


def _wrapped(thing: object) -> object:
    """The function inside a static method, a cache or the like."""
    wraps = callable(thing) or isinstance(thing, classmethod)
    return getattr(thing, "__wrapped__", None) if wraps else None


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _text_of_module(name: str) -> bytes:
    """A user's module that a function imports when called, and that may not be loaded yet."""
    with suppress(ImportError, ValueError, OSError):
        spec = importlib.util.find_spec(name)
        if spec and spec.has_location and spec.origin and not is_installed(spec.origin):
            return Path(spec.origin).read_bytes()
    return b""


def _state(thing: object) -> object:
    """What pickling would keep, less cached values. A lock or an open file has no content."""
    try:
        reduced = thing.__reduce_ex__(4)
    except Exception:
        return None
    if isinstance(reduced, str):
        return reduced
    _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    if isinstance(state, dict):
        state = tuple(
            (name, value)
            for name, value in state.items()
            if not isinstance(getattr(type(thing), str(name), None), functools.cached_property)
        )
    return arguments, state, tuple(items or ()), tuple(pairs or ())
