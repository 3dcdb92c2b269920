"""The questions to ask when nothing is known: stripes of every width.

Stripes that repeat ω times across [0, 1] measure the density at frequencies near ω. Unlike "is it
in this interval?", they make every answer about equally likely whatever the density, so no bit is
wasted on an empty region. Only exactly rounded arithmetic is used here, so every machine builds
the same questions.
"""

from functools import lru_cache

import numpy as np

from asyncsim.arrays import Floats
from asyncsim.protocols.likelihood.questions import Stripes, with_hashes

P = dict(top=-0.5, fall=0.4, span=1.0, tail=0.04, low=0.5, slope=1.6, wbase=0.4, wdecay=0.6, q=1)
_STRIPE_BITS = 6
_RULER_BITS = 16
_NOISY_RULER_BITS = 11
_FINEST = 22
_PRIMES = (61, 127, 251, 509, 1021, 2039)
_GOLDEN = 0.6180339887498949
_SILVER = 0.41421356237309503


@lru_cache(maxsize=64)
def opening(players: int, bits: int, loss: str, noisy: bool) -> Stripes:
    """The questions for `players` players who send `bits` bits over a clean or `noisy` channel."""
    colours = 1 << min(bits, _STRIPE_BITS)
    budget = (players << min(bits, _RULER_BITS)).bit_length()
    wanted = min(P["q"] * (1 << (budget // 4 + 6)) // min(colours, 8), 4096 // colours)
    period = min(_PRIMES, key=lambda prime: abs(prime - wanted))
    # Past a few bits, most players just read off their sample on a ruler.
    ruler = 1 << min(bits, _NOISY_RULER_BITS if noisy else _RULER_BITS)
    coarsest = float(ruler) * 2 if ruler > colours else colours - 1.0
    striped = period if ruler == colours else max(8, period >> min(bits - _STRIPE_BITS, 3))
    shares = _octave_shares(budget, int(coarsest).bit_length(), loss)
    ranks = (np.arange(striped) + 0.5) / striped
    bounds = np.concatenate(([0], np.cumsum(shares)))
    ranks *= bounds[-1]
    octave = bounds.searchsorted(ranks, "right") - 1
    within = (ranks - bounds[octave]) / shares[octave]
    stripes = np.where(octave == 0, coarsest, np.ldexp(coarsest * (1 + within), octave - 1))
    shift = np.arange(striped) * _GOLDEN % 1
    # Neighbouring players get very different widths, so any stretch of players covers them all.
    rota = np.argsort(np.arange(period) * _SILVER % 1, kind="stable")
    sizes = np.full(striped, colours)
    if ruler == colours:
        return Stripes(*with_hashes(rota, sizes), stripes, shift)
    return Stripes(
        *with_hashes(np.maximum(rota - (period - striped) + 1, 0), np.append(ruler, sizes)),
        np.append(ruler * (1 - 2.0**-40), stripes),
        np.append(0.0, shift),
    )


def _octave_shares(budget: int, first: int, loss: str) -> Floats:
    """The share of players at the widest stripes, then in each octave of narrower ones."""
    octaves = max(_FINEST - first, 4)
    if loss == "l2":
        useful = budget / 3 + P["top"] - first
        shares = P["fall"] ** np.maximum(np.arange(octaves) - useful, 0) * P["slope"] ** np.minimum(
            np.arange(octaves) - useful + P["span"], 0
        )
        (np.full(octaves, P["slope"]))
        shares = np.append(shares[0] * P["low"], shares)
    else:
        shares = np.cumprod(np.full(octaves, P["wdecay"]))
        shares = np.append(P["wbase"] / (1 - P["wbase"]) * np.cumsum(shares)[-1], shares)
    # A few players at every finer width locate atoms, and data in a range declared far too wide.
    return shares / np.cumsum(shares)[-1] + P["tail"] / octaves
