"""From noisy, perhaps negative masses on equal cells to a valid density."""

from collections.abc import Callable

import numpy as np

from asyncsim._base.arrays import Floats

FINE_CELLS = 4096
_LEAST_PAIRS = 10
_WINDOWS = 8
"""A filter's risk is summed over about one part in so many of the range."""
_HEAD_START = 8
_ROOT = 0.3


def repaired(masses: Floats) -> Floats:
    """The probabilities whose distribution function is nearest in L2 to that of signed `masses`.

    A series rings around an atom or a jump. This cancels each negative lobe against the mass next
    to it. Projecting the density instead would take that mass from the whole range, which moves
    every quantile, and by as much however many players there are.
    """
    if (balanced := _balanced(masses)).min() >= 0:
        return balanced
    from scipy.optimize import isotonic_regression

    rising = isotonic_regression(np.cumsum(balanced[:-1])).x
    return np.maximum(np.diff(np.clip(rising, 0, 1), prepend=0, append=1), 0)


def _balanced(masses: Floats) -> Floats:
    """With a total of 1. The total is noisy, and most of its noise comes from where the mass is."""
    sizes = np.abs(masses)
    if not sizes.any():
        return np.full(len(masses), 1 / len(masses))
    balanced: Floats = masses + (1 - masses.sum()) / sizes.sum() * sizes
    return balanced


def smoothed(
    shares: Floats, samples: int, valid: Callable[[Floats], Floats], clean: bool = True
) -> Floats:
    """Masses on finer cells, from unbiased `shares` of equal bins worth so many `samples`.

    The counts choose how much noise to filter out, and then how to draw within the bins.
    `valid` turns signed masses into probabilities. Unless the messages were `clean`, most of the
    noise is taken to fall on all bins alike.
    """
    if len(shares) < 2 or not shares.any():
        return valid(shares)
    # On Anscombe's scale of square roots, every bin's noise has a variance of about 1.
    own, samples = 1 if clean else 0.1, max(samples, 1)
    even = (1 - own) * samples / len(shares) + 3 / 8 * own**2
    roots = _denoised(2 / own * np.sqrt(np.maximum(own * samples * shares + even, 0)))
    squares = np.maximum(roots * own / 2, 1e-9) ** 2
    # The square of a mean root falls short by this, in the unbiased inverse of Mäkitalo and Foi.
    short = np.polyval([5 / 12, -11 / 12, 1 / 4, 1 / 4], np.sqrt(even / squares).clip(0, 1))
    masses = valid(_balanced((squares + short * own**2 - even) / (own * samples)))
    draw = _curve
    # Each drawing is made from bins merged in pairs, and must predict how the pairs divide.
    pairs = masses[: len(masses) // 2 * 2].reshape(-1, 2)
    if len(pairs) >= _LEAST_PAIRS:
        flat, curved = (np.var(way(pairs.sum(axis=1), 2) - pairs.ravel()) for way in (_steps, draw))
        draw = _steps if flat < curved / 2 else draw
    return draw(masses, max(FINE_CELLS // len(masses), 1))


def _denoised(values: Floats) -> Floats:
    """From values with noise of variance 1: Wiener's filter, or where they differ from the rest in
    roughness a wider or narrower one, weighed by an unbiased estimate of its risk nearby."""
    from scipy.fft import dct, idct

    terms, waves = dct(values, norm="ortho"), np.arange(len(values))
    best = _wiener(terms)
    cuts = best.sum() * np.array([[0.25], [0.5], [2], [4]])
    kept = np.vstack([best, 1 / (1 + (waves / cuts) ** 6)])
    fits = idct(kept * terms, norm="ortho")
    risks = dct((fits - values) ** 2 + 2 * kept.mean(axis=1, keepdims=True))
    risks = idct(risks * np.exp(-((waves / _WINDOWS) ** 2) * np.pi / 4)) * len(values) / _WINDOWS
    risks[0] -= _HEAD_START
    weights = np.exp((risks.min(axis=0) - risks) / 4)
    return np.asarray((weights * fits).sum(axis=0) / weights.sum(axis=0))


def _wiener(terms: Floats) -> Floats:
    """The share of each cosine term to keep, averaged over spectra by their likelihoods."""
    firsts = np.unique(np.geomspace(1, len(terms) - 1, 120).round().astype(int))
    sizes, powers = np.diff(firsts, append=len(terms)), np.add.reduceat(terms**2, firsts)
    waves = firsts + (sizes - 1) / 2
    shapes = [
        (1 + (waves / knee) ** 2) ** -decay for decay in (1, 2, 4, 8) for knee in (1, 3, 9, 27)
    ]
    shapes += [1 / (1 + (waves / cut) ** 8) for cut in np.geomspace(2, len(terms), 8)]
    heights = max((powers / sizes).max(), 1) * np.geomspace(1 / 300, 10, 14)
    signal = np.vstack([np.outer(heights, shape / shape[0]) for shape in shapes])
    misfits = np.log1p(signal) @ sizes + (1 / (1 + signal)) @ powers
    weights = np.exp((misfits.min() - misfits) / 2)
    return np.append(1, np.repeat(weights @ (signal / (1 + signal)) / weights.sum(), sizes))


def filtered(shares: Floats, samples: int) -> Floats:
    """The low-pass filter of the cosine coefficients with the least unbiased risk estimate."""
    from scipy.fft import dctn, idctn

    bins, terms = len(shares), dctn(shares, norm="ortho")
    waves = np.sqrt((np.indices(shares.shape) ** 2).sum(axis=0))
    cuts = np.geomspace(1, 4 * bins, 24)
    filters = (1 / (1 + (waves / cut) ** order) for order in (2, 4) for cut in cuts)
    noise = 1 / (shares.size * max(samples, 1))
    best = min(
        filters, key=lambda keep: np.vdot((1 - keep) ** 2, terms**2) + 2 * noise * keep.sum()
    )
    return np.asarray(idctn(best * terms, norm="ortho"))


def _steps(masses: Floats, parts: int) -> Floats:
    return np.repeat(masses / parts, parts)


def _curve(masses: Floats, parts: int) -> Floats:
    """A cubic spline through a root of the density, which follows a narrow peak without ringing.
    Its knots are moved until each bin has its mass."""
    from scipy.interpolate import CubicSpline

    if parts == 1:
        return masses
    floor, places = 0.01 / len(masses), (np.arange(len(masses) * parts) + 0.5) / parts - 0.5
    knots = masses + floor
    for _ in range(5):
        spline = CubicSpline(np.arange(len(masses)), knots**_ROOT, bc_type="natural")
        heights = np.maximum(spline(places), 1e-3).reshape(-1, parts) ** (1 / _ROOT)
        wanted = (masses + floor) / heights.mean(axis=1)
        knots = knots * wanted.clip(0.5, 2)
    fine: Floats = np.maximum(heights * wanted[:, None] - floor, 0)
    return np.ravel(fine * (masses / (fine.sum(axis=1) + 1e-300))[:, None])
