"""The direct solvers."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.sparse

from . import _devices
from ._arguments import Columns, Matrix, NullSpace, count
from ._inverse import Inverse
from ._libraries import NUMPY, Array, is_scipys, library_of
from ._results import Inertia, Report, Slogdet, worst

Trans: TypeAlias = Literal["N", "T", "H"]

# A sparse right-hand side is made dense by so many columns at a time.
_BLOCK = 64


class Factors(Inverse):
    """The factors of a matrix, from `factor`. As a ``LinearOperator`` they are its inverse, by checked solves.

    A right-hand side has the shape ``(n,)`` or ``(n, k)``. The answer has the same shape, library and device.
    """

    reports: tuple[Report, ...] = ()
    """One for each column of the last `solve`. There are none after a failure."""

    inverse_error: float | None = None
    """The estimated error of the last `inverse_diagonal` or `inverse_entries`, as a share of the largest entry."""

    def solve(self, b: Any, trans: Trans = "N") -> Array:
        """Solves ``A x = b``, or with the transpose (``"T"``) or the conjugate transpose (``"H"``).

        The answer is refined and checked. One that cannot be trusted raises ``numpy.linalg.LinAlgError``.
        """
        return self._solve(b, trans, rounds=False)

    def apply(self, b: Any, trans: Trans = "N") -> Array:
        """The same with no refinement and no check, for inner loops. With ``b`` on the GPU, it only enqueues."""
        return self._apply(b, trans)

    def refactor(self, A: Any) -> None:
        """Factors new values on the same pattern, without a new analysis.

        Another pattern or a NaN raises ``ValueError`` and changes nothing. After any other failure, solves are refused
        until a later call succeeds.
        """
        self._update(A)

    def slogdet(self) -> Slogdet:
        """The determinant's sign and the logarithm of its magnitude, like ``numpy.linalg.slogdet``."""
        sign, log_abs = self._native.log_determinant()
        return Slogdet(sign if self.dtype.kind == "c" else sign.real, log_abs)

    def inverse_diagonal(self) -> Array:
        """The diagonal of the inverse, in about the time of a factorisation, in the library of the matrix."""
        return self._select(self.shape[0], None)

    def inverse_entries(self) -> Any:
        """The entries of the inverse where the matrix stores its own, as a CSR matrix of its library."""
        library, like = self._home.library, self._home.like
        offsets, indices = (np.frombuffer(part, np.int32).copy() for part in self._native.pattern())
        values = self._select(len(indices), False)
        return library.sparse(library.from_host(offsets, like), library.from_host(indices, like), values)

    @property
    def report(self) -> Report | None:
        """That of the last `solve`; among several columns, of the one with the largest error bound."""
        return worst(self.reports)

    @property
    def inertia(self) -> Inertia | None:
        """The signs of the eigenvalues, after Cholesky or LDLT of a Hermitian matrix, and only if they are certain."""
        signs = self._native.summary()["inertia"]
        return None if signs is None else Inertia(*signs)

    @property
    def method(self) -> str:
        """The method that made them. It is ``"auto"`` only where no factor fits, and multigrid CG solves instead."""
        return str(self._native.summary()["method"])

    @property
    def fallback(self) -> str | None:
        """Why a slower method has taken over, if one has."""
        why: str | None = self._native.summary()["fallback"]
        return why

    @property
    def nnz(self) -> int:
        """The entries of the factors."""
        return int(self._native.summary()["nnz"])

    @property
    def nbytes(self) -> int:
        """The bytes that those are stored in."""
        return int(self._native.summary()["nbytes"])

    def matvec(self, b: Any) -> Array:
        """`solve`, with ``b`` rounded to the precision of the matrix."""
        return self._solve(b, "N", rounds=True)

    def rmatvec(self, b: Any) -> Array:
        """The same for the conjugate transpose."""
        return self._solve(b, "H", rounds=True)

    __matmul__ = matmat = matvec
    rmatmat = rmatvec

    def _select(self, size: int, transposed: bool | None) -> Array:
        self.inverse_error = None
        entries, capsule, stream = self._home.prepare(size)
        self.inverse_error = self._native.select(capsule, transposed, stream)
        return entries

    def _solve(self, b: Any, trans: str, rounds: bool) -> Array:
        self.reports = ()
        columns = Columns(b, self.shape[0])
        x, answer, given = columns.prepare(self.dtype, self._gpu, rounds)
        self.reports = tuple(Report(**fields) for fields in self._native.solve(answer, given, trans, columns.stream))
        return x


