"""What the frameworks call a stream, and which one is current. It imports none of them."""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

from ._errors import DeviceError, MisuseError

# A vendor, a device if it is known, a handle, and the object that keeps the handle alive.
Stream = tuple[str, int | None, int, object]
Follower = Callable[[], Stream]


def describe(stream: Any, vendor: str | None, device: int | None) -> Stream:
    """The stream that a user's object or raw handle stands for."""
    # A stream of cuda.bindings is also its own handle.
    is_number = hasattr(stream, "__index__") and not hasattr(stream, "__cuda_stream__")
    if is_number and not isinstance(stream, bool):
        if vendor is None:
            raise MisuseError('a raw handle needs its vendor, as in Queue(handle, "cuda")')
        if not 0 <= operator.index(stream) <= 2 * sys.maxsize + 1:
            raise MisuseError(f"{stream} is no handle; give the address of a stream or a queue")
        return vendor.strip().lower(), device, operator.index(stream), None
    own_vendor, own_device, handle = _recognize(stream)
    if vendor is not None and vendor.strip().lower() != own_vendor:
        raise MisuseError(f"this stream's vendor is {own_vendor}, not {vendor}; leave that out")
    if own_device is not None and device not in (None, own_device):
        raise MisuseError(f"this stream's device is {own_device}, not {device}; leave that out")
    return own_vendor, device if own_device is None else own_device, handle, stream


def _recognize(stream: Any) -> tuple[str, int | None, int]:
    # The frameworks come before the protocol, which their ROCm builds speak too, and which does
    # not tell the device of a default stream.
    torch, cupy, pyopencl = map(sys.modules.get, ("torch", "cupy", "pyopencl"))
    if hasattr(stream, "mlu_stream"):
        return "mlu", stream.device.index, stream.mlu_stream
    # Other libraries give their streams the same attributes, with devices of their own kinds.
    device = getattr(stream, "device", None)
    is_of_torch = torch and hasattr(device, "type") and hasattr(device, "index")
    if is_of_torch and hasattr(stream, "cuda_stream"):
        return _vendor_of_torch(torch), stream.device.index, stream.cuda_stream
    if is_of_torch and hasattr(stream, "stream_id"):
        return _recognize(_with_handle(torch, stream))
    if cupy and hasattr(stream, "ptr") and hasattr(stream, "device_id"):
        index = cupy.cuda.get_device_id() if stream.device_id < 0 else stream.device_id
        return _vendor_of_cupy(cupy), index, stream.ptr
    if pyopencl and isinstance(stream, pyopencl.CommandQueue):
        if not stream.properties & pyopencl.command_queue_properties.PROFILING_ENABLE:
            raise MisuseError(
                "this queue keeps no times; create it with "
                "properties=pyopencl.command_queue_properties.PROFILING_ENABLE"
            )
        return "opencl", None, stream.int_ptr
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        # The protocol's first draft made it an attribute.
        match protocol() if callable(protocol) else protocol:
            case (0, None):
                # Warp's null stream.
                return "cuda", getattr(device, "ordinal", None), 0
            case (0, handle) if hasattr(handle, "__index__") and operator.index(handle) >= 0:
                return "cuda", None, operator.index(handle)
            case other:
                raise MisuseError(f"__cuda_stream__ gave {other!r}, and not (0, handle)")
    raise MisuseError(
        f"a {type(stream).__name__} is no stream; give one of PyTorch or CuPy, a pyopencl queue, "
        "an object with __cuda_stream__, a raw handle with its vendor, or Queue.host()"
    )


def _with_handle(torch: Any, stream: Any) -> Any:
    """A plain `torch.Stream`, which hides its handle, as one of its own vendor."""
    kind = stream.device.type
    if kind not in ("cuda", "mlu"):
        raise MisuseError(f"a stream of {kind} cannot be timed; for the CPU give Queue.host()")
    return getattr(torch, kind).Stream(
        stream_id=stream.stream_id, device_index=stream.device_index, device_type=stream.device_type
    )


def handle_of_event(event: Any) -> int:
    """The `cl_event` of a pyopencl event."""
    pyopencl = sys.modules.get("pyopencl")
    if not (pyopencl and isinstance(event, pyopencl.Event)):
        raise MisuseError(f"attach takes a pyopencl Event, not a {type(event).__name__}")
    return int(event.int_ptr)


def _vendor_of_torch(torch: Any) -> str:
    return "hip" if torch.version.hip else "cuda"


def _vendor_of_cupy(cupy: Any) -> str:
    return "hip" if cupy.cuda.runtime.is_hip else "cuda"


@functools.cache
def _follow_torch(torch: Any, torch_mlu: Any) -> Follower | None:
    backend = torch.mlu if torch_mlu and torch.mlu.is_available() else torch.cuda
    if not backend.is_available():
        return None
    try:
        # The private calls of Inductor's own code. `current_stream()` costs more than two marks.
        get_device, get_handle = torch._C._cuda_getDevice, torch._C._cuda_getCurrentRawStream
    except AttributeError:
        get_device = None
    if get_device is None or backend is not torch.cuda:
        return lambda: describe(backend.current_stream(), None, None)
    backend.init()
    vendor = _vendor_of_torch(torch)

    def current() -> Stream:
        device = get_device()
        # PyTorch never destroys a stream, so nothing needs keeping alive.
        return vendor, device, get_handle(device), None

    return current


@functools.cache
def _follow_cupy(cupy: Any) -> Follower | None:
    if not cupy.cuda.is_available():
        return None
    vendor = _vendor_of_cupy(cupy)

    def current() -> Stream:
        device = cupy.cuda.get_device_id()
        stream = cupy.cuda.get_current_stream(device)
        return vendor, device, stream.ptr, stream

    return current


def follower(framework: Any) -> Follower:
    """What gives the current stream of the module `torch` or `cupy`, or with `None` of either."""
    if framework is None:
        return _current
    if framework.__name__ == "torch":
        return lambda: (_follow_torch(framework, sys.modules.get("torch_mlu")) or _none)()
    if framework.__name__ == "cupy":
        return lambda: (_follow_cupy(framework) or _none)()
    raise MisuseError(f"{framework.__name__} has no current stream to follow; give torch or cupy")


def _current() -> Stream:
    modules = sys.modules
    torch, cupy = modules.get("torch"), modules.get("cupy")
    of_cupy = _follow_cupy(cupy) if cupy else None
    # Libraries import both for their own reasons, so one that has not used a device is passed over.
    if of_cupy and not (torch and _has_started(torch, modules.get("torch_mlu"))):
        return of_cupy()
    stream = (torch and _follow_torch(torch, modules.get("torch_mlu")) or _none)()
    if of_cupy and (other := of_cupy())[:3] != stream[:3] and _is_in_use(cupy, other):
        raise MisuseError(
            "PyTorch and CuPy are both in use, and their current streams differ; "
            "say which to follow with queue=torch or queue=cupy, or give a stream"
        )
    return stream


def _has_started(torch: Any, torch_mlu: Any) -> bool:
    return bool((torch.mlu if torch_mlu else torch.cuda).is_initialized())


def _is_in_use(cupy: Any, current: Stream) -> bool:
    # The default streams are 0, 1 and 2.
    return current[2] > 2 or cupy.get_default_memory_pool().total_bytes() > 0


def _none() -> Stream:
    error = DeviceError(
        "no queue was given, and neither PyTorch nor CuPy is imported with a device whose stream "
        "could be followed; give queue=timemark.Queue(stream), or Queue.host() to time the host"
    )
    error.kind = "no_device"
    raise error
