"""The differentiable solve."""

import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import assert_solves, general, laplacian, places, random

import cudirect.torch


def parts(place, a):
    return place.array(a.data).requires_grad_(), place.array(a.indices), place.array(a.indptr)


@places("torch")
@pytest.mark.parametrize("shape", [(9,), (9, 2)])
@pytest.mark.parametrize(
    ("a", "dtype"),
    [
        (general(3), np.float64),
        (laplacian(3), np.float64),
        (general(3, np.complex128), np.complex128),
        (general(3), np.complex128),
        (general(3, np.complex128), np.float64),
    ],
)
def test_first_and_second_derivatives(place, a, dtype, shape):
    (values, *pattern), b = parts(place, a), place.array(random(shape, dtype)).requires_grad_()

    def solve(values, b):
        return cudirect.torch.solve((values, *pattern), b)

    assert torch.autograd.gradcheck(solve, (values, b))
    assert torch.autograd.gradgradcheck(solve, (values, b), fast_mode=True)


@places("torch")
@pytest.mark.parametrize("layout", ["to_sparse_csr", "to_sparse_coo", "to_sparse_csc"])
def test_a_sparse_tensor_gets_the_dense_gradient_on_its_pattern(place, layout):
    a, b = general(3).toarray(), place.array(random(9))
    dense, other = place.array(a).requires_grad_(), place.array(a).requires_grad_()
    torch.linalg.solve(dense, b).square().sum().backward()
    cudirect.torch.solve(getattr(other, layout)(), b).square().sum().backward()
    assert_allclose(place.host(other.grad), place.host(dense.grad) * (a != 0), atol=1e-15)

    leaf = place.array(a).to_sparse_csr().requires_grad_()
    cudirect.torch.solve(leaf, b).square().sum().backward()
    assert_allclose(place.host(leaf.grad.to_dense()), place.host(other.grad), atol=1e-15)


@places("torch")
def test_factors_are_reused_and_made_again_only_if_overwritten(place, monkeypatch):
    calls = []
    for owner, name in (cudirect.torch, "factor"), (cudirect.Factors, "refactor"):

        def counted(*arguments, name=name, real=getattr(owner, name), **options):  # noqa: B008
            calls.append(name)
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)
    (values, *pattern), b, solver = parts(place, general(3)), place.array(random(9)), cudirect.torch.Solver()
    solver((values, *pattern), b).sum().backward()
    assert calls == ["factor"]

    def two_steps(values):
        return solver((values + 0.5 * values.square(), *pattern), solver((values, *pattern), b))

    two_steps(values).sum().backward()
    assert calls == ["factor", "refactor", "refactor", "refactor"]
    assert torch.autograd.gradcheck(two_steps, (values,))


@places("torch")
def test_a_change_before_the_backward_pass_is_refused(place):
    values, *pattern = parts(place, general(3, np.float32))
    own = values * 2
    x = cudirect.torch.solve((own, *pattern), place.array(random(9, np.float32)))
    assert x.dtype == torch.float32
    own += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        x.sum().backward()


@places("torch")
def test_a_solver_follows_the_type_and_can_be_copied(place):
    solver = cudirect.torch.Solver()
    for dtype in np.float32, np.complex128, np.float64, np.float32:
        a, b = general(3, dtype), random(9, dtype)
        x = place.host(solver(parts(place, a), place.array(b)))
        assert x.dtype == dtype
        assert_solves(a, x, b)
    assert_solves(a, place.host(copy.deepcopy(solver)(parts(place, a), place.array(b))), b)


@places("torch")
def test_no_derivative_is_lost_silently(place):
    a, b = general(3), place.array(random(9))
    arrays = parts(place, a)
    gradient = torch.func.grad(lambda b: cudirect.torch.solve(arrays, b).sum())(b)
    assert_solves(a.T, place.host(gradient), np.ones(9))
    with pytest.raises(ValueError, match="zeros of a dense A"):
        cudirect.torch.solve(place.array(a.toarray()).requires_grad_(), b)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="would drop"):
        cudirect.spsolve(a, torch.autograd.forward_ad.make_dual(b, b), device=place.device)


@places("torch")
@pytest.mark.parametrize("shape", [(3, 4), (3, 4, 2)])
@pytest.mark.parametrize(("of_a", "of_b"), [(np.float64, np.float64), (np.complex128, float), (float, np.complex128)])
def test_derivatives_of_a_batch(place, of_a, of_b, shape):
    a, solver = general(2, of_a), cudirect.torch.Solver()
    values = place.array(a.data + random((3, a.nnz), of_a) / 4).requires_grad_()
    pattern, b = parts(place, a)[1:], place.array(random(shape, of_b)).requires_grad_()

    def solve(values, b):
        return solver((values, *pattern), b)

    assert torch.allclose(solve(values, b)[2], cudirect.torch.solve((values[2], *pattern), b[2]))
    assert torch.autograd.gradcheck(solve, (values, b))
    assert torch.autograd.gradgradcheck(solve, (values, b), fast_mode=True)
    with pytest.raises(ValueError, match="another pattern"):
        solver((values, pattern[0].flip(0), pattern[1]), b)


@places("torch")
def test_a_batch_may_be_a_sparse_tensor(place):
    dense, b = place.array(general(3).toarray() * np.array([1.0, 2.0])[:, None, None]), place.array(random((2, 9)))
    assert torch.allclose(cudirect.torch.solve(dense.to_sparse_csr(), b), torch.linalg.solve(dense, b))
    assert torch.allclose(cudirect.torch.logdet(dense.to_sparse_csr()), torch.logdet(dense))
    with pytest.raises(ValueError, match="one pattern"):
        cudirect.torch.solve(torch.stack([dense[0], dense[1].flip(0)]).to_sparse_csr(), b)


@places("torch")
@pytest.mark.parametrize("a", [laplacian(3), -general(3), general(3, np.complex128), general(3)[::-1]])
def test_the_log_determinant_has_a_derivative(place, a):
    (values, *pattern), solver = parts(place, a), cudirect.torch.Solver()
    for found, expected in zip(solver.slogdet((values, *pattern)), np.linalg.slogdet(a.toarray()), strict=True):
        assert_allclose(place.host(found), expected)
    assert torch.autograd.gradcheck(lambda values: solver.slogdet((values, *pattern)), (values,))
    logarithm = cudirect.torch.logdet((values, *pattern))
    assert_allclose(place.host(logarithm), place.host(torch.logdet(place.array(a.toarray()))))


@places("torch")
def test_repeats_share_the_derivative_and_a_second_one_is_refused(place):
    values = place.array(np.array([1.0, 1.5, 0.5, 3.0, 4.0])).requires_grad_()
    logarithm = cudirect.torch.logdet(
        (values, place.array(np.array([1, 0, 0, 0, 1])), place.array(np.array([0, 3, 5])))
    )
    (gradient,) = torch.autograd.grad(logarithm, values, create_graph=True)
    assert_allclose(place.host(gradient), np.array([-3, 4, 4, -1, 2]) / 5)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        gradient.sum().backward()
