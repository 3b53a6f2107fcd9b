"""Schur complements, and entries of the inverse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import assert_solves, general, laplacian, places, random

import cudirect


def complement(a, kept):
    a, rest = a.toarray(), np.setdiff1d(np.arange(a.shape[0]), kept)
    coupling = np.linalg.solve(a[np.ix_(rest, rest)], a[np.ix_(rest, kept)])
    return a[np.ix_(kept, kept)] - a[np.ix_(kept, rest)] @ coupling


@places()
@pytest.mark.parametrize("a", [laplacian(7), general(7, np.complex128)])
@pytest.mark.parametrize("shape", [(49,), (49, 2)])
def test_the_complement_solves_the_whole(place, a, shape):
    kept, b = np.array([40, 3, 17, 48]), random(shape, a.dtype)
    schur = cudirect.schur(place.matrix(a), place.array(kept), device=place.device)
    matrix = schur.matrix
    assert_allclose(place.host(matrix), complement(a, kept), atol=1e-14)
    inner = np.linalg.solve(place.host(matrix), place.host(schur.condense(place.array(b))))
    assert_solves(a, place.host(schur.expand(inner, place.array(b))), b)
    schur.refactor(place.matrix(2 * a))
    assert_allclose(place.host(schur.matrix), 2 * place.host(matrix), atol=1e-14)


@places("numpy")
def test_indices_are_taken_as_numpy_takes_them(place):
    a = general(3)
    for indices, kept in ([], []), (slice(None), range(9)), ([-1, 0], [8, 0]), (np.arange(9) % 4 == 0, [0, 4, 8]):
        schur = cudirect.schur(a, indices, device=place.device)
        assert schur.indices.tolist() == list(kept)
        assert_allclose(schur.matrix, complement(a, schur.indices), atol=1e-14)
    for indices, cause in ([1, -8], "1 is listed twice"), ([9], "out of bounds"), ([0.5], "integer"), ([[0]], "list"):
        with pytest.raises(ValueError, match=cause):
            cudirect.schur(a, indices, device=place.device)
    with pytest.raises(MemoryError, match="dense complement"):
        cudirect.schur(a, [0, 1], device=place.device, memory_budget=31)
    with pytest.raises(ValueError, match="row of the array"):
        schur.expand(np.ones((3, 2)), np.ones(9))
    with pytest.raises(np.linalg.LinAlgError, match="unknowns to be eliminated"):
        schur.refactor(0 * a)
    assert np.isnan(schur.matrix).all()


@places()
@pytest.mark.parametrize("a", [laplacian(7), general(7, np.float32), general(7, np.complex128)])
def test_entries_of_the_inverse(place, a):
    factors, inverse = cudirect.factor(place.matrix(a), device=place.device), np.linalg.inv(a.toarray())
    tolerance = 50 * np.finfo(a.dtype).eps
    assert_allclose(place.host(factors.inverse_diagonal()), inverse.diagonal(), atol=tolerance)
    assert 0 < factors.inverse_error < 10 * tolerance
    entries = factors.inverse_entries()
    dense = entries.toarray() if hasattr(entries, "toarray") else entries.to_dense()
    assert_allclose(place.host(dense), inverse * (a.toarray() != 0), atol=tolerance)
