"""The referee's fit on a plane: densities that are a power of a Gaussian field.

The field's strength, its length and the direction in which it is stretched are learnt from the
counts. Every product is an FFT, so steps and draws are solved by conjugate gradients. What would
need a determinant treats the field as stationary near each point (Whittle's approximation).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, cg

from asyncsim._base.arrays import Array, Floats
from asyncsim.protocols.density.likelihood.threads import one_thread
from asyncsim.protocols.plane.evidence import Evidence

_MARGIN = 1.25
"""The field is periodic over this multiple of the range, so opposite edges are nearly unrelated."""
_POWER, _SOFTNESS = 3, 0.1
"""The density is this power of the positive part of 1 + field / power, with its corner rounded."""
_SMOOTHNESS = (2.5, 1.0, 6.0)
_USUAL, _FIRMNESS = np.array([-3.0, -0.7, 0.0, 0.0]), np.array([0.05, 1.0, 4.0, 2.0])
"""The prior mean and precision of `Field.shape`."""
_MOST_STEPS, _ITERATIONS = 16, 16
_TEMPERATURE = 15
"""Fields are averaged more evenly than by Bayes' rule, as their evidence is approximate."""
_DRAWS, _DOUBT = 32, 0.6


class _Waves:
    """An orthonormal Fourier basis of fields, with the real and imaginary parts as its terms."""

    def __init__(self, cells: int) -> None:
        self.cells, self.size = cells, round(cells * _MARGIN)
        across, along = fft.fftfreq(self.size, 1 / cells), fft.rfftfreq(self.size, 1 / cells)
        x, y = np.reshape(np.broadcast_arrays(across[:, None], along), (2, -1))
        self.frequencies = np.hypot(x, y)
        self.forms = np.array([x * x + y * y, x * x - y * y, 2 * x * y])
        """For each wave, its squared length, and the parts of that which a stretch changes."""
        self._twice = np.pad(np.full(len(along) - 2, 2**0.5, np.float32), 1, constant_values=1)
        self.count = np.tile(self._twice**2, self.size)
        """How many free terms each wave has. The first and last columns hold each wave twice."""

    def field(self, terms: Array) -> Array:
        shaped = terms.view(np.complex64).reshape(self.size, -1) * (1 / self._twice)
        return np.asarray(fft.irfft2(shaped, norm="ortho"))[: self.cells, : self.cells]

    def terms(self, field: Array) -> Array:
        found: Array = fft.rfft2(field, (self.size, self.size), norm="ortho") * self._twice
        return found.view(np.float32).ravel()


@dataclass(frozen=True)
class Field:
    """One state of a fit."""

    evidence: Evidence
    waves: _Waves
    smoothness: float
    shape: Floats
    """The logarithms of the field's variance and length, and its two stretches."""
    terms: Array
    doubt: float = 0.0
    """Raises the masses' slopes in the field, so that errors reach where the fit puts nothing."""

    @cached_property
    def _linked(self) -> tuple[Array, Array]:
        base = 1 + self.waves.field(self.terms) / _POWER
        root = np.sqrt(base * base + _SOFTNESS**2)
        masses = ((base + root) / 2) ** _POWER / base.size
        slopes = masses / root
        return masses, slopes + self.doubt * slopes.mean()

    @property
    def masses(self) -> Array:
        return self._linked[0]

    @cached_property
    def chances(self) -> Array:
        return self.evidence.chances(self.masses)

    @cached_property
    def weights(self) -> Array:
        return self.evidence.weights(self.chances)

    @cached_property
    def _prior(self) -> Array:
        """The precision of each wave's terms. The constant is nearly free."""
        precision = np.exp(-_spectrum(self.shape, self.smoothness, self.waves.forms)[0])
        precision[0] = 0.01
        return np.asarray(precision / self.waves.size**2, np.float32)

    @cached_property
    def prior(self) -> Array:
        """Each term's precision."""
        return self._prior.repeat(2)

    @cached_property
    def _clarity(self) -> tuple[Array, Array]:
        """Each wave's precision from the data over its prior's, in regions of these shares."""
        slopes = np.sort(self._linked[1].ravel())[::-1].astype(float) ** 2
        starts = np.append(0, len(slopes) >> np.arange(9, 0, -1))
        sizes = np.diff(starts, append=len(slopes))
        levels = np.add.reduceat(slopes, starts) / sizes * len(slopes)
        information = self.evidence.information(self.chances, self.waves.frequencies)
        ratios = np.outer(levels.astype(np.float32), (information / self._prior).astype(np.float32))
        return ratios, np.asarray(sizes / self.waves.size**2, np.float32)

    def misfit(self, weights: Array) -> float:
        """Twice the negative log posterior, with these weights on the answers."""
        data = (weights * (self.evidence.seen - self.chances) ** 2).sum()
        return float(data + self.terms @ (self.prior * self.terms))

    def cost(self, weights: Array) -> float:
        """Twice the negative log evidence."""
        ratios, shares = self._clarity
        return self.misfit(weights) + float(
            shares @ np.log1p(ratios) @ self.waves.count.astype(float)
        )

    def _pull(self, values: Array) -> Array:
        return self.waves.terms(self._linked[1] * self.evidence.expect(values))

    def _solve(self, pull: Array, iterations: int) -> Array:
        """The terms' posterior covariance times `pull`."""

        def precision(terms: Array) -> Array:
            moved = self.evidence.chances(self._linked[1] * self.waves.field(terms))
            return np.asarray(self._pull(self.weights * moved) + self.prior * terms)

        ratios, shares = self._clarity
        rough = (1 / (self._prior * (1 + shares @ ratios))).repeat(2)
        size = (len(pull), len(pull))
        exact = LinearOperator(size, precision, dtype=np.float32)
        guess = LinearOperator(size, lambda terms: rough * terms, dtype=np.float32)
        return np.asarray(cg(exact, pull, M=guess, maxiter=iterations)[0], np.float32)

    def stepped(self) -> "Field":
        """After one Gauss-Newton step."""
        pull = self._pull(self.weights * (self.evidence.seen - self.chances))
        step = self._solve(pull - self.prior * self.terms, _ITERATIONS)
        least = self.misfit(self.weights)
        for length in (1, 0.5, 0.2, 0.05, 0.01, 0.001):
            moved = replace(self, terms=self.terms + length * step)
            if moved.misfit(self.weights) < least:
                return moved
        return self

    def reshaped(self) -> "Field":
        """After MacKay's update of the spectrum, from the terms that the data determine."""
        ratios, shares = self._clarity
        known = shares @ (ratios / (1 + ratios)) * self.waves.count
        used = (known > 1e-3 * known.max()) & (self.waves.frequencies > 0)
        known, forms = known[used].astype(float), self.waves.forms[:, used]
        squares = np.abs(self.terms.view(np.complex64)[used] / self.waves.size).astype(float) ** 2

        def cost(shape: Floats) -> tuple[float, Floats]:
            logs, gradient = _spectrum(shape, self.smoothness, forms)
            scaled, pull = squares * np.exp(-logs), _FIRMNESS * (shape - _USUAL)
            value = known @ logs + scaled.sum() + pull @ (shape - _USUAL) / 2
            return value, gradient(known - scaled) + pull

        bounds = [(at - 1.5, at + 1.5) for at in self.shape.tolist()]
        return replace(self, shape=minimize(cost, self.shape, jac=True, bounds=bounds, tol=1e-6).x)

    def errors(self, masses: Floats) -> Floats:
        """Draws of the error of `masses` along a third axis, by Laplace's approximation.

        Each includes what the field would still take from their residuals, which is their bias.
        """
        random, found = np.random.Generator(np.random.PCG64DXSM(0)), []
        left = self._pull(self.weights * (self.evidence.seen - self.evidence.chances(masses)))
        for _ in range(_DRAWS):
            noise = np.sqrt(self.weights) * random.standard_normal(self.weights.shape, np.float32)
            free = np.sqrt(self.prior) * random.standard_normal(len(self.prior), np.float32)
            terms = self._solve(left + self._pull(noise) + free, 2 * _ITERATIONS)
            error = self._linked[1] * self.waves.field(terms)
            if (unsure := self.evidence.atom_errors).any():
                error = error + unsure * random.standard_normal(unsure.shape)
            found.append(error - error.sum() * (masses + self.evidence.atoms))
        return np.stack(found, axis=-1)


