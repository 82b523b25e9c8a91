"""A user's side of the CUDA stand-in, and as much of PyTorch and CuPy as names their streams."""

import ctypes
import types
from ctypes import byref, c_int64, c_uint64, c_void_p
from types import SimpleNamespace as Space


class Cuda:
    def __init__(self):
        self.library = ctypes.CDLL("libcuda.so.1")
        context = c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.load()

    def load(self):
        module, self.kernel = c_void_p(), c_void_p()
        self.call("cuModuleLoadData", byref(module), b".entry spin(")
        self.call("cuModuleGetFunction", byref(self.kernel), module, b"spin")

    def call(self, name, *arguments):
        assert getattr(self.library, name)(*arguments) == 0, name

    def count(self, name):
        value = c_int64()
        self.library.sim_count(name.encode(), byref(value))
        return value.value

    def stream(self):
        return Stream(self)

    def spin(self, stream, seconds):
        time_ns = c_uint64(round(seconds * 1e9))
        arguments = (c_void_p * 1)(ctypes.addressof(time_ns))
        self.call("cuLaunchKernel", self.kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, None)


class Stream:
    def __init__(self, cuda):
        self.cuda, self.raw = cuda, c_void_p()
        cuda.call("cuStreamCreate", byref(self.raw), 1)
        self.handle = self.raw.value

    def __cuda_stream__(self):
        return 0, self.handle

    def __del__(self):
        self.cuda.call("cuStreamDestroy_v2", self.raw)

    def spin(self, seconds):
        self.cuda.spin(self.raw, seconds)

    def synchronize(self):
        self.cuda.call("cuStreamSynchronize", self.raw)

    def capture(self, work):
        """What launches a graph of `work`."""
        graph, executable = c_void_p(), c_void_p()
        self.cuda.call("cuStreamBeginCapture_v2", self.raw, 0)
        work()
        self.cuda.call("cuStreamEndCapture", self.raw, byref(graph))
        self.cuda.call("cuGraphInstantiateWithFlags", byref(executable), graph, c_uint64(0))
        return lambda: self.cuda.call("cuGraphLaunch", executable, self.raw)


class Framework(types.ModuleType):
    """A test steers it by its `device` and its `handle`."""

    device = handle = 0


class Torch(Framework):
    def __init__(self, vendor="cuda", available=True, private_calls=True):
        super().__init__("torch")
        self.kind = "mlu" if vendor == "mlu" else "cuda"
        self.version = Space(hip="7.0" if vendor == "hip" else None)
        self.cuda = Space(is_available=lambda: False)
        backend = Space(
            is_available=lambda: available,
            is_initialized=lambda: available,
            init=lambda: None,
            current_stream=self.stream,
        )
        setattr(self, self.kind, backend)
        self._C = Space()
        if private_calls:
            self._C._cuda_getDevice = lambda: self.device
            self._C._cuda_getCurrentRawStream = lambda device: self.handle

    def stream(self):
        device = Space(type=self.kind, index=self.device)
        return Space(device=device, **{f"{self.kind}_stream": self.handle})


class Cupy(Framework):
    def __init__(self, vendor="cuda"):
        super().__init__("cupy")
        self.pool_bytes = 0
        self.cuda = Space(
            is_available=lambda: True,
            runtime=Space(is_hip=vendor == "hip"),
            get_device_id=lambda: self.device,
            get_current_stream=lambda device=-1: self.stream(),
        )

    def stream(self):
        return Space(ptr=self.handle, device_id=self.device if self.handle else -1)

    def get_default_memory_pool(self):
        return Space(total_bytes=lambda: self.pool_bytes)
