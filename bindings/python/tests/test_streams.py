"""The order of our work among the caller's, on a GPU."""

import importlib

import numpy as np
import pytest
from support import assert_solves, laplacian, places, random

import cudirect

SLOWLY = r"""extern "C" __global__ void slowly(double* to, const double* from, long long n) {
    for (const long long start = clock64(); clock64() - start < 200000000;) {}
    for (long long i = threadIdx.x; i < n; i += blockDim.x) to[i] = from[i];
}"""


class Streams:
    """Side streams of the place's library, which do not wait for the default one."""

    def __init__(self, place):
        self.cupy = importlib.import_module("cupy")
        self.torch = getattr(place, "torch", None)
        self.kernel = self.cupy.RawKernel(SLOWLY, "slowly")
        self.kernel.compile()

    def new(self):
        return self.torch.cuda.Stream() if self.torch else self.cupy.cuda.Stream(non_blocking=True)

    def on(self, stream):
        return self.torch.cuda.stream(stream) if self.torch else stream

    def is_busy(self, stream):
        return not (stream.query() if self.torch else stream.done)

    def address(self, array):
        return array.data_ptr() if self.torch else array.data.ptr

    def copy_slowly(self, stream, to, source):
        """Writes a tenth of a second from now."""
        arguments = (np.uint64(self.address(to)), np.uint64(self.address(source)), np.int64(len(source)))
        with self.cupy.cuda.ExternalStream(stream.cuda_stream) if self.torch else stream:
            self.kernel((1,), (256,), arguments)

    def wait(self):
        self.cupy.cuda.Device().synchronize()


@places("cupy", "torch-cuda")
def test_solves_wait_for_a_slow_kernel_on_a_side_stream(place):
    a, b, streams = laplacian(60), random(3600), Streams(place)
    factors, krylov = cudirect.factor(place.matrix(a)), cudirect.Krylov(place.matrix(a), M="amg", rtol=1e-12)
    source, side = place.array(b), streams.new()
    for solve in factors.apply, factors.solve, krylov.solve:
        with streams.on(side):
            # Loading kernels and taking memory wait for the whole device, so that comes first.
            place.host(2 * solve(0 * source + 1))
            given = 0 * source
            streams.copy_slowly(side, given, source)
            assert streams.is_busy(side)
            x = 2 * solve(given)
            assert streams.is_busy(side) or solve != factors.apply
            assert_solves(a, place.host(x), 2 * b, 1e-11)


@places("cupy", "torch-cuda")
def test_a_refactor_waits_for_its_values(place):
    a, b, streams = laplacian(60), random(3600), Streams(place)
    matrix, doubled, side = place.matrix(a), place.array(2 * a.data), streams.new()
    factors = cudirect.factor(matrix)
    factors.refactor(matrix)
    streams.wait()
    with streams.on(side):
        streams.copy_slowly(side, matrix.values() if streams.torch else matrix.data, doubled)
        factors.refactor(matrix)
    assert_solves(2 * a, factors.solve(b), b, 1e-12)


@places("cupy", "torch-cuda")
@pytest.mark.parametrize("points", [60, 400])
def test_inputs_may_be_dropped_while_work_is_queued(place, points):
    a, b, streams = laplacian(points), random(points**2), Streams(place)
    factors, source, side = cudirect.factor(place.matrix(a)), place.array(b), streams.new()
    scratch = 0 * source
    with streams.on(side):
        spare = [factors.apply(source) for _ in range(12)]
    # They belong to the default stream, whose pool would hand them out again at once.
    inputs, more = [source * (k + 1) for k in range(8)], [source * np.nan for _ in range(8)]
    del spare, more
    streams.wait()
    with streams.on(side):
        streams.copy_slowly(side, scratch, source)
        answers = [factors.apply(inputs.pop(0)) for _ in range(8)]
    litter = [source * np.nan for _ in range(8)]
    assert streams.is_busy(side)
    del factors, litter
    streams.wait()
    for k, x in enumerate(answers):
        assert_solves(a, place.host(x), (k + 1) * b, 1e-10)


@places("cupy")
def test_a_long_loop_keeps_few_inputs(place):
    factors, x = cudirect.factor(place.matrix(laplacian(400))), place.array(random(160_000))
    pool = place.cupy.get_default_memory_pool()
    before = pool.used_bytes()
    for _ in range(300):
        x = factors.apply(x) * 1e-4
    assert pool.used_bytes() - before < 20 * x.nbytes
    del factors
    assert pool.used_bytes() <= before


@places("cupy", "torch-cuda")
def test_apply_copies_nothing(place):
    torch = importlib.import_module("torch")
    factors, b = cudirect.factor(place.matrix(laplacian(60))), place.array(random(3600))
    factors.apply(b)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        factors.apply(b)
        torch.cuda.synchronize()
    on_device = [event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    assert on_device and not any("memcpy" in name.lower() for name in on_device), on_device


@places("cupy")
def test_a_stream_that_is_being_captured_is_refused(place):
    a, b = laplacian(5), random(25)
    factors, given, stream = cudirect.factor(place.matrix(a)), place.array(b), place.cupy.cuda.Stream()
    with stream:
        factors.apply(given)
        stream.synchronize()
        stream.begin_capture()
        with pytest.raises(ValueError, match="being captured"):
            factors.apply(given)
        stream.end_capture()
        assert_solves(a, place.host(factors.apply(given)), b)
