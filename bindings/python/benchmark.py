"""Times the package beside SciPy and CuPy on a GPU, and prints one line of JSON for each measurement.

    python benchmark.py square.mtx kkt.mtx --only apply spsolve

Each measurement has a process of its own, so that it pays its own start-up and can be stopped at the limit.
"""

import argparse
import json
import multiprocessing
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.linalg

import cudirect

Figures = dict[str, float]


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def per_call(call: Callable[[], Any], wait: Callable[[], Any]) -> float:
    """As `cudirect bench direct` does it: the median of five samples of about 20 ms, with no wait between calls."""

    def sample(calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    call()
    calls = int(min(max(0.02 / sample(1), 1), 2000))
    return statistics.median([sample(calls) for _ in range(6)][1:])


def checked(a: Any, b: Any, solve: Callable[[], Any], repeats: int) -> Figures:
    """The first call, and the median of any later ones."""
    x, first = timed(solve)
    later = [timed(solve)[1] for _ in range(repeats)]
    figures = {"first_seconds": first, "relative_residual": float(np.linalg.norm(b - a @ x) / np.linalg.norm(b))}
    return figures | ({"seconds": statistics.median(later)} if later else {})


def on_gpu(a: Any, b: Any) -> tuple[Any, Any, Any]:
    """The matrix, the right-hand side, and CuPy's solvers."""
    import cupy
    import cupyx.scipy.sparse.linalg

    return cupyx.scipy.sparse.csr_matrix(a), cupy.asarray(b), cupyx.scipy.sparse.linalg


def apply(a: Any, b: Any) -> Figures:
    import torch

    (matrix, given, _), tensor = on_gpu(a, b), torch.tensor(b, device="cuda")
    factors = cudirect.factor(matrix)
    return {
        "cupy_seconds": per_call(lambda: factors.apply(given), torch.cuda.synchronize),
        "torch_seconds": per_call(lambda: factors.apply(tensor), torch.cuda.synchronize),
        "checked_seconds": per_call(lambda: factors.solve(given), torch.cuda.synchronize),
    }


def spsolve(a: Any, b: Any) -> Figures:
    return checked(a, b, lambda: cudirect.spsolve(a, b, device="cuda"), 5)


def scipy_spsolve(a: Any, b: Any) -> Figures:
    return checked(a, b, lambda: scipy.sparse.linalg.spsolve(a, b), 0)


def cupy_spsolve(a: Any, b: Any) -> Figures:
    matrix, given, linalg = on_gpu(a, b)
    return checked(a, b, lambda: linalg.spsolve(matrix, given).get(), 0)


def cupy_splu(a: Any, b: Any) -> Figures:
    matrix, given, linalg = on_gpu(a, b)
    factors, seconds = timed(lambda: linalg.splu(matrix))
    return {"factor_seconds": seconds} | checked(a, b, lambda: factors.solve(given).get(), 1)


def cublas_batch(a: Any, b: Any) -> Figures:
    """cuBLAS's dense LU for members like those of `cudirect bench direct --batch 100000`."""
    import cupy
    from cupy_backends.cuda.libs import cublas

    members, rows, handle = 100_000, len(b), cupy.cuda.device.get_cublas_handle()
    scales = cupy.random.uniform(0.5, 2, (members, rows))
    given = cupy.asarray(a.toarray()) * scales[:, None] * scales[:, :, None]
    factors, x = given.copy(), cupy.empty((members, rows))
    pointers = [own.data.ptr + own.strides[0] * cupy.arange(members, dtype="u8") for own in (factors, x)]
    pivots, verdicts, verdict = cupy.empty((members, rows), "i4"), cupy.empty(members, "i4"), np.zeros(1, "i4")
    lu = (pointers[0].data.ptr, rows, pivots.data.ptr)

    def median(overwritten: Any, start: Any, call: Callable[[], Any]) -> float:
        def sample() -> float:
            overwritten[...] = start
            cupy.cuda.runtime.deviceSynchronize()
            return timed(lambda: (call(), cupy.cuda.runtime.deviceSynchronize()))[1]

        return statistics.median([sample() for _ in range(6)][1:])

    def solve() -> None:
        cublas.dgetrsBatched(handle, 0, rows, 1, *lu, pointers[1].data.ptr, rows, verdict.ctypes.data, members)

    factoring = median(factors, given, lambda: cublas.dgetrfBatched(handle, rows, *lu, verdicts.data.ptr, members))
    return {"factor_seconds": factoring, "apply_seconds": median(x, cupy.asarray(b), solve)}


USUAL = (apply, spsolve, scipy_spsolve, cupy_spsolve, cupy_splu)
MEASUREMENTS = {work.__name__: work for work in (*USUAL, cublas_batch)}


def measure(file: Path, name: str) -> None:
    a = scipy.sparse.csr_matrix(scipy.io.mmread(file))
    try:
        figures: dict[str, Any] = MEASUREMENTS[name](a, a @ np.random.default_rng(0).uniform(-1, 1, a.shape[0]))
    except (MemoryError, RuntimeError) as error:
        figures = {"error": str(error)}
    print(json.dumps({"matrix": file.stem, "measurement": name} | figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, help="matrices in Matrix Market files")
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=[work.__name__ for work in USUAL])
    parser.add_argument("--limit", type=float, default=60, help="the most seconds for one measurement")
    arguments = parser.parse_args()
    for file in arguments.files:
        for name in arguments.only:
            process = multiprocessing.get_context("spawn").Process(target=measure, args=(file, name))
            process.start()
            process.join(arguments.limit)
            if process.is_alive():
                process.kill()
                print(json.dumps({"matrix": file.stem, "measurement": name, "error": "past the limit"}), flush=True)
            process.join()


if __name__ == "__main__":
    main()
