"""How long your work took on a GPU or an accelerator.

`region` and `step` time the parts of a running program, on any stream. `bench` measures one piece of
work, and a `Profiler` times regions on queues of your choice. Those two follow the current stream
of PyTorch or CuPy unless they are given a `Queue`.

Times are seconds, and a time that is not known is `None`.
"""

import importlib as _importlib

from . import _copying, _dynamo, _ending, _notices  # noqa: F401 - each acts as it is imported
from ._errors import BenchWarning, DeviceError, Error, FileError, MisuseError
from ._instrument import Instrumentation, instrument
from ._native import *
from ._native import __version__
from ._triton import do_bench
from ._values import Change, Comparison, Conditions, DeviceInfo, KernelStats, Race, Span

__all__ = [
    "Bench",
    "BenchResult",
    "BenchWarning",
    "Change",
    "Comparison",
    "Conditions",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "FileError",
    "Instrumentation",
    "KernelStats",
    "Mark",
    "MisuseError",
    "Profile",
    "Profiler",
    "Queue",
    "Race",
    "Region",
    "RegionStats",
    "Span",
    "Suite",
    "Table",
    "Track",
    "TrackStats",
    "__version__",
    "bench",
    "compare",
    "do_bench",
    "global_profiler",
    "instrument",
    "load",
    "ranks",
    "region",
    "step",
]


def __getattr__(name: str) -> object:
    # Each of these imports its framework.
    if name in ("lightning", "transformers"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# Tracebacks and pickles then name the public module, and the private ones are free to change.
for _name in set(__all__) - {"__version__"}:
    globals()[_name].__module__ = __name__
