"""Many matrices on one pattern."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from . import _devices, _native
from ._arguments import Columns, Matrix, check_device
from ._direct import Trans, direct_options
from ._libraries import Array, DType, computed_in, library_of
from ._results import BatchError, Inertia, Report


class BatchFactors:
    """The factors of a batch, from `factor_batch`.

    Right-hand sides have the shape ``(members, n)`` or ``(members, n, k)``. The answer has the same shape, library and
    device.
    """

    shape: tuple[int, int, int]
    dtype: DType
    device: str

    def __init__(self, a: Matrix, values: Any, options: dict[str, Any], device: str | None) -> None:
        columns = _values(values, a.entries)
        opened = _devices.choose(device, a.gpu if columns.gpu is None else columns.gpu)
        self.shape, self.dtype = (columns.array.shape[1], *a.shape), computed_in(columns.dtype)
        self.device, self._gpu, self._entries = _devices.name_of(opened.gpu), opened.gpu, a.entries
        # Only one stream is followed, and a pattern is small beside a batch.
        pattern = a if (a.gpu, a.stream) == (columns.gpu, columns.stream) else a.on_host()
        self._native = _native.Batch(opened, pattern.export(opened), self._export(columns), options, columns.stream)

    def __repr__(self) -> str:
        members, rows, _ = self.shape
        return f"<cudirect.BatchFactors of {members} members with {rows} rows in {self.dtype} on {self.device}>"

    def refactor(self, values: Any) -> None:
        """Factors new values for all members. As in `factor_batch`, a member that fails raises nothing here."""
        columns = _values(values, self._entries)
        if columns.array.shape[1] != self.shape[0]:
            raise ValueError(f"values has {columns.array.shape[1]} members where {self.shape[0]} are needed")
        if columns.dtype.kind not in "biu" and not np.can_cast(columns.dtype, self.dtype):
            raise TypeError(f"the new values are {columns.dtype}, which the solver's {self.dtype} cannot hold")
        self._native.refactor(self._export(columns), columns.stream)

    def solve(self, b: Any, trans: Trans = "N") -> Array:
        """Solves with each member, or its transpose (``"T"``) or conjugate transpose (``"H"``), refined and checked.

        Raises:
            BatchError: Some have failed. It holds their errors, and the answers of the others.
        """
        return self._run(b, trans, is_checked=True)

    def apply(self, b: Any, trans: Trans = "N") -> Array:
        """The same with no refinement and no check, for inner loops. With ``b`` on the GPU, it only enqueues."""
        return self._run(b, trans, is_checked=False)

    @property
    def failures(self) -> dict[int, Exception]:
        """The members without factors, each with the error that `factor` would raise for it."""
        return dict(self._native.failures())

    @property
    def reports(self) -> list[Report | Exception]:
        """For the last `solve`, a report or an error for each column of each member in turn."""
        return [Report(**own) if isinstance(own, dict) else own for own in self._native.reports()]

    @property
    def inertia(self) -> list[Inertia | None]:
        """As `Factors.inertia`, for each member."""
        return [None if signs is None else Inertia(*signs) for signs in self._native.inertia()]

    @property
    def alone(self) -> list[int]:
        """The members that have factors of their own, which cost far more time than a share in the batch."""
        return self._native.alone()

    def _export(self, values: Columns) -> object:
        check_device("values", values.gpu, self._gpu)
        return values.library.export(values.library.by_columns(values.array, self.dtype))

    def _run(self, b: Any, trans: str, is_checked: bool) -> Array:
        (members, rows, _), b = self.shape, library_of(b).adopt(b)
        if b.ndim not in (2, 3) or tuple(b.shape[:2]) != (members, rows):
            wanted = f"({members}, {rows}) or ({members}, {rows}, k)"
            raise ValueError(f"b must have the shape {wanted}, but has {tuple(b.shape)}")
        each = b.shape[2] if b.ndim == 3 else 1
        columns = Columns((b.swapaxes(1, 2).reshape(members * each, rows) if b.ndim == 3 else b).T, rows)
        if columns.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError("b is complex, but the batch is real; convert its values")
        x, answer, given = columns.prepare(self.dtype, self._gpu, rounds=not is_checked)
        shaped = x.T.reshape(members, each, rows).swapaxes(1, 2) if b.ndim == 3 else x.T
        try:
            if is_checked:
                columns.library.fill(x, np.nan)
            (self._native.solve if is_checked else self._native.apply)(answer, given, trans, columns.stream)
        except BatchError as error:
            error.x, error.failures = shaped, self._failed_columns(each) if is_checked else self.failures
            raise
        return shaped

    def _failed_columns(self, each: int) -> dict[int, Exception]:
        return {column // each: own for column, own in enumerate(self._native.reports()) if isinstance(own, Exception)}


def _values(values: Any, entries: int) -> Columns:
    values = library_of(values).adopt(values)
    if values.ndim != 2 or values.shape[1] != entries:
        raise ValueError(f"values must have the shape (members, {entries}), but has {tuple(values.shape)}")
    return Columns(values.T, entries, "values")


def factor_batch(
    A: Any,
    values: Any,
    method: str = "auto",
    *,
    device: str | None = None,
    triangle: Literal["lower", "upper"] | None = None,
    symmetry: Literal["symmetric", "hermitian"] | None = None,
    ordering: str | Sequence[int] = "auto",
    nearly_singular: bool = False,
    memory_budget: int | None = None,
) -> BatchFactors:
    """Factors many matrices with the pattern of the CSR matrix ``A``, whose own values are not used.

    ``values[k]`` takes the place of ``A.data`` in member ``k``. ``method`` is ``"auto"``, ``"Cholesky"``, ``"LDLT"`` or
    ``"LU"``, and the other options are those of `factor`. A member that fails raises nothing until it is solved for;
    see `BatchFactors.failures`.
    """
    if not isinstance(A, Matrix) and "csr" not in str(getattr(A, "format", getattr(A, "layout", ""))):
        raise TypeError("A must be a CSR matrix, since the values are in the order of its entries")
    options = direct_options(method, triangle, symmetry, ordering, nearly_singular, memory_budget)
    return BatchFactors(Matrix.of(A), values, options, device)
