"""`asyncsim run`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import asyncsim as sim
from asyncsim._base import checks
from asyncsim.cli import loading, options, output


def command(
    *,
    protocol: Annotated[
        str, Option(metavar="NAME", help="A built-in's name, or FILE.py:Class.")
    ] = "likelihood",
    assignments: options.Assignments = None,
    source: options.SourceOptions,
    players: options.PlayerCount,
    bits: options.BitCount,
    seed: options.Seed = None,
    engine: options.EngineName = None,
    transcript: Annotated[Path | None, Option(metavar="FILE", help="Save every bit.")] = None,
    trace: Annotated[
        int | None,
        Option(metavar="PLAYER", help="Show this player's sample and coins beside its messages."),
    ] = None,
    scheduler: options.SchedulerName = None,
    faults: options.FaultOptions,
    view: options.ResultOptions,
) -> None:
    """Run one protocol on one source, and show its estimate and errors."""
    from asyncsim.cli import results

    loading.check_files(view.plot, transcript, [source.data, protocol])
    with output.progress("running", players) as update:
        chosen = loading.load_protocol(protocol, assignments)
        view.check(chosen)
        scenario = sim.Scenario(
            chosen,
            source.load(players, bits),
            players,
            bits,
            seed,
            scheduler=scheduler,
            **faults.keywords(),
        )
        if trace is not None:
            checks.whole("--trace", trace, 0, players - 1)
        kept = transcript is not None or trace is not None
        run = scenario.run(engine, keep="bits" if kept else "digest", progress=update)
        more: dict[str, Any] = {"source": scenario.source.name, "bits": bits, "loss": run.losses}
    if "used" in (data := scenario.source.describe()):
        more["data"] = {key: data[key] for key in ("used", "missing", "clipped", "own_range")}
    more |= {"engine": run.engine, "seed": run.seed, "unlimited": chosen.unlimited}
    # The figures first: a failure to write a file must not cost the user the result.
    results.show(run, view.shown(run.problem), view.as_json, run.truth, **more)
    if trace is not None:
        print(f"\n{sim.trace(run, trace)}", file=sys.stderr if view.as_json else sys.stdout)
    with output.progress("writing"):
        if transcript is not None:
            run.transcript.save(transcript)
        if view.plot is not None:
            sim.plots.plot_run(run, view.plot)
