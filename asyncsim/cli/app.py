"""Finds the commands, and turns their errors into messages and exit statuses."""

import atexit
import dataclasses
import functools
import gc
import importlib
import inspect
import io
import pkgutil
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import asyncsim
from asyncsim.cli import commands, loading
from asyncsim.errors import AsyncsimError, AsyncsimWarning, InputError, PlayerError, printable_lines

_FIRST = ("run", "plan", "compare", "sweep", "plot", "bound", "inspect", "diff", "replay", "report")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"asyncsim {asyncsim.__version__}")
        raise typer.Exit


def _root(
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Log events to stderr as JSON lines.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Simulate estimation under communication limits: n players, a few bits each, one referee."""
    if verbose:
        asyncsim.enable_logging("DEBUG")


def _from_users_code(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") in loading.USER_MODULES for frame, _ in frames)


def _as_command(function: Callable[..., None]) -> Callable[..., None]:
    """`function` with each dataclass parameter spread into its fields, and its errors reported."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(function).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            group = groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(group).parameters.values()  # type: ignore[arg-type]
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def command(**arguments: Any) -> None:
        try:
            for name, group in groups.items():
                fields = dataclasses.fields(group)
                arguments[name] = group(
                    **{field.name: arguments.pop(field.name) for field in fields}
                )
            function(**arguments)
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (AsyncsimError, OSError, MemoryError) as error:
            if isinstance(error, PlayerError):
                sys.stderr.write(
                    printable_lines("".join(traceback.format_exception(error.__cause__)))
                )
            elif not isinstance(error, AsyncsimError) and _from_users_code(error):
                raise
            text = str(error) or "out of memory"
            if isinstance(error, OSError) and error.filename and error.strerror:
                text = f"{error.filename}: {error.strerror}"
            print(f"error: {printable_lines(text)}", file=sys.stderr)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


class _Command(TyperCommand):
    """typer has no repeatable option of two values, so those of `--range` are joined into one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if any(option.name == "range" and option.multiple for option in self.params):
            for at in reversed(range(len(args))):
                if args[at] == "--range" or args[at].startswith("--range="):
                    first = at + (args[at] == "--range")
                    args[first : first + 2] = [" ".join(args[first : first + 2])]
        return super().parse_args(ctx, args)


def build() -> typer.Typer:
    """The application, with the `command` or the `COMMANDS` of every module of `commands`."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        # Rich's help takes longer to load than all the rest, and its tracebacks can show samples.
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in sorted(names, key=lambda name: (*_FIRST, name).index(name)):
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "command"):
            app.command(name, cls=_Command)(_as_command(module.command))
            continue
        group = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help=module.HELP)
        for function in module.COMMANDS:
            group.command(function.__name__)(_as_command(function))
        app.add_typer(group, name=name)
    return app


def main() -> None:
    """The `asyncsim` program."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may have no ℓ, as on Windows
        sys.stdout.reconfigure(errors="backslashreplace")
    standard, told = warnings.formatwarning, set[str]()

    def format_warning(message: Warning | str, category: type[Warning], *rest: Any) -> str:
        if not issubclass(category, AsyncsimWarning):
            return standard(message, category, *rest)
        new = str(message) not in told  # Python forgets whenever its filters change
        told.add(str(message))
        return f"warning: {message}\n" * new

    warnings.formatwarning = format_warning  # type: ignore[assignment]
    atexit.register(gc.freeze)  # taking every library apart would add a tenth to a short command
    build()(prog_name="asyncsim")
