"""A sparse solve that PyTorch can differentiate, in the matrix's values and in the right-hand side."""

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ._arguments import Matrix
from ._direct import Factors, Trans, factor
from ._libraries import Torch

__all__ = ["Solver", "solve"]

SparseMatrix: TypeAlias = Tensor | tuple[Tensor, Tensor, Tensor]

_TORCH = Torch()


def solve(A: SparseMatrix, b: Tensor, method: str = "auto") -> Tensor:
    """Solves ``A x = b`` for ``b`` of the shape ``(n,)`` or ``(n, k)``. The backward pass uses the same factors.

    ``A`` is a sparse tensor, or its CSR arrays as ``(values, column indices, row offsets)``. Each stored value gets its
    own derivative, so a symmetric matrix stores both triangles. ``method`` is that of `cudirect.factor`.
    """
    return Solver(method)(A, b)


class Solver:
    """`solve` for many matrices on one pattern, as in a training loop: only the first call analyses it.

    It holds one set of factors. A backward pass that comes after a later call factors its own matrix again.
    """

    def __init__(self, method: str = "auto") -> None:
        self._method = method
        self._lock = threading.Lock()
        self._factors: Factors | None = None
        self._kind: object = None
        # Stands for the call whose values the factors hold.
        self._holds: object = None

    def __reduce__(self) -> tuple[type["Solver"], tuple[str]]:
        """A copy starts without factors, so that a model which holds a solver can be copied and saved."""
        return type(self), (self._method,)

    def __call__(self, A: SparseMatrix, b: Tensor) -> Tensor:
        if isinstance(A, Tensor):
            if A.ndim != 2 or A.shape[0] != A.shape[1]:
                raise ValueError(f"A must be a square matrix, but has the shape {tuple(A.shape)}")
            if A.layout == torch.strided and A.requires_grad:
                raise ValueError("the zeros of a dense A would get no derivative; make it sparse, or use torch.linalg")
            rows = _TORCH.to_csr(A)
            A = (rows.values(), rows.col_indices(), rows.crow_indices())
        values, indices, offsets = A
        if any(part.device != values.device for part in (indices, offsets, b)):
            raise ValueError("A and b must be on one device")
        # Casts outside the function leave it to autograd to bring each gradient back to its input's type.
        dtype = torch.promote_types(torch.promote_types(values.dtype, b.dtype), torch.float32)
        values = values.to(dtype if values.is_complex() else dtype.to_real())
        return _apply(values, b.to(dtype), indices, offsets, self, object(), "N")

    def _solve(self, call: object, parts: tuple[Tensor, Tensor, Tensor], b: Tensor, trans: Trans) -> Tensor:
        with self._lock:
            if self._factors is None or self._holds is not call:
                self._holds = None
                a = Matrix(_TORCH, len(parts[0]) - 1, *(part.detach() for part in parts))
                if self._factors is None or self._kind != (a.dtype, a.gpu):
                    self._factors, self._kind = factor(a, self._method, explicit_inverse=False), (a.dtype, a.gpu)
                else:
                    self._factors.refactor(a)
                self._holds = call
            x: Tensor = self._factors.solve(b, trans)
            return x


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(
        values: Tensor, b: Tensor, indices: Tensor, offsets: Tensor, solver: Solver, call: object, trans: Trans
    ) -> Tensor:
        return solver._solve(call, (offsets, indices, values), b, trans)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        values, _, indices, offsets, ctx.solver, ctx.call, ctx.trans = inputs
        ctx.save_for_backward(values, indices, offsets, output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None, None, None, None, None]:
        """With ``Aᴴ λ = gradient``, that of ``b`` is ``λ``, and that of entry ``(i, j)`` is ``-λ[i] conj(x[j])``."""
        values, indices, offsets, x = ctx.saved_tensors
        # Through the function itself, so that higher derivatives follow.
        other = "H" if ctx.trans == "N" else "N"
        adjoint = _apply(values, gradient, indices, offsets, ctx.solver, ctx.call, other)
        by_values = None
        if ctx.needs_input_grad[0]:
            rows = torch.repeat_interleave(offsets.diff(), output_size=len(indices))
            left, right = (adjoint, x) if ctx.trans == "N" else (x, adjoint)
            # Unlike that of index_select, the derivative of indexing repeats its bits on a GPU.
            products = left[rows] * right[indices].conj()
            by_values = -(products.sum(1) if x.ndim == 2 else products)
            by_values = by_values if values.is_complex() else by_values.real
        return by_values, adjoint, None, None, None, None, None


_apply: Callable[..., Tensor] = _Solve.apply
