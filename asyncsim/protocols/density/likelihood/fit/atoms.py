"""Values that many players share, from the few questions too fine for any density to affect.

Answers about very narrow stripes, or about a hash of the sample, are uniform for a law with a
density. Atoms make them uneven in a pattern that is a fingerprint of the exact values, so a guess
at those values can be checked. The guesses are round numbers, because real data are rounded.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from asyncsim._base.arrays import Floats, Ints, Mask
from asyncsim.domain import Interval
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.comb import Comb
from asyncsim.protocols.density.likelihood.fit.evidence import Answers
from asyncsim.protocols.density.likelihood.fit.grid import Grid, multiples, on_grid
from asyncsim.protocols.density.likelihood.questions import EDGE_UNIT, Stripes

_CONVINCING = 4.5
"""Log odds that chance hardly reaches, in one try."""
_CLOSE = 3.0
"""Smaller log odds do not say which step is right."""
_ATOM_MASSES = np.geomspace(0.015, 1, 9)
_RESOLVED = 3e-4
_TIES = np.append(0, np.geomspace(1e-9, 1, 46))
_STEP_ODDS = {5: -1.0, 2.5: -2.5, 2: -2.0, 1: 0.0}
_WHOLE_ODDS, _ODD_STEP_ODDS = 2.5, -2.0
"""Log prior odds: by a decimal step's digits, for whole numbers, and for any other step."""
_REST = 99


class _Rounded(NamedTuple):
    """A law on the multiples of a step. Values of one part are scaled together in a test of it."""

    values: Floats
    shares: Floats
    parts: Ints
    """`_REST` for the values that must prove the step."""
    gap: float
    """The step's usual length in [0, 1]."""


