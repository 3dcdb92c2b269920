"""The referee's fit: find where the law lies, describe it in many ways, and average them.

No one kind of description suits every law, and the likeliest of many is partly fitted to noise. So
the descriptions are averaged with weights that follow their evidence, but more evenly than Bayes'
rule would have them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from asyncsim._base.arrays import Floats
from asyncsim.domain import Interval
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.fit.atoms import Fingerprints
from asyncsim.protocols.density.likelihood.fit.evidence import Answers
from asyncsim.protocols.density.likelihood.fit.field import Field, Whitened, field
from asyncsim.protocols.density.likelihood.fit.grid import (
    PARTS,
    Grid,
    spread,
    subdivide,
    tamed,
    valid,
)
from asyncsim.protocols.density.likelihood.fit.log_field import LogField, log_fields
from asyncsim.protocols.density.likelihood.fit.refinement import missed_detail
from asyncsim.protocols.density.likelihood.fit.search import Parts, Search, Sum
from asyncsim.protocols.density.likelihood.fit.survey import survey, without_atoms

Description: TypeAlias = Sum | LogField
_DRAWS = 320
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Posterior:
    """What the answers say about the law."""

    waves: Sequence[Answers]
    grid: Grid
    masses: Floats
    """The mean's masses on the grid's cells and atoms."""
    draws: Floats
    """Rows of such masses, drawn from the posterior. They may be negative."""
    fine: Floats
    """The mean's masses on the cells cut into `PARTS` equal parts."""
    detail: Floats
    """Signed masses on equal cells, to add to `fine`; often empty."""
    hidden_ties: float
    """The chance that two samples are equal through atoms that were not found."""
    rough: Field
    """A rough field, in coordinates that say how well the answers measure it."""
    freedom: float
    """The effective number of fitted parameters."""
    roughness: float
    """That number over a rough field's: near 1 if the law has no shorter description."""
    leads: Sequence[tuple[Parts, float]]
    """The likeliest sums' shapes and strengths of field, from which the next fit searches too."""

    @property
    def heard(self) -> int:
        """The number of answers."""
        return sum(int(wave.counts.sum()) for wave in self.waves)


def fit(
    waves: Sequence[Answers], domain: Interval, start: Posterior | None, final: bool, dense: bool
) -> Posterior:
    """The posterior after `waves`. It is a function of the counts: the draws' seed is fixed.

    `start` is the posterior before the last wave. A fit that is not `final` is shorter. If the
    law is expected to be `dense`, atoms and rounding need more proof.
    """
    random = np.random.Generator(np.random.PCG64DXSM(len(waves)))
    # More answers resolve more cells; more bits do too, until answers are as good as samples.
    budget = sum(int(w.counts.sum()) * min(int(w.questions.colours.max()), 32) for w in waves)
    growth = float(np.interp(budget.bit_length(), *tuning.GROWTH))
    cells = round(tuning.CELLS * growth * (1 if final else tuning.EARLY_CELLS))
    grid, pilot, evidence = survey(waves, domain, start, cells, final, dense)
    cells = len(grid)
    seen, to_atoms = without_atoms(evidence, pilot, cells)
    effort, leads = tuning.EFFORT * growth**2, start.leads if start else ()
    found, rough, leads = _descriptions(seen, grid, pilot[:cells], effort, final, leads)

    weights = _weights(found, seen, tuning.TEMPERATURE)
    (used,) = weights.nonzero()
    # Questions are designed on whole cells, so before the end one description draws within them.
    drawn = used if final else weights.argsort()[-1:]
    fine = np.average([found[at].fine_masses(grid.edges) for at in drawn], 0, weights[drawn])
    if not final:
        mean = weights[used] @ np.array([found[at].masses for at in used])
        fine += spread(grid.edges, mean - found[drawn[0]].masses)
    freedom = float(weights[used] @ [found[at].freedom for at in used])
    counts = np.rint(_DRAWS * _weights(found, seen, tuning.DRAW_TEMPERATURE, wary=True)).astype(int)
    draws = np.vstack([found[at].draws(counts[at], random) for at in np.flatnonzero(counts)])
    noise = random.standard_normal((len(draws), len(grid.atoms)))
    draws = np.hstack((draws, np.column_stack((draws, noise, np.ones(len(draws)))) @ to_atoms))

    edges = subdivide(grid.edges)
    if not grid.step:  # A rounded value's own mass may make up for what its cell lacks.
        fine = tamed(grid.edges, valid(edges, fine))
    masses = fine.reshape(cells, PARTS).sum(axis=1)
    masses = np.append(masses, masses @ to_atoms[:cells] + to_atoms[-1])
    # The evidence holds the total near 1, but not exactly.
    draws -= np.outer(draws.sum(axis=1) - masses.sum(), masses / masses.sum())
    ties = Fingerprints(waves, grid, masses).ties()
    ruler = waves[0].questions.colours.max() > cells
    smooth = not (grid.step or grid.comb or len(grid.atoms)) and (ruler or evidence.lumpiness)
    detail = missed_detail(waves, edges, fine, random) if smooth else np.zeros(0)
    return Posterior(
        tuple(waves),
        grid,
        masses,
        draws,
        fine,
        detail,
        ties,
        rough,
        freedom,
        freedom / found[-len(tuning.LOG_FIELDS)].freedom,
        leads,
    )


