"""Laws that the protocols are only scored on. Never choose a constant by them.

Their families differ from those of tuning_laws.py. `DENSITIES` lie on [0, 1]. `TAILS` are heavy-
tailed columns on a log scale from 1 to 1e7. `AWKWARD` and `REAL` are other hard columns.
"""

from functools import lru_cache
from pathlib import Path

import numpy as np
from accuracy_yardstick import random_field
from scipy import special, stats

import asyncsim as sim

X = (np.arange(16384) + 0.5) / 16384
RANKS = (np.arange(200_000) + 0.5) / 200_000


def _mixture(random, parts):
    return random.dirichlet(np.full(len(parts), 4)) @ (parts / parts.sum(axis=1, keepdims=True))


def _polynomial(random):
    """Broad and smooth: a Bernstein polynomial of low degree."""
    degree = random.integers(3, 9)
    return random.gamma(2, size=degree + 1) @ stats.binom.pmf(np.c_[: degree + 1], degree, X)


def _betas(random):
    powers = 10 ** random.uniform(0.2, 1.3, (2, random.integers(1, 4), 1))
    return _mixture(random, stats.beta.pdf(X, *powers))


def _modes(random):
    """Two or three logistic humps."""
    count = random.integers(2, 4)
    places = (np.c_[:count] + random.uniform(0.3, 0.7, (count, 1))) / count
    return _mixture(random, stats.logistic.pdf(X, places, random.uniform(0.02, 0.06, (count, 1))))


def _warped(random):
    """A von Mises law on a bent axis."""
    turns = random.uniform(1, 5) * X ** random.uniform(0.8, 2) + random.random()
    return np.exp(random.uniform(0.5, 2.5) * np.cos(2 * np.pi * turns))


def _brownian(random):
    walk = random.standard_normal(len(X)).cumsum()
    return np.exp(walk / walk.std() * random.uniform(0.4, 1))


def _terraces(random):
    """Jumps at random places, on a slope."""
    cuts = np.sort(random.random(random.integers(3, 12)))
    slope = 1 + random.uniform(-0.6, 0.6) * np.sin(random.uniform(2, 9) * X)
    return random.gamma(2, size=len(cuts) + 1)[cuts.searchsorted(X)] * slope


def _spectrum(random):
    """Narrow Voigt lines on a continuum."""
    count = random.integers(2, 7)
    widths = 10 ** random.uniform(-2.7, -1.7, (2, count, 1))
    lines = special.voigt_profile(X - random.random((count, 1)), *widths)
    return _mixture(random, lines) * len(X) + random.uniform(0.4, 2) * (1.5 - X)


def _scaled(random, values):
    return 1 + values / np.median(values) * 10 ** random.uniform(1.3, 2.7)


def _burr(random):
    shapes = random.uniform(2, 4), random.uniform(0.5, 1)
    return _scaled(random, stats.burr12.ppf(RANKS, *shapes))


def _frechet(random):
    return _scaled(random, stats.invweibull.ppf(RANKS, random.uniform(1.2, 3)))


def _log_student(random):
    spread = random.uniform(0.3, 0.6)
    return _scaled(random, np.exp(spread * random.standard_t(random.uniform(5, 9), len(RANKS))))


def _retries(random):
    """A gamma service time, after a geometric number of failures with exponential back-off."""
    failures = random.geometric(random.uniform(0.6, 0.85), len(RANKS)) - 1
    waits = (2.0**failures - 1) * random.uniform(2, 6, len(RANKS))
    return _scaled(random, random.gamma(random.uniform(2, 8), 0.25, len(RANKS)) + waits)


def _sliver(random):
    """Data that fills a hundredth to a millionth of its range, at its end or inside it."""
    values, width = random.wald(30, random.uniform(30, 300), len(RANKS)), 10 ** random.uniform(4, 8)
    return sim.Empirical(values + random.choice([0, random.uniform(0, 0.9)]) * width, (0, width))


def _atoms(random):
    """Zeros and a timeout around a continuous part, or a few whole numbers alone."""
    if random.random() < 0.3:
        counts = random.binomial(random.integers(4, 30), random.uniform(0.2, 0.8), len(RANKS))
        return sim.Empirical(counts, (0, 40))
    values = np.minimum(random.rayleigh(100, len(RANKS)), random.uniform(150, 300))
    return sim.Empirical(values * (random.random(len(RANKS)) > random.uniform(0.1, 0.7)), (0, 400))


def _rounded_log(random):
    """A heavy tail in whole units, on a log scale that starts at 1, or at 0 with many zeros."""
    values, low = (_burr, _frechet)[random.integers(2)](random), random.integers(2)
    whole = np.floor(values / np.median(values) * random.uniform(1.5, 40)) + low
    return sim.Empirical(whole, (low, 1e7), log=True)


def _by_name(*makers):
    return {make.__name__[1:].replace("_", "-"): make for make in makers}


DENSITIES = _by_name(_polynomial, _betas, _modes, _warped, _brownian, _terraces, _spectrum)
FIELDS = {"field-0.5": 0.5, "field-1": 1, "field-2": 2}
TAILS = _by_name(_burr, _frechet, _log_student, _retries)
AWKWARD = _by_name(_sliver, _atoms, _rounded_log)
REAL = {
    "dep_delay": ("flight_delays", (-45, 200)),
    "arr_delay": ("flight_delays", (-90, 200)),
    "temp": ("nyc_temp_dewpoint", (0, 110)),
    "dewp": ("nyc_temp_dewpoint", (-15, 85)),
    "humid": ("nyc_humidity_pressure", (0, 100)),
    "pressure": ("nyc_humidity_pressure", (950, 1070)),
    "distance": ("flight_distance", (0, 5000)),
}
TIED = {"atoms", "rounded-log", *REAL}


@lru_cache(maxsize=8)
def law(family, number):
    """A law of one of the families. A real column is a family of one."""
    random = np.random.default_rng([*b"scoring", *family.encode(), number])
    if family in REAL:
        file, ends = REAL[family]
        path = Path(__file__).parents[1] / "scenarios" / "data" / f"{file}.csv.gz"
        return sim.Empirical.from_file(path, family, ends)
    if family in FIELDS:
        return random_field(FIELDS[family], random)
    if family in DENSITIES:
        return sim.Tabulated(DENSITIES[family](random))
    if family in TAILS:
        return sim.Empirical(TAILS[family](random), (1, 1e7), log=True)
    return AWKWARD[family](random)