class Fingerprints:
    """What the finest questions' answers show, beyond what `masses` on `grid` explain."""

    def __init__(self, waves: Sequence[Answers], grid: Grid, masses: Floats) -> None:
        self._grid, self._masses, self._domain = grid, masses[: len(grid)], grid.domain
        self._groups: list[tuple[Answers, Ints]] = []
        self._residuals: list[Floats] = []
        tables = [np.zeros((4, 0))]
        for wave, chosen, counts in _pooled(waves):
            colours = counts.shape[1]
            smooth = wave.questions.shares(chosen, grid.edges) @ self._masses
            # Stripes that the cells resolve say where mass is, but not that it is an atom.
            blind = smooth.var(axis=1) * colours < _RESOLVED
            if not blind.any():
                continue
            chosen, counts, asked = chosen[blind], counts[blind], counts[blind].sum(axis=1)
            self._groups.append((wave, chosen))
            expected = wave.channel.apply(wave.shares(chosen, grid) @ masses, 1)
            self._residuals.append(counts / asked[:, None] - expected)
            signal = (wave.channel.apply(np.eye(1, colours)) ** 2).sum() * colours - 1
            widths = np.zeros(len(chosen))
            if isinstance(questions := wave.questions, Stripes):
                striped = chosen[chosen < questions.placed]
                widths[: len(striped)] = 1 / questions.stripes[striped]
            tables.append(np.array(np.broadcast_arrays(asked, colours, signal, widths), float))
        self._asked, self._colours, signal, self._widths = np.hstack(tables)
        self._clarity, self._hashed = self._asked * signal, self._widths == 0
        # However many players answer a question, unknown atoms leave it only so much to say.
        self._swell = self._clarity * (1 - 1 / self._asked) / (self._colours - 1)
        self._fits = self._fits_of(self._residuals)
        fit = self._fits.sum(axis=1)
        self._likeliest = float(_TIES[fit.argmax()])
        self.odds_of_ties = float(fit.max() - fit[0])
        """The log-likelihood ratio for atoms that the grid does not have."""

    def _products(self, left: Sequence[Floats], right: Sequence[Floats]) -> Floats:
        """For each question, the inner product of two patterns, in units of its noise."""
        sums = [(one * other).sum(axis=1) for one, other in zip(left, right, strict=True)]
        return np.asarray(np.concatenate([[], *sums]) * self._asked * self._colours)

    def _fits_of(self, residuals: Sequence[Floats]) -> Floats:
        """As [ties, question]: the log-likelihood if unknown atoms left these residuals."""
        inflation = 1 + _TIES[:, None] * self._swell
        pearson = self._products(residuals, residuals)
        return np.asarray(-((self._colours - 1) * np.log(inflation) + pearson / inflation) / 2)

    def ties(self) -> float:
        """The chance that two samples are equal through atoms that the grid does not have."""
        # Hashes come first, since narrow stripes may happen to line up with evenly spaced values.
        for fit in (self._fits[:, self._hashed].sum(axis=1), self._fits.sum(axis=1)):
            if fit.max() > fit[0] + _CONVINCING:
                return float(_TIES[fit.argmax()])
        return 0.0

    def most_ties(self) -> float:
        """The greatest such chance that the hashes allow."""
        fit = self._fits[:, self._hashed].sum(axis=1)
        return float(_TIES[fit > fit.max() - _CLOSE].max())

    def possible_ties(self) -> float:
        """The root mean square of that chance, if data often have ties that few answers miss."""
        low, high = np.multiply(tuning.USUAL_TIES, self._masses.clip(0).sum() ** 2)
        usual = (low <= _TIES) & (high >= _TIES)
        prior = np.append(tuning.NO_TIES, usual[1:] / max(usual.sum(), 1) * (1 - tuning.NO_TIES))
        fit = self._fits.sum(axis=1)
        chances = (prior + 1e-9) * np.exp(fit - fit.max())
        return float(np.sqrt(chances @ _TIES**2 / chances.sum()))

    def odds_of_atoms(self, values: Floats, masses: Floats) -> tuple[Floats, Floats]:
        """As [mass, value], by the hashes and by the stripes: the log odds that an atom is there.

        The rival is an atom of any other colour. So a question cannot give better odds than it has
        colours, and a wrong value has odds of 1 on average, whatever the law is.
        """
        points, odds = on_grid(self._domain, values), [np.zeros((len(masses), 0, len(values)))]
        others = np.maximum(self._likeliest - masses**2, 0.1 * self._likeliest)
        weights = (
            masses[:, None] * self._asked * self._colours / (1 + others[:, None] * self._swell)
        )
        for (wave, chosen), residual in zip(self._groups, self._residuals, strict=True):
            own, weights = np.hsplit(weights, [len(chosen)])
            fits = own[:, :, None] * wave.channel.apply(residual, 1)
            fits -= fits.max(axis=2, keepdims=True)
            fits -= np.log(np.exp(fits).mean(axis=2, keepdims=True))
            colours = wave.questions.colours_at(chosen, points)
            odds.append(fits[:, np.arange(len(chosen))[:, None], colours])
        each = np.concatenate(odds, axis=1)
        return each[:, self._hashed].sum(axis=1), each[:, ~self._hashed].sum(axis=1)

    def atoms(self) -> Floats:
        """The values of new atoms for which the answers vouch, at most one in a cell."""
        grid, masses = self._grid, self._masses
        heavy = [cell for cell in np.argsort(-masses)[:12] if masses[cell] > _ATOM_MASSES[0]]
        if not heavy or not self.odds_of_ties:
            return np.zeros(0)
        guesses = [_guesses(self._domain, *grid.edges[at : at + 2].tolist()) for at in heavy]
        ends = np.cumsum([len(each) for each in guesses])
        odds = np.array(self.odds_of_atoms(np.concatenate(guesses), _ATOM_MASSES))
        found, known = [], set(on_grid(self._domain, grid.atoms))
        for cell, values, both in zip(heavy, guesses, np.split(odds, ends, axis=2), strict=False):
            hashes, stripes = both[:, 2 * masses[max(cell - 2, 0) : cell + 3].sum() > _ATOM_MASSES]
            mass, at = np.unravel_index((hashes + stripes).argmax(), hashes.shape)
            # Narrow data agree with any point among them on many stripes, but on no hash.
            rivals = np.sum(stripes[mass, : at + 1] > stripes[mass, at] - 2)
            exact = hashes[mass, at] > tuning.EXACT_ODDS + np.log(rivals)
            sure = hashes[mass, at] + stripes[mass, at] > tuning.ATOM_ODDS + np.log(at + 1)
            if exact and sure and (point := float(on_grid(self._domain, values[at]))) not in known:
                found.append(values[at])
                known.add(point)
        return np.array(found)

    def doubtful(self, masses: Floats) -> Mask:
        """For atoms of these masses, whether the hashes may be too few to refute a near miss."""
        signal = np.outer(masses**2, self._clarity * self._hashed)
        # A wrong value may share a hash with the true one, however many players answer it.
        power = (signal / (1 + signal / (self._colours - 1))).sum(axis=1)
        return np.asarray(power < _CONVINCING**2)

    def step(self, comb: Comb | None, last: float) -> float:
        """The largest round step of which the answers show all values to be multiples, or 0.

        It is a decimal one, the `last` one found, or one that the `comb` suggests.
        """
        grid, domain, below = self._grid, self._domain, np.append(0, self._masses.cumsum())
        ranks = (np.arange(1024) + 0.5) / 1024 * below[-1]
        values = domain.from_unit(np.interp(ranks, below, grid.edges))
        inner = grid.atoms[(grid.atoms > domain.low) & (grid.atoms < domain.high)]

        def holds_atoms(step: float) -> bool:
            return np.allclose(inner / step, np.rint(inner / step), 0, 1e-6)

        # Once its heavy values are atoms of their own, little is left to vouch for a step again.
        settled = last and len(inner) > 2 and holds_atoms(last) and self.odds_of_ties < _CONVINCING
        if settled and not self._refuted(self._rounded(values, last, comb)):
            return last
        steps = _steps(values[-32] - values[32], comb, last) if self.odds_of_ties else {}
        laws = {step: self._rounded(values, step, comb) for step in steps}
        fits, sure = {}, []
        for step, law in laws.items():
            if 1 / 30 < law.shares @ law.shares / self._likeliest < 30:
                fits[step], odds, whole = self._tried(law)
                if whole and odds + steps[step] > tuning.STEP_ODDS and not self._refuted(law):
                    sure.append(step)
        # Heaps on multiples of 10 also vouch for a step of 2, but one odd atom refutes that.
        if any(map(holds_atoms, sure)):
            fits = {step: fit for step, fit in fits.items() if holds_atoms(step)}
        if not (largest := max(fits.keys() & sure, default=0.0)):
            return 0.0
        fits = {
            step: fit
            for step, fit in fits.items()
            if fit >= fits[largest] - _CLOSE and step <= largest
            if step in sure or not self._refuted(laws[step])
        }
        # Too large a step gives tight, wrong answers, and too small a one does little harm. So of
        # those that fit, a larger one is taken only if the fit has closed in on its multiples.
        fitting = [step for step in fits if fits[step] > max(fits.values()) - _CLOSE]
        best = max(fits[step] + steps[step] for step in fitting)
        finest = min(step for step in fitting if fits[step] + steps[step] > best - _CLOSE)
        light = np.argsort(laws[finest].shares)[:-2]
        points, shares = laws[finest].values[light], laws[finest].shares[light]
        held = {step: shares @ np.isin(points, laws[step].values) for step in fitting}
        return max(step for step in fitting if held[step] >= 0.9 * held[finest])

    def _rounded(self, values: Floats, step: float, comb: Comb | None) -> _Rounded:
        """The cells' law, of which `values` are even quantiles, if it is rounded to the step."""
        domain, below = self._domain, np.append(0, self._masses.cumsum())
        points = multiples(np.unique(np.rint(values / step)), step)
        points = points[(points >= domain.low) & (points <= domain.high)]
        ends = domain.to_unit(points + np.array([[-0.5], [0.5]]) * step)
        ends = comb.before(domain, ends) if comb else ends
        shares = np.diff(np.interp(ends, self._grid.edges, below), axis=0)[0]
        # The two heaviest are no proof, since they could be there by themselves. Nor are heaps.
        parts = np.full(len(points), _REST)
        if comb and comb.share < 1:
            parts[np.abs(((points - comb.origin) / comb.step + 0.5) % 1 - 0.5) < 0.02] = _REST - 1
        parts[np.argsort(-shares)[:2]] = range(min(len(points), 2))
        return _Rounded(points, shares, parts, step * float(domain.slope(values[len(values) // 2])))

    def _refuted(self, law: _Rounded) -> bool:
        """Whether only a few multiples are atoms, which stand on a law that is not rounded."""
        heavy, parts = np.argsort(-law.shares)[:12], np.where(law.parts < 2, _REST, law.parts)
        odds = np.add(*self.odds_of_atoms(law.values[heavy], law.shares[heavy])).diagonal()
        parts[heavy[odds > _CLOSE]] = np.flatnonzero(odds > _CLOSE)
        return self._tried(law._replace(parts=parts), lenient=True)[1] < -_CLOSE

    def _tried(self, law: _Rounded, lenient: bool = False) -> tuple[float, float, bool]:
        """The log-likelihood with this law, the log odds that its rest is there, and if all of it.

        Each other part may have any mass. Unless `lenient`, ties that remain count against it.
        """
        (values, shares, parts, gap), rest_of = law, law.shares[law.parts == _REST]
        if rest_of @ rest_of * self._clarity.sum() < _CONVINCING:
            return -math.inf, 0.0, False
        points = on_grid(self._domain, values)
        weights = 1 / (1 + 0.3 * self._likeliest * self._swell)

        def pattern(part: int) -> list[Floats]:
            atoms = points[parts == part], shares[parts == part]
            chances = (wave.chances_under(at, *atoms) for wave, at in self._groups)
            return [each - each.mean(axis=1, keepdims=True) for each in chances]

        def less(whole: list[Floats], part: list[Floats], amount: float = 1) -> list[Floats]:
            return [one - amount * other for one, other in zip(whole, part, strict=True)]

        def amount(whole: list[Floats], part: list[Floats]) -> float:
            size = self._products(part, part) @ weights
            return float(self._products(whole, part) @ weights / (size + 1e-9))

        left, *patterns = self._residuals, *map(pattern, np.unique(parts))
        while len(patterns) > 1:
            free = patterns.pop(0)
            left, *patterns = (less(each, free, amount(each, free)) for each in (left, *patterns))
        (rest,) = patterns
        before, after = self._fits_of(left), self._fits_of(less(left, rest))
        level = after.sum(axis=1).argmax()
        error = (self._products(rest, rest) @ (1 / (1 + _TIES[level] * self._swell)) + 1e-9) ** -0.5
        # Stripes wider than the gap would agree with any values near these.
        by_hash, odds = (
            float(after[:, kept].sum(axis=1).max() - before[:, kept].sum(axis=1).max())
            for kept in (self._hashed, self._widths < gap)
        )
        whole = by_hash > -1 and amount(left, rest) + 2 * error > tuning.WHOLE_SHARE
        # Among heavy atoms, some step may match by chance. A true one leaves few ties unexplained.
        fit = float(after[level].sum())
        return fit, odds - (not lenient) * min((fit - after[0].sum()) / 2, 10), bool(whole)


def _steps(spread: float, comb: Comb | None, last: float) -> dict[float, float]:
    """The steps to try for values with this spread, and their log prior odds."""
    if not 1e-290 < spread < 1e290:
        return {}
    suggested = filter(None, [last, *(comb.round_steps() if comb else ())])
    steps = dict.fromkeys(suggested, _ODD_STEP_ODDS) | {
        float(f"{lead}e{math.ceil(math.log10(spread)) - fall}"): odds
        for fall in range(1, 6)
        for lead, odds in _STEP_ODDS.items()
    }
    most = comb.step * (1.01 if comb.share == 1 else 0.6) if comb else math.inf
    return {
        step: _WHOLE_ODDS if step == 1 else odds for step, odds in steps.items() if step <= most
    }


def _pooled(waves: Sequence[Answers]) -> Iterator[tuple[Answers, Ints, Floats]]:
    """The finest questions and their counts. One that is asked again is not a new fingerprint."""
    pools: dict[tuple[bytes, int], tuple[Answers, Ints, Floats]] = {}
    for wave in waves:
        for chosen, counts in wave.groups(finest=True):
            key = chosen.tobytes(), counts.shape[1]
            pools[key] = wave, chosen, counts + (pools[key][2] if key in pools else 0)
    yield from pools.values()


def _guesses(domain: Interval, low: float, high: float) -> Floats:
    """The roundest values in a cell, roundest first; if it is narrow, all that players can hold."""
    reach = (high - low) / 2 + EDGE_UNIT
    first, last = domain.from_unit(np.clip([low - reach, high + reach], 0, 1))
    ends = [domain.low] * (low <= reach) + [domain.high] * (high + reach >= 1)
    fewest = 512 if high - low < 128 * EDGE_UNIT else 4
    power = math.floor(math.log10(max((last - first) / fewest, abs(last) * 1e-15, 1e-290)))
    steps = [float(f"1e{min(power + rise, 308)}") for rise in (4, 3, 2, 1, 0)]
    found = [multiples(np.arange(np.ceil(first / s), np.floor(last / s) + 1), s) for s in steps]
    values = np.concatenate([ends, *found])
    if not len(values):  # The cell is about as narrow as the gap between floats.
        return np.asarray(domain.from_unit([(low + high) / 2]))
    return values[np.sort(np.unique(on_grid(domain, values), return_index=True)[1])]
