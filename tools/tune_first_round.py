"""Choose the first round's questions by their Bayes risk, and write the table that holds them.

    python tools/tune_first_round.py                  # about ten minutes
    python tools/tune_first_round.py "private l2"     # only these rows; or "l2", or "votes l2"

A design is a share of players for the widest stripes and for each octave of narrower ones. Each
tuning law becomes a Gaussian prior with the law's own energy at every place and scale, so a
design's risk follows from its Fisher information with no simulation. The shares minimise the mean
log risk over the laws, by the multiplicative algorithm.

The table decides which bits are sent: a new one needs a new `message_version`.
"""

import json
import sys
from dataclasses import replace
from functools import cache

import numpy as np
from accuracy_yardstick import TAIL_LEVELS, mass_below
from scipy import stats
from scipy.linalg import lapack
from scipy.ndimage import gaussian_filter1d
from tuning_laws import law

from asyncsim.protocols.density.likelihood import first_round
from asyncsim.protocols.density.likelihood.questions import Stripes

CELLS = 512
EDGES = np.linspace(0, 1, CELLS + 1)
LAWS = {
    # Plain laws count most: they are the commonest, and the ones on which a histogram does best.
    "l2": {"broad": 8, "field-0.5": 1, "field-1": 2, "field-2": 2, "wavy": 2, "single": 2}
    | {"several": 3, "jumps": 2, "kinks": 1, "spikes": 3, "decay": 1}
    | {"gentle": 2, "cascade": 1, "stairs": 2, "forest": 1},
    "wasserstein": {"plain": 8, "rounded": 4, "converted": 4, "atoms": 2, "waits": 5},
    "quantiles": {"lognormal": 4, "power": 4, "slow_path": 4, "stretched": 3, "plain": 5},
}
RANKS = {"l2": 192, "wasserstein": 128, "quantiles": 96}


def prior_root(masses, aim):
    """Columns whose sum, with independent normal weights, varies as the law does."""
    covariance, finer = np.zeros((CELLS, CELLS)), np.eye(CELLS)
    for width in 2.0 ** np.arange(-0.5, 9):
        coarser = gaussian_filter1d(np.eye(CELLS), width)
        band, finer = finer - coarser, coarser
        energy = coarser @ (band @ masses) ** 2
        covariance += band * (energy / (band * band).sum(axis=1)) @ band.T
    scale = np.ones(CELLS)
    if aim != "l2":
        # Real data stray from any smooth shape, by a share of their density.
        spread = np.ptp(masses.cumsum().searchsorted([0.16, 0.84])) / 2 + 1
        apart = np.abs(np.subtract.outer(range(CELLS), range(CELLS)))
        covariance += 0.1 * np.outer(masses, masses) * np.exp(-apart / spread)
        scale = np.sqrt(masses + 1e-4 / CELLS)
    values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    root = (scale[:, None] * vectors * np.sqrt(values.clip(0)))[:, -RANKS[aim] :]
    return root - np.outer(masses, root.sum(axis=0))


