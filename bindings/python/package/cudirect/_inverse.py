"""What factors and preconditioners have in common."""

from typing import Any

from . import _devices, _native
from ._arguments import Columns, Matrix, NullSpace
from ._libraries import Array, DType


class Inverse:
    """Stands for the inverse of a matrix. SciPy and CuPy take it as a ``LinearOperator``."""

    shape: tuple[int, int]
    dtype: DType
    device: str
    """``"cpu"``, or a GPU such as ``"cuda:0"``."""

    def __init__(self, a: Matrix, recipe: str | dict[str, Any], null_space: NullSpace, device: _native.Device) -> None:
        self.shape, self.dtype, self.device = a.shape, a.dtype, _devices.name_of(device.gpu)
        self._device, self._gpu, self._home = device, device.gpu, a.home()
        self._native = _native.Inverse(device, a.export(device), a.export_null_space(null_space), recipe, a.stream)

    def __repr__(self) -> str:
        return f"<cudirect.{type(self).__name__} of {self.shape[0]} rows in {self.dtype} on {self.device}>"

    def _update(self, A: Any) -> None:
        a = Matrix.of(A)
        a.convert_to(self.dtype)
        self._native.update(a.export(self._device), a.stream)

    def _apply(self, b: Any, trans: str) -> Array:
        columns = Columns(b, self.shape[0])
        if columns.dtype.kind == "c" and self.dtype.kind != "c":
            return self._apply(columns.array.real, trans) + 1j * self._apply(columns.array.imag, trans)
        x, answer, given = columns.prepare(self.dtype, self._gpu, rounds=True)
        self._native.apply(answer, given, trans, columns.stream)
        return x
