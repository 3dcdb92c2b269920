"""The fit's linear algebra and shapes, against direct formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from asyncsim.model import Channel
from asyncsim.protocols.density.likelihood import tuning
from asyncsim.protocols.density.likelihood.first_round import opening
from asyncsim.protocols.density.likelihood.fit import grid
from asyncsim.protocols.density.likelihood.fit.evidence import Answers, Evidence
from asyncsim.protocols.density.likelihood.fit.field import STRENGTHS, Whitened, field
from asyncsim.protocols.density.likelihood.fit.grid import tamed
from asyncsim.protocols.density.likelihood.fit.locate import positive_masses
from asyncsim.protocols.density.likelihood.fit.refinement import missed_detail
from asyncsim.protocols.density.likelihood.fit.search import Search
from asyncsim.protocols.density.likelihood.fit.shapes import Kind, cell_masses

EDGES = np.linspace(0, 1, 49)


@pytest.mark.parametrize(
    ("kind", "bends", "law"),
    [
        (Kind.BELL, (0, 0), stats.norm(0.4, 0.1)),
        (Kind.ONSET, (0, 0), stats.expon(0.4, 0.1)),
        (Kind.ONSET, (0, -1), stats.uniform(0.4, 0.1)),
        (Kind.ONSET, (np.log(3), 1), stats.fisk(3, 0.4, 0.1)),
        (Kind.ENDING, (np.log(2), 0), stats.weibull_max(2, 0.4, 0.1)),
        (Kind.CUSP, (np.log(2), 0), stats.laplace_asymmetric(0.5, 0.4, 0.1)),
    ],
)
def test_shapes_are_the_laws_that_they_name(kind, bends, law):
    parameters, sharp = np.array([[0.4, np.log(0.1), *bends]]), np.array([1e-9])
    masses = cell_masses(np.array([kind]), parameters, EDGES, blur=sharp)[0, 0]
    assert masses == pytest.approx(np.diff(law.cdf(EDGES)) / np.ptp(law.cdf(EDGES)), abs=1e-4)


@pytest.mark.parametrize("kind", Kind.ALL)
def test_the_shapes_derivatives_match_finite_differences(kind):
    point, kinds = np.array([0.31, np.log(0.2), 0.3, -0.2]), np.full(4, kind)
    above, below = (cell_masses(kinds, point + side * np.eye(4), EDGES) for side in (1e-6, -1e-6))
    exact = cell_masses(kinds[:1], point[None], EDGES)[0, 1:]
    assert exact == pytest.approx((above - below)[:, 0] / 2e-6, abs=1e-6)


def search(masses, clarity):
    random = np.random.default_rng(0)
    transform = np.tril(random.normal(size=(48, 48))) * clarity
    seen = Whitened(transform, masses @ transform + random.normal(size=48))
    return Search(field(seen, grid.Grid(EDGES), masses, 1.0, 0.1, 0.0), EDGES)


def test_a_sum_s_evidence_mean_and_draws_are_those_of_its_gaussian_model(monkeypatch):
    monkeypatch.setattr(tuning, "WARY_SLOPE", 0)
    masses = np.random.default_rng(1).dirichlet(np.full(48, 30))
    found = next(search(masses, 100).path([Kind.RAMP], 1e-9, 20))
    noise, centre = found.field, found.centres @ found.columns
    residual, fits, means, variances = noise.data - centre @ noise.transform, [], [], []
    for strength in STRENGTHS:
        prior = found.columns.T @ found.columns + strength * noise.root.T @ noise.root
        covariance = noise.transform.T @ prior @ noise.transform + np.eye(48)
        gain = prior @ noise.transform @ np.linalg.inv(covariance)
        fits.append(stats.multivariate_normal(cov=covariance).logpdf(residual))
        means.append(centre + gain @ residual)
        variances.append(np.diag(prior - gain @ noise.transform.T @ prior))
    priors = -tuning.STRENGTH_DECAY * np.log1p(STRENGTHS / tuning.USUAL_STRENGTH)
    assert np.ptp(found.odds - fits - priors) < 1e-5
    chances = np.exp(found.odds - found.evidence)
    assert found.masses == pytest.approx(chances @ means, abs=1e-8)
    variance = chances @ (np.array(variances) + (means - found.masses) ** 2)
    draws = found.draws(4000, np.random.default_rng(2))
    assert draws.var(axis=0) == pytest.approx(variance, rel=0.2)


def test_doubt_over_a_jump_s_place_reaches_the_cells_beside_it():
    masses = np.diff(EDGES / 2 + (EDGES - 0.51).clip(0) / 0.98)
    found = next(search(masses, 15).path([Kind.STEP], 1e-9, 20))
    calm = replace(found.field, root=0 * found.field.root, spectrum=0 * found.field.spectrum)
    spreads = replace(found, field=calm).draws(2000, np.random.default_rng(2)).std(axis=0)
    at = spreads.argmax()
    assert max(spreads[at - 1], spreads[at + 1]) > spreads[at] / 2
    assert spreads[at] > 2 * np.median(spreads)


def test_the_search_finds_two_bells():
    masses = np.diff(
        0.3 * stats.norm(0.25, 0.04).cdf(EDGES) + 0.7 * stats.norm(0.6, 0.1).cdf(EDGES)
    )
    path = search(masses, 1000).path([Kind.FLAT, Kind.BELL], 0.003, 100)
    found = max(path, key=lambda one: one.evidence).parts.parameters
    found = found[found[:, 0].argsort()]
    assert found[:, 0] == pytest.approx([0.25, 0.6], abs=0.002)
    assert np.exp(found[:, 1]) == pytest.approx([0.04, 0.1], rel=0.05)


def test_the_search_around_a_sum_exchanges_a_wrong_shape():
    searcher = search(np.diff(stats.laplace(0.4, 0.08).cdf(EDGES)), 3000)
    wrong = next(searcher.path([Kind.FLAT, Kind.BELL], 0.003, 100))
    found = max(searcher.around(wrong, 100), key=lambda one: one.evidence)
    assert found.parts.kinds.tolist() == [Kind.CUSP]


def test_the_rough_fit_maximises_its_objective():
    rows = np.vstack((np.random.default_rng(0).normal(size=(4, 6)) * 30, np.full(6, 1e3)))
    seen = rows @ [0.5, 0, 0, 0.2, 0.3, 0]

    def misfit(logs):
        return ((rows @ np.exp(logs) - seen) ** 2).sum() / 2 - tuning.CELL_COUNT * logs.sum()

    best = np.exp(optimize.minimize(misfit, np.full(6, -np.log(6))).x)
    assert positive_masses(Evidence(rows.T @ rows, seen @ rows)) == pytest.approx(best, rel=0.1)


@pytest.mark.parametrize("place", [0, 0.3, 1])
def test_the_grid_closes_in_on_an_atom_and_then_stops(place):
    edges = np.linspace(0, 1, 97)
    for _ in range(8):
        edges = grid.regrid(edges, np.histogram([place], edges)[0], 160)
        assert (edges[0], edges[-1]) == (0, 1)
        assert 0 < np.diff(edges).min() <= np.diff(edges).max() < 0.1
    assert np.diff(edges)[np.histogram([place], edges)[0].argmax()] < 4 * grid.NARROWEST


def test_noise_around_the_true_law_yields_no_detail():
    questions, edges = opening(10**6, 3, "l2", False), np.linspace(0, 1, 513)
    masses = np.diff(stats.beta(8, 8).cdf(edges))
    chances = questions.shares(np.arange(len(questions.colours)), edges) @ masses
    random = np.random.default_rng(0)
    for _ in range(10):
        answers = Answers(questions, random.multinomial(4000, chances).ravel(), Channel())
        assert not len(missed_detail([answers], edges, masses, random))


def test_a_spike_within_one_cell_is_lowered_but_a_jump_and_a_slope_are_kept():
    edges = np.linspace(0, 1, 6)
    jump, slope, spike = np.arange(40) >= 19.0, np.arange(40.0), np.where(np.arange(40) == 19, 9, 1)
    for fine in (jump * 1.0, slope):
        assert tamed(edges, fine) == pytest.approx(fine)
    lowered = tamed(edges, spike * 1.0)
    assert lowered.max() == pytest.approx(3.5)
    assert lowered.reshape(5, 8).sum(axis=1) == pytest.approx([8, 8, 16, 8, 8])
