"""What differs between the arrays of NumPy, CuPy and PyTorch. The last two are used only once the user has them."""

import sys
from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

Array: TypeAlias = Any
DType: TypeAlias = np.dtype[Any]


class Library(ABC):
    @abstractmethod
    def adopt(self, array: Any) -> Array:
        """The plain dense array."""

    @abstractmethod
    def csr(self, matrix: Any) -> tuple[Array, Array, Array]:
        """The offsets, indices and values, which are the matrix's own if it is in that format."""

    @abstractmethod
    def by_columns(self, array: Array, dtype: DType) -> Array:
        """Itself if it has that type and lies column after column, or else such a copy."""

    @abstractmethod
    def empty_like(self, array: Array) -> Array:
        """For an array from `by_columns`, whose layout it has too."""

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType, like: Array) -> Array:
        """Column after column, on the device of `like`."""

    @abstractmethod
    def sparse(self, offsets: Array, indices: Array, values: Array) -> Any:
        """A square CSR matrix."""

    @abstractmethod
    def export(self, array: Array) -> object:
        """A DLPack capsule. No stream is made to wait: the native module follows `stream` itself."""

    @abstractmethod
    def place(self, array: Array) -> tuple[int | None, int | None]:
        """The GPU that holds it and the current stream there, or neither."""

    @abstractmethod
    def to_host(self, array: Array) -> Array: ...

    @abstractmethod
    def from_host(self, array: Array, like: Array) -> Array: ...

    def fill(self, array: Array, values: Any) -> None:
        array[...] = values

    def dtype(self, array: Array) -> DType:
        dtype: DType = array.dtype
        return dtype


class NumPy(Library):
    def adopt(self, array: Any) -> Array:
        if is_scipys(array):
            return array.toarray()
        if np.ma.is_masked(array):
            raise ValueError("an array with masked entries cannot be solved for; fill them")
        return np.asarray(array)

    def csr(self, matrix: Any) -> tuple[Array, Array, Array]:
        if not is_scipys(matrix):
            dense = self.adopt(matrix)
            matrix = scipy.sparse.csr_array(dense.astype(computed_in(dense.dtype), copy=False))
        rows = matrix.tocsr()
        # SciPy allows spare room after the last row.
        end = max(int(rows.indptr[-1]), 0)
        return rows.indptr, rows.indices[:end], rows.data[:end]

    def by_columns(self, array: Array, dtype: DType) -> Array:
        # DLPack's first version cannot mark an array as read-only, so NumPy exports none that is.
        return np.require(array, dtype, ("F", "A", "W"))

    def empty_like(self, array: Array) -> Array:
        return np.empty(array.shape, array.dtype, "F")

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Array) -> Array:
        return np.empty(shape, dtype, "F")

    def sparse(self, offsets: Array, indices: Array, values: Array) -> Any:
        return scipy.sparse.csr_array((values, indices, offsets), shape=(len(offsets) - 1,) * 2)

    def export(self, array: Array) -> object:
        return array.__dlpack__()

    def place(self, array: Array) -> tuple[None, None]:
        return None, None

    def to_host(self, array: Array) -> Array:
        return array

    def from_host(self, array: Array, like: Array) -> Array:
        return array


class CuPy(Library):
    def __init__(self) -> None:
        self.cupy = cupy = sys.modules["cupy"]
        self.current_device, self.current_stream = cupy.cuda.runtime.getDevice, cupy.cuda.get_current_stream

    def adopt(self, array: Any) -> Array:
        return array if isinstance(array, self.cupy.ndarray) else array.toarray()

    def csr(self, matrix: Any) -> tuple[Array, Array, Array]:
        import cupyx.scipy.sparse

        if isinstance(matrix, self.cupy.ndarray):
            with matrix.device:
                rows = cupyx.scipy.sparse.csr_matrix(matrix.astype(computed_in(matrix.dtype), copy=False))
        else:
            with matrix.data.device:
                rows = matrix.tocsr()
        return rows.indptr, rows.indices, rows.data

    def by_columns(self, array: Array, dtype: DType) -> Array:
        if array.dtype == dtype and array.flags.f_contiguous:
            return array
        with array.device:
            return array.astype(dtype, order="F")

    def empty_like(self, array: Array) -> Array:
        # Switching devices takes a microsecond even if nothing changes.
        if array.data.device_id == self.current_device():
            return self.cupy.ndarray(array.shape, array.dtype, None, None, "F")
        with array.device:
            return self.empty_like(array)

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Array) -> Array:
        with like.device:
            return self.cupy.empty(shape, dtype, "F")

    def sparse(self, offsets: Array, indices: Array, values: Array) -> Any:
        import cupyx.scipy.sparse

        with values.device:
            return cupyx.scipy.sparse.csr_matrix((values, indices, offsets), shape=(len(offsets) - 1,) * 2)

    def export(self, array: Array) -> object:
        return array.__dlpack__(stream=-1)

    def place(self, array: Array) -> tuple[int, int]:
        gpu = array.data.device_id
        return gpu, self.current_stream(gpu).ptr

    def to_host(self, array: Array) -> Array:
        return array.get()

    def from_host(self, array: Array, like: Array) -> Array:
        with like.device:
            return self.cupy.asarray(array)

    def fill(self, array: Array, values: Any) -> None:
        with array.device:
            array[...] = values


