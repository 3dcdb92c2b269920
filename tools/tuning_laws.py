"""The random laws on which `likelihood` and `adaptive` are tuned. No published figure uses them.

`law(family, seed)` is the same on every call. `DENSITIES` lie on [0, 1], `TAILS` are heavy-tailed
columns on a log scale from 1 to 1e7, and `COLUMNS` are the awkward kinds of real data.
"""

from functools import lru_cache

import numpy as np
from accuracy_yardstick import random_field
from scipy import stats

import asyncsim as sim
from asyncsim.sources import BoundedSource

X = (np.arange(8192) + 0.5) / 8192
ROWS = 400_000


def _between(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _bump(random, centre, width):
    """One mode of a random shape, cut to [0, 1]."""
    z = (X - centre) / width * random.choice([-1, 1])
    kind = random.integers(6)
    if kind == 0:
        height = stats.t.pdf(z * 1.2, random.uniform(2, 8))
    elif kind == 1:
        height = stats.skewnorm.pdf(z * 0.7 + 0.7, random.uniform(1, 6))
    elif kind == 2:
        shape = random.uniform(0.2, 0.7)
        height = stats.lognorm.pdf(1 + z * shape, shape)
    elif kind == 3:
        height = np.maximum(1 - z * z / 8, 0) ** random.uniform(1.5, 4)
    elif kind == 4:
        height = stats.gennorm.pdf(z / 1.3, random.uniform(1.3, 3.5))
    else:
        height = stats.norm.pdf(z)
    return height / height.mean()


def _modes(random, count, narrowest, widest):
    centres = (np.arange(count) + random.uniform(0.15, 0.85, count)) / count * 0.9 + 0.05
    parts = [_bump(random, centre, _between(random, narrowest, widest)) for centre in centres]
    return random.dirichlet(np.full(count, 4)) @ parts


def _broad(random):
    return _modes(random, random.integers(2, 4), 0.07, 0.2) + random.choice([0, 0.3])


def _single(random):
    return _modes(random, 1, 0.03, 0.2)


def _several(random):
    return _modes(random, random.integers(2, 6), 0.015, 0.1)


def _wavy(random):
    waves = np.arange(1, 200)
    sizes = (1 + (waves / random.uniform(2, 8)) ** 2) ** -random.uniform(0.7, 3)
    field = (sizes * random.standard_normal(len(waves))) @ np.cos(
        np.pi * waves[:, None] * X * 0.8 + random.uniform(0, 7, (len(waves), 1))
    )
    return np.exp(field / field.std() * random.uniform(0.3, 1.1))


def _gentle(random):
    """Hardly any feature: parts of a few modes that are about as wide as the range."""
    widths = random.uniform(0.18, 0.5, random.integers(1, 4))
    return sum(_bump(random, random.uniform(-0.1, 1.1), width) for width in widths) + 0.3


def _cascade(random):
    """Rough everywhere: one mode, times random factors at every scale."""
    height, fall = _modes(random, 1, 0.15, 0.6), random.uniform(0.55, 0.8)
    for level, size in enumerate(_between(random, 0.15, 0.5) * fall ** np.arange(11)):
        knots = np.sort(random.uniform(-0.1, 1.1, 4 << level))
        height *= np.interp(X, knots, random.lognormal(0, size, len(knots)))
    return height


def _jumps(random):
    cuts = np.sort(random.random(random.integers(1, 9)))
    heights = random.gamma(2, size=len(cuts) + 1)[cuts.searchsorted(X)]
    return heights * (_modes(random, 1, 0.2, 0.5) if random.random() < 0.5 else 1)


def _stairs(random):
    """Many jumps, each a change from the height before."""
    cuts = np.sort(random.random(random.integers(9, 26)))
    return np.abs(1 + random.normal(0, 0.5, len(cuts) + 1).cumsum())[cuts.searchsorted(X)] + 0.1


def _forest(random):
    """Many peaks, of widths that differ widely."""
    widths = np.exp(random.uniform(np.log(0.002), np.log(0.03), random.integers(6, 14)))
    peaks = [_bump(random, random.uniform(0.03, 0.97), width) for width in widths]
    return random.dirichlet(np.full(len(peaks), 3)) @ peaks + random.choice([0, 0.2])


def _kinks(random):
    knots = np.sort(np.append(random.random(random.integers(1, 7)), [0, 1]))
    return np.interp(X, knots, random.gamma(1, size=len(knots)))


def _spikes(random):
    share = random.uniform(0.15, 0.7)
    spikes = _modes(random, random.integers(1, 6), 0.003, 0.02)
    return share * spikes + (1 - share) * _modes(random, 1, 0.15, 0.5)


def _decay(random):
    start, scale = random.choice([0, random.uniform(0, 0.3)]), _between(random, 0.04, 0.3)
    law = stats.gamma(random.choice([1, 1.5, 2, 3])) if random.random() < 0.6 else stats.lomax(3)
    return law.pdf((X - start) / scale * law.mean())


def _ranks(count):
    return (np.arange(count) + 0.5) / count


def _lognormal(random):
    return stats.lognorm(random.uniform(0.4, 1.6), scale=_between(random, 20, 3000)).ppf(
        _ranks(ROWS)
    )


def _power(random):
    law = stats.burr12(body := random.uniform(1.5, 5), random.uniform(1.1, 3) / body)
    return law.ppf(_ranks(ROWS)) * _between(random, 10, 1000)


def _slow_path(random):
    """A fast path, and a small share that is many times slower."""
    slow, middle = round(ROWS * _between(random, 0.004, 0.2)), _between(random, 10, 1000)
    fast = stats.lognorm(random.uniform(0.25, 0.8), scale=middle).ppf(_ranks(ROWS - slow))
    late = stats.lognorm(random.uniform(0.4, 1.2), scale=middle * _between(random, 5, 80))
    return np.append(fast, late.ppf(_ranks(slow)))


def _stretched(random):
    law = stats.weibull_min(random.uniform(0.45, 1.2), scale=_between(random, 50, 5000))
    return law.ppf(_ranks(ROWS)) + _between(random, 2, 30)


def _column(random):
    """Values of a random density, with a thin tail, in units that make 1 a fine step."""
    height = (_single, _several, _decay, _broad)[random.integers(4)](random)
    values = np.interp(_ranks(ROWS // 4), np.append(0, height.cumsum() / height.sum()), range(8193))
    values *= np.where(random.random(len(values)) < 0.01, random.lognormal(0, 0.5, len(values)), 1)
    return values / 8192 * _between(random, 100, 1000)


def _ranged(random, values):
    top = np.ceil(np.quantile(values, 0.9995) * random.uniform(1.1, 3))
    return sim.Empirical(values, range=(0, top))


def _plain(random):
    return _ranged(random, _column(random))


def _rounded(random):
    step = random.choice([1, 1, 5, 10])
    return _ranged(random, np.rint(_column(random) / step) * step)


def _converted(random):
    """Rounded in other units, so that the values are not round."""
    values = _column(random)
    step = values.std() / _between(random, 2, 20)
    return _ranged(random, (np.rint(values / step) + random.random()) * step)


def _ticks(random):
    """Whole ticks of a clock, or multiples of a number that is round in another base."""
    values, step = _column(random), random.choice([1 / 60, 1 / 1024, 15.625, 50 / 3, 3, 6, 15, 60])
    values = np.rint(values / values.std() * _between(random, 2, 25)) * step
    return sim.Empirical(values, range=(0, np.quantile(values, 0.9995) * random.uniform(1.1, 3)))


def _reconverted(random):
    """Rounded, then rounded again in other units, so that the values are only nearly even."""
    values, step = _column(random), random.choice([1, 1, 5, 2.54, 1.609344, 0.45359237])
    values = np.rint(values / values.std() * _between(random, 3, 25)) * step
    other = step / _between(random, 3, 30)
    return _ranged(random, (np.rint(values / other - (start := random.random())) + start) * other)


def _heaped(random):
    """Some values are rounded coarsely, as people report them, and the others finely."""
    values, step = _column(random), random.choice([5, 10, 15])
    values *= step / values.std() * _between(random, 2, 12)
    steps = np.where(random.random(len(values)) < random.uniform(0.3, 0.9), step, 1)
    return _ranged(random, np.rint(values / steps) * steps)


def _catalogue(random):
    """A few dozen values with no pattern, such as prices or packet sizes."""
    values = random.choice(_column(random), round(_between(random, 8, 100)))
    return _ranged(random, random.choice(values, ROWS // 4, p=random.dirichlet(values * 0 + 1)))


def _clusters(random):
    """Two narrow clusters, far apart."""
    near, far = _column(random), _column(random)[:: random.choice([1, 3, 20])]
    return _ranged(random, np.append(near, far + _between(random, 1e4, 1e8)))


def _atoms(random):
    values = _column(random)
    for place in [0.0, *random.choice(values, 2)][random.integers(2) : random.integers(2, 4)]:
        values[random.random(len(values)) < _between(random, 0.03, 0.6)] = place
    return _ranged(random, values)


def _waits(random):
    """Whole numbers in a narrow bulk, and a long tail that sets the range."""
    width, size = _between(random, 3, 40), ROWS // 4
    late = random.lognormal(np.log(width * random.uniform(1, 5)), random.uniform(0.6, 1.2), size)
    late *= random.random(size) < random.uniform(0.1, 0.5)
    values = np.rint(random.logistic(0, width / 2, size) + late)
    top = np.quantile(values, 1 - _between(random, 1e-5, 1e-2))
    return sim.Empirical(values, range=(np.floor(-width * random.uniform(4, 10)), np.ceil(top)))


def _sliver(random):
    values, width = _column(random), _between(random, 3e4, 1e9)
    low = -width * random.choice([0, random.random()])
    return sim.Empirical(values, range=(low, low + width + values.max()))


def _counts(random):
    values = np.ceil((_lognormal, _power)[random.integers(2)](random) / _between(random, 3, 100))
    return sim.Empirical(values, range=(1, 1e7), log=True)


DENSITIES = {
    make.__name__[1:]: make
    for make in (
        *(_broad, _single, _several, _wavy, _gentle, _cascade),
        *(_jumps, _stairs, _kinks, _spikes, _forest, _decay),
    )
}
FIELDS = {"field-0.5": 0.5, "field-1": 1, "field-2": 2}
TAILS = {make.__name__[1:]: make for make in (_lognormal, _power, _slow_path, _stretched)}
COLUMNS = {
    make.__name__[1:]: make
    for make in (
        *(_plain, _rounded, _converted, _ticks, _reconverted, _heaped, _catalogue),
        *(_atoms, _waits, _clusters, _sliver, _counts),
    )
}


@lru_cache(maxsize=128)
def law(family: str, seed: int) -> BoundedSource:
    """A law of one of the families."""
    random = np.random.default_rng([*family.encode(), seed])
    if family in FIELDS:
        return random_field(FIELDS[family], random)
    if family in DENSITIES:
        return sim.Tabulated(DENSITIES[family](random))
    if family in TAILS:
        return sim.Empirical(TAILS[family](random), range=(1, 1e7), log=True)
    return COLUMNS[family](random)
