"""The search for sums of shapes: add the one that helps most, adjust them all, and repeat.

Weights and the field enter linearly and are integrated out exactly. The shapes' own parameters are
fitted by Gauss-Newton steps and integrated out by Laplace's approximation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asyncsim._base.arrays import Array, Floats, Ints
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit import shapes
from asyncsim.protocols.density.likelihood.fit.field import STRENGTHS, Field
from asyncsim.protocols.density.likelihood.fit.grid import spread, subdivide
from asyncsim.protocols.density.likelihood.fit.shapes import Kind

_BRAKES = (0.5, 4, 30, 300, 5e3, 1e5, 1e7)
"""Levenberg and Marquardt's dampings, tried in turn until a step stays in the trust region."""


@dataclass(frozen=True)
class Parts:
    """Some shapes: a row for each, with its parameters' prior means and deviations."""

    kinds: Ints
    parameters: Floats
    means: Floats
    spreads: Floats

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, rows: Array | slice) -> "Parts":
        return Parts(*(table[rows] for table in vars(self).values()))

    def __add__(self, other: "Parts") -> "Parts":
        return Parts(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True)
class Sum:
    """A sum of shapes, made linear around its best parameters, plus a field.

    Its coefficients are the weights and then the changes in the parameters, in prior deviations.
    """

    parts: Parts
    columns: Floats
    """The cell masses that each coefficient adds."""
    centres: Floats
    """The coefficients' prior means."""
    field: Field
    edges: Floats

    @cached_property
    def _seen(self) -> Floats:
        seen = self.columns @ self.field.transform
        return np.vstack((seen, self.field.data - self.centres @ seen))

    @cached_property
    def _roots(self) -> Floats:
        """For each strength, the Cholesky factor of the precision, bordered by the data."""
        grams = (self._seen * self.field.precisions[:, None]) @ self._seen.T
        diagonals = np.einsum("sii->si", grams)
        # The relative ridge keeps the matrix positive definite however precise the data are.
        diagonals += 1 + 1e-12 * diagonals
        return np.linalg.cholesky(grams).astype(float)

    @cached_property
    def odds(self) -> Floats:
        """For each strength, the log posterior of this sum, up to a constant."""
        pivots = np.einsum("sii->si", self._roots)
        prior = np.take(tuning.KIND_ODDS, self.parts.kinds).sum()
        prior -= tuning.VARIETY_COST * len(set(self.parts.kinds.tolist()) - {Kind.FLAT})
        fit = -np.log(pivots[:, :-1]).sum(axis=1) - (pivots[:, -1] ** 2 - 1) / 2
        return np.asarray(prior + fit + self.field.odds)

    @cached_property
    def evidence(self) -> float:
        """The log posterior, up to a constant."""
        return float(np.logaddexp.reduce(self.odds))

    @property
    def strength(self) -> float:
        """The field's likeliest strength."""
        return float(STRENGTHS[self.odds.argmax()])

    @cached_property
    def _wary_odds(self) -> Floats:
        """The odds for intervals, which allow for a field unless the answers rule it out."""
        return self.odds + self.field.wariness + tuning.WARY_SLOPE * np.log(STRENGTHS / 1e-3)

    @property
    def wary_evidence(self) -> float:
        """`evidence`, for intervals."""
        return float(np.logaddexp.reduce(self._wary_odds))

    @cached_property
    def _inverses(self) -> Floats:
        return np.linalg.inv(self._roots[:, :-1, :-1]).astype(float)

    @cached_property
    def _coefficients(self) -> Floats:
        """For each strength, the posterior mean less the prior's."""
        return np.asarray((self._roots[:, -1:, :-1] @ self._inverses)[:, 0])

    @cached_property
    def masses(self) -> Floats:
        """The posterior mean."""
        chances = np.exp(self.odds - self.evidence)
        residuals = self._seen[-1] - self._coefficients @ self._seen[:-1]
        rest = self.field.masses((chances * STRENGTHS) @ (residuals * self.field.precisions))
        return np.asarray((self.centres + chances @ self._coefficients) @ self.columns + rest)

    @cached_property
    def freedom(self) -> float:
        """The effective number of fitted parameters, at the likeliest strength."""
        level = self.odds.argmax()
        left = self.field.precisions[level]
        leverages = ((self._inverses[level] @ self._seen[:-1]) ** 2).sum(axis=0)
        return float((1 - left + leverages * left * left).sum())

    def draws(self, count: int, random: np.random.Generator) -> Floats:
        """Cell masses drawn from the posterior; the field's by Matheron's rule."""
        field, chances = self.field, np.exp(self._wary_odds - self.wary_evidence).cumsum()
        levels = chances.searchsorted((np.arange(count) + 0.5) / count * chances[-1])
        luck = random.standard_normal((count, 1, len(self.centres))) @ self._inverses[levels]
        drawn, strengths = self._coefficients[levels] + luck[:, 0], STRENGTHS[levels, None]
        white, noise = random.standard_normal((2, count, len(field.data)))
        free = np.sqrt(strengths) * white @ field.root
        residuals = self._seen[-1] - drawn @ self._seen[:-1] - free @ field.transform - noise
        rest = field.masses(strengths * field.precisions[levels] * residuals)
        drawn += self.centres
        masses: Floats = drawn @ self.columns + free + rest
        # To first order a jump that moves changes one cell, but really it changes all it passes.
        parts, edges = self.parts, self.edges
        owners = np.append(np.full(len(parts), -1), parts.spreads.nonzero()[0])
        for at in np.flatnonzero(parts.kinds == Kind.STEP):
            (slot,) = (owners == at).nonzero()
            shifts = drawn[:, slot] * parts.spreads[at, 0]
            places = parts.parameters[at, 0] + np.append(0, shifts)
            passed = np.diff((edges - places[:, None]).clip(0))
            height = -self.columns[slot].sum() / parts.spreads[at, 0]
            masses += height * (passed[1:] - passed[0]) - drawn[:, slot] @ self.columns[slot]
        return masses

    def fine_masses(self, edges: Floats) -> Floats:
        """The posterior mean on the subdivided cells, where the shapes are known exactly."""
        parts, level, count = self.parts, self.odds.argmax(), len(self.parts)
        weights = self._coefficients[level, :count] * np.take(tuning.WEIGHT_SPREAD, parts.kinds)
        moves, doubts = np.zeros((2, count, 4))
        moves[parts.spreads > 0] = (self.centres + self._coefficients[level])[count:]
        doubts[parts.spreads > 0] = np.linalg.norm(self._inverses[level], axis=0)[count:]
        # Within its cell, a jump goes where the linear fit puts it, blurred by the doubt of that.
        parameters, blur = parts.parameters.copy(), 3 * (doubts * parts.spreads)[:, 0] + 1e-15
        reach = np.diff(edges)[edges[1:-1].searchsorted(parameters[:, 0])]
        # A jump or a kink may move further: kept in its cell, its move would pile up mass there.
        free, moves = np.isin(parts.kinds, (Kind.STEP, Kind.KINK)), (moves * parts.spreads)[:, 0]
        parameters[:, 0] += np.where(free, moves, moves.clip(-reach, reach))
        # An onset's place may be vague because it is gentle or lies outside the range.
        np.minimum(blur, reach, out=blur, where=parts.kinds != Kind.STEP)
        coarse = shapes.cell_masses(parts.kinds, parameters, edges, 1)[:, 0]
        linear = shapes.cell_masses(parts.kinds[free], parts.parameters[free], edges, 2)
        coarse[free] = linear[:, 0] + moves[free, None] * linear[:, 1]
        fine = shapes.cell_masses(parts.kinds, parameters, subdivide(edges), 1, blur)[:, 0]
        shaped, counted = weights @ fine, weights @ coarse
        # A blur should move a little mass next door. Where large weights cancel it can move far
        # more, which no answer supports, and each cell then keeps the mass that it was fitted.
        totals = shaped.reshape(len(counted), -1).sum(axis=1)
        if np.abs((totals - counted).cumsum()).max() > self.masses.max() / 4:
            counted = totals
        return np.asarray(shaped + spread(edges, self.masses - counted))


