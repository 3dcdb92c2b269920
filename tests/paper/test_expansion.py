import numpy as np
import pytest

from asyncsim.wavelets import Expansion, coefficients_of, index_set, wavelet
from asyncsim.wavelets.edges import fit_interval, fit_thresholded
from asyncsim.wavelets.expansion import cell_masses, coarsen

NAMES = ["haar", "db2", "db4", "sym4", "coif2"]
CELLS = 2**14
CENTRES = (np.arange(CELLS) + 0.5) / CELLS


def heights(basis, alpha):
    level = (len(alpha) + 1 - basis.support).bit_length() - 1
    return cell_masses(basis, alpha, 14 - level) * CELLS


def pyramid(basis, masses, coarse, fine):
    alpha, betas = coefficients_of(basis, masses, fine + 1), ()
    for _ in range(coarse, fine + 1):
        alpha, beta = coarsen(basis, alpha)
        betas = (beta, *betas)
    return Expansion(basis, coarse, alpha, betas)


@pytest.mark.parametrize(("name", "count"), [("haar", 1), ("db2", 3), ("db3", 5), ("coif1", 5)])
def test_index_sets_hold_exactly_the_translates_that_are_not_zero_on_the_bin(name, count):
    basis, inside = wavelet(name), 5 + np.arange(64) / 64
    for function in (basis.phi, basis.psi):
        alive = [k for k in range(-20, 20) if np.abs(function(inside - k)).max() > 1e-12]
        assert alive == list(index_set(basis, 5))
        assert len(alive) == count


@pytest.mark.parametrize("name", NAMES)
def test_coefficients_are_the_integrals_that_define_them(name):
    basis, masses = wavelet(name), np.array([0.1, 0, 0.2, 0.05, 0.3, 0.05, 0.1, 0.2])
    series = pyramid(basis, masses, 1, 2)
    x = (np.arange(2048) + 0.5) / 2048
    weights = np.repeat(masses, 256) / 256
    parts = [(basis.phi, 1, series.alpha), *[(basis.psi, j, series.betas[j - 1]) for j in (1, 2)]]
    for function, level, found in parts:
        ks = range(series.first_translate, 2**level)
        expected = [2 ** (level / 2) * function(2**level * x - k) @ weights for k in ks]
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_a_series_is_the_sum_of_its_terms_and_equals_its_finest_form(name):
    basis, rng = wavelet(name), np.random.default_rng(1)
    alpha, beta = rng.normal(size=(2, 3 + basis.support))
    series, x = Expansion(basis, 2, alpha, (beta,)), np.array([-0.3, 0, 0.123, 0.77, 1.2, 99])
    shifted = 4 * x[:, None] - np.arange(1 - basis.support, 4)
    expected = 2 * (basis.phi(shifted) @ alpha + basis.psi(shifted) @ beta)
    np.testing.assert_allclose(series(x), expected, atol=1e-6)
    np.testing.assert_allclose(Expansion(basis, 3, series.finest())(x[1:4]), expected[1:4], 1e-6)


def test_the_last_bin_is_closed():
    assert Expansion(wavelet("haar"), 2, np.array([0, 0, 0, 2.0]))(1.0) == 4


@pytest.mark.parametrize("name", [*NAMES[1:], "db10", "sym20"])
@pytest.mark.parametrize("level", [0, 1, 3, 6])
def test_the_fit_recovers_a_line_that_the_plain_series_misses_at_the_ends(name, level):
    basis, line = wavelet(name), 0.5 + CENTRES
    alpha = coefficients_of(basis, line / CELLS, level)
    assert np.abs(heights(basis, alpha) - line).max() > 0.2
    np.testing.assert_allclose(heights(basis, fit_interval(basis, alpha)), line, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("cell", [0, CELLS - 1])
def test_the_fit_keeps_the_mass_of_an_atom_on_an_edge(name, cell):
    basis = wavelet(name)
    alpha = coefficients_of(basis, np.eye(1, CELLS, cell)[0], 5)
    assert heights(basis, fit_interval(basis, alpha)).mean() == pytest.approx(1)


@pytest.mark.parametrize("name", NAMES[1:])
@pytest.mark.parametrize("threshold", [0, 0.03, 10])
def test_thresholding_does_not_undo_the_fit(name, threshold):
    basis, line = wavelet(name), 0.5 + CENTRES
    fit = fit_thresholded(pyramid(basis, line / CELLS, 1, 6), [threshold] * 6)
    np.testing.assert_allclose(heights(basis, fit), line, atol=1e-3)
