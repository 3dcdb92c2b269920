import numpy as np
import pytest
import pywt

from asyncsim.errors import InputError
from asyncsim.wavelets import wavelet

NAMES = ["haar", "db2", "db3", "db4", "db10", "sym4", "sym8", "coif1", "coif3"]
ROOT3 = np.sqrt(3)


def test_db2_has_its_closed_form_values():
    db2 = wavelet("db2")
    expected = [0, (2 + ROOT3) / 4, (1 + ROOT3) / 2, 0, (1 - ROOT3) / 2, (2 - ROOT3) / 4, 0]
    np.testing.assert_allclose(db2.values("phi", 1), expected, atol=1e-14)
    np.testing.assert_allclose(db2.phi(np.arange(7) / 2), expected, atol=1e-14)
    assert db2.psi(1.5) == pytest.approx(ROOT3, abs=1e-14)


def test_haar_is_exact_and_right_continuous():
    haar, x = wavelet("haar"), [-0.1, 0, 0.49, 0.5, 0.99, 1]
    assert haar.phi(x).tolist() == [0, 1, 1, 1, 1, 0]
    assert haar.psi(x).tolist() == [0, 1, 1, -1, -1, 0]
    assert haar.averages("psi", 0).tolist() == [0]


@pytest.mark.parametrize("name", NAMES)
def test_the_refinement_equation_holds_at_arbitrary_points(name):
    basis = wavelet(name)
    x = np.random.default_rng(0).integers(0, basis.support << 40, 20) / 2**40
    finer = np.sqrt(2) * basis.phi(2 * x[:, None] - np.arange(basis.support + 1))
    np.testing.assert_allclose(basis.phi(x), finer @ basis.low, atol=1e-10)
    np.testing.assert_allclose(basis.psi(x), finer @ basis.high, atol=1e-10)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("depth", [0, 3])
def test_grids_agree_with_points_and_averages_with_finer_ones(name, depth):
    basis = wavelet(name)
    grid = np.arange((basis.support << depth) + 1) / 2**depth
    for kind in ("phi", "psi"):
        np.testing.assert_allclose(
            basis.values(kind, depth), getattr(basis, kind)(grid), atol=1e-10
        )
        fine = basis.values(kind, depth + 12)[:-1].reshape(-1, 2**12).mean(axis=1)
        np.testing.assert_allclose(basis.averages(kind, depth), fine, atol=5e-4)


@pytest.mark.parametrize("name", NAMES)
def test_translates_are_orthonormal(name):
    basis, cells = wavelet(name), 2**12
    phi, psi = (basis.averages(kind, 12).reshape(-1, cells) for kind in ("phi", "psi"))
    for left, right, same in [(phi, phi, 1), (psi, psi, 1), (phi, psi, 0)]:
        gram = left @ right.T / cells
        products = [np.trace(gram, shift) for shift in range(basis.support)]
        np.testing.assert_allclose(products, same * np.eye(basis.support)[0], atol=1e-4)


@pytest.mark.parametrize("name", [n for f in ("db", "sym", "coif") for n in pywt.wavelist(f)][1:])
def test_translates_reproduce_a_line_which_a_shifted_grid_would_not(name):
    basis = wavelet(name)
    shifts = np.arange(basis.support)
    centre = basis.low @ np.arange(basis.support + 1) / np.sqrt(2)
    rows = basis.values("phi", 2)[:-1].reshape(-1, 4)
    np.testing.assert_allclose((centre - shifts) @ rows, np.arange(4) / 4, atol=1e-8)


@pytest.mark.parametrize("name", ["dmey", "bior2.2", "db39", "morl", "", 2])
def test_other_wavelets_are_refused(name):
    with pytest.raises(InputError, match="wavelet must be"):
        wavelet(name)
