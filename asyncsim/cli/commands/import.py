"""`asyncsim import`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from asyncsim.cli import loading, options, output, transcripts


def command(
    file: Annotated[
        Path,
        Argument(metavar="LOG", help=f"Rows of (player id, bits): {options.FORMATS}."),
    ],
    devices: transcripts.Devices,
    reading: transcripts.LogOptions,
    transcript: Annotated[Path | None, Option(metavar="FILE", help="Save the transcript.")] = None,
    allow_misfit: transcripts.AllowMisfit = False,
    *,
    view: options.ResultOptions,
) -> None:
    """Run a noninteractive referee on the log of devices that are numbered from 0."""
    from asyncsim.cli.results import show_replay
    from asyncsim.replaying import import_log
    from asyncsim.replaying.playback import replay_prepared
    from asyncsim.replaying.rebuilding import rebuilt

    loading.check_files(view.plot, transcript, [file, devices.like, devices.protocol])
    with output.progress("importing") as update:
        arguments: dict[str, Any] = devices.arguments() | reading.keywords()
        view.check(arguments["protocol"])
        imported = import_log(file, **arguments)
        update(0, len(imported))
        protocol = rebuilt(imported.header, arguments["protocol"])
        replayed = replay_prepared(imported, protocol, update, allow_misfit)
        if transcript is not None:
            imported.save(transcript)
    show_replay(replayed, view)