def factor(
    A: Any,
    method: str = "auto",
    *,
    device: str | None = None,
    triangle: Literal["lower", "upper"] | None = None,
    symmetry: Literal["symmetric", "hermitian"] | None = None,
    ordering: str | Sequence[int] = "auto",
    null_space: NullSpace = None,
    single_precision: bool = False,
    nearly_singular: bool = False,
    explicit_inverse: bool = True,
    memory_budget: int | None = None,
) -> Factors:
    """Factors a square matrix of SciPy, CuPy or PyTorch. Later changes to ``A`` do not reach the factors.

    Args:
        method: ``"auto"``, ``"Cholesky"``, ``"LDLT"``, ``"LU"``, ``"LU_dense"``, ``"LU_host"`` or ``"QR_host"``.
        device: ``"cpu"``, ``"cuda"`` or such as ``"cuda:1"``. By default it is the GPU that holds ``A``, or else the
            first GPU, or else the CPU.
        triangle: Says that ``A`` is this half of a symmetric or Hermitian matrix.
        symmetry: How a complex triangle is mirrored.
        ordering: ``"auto"``, ``"nested_dissection"``, ``"minimum_degree"``, or the unknowns in the order of their
            elimination.
        null_space: For a singular matrix: ``"constant"`` on each connected component, or the null vectors as columns.
        single_precision: Keeps the factors in float32. `Factors.solve` still refines to float64.
        nearly_singular: Accepts a matrix that is singular to working precision, as inverse iteration needs it.
        explicit_inverse: Whether memory and setup may go into a dense inverse that shortens each solve.
        memory_budget: The most bytes that the factors may take.

    Raises:
        numpy.linalg.LinAlgError: The matrix is singular, or does not suit the method.
    """
    a = Matrix.of(A)
    recipe = direct_options(method, triangle, symmetry, ordering, nearly_singular, memory_budget)
    recipe |= {"single_precision": bool(single_precision), "explicit_inverse": bool(explicit_inverse)}
    return Factors(a, recipe, null_space, _devices.choose(device, a.gpu))


def direct_options(
    method: str,
    triangle: str | None,
    symmetry: str | None,
    ordering: str | Sequence[int],
    nearly_singular: bool,
    memory_budget: int | None,
) -> dict[str, Any]:
    """As the native module takes them."""
    if not isinstance(ordering, str):
        library = library_of(ordering)
        rows = library.to_host(library.adopt(ordering)).tolist()
        ordering = [count("a row in the ordering", row) or 0 for row in rows]
    return {
        "method": str(method),
        "triangle": triangle and str(triangle),
        "symmetry": symmetry and str(symmetry),
        "ordering": ordering,
        "single_precision": False,
        "nearly_singular": bool(nearly_singular),
        "explicit_inverse": False,
        "memory_budget": count("memory_budget", memory_budget),
    }


def spsolve(
    A: Any,
    b: Any,
    permc_spec: str | None = None,
    use_umfpack: bool = True,
    *,
    method: str = "auto",
    device: str | None = None,
) -> Array:
    """Solves ``A x = b`` once, in place of ``scipy.sparse.linalg.spsolve``.

    As there, a single column comes back as a vector, and a sparse ``b`` of several columns gives a sparse answer.
    ``permc_spec`` and ``use_umfpack`` are accepted and ignored. ``method`` and ``device`` are those of `factor`.

    Raises:
        numpy.linalg.LinAlgError: The matrix is singular, or the answer cannot be trusted.
    """
    a = Matrix.of(A)
    is_sparse = is_scipys(b) and b.ndim == 2 and b.shape[1] > 1
    b = b.tocsc() if is_sparse else b
    first = Columns(b[:, :1] if is_sparse else b, a.shape[0])
    a.widen_for(first)
    # A few solves do not repay an inverse.
    factors = factor(a, method, device=a.device_for(first, device), explicit_inverse=False)
    if not is_sparse:
        x = factors.solve(first.array)
        return x.reshape(-1) if x.ndim == 2 and x.shape[1] == 1 else x
    blocks = (factors.solve(NUMPY.adopt(b[:, start : start + _BLOCK])) for start in range(0, b.shape[1], _BLOCK))
    return type(b)(scipy.sparse.hstack([type(b)(block) for block in blocks], format="csc"))
