"""Sparse linear solvers for NVIDIA GPUs, on the matrices and arrays of SciPy, CuPy and PyTorch.

``spsolve`` solves one system, and ``factor`` keeps the factors for more. ``cg``, ``gmres`` and ``bicgstab`` iterate,
with ``amg`` or another ``preconditioner``. ``cudirect.torch`` has a differentiable solve. Without a GPU, all run on
the CPU.
"""

from ._direct import Factors, factor, spsolve
from ._iterative import Krylov, bicgstab, cg, gmres
from ._native import VERSION
from ._preconditioners import Preconditioner, amg, preconditioner
from ._results import Inertia, NotConvergedError, Report, Slogdet

__version__ = VERSION

__all__ = [
    "Factors",
    "Inertia",
    "Krylov",
    "NotConvergedError",
    "Preconditioner",
    "Report",
    "Slogdet",
    "amg",
    "bicgstab",
    "cg",
    "factor",
    "gmres",
    "preconditioner",
    "spsolve",
]
