"""Many matrices on one pattern."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from support import general, laplacian, places, random

import cudirect


def members(a, values):
    return np.array([sp.csr_array((own, a.indices, a.indptr), a.shape).toarray() for own in values])


@places()
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize(("side", "shape"), [(3, (5, 9)), (7, (5, 49, 2))])
def test_members_are_solved_in_each_form(place, dtype, side, shape):
    a, b = general(side, dtype), random(shape, dtype)
    values = a.data + random((5, a.nnz), dtype) / 10
    batch = cudirect.factor_batch(place.matrix(a), place.array(values), device=place.device)
    assert (batch.shape, batch.dtype, batch.failures, batch.alone) == ((5, *a.shape), dtype, {}, [])
    dense = members(a, values)
    for trans, matrices in ("N", dense), ("T", dense.swapaxes(1, 2)), ("H", dense.swapaxes(1, 2).conj()):
        expected = np.linalg.solve(matrices, b.reshape(5, side**2, -1)).reshape(shape)
        for solve in batch.apply, batch.solve:
            assert_allclose(place.host(solve(place.array(b), trans)), expected, atol=50 * np.finfo(dtype).eps)
    assert len(batch.reports) == b.size // side**2 and batch.reports[-1].method == "LU"
    batch.refactor(place.array(2 * values))
    assert_allclose(place.host(batch.solve(place.array(b), "H")), expected / 2, atol=50 * np.finfo(dtype).eps)


@places()
def test_bad_members_fail_alone(place):
    a = laplacian(3)
    values = np.array([a.data, 0 * a.data, -a.data, np.nan * a.data])
    batch = cudirect.factor_batch(a, place.array(values), device=place.device)
    assert {member: type(error) for member, error in batch.failures.items()} == {
        1: np.linalg.LinAlgError,
        3: ValueError,
    }
    assert batch.inertia == [(9, 0, 0), None, (0, 9, 0), None]
    expected = np.linalg.solve(a.toarray(), np.ones(9)) * np.array([[1], [np.nan], [-1], [np.nan]])
    for solve in batch.apply, batch.solve:
        with pytest.raises(cudirect.BatchError, match="member 1 of the batch: the matrix is singular") as caught:
            solve(place.array(np.ones((4, 9))))
        assert list(caught.value.failures) == [1, 3]
        assert_allclose(place.host(caught.value.x), expected)
    assert [type(report) for report in batch.reports[:2]] == [cudirect.Report, np.linalg.LinAlgError]


@places("numpy")
def test_values_follow_unsorted_rows_and_bad_shapes_are_refused(place):
    a = sp.csr_array(([0.0, 0.0, 0.0], [1, 0, 1], [0, 2, 3]), shape=(2, 2))
    batch = cudirect.factor_batch(a, [[1, 2, 4], [2, 1, 1]], device=place.device)
    assert_allclose(batch.solve([[3, 4], [3, 1]]), np.ones((2, 2)))
    with pytest.raises(TypeError, match="must be a CSR matrix"):
        cudirect.factor_batch(a.tocsc(), np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"shape \(members, 3\)"):
        batch.refactor(np.ones(3))
    with pytest.raises(ValueError, match="3 members where 2"):
        batch.refactor(np.ones((3, 3)))
    with pytest.raises(TypeError, match="cannot hold"):
        batch.refactor(np.ones((2, 3), complex))
    with pytest.raises(ValueError, match=r"shape \(2, 2\) or"):
        batch.solve(np.ones(2))
    with pytest.raises(TypeError, match="the batch is real"):
        batch.solve(np.ones((2, 2), complex))
    with pytest.raises(MemoryError):
        cudirect.factor_batch(a, np.ones((2, 3)), device=place.device, memory_budget=10)
    assert cudirect.factor_batch(a, np.ones((0, 3)), device=place.device).solve(np.ones((0, 2))).shape == (0, 2)
