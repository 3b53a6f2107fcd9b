"""What the solvers say of their work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.linalg import LinAlgError


@dataclass(frozen=True)
class Report:
    """How the solve of one column went."""

    steps: int
    """Iterations, or steps of refinement."""
    residual_norm: float
    """The 2-norm of ``b - A x``, computed from the answer."""
    rhs_norm: float
    relative_residual: float
    backward_error: float | None
    """After a direct solve: the largest ``|b - A x| / (|A| |x| + |b|)`` over the rows."""
    error_bound: float | None
    """After a direct solve: an estimated bound on ``max |x - exact| / max |x|``."""
    condition: float | None
    """After a direct solve: an estimate of the condition number after scaling."""
    incompatible_part: float | None
    """With a null space: the share of ``b`` that was removed, since no ``x`` could give it."""
    method: str | None
    """The direct method that found the answer."""


class Inertia(NamedTuple):
    """How many eigenvalues have each sign."""

    positive: int
    negative: int
    zero: int


class Slogdet(NamedTuple):
    """The determinant is ``sign * exp(logabsdet)``."""

    sign: float | complex
    logabsdet: float


class NotConvergedError(LinAlgError):
    """The tolerance was not reached."""

    x: Any = None
    """After an iteration: the last iterate, from which another solve can go on."""


class BatchError(LinAlgError):
    """Members of a batch have failed, and the others are solved."""

    x: Any = None
    """The answers, with NaN for those that have failed."""
    failures: dict[int, Exception]
    """The error of each such member, by its index."""


def worst(reports: Sequence[Report]) -> Report | None:
    """That of the column whose answer is the least certain."""
    return max(reports, key=lambda report: (report.error_bound or 0.0, report.relative_residual), default=None)