class Torch(Library):
    def __init__(self) -> None:
        self.torch = torch = sys.modules["torch"]
        names = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
        self.own_types = {np.dtype(name): getattr(torch, name) for name in [*names, "complex64", "complex128"]}
        self.numpy_types = {own: dtype for dtype, own in self.own_types.items()} | {torch.bfloat16: np.dtype("float16")}

    def adopt(self, array: Any) -> Array:
        array = self._detach(array)
        return array if array.layout == self.torch.strided else array.to_dense()

    def csr(self, matrix: Any) -> tuple[Array, Array, Array]:
        rows = self.to_csr(self._detach(matrix))
        return rows.crow_indices(), rows.col_indices(), rows.values()

    def to_csr(self, matrix: Any) -> Any:
        """Differentiable."""
        blocked = matrix.layout in (self.torch.sparse_bsr, self.torch.sparse_bsc)
        return (matrix.to_sparse_coo() if blocked else matrix).to_sparse_csr()

    def by_columns(self, array: Array, dtype: DType) -> Array:
        # A conjugate or a negative may be only a flag on the tensor, which DLPack would lose.
        is_plain = array.dtype is self.own_types[dtype] and not (array.is_conj() or array.is_neg())
        if is_plain and array.ndim == 1 and array.is_contiguous():
            return array
        return array.t().to(self.own_types[dtype]).resolve_conj().resolve_neg().contiguous().t()

    def empty_like(self, array: Array) -> Array:
        return self.torch.empty_like(array)

    def empty(self, shape: tuple[int, ...], dtype: DType, like: Array) -> Array:
        return like.new_empty(shape[::-1], dtype=self.own_types[dtype]).t()

    def sparse(self, offsets: Array, indices: Array, values: Array) -> Any:
        return self.torch.sparse_csr_tensor(offsets, indices, values, (len(offsets) - 1,) * 2, check_invariants=False)

    def export(self, array: Array) -> object:
        return self.torch.utils.dlpack.to_dlpack(array)

    def place(self, array: Array) -> tuple[int | None, int | None]:
        if array.is_cuda:
            gpu = array.get_device()
            return gpu, self.torch.cuda.current_stream(gpu).cuda_stream
        if not array.is_cpu:
            raise ValueError(f"a tensor on {array.device} is neither on the host nor on an NVIDIA GPU")
        return None, None

    def to_host(self, array: Array) -> Array:
        return array.numpy(force=True)

    def from_host(self, array: Array, like: Array) -> Array:
        return self.torch.tensor(np.ascontiguousarray(array), device=like.device)

    def dtype(self, array: Array) -> DType:
        if array.dtype not in self.numpy_types:
            raise TypeError(f"{array.dtype} is not supported")
        return self.numpy_types[array.dtype]

    def _detach(self, tensor: Any) -> Any:
        has_tangent = self.torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
        if has_tangent or (tensor.requires_grad and self.torch.is_grad_enabled()):
            raise ValueError("this call would drop a tensor's gradient; use cudirect.torch.solve, or detach the tensor")
        return tensor.detach() if tensor.requires_grad else tensor


NUMPY = NumPy()
_known: dict[type, Library] = {}


def library_of(array: Any) -> Library:
    """Whatever is neither CuPy's nor PyTorch's is left to NumPy."""
    kind = type(array)
    if kind not in _known:
        packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
        _known[kind] = CuPy() if packages & {"cupy", "cupyx"} else Torch() if "torch" in packages else NUMPY
    return _known[kind]


def is_scipys(matrix: Any) -> bool:
    return scipy.sparse.issparse(matrix)


def computed_in(dtype: DType) -> DType:
    """The type that such numbers are solved in."""
    if dtype.kind in "biu":
        return np.dtype(np.float64)
    if dtype.char in "efdFD":
        return np.promote_types(dtype, np.float32).newbyteorder("=")
    raise TypeError(f"{dtype} is not supported; use float32, float64, complex64 or complex128")
