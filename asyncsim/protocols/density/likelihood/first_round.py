"""The questions to ask when nothing is known: stripes of every width.

Stripes whose colours repeat ω times across [0, 1] measure the density at frequencies near ω. Unlike
"is it in this interval?", they spend no bit on an empty region. How many players get each width is
a stored table, chosen by Bayes risk in tools/tune_first_round.py. Only exactly rounded arithmetic
is used here, so every machine builds the same questions.
"""

import json
from bisect import bisect
from functools import lru_cache
from pathlib import Path

import numpy as np

from asyncsim._base.arrays import Floats, Ints
from asyncsim.model import RandomisedResponse
from asyncsim.protocols.density.likelihood.questions import Stripes, with_hashes

TABLE = Path(__file__).with_suffix(".json")
"""For "loss bits power": the thousandths of 10^power players at the widest stripes, then in each
octave of narrower ones. "private loss bits power" is the same under randomised response. Rows for
"votes" and "sieves" share out one-bit players who hold 2^bits samples each."""
POWERS = range(3, 9)
MOST_STRIPE_BITS = 8
"""With more, most players just read their sample off a ruler."""
MOST_VOTE_BITS = 6
"""One-bit sieves and votes have rows for 2^2 samples, 2^4, and so on up to this power."""
DOUBLINGS = {
    "l2": (0.6, 1.6, 2.6, 3.4, 4.5, 5.6, 7.0),
    "wasserstein": (0.8, 2.4, 4.3, 5.9, 7.4, 8.8, 10.0),
    "quantiles": (0.9, 2.5, 4.4, 6.0, 7.5, 8.8, 10.0),
}
"""The values of ε from which a private message has 4, 8, 16 and more colours. About e^ε + 1 colours
carry the most in all, but fewer say more about each wide feature, which is what quantiles need."""
RULER_BITS = 16
_NOISY_RULER_BITS = 11
"""Flips mix all of a ruler's marks, so the referee cannot merge them and needs fewer."""
_TURNS = 1021
"""A prime, so that no short pattern in players' ids can line up with it."""
_ANSWERS = 2048
"""The fit's cost grows with the number of distinct answers."""
_FINEST_OCTAVE = 30
_FINE_COLOURS = 16
_GOLDEN = 0.6180339887498949
_SILVER = 0.41421356237309503


@lru_cache(maxsize=64)
def response(epsilon: float, bits: int, loss: str) -> RandomisedResponse:
    """The noise of a private run. Its symbols are the colours of every question."""
    return RandomisedResponse(1 << min(1 + bisect(DOUBLINGS[loss], epsilon), bits), epsilon)


