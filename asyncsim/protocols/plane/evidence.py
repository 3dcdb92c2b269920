"""The chance of every answer as a linear map of the cells' masses, and its transpose.

An answer's indicator is a sum of harmonics of its stripes. So the map is an FFT of the masses, a
sparse sum over harmonics, a small transform over the colours, and then the channel.
"""

import copy

import numpy as np
from scipy import fft, sparse
from scipy.linalg import dft
from scipy.optimize import nnls

from asyncsim._base.arrays import Array, Floats, Ints
from asyncsim.model import Channel
from asyncsim.protocols.plane.slants import PERIOD, Slants

_MOST_HARMONICS = 60_000
_LEAST_ATOM, _MOST_ATOMS = 0.04, 16
_LEAST_LINE, _LEAST_TIES = 0.1, 0.1


class Evidence:
    """The counts as [question, message], for a law on `cells` by `cells` equal cells."""

    def __init__(self, questions: Slants, counts: Ints, channel: Channel, cells: int) -> None:
        self.cells, self._channel, self._questions = cells, channel, questions
        counts, self._hashes = np.split(counts, [questions.placed])
        self.asked = counts.sum(axis=1, keepdims=True)
        self.seen = counts / np.maximum(self.asked, 1)
        question, frequency, power, self._harmonics = _harmonics(questions, cells)
        edges = np.append(0, np.geomspace(1.2, cells, 20))
        self._rings = (edges[1:] + edges[:-1]) / 2
        bins = edges, np.arange(questions.placed + 1)
        powers = np.histogram2d(frequency, question, bins, weights=power)[0]
        self._powers = powers / np.diff(np.pi * edges**2)[:, None]
        """The power of each question's harmonics for each unit of area, in rings of frequencies."""
        self._mixing = [
            dft(size, "n").astype(np.complex64) for size in questions.families if size > 1
        ]
        said = np.eye(1, counts.shape[1])[0] - 1 / counts.shape[1]
        self._kept = float((channel.apply(said) ** 2).sum() / (said @ said))
        """The share of a signal's power that crosses the channel."""
        self._transposed = self._harmonics.conj().T
        # The inverse real FFT counts every column twice, but for the first and the last.
        self._once = np.pad(np.full(PERIOD * cells // 2 - 1, 0.5, np.float32), 1, constant_values=1)
        self.atoms = np.zeros((cells, cells))
        """The masses of heavy atoms. `seen` is only what they leave unexplained."""
        self.atom_errors = np.zeros((cells, cells))
        """About the standard errors of `atoms`."""
        self._from_atoms = np.zeros_like(self.seen)
        if (ties := min(self.ties(0), self.ties(1))) > _LEAST_ATOM:
            self._peel(questions, ties)

    def _peel(self, questions: Slants, ties: float) -> None:
        """Take out the heaviest points, which no field could fit, by their fine stripes alone."""
        widths, messages = np.abs(questions.stripes).sum(axis=(1, 2)), self.seen.shape[1]
        weights = self.asked * (widths >= np.quantile(widths, 0.7))[:, None]
        around = np.indices((9, 9)).reshape(2, -1).T - 4
        around = around[np.abs(around).sum(axis=1).argsort(kind="stable")]
        seen, cells, answers = self.seen, [], []
        for _ in range(_MOST_ATOMS):
            left = weights * (self.seen - self.seen.mean(axis=1, keepdims=True))
            point = (np.array(divmod(self.expect(left).argmax(), self.cells)) + 0.5) / self.cells
            for step in (4, 16, 64):
                points = (point + around / (step * self.cells)).clip(0, 1)
                said = questions.answers_at(points)
                best = np.take_along_axis(self._channel.expect(left), said, 1).sum(0).argmax()
                point = points[best]
            cells.append(np.minimum(point * self.cells, self.cells - 1).astype(int))
            answers.append(self._channel.apply(np.eye(messages)[said[:, best]]))
            # Points that share many answers, as corners do, must be weighed together.
            each = ((np.array(answers) - 1 / messages) * weights**0.5).reshape(len(cells), -1)
            masses = nnls(each.T, ((seen - 1 / messages) * weights**0.5).ravel())[0]
            masses = masses.clip(max=(2 * ties) ** 0.5)
            masses /= max(masses.sum(), 1)
            if masses[-1] < _LEAST_ATOM:
                return
            self.atoms[:] = 0
            np.add.at(self.atoms, tuple(np.transpose(cells)), masses)
            # An answer's indicator has a deviation of at most 1/2.
            variances = np.linalg.inv(each @ each.T + np.eye(len(each))).diagonal() / 4
            self.atom_errors[tuple(np.transpose(cells))] = variances**0.5
            self._from_atoms = np.tensordot(masses, answers, 1)
            self.seen = seen - self._from_atoms

    def with_lines_spread(self, masses: Array) -> "Evidence | None":
        """The counts as if each heavy value of one coordinate filled its cell; None if none is.

        Fine stripes see where in a cell such a value lies, above all at an end of the range, and a
        fit would explain that by mass far away. `masses` is such a fit.
        """
        spread, rest = copy.copy(self), masses.astype(float)
        weights, left = self.weights(self.chances(masses)), self.seen - self.chances(masses)
        for axis in range(2):
            ties = self.ties(axis) - (self.atoms.sum(axis=1 - axis) ** 2).sum()
            while ties > 0 and self.ties(axis) > _LEAST_TIES:
                line = np.zeros_like(rest)
                rows, taken = np.moveaxis(rest, axis, 0), np.moveaxis(line, axis, 0)
                peak = int(rows.sum(axis=1).argmax())
                first, last = max(peak - 1, 0), min(peak + 2, self.cells)
                taken[first:last] = rows[first:last]
                rows[first:last] = 0
                if (mass := min(line.sum(), ties**0.5)) < _LEAST_LINE:
                    break
                line *= mass / line.sum()
                along, target = taken.sum(axis=0), left + self.chances(line)
                places = np.linspace(first, last, 8 * (last - first) + 1)
                exact = np.array([self._on_line(axis, at, along) for at in places])
                best = (weights * (target - exact) ** 2).sum(axis=(1, 2)).argmin()
                taken[:] = 0
                taken[min(int(places[best]), self.cells - 1)] = along
                moved = exact[best] - self.chances(line)
                spread.seen, spread._from_atoms = spread.seen - moved, spread._from_atoms + moved
                left, ties = target - exact[best], ties - mass**2
        return None if spread.seen is self.seen else spread

    def _on_line(self, axis: int, place: float, along: Floats) -> Array:
        """`chances` for the masses `along` the line where one coordinate is `place` cells."""
        points = np.full((2 * self.cells, 2), place / self.cells)
        points[:, 1 - axis] = (np.arange(len(points)) + 0.5) / len(points)
        questions, messages = self.seen.shape
        slots = self._questions.answers_at(points) + messages * np.arange(questions)[:, None]
        said = np.bincount(slots.ravel(), np.tile(along.repeat(2) / 2, questions), self.seen.size)
        return self._channel.apply(said.reshape(self.seen.shape))

    def chances(self, masses: Array) -> Array:
        """The chance of each message to each question."""
        size = PERIOD * self.cells
        transform = fft.fft(fft.rfft(masses.astype(np.float32, copy=False), size), size, axis=0)
        characters = np.asarray(self._harmonics @ transform.ravel()).reshape(self.seen.shape)
        said: Array = self._over_colours(characters.conj()).real
        return said if self._channel.clean else self._channel.apply(said)

    def expect(self, values: Array) -> Array:
        """For each cell, the sum over questions of the mean value of its message."""
        said = values if self._channel.clean else self._channel.expect(values)
        pulls = self._transposed @ self._over_colours(said.astype(np.complex64)).ravel()
        rows = fft.ifft(pulls.reshape(PERIOD * self.cells, -1), axis=0, norm="forward")
        return np.asarray(fft.irfft(rows[: self.cells] * self._once, norm="forward"))[
            :, : self.cells
        ]

    def _over_colours(self, table: Array) -> Array:
        """The Fourier transform over each family's colours, which are too few for an FFT to pay."""
        for matrix in reversed(self._mixing):
            mixed = table.reshape(-1, len(matrix)) @ matrix
            table = mixed.reshape(len(table), -1, len(matrix)).swapaxes(1, 2)
        return table.reshape(self.seen.shape)

    def weights(self, chances: Array) -> Array:
        """The precision of each answer's frequency, if these are the chances."""
        messages, chances = chances.shape[1], chances + self._from_atoms
        # An answer that the fit thinks impossible must not have infinite weight.
        doubt = np.clip(0.5 * messages / (self.asked + 1), 0.02, 0.3)
        weights = self.asked / ((1 - doubt) * chances.clip(0) + doubt / messages)
        return np.asarray(weights, np.float32)

    def ties(self, axis: int) -> float:
        """The chance that two samples share this coordinate; 0 unless the hashes show it."""
        counts, by_chance = self._hashes[axis::2].astype(float), 1 / self._hashes.shape[1]
        pairs = max(float(counts.sum(axis=1) @ (counts.sum(axis=1) - 1)), 1)
        excess = float((counts * (counts - 1)).sum()) / pairs - by_chance
        clear = excess > 2 * (2 * by_chance * (1 - by_chance) / pairs) ** 0.5
        return min(excess / (1 - by_chance) / self._kept, 1) if clear else 0.0

    def information(self, chances: Array, frequencies: Floats) -> Floats:
        """About the precision of one Fourier coefficient of each frequency, where the mass is."""
        shares = chances.clip(1e-9) ** 2
        typical = shares.sum(axis=1) / (shares / (self.weights(chances) + 1e-9)).sum(axis=1)
        rings = self._powers @ typical * self._kept / chances.shape[1]
        return np.asarray(np.interp(frequencies, self._rings, rings))


def _harmonics(questions: Slants, cells: int) -> tuple[Ints, Floats, Floats, sparse.csr_array]:
    """The harmonics that matter most: their questions, frequencies and powers, and their matrix."""
    colours, size = np.array(questions.families), PERIOD * cells
    waves = questions.stripes / colours[:, None]
    lengths = np.hypot(waves[..., 0], waves[..., 1])
    most = (cells / np.maximum(lengths, 0.1) * (colours > 1)).astype(np.int64)
    if colours[1] > 1:
        most = np.minimum(most, 4 * colours)
    # A harmonic and its opposite are conjugate, so one of each pair is enough.
    widths = 2 * most[:, 1] + 1
    counts = most[:, 0] * widths + most[:, 1] + 1
    question = np.arange(questions.placed).repeat(counts)
    rank = np.arange(len(question)) - (counts.cumsum() - counts - most[:, 1])[question]
    orders = np.column_stack(np.divmod(rank, widths[question]))
    orders[:, 1] -= most[question, 1]
    vectors = np.einsum("hf,hfa->ha", orders, waves[question])
    sizes = np.sinc(orders / colours).prod(axis=1) * np.sinc(vectors / cells).prod(axis=1)
    frequency = np.hypot(*vectors.T)
    worth = np.abs(sizes) / (1 + frequency / 8)
    kept = worth > max(1e-6, np.sort(worth)[-_MOST_HARMONICS:][0] * (len(worth) > _MOST_HARMONICS))
    question, orders, vectors, sizes = question[kept], orders[kept], vectors[kept], sizes[kept]
    # Of each pair, take the one that the real FFT holds.
    sign = np.where(np.rint(vectors[:, 1:] * PERIOD) % size > size // 2, -1, 1)
    orders, vectors = orders * sign, vectors * sign
    turns = (orders * (questions.shift[question] - 0.5) / colours).sum(axis=1)
    turns += vectors.sum(axis=1) / (2 * cells)
    paired = orders.any(axis=1)
    values = (1 + paired) * sizes * np.exp(-2j * np.pi * turns)
    rows = np.ravel_multi_index((question, *(orders % colours).T), (questions.placed, *colours))
    across, along = (np.rint(vectors * PERIOD).astype(np.int64) % size).T
    matrix = sparse.csr_array(
        (values.astype(np.complex64), (rows, across * (size // 2 + 1) + along)),
        shape=(questions.placed * colours.prod(), size * (size // 2 + 1)),
    )
    return question, frequency[kept], 2 * paired * sizes**2, matrix
