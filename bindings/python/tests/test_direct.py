"""Factors, in every library and type of number."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_solves, general, laplacian, places, random

import cudirect

TYPES = [np.float64, np.float32, np.complex128, np.complex64]


def factor(place, a, method="auto", **options):
    return cudirect.factor(place.matrix(a), method, device=place.device, **options)


@places()
@pytest.mark.parametrize("dtype", TYPES)
def test_every_form_is_solved_and_applied(place, dtype):
    a = general(36, dtype)
    factors = factor(place, a)
    assert (factors.method, factors.dtype, factors.device, factors.shape) == ("LU", dtype, place.device, a.shape)
    for shape in [(1296,), (1296, 1), (1296, 19)]:
        b = random(shape, dtype)
        for trans, matrix in {"N": a, "T": a.T, "H": a.conj().T}.items():
            for solve in factors.solve, factors.apply:
                x = place.host(solve(place.array(b), trans=trans))
                assert x.dtype == dtype
                assert_solves(matrix, x, b)
        assert len(factors.reports) == b.size // 1296
        assert factors.report.error_bound == max(report.error_bound for report in factors.reports) < 1e-3


@places()
def test_strided_and_row_major_arrays(place):
    a, block = general(5), random((50, 6))
    factors, whole = factor(place, a), place.array(block)
    views = [np.s_[::2, 0], np.s_[:25], np.s_[1:26, 1::2], np.s_[:25, 2:3], np.s_[25:, :0]]
    for view in views:
        for solve in factors.solve, factors.apply:
            assert_solves(a, place.host(solve(whole[view])), block[view])
    by_columns = place.array(np.ascontiguousarray(block.T)).T
    assert_solves(a, place.host(factors.solve(by_columns[3:28, 1:4])), block[3:28, 1:4])
    assert_solves(a, place.host(factors.apply(by_columns[3:28, 1])), block[3:28, 1])
    assert_array_equal(place.host(whole), block)


@places("numpy", "cupy")
def test_reversed_and_broadcast_arrays(place):
    a, b = general(3), random(9)
    factors = factor(place, a)
    assert_solves(a, place.host(factors.solve(place.array(b)[::-1])), b[::-1])
    ones = np.broadcast_to(place.array(np.ones(1)), (9, 2))
    assert_solves(a, place.host(factors.solve(ones)), np.ones((9, 2)))


@places("torch")
def test_lazy_conjugates_and_every_sparse_layout(place):
    a, b = general(4, np.complex128), random(16, np.complex128)
    rows, lazy = place.matrix(a), place.array(b).conj()
    layouts = [rows.to_sparse_coo(), rows.to_sparse_csc(), rows.to_dense().to_sparse_bsr((2, 2)), rows.to_dense()]
    for matrix in layouts:
        assert_solves(a, place.host(cudirect.spsolve(matrix, lazy, device=place.device)), b.conj())
    assert_solves(a, place.host(factor(place, a).solve(lazy.imag[:16])), -b.imag)
    assert_solves(a.conj(), place.host(cudirect.spsolve(rows.to_dense().conj(), lazy, device=place.device)), b.conj())
    with pytest.raises(ValueError, match=r"cudirect\.torch"):
        cudirect.spsolve(rows, place.array(b).requires_grad_(), device=place.device)


@places()
def test_types_are_widened_and_never_silently_narrowed(place):
    a = general(4)
    factors = factor(place, a)
    for b in random(16, np.float32), np.arange(16), random((16, 3), np.complex128), random(16, np.complex64):
        for solve in factors.solve, factors.apply:
            x = place.host(solve(place.array(b), "T"))
            assert x.dtype == np.promote_types(b.dtype, np.float64)
            assert_solves(a.T, x, b)
    single, b = factor(place, a.astype(np.float32)), place.array(random(16))
    with pytest.raises(TypeError, match="b is float64"):
        single.solve(b)
    with pytest.raises(TypeError, match="cannot hold"):
        single.refactor(place.matrix(a))
    with pytest.raises(TypeError, match="cannot hold"):
        factors.refactor(place.matrix(a * 1j))
    assert place.host(single.apply(b)).dtype == np.float32


@places()
def test_new_values_inertia_and_determinant(place):
    a, b = laplacian(7), random(49)
    factors = factor(place, a)
    assert (factors.method, factors.inertia, factors.fallback) == ("Cholesky", (49, 0, 0), None)
    shifted = sp.csr_array(a - 1.7 * sp.identity(49))
    factors.refactor(place.matrix(shifted))
    negative = int((np.linalg.eigvalsh(shifted.toarray()) < 0).sum())
    inertia = factors.inertia
    assert (factors.method, inertia.positive, inertia.negative, inertia.zero) == ("LDLT", 49 - negative, negative, 0)
    assert_allclose(factors.slogdet(), np.linalg.slogdet(shifted.toarray()), rtol=1e-12)
    assert factors.nnz >= 133 and factors.nbytes >= 8 * factors.nnz

    for other in sp.csr_array(sp.identity(49)), laplacian(3):
        with pytest.raises(ValueError, match="another pattern"):
            factors.refactor(place.matrix(other))
    assert_solves(shifted, place.host(factors.solve(place.array(b))), b)

    a = general(5, np.complex128)
    factors = factor(place, a)
    assert factors.inertia is None
    assert_allclose(factors.slogdet(), np.linalg.slogdet(a.toarray()), rtol=1e-12)


@places()
def test_factors_do_not_follow_the_matrix(place):
    a, b = general(4), random(16)
    given = place.matrix(a.copy())
    factors = cudirect.factor(given, device=place.device)
    values = given.values() if hasattr(given, "crow_indices") else given.data
    values *= 3
    assert_solves(a.T, place.host(factors.solve(place.array(b), "T")), b)
    factors.refactor(given)
    assert_solves(3 * a.T, place.host(factors.solve(place.array(b), "T")), b)


@places()
def test_unsorted_rows_with_repeats(place):
    a = sp.csr_array((np.array([1.0, 1.5, 0.5, 4.0]), [1, 0, 0, 1], [0, 3, 4]))
    given = place.matrix(a)
    factors = cudirect.factor(given, device=place.device)
    assert_allclose(place.host(factors.solve(place.array(np.array([3.0, 4.0])))), [1, 1])
    assert a.indices.tolist() == [1, 0, 0, 1]
    a.sum_duplicates()
    factors.refactor(place.matrix(2 * a))
    assert_allclose(place.host(factors.solve(place.array(np.array([3.0, 4.0])))), [0.5, 0.5])


@places()
def test_options(place):
    a, b = laplacian(6), random(36)
    for options in [
        {"triangle": "lower", "single_precision": True},
        {"triangle": "upper", "ordering": place.array(np.arange(36)[::-1].copy())},
        {"triangle": "lower", "ordering": "nested_dissection", "memory_budget": 2e9},
    ]:
        half = sp.tril(a) if options["triangle"] == "lower" else sp.triu(a)
        assert_solves(a, place.host(factor(place, half, "Cholesky", **options).solve(place.array(b))), b)

    floating = sp.csr_array(a - sp.diags(a.sum(axis=1)))
    for null_space in "constant", np.ones(36), place.array(np.ones((36, 1))):
        factors = factor(place, floating, null_space=null_space)
        factors.refactor(place.matrix(2 * floating))
        assert_solves(2 * floating, place.host(factors.solve(place.array(b - b.mean()))), b - b.mean())
        assert factors.inertia == (35, 0, 1)


@places()
def test_failures_name_their_cause(place):
    singular, a = sp.csr_array([[1.0, 2.0], [2.0, 4.0]]), sp.csr_array([[1.0, 2.0], [3.0, 4.0]])
    for matrix, options, error, cause in [
        (singular, {}, LinAlgError, "singular"),
        (a, {"method": "Cholesky"}, LinAlgError, "not symmetric"),
        (a, {"method": "SVD"}, ValueError, "unknown method"),
        (a, {"triangle": "left"}, ValueError, "unknown triangle"),
        (a, {"ordering": [0, 0]}, ValueError, "twice"),
        (a, {"ordering": [0, -1]}, ValueError, "not negative"),
        (a, {"null_space": "rigid"}, ValueError, "'constant'"),
        (a, {"null_space": np.ones(3)}, ValueError, "null_space must have the shape"),
        (a, {"memory_budget": 1}, MemoryError, "not enough memory"),
        (a * np.nan, {}, ValueError, "NaN"),
        (sp.csr_array(np.ones((2, 3))), {}, ValueError, "square"),
    ]:
        with pytest.raises(error, match=cause):
            factor(place, matrix, **options)

    factors = factor(place, a)
    for b, cause in (np.ones(3), "shape"), (np.ones((2, 2, 2)), "shape"), (np.array([1.0, np.inf]), "at row 1"):
        with pytest.raises(ValueError, match=cause):
            factors.solve(place.array(b))
    with pytest.raises(ValueError, match="unknown trans"):
        factors.apply(place.array(np.ones(2)), "C")
    with pytest.raises(LinAlgError, match="singular"):
        factors.refactor(place.matrix(singular))
    with pytest.raises(LinAlgError, match="no factors"):
        factors.apply(place.array(np.ones(2)))
    assert factors.report is None
