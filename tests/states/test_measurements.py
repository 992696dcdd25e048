from types import SimpleNamespace

import numpy as np
import pytest

import eprsteer

SINGLET = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2


@pytest.mark.parametrize("function", [eprsteer.visibility, eprsteer.assemblage])
@pytest.mark.parametrize("vector", [[0, 0.6, 0], [0, 0.99, 0], [0.5, 0.5, 0.5], 0.999 * np.ones(3) / 3**0.5])
def test_a_short_direction_is_refused_as_unsharp(function, vector):
    with pytest.raises(eprsteer.InputError, match=r"directions\[1\] has length 0\..*unsharp.*effects"):
        function(SINGLET, [[1, 0, 0], vector])


@pytest.mark.parametrize("decimals", [1, 2, 3, 6])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounded_unit_vectors_are_normalized(decimals, dtype):
    vectors = np.random.default_rng(decimals).normal(size=(100, 3))
    rounded = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).round(decimals)
    expected = eprsteer.assemblage(SINGLET, rounded / np.linalg.norm(rounded, axis=1, keepdims=True))
    np.testing.assert_allclose(eprsteer.assemblage(SINGLET, rounded.astype(dtype)), expected, atol=1e-7)


def test_a_qutip_bra_is_conjugated():
    ket = np.array([[0.6], [0], [0], [0.8j]])
    bra = SimpleNamespace(isbra=True, full=lambda: ket.conj().T)
    np.testing.assert_array_equal(eprsteer.assemblage(bra, np.eye(3)), eprsteer.assemblage(ket, np.eye(3)))


def test_an_assemblage_in_matlab_axis_order_is_refused_with_the_remedy():
    sigma = eprsteer.assemblage(SINGLET, np.eye(3))[0]
    matlab_sigma = sigma.transpose(2, 3, 1, 0)
    np.testing.assert_array_equal(matlab_sigma.transpose(3, 2, 0, 1), sigma)
    with pytest.raises(eprsteer.InputError, match=r"MATLAB.*transpose\(3, 2, 0, 1\)"):
        eprsteer.quantify(matlab_sigma)