@lru_cache(maxsize=64)
def opening(
    players: int, bits: int, loss: str, noisy: bool, private: bool = False, period: int = 0
) -> Stripes:
    """The questions for `players` players who send `bits` bits over a clean or `noisy` channel.

    If they are `private`, `players` is the number of clear messages that theirs are worth. With
    a `period`, all but the finest stripes are votes, or sieves whose colours repeat that often.
    """
    colours = 1 << min(bits, _NOISY_RULER_BITS if noisy else RULER_BITS)
    # A few players at every finer width locate atoms, and data in a range declared far too wide.
    fine, hashes = (30, 10) if loss == "l2" else (48, 16)
    turns, few = _TURNS - fine - hashes, colours if private else min(colours, _FINE_COLOURS)
    # One randomiser serves all questions, so fine ones are made cheap by being fewer instead.
    rare = np.arange(fine + hashes) // (shared := 1 if few <= 32 else 2)
    fine, hashes = fine // shared, hashes // shared
    voted = 0
    if bits > MOST_STRIPE_BITS:
        stripes, power = np.array([float(colours)]), POWERS[0]
    else:
        power = min(max(len(str(3 * players)) - 1, POWERS[0]), POWERS[-1])
        cycle, count = period or colours, min(turns, max(_ANSWERS // colours, 16))
        row = cycle.bit_length() - 1
        if period and bits == 1:
            job = f"{loss} {min(row + row % 2, MOST_VOTE_BITS)} {power}"
            votes, sieves = _shares(f"votes {job}"), _shares(f"sieves {job}")
            voted = int(count * votes.sum() / (votes.sum() + sieves.sum()))
            stripes = np.append(_ladder(voted, 1, votes), _ladder(count - voted, cycle - 1, sieves))
        else:
            shares = _shares(f"{'private ' * private}{loss} {row} {power}")
            stripes = _ladder(count, cycle - 1, shares)
    first = max(2 * colours, 64)
    octaves = np.append(0.0, np.ones(_FINEST_OCTAVE + 1 - first.bit_length()))
    shift = _shifts(len(stripes) + fine)
    shift[voted : len(stripes)] *= period or bits <= MOST_STRIPE_BITS
    asked = np.append(np.arange(turns) % len(stripes), len(stripes) + rare)
    # Each table has its own order. Otherwise the answers to one would pass for those of a
    # stretched law to another, and no test could tell that a log is read with the wrong table.
    step = 1 + POWERS.index(power) + len(POWERS) * ("quantiles", "l2", "wasserstein").index(loss)
    return Stripes(
        np.sort(asked)[_mixed(_TURNS)[np.arange(_TURNS) * step % _TURNS]],
        np.repeat([colours, few], [len(stripes), fine + hashes]),
        np.append(stripes, _ladder(fine, first, octaves)),
        shift,
        sieved=len(stripes) if period else 0,
        voted=voted,
        period=period,
    )


@lru_cache(maxsize=64)
def opening_of_version_1(players: int, bits: int, loss: str, noisy: bool) -> Stripes:
    """The table of release 0.1.0, on which stored transcripts and firmware depend."""
    colours = 1 << min(bits, 6)
    marks = 1 << min(bits, _NOISY_RULER_BITS if noisy else RULER_BITS)
    budget = (min(players, 10**9) * marks).bit_length()
    wanted = min((64 << budget // 4) // min(colours, 8), 4096 // colours)
    turns = min((65, 124, 245, 497, 996), key=lambda count: abs(count - wanted))
    ruler = marks > colours
    count = max(8, turns >> min(bits - 6, 3)) if ruler else turns
    fewest = 2 * marks if ruler else colours - 1
    octaves = max(22 - fewest.bit_length(), 4)
    if loss == "l2":
        beyond = np.arange(octaves) - (budget / 3 - fewest.bit_length())
        growth = np.interp(beyond[:-1], [-1.9, -0.9, -0.1], [1.55, 1.0, 0.3])
        shares = np.append([0.5, 1], growth.cumprod())
    else:
        shares = np.append(1, np.full(octaves, 0.6).cumprod())
    stripes = _ladder(count, fewest, shares / shares.cumsum()[-1] + 0.03 / octaves)
    rota, sizes, shift = _mixed(turns), np.full(count, colours), _shifts(count)
    if ruler:
        rota, sizes = np.maximum(rota - (turns - count) + 1, 0), np.append(marks, sizes)
        stripes, shift = np.append(marks, stripes), np.append(0.0, shift)
    return Stripes(*with_hashes(rota, sizes), stripes, shift)


def _shares(row: str) -> Floats:
    return np.array(json.loads(TABLE.read_text())[row], float)


def _ladder(count: int, fewest: int, shares: Floats) -> Floats:
    """Numbers of stripes, with these shares at `fewest` and in each octave above it."""
    bounds = np.append(0, shares.cumsum())
    ranks = (np.arange(count) + 0.5) / count * bounds[-1]
    octave = bounds.searchsorted(ranks, "right") - 1
    within = (ranks - bounds[octave]) / shares[octave]
    stripes = np.where(octave == 0, fewest, np.ldexp(fewest * (1 + within), octave - 1))
    # With so few digits a player's arithmetic is exact, and firmware can do it in integers.
    unit = np.ldexp(1.0, np.maximum(np.frexp(stripes)[1] - 18, -11))
    rounded: Floats = np.rint(stripes / unit) * unit
    return rounded


def _shifts(count: int) -> Floats:
    shifts: Floats = np.floor(np.arange(1, count + 1) * _GOLDEN % 1 * 2048) / 2048
    return shifts


def _mixed(count: int) -> Ints:
    """An order in which any stretch of players covers all the widths."""
    return np.argsort(np.arange(count) * _SILVER % 1, kind="stable")
