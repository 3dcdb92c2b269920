"""`asyncsim replay`."""

from asyncsim.cli import loading, options, output, parsing, transcripts


def command(
    file: transcripts.File,
    assignments: options.Assignments = None,
    protocol: transcripts.OwnProtocol = None,
    allow_misfit: transcripts.AllowMisfit = False,
    *,
    view: options.ResultOptions,
) -> None:
    """Run the referee alone on a transcript. --set changes referee-only options, such as kappa."""
    from asyncsim.cli.results import show_replay
    from asyncsim.replaying.playback import replay_prepared
    from asyncsim.transcript import Transcript

    loading.check_files(view.plot, None, [file, protocol])
    with output.progress("replaying") as update:
        transcript = Transcript.load(file)
        update(0, len(transcript))
        prepared = transcripts.protocol_of(transcript, protocol, parsing.assignments(assignments))
        view.check(prepared)
        replayed = replay_prepared(transcript, prepared, update, allow_misfit)
    show_replay(replayed, view)
