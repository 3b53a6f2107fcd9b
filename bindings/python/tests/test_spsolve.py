"""`spsolve`, held against SciPy's."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
from numpy.testing import assert_allclose
from support import assert_solves, general, laplacian, places, random

import cudirect


@places("numpy")
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_every_format(place, form):
    a, b = general(4), random(16)
    for kind in sp.csr_array, sp.csr_matrix:
        assert_solves(a, cudirect.spsolve(kind(a).asformat(form), b, device=place.device), b)


@places("cupy")
def test_every_format_of_cupy(place):
    a, b = general(4), random(16)
    rows = place.matrix(a)
    diagonals = sp.dia_matrix(a)
    banded = place.sparse.dia_matrix((place.array(diagonals.data), place.array(diagonals.offsets)), shape=a.shape)
    for matrix in rows.tocsc(), rows.tocoo(), banded, rows.toarray(), a:
        assert_solves(a, place.host(cudirect.spsolve(matrix, place.array(b))), b)
    assert_solves(a, cudirect.spsolve(rows, b), b)
    with pytest.raises(ValueError, match="b is on cuda:0, and the solver on cpu"):
        cudirect.spsolve(a, place.array(b), device="cpu")


@places("numpy")
@pytest.mark.parametrize("matrix_type", [np.int8, np.int64, np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("vector_type", [np.int32, np.float32, np.float64, np.complex128])
def test_types_and_shapes_are_scipys(place, matrix_type, vector_type):
    a = laplacian(3).astype(matrix_type)
    for shape in (9,), (9, 1), (9, 2):
        b = (10 * random(shape, np.promote_types(vector_type, np.float32))).astype(vector_type)
        x, expected = cudirect.spsolve(a, b, device=place.device), scipy.sparse.linalg.spsolve(a, b)
        assert x.shape == expected.shape and np.can_cast(expected.dtype, x.dtype)
        assert_allclose(x, expected, rtol=1e3 * np.finfo(expected.dtype).eps)


@places("numpy")
def test_sparse_right_hand_sides(place):
    a = general(9)
    for b in sp.csc_array(sp.identity(81)), sp.identity(81, format="coo"):
        inverse = cudirect.spsolve(a, b, "COLAMD", False, device=place.device)
        assert type(inverse) is type(b.tocsc())
        assert_solves(a, inverse.toarray(), np.eye(81))
    column = sp.csc_array(np.eye(81)[:, :1])
    assert_solves(a, cudirect.spsolve(a, column, device=place.device), np.eye(81)[0])


def test_arrays_as_people_have_them():
    a, b = general(3), random(9)
    frozen, unaligned = b.copy(), np.zeros(73, np.uint8)[1:].view(np.float64)
    frozen.flags.writeable = False
    unaligned[:] = b
    for given in b.tolist(), frozen, unaligned, b.astype(">f8"), np.ma.array(b), np.asmatrix(b).T:
        assert_solves(a, cudirect.spsolve(a, given, device="cpu"), b)

    wide, spare = a.copy(), a.copy()
    wide.indptr = wide.indptr.astype(np.int64)
    spare.indices, spare.data = np.append(a.indices, 99), np.append(a.data, np.nan)
    for matrix in wide, spare, a.toarray(), a.toarray().tolist():
        assert_solves(a, cudirect.spsolve(matrix, b, device="cpu"), b)
    assert cudirect.spsolve(sp.csr_array((0, 0)), np.zeros(0), device="cpu").shape == (0,)


def test_what_cannot_be_solved_is_named():
    a, b = general(3), random(9)
    broken = a.copy()
    broken.indices[4] = 9
    for matrix, given, error, cause in [
        (broken, b, ValueError, "row 1 has column 9"),
        (a, np.ma.masked_less(b, 0), ValueError, "masked"),
        (a, b.astype(np.longdouble), TypeError, "not supported"),
        (a, ["1"] * 9, TypeError, "not supported"),
        (a, 1.0, ValueError, "shape"),
        (scipy.sparse.linalg.aslinearoperator(a), b, TypeError, "operator"),
        (None, b, ValueError, "square"),
        (sp.csr_array((9, 9)), b, np.linalg.LinAlgError, "singular"),
    ]:
        with pytest.raises(error, match=cause):
            cudirect.spsolve(matrix, given, device="cpu")
    with pytest.raises(ValueError, match="unknown device"):
        cudirect.spsolve(a, b, device="gpu")
    with pytest.raises(RuntimeError, match="no GPU"):
        cudirect.spsolve(a, b, device="cuda:999")
