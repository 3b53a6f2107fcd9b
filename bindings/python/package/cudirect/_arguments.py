"""Brings matrices and right-hand sides into the type and the layout that the native module takes."""

from typing import Any, Literal, TypeAlias

import numpy as np

from . import _devices, _native
from ._libraries import NUMPY, Array, DType, Library, computed_in, library_of

NullSpace: TypeAlias = Literal["constant"] | Array | None


class Matrix:
    """A square matrix as CSR arrays, in the library and on the device that it came from."""

    def __init__(self, library: Library, order: int, offsets: Array, indices: Array, values: Array) -> None:
        self.library = library
        self.shape, self.entries = (order, order), len(indices)
        self.gpu, self.stream = library.place(values)
        self.dtype = computed_in(library.dtype(values))
        self._offsets, self._indices, self._values = offsets, indices, values

    @classmethod
    def of(cls, A: Any) -> "Matrix":
        if isinstance(A, Matrix):
            return A
        if hasattr(A, "matvec"):
            raise TypeError("A must be a matrix with stored entries, not an operator")
        shape = tuple(A.shape if hasattr(A, "shape") else np.shape(A))
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(f"A must be a square matrix, but has the shape {shape}")
        library = library_of(A)
        return cls(library, shape[0], *library.csr(A))

    def on_host(self) -> "Matrix":
        parts = (self._offsets, self._indices, self._values)
        return Matrix(NUMPY, self.shape[0], *(self.library.to_host(part) for part in parts))

    def home(self) -> "Home":
        return Home(self.library, self._values, self.dtype)

    def widen_for(self, b: "Columns") -> None:
        """Takes the precision of `b` if that is higher, as SciPy does. A real matrix stays real."""
        self.dtype = np.promote_types(self.dtype, np.finfo(computed_in(b.dtype)).dtype)

    def device_for(self, b: "Columns", device: str | None) -> str | None:
        """For a single solve: unless one was asked for, a matrix on the host goes to the GPU that holds `b`."""
        return _devices.name_of(b.gpu) if device is None and self.gpu is None and b.gpu is not None else device

    def convert_to(self, dtype: DType) -> None:
        given = self.library.dtype(self._values)
        if given.kind not in "biu" and not np.can_cast(self.dtype, dtype):
            raise TypeError(f"the new values are {given}, which the solver's {dtype} cannot hold")
        self.dtype = dtype

    def export(self, device: _native.Device) -> tuple[int, object, object, object]:
        check_device("A", self.gpu, device.gpu)
        library = self.library
        kinds = [library.dtype(self._offsets), library.dtype(self._indices)]
        if any(kind.kind not in "iu" for kind in kinds):
            raise TypeError("the offsets and indices of A must be integers")
        index = np.dtype(np.int32 if all(np.can_cast(kind, np.int32) for kind in kinds) else np.int64)
        return (
            self.shape[0],
            library.export(library.by_columns(self._offsets, index)),
            library.export(library.by_columns(self._indices, index)),
            library.export(library.by_columns(self._values, self.dtype)),
        )

    def export_beside(self, name: str, vectors: Any) -> object:
        """Real vectors for the same call."""
        columns = Columns(vectors, self.shape[0], name)
        if columns.dtype.kind == "c":
            raise TypeError(f"{name} must be real")
        return columns.export_beside(self, np.finfo(self.dtype).dtype)

    def export_null_space(self, null_space: NullSpace) -> object:
        if isinstance(null_space, str) and null_space != "constant":
            raise ValueError(f"null_space is 'constant' or an array of null vectors, not {null_space!r}")
        if null_space is None or isinstance(null_space, str):
            return null_space is not None
        return self.export_beside("null_space", null_space)


class Home:
    """The library and the device of a matrix, where the answers that have no right-hand side go."""

    def __init__(self, library: Library, values: Array, dtype: DType) -> None:
        self.library, self._dtype = library, dtype
        # The values themselves must stay free to go.
        self.like = library.empty((0,), dtype, values)

    def prepare(self, *shape: int) -> tuple[Array, object, int | None]:
        """Room for an answer, its capsule, and the stream to follow."""
        array = self.library.empty(shape, self._dtype, self.like)
        return array, self.library.export(array), self.library.place(array)[1]


class Columns:
    """One vector or several."""

    __slots__ = ("array", "dtype", "gpu", "library", "stream")

    def __init__(self, array: Any, rows: int, name: str = "b") -> None:
        self.library = library = library_of(array)
        self.array = array = library.adopt(array)
        shape = array.shape
        if not 1 <= len(shape) <= 2 or shape[0] != rows:
            raise ValueError(f"{name} must have the shape ({rows},) or ({rows}, k), but has {tuple(shape)}")
        self.dtype = library.dtype(array)
        self.gpu, self.stream = library.place(array)

    def export_beside(self, other: "Matrix | Columns", dtype: DType) -> object:
        """If the other is on another stream, these go through the host, since a call follows only one."""
        library, array = self.library, self.array
        if (self.gpu, self.stream) != (other.gpu, other.stream):
            library, array = NUMPY, library.to_host(array)
        return library.export(library.by_columns(array, dtype))

    def prepare(self, dtype: DType, gpu: int | None, rounds: bool) -> tuple[Array, object, object]:
        """For a solver with this type and GPU: room for the answer, its capsule, and that of these columns."""
        check_device("b", self.gpu, gpu)
        library = self.library
        b = library.by_columns(self.array, dtype if self.dtype == dtype else self._answer_type(dtype, rounds))
        x = library.empty_like(b)
        return x, library.export(x), library.export(b)

    def _answer_type(self, dtype: DType, rounds: bool) -> DType:
        if self.dtype.kind in "biu":
            return dtype
        answer = np.promote_types(dtype, np.complex64) if self.dtype.kind == "c" else dtype
        if not np.can_cast(computed_in(self.dtype), answer) and not rounds:
            raise TypeError(f"b is {self.dtype}, but the matrix only {dtype}; convert one of them")
        return answer


def check_device(name: str, holder: int | None, solver: int | None) -> None:
    if solver is not None:
        _devices.check_process()
    if holder is not None and holder != solver:
        raise ValueError(f"{name} is on {_devices.name_of(holder)}, and the solver on {_devices.name_of(solver)}")


def count(name: str, value: Any) -> int | None:
    """For an option that the native module takes as an unsigned number. Counts such as 2e9 are welcome."""
    if value is not None and not (0 <= value < 2**63 and value == int(value)):
        raise ValueError(f"{name} must be a whole number and not negative, but is {value!r}")
    return None if value is None else int(value)
