"""Sparse solves and log-determinants that PyTorch can differentiate."""

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ._arguments import Matrix
from ._batch import BatchFactors, factor_batch
from ._direct import Factors, Trans, factor
from ._libraries import Torch

__all__ = ["Solver", "logdet", "slogdet", "solve"]

SparseMatrix: TypeAlias = Tensor | tuple[Tensor, Tensor, Tensor]
# The values, the column indices and the row offsets.
_Parts: TypeAlias = tuple[Tensor, Tensor, Tensor]

_TORCH = Torch()


def solve(A: SparseMatrix, b: Tensor, method: str = "auto") -> Tensor:
    """Solves ``A x = b`` for ``b`` of the shape ``(n,)`` or ``(n, k)``. The backward pass uses the same factors.

    ``A`` is a sparse tensor, or its CSR arrays as ``(values, column indices, row offsets)``. Each stored value gets its
    own derivative, so a symmetric matrix stores both triangles. ``method`` is that of `cudirect.factor`.

    For a batch on one pattern, the values and ``b`` have a leading axis of members.
    """
    return Solver(method)(A, b)


def slogdet(A: SparseMatrix, method: str = "auto") -> tuple[Tensor, Tensor]:
    """The determinant's sign and the logarithm of its magnitude, like ``torch.linalg.slogdet``, for ``A`` of `solve`.

    The backward pass takes entries of the inverse from the same factors. There is no second derivative.
    """
    return Solver(method).slogdet(A)


def logdet(A: SparseMatrix, method: str = "auto") -> Tensor:
    """The logarithm of the determinant. As with ``torch.logdet``, that of a negative real one is NaN."""
    return Solver(method).logdet(A)


class Solver:
    """The functions above for many matrices on one pattern, as in a training loop: only the first call analyses it.

    It holds one set of factors. A backward pass that comes after a later call factors its own matrix again.
    """

    def __init__(self, method: str = "auto") -> None:
        self._method = method
        self._lock = threading.Lock()
        self._factors: Factors | BatchFactors | None = None
        self._kind: object = None
        # That of a batch, whose factors take new values without one.
        self._pattern: list[Tensor] = []
        # Stands for the call whose values the factors hold.
        self._holds: object = None

    def __reduce__(self) -> tuple[type["Solver"], tuple[str]]:
        """A copy starts without factors, so that a model which holds a solver can be copied and saved."""
        return type(self), (self._method,)

    def __call__(self, A: SparseMatrix, b: Tensor) -> Tensor:
        values, indices, offsets = _parts(A)
        if b.device != values.device:
            raise ValueError("A and b must be on one device")
        # Casts outside the function leave it to autograd to bring each gradient back to its input's type.
        dtype = torch.promote_types(torch.promote_types(values.dtype, b.dtype), torch.float32)
        values = values.to(dtype if values.is_complex() or values.ndim > 1 else dtype.to_real())
        return _solve(values, b.to(dtype), indices, offsets, self, object(), "N")

    def slogdet(self, A: SparseMatrix) -> tuple[Tensor, Tensor]:
        """As `cudirect.torch.slogdet`. The members of a batch are taken one by one."""
        values, indices, offsets = _parts(A)
        if values.ndim > 1:
            signs, logarithms = zip(*(self.slogdet((own, indices, offsets)) for own in values), strict=True)
            return torch.stack(signs), torch.stack(logarithms)
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        logarithm, sign = _log_determinant(values, indices, offsets, self, object())
        return (torch.exp(1j * logarithm.imag), logarithm.real) if values.is_complex() else (sign, logarithm)

    def logdet(self, A: SparseMatrix) -> Tensor:
        """As `cudirect.torch.logdet`."""
        sign, logarithm = self.slogdet(A)
        return logarithm + sign.log()

    def _use(self, call: object, parts: _Parts, work: Callable[[Any], Any]) -> Any:
        """Lends `work` the factors of this call's matrix."""
        with self._lock:
            if self._factors is None or self._holds is not call:
                self._holds = None
                self._factor(*(part.detach() for part in parts))
                self._holds = call
            return work(self._factors)

    def _factor(self, values: Tensor, indices: Tensor, offsets: Tensor) -> None:
        # A batch's matrix gives the pattern alone.
        a = Matrix(_TORCH, len(offsets) - 1, offsets, indices, values if values.ndim == 1 else values.new_empty(0))
        kind = (a.dtype, a.gpu, values.shape[:-1])
        if self._factors is None or self._kind != kind:
            self._factors = None
            if values.ndim == 1:
                self._factors = factor(a, self._method, explicit_inverse=False)
            else:
                self._factors, self._pattern = factor_batch(a, values, self._method), [indices.clone(), offsets.clone()]
            self._kind = kind
        elif values.ndim > 1 and not all(map(torch.equal, self._pattern, (indices, offsets))):
            raise ValueError("the matrix has another pattern than the one that was analysed; make a new Solver")
        else:
            self._factors.refactor(a if values.ndim == 1 else values)