class Search:
    """Searches on one grid, with one field."""

    def __init__(self, field: Field, edges: Floats) -> None:
        self._field, self._edges = field, edges
        kinds, parameters = shapes.starting_points(edges)
        self._offers = Parts(kinds, parameters, *shapes.priors(kinds, parameters, edges))
        self._offered = self._columns(self._offers, 1)[:, 0] @ field.transform
        self._effort, self._record = 0.0, -np.inf
        self._steps: dict[tuple[float | bytes, ...], Sum] = {}
        self.flat = self._adjusted(self._offers[:1], np.ones(len(field.data)))
        """The sum with no shape but a constant."""

    def _columns(self, parts: Parts, depth: int = 5) -> Floats:
        masses = shapes.cell_masses(parts.kinds, parts.parameters, self._edges, depth)
        masses *= np.take(tuning.WEIGHT_SPREAD, parts.kinds)[:, None, None]
        return masses

    def path(self, palette: Sequence[int], restraint: float, effort: float) -> Iterator[Sum]:
        """Ever longer sums of these kinds, while they stay plausible and the effort lasts.

        The field is held to `restraint` times its best strength, or it would explain the large
        features before any shape is found.
        """
        allowed = np.isin(self._offers.kinds, palette)
        offers, offered = self._offers[allowed], self._offered[allowed]
        self._effort, best, idle = effort, -np.inf, 0
        found = self.flat
        parts = found.parts[: int(Kind.FLAT not in palette)]
        while self._effort > 0:
            strength = restraint * found.strength
            damping = (1 + strength * self._field.spectrum) ** -0.5
            present = found.columns[: len(parts)] @ self._field.transform
            gains = _gains(offered * damping, present * damping, self._field.data * damping)[0]
            gains = np.where(offers.kinds < Kind.STEP, gains, np.abs(gains))
            gains[(offers.kinds == Kind.FLAT) & (Kind.FLAT in parts.kinds)] = -np.inf
            pick = int(gains.argmax())
            if gains[pick] < 1:
                return
            longer = parts + offers[pick : pick + 1]
            step = strength, longer.kinds.tobytes(), longer.parameters.tobytes()
            new = step not in self._steps  # Paths often begin alike.
            if new:
                self._steps[step] = self._adjusted(longer, damping)
            before, found = found, self._steps[step]
            if len(found.parts) <= len(parts) and found.evidence < before.evidence + 0.5:
                return
            if new:
                yield found
            parts, level = found.parts, STRENGTHS.searchsorted(strength)
            held = np.logaddexp.reduce(found.odds[: level + 1])
            if held < np.logaddexp.reduce(before.odds[: level + 1]) and found.evidence < best:
                return
            # Shapes of the wrong kind can go on for ever doing what the field does as well.
            idle = 0 if found.evidence > best + tuning.PROGRESS else idle + 1
            best = max(best, found.evidence)
            self._record = max(self._record, best)
            if idle >= tuning.PATIENCE and found.evidence < self._record - tuning.BEHIND:
                return

    def around(self, best: Sum, effort: float) -> Iterator[Sum]:
        """The neighbours of a sum, moving on to any that is likelier, while the effort lasts.

        A path never undoes a choice, so it may patch a wrong shape with others.
        """
        self._effort = effort
        while True:
            strength = tuning.NEIGHBOUR_RESTRAINT * best.strength
            damping = (1 + strength * self._field.spectrum) ** -0.5
            for parts in self._neighbours(best, damping):
                if self._effort <= 0:
                    return
                yield (found := self._adjusted(parts, damping))
                if found.evidence > best.evidence + 0.5:
                    best = found
                    break
            else:
                return

    def _neighbours(self, found: Sum, damping: Floats) -> list[Parts]:
        """The sum with one shape added, dropped or exchanged, the most promising first."""
        parts, kinds, data = found.parts, self._offers.kinds, self._field.data * damping
        offered, seen = self._offered * damping, found.columns @ self._field.transform * damping
        owners = np.append(np.arange(len(parts)), parts.spreads.nonzero()[0])
        costs = tuning.PARAMETER_COST * (1 + (self._offers.spreads > 0).sum(axis=1))
        moves = []
        for out in range(-1, len(parts)):
            rest, present = parts[np.arange(len(parts)) != out], seen[owners != out]
            gains, explained = _gains(offered, present, data)
            promise = explained / 2 - tuning.PARAMETER_COST * len(present)
            if out >= 0 and len(rest):
                moves.append((promise + tuning.DROP_BONUS, rest))
            gains = np.where(kinds < Kind.STEP, gains.clip(0), gains) ** 2 / 2 - costs
            for kind in set(Kind.ALL) - {*parts.kinds[out : out + 1], Kind.FLAT}:
                pick = int(np.where(kinds == kind, gains, -np.inf).argmax())
                moves.append((promise + gains[pick], rest + self._offers[pick : pick + 1]))
        moves.sort(key=lambda move: -move[0])
        return [move[1] for move in moves[: tuning.NEIGHBOURS]]

    def plainer(self, found: Sum) -> Iterator[Sum]:
        """The sum with normal laws for its bells, and with jumps for its onsets and steep ramps."""
        parts = found.parts
        cells = np.diff(self._edges)[self._edges[1:-1].searchsorted(parts.parameters[:, 0])]
        steep = np.exp(parts.parameters[:, 1]) < tuning.SHARP_CELLS * cells
        steep &= parts.kinds == Kind.RAMP
        onsets = np.isin(parts.kinds, (Kind.ONSET, Kind.ENDING))
        for kinds, held in (
            (parts.kinds, np.outer(parts.kinds == Kind.BELL, [False, False, True, True])),
            (parts.kinds, np.outer(onsets, [False, False, True, False])),
            (np.where(steep, Kind.STEP, parts.kinds), np.outer(steep, [False, True, False, False])),
        ):
            if parts.spreads[held].any():
                plain = Parts(kinds, parts.parameters * ~held, parts.means, parts.spreads * ~held)
                yield self.resumed(plain, found.strength)

    def resumed(self, parts: Parts, strength: float) -> Sum:
        """The best sum near `parts`, beside a field of this strength."""
        return self._adjusted(parts, (1 + strength * self._field.spectrum) ** -0.5)

    def _adjusted(self, parts: Parts, damping: Floats) -> Sum:
        """The best sum near `parts`, less any shape that it turns out not to need."""
        transform, data = self._field.transform * damping, self._field.data * damping
        while True:
            found, weights, clarity = self._climb(parts, transform, data)
            worth = np.where(parts.kinds < Kind.STEP, weights, np.abs(weights)) * clarity
            if len(parts) == 1 or worth.min() > 1:
                return found
            parts = found.parts[np.arange(len(parts)) != worth.argmin()]

    def _climb(self, parts: Parts, transform: Floats, data: Floats) -> tuple[Sum, Floats, Floats]:
        """Gauss-Newton steps within a trust region. The weights are solved for at every step."""
        from scipy.linalg.lapack import dposv

        count, used = len(parts), parts.spreads > 0
        owners, slots = used.nonzero()
        means, spreads = parts.means[used], parts.spreads[used]
        least, radius, taken, parameters = np.inf, 1.0, 1.0, parts.parameters
        for _ in range(tuning.MOST_STEPS):
            self._effort -= 0.8 + count / 12
            tried = Parts(parts.kinds, parameters, parts.means, parts.spreads)
            masses = self._columns(tried)
            trial = np.concatenate((masses[:, 0], masses[owners, slots + 1]))
            seen = trial @ transform
            gram = seen[:count] @ seen[:count].T
            gram.flat[:: count + 1] += 1 + 1e-12 * gram.diagonal()
            solved = dposv(gram, seen[:count] @ data)[1]
            residual, away = data - solved @ seen[:count], (parameters[used] - means) / spreads
            misfit = residual @ residual + solved @ solved + away @ away
            if misfit < least:
                gained, least, weights, centres = least - misfit, misfit, solved, -away
                parts, clarity = tried, np.sqrt(gram.diagonal())
                scales = np.append(np.ones(count), weights[owners] * spreads)[:, None]
                columns = trial * scales
                seen *= scales
                precision, pull = seen @ seen.T, seen @ residual - np.append(weights, away)
                precision.flat[:: len(pull) + 1] += 1 + 1e-12 * precision.diagonal()
                # A shape stays nearly linear in its place for about its own width.
                widths = np.exp(parameters[:, 1])
                reach = np.where(parts.kinds < Kind.STEP, widths, parts.spreads[:, 0] / 12)
                reach = np.where(slots == 0, reach[owners], 0.6) / spreads
                if gained < 0.2:
                    break
                radius = min(2 * radius, 1)
            else:
                radius = taken / 3
            brake = np.append(np.zeros(count), reach**-2.0)
            for force in _BRAKES:
                step = dposv(precision + np.diag(force * brake), pull)[1]
                taken = np.abs(step[count:] / reach).max(initial=0)
                if taken <= radius:
                    break
            if step @ pull < 0.4 + 0.01 * (least - len(data)):
                break
            parameters = parts.parameters.copy()
            moved = step[count:] * min(1, radius / (taken + 1e-300)) - centres
            parameters[used] = means + spreads * moved.clip(-4, 4)
        found = Sum(parts, columns, np.append(np.zeros(count), centres), self._field, self._edges)
        return found, weights, clarity


def _gains(offered: Floats, present: Floats, data: Floats) -> tuple[Floats, float]:
    """Each offer's signed standard score beside the present columns, and what those explain."""
    if len(present):
        gram = present @ present.T
        gram.flat[:: len(gram) + 1] += 1 + 1e-12 * gram.diagonal()
        present = np.linalg.solve(np.linalg.cholesky(gram), present)
    shared = offered @ present.T
    left = np.einsum("ij,ij->i", offered, offered) - np.einsum("ij,ij->i", shared, shared)
    known = present @ data
    return (offered @ data - shared @ known) / np.sqrt(1 + left.clip(0)), float(known @ known)
