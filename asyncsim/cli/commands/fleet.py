"""`asyncsim fleet`: a command for each step of `Fleet`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import asyncsim as sim
from asyncsim._base.files import atomic_write, check_outputs
from asyncsim._base.text import brief
from asyncsim.cli import loading, options, output, parsing, transcripts
from asyncsim.errors import InputError, warn

if TYPE_CHECKING:
    from asyncsim.tables import Table

HELP = "Estimate from real devices with any ids, over one round or several."
State = Annotated[Path, Argument(metavar="STATE", help="The fleet's file.", show_default=False)]
Spec = Annotated[Path, Argument(metavar="SPEC", help="A round's spec.", show_default=False)]
Listing = Annotated[
    Path, Argument(metavar="TABLE", help=f"A row for each device: {options.FORMATS}.")
]
Out = Annotated[Path, Argument(metavar="OUT", help="The file to write.", show_default=False)]
By = Annotated[str | None, Option(metavar="C", help="A column that was named to `receive --by`.")]


def start(
    state: State,
    devices: transcripts.Devices,
    epsilon: Annotated[
        float | None, Option(metavar="E", help="Each device's budget of privacy.")
    ] = None,
) -> None:
    """Begin a fleet, from settings or a simulated run. -n is a guess at how many will answer."""
    from asyncsim.fleet.server import locked

    given = devices.arguments()
    given |= {"epsilon": epsilon, "seed": given["seed"] or 0}
    if (like := given.pop("like")) is not None:
        if like.header.setting.samples > 1:
            raise InputError("a fleet takes one sample from each device, and that run has several")
        stored = {
            key: getattr(like.header.setting, key) for key in given.keys() - {"protocol", "seed"}
        }
        given |= {key: value for key, value in stored.items() if given[key] is None}
    fleet = sim.Fleet(**given)
    with locked(state):
        if state.exists():
            raise InputError(f"{state} exists already, and a new fleet never replaces a file")
        fleet.save(state)
    output.print_fields(_fields(fleet))


def spec(
    state: State,
    out: Out,
    round: Annotated[int | None, Option(metavar="R", help="By default, the latest.")] = None,
) -> None:
    """Write the round's spec: all that a device needs."""
    check_outputs([out], [state])
    _write(out, json.dumps(sim.Fleet.load(state).spec(round), separators=(",", ":")) + "\n")


def firmware(
    spec: Spec,
    out: Out,
    name: Annotated[str, Option(metavar="WORD", help="The function is WORD_encode.")] = "asyncsim",
) -> None:
    """Write the encoder of a spec, in C99 with no dependencies."""
    check_outputs([out], [spec])
    _write(out, sim.c_encoder(spec, name))


def encode(
    spec: Spec,
    file: Listing,
    out: Out,
    table: options.TableOptions,
    column: Annotated[str, Option(metavar="C", help="The values' column.")] = "value",
    player_column: transcripts.PlayerColumn = None,
    by: Annotated[list[str] | None, Option(metavar="C", help="A column to copy.")] = None,
) -> None:
    """Write the log that devices would send. It is JSON Lines."""
    from asyncsim.fleet.spec import Spec

    check_outputs([out], [spec, file])
    read = Spec.read(spec)
    found, ids = _devices(file, player_column, [column, *(by or ())], table)
    columns = {"device": ids, "message": sim.encode(read.data, ids, found.numbers(column))}
    labels = {name: found.text(name) for name in by or ()}
    _write_rows(out, labels | columns | {"fingerprint": [read.fingerprint] * len(ids)})


def split(
    state: State,
    file: Listing,
    out: Out,
    table: options.TableOptions,
    player_column: transcripts.PlayerColumn = None,
) -> None:
    """Deal ids into the rounds. The result is JSON Lines."""
    check_outputs([out], [state, file])
    shares = sim.Fleet.load(state).split(_devices(file, player_column, [], table)[1])
    rounds = [number for number, share in enumerate(shares, 1) for _ in share]
    _write_rows(out, {"device": [one for share in shares for one in share], "round": rounds})


