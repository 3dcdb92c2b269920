"""A Markov chain over mixtures of shapes, with the weights and the texture integrated out.

Each sweep offers every component some nudged copies, and offers the mixture some newcomers. The
Gram matrix of all of them is held swept (Goodnight's operator) on the current members, so a
proposal is judged from a few of its entries and only an accepted one costs a matrix update.
The prior on weights enters at their estimates, so the chain's law is close to the posterior, not
exactly it; the intervals that come from it are checked by measurement.
"""

import math
from dataclasses import dataclass

import numpy as np

from asyncsim.arrays import Floats
from asyncsim.protocols.likelihood.shapes import ANCHORS, CENTRE, KIND, WIDTH, cell_masses
from asyncsim.protocols.likelihood.texture import Basis

P = dict(
    births=24,
    nudges=24,
    rate=3.0,
    a=0.5,
    wpow=0.25,
    kinds=np.array([1, 0.4, 0.15, 0.1, 0.05, 0.15, 0.05]),
    conc=1.5,
    lo=1e-5,
    tprior=0.0,
    b=1.0,
    minw=0.25,
)
_WIDEST = 1.0


@dataclass(frozen=True)
class State:
    """The chain after a sweep."""

    components: Floats
    weights: Floats
    """The weights' conditional mean."""
    drawn: Floats
    """One draw of the weights."""
    strength: float
    """The texture's variance."""
    residual: Floats
    drawn_residual: Floats