def _spectrum(
    shape: Floats, smoothness: float, forms: Floats
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Matérn's log spectrum at waves, and the gradient in `shape` of any weighted sum of it."""
    strength, length, a, b = shape
    # A quadratic form of determinant 1, stretched along the axes by a and the diagonals by b.
    round_part, scale = np.sqrt(1 + a * a + b * b), np.exp(2 * length)
    sizes = scale * np.array([round_part, a, b])
    base = 1 + sizes @ forms

    def gradient(weights: Floats) -> Floats:
        pulls = -(smoothness + 1) * (forms @ (weights / base))
        stretches = scale * (pulls[1:] + shape[2:] * pulls[0] / round_part)
        return np.array([weights.sum(), 2 * sizes @ pulls, *stretches])

    return strength - (smoothness + 1) * np.log(base), gradient


@dataclass(frozen=True)
class Fit:
    """Fields of several smoothnesses, and their weights."""

    fields: tuple[Field, ...]
    weights: Floats

    @cached_property
    def masses(self) -> Floats:
        """The estimate."""
        return self._spread + self.fields[0].evidence.atoms

    @cached_property
    def _spread(self) -> Floats:
        laws = [one.masses / one.masses.sum() for one in self.fields]
        rest = max(1 - float(self.fields[0].evidence.atoms.sum()), 0)
        return np.tensordot(self.weights * rest, laws, 1)

    @cached_property
    def errors(self) -> Floats:
        """Draws of the estimate's error along a third axis, from the roughest field."""
        rough = min(self.fields, key=lambda one: one.smoothness)
        with one_thread():
            return replace(rough, doubt=_DOUBT).errors(self._spread)


def fit(evidence: Evidence) -> Fit:
    """The fit, which is a function of the counts alone."""
    waves, smoothness = _Waves(evidence.cells), _SMOOTHNESS[0]
    flat = Field(evidence, waves, smoothness, _USUAL, np.zeros(2 * len(waves.count), np.float32))
    first = _settled(flat.stepped().stepped(), _MOST_STEPS)
    if spread := evidence.with_lines_spread(first.masses):
        again = _settled(replace(flat, evidence=spread).stepped().stepped(), _MOST_STEPS)
        first = again if again.cost(first.weights) < first.cost(first.weights) else first
    fields = [first]
    for other in _SMOOTHNESS[1:]:
        shape = first.shape + np.array([0, np.log((smoothness + 1) / (other + 1)) / 2, 0, 0])
        start = replace(first, smoothness=other, shape=shape).stepped()
        fields.append(_settled(start, _MOST_STEPS // 2))
    costs = np.array([one.cost(first.weights) for one in fields])
    weights = np.exp((costs.min() - costs) / _TEMPERATURE)
    return Fit(tuple(fields), weights / weights.sum())


def _settled(field: Field, steps: int) -> Field:
    for _ in range(steps):
        before, field = field, field.reshaped().stepped()
        if abs(before.cost(before.weights) - field.cost(before.weights)) < 0.3:
            break
    return field
