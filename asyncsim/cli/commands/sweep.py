"""`asyncsim sweep`."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from asyncsim.cli import grids, options, output, parsing
from asyncsim.errors import InputError
from asyncsim.files import check_outputs


@dataclass(frozen=True)
class _Sources(options.SourceOptions):
    """As for one run, but any number of each."""

    density: Annotated[  # type: ignore[assignment]
        list[str] | None,
        Option(metavar="NAME[,NAME...]", help="Built-in sources, such as claw or dense:s=1.5,p=2."),
    ] = None
    data: Annotated[  # type: ignore[assignment]
        list[Path] | None,
        Option(metavar="FILE", help="CSV (also .gz), Parquet or .npy; repeatable."),
    ] = None
    column: Annotated[  # type: ignore[assignment]
        list[str] | None, Option(metavar="C", help="Which column of the files; repeatable.")
    ] = None

    def load_all(self) -> list[Any]:
        if not self.density and not self.data:
            raise InputError("give a source: --density NAME or --data FILE")
        given = dataclasses.asdict(self) | {"density": None}
        found: list[Any] = []
        for spec in grids.specs(self.density):
            alone = options.SourceOptions(**({} if self.data else given) | {"density": spec})
            found.append(grids.load_source(alone))
        for file in self.data or ():
            for column in self.column or [None]:
                source = options.SourceOptions(**given | {"data": file, "column": column}).load(
                    1, 1
                )
                if len(self.data or ()) > 1:
                    source.name = f"{file}: {source.name}"
                found.append(source)
        return found


def command(
    *,
    contenders: grids.ProtocolOptions,
    sources: _Sources,
    players: Annotated[
        list[str], Option("--players", "-n", metavar="N[,N...]", help="Such as 1e4,1e5,1e6.")
    ],
    bits: grids.BitCounts,
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="The table to make or complete.")
    ] = Path("sweep.csv"),
    repeats: grids.Repeats = 10,
    seed: Annotated[
        int, Option(parser=parsing.count, metavar="S", help="From which each row's is derived.")
    ] = 0,
    metrics: Annotated[
        list[str] | None,
        Option(
            "--metric",
            metavar="M[,M...]",
            help=f"{grids.METRICS}. The usual ones are always recorded; the first named is shown.",
        ),
    ] = None,
    plot: grids.PlotFile = None,
    curves: grids.CurveOptions,
    work: grids.WorkOptions,
    faults: options.FaultOptions,
    as_json: options.AsJson = False,
) -> None:
    """Run a grid of protocols, options, sources, n and ℓ into a table.

    Run it again, after a crash or with a larger grid, and it does only what is missing.
    """
    from asyncsim.experiments import sweep
    from asyncsim.experiments.metrics import as_metric
    from asyncsim.plots.figure import figure_format

    named = grids.specs(metrics)
    inputs = [*(sources.data or ()), *map(grids.metric_file, named), *contenders.files()]
    check_outputs([out, plot], inputs)
    if plot is not None:
        figure_format(plot)
    view = curves.load()
    with output.progress("sweeping") as update:
        losses = [grids.load_metric(text) for text in named]
        found = sweep(
            **contenders.load("likelihood"),
            sources=sources.load_all(),
            players=grids.counts("--players", players),
            bits=grids.counts("--bits", bits),
            out=out,
            repeats=repeats,
            seed=seed,
            metrics=losses,
            faults=faults.load(),
            progress=update,
            **work.load(),
        )
    view["metric"] = as_metric(losses[0]).name if losses else None
    if as_json:
        output.print_json(found.describe(**view))
    else:
        counts = f"{len(found):,} rows, {found.ran:,} run now, {len(found) - found.ran:,} reused"
        print(f"{output.printable(out)}: {counts}; seed {seed}\n\n{found.summary(**view)}")
    if plot is not None:
        from asyncsim.plots.scaling import plot_sweep

        plot_sweep(found, plot, **view)