def bands(bits, named=0):
    """For the widest stripes and each octave, rows of shares and how many questions they hold.

    If only so many colours are `named`, the stripes are sieves.
    """
    colours = 1 << bits
    count = max(512 // (named or colours), 4)
    ranks, shift = (np.arange(count) + 0.5) / count, np.arange(1, count + 1) * 0.618034 % 1
    every = np.arange(count)
    for octave in range(max(11 - bits, 4)):
        stripes = (colours - 1) * (2.0 ** (octave - 1) * (1 + ranks) if octave else ranks**0)
        questions = Stripes(every, np.full(count, colours), stripes, shift)
        if named:
            sieves = {"shift": shift * colours, "sieved": count, "period": colours}
            questions = replace(questions, colours=np.full(count, named), **sieves)
        yield questions.shares(every, EDGES).reshape(-1, CELLS), count


def gradient(aim, masses, root, covariance):
    """The derivative of the log risk in the posterior covariance of the weights."""
    if aim == "l2":
        sizes = (root * root).sum(axis=0)
        return np.diag(sizes) / (sizes @ covariance.diagonal())
    below = root.cumsum(axis=0)
    below = below[masses.cumsum().searchsorted(TAIL_LEVELS)] if aim == "quantiles" else below[::4]
    variances = ((below @ covariance) * below).sum(axis=1) + 1e-30
    if aim == "quantiles":
        return below.T / variances @ below / len(below)
    return below.T / np.sqrt(variances) @ below / np.sqrt(variances).sum()


def best_shares(aim, cases, players, shares):
    for _ in range(14):
        worth = np.zeros(len(shares))
        for masses, root, information in cases:
            precision = np.tensordot(shares * players, information, 1) + np.eye(root.shape[1])
            upper = lapack.dpotri(lapack.dpotrf(precision)[0])[0]
            covariance = upper + np.triu(upper, 1).T
            pull = covariance @ gradient(aim, masses, root, covariance) @ covariance
            worth += np.tensordot(information, pull, 2)
        shares = shares * worth / (shares @ worth)
    return shares


def kept_share(aim, bits):
    """The share of private messages that are not noise, at a usual ε for this many colours."""
    ends = (0, *first_round.DOUBLINGS[aim], first_round.DOUBLINGS[aim][-1] + 2)
    return first_round.response((ends[bits - 1] + ends[bits]) / 2, bits, aim).kept


@cache
def priors(aim):
    laws = (law(family, seed) for family, count in LAWS[aim].items() for seed in range(count))
    every = (np.diff(mass_below(one, EDGES)).clip(0) for one in laws)
    return [(masses, prior_root(masses, aim)) for masses in every]


def by_power(aim, cases):
    """For each number of players, the best shares in thousandths."""
    shares = np.ones(len(cases[0][2])) / len(cases[0][2])
    for power in first_round.POWERS:
        shares = best_shares(aim, cases, 10.0**power, 0.9 * shares + 0.1 / len(shares))
        yield power, np.rint(1000 * shares).astype(int)


def rows_for_samples(aim):
    """One-bit votes and sieves about 2^bits samples, with the period that `layout` gives them."""
    for bits in range(2, first_round.MOST_VOTE_BITS + 1, 2):
        looks, cases = 1 << bits, []
        votes = [(rows[1::2], looks // 2) for rows, _ in bands(1)]
        sieves = [(rows[1::2], 1) for rows, _ in bands(bits - (aim != "l2" and bits > 2), 2)]
        for masses, root in priors(aim):
            information = []
            for rows, needed in votes + sieves:
                passing = (rows @ masses).clip(1e-6, 1 - 1e-6)
                yes = stats.binom.sf(needed - 1, looks, passing)
                slope = looks * stats.binom.pmf(needed - 1, looks - 1, passing)
                seen = rows @ root * (slope / np.sqrt(yes * (1 - yes) + 1e-3))[:, None]
                information.append(seen.T @ seen / len(rows))
            cases.append((masses, root, np.array(information)))
        for power, shares in by_power(aim, cases):
            yield f"votes {aim} {bits} {power}", shares[: len(votes)]
            yield f"sieves {aim} {bits} {power}", shares[len(votes) :]


def rows_for(name):
    kind, _, aim = name.rpartition(" ")
    if kind == "votes":
        yield from rows_for_samples(aim)
        return
    for bits in range(1, first_round.MOST_STRIPE_BITS + 1):
        octaves, cases = list(bands(bits)), []
        # Randomised response is like fewer players, and this much more mass in each colour.
        kept = 1 if name == aim else kept_share(aim, bits)
        noise = (1 / kept - 1) / 2**bits
        for masses, root in priors(aim):
            seen = [
                rows @ root / np.sqrt((rows @ masses + noise + 1e-5)[:, None] * count * kept)
                for rows, count in octaves
            ]
            cases.append((masses, root, np.array([each.T @ each for each in seen])))
        for power, shares in by_power(aim, cases):
            yield f"{name} {bits} {power}", shares


if __name__ == "__main__":
    table = json.loads(first_round.TABLE.read_text())
    every = [kind + aim for kind in ("", "private ", "votes ") for aim in LAWS]
    for name in sys.argv[1:] or every:
        for key, shares in rows_for(name):
            table[key] = np.trim_zeros(shares, "b").tolist()
            print(key, table[key], flush=True)
    lines = ",\n".join(f'"{key}": {row}' for key, row in table.items())
    first_round.TABLE.write_text(f"{{\n{lines}\n}}\n")