def receive(
    state: State,
    logs: Annotated[
        list[Path], Argument(metavar="LOG...", help=f"Rows of (id, bits): {options.FORMATS}.")
    ],
    log: transcripts.LogOptions,
    fingerprint_column: Annotated[
        str | None, Option(metavar="C", help="The column that marks each row's spec.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="C", help="A column to estimate by, later; repeatable.")
    ] = None,
    keep: Annotated[
        str | None, Option(metavar="first|last", help="Which of a device's two messages counts.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Add logs to the open round. If one is refused, none is added."""
    reading: dict[str, Any] = log.keywords() | {
        "fingerprint_column": fingerprint_column,
        "keep": keep,
    }
    with output.progress("reading"), sim.Fleet.editing(state) as fleet:
        rows = asdict(fleet.receive(*logs, by=by or (), **reading))
    if as_json:
        return output.print_json(rows | {"heard": fleet.heard})
    counts = [
        f"{n:,} {kind.replace('_', ' ')}" for kind, n in rows.items() if n or kind == "counted"
    ]
    output.print_fields([("rows", ", ".join(counts)), *_fields(fleet)])


def advance(
    state: State,
    allow_misfit: transcripts.AllowMisfit = False,
    quantiles: options.Quantiles = None,
    as_json: options.AsJson = False,
) -> None:
    """Test and close the round, and print the estimate so far."""
    problem = sim.problems.Density().showing(parsing.levels(quantiles))
    with output.progress("fitting"), sim.Fleet.editing(state) as fleet:
        fleet.advance(allow_misfit)
    _show(fleet, fleet.decoded(), problem, as_json)


def discard(state: State) -> None:
    """Forget every answer to the open round. Its spec stays."""
    with sim.Fleet.editing(state) as fleet:
        fleet.discard()
    output.print_fields(_fields(fleet))


def reopen(state: State) -> None:
    """Let a fleet that is done take late logs."""
    with sim.Fleet.editing(state) as fleet:
        fleet.reopen()
    output.print_fields(_fields(fleet))


def show(
    state: State,
    by: By = None,
    provisional: Annotated[bool, Option("--provisional", help="Use the open round too.")] = False,
    allow_misfit: transcripts.AllowMisfit = False,
    *,
    view: options.ResultOptions,
) -> None:
    """Print the rounds, and the estimate from the closed ones."""
    loading.check_files(plot := view.plot, None, [state])
    if by is not None and (provisional or plot):
        raise InputError("--by goes with neither --provisional nor --plot")
    fleet, problem, decoded = sim.Fleet.load(state), view.shown(sim.problems.Density()), None
    with output.progress("fitting"):
        if fleet.done or fleet.heard[1:] or provisional or plot:
            warn((decoded := fleet.decoded(provisional, allow_misfit)).warnings)
        groups = {} if by is None else fleet.results_by(by, None, allow_misfit)
    _show(fleet, decoded, problem, view.as_json, by, groups)
    if plot is not None and decoded is not None:
        sim.plots.plot_estimate(decoded.result, path=plot)


def difference(
    first: Annotated[Path, Argument(metavar="STATE", help="A fleet's file.")],
    others: Annotated[
        list[str], Argument(metavar="STATE | A B", help="Another fleet, or two values of --by.")
    ],
    by: By = None,
    level: Annotated[float, Option(metavar="P", help="The intervals' level.")] = 0.9,
    allow_misfit: transcripts.AllowMisfit = False,
    quantiles: options.Quantiles = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare two estimates. A shift is the second's quantile less the first's."""
    from asyncsim.problems.table import estimate_table

    if len(others) != (1 if by is None else 2) or len(set(others)) < len(others):
        raise InputError("give two fleets' files, or one with --by COLUMN and two of its values")
    levels = list(sim.problems.Density().showing(parsing.levels(quantiles)).levels)
    with output.progress("fitting"):
        if by is None:
            before, after = (sim.Fleet.load(path).result for path in (first, others[0]))
        else:
            before, after = sim.Fleet.load(first).results_by(by, others, allow_misfit).values()
        shifts, *ends = (part.tolist() for part in sim.difference(before, after, levels, level))
    names, intervals = [f"{each:.12g}" for each in levels], list(zip(*ends, strict=True))
    if as_json:
        shown = {"shifts": shifts, "intervals": intervals}
        return output.print_json(
            {key: dict(zip(names, rows, strict=True)) for key, rows in shown.items()}
            | {"level": level}
        )
    rows = estimate_table("quantile", names, shifts, None, intervals)[1:]
    output.print_table(["quantile", "shift", f"{100 * level:g}% interval"], rows)


COMMANDS = start, spec, firmware, encode, split, receive, advance, discard, reopen, show, difference


def _fields(fleet: "sim.Fleet") -> list[tuple[str, str]]:
    from asyncsim.transcript.wording import range_text

    spec = fleet.spec()
    setting, rounds = spec["setting"], len(spec["plan"])
    noise = {key: setting[key] for key in ("epsilon", "flip") if setting[key]}
    fields = [
        ("protocol", f"{spec['protocol']}: {brief(spec['options'])}"),
        ("range", range_text(setting["domain"])),
        ("message", brief({"bits": spec["bits"]} | noise)),
    ]
    for number, heard in enumerate(fleet.heard, 1):
        stage = "closed" if fleet.done or number < spec["round"] else "open"
        devices = f"{heard:,} of about {spec['plan'][number - 1]:,} devices"
        mark = fleet.spec(number)["fingerprint"]
        fields.append((f"round {number} of {rounds}", f"{stage}, {devices}, spec {mark}"))
    return fields


def _show(
    fleet: "sim.Fleet",
    decoded: Any,
    problem: "sim.Problem",
    as_json: bool,
    by: str | None = None,
    groups: Any = None,
) -> None:
    if as_json:
        spec = fleet.spec()
        summary = {
            key: spec[key] for key in ("protocol", "setting", "round", "plan", "fingerprint")
        }
        summary |= {"done": fleet.done, "heard": fleet.heard}
        if decoded is not None:
            summary |= {"settings": decoded.settings, "warnings": decoded.warnings}
            summary |= problem.describe(decoded.result)
        if groups:
            summary["by"] = {value: problem.describe(each) for value, each in groups.items()}
        return output.print_json(summary)
    output.print_fields(_fields(fleet))
    shown = {} if decoded is None else {"": decoded.result}
    shown |= {f"\n{brief(by)} {value!r}": each for value, each in (groups or {}).items()}
    for title, estimate in shown.items():
        print(title)
        output.print_table(None, problem.table(estimate))


def _devices(
    file: Path, column: str | None, others: list[str], table: options.TableOptions
) -> tuple["Table", list[str]]:
    from asyncsim.replaying.device_ids import id_texts
    from asyncsim.replaying.log_rows import PLAYER_NAMES, column_of
    from asyncsim.tables import read_table

    wanted, usual = ([column, *others], ()) if column else (others, PLAYER_NAMES)
    found = read_table(file, wanted, optional=usual, **table.given())  # type: ignore[arg-type]
    ids = id_texts(found.columns[column_of(found, column, PLAYER_NAMES, "player")])
    if ids.has_nulls():
        raise InputError(
            f"{found.where(ids.is_null().arg_true()[0])}: the id is missing, or is not UTF-8 text"
        )
    return found, ids.to_list()


def _write(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def _write_rows(path: Path, columns: dict[str, Any]) -> None:
    import polars as pl

    with atomic_write(path) as file:
        pl.DataFrame(columns).write_ndjson(file)