class Chain:
    """The sampler on one grid and one basis."""

    def __init__(
        self,
        basis: Basis,
        edges: Floats,
        components: Floats,
        strength: float,
        random: np.random.Generator,
    ) -> None:
        self._basis, self._edges, self._random = basis, edges, random
        self._narrowest = P["minw"] * np.diff(edges)
        self._components = components.copy()
        widths = self._components[:, WIDTH]
        np.maximum(widths, self._least_width(components[:, CENTRE]), out=widths)
        self._columns = self._project(self._components)
        self._strength = strength
        self._strengths = np.geomspace(P["lo"] * 1e-3, 10, 64)
        self._precisions = 1 / (1 + self._strengths[:, None] * basis.spectrum)
        self._normalisers = (
            0.5 * np.log(self._precisions).sum(axis=1)
            - P["tprior"] * np.log(self._strengths)
            - P["lo"] / self._strengths * 0
        )
        self._clarity = np.ones(len(components))

    def _project(self, components: Floats) -> Floats:
        return cell_masses(components, self._edges) @ self._basis.transform

    def _least_width(self, centres: Floats) -> Floats:
        return self._narrowest.take(self._edges[1:-1].searchsorted(centres))

    def _allowed(self, components: Floats) -> np.ndarray:
        _, centre, width = components.T
        return (
            (width >= self._least_width(centre))
            & (width <= _WIDEST)
            & (np.abs(centre - 0.5) <= 0.5 + width)
        )

    def _nudged(self, parents: np.ndarray) -> Floats:
        """Copies moved and stretched about an anchor, by steps of many sizes; some change kind."""
        copies = self._components[parents]
        kind, centre, width = copies.T
        size, choice, side, other = self._random.random((4, len(parents)))
        clarity = self._clarity[parents]
        step = np.minimum(0.8 / clarity * (4 * clarity) ** (size * size), 1.0)
        move, stretch = self._random.standard_normal((2, len(parents))) * step
        anchor = ANCHORS[kind.astype(np.int64), (side < 0.5).astype(np.int64)]
        change = width * np.expm1(stretch)
        centre += width * move * ((anchor == 0) | (choice < 0.35)) - anchor * change
        width += change
        kind[:] = np.where(choice < 0.15, np.floor(other * len(ANCHORS)), kind)
        return copies

    def _newcomers(self, rates: Floats) -> Floats:
        cells = len(self._narrowest)
        pick, place, size = self._random.random((3, P["births"]))
        kind = np.cumsum(rates).searchsorted(pick * rates.sum())
        centre = np.interp(place * cells, np.arange(cells + 1), self._edges)
        least = self._least_width(centre)
        return np.column_stack((kind, centre, least * (_WIDEST / least) ** size))

    def _log_odds(self, components: Floats, rates: Floats) -> tuple[Floats, Floats]:
        """Log prior intensity, and log of that over the intensity of newcomers."""
        kind, centre, width = components.T
        least = self._least_width(centre)
        scale = P["wpow"] * np.log(width) + math.log(P["wpow"])
        offered = P["births"] * P["minw"] / (len(self._narrowest) * least * np.log(_WIDEST / least))
        prior = scale - np.log1p(2 * width)
        return prior + np.log(rates.take(kind.astype(np.int64))), prior + np.log(
            rates.sum() / offered
        )

    def sweep(self) -> State:
        """Try every proposal once, then draw the weights and the texture's strength."""
        random, members = self._random, len(self._components)
        present = np.bincount(self._components[:, KIND].astype(np.int64), minlength=len(ANCHORS))
        base = P["kinds"] / P["kinds"].sum()
        rates = (
            random.gamma(P["conc"] * base + present) / (P["conc"] / P["rate"] + P["b"])
            + 0.03 * base
        )
        parents = np.tile(np.arange(members), max(1, P["nudges"] // members))
        nudged = self._nudged(parents)
        allowed = self._allowed(nudged)
        parents = parents[allowed]
        offers = np.concatenate((nudged[allowed], self._newcomers(rates)))
        pool = np.concatenate((self._components, offers))
        columns = np.concatenate((self._columns, self._project(offers), self._basis.data[None]))
        scaled = columns * (1 + self._strength * self._basis.spectrum) ** -0.5
        table = _Table(scaled @ scaled.T, members)
        prior, odds = (part.tolist() for part in self._log_odds(pool, rates))
        luck = random.standard_exponential(len(pool)).tolist()
        holder = list(range(members))
        for offer, parent in enumerate(parents.tolist(), members):
            old = holder[parent]
            if table.swap(old, offer, prior[offer] - prior[old] + luck[offer]):
                holder[parent] = offer
        for offer in range(members + len(parents), len(pool)):
            table.add(offer, odds[offer] + luck[offer])
        for parent, member in enumerate(holder):
            table.remove(member, luck[parent] - odds[member])
        kept, weights, covariance = table.solution()
        self._components, self._columns = pool[kept], columns[kept]
        self._clarity = 1 + np.abs(weights) * np.sqrt(table.norms[kept])
        try:
            drawn = weights + np.linalg.cholesky(covariance) @ random.standard_normal(len(kept))
        except np.linalg.LinAlgError:
            drawn = weights
        residual, drawn_residual = self._basis.data - np.array([weights, drawn]) @ self._columns
        state = State(self._components, weights, drawn, self._strength, residual, drawn_residual)
        fit = self._normalisers - 0.5 * self._precisions @ drawn_residual**2
        self._strength = float(self._strengths[np.argmax(fit + random.gumbel(size=len(fit)))])
        return state


class _Table:
    """A Gram matrix, with the data in its last row, swept on the mixture's members."""

    def __init__(self, gram: Floats, members: int) -> None:
        from scipy.linalg.blas import dger

        self._update = dger
        self.norms = gram.diagonal().copy()
        self._ridge = 1 + 1e-11 * self.norms
        gram.flat[:: len(gram) + 1] += self._ridge
        self._matrix = gram
        self._inside = np.zeros(len(gram))
        self._size = 0
        for member in range(members):
            self._pivot(member)
        while self._size > 1 and (weights := self._matrix[-1] * self._inside).min() < 0:
            self._pivot(int(weights.argmin()))

    def _pivot(self, index: int) -> None:
        matrix = self._matrix
        row = matrix[index].copy()
        pivot = row.item(index)
        sign = 1 - 2 * self._inside.item(index)
        self._update(-1 / pivot, row, row, a=matrix.T, overwrite_a=True)
        row *= sign / pivot
        matrix[index] = matrix[:, index] = row
        matrix[index, index] = -1 / pivot
        self._inside[index] += sign
        self._size += int(sign)

    @staticmethod
    def _worth(weight: float, variance: float) -> float:
        """The log Bayes factor for a component with this estimated weight."""
        a = P["a"]
        return (
            0.5 * (weight * weight / variance + math.log(2 * math.pi * variance))
            + math.log(a)
            + (a - 1) * math.log(abs(weight) + math.sqrt(variance))
        )

    def _stays_positive(self, weights: Floats, leaving: int) -> bool:
        weights *= self._inside
        weights[leaving] = 0
        return bool(weights.min() >= 0)

    def add(self, new: int, allowance: float) -> None:
        matrix = self._matrix
        pivot, score = matrix.item(new, new), matrix.item(-1, new)
        if score <= 0 or pivot <= 0 or self._size >= 150:
            return
        if self._worth(score / pivot, 1 / pivot) + allowance > 0 and self._stays_positive(
            matrix[-1] - matrix[new] * (score / pivot), new
        ):
            self._pivot(new)

    def remove(self, old: int, allowance: float) -> None:
        matrix = self._matrix
        variance, weight = -matrix.item(old, old), matrix.item(-1, old)
        if self._size == 1 or not self._inside.item(old) or variance <= 0:
            return
        if allowance > self._worth(weight, variance) and self._stays_positive(
            matrix[-1] + matrix[old] * (weight / variance), old
        ):
            self._pivot(old)

    def swap(self, old: int, new: int, allowance: float) -> bool:
        matrix = self._matrix
        variance, weight = -matrix.item(old, old), matrix.item(-1, old)
        if variance <= 0 or not self._inside.item(old):
            return False
        link = matrix.item(old, new)
        pivot = matrix.item(new, new) + link * link / variance
        score = matrix.item(-1, new) + link * weight / variance
        if score <= 0 or pivot <= 0:
            return False
        if self._worth(score / pivot, 1 / pivot) - self._worth(weight, variance) + allowance <= 0:
            return False
        shift = (weight - link * score / pivot) / variance
        if not self._stays_positive(
            matrix[-1] + matrix[old] * shift - matrix[new] * (score / pivot), old
        ):
            return False
        self._pivot(old)
        self._pivot(new)
        return True

    def solution(self) -> tuple[np.ndarray, Floats, Floats]:
        (kept,) = self._inside.nonzero()
        return kept, self._matrix[-1, kept], -self._matrix[kept][:, kept]
