"""Refusing a log whose counts fit no law, and finding the mistake by undoing the usual ones."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, cast

import numpy as np

from asyncsim._base.text import brief
from asyncsim.errors import AsyncsimError, InputError
from asyncsim.model import Protocol
from asyncsim.model.traffic import Traffic
from asyncsim.model.verdict import Verdict, verdict_of
from asyncsim.replaying.deployment import Deployment, lost
from asyncsim.transcript import Transcript

MISFIT = "the counts of the log's messages fit no law, so they do not mean what the settings say"
_MOST_TRIED = 2 * 10**7
"""Each guess is a replay, with the messages in memory."""


def refusal(guesses: Iterable[str], verdict: Verdict, usual: str) -> InputError:
    """The error for real devices' messages that failed the referee's test.

    `guesses` are the mistakes whose undoing makes the counts fit. Only the first is looked for.
    """
    likely = next(iter(guesses), None)
    if likely is None and verdict.flip is not None and (flip := verdict.flip()) is not None:
        likely = f"bits flipped with a probability of about {flip:.2g}"
    return InputError(
        f"{MISFIT}. {f'They would fit if {likely}. ' if likely else ''}The usual causes are "
        f"{usual}. To see the estimate anyway, pass --allow-misfit (allow_misfit=True in Python)"
    )


def import_refusal(transcript: Transcript, protocol: Protocol, verdict: Verdict) -> InputError:
    """`refusal`, for the log of numbered devices."""
    small = transcript.waves == 1 and len(transcript) <= _MOST_TRIED
    guesses = _guesses(transcript, protocol) if small else ()
    return refusal(
        (cause for cause, built, log in guesses if fits(built, log)),
        verdict,
        "bits in reverse order, ids that do not count from 0, firmware built for other options, "
        "another number of players or another seed, and flipped bits that --flip does not declare",
    )


def garblings(traffic: Traffic, width: int) -> Iterator[tuple[str, Traffic]]:
    """The usual ways to spoil every message alike, each with the messages put right."""
    sent = traffic.sent
    backwards = sum(((sent >> bit & 1) << (width - 1 - bit) for bit in range(width)), 0 * sent)
    yield "each message's bits were reversed", replace(traffic, sent=backwards)
    yield "every bit was inverted", replace(traffic, sent=sent ^ (1 << width) - 1)


def _guesses(
    transcript: Transcript, protocol: Protocol
) -> Iterator[tuple[str, Deployment, Traffic]]:
    given, traffic = Deployment.like(transcript, protocol), transcript.read(0, len(transcript))
    for cause, mended in garblings(traffic, transcript.layout.wave(0)[0].bits):
        yield cause, given, mended
    yield "the log's ids counted from 1", given, traffic[1:]
    early = Traffic.join([lost(1), traffic])
    yield "the log's ids were one too low", given, early
    if type(protocol).__module__.startswith("asyncsim.") and hasattr(protocol, "loss"):
        versions = range(protocol.message_version, 0, -1)
        for version, loss in product(versions, ("l2", "wasserstein", "quantiles")):
            built = {"loss": loss, "message_version": version}
            if changed := {key: new for key, new in built.items() if new != getattr(protocol, key)}:
                other = replace(given, protocol=replace(cast(Any, protocol), **changed))
                yield f"the devices were built for {brief(changed)}", other, traffic
    last = np.flatnonzero(traffic.fates == 0)[-1] if traffic.fates is not None else len(traffic) - 1
    for factor in (10, 0.1, 100, 0.01):
        if last < (players := round(given.setting.players * factor)) <= _MOST_TRIED:
            other = replace(given, setting=replace(given.setting, players=players))
            yield f"the devices were built for about {players:,} players", other, traffic


def fits(deployment: Deployment, traffic: Traffic) -> bool:
    """Whether this one wave passes the referee's test."""
    try:
        verdict = verdict_of(deployment.hear([traffic], ends_at_check=True).board.checks)
    except AsyncsimError:
        return False
    # A mere ceiling on a count, which has no flip rate to offer, would pass too many guesses.
    return verdict is not None and verdict.fits and verdict.flip is not None
