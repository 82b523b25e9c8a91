"""The stream that JAX computes on, for benchmarks. It neither imports JAX nor starts it.

JAX follows each computation with a host callback on another stream. Timed with all the streams of
the device, its work would read 50 to 200 us too long.
"""

import functools
import importlib
import sys
from typing import Any

from ._streams import Stream


def stream(index: int | None) -> Stream | None:
    """JAX's stream on that CUDA device, or else on its default one, if JAX is using it."""
    jax, bridge = map(sys.modules.get, ("jax", "jax._src.xla_bridge"))
    # Starting JAX would take most of the device's memory, and no public call tells whether it has.
    if not (jax and getattr(bridge, "backends_are_initialized", bool)()):
        return None
    try:
        devices = jax.local_devices(backend="cuda")
    except RuntimeError:
        return None
    if index is None and jax.config.jax_default_device in devices:
        devices = [jax.config.jax_default_device]
    for device in devices:
        if index in (None, device.local_hardware_id):
            return "cuda", device.local_hardware_id, _handle(jax, device), device
    return None


@functools.cache
def _handle(jax: Any, device: Any) -> int:
    """The null stream if this JAX does not tell. Its work is then found among all the streams."""
    handles = [0]
    try:
        callbacks = importlib.import_module("jax.experimental.buffer_callback")
        ask = callbacks.buffer_callback(
            lambda context, *_: handles.append(int(context.stream)),
            jax.ShapeDtypeStruct((1,), "int32"),
        )
        with jax.default_device(device):
            jax.block_until_ready(jax.jit(ask)())
    except (ImportError, AttributeError, TypeError, RuntimeError):
        return 0
    return handles[-1]
