import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asyncsim.errors import InputError
from asyncsim.estimates import Estimate
from asyncsim.lower_bounds import Ball, besov_norm, coefficients, radius_of, random_density
from asyncsim.sources import Empirical, Gaussian, Tabulated, density
from asyncsim.wavelets import wavelet

INDICES = [1, 2, 3.5, math.inf]


@pytest.mark.parametrize("p", INDICES)
@pytest.mark.parametrize("q", INDICES)
def test_norm_of_a_straight_line_in_closed_form(p, q):
    # f(x) = 2x has the Haar coefficients -2^(-3j/2) / 2, so level j weighs 2^(j(s - 1)) / 2.
    line = Tabulated(np.arange(1024) + 0.5)
    expected = 1 + np.linalg.norm(2.0 ** (-0.3 * np.arange(10)) / 2, q)
    assert besov_norm(line, p, q, s=0.7, wavelet="haar") == pytest.approx(expected)


@pytest.mark.parametrize("periodic", [True, False])
def test_coefficients_are_the_integrals(periodic):
    source, basis = density("claw"), wavelet("db3")
    x = (np.arange(2**13) + 0.5) / 2**13
    on_line = [2 * np.mean(source.pdf(x) * basis.psi(4 * x - k)) for k in range(-4, 4)]
    expected = np.reshape(on_line, (2, 4)).sum(axis=0) if periodic else on_line
    found = coefficients(source, "db3", periodic=periodic).details[2]
    assert found == pytest.approx(expected, abs=1e-5)


def test_periodic_coefficients_keep_the_energy():
    source = density("bimodal")
    series = coefficients(source, "db4", levels=14)
    energy = sum(np.sum(level**2) for level in (series.father, *series.details))
    assert energy == pytest.approx(np.sum(source.masses**2) * len(source.masses))


def test_the_uniform_density_has_jumps_only_on_the_line():
    uniform = Tabulated(np.ones(1000))
    assert besov_norm(uniform, s=7, wavelet="sym8") == pytest.approx(1)
    norms = coefficients(uniform, periodic=False).level_norms(p=2, s=1.5)
    assert norms[-1] / norms[-2] == pytest.approx(2)


def test_atoms_on_edges_belong_to_the_cell_on_the_right():
    series = coefficients(Empirical([0, 5, 5, 10], range=(0, 10)), "haar", levels=2)
    assert series.details[0] == pytest.approx([-0.5])
    assert series.details[1] == pytest.approx([2**0.5 / 4, 2**0.5 / 4])


def test_an_estimate_with_unequal_cells_has_coefficients():
    series = coefficients(Estimate([1, 1], edges=[0, 0.25, 1]), "haar", levels=1)
    assert series.details[0] == pytest.approx([1 / 3])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.floats(1.1, 2),
    st.sampled_from(INDICES),
    st.sampled_from(INDICES),
    st.sampled_from(["haar", "db3", "sym5"]),
    st.floats(0, 1),
    st.integers(0, 99),
)
def test_random_densities_have_the_radius_asked_for(s, p, q, name, spikiness, seed):
    ball = Ball(s, p=p, q=q, radius=0.6, wavelet=name)
    source = random_density(ball, seed, spikiness, levels=7)
    assert radius_of(source, ball) == pytest.approx(0.6)
    assert radius_of(Tabulated(source.masses), ball, levels=7) == pytest.approx(0.6, rel=0.02)


def test_spikiness_sets_how_many_coefficients_a_level_uses():
    sources = [random_density(Ball(1.5), 1, spikiness) for spikiness in (0, 0.5, 1)]
    assert [np.count_nonzero(source.series.details[8]) for source in sources] == [256, 16, 1]


def test_random_densities_follow_their_seed():
    first, again, other = (random_density(Ball(1), seed).fingerprint() for seed in (1, 1.0, 2))
    assert first == again != other


def test_a_random_density_on_the_line_stays_in_the_ball():
    ball = Ball(1.5, q=2, radius=9, baseline="smooth")
    source = random_density(ball, levels=8)
    assert 9 - 3 < radius_of(Tabulated(source.masses), ball, levels=8) <= 9


def test_clear_errors():
    with pytest.raises(InputError, match="radius 1000 is too large"):
        random_density(Ball(0.5, radius=1000))
    with pytest.raises(InputError, match="on an interval"):
        coefficients(Gaussian(0))
    with pytest.raises(InputError, match="levels must be at most"):
        coefficients(density("claw"), levels=40)