def _parts(A: SparseMatrix) -> _Parts:
    if isinstance(A, Tensor):
        if A.ndim != (3 if A.ndim == 3 and A.layout == torch.sparse_csr else 2) or A.shape[-1] != A.shape[-2]:
            raise ValueError(f"A must be a square matrix or a CSR batch of them, but has the shape {tuple(A.shape)}")
        if A.layout == torch.strided and A.requires_grad:
            raise ValueError("the zeros of a dense A would get no derivative; make it sparse, or use torch.linalg")
        rows = A if A.ndim == 3 else _TORCH.to_csr(A)
        pattern = rows.col_indices(), rows.crow_indices()
        if A.ndim == 3 and not (len(A) > 0 and all((part == part[0]).all() for part in pattern)):
            raise ValueError("a batch must have members, and all with one pattern")
        A = (rows.values(), pattern[0][0], pattern[1][0]) if A.ndim == 3 else (rows.values(), *pattern)
    if any(part.device != A[0].device for part in A):
        raise ValueError("the arrays of A must be on one device")
    return A


def _rows(indices: Tensor, offsets: Tensor) -> Tensor:
    return torch.repeat_interleave(offsets.diff(), output_size=len(indices))


class _Solve(torch.autograd.Function):
    @staticmethod
    def forward(
        values: Tensor, b: Tensor, indices: Tensor, offsets: Tensor, solver: Solver, call: object, trans: Trans
    ) -> Tensor:
        x: Tensor = solver._use(call, (values, indices, offsets), lambda factors: factors.solve(b, trans))
        # Autograd forbids changing an output in place if it is a view, as a batch's answer is.
        return x if values.ndim == 1 else x.clone()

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
        adjoint = _solve(values, gradient, indices, offsets, ctx.solver, ctx.call, other)
        by_values = None
        if ctx.needs_input_grad[0]:
            left, right = (adjoint, x) if ctx.trans == "N" else (x, adjoint)
            members = (slice(None),) * (values.ndim - 1)
            # Unlike that of index_select, the derivative of indexing repeats its bits on a GPU.
            products = left[(*members, _rows(indices, offsets))] * right[(*members, indices)].conj()
            by_values = -(products.sum(-1) if x.ndim > values.ndim else products)
            by_values = by_values if values.is_complex() else by_values.real
        return by_values, adjoint, None, None, None, None, None


class _LogDeterminant(torch.autograd.Function):
    """Gives the logarithm and the sign. Only for complex values does the first include that of the second."""

    @staticmethod
    def forward(
        values: Tensor, indices: Tensor, offsets: Tensor, solver: Solver, call: object
    ) -> tuple[Tensor, Tensor]:
        sign, logarithm = map(values.new_tensor, solver._use(call, (values, indices, offsets), Factors.slogdet))
        return logarithm + sign.log() if values.is_complex() else logarithm, sign

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        *parts, ctx.solver, ctx.call = inputs
        ctx.save_for_backward(*parts)
        ctx.mark_non_differentiable(output[1])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor, None, None, None, None]:
        return gradient * _inverse_entries(*ctx.saved_tensors, ctx.solver, ctx.call).conj(), None, None, None, None


class _InverseEntries(torch.autograd.Function):
    """For each stored entry ``(i, j)``, the entry ``(j, i)`` of the inverse."""

    @staticmethod
    def forward(values: Tensor, indices: Tensor, offsets: Tensor, solver: Solver, call: object) -> Tensor:
        # The factors have the entries sorted, and without repeats.
        keys, places = torch.unique(_rows(indices, offsets).long() * len(offsets) + indices, return_inverse=True)
        entries: Tensor = solver._use(call, (values, indices, offsets), lambda own: own._select(len(keys), True))
        return entries[places]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        """There is nothing to keep."""

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> None:
        raise NotImplementedError("a log-determinant has no second derivative here, since that needs the whole inverse")


_solve: Callable[..., Tensor] = _Solve.apply
_log_determinant: Callable[..., tuple[Tensor, Tensor]] = _LogDeterminant.apply
_inverse_entries: Callable[..., Tensor] = _InverseEntries.apply
