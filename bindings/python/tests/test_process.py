"""The package among threads, processes and other packages."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import pytest
from support import assert_solves, laplacian, places, random

import cudirect

PRELUDE = """
import sys, numpy as np, scipy.sparse as sp, cudirect
a, b = sp.diags([-1.0, 3.0, -1.0], [-1, 0, 1], shape=(100_000, 100_000)), np.ones(100_000)
"""


def run(script, **environment):
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"} | environment
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + script], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_needs_only_numpy_and_scipy_and_no_gpu():
    script = "print(cudirect.factor(a).device, {'torch', 'cupy'} & set(sys.modules))"
    assert run(script, CUDA_VISIBLE_DEVICES="") == "cpu set()\n"
    needed = [line.partition(">")[0] for line in metadata.requires("cudirect") if "extra" not in line]
    assert needed == ["numpy", "scipy"] and cudirect.__version__ == metadata.version("cudirect")


def test_the_folders_of_nvidias_wheels_are_found(tmp_path):
    for folder in "cublas/lib", "cu13/lib", "cu13/include":
        (tmp_path / "nvidia" / folder).mkdir(parents=True)
    found = run("print(*cudirect._devices.library_folders(), sep='\\n')", PYTHONPATH=str(tmp_path)).splitlines()
    own = [Path(line).parent.name for line in found if line.startswith(str(tmp_path))]
    assert own == ["cu13", "cublas"]


@pytest.mark.gpu
def test_the_libraries_come_from_those_wheels(tmp_path):
    script = """
factors = cudirect.factor(a.tocsr()[:50, :50], "LU_dense", device="cuda")
assert abs(factors.solve(b[:50])[25] - 1) < 1e-9
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libnvrtc.so" in line or "libcusolver" in line})
"""
    # The driver itself is no wheel, and a container may have it on that path alone.
    path = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    driver = ":".join(folder for folder in path if Path(folder, "libcuda.so.1").exists())
    files = run(script, LD_LIBRARY_PATH=driver, CUDIRECT_CACHE=str(tmp_path)).split()
    assert len(files) == 2 and all("site-packages/nvidia/" in file for file in files), files


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_forked_child_solves_on_the_cpu(device):
    script = f"""
import multiprocessing.pool
def solve(device):
    try:
        return round(cudirect.spsolve(a, b, device=device)[50_000])
    except RuntimeError as error:
        return str(error)[:28]
def share(_):
    krylov = cudirect.Krylov(a, device="cpu")
    with multiprocessing.pool.ThreadPool(4) as threads:
        return len(threads.map(krylov.solve, [b] * 16))
print(solve("{device}"))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(solve, ["cpu", "{device}"]), *pool.map(share, [0]))
"""
    assert run(script) == f"1\n1 {1 if device == 'cpu' else 'CUDA does not survive a fork'} 16\n"


def test_other_threads_run_meanwhile():
    a, worker_is_inside, ticks = laplacian(300), threading.Event(), 0
    factors = cudirect.factor(a, device="cpu")
    native = cudirect._arguments.Matrix.of(a).export(factors._device)

    def work():
        worker_is_inside.set()
        factors._native.update(native, None)
        worker_is_inside.clear()

    # Only a call that releases the lock now lets another thread in.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)
    try:
        worker = threading.Thread(target=work)
        worker.start()
        while worker.is_alive():
            ticks += worker_is_inside.is_set()
            time.sleep(0)
    finally:
        sys.setswitchinterval(interval)
    assert ticks > 0


@places()
def test_threads_share_factors(place):
    a, b = laplacian(40), random(1600)
    factors = cudirect.factor(place.matrix(a), device=place.device)

    def work(k):
        matrix, given = place.matrix(a), place.array(k * b)
        factors.refactor(matrix)
        return [cudirect.cg(matrix, given, M=factors)[0], factors.solve(given), factors.apply(given)]

    with ThreadPoolExecutor(4) as pool:
        for k, answers in enumerate(pool.map(work, range(1, 17)), 1):
            for x in answers:
                assert_solves(a, place.host(x), k * b, 1e-8)