def _descriptions(
    seen: Whitened,
    grid: Grid,
    pilot: Floats,
    effort: float,
    final: bool,
    leads: Sequence[tuple[Parts, float]],
) -> tuple[list[Description], Field, Sequence[tuple[Parts, float]]]:
    plain = list(log_fields(seen, grid, pilot, tuning.LOG_FIELDS))
    # Unlike the rough fit, these put next to nothing where no answer asks for it.
    positive = (one for one, kind in zip(plain, tuning.LOG_FIELDS, strict=True) if kind[2] > 1)
    pilot = max(positive, key=lambda one: one.evidence).masses.clip(0)
    smooth, rough = (field(seen, grid, pilot, *kind) for kind in tuning.FIELDS)
    search = Search(smooth, grid.edges)
    sums = [search.flat]
    for palette, restraint in tuning.PATHS if final else tuning.EARLY_PATHS:
        sums += search.path(palette, restraint, effort)
    sums += [search.resumed(*lead) for lead in leads]
    sums += search.around(
        _likeliest(sums, 1)[0], effort * (tuning.AROUND if final else tuning.EARLY_AROUND)
    )
    free = _likeliest(sums, tuning.PLAIN_SUMS if final else 1)
    sums += [plainer for one in free for plainer in search.plainer(one)]
    likeliest = _likeliest(sums, tuning.ROUGH_SUMS)
    # More answers may refute a plain form, so the best sum that is free to bend goes on too.
    best = free[:1] if free[0] is likeliest[0] else [free[0], likeliest[0]]
    leads = [(one.parts, one.strength) for one in best]
    sums += [replace(one, field=rough) for one in (search.flat, *likeliest)]
    return [*sums, *plain], rough, leads


def _likeliest(sums: Sequence[Sum], count: int) -> list[Sum]:
    return sorted(sums, key=lambda one: -one.evidence)[:count]


def _weights(
    found: Sequence[Description], seen: Whitened, temperature: float, wary: bool = False
) -> Floats:
    evidence = np.array([one.wary_evidence if wary else one.evidence for one in found])
    # The more there is to fit, the more of a difference in evidence is due to chance.
    temperature *= max(found[int(evidence.argmax())].freedom / 16, tuning.COLDEST) ** tuning.WARMING
    weights = np.exp((evidence - evidence.max()) / temperature)
    (near,) = (weights > _LEAST_WEIGHT).nonzero()
    # Several searches may find the same description, which does not make it likelier.
    fitted = np.array([found[at].masses for at in near.tolist()]) @ seen.transform
    alike = np.exp(-((fitted[:, None] - fitted) ** 2).sum(axis=2)).sum(axis=1)
    weights[near] /= alike**tuning.REPEAT_DISCOUNT
    weights[weights < _LEAST_WEIGHT * min(weights.sum(), 10 * weights.max())] = 0
    return np.asarray(weights / weights.sum())
