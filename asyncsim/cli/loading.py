"""Protocols and users' files from the names that users type."""

import atexit
import contextlib
import gc
import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import asyncsim as sim
from asyncsim._base.files import check_outputs
from asyncsim.cli import parsing
from asyncsim.errors import InputError

USER_MODULES: dict[str, bytes] = {}
"""The source of each module that `user_module` has run, by its name."""


def protocol_file(name: str) -> Path | None:
    """The file in FILE.py:Class; None for a built-in's name."""
    file, _, _ = name.rpartition(":")
    return Path(file) if file.endswith(".py") else None


def check_files(
    plot: Path | None, out: Path | None, inputs: Iterable[Path | str | None] = ()
) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace an input.

    An input that is text may name a user's file, as FILE.py:name.
    """
    check_outputs([out, plot], [protocol_file(i) if isinstance(i, str) else i for i in inputs])
    if plot is not None:
        from asyncsim.plots.figure import figure_format

        figure_format(plot)


def user_module(path: Path) -> ModuleType:
    """A Python file that the user named, run once."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    path, source = path.resolve(), path.read_bytes()
    module_name = f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if USER_MODULES.get(module_name) != source:
        module = sys.modules[module_name] = ModuleType(module_name)
        module.__file__, USER_MODULES[module_name] = str(path), b""
        atexit.unregister(gc.freeze)  # the files that it leaves open must be flushed at the end
        sys.path.append(str(path.parent))  # for the modules beside it
        # Not an import, whose cached bytecode misses an edit of the same size within one second.
        with contextlib.redirect_stdout(sys.stderr):
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        USER_MODULES[module_name] = source
    return sys.modules[module_name]


def protocol_class(name: str) -> "type[sim.Protocol]":
    """A built-in by name, or a user's own as FILE.py:Class, which runs that file."""
    path = protocol_file(name)
    if path is None:
        if name.endswith(".py"):
            raise InputError(f"name the class too: {name}:ClassName")
        return sim.protocols.protocol_class(name)
    found = {
        key: value
        for key, value in vars(user_module(path)).items()
        if isinstance(value, type) and sim.Protocol in value.__mro__[1:]
    }
    class_name = name.rpartition(":")[2]
    if class_name not in found:
        has = ", ".join(found) or "none"
        raise InputError(f"{path} has no subclass of Protocol named {class_name!r}; it has: {has}")
    return found[class_name]


def load_protocol(name: str, assignments: list[str] | None) -> "sim.Protocol":
    """The protocol of `--protocol`, with the options of `--set`."""
    return sim.protocols.build(protocol_class(name), parsing.assignments(assignments))
