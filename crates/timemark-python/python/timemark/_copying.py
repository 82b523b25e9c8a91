"""A model that holds a profiler, a track or a region can be copied and saved.

A copy shares the original, so it is timed. One that is loaded from a pickle records nothing.
"""

from typing import Any

from ._native import Profiler, Queue, Region, Track


def profiler() -> Profiler:
    off = Profiler()
    off.set_enabled(False)
    return off


def track() -> Track:
    return profiler().track("loaded", Queue.host())


def region() -> Region:
    return track().region("loaded")


def _share(kind: Any, load: Any) -> None:
    kind.__copy__ = kind.__deepcopy__ = lambda self, _memo=None: self
    kind.__reduce__ = lambda _: (load, ())


_share(Profiler, profiler)
_share(Track, track)
_share(Region, region)
