"""A referee's result as JSON data and as text, for every command that shows one."""

from typing import TYPE_CHECKING, Any

from asyncsim._base.text import brief, printable
from asyncsim.cli import output
from asyncsim.cli.options import ResultOptions
from asyncsim.errors import warn
from asyncsim.problems import Problem
from asyncsim.problems.metrics import as_metric
from asyncsim.transcript.wording import describe_run

if TYPE_CHECKING:
    from asyncsim.replaying import Replay
    from asyncsim.scenario import Run


def show(
    outcome: "Run | Replay", problem: Problem, as_json: bool, truth: Any = None, **more: Any
) -> None:
    """Print what ran and its result. `more` holds the keys that only a run has."""
    transcript = outcome.transcript
    summary = transcript.header.describe() | {
        "settings": outcome.settings,
        "messages": len(transcript),
        "waves": transcript.waves,
        "faults": transcript.faults._asdict(),
        "digest": transcript.digest(),
        "warnings": outcome.warnings,
    }
    with output.progress("describing"):
        described = problem.describe(outcome.result, truth)
        table = [] if as_json else problem.table(outcome.result, truth)
    if as_json:
        return output.print_json(summary | described | more)
    fields = summary | more | {"source": summary["source"]}
    output.print_fields(describe_run(fields, brief(outcome.settings)))
    print()
    output.print_table(None, table or [("result", brief(described.get("result", described)))])
    if losses := more.get("loss"):
        print()
        rows = [
            (as_metric(name, known=losses).title, f"{loss:.4g}".replace("nan", "unknown"))
            for name, loss in losses.items()
        ]
        output.print_table(["loss", ""], rows)


def show_replay(replayed: "Replay", view: ResultOptions) -> None:
    """Print what the referee made of a transcript, and draw it if asked."""
    warn(map(printable, replayed.warnings))
    show(replayed, view.shown(replayed.problem), view.as_json)
    if view.plot is not None:
        from asyncsim.plots.figure import plain, save_figure
        from asyncsim.plots.results import draw_replay

        figure = draw_replay(replayed)
        figure.suptitle(plain(f"{replayed.transcript.header.protocol}, replayed"))
        save_figure(figure, view.plot)
