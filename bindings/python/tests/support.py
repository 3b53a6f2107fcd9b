"""The places that a user's arrays may be in, and matrices to solve."""

import importlib

import numpy as np
import pytest
import scipy.sparse as sp


class NumPy:
    def __init__(self, device):
        self.device = device

    def array(self, values):
        return values

    def matrix(self, a):
        return a

    def host(self, x):
        assert type(x) is np.ndarray
        return x


class CuPy:
    device = "cuda:0"

    def __init__(self):
        self.cupy = importlib.import_module("cupy")
        self.sparse = importlib.import_module("cupyx.scipy.sparse")

    def array(self, values):
        return self.cupy.asarray(values)

    def matrix(self, a):
        return self.sparse.csr_matrix(sp.csr_matrix(a))

    def host(self, x):
        assert type(x) is self.cupy.ndarray
        return x.get()


class Torch:
    def __init__(self, device):
        self.torch, self.device = importlib.import_module("torch"), device

    def array(self, values):
        return self.torch.tensor(values, device=self.device)

    def matrix(self, a):
        a = sp.csr_array(a)
        parts = a.indptr.astype(np.int64), a.indices.astype(np.int64), a.data
        return self.torch.sparse_csr_tensor(*map(self.array, parts), a.shape)

    def host(self, x):
        assert type(x) is self.torch.Tensor and str(x.device) == self.device
        return x.numpy(force=True)


PLACES = {
    "numpy-cpu": lambda: NumPy("cpu"),
    "torch-cpu": lambda: Torch("cpu"),
    "numpy-cuda": lambda: NumPy("cuda:0"),
    "torch-cuda": lambda: Torch("cuda:0"),
    "cupy-cuda": CuPy,
}


def places(*prefixes):
    """Runs a test with each `place` whose name starts like one of these."""
    names = [name for name in PLACES if name.startswith(prefixes or "")]
    cases = [pytest.param(name, marks=[pytest.mark.gpu] if name.endswith("cuda") else []) for name in names]
    return pytest.mark.parametrize("place", cases, indirect=True)


def laplacian(side):
    line = sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    return sp.csr_array(sp.kronsum(line, line))


def general(side, dtype=np.float64):
    """Unsymmetric and well-conditioned, with imaginary parts if the type has them."""
    a = laplacian(side) + 2 * sp.identity(side**2)
    a = sp.csr_array(a, dtype=dtype)
    a.data += 0.2 * random(a.nnz, dtype)
    return a


def random(shape, dtype=np.float64):
    real, imaginary = np.random.default_rng(1).uniform(-1, 1, (2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_solves(a, x, b, tolerance=None):
    assert x.shape == b.shape
    assert np.linalg.norm(a @ x - b) <= (tolerance or 200 * np.finfo(x.dtype).eps) * np.linalg.norm(b)
