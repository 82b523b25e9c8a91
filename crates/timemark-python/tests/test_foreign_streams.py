"""The streams of other libraries than PyTorch and CuPy, and of other contexts."""

import sys
import types
from ctypes import byref, c_void_p
from types import SimpleNamespace as Space

import pytest
from stand_in import Torch

import timemark

pytestmark = pytest.mark.stand_in
QUICK = {"warm_up": 0, "samples": (5, 30)}


@pytest.fixture
def torch_is_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", Torch())


def test_a_stream_that_is_also_a_number_needs_no_vendor(cuda):
    stream = cuda.stream()

    class CUstream:
        __cuda_stream__ = stream.__cuda_stream__

        def __index__(self):
            return stream.handle

    result = timemark.bench(lambda: stream.spin(1e-4), queue=CUstream(), **QUICK)
    assert result.time == pytest.approx(1e-4, rel=0.02) and not result.all_queues


def test_a_stream_of_warp_is_not_taken_for_one_of_pytorch(cuda, torch_is_imported):
    def device_of(handle, ordinal):
        stream = Space(cuda_stream=handle, device=Space(ordinal=ordinal))
        stream.__cuda_stream__ = lambda: (0, handle)
        return timemark.Queue(stream).device.id

    stream = cuda.stream()
    assert (device_of(stream.handle, 0), device_of(None, 1)) == ("cuda:0", "cuda:1")


def test_the_default_stream_is_followed_into_another_context(python):
    python("""
        import sys, stand_in
        from ctypes import byref, c_void_p
        cuda, profiler = stand_in.Cuda(), timemark.Profiler()
        sys.modules["torch"] = stand_in.Torch()
        track = profiler.track("compute")
        track.region("primary").open().close()

        cuda.call("cuCtxCreate_v2", byref(c_void_p()), 0, 0)
        cuda.load()
        with track.region("other"):
            cuda.spin(None, 0.2)
        assert profiler.finish().region("other").total >= 0.199
        assert cuda.count("violations") == 0
    """)


def test_the_default_stream_is_followed_past_a_reset(python):
    python("""
        import sys, stand_in
        cuda, profiler = stand_in.Cuda(), timemark.Profiler()
        sys.modules["torch"] = stand_in.Torch()
        track = profiler.track("compute")
        track.region("before").open().close()
        cuda.call("cuDevicePrimaryCtxReset_v2", 0)
        track.region("after").open().close()
        assert profiler.finish().region("after").timed == 1
        assert cuda.count("violations") == 0
    """)


class Jax(types.ModuleType):
    """Computes on one stream, and follows each computation with 60 us on another."""

    def __init__(self, cuda):
        super().__init__("jax")
        self.cuda, self.compute, self.callbacks = cuda, cuda.stream(), cuda.stream()
        self.config = Space(jax_default_device=None)
        self.local_hardware_id = 0
        self.jit = self.block_until_ready = lambda value: value
        self.ShapeDtypeStruct = self.default_device = lambda *_: memoryview(b"")

    def local_devices(self, backend):
        return [self]

    def buffer_callback(self, callback, _):
        return lambda: callback(Space(stream=self.compute.handle), None)

    def add(self):
        event = c_void_p()
        self.compute.spin(2e-4)
        self.cuda.call("cuEventCreate", byref(event), 2)
        self.cuda.call("cuEventRecord", event, self.compute.raw)
        self.cuda.call("cuStreamWaitEvent", self.callbacks.raw, event, 0)
        self.cuda.call("cuEventDestroy_v2", event)
        self.callbacks.spin(6e-5)


@pytest.mark.parametrize("torch", [None, Torch()])
def test_jax_is_timed_without_its_callbacks(cuda, monkeypatch, torch):
    jax = Jax(cuda)
    bridge = Space(backends_are_initialized=lambda: True)
    modules = {"jax": jax, "jax.experimental.buffer_callback": jax, "jax._src.xla_bridge": bridge}
    for name, module in (modules | {"torch": torch, "cupy": None}).items():
        monkeypatch.setitem(sys.modules, name, module)
    assert timemark.bench(jax.add, **QUICK).time == pytest.approx(2e-4, rel=0.02)
    jax.callbacks.synchronize()
