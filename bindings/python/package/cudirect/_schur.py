"""Schur complements."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from . import _devices, _native
from ._arguments import Columns, Matrix, check_device
from ._direct import direct_options
from ._libraries import Array, DType, computed_in, library_of


class SchurComplement:
    """What is left of a matrix once all unknowns but some are eliminated, from `schur`.

    With ``kept = solve(matrix, condense(b))``, the solution of the whole system is ``expand(kept, b)``. Vectors have
    one column or several, and answers have the library and the device of ``b``.
    """

    matrix: Array
    """``A22 - A21 inv(A11) A12`` as a dense array in the library of ``A``, in the order of `indices`."""
    indices: Array
    dtype: DType
    device: str

    def __init__(self, a: Matrix, indices: Array, options: dict[str, Any], device: _native.Device) -> None:
        self.indices, self.dtype, self.device = indices, a.dtype, _devices.name_of(device.gpu)
        self._device, self._rows, self._home, self._kept = device, a.shape[0], a.home(), len(indices)
        self._native = _native.Complement(device, a.export(device), indices.tolist(), options, a.stream)
        self._fetch()

    def __repr__(self) -> str:
        return f"<cudirect.SchurComplement of {self._kept} among {self._rows} rows in {self.dtype} on {self.device}>"

    def refactor(self, A: Any) -> None:
        """Forms a new `matrix` for new values on the same pattern, without a new analysis."""
        a = Matrix.of(A)
        a.convert_to(self.dtype)
        try:
            self._native.refactor(a.export(self._device), a.stream)
        finally:
            # After a failure it is NaN, unless the input was refused and has changed nothing.
            self._fetch()

    def condense(self, b: Any) -> Array:
        """The right-hand side for `matrix`: ``b2 - A21 inv(A11) b1``."""
        columns = self._columns(b, self._rows, "b")
        condensed = columns.library.empty((self._kept, *columns.array.shape[1:]), self.dtype, columns.array)
        given = columns.export_beside(columns, self.dtype)
        self._native.condense(columns.library.export(condensed), given, columns.stream)
        return condensed

    def expand(self, kept: Any, b: Any) -> Array:
        """The whole solution, given its entries at the `indices`."""
        columns, known = self._columns(b, self._rows, "b"), self._columns(kept, self._kept, "kept")
        x, answer, given = columns.prepare(self.dtype, self._device.gpu, rounds=False)
        self._native.expand(answer, known.export_beside(columns, self.dtype), given, columns.stream)
        return x

    def _columns(self, array: Any, rows: int, name: str) -> Columns:
        columns = Columns(array, rows, name)
        check_device(name, columns.gpu, self._device.gpu)
        if columns.dtype.kind not in "biu" and not np.can_cast(computed_in(columns.dtype), self.dtype):
            raise TypeError(f"{name} is {columns.dtype}, but the matrix only {self.dtype}; convert one of them")
        return columns

    def _fetch(self) -> None:
        self.matrix, capsule, stream = self._home.prepare(self._kept, self._kept)
        self._native.matrix(capsule, stream)


def schur(
    A: Any,
    indices: Any,
    method: str = "auto",
    *,
    device: str | None = None,
    triangle: Literal["lower", "upper"] | None = None,
    symmetry: Literal["symmetric", "hermitian"] | None = None,
    ordering: str | Sequence[int] = "auto",
    memory_budget: int | None = None,
) -> SchurComplement:
    """Eliminates all unknowns but those at ``indices``, which may also be a slice or a mask.

    The options are those of `factor`. Only the block of the eliminated unknowns must be regular.

    Raises:
        numpy.linalg.LinAlgError: That block is singular, or does not suit the method.
    """
    a = Matrix.of(A)
    options = direct_options(method, triangle, symmetry, ordering, False, memory_budget)
    return SchurComplement(a, _positions(indices, a.shape[0]), options, _devices.choose(device, a.gpu))


def _positions(indices: Any, rows: int) -> Array:
    if not isinstance(indices, slice):
        library = library_of(indices)
        indices = library.to_host(library.adopt(indices))
        if indices.ndim != 1:
            raise ValueError(f"indices must be a list, but has the shape {indices.shape}")
        # NumPy takes an empty list for one of floats.
        indices = indices if len(indices) else slice(0)
    try:
        return np.arange(rows)[indices]
    except IndexError as error:
        raise ValueError(f"indices: {error}") from None
