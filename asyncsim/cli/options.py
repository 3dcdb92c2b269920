"""Options that several commands share. A dataclass parameter of a command becomes its fields."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import asyncsim as sim
from asyncsim.cli import parsing
from asyncsim.errors import InputError

FORMATS = "CSV, JSON Lines, a workbook, Parquet or .npy; - is standard input"

PlayerCount = Annotated[
    int,
    Option("--players", "-n", parser=parsing.count, metavar="N", help="Players, such as 1e6."),
]
BitCount = Annotated[
    int, Option("--bits", parser=parsing.count, metavar="L", help="Bits that each may send.")
]
Seed = Annotated[
    int | None,
    Option("--seed", parser=parsing.count, metavar="S", help="By default one is drawn and shown."),
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A protocol option; repeatable.")
]
EngineName = Annotated[
    str | None,
    Option(
        "--engine", metavar="E", help="tasks, uvloop, batch, dask or a Dask scheduler's address."
    ),
]
SchedulerName = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="S",
        help="noninteractive, public-coins, rounds:R, sequential or blackboard.",
    ),
]
Knee = Annotated[
    float,
    Option(
        "--knee", metavar="C", show_default=False, help="With --range and --log: use log(x + C)."
    ),
]
PlotFile = Annotated[
    Path | None, Option("--plot", metavar="FILE", help="Draw the result: PNG, SVG or PDF.")
]
Quantiles = Annotated[
    str | None, Option("--quantiles", metavar="Q,...", help="The levels to show, as 0.5,p99.9.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


@dataclass(frozen=True)
class ResultOptions:
    """How to show a referee's result."""

    plot: PlotFile = None
    quantiles: Quantiles = None
    as_json: AsJson = False

    def shown(self, problem: "sim.Problem") -> "sim.Problem":
        """The problem with the levels of --quantiles."""
        return problem.showing(parsing.levels(self.quantiles))

    def check(self, protocol: "sim.Protocol | None") -> None:
        """Refuse, before any work, what certainly cannot be shown or drawn."""
        from asyncsim.problems import Unnamed, problem_of

        levels = parsing.levels(self.quantiles)
        if protocol is None or isinstance(problem := problem_of(protocol), Unnamed):
            return
        if self.plot is not None:
            from asyncsim.plots.results import NO_FIGURE, can_draw

            if not can_draw(problem):
                raise InputError(NO_FIGURE)
        problem.showing(levels)


@dataclass(frozen=True)
class TableOptions:
    """How to read a table whose form is ambiguous."""

    delimiter: Annotated[str | None, Option(metavar="C", help="The table's field separator.")] = (
        None
    )
    decimal: Annotated[str | None, Option(metavar="C", help="Its decimal mark: . or ,")] = None
    skip_rows: Annotated[int | None, Option(metavar="K", help="Lines above its header.")] = None
    header: Annotated[bool | None, Option(help="Whether it has a header.")] = None
    skip_footer: Annotated[
        int | None, Option(metavar="K", help="Rows below it, such as totals; 0 keeps every row.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="S", help="Which sheet of a workbook.")] = None

    def given(self) -> dict[str, object]:
        """The reader's keywords for the options that were given."""
        values = {
            field.name: getattr(self, field.name) for field in dataclasses.fields(TableOptions)
        }
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class _Where:
    density: Annotated[
        str | None,
        Option(metavar="NAME", help="A built-in source, such as claw or dense:s=1.5,p=2."),
    ] = None
    data: Annotated[Path | None, Option(metavar="FILE", help=f"A column: {FORMATS}.")] = None
    column: Annotated[
        list[str] | None,
        Option(metavar="C", help="Which column of the file; repeat it for vectors."),
    ] = None
    weights: Annotated[
        str | None, Option(metavar="C", help="The column of each row's count or weight.")
    ] = None
    range: Annotated[
        list[str] | None,
        Option(metavar="LO HI", help="The range of each column; by default its own."),
    ] = None
    log: Annotated[bool, Option("--log", help="Work on a logarithmic scale.")] = False
    knee: Knee = 0.0


def _ends(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split())
    except ValueError:
        raise InputError(f"--range takes two numbers, LO HI, not {text!r}") from None
    return low, high


@dataclass(frozen=True)
class SourceOptions(TableOptions, _Where):
    """A built-in source or a column of a file."""

    def load(self, players: int, bits: int) -> "sim.Source":
        """The source. A hard instance is built to be hard for these `players` and `bits`."""
        from asyncsim.domain import Interval
        from asyncsim.source_names import source_named

        if self.knee and not self.range:
            raise InputError("--knee goes with --range LO HI and --log")
        if self.data is not None and self.density is None:
            columns: list[Any] = [*(self.column or ())] or [None]
            ranges = [Interval(*_ends(text), self.log, self.knee) for text in self.range or ()]
            if len(ranges) not in (0, len(columns)):
                raise InputError(
                    f"give one --range for each --column, in order; there are {len(ranges)} for "
                    f"{len(columns)}"
                )
            one = (columns[0], ranges[0] if ranges else None)
            chosen = one if len(columns) == 1 else (columns, ranges or None)
            reading: Any = {"log": self.log, "weights": self.weights, **self.given()}
            return sim.Empirical.from_file(self.data, *chosen, **reading)
        if self.density is None or self.data is not None:
            raise InputError("give one source: either --density NAME or --data FILE")
        if self.column or self.weights or self.range or self.log or self.given():
            raise InputError("--range, --log and the options for tables go with --data only")
        return source_named(self.density, players, bits)


@dataclass(frozen=True)
class FaultOptions:
    """Samples, privacy and faults. `compare`, `plan` and `sweep` take each field by its name."""

    samples: Annotated[int, Option(metavar="M", help="Samples that each player holds.")] = 1
    epsilon: Annotated[
        float | None, Option(metavar="E", help="Each player's budget of local privacy.")
    ] = None
    drop: Annotated[float, Option(metavar="P", help="Chance that a message is lost.")] = 0.0
    flip: Annotated[float, Option(metavar="P", help="Chance that a bit is flipped.")] = 0.0
    latency: Annotated[float, Option(metavar="T", help="Mean delay, in virtual time.")] = 0.0
    deadline: Annotated[
        float | None, Option(metavar="T", help="Messages later than this miss their wave.")
    ] = None
    corrupt: Annotated[float, Option(metavar="P", help="Chance that a player lies.")] = 0.0
    adversary: Annotated[
        str, Option(metavar="A", help="What liars send: high, low, random or opposite.")
    ] = "high"

    def settings(self) -> dict[str, Any]:
        """An experiment's keywords."""
        return dataclasses.asdict(self)

    def keywords(self) -> dict[str, Any]:
        """A scenario's keywords."""
        given = self.settings()
        faults = {field.name: given.pop(field.name) for field in dataclasses.fields(sim.Faults)}
        return given | {"faults": sim.Faults(**faults)}
