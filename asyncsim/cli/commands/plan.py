"""`asyncsim plan`."""

from typing import Annotated, Any

from typer import Option

from asyncsim.cli import grids, options, output, parsing


def command(
    *,
    source: options.SourceOptions,
    bits: grids.BitCounts,
    metric: Annotated[str, Option(metavar="M", help=f"{grids.METRICS}.")],
    target: Annotated[
        str,
        Option(metavar="T", help="The largest error to accept: in the data's units, or as 5%."),
    ],
    contenders: grids.ProtocolOptions,
    seed: options.Seed = None,
    max_players: Annotated[
        int, Option(parser=parsing.count, metavar="N", help="The most players to try.")
    ] = 10**8,
    max_runs: Annotated[
        int | None,
        Option(parser=parsing.count, metavar="R", help="The most runs; by default about 180."),
    ] = None,
    time_limit: Annotated[
        float | None,
        Option(metavar="SECONDS", help="No run starts after this long; by default no limit."),
    ] = None,
    work: grids.WorkOptions,
    settings: grids.SettingOptions,  # type: ignore[valid-type]
    as_json: options.AsJson = False,
) -> None:
    """Find how many players meet a target in 9 runs of 10, for each protocol, ℓ and setting.

    With no --protocol it tries likelihood, adaptive and histogram.
    """
    from asyncsim.experiments import plan

    with output.progress("planning") as update:
        budgets = grids.counts("--bits", bits)
        found = plan(
            grids.load_source(source),
            budgets,
            grids.load_function(metric),
            target,
            **contenders.load(),
            **grids.settings(settings),
            seed=seed,
            max_players=max_players,
            max_runs=max_runs,
            time_limit=time_limit,
            progress=update,
            **work.load(),
        )
    if not as_json:
        return print(found)
    described = found.describe()
    for row in (described["recommended"], *described["rows"]):
        _name_as_typed(row, contenders.typed_names())
    output.print_json(described)


def _name_as_typed(row: dict[str, Any] | None, typed: dict[str, str]) -> None:
    """Give a user's protocol as FILE.py:Class, so that `run` can take the row as it stands."""
    if row is not None:
        row["protocol"] = typed.get(row["protocol"], row["protocol"])
