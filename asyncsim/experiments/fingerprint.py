"""A hash of what an object would do: its data, and the user's own code that it can reach.

Code is hashed as loaded, so comments, layout and a file's name or folder do not count, and a class
typed into a notebook has an identity too. Installed libraries count by name alone.
"""

import dis
import functools
import gc
import hashlib
import importlib.util
import itertools
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from asyncsim.engines.pickling import is_installed
from asyncsim.sources import Source

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_GLOBAL, _ATTRIBUTE = ("LOAD_GLOBAL", "LOAD_NAME"), ("LOAD_ATTR", "LOAD_METHOD")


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
        self._read: set[str] = set()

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
        if type(thing) in (list, dict, types.MappingProxyType):
            yield from thing if isinstance(thing, list) else thing.items()
        elif isinstance(thing, Source):
            yield thing.fingerprint()
        elif isinstance(thing, types.ModuleType):
            yield thing.__name__
            yield from self._whole_module(thing.__name__)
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
        elif isinstance(thing, np.ufunc):  # `frompyfunc` keeps its function out of sight
            yield thing.__name__
            yield from (f for f in gc.get_referents(thing) if isinstance(f, types.FunctionType))
        elif (wrapped := _wrapped(thing)) and not self._is_own_class(type(thing)):
            yield wrapped
        else:
            yield type(thing)
            yield _state(thing)

    def _is_own(self, thing: object, file: str | None) -> bool:
        package = _package(thing)
        if package in self._own:
            return True
        return package not in sys.stdlib_module_names and not (file and is_installed(file))

    def _is_own_class(self, kind: type) -> bool:
        return self._is_own(kind, getattr(sys.modules.get(kind.__module__), "__file__", None))

    def _class(self, kind: type) -> Iterator[object]:
        yield kind.__name__
        if self._is_own_class(kind):
            yield kind.__bases__
            for name, member in sorted(vars(kind).items()):
                bookkeeping = name.startswith(("__", "_abc_")) and name.endswith(("__", "_impl"))
                if callable(member) or not bookkeeping:
                    yield name, member

    def _function(self, function: types.FunctionType) -> Iterator[object]:
        yield function.__name__
        file = function.__code__.co_filename
        own = self._is_own(function, None if file.startswith("<") else file)
        if own or _wrapped(function):  # a library's decorator may hold the user's function
            # Private attributes are decorators' caches, which change as it runs.
            yield _wrapped(function), [item for item in vars(function).items() if item[0][0] != "_"]
        if own:
            yield function.__code__, function.__defaults__, function.__kwdefaults__
            steps = list(_instructions(function.__code__))
            yield from self._reached(function, steps)
            yield from self._imported(steps, function.__globals__.get("__package__"))

    def _reached(
        self, function: types.FunctionType, steps: list[dis.Instruction]
    ) -> Iterator[object]:
        """The outer values that it names. Of a module, only the members that follow a dot."""
        closure = {}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # not assigned yet
                closure[name] = cell.cell_contents
        for place, step in enumerate(steps):
            outer = function.__globals__ if step.opname in _GLOBAL else closure
            loads = step.opname in (*_GLOBAL, "LOAD_DEREF", "LOAD_CLASSDEREF")
            if not loads or step.argval not in outer or step.argval.startswith("__"):
                continue
            value = outer[step.argval]
            following = map(steps.__getitem__, itertools.count(place + 1))
            while isinstance(value, types.ModuleType):
                dot, home = next(following), getattr(value, "__file__", None)
                if not self._is_own(value, home):
                    value = value.__name__
                elif dot.opname in _ATTRIBUTE and dot.argval in vars(value):
                    value = vars(value)[dot.argval]
                else:
                    break
            yield value

    def _imported(self, steps: list[dis.Instruction], package: str | None) -> Iterator[object]:
        """The user's modules that the steps import as they run, and that may not be loaded yet."""
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError):
                    name = importlib.util.resolve_name("." * level.argval + step.argval, package)
                    for member in members.argval or [""]:
                        yield from self._whole_module(f"{name}.{member}".rstrip("."))

    def _whole_module(self, name: str) -> Iterator[object]:
        """The code of a user's module, of the packages that hold it and of what they import."""
        for part in itertools.accumulate(name.split("."), "{}.{}".format):
            try:
                spec = importlib.util.find_spec(part)
                if spec is None or (spec.origin and not spec.has_location):
                    return
                if spec.origin and part not in self._read:
                    if is_installed(spec.origin) and part.partition(".")[0] not in self._own:
                        return
                    self._read.add(part)
                    code = compile(Path(spec.origin).read_bytes(), part, "exec")
                    yield code
                    yield from self._imported(list(_instructions(code)), spec.parent)
            except (ImportError, ValueError, OSError, SyntaxError):
                return
            if spec.submodule_search_locations is None:
                return


def _package(thing: object) -> str:
    name = thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__
    return (name or "").partition(".")[0]


def _wrapped(thing: object) -> object:
    """The function inside a static method, a cache or the like."""
    wraps = callable(thing) or isinstance(thing, classmethod)
    return getattr(thing, "__wrapped__", None) if wraps else None


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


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
            if name != "__module__"
            and not isinstance(getattr(type(thing), str(name), None), functools.cached_property)
        )
    return arguments, state, tuple(items or ()), tuple(pairs or ())
