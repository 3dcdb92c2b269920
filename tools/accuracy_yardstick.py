"""The yardstick for accuracy: the histogram whose bin count only an oracle could choose.

K equal bins lie in blocks of 2^ℓ - 1, and a player names its bin if it is in that player's block.
The frequencies are projected onto the simplex (for squared error) or normalised (for Wasserstein
distance), and K is the best integer from 2 to 2,048 for the true law. Its counts are drawn in law.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import asyncsim as sim
from asyncsim import losses
from asyncsim.estimates import Estimate, project_to_simplex
from asyncsim.sources import BoundedSource, Empirical, Tabulated

GRID = np.linspace(0, 1, 4097)
COLUMNS = {
    "flight_air_time": (0, 720),
    "flight_arr_delay": (-120, 1320),
    "nyc_wind_speed": (0, 60),
    "nyc_precip": (0, 1.5),
    "seattle_temp": (20, 100),
}
Error = Callable[[Estimate], float]


def column(name: str) -> Empirical:
    """One of the real columns that ship with the scenarios."""
    path = Path(__file__).parents[1] / "scenarios" / "data" / f"{name}.csv.gz"
    return sim.Empirical.from_file(path, range=COLUMNS[name])


def mass_below(source: BoundedSource, points: np.ndarray) -> np.ndarray:
    """The chance that a player's sample lies below each point of [0, 1]; at 1, or on it."""
    truth = source.truth
    cell = (truth.knots.searchsorted(points - 2.0**-34) - 1).clip(0, len(truth.starts) - 1)
    part = (points - truth.knots[cell]) / (truth.knots[cell + 1] - truth.knots[cell])
    below = truth.starts[cell] + part * (truth.ends[cell] - truth.starts[cell])
    return np.where(points <= 0, 0, np.where(points >= 1, 1, below))


def error_of(source: BoundedSource, loss: str) -> Error:
    """Integrated squared error on 4,096 equal cells, or Wasserstein distance within the range."""
    if loss == "wasserstein":
        return lambda estimate: losses.wasserstein(estimate, source, within_range=True)
    truth = mass_below(source, GRID)

    def squared_error(estimate: Estimate) -> float:
        gaps = np.diff(np.interp(GRID, estimate.edges, estimate.cumulative) - truth)
        return float(gaps @ gaps) * len(gaps)

    return squared_error


def oracle_histogram(
    source: BoundedSource, players: int, bits: int, loss: str
) -> tuple[int, float]:
    """The best bin count and its mean error. Each heat keeps the best and repeats them more."""
    random, error = np.random.default_rng(0), error_of(source, loss)

    def mean_error(bins: int, repeats: int) -> float:
        masses = np.diff(mass_below(source, np.arange(bins + 1) / bins)).clip(0)
        width = bins if bins <= 2**bits else 2**bits - 1
        blocks = -(-bins // width)
        chances = np.pad(masses, (0, blocks * width - bins)).reshape(blocks, width)
        chances = np.column_stack((chances, 1 - chances.sum(axis=1))).clip(0, 1)
        each = (players + np.arange(blocks)) // blocks
        counts = random.multinomial(each, chances, (repeats, blocks))[:, :, :-1]
        shares = (counts / np.maximum(each, 1)[:, None]).reshape(repeats, -1)[:, :bins]
        valid = [project_to_simplex(row) if loss == "l2" else row + 1e-300 for row in shares]
        return float(np.mean([error(Estimate(row, source.domain)) for row in valid]))

    entrants = list(range(2, 2049))
    for repeats, kept in ((1, 96), (8, 16), (48, 4), (200, 1)):
        entrants = sorted(entrants, key=lambda bins: mean_error(bins, repeats))[:kept]
    return entrants[0], mean_error(entrants[0], 400)


def random_density(family: str, seed: int) -> Tabulated:
    """A density of one of `FAMILIES`, which no built-in shape or density was modelled on."""
    random = np.random.default_rng([FAMILIES.index(family), seed])
    x = (np.arange(16384) + 0.5) / 16384
    if family in ("smooth", "rough"):
        waves = np.arange(1, 400)
        sizes = np.exp(-waves / random.uniform(2, 8)) if family == "smooth" else 1 / waves
        phases = random.uniform(0, 2 * np.pi, len(waves))
        terms = sizes * random.standard_normal(len(waves)) * np.exp(1j * phases)
        field = np.fft.irfft(np.append(0, terms), 2 * len(x))[: len(x)]
        return sim.Tabulated(np.exp(field / field.std() * random.uniform(0.4, 1)))
    if family == "jumpy":
        cuts = np.sort(random.random(random.integers(3, 12)))
        slope = 1 + random.uniform(-0.6, 0.6) * np.sin(random.uniform(2, 9) * x)
        return sim.Tabulated(random.gamma(2, size=len(cuts) + 1)[cuts.searchsorted(x)] * slope)
    if family == "spiky":
        peaks = random.integers(2, 9)
        places, widths = random.random((peaks, 1)), 10 ** random.uniform(-2.7, -1.5, (peaks, 1))
        spikes = 1 / (1 + ((x - places) / widths) ** 2) ** 1.5 / widths
        return sim.Tabulated(random.dirichlet(np.ones(peaks)) @ spikes + random.uniform(0.2, 2))
    parts = random.integers(1, 4)
    powers = 10 ** random.uniform(0, 1.3, (2, parts, 1))
    betas = x ** (powers[0] - 1) * (1 - x) ** (powers[1] - 1)
    return sim.Tabulated(random.dirichlet(np.full(parts, 3)) @ (betas / betas.sum(1)[:, None]))


FAMILIES = ("smooth", "rough", "jumpy", "spiky", "beta")


def random_column(seed: int) -> Empirical:
    """Like telemetry: skewed parts, rounded, perhaps with an atom, in a range that is too wide."""
    random = np.random.default_rng([len(FAMILIES), seed])
    parts = random.integers(1, 4)
    part = random.choice(parts, 50_000, p=random.dirichlet(np.full(parts, 2)))
    middles, spreads = random.uniform(2.5, 5, parts), random.uniform(0.1, 0.8, parts)
    step = random.choice([0.01, 1, 5])
    values = np.rint(random.lognormal(middles[part], spreads[part]) / step) * step
    values[random.random(len(values)) < random.choice([0, 0, 0.1, 0.5])] = random.choice([0, 100])
    return sim.Empirical(values, range=(0, np.quantile(values, 0.999) * random.uniform(1.2, 3)))


def kernel_estimate(counts: np.ndarray) -> Estimate:
    """A Gaussian kernel estimate, reflected at the ends, with its bandwidth cross-validated.

    `counts` are raw samples, binned far more finely than any useful bandwidth.
    """
    from scipy import fft

    total = counts.sum()
    cosines = fft.dct(counts / total) / 2
    waves = np.arange(len(counts))
    power = 2 * cosines[1:] ** 2
    # Least-squares cross-validation: each coefficient's noise is subtracted from its square.
    doubled = np.interp(2 * waves[1:], waves, cosines, right=0)
    noise = (1 + doubled - power) / (total - 1)

    def risk(bandwidth: float) -> float:
        keep = np.exp(-0.5 * (np.pi * waves[1:] * bandwidth) ** 2)
        return float(np.sum(keep * keep * power - 2 * keep * (power - noise)))

    best = min(np.geomspace(1 / len(counts), 0.3, 80), key=risk)
    smooth = fft.idct(2 * cosines * np.exp(-0.5 * (np.pi * waves * best) ** 2))
    return Estimate(smooth.clip(0))
