"""Gathers a transcript's estimate, figures and bits, and fills the page's template."""

import base64
import dataclasses
import hashlib
import io
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from asyncsim._base.files import PathLike, atomic_write, check_outputs
from asyncsim._base.json_data import as_json
from asyncsim._base.text import TextTable, brief, one_line
from asyncsim.model import Protocol
from asyncsim.replaying.meanings import Explainer, meaning_label, summary_of
from asyncsim.replaying.playback import Replay, replay_prepared
from asyncsim.replaying.rebuilding import Given, is_built_in, rebuilt
from asyncsim.report.raster import raster_data
from asyncsim.transcript import Transcript, wording
from asyncsim.transcript.note_codec import same_note
from asyncsim.transcript.record import Progress
from asyncsim.transcript.transcript import as_transcript

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLE_FIGURES = {
    "simulated_samples": "became simulated samples",
    "effective_samples": "effective samples that they make",
}
_LONGEST_TEXT = 2000
_MOST_ROWS = 40
_LARGEST_SVG = 150_000
_PHONE_GRID_INCHES = 4.8
_PHONE_INCHES = (3.8, 2.7)


def write_report(
    transcript: Transcript | PathLike,
    path: PathLike,
    /,
    protocol: Given = None,
    *,
    levels: Sequence[float] = (),
    progress: Progress | None = None,
    **changes: Any,
) -> None:
    """Write one HTML page, under 5 MB, that needs no network and no other file.

    `protocol` and `changes` are as for `replay`. Without a user's protocol the page shows the bits
    and the figures, but no estimate and no meanings. `levels` picks the quantiles that are shown.
    """
    loaded = as_transcript(transcript)
    check_outputs([path], [loaded.record.path])
    known = protocol is not None or changes or is_built_in(loaded.header)
    prepared = rebuilt(loaded.header, protocol, changes) if known else None
    page = render(loaded, prepared, levels, progress)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def render(
    transcript: Transcript,
    protocol: Protocol | None,
    levels: Sequence[float],
    progress: Progress | None,
) -> str:
    """The page. Every value passes through the template's escaping, and the script is fixed."""
    import jinja2

    def half(first: int) -> Progress | None:
        return progress and (lambda done: progress((first + done) // 2))

    replayed = None if protocol is None else replay_prepared(transcript, protocol, half(0))
    summary = summary_of(transcript, protocol)
    explainer = None if protocol is None else Explainer(transcript, protocol)
    raster = raster_data(transcript, explainer, half(len(transcript)))
    stored = transcript.header.options
    settings = stored if replayed is None else replayed.settings
    options = {} if protocol is None else as_json(protocol.options())
    changed = {
        key: f"{key}={one_line(value)} (the run had {one_line(stored[key])})"
        for key, value in options.items()
        if key in stored and not same_note(value, stored[key])
    }
    named = [changed.get(key, f"{key}={one_line(value)}") for key, value in settings.items()]
    script, style, template = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("raster.js", "page.css", "page.html")
    )
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["grouped"] = "{:,}".format
    environment.filters["short"] = _short
    return environment.from_string(template).render(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
        summary=summary,
        changed=", ".join(changed.values()),
        label=meaning_label(transcript, protocol),
        fields=wording.describe_run(summary, ", ".join(named) or "none")
        + wording.describe_bits(summary),
        result=None if replayed is None else _result(replayed, levels),
        funnel=_funnel(summary, settings),
        waves=wording.wave_table(summary),
        spans=_spans(summary),
        groups=wording.group_table(summary),
        raster=raster,
    )


def _result(replayed: Replay, levels: Sequence[float]) -> dict[str, Any]:
    from asyncsim.plots.results import can_draw, draw_replay

    result, pictures = replayed.result, []
    problem = replayed.problem.showing(levels)
    if can_draw(problem):
        figure = draw_replay(replayed)
        pictures = [_address(figure), _address(_stacked(figure))]
    table = problem.table(result) or _any_table(result)
    return {"warnings": replayed.warnings[:20], "pictures": pictures, "table": table}


def _address(figure: "Figure") -> str:
    """The figure as a data URL: SVG, unless it has too many points for the page's size."""
    picture, kind = io.BytesIO(), "svg+xml"
    figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    if picture.tell() > _LARGEST_SVG:
        picture, kind = io.BytesIO(), "png"
        figure.savefig(picture, format="png", dpi=110)
    return f"data:image/{kind};base64,{base64.b64encode(picture.getvalue()).decode()}"


def _stacked(figure: "Figure") -> "Figure":
    """The figure at a phone's width, with panels that stood side by side in one column."""
    places = [axes.get_subplotspec() for axes in figure.axes]
    count = len(places)
    if all(place and place.get_geometry()[:3] == (1, count, at) for at, place in enumerate(places)):
        grid = figure.add_gridspec(count or 1, 1)
        for at, axes in enumerate(figure.axes):
            axes.set_subplotspec(grid[at])
        figure.set_size_inches(_PHONE_INCHES[0], _PHONE_INCHES[1] * (count or 1))
    else:
        figure.set_size_inches(
            figure.get_size_inches() * _PHONE_GRID_INCHES / figure.get_figwidth()
        )
    return figure


def _any_table(result: Any) -> TextTable:
    """A result that no problem lays out: a row for each of its fields or items."""
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        result = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    data = as_json(result._asdict() if hasattr(result, "_asdict") else result, str)
    items = dict(enumerate(data)) if isinstance(data, list) else data
    if not (isinstance(items, dict) and items):
        items = {"result": data}
    rows = [
        [str(key), brief(value) if value == value else "undefined: the referee returned NaN"]
        for key, value in list(items.items())[:_MOST_ROWS]
    ]
    if len(items) > len(rows):
        rows.append([f"and {len(items) - len(rows):,} more", "see asyncsim replay --json"])
    return [["", "value"], *rows]


def _short(value: object) -> str:
    text = str(value)
    more = len(text) - _LONGEST_TEXT
    return text if more <= 0 else f"{text[:_LONGEST_TEXT]}... ({more:,} more characters)"


def _funnel(summary: dict[str, Any], settings: dict[str, Any]) -> list[tuple[str, int]]:
    """From messages sent to the samples that they gave, if the referee reports such a figure."""
    sent, faults = summary["messages"], summary["faults"]
    steps = [("messages sent", sent), ("arrived", sent - faults["lost"] - faults["late"])]
    if faults["flipped"]:
        steps.append(("arrived with no bit flipped", steps[-1][1] - faults["flipped"]))
    for key, text in _SAMPLE_FIGURES.items():
        if isinstance(settings.get(key), int):
            steps.append((text, settings[key]))
    return steps


def _spans(summary: dict[str, Any]) -> list[tuple[float, float]]:
    """Where each row of waves starts and how long it is, in percent of the time or the messages."""
    key = "time" if summary["time"] else "messages"
    spans, start = [], 0.0
    for row in summary["by_wave"]:
        spans.append((start, 100 * row[key] / summary[key]))
        start += spans[-1][1]
    return spans
