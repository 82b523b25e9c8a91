"""Rows for the modules of a PyTorch model. `_torch` does the work."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import MisuseError
from ._native import Track, _Hook

if TYPE_CHECKING:
    import torch

    from ._torch.program import Modules


class Instrumentation:
    """What `instrument` began. As a context manager, it is removed at the end."""

    def __init__(self, remove: Callable[[], object]) -> None:
        self._remove = remove

    def remove(self) -> None:
        """Stops timing the model."""
        self._remove()

    def __enter__(self) -> Instrumentation:  # noqa: PYI034 - Self is new in 3.11
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __reduce__(self) -> tuple[Any, ...]:
        # A model may hold this, and its copy is not timed.
        return Instrumentation, (int,)


def instrument(
    model: torch.nn.Module,
    track: Track | None = None,
    depth: int | None = None,
    *,
    fold: bool = True,
) -> Instrumentation:
    """Gives `model` and each of its modules a row, and changes nothing that it runs.

    With no `track`, the global profiler gets the rows `data`, `forward`, `backward` and `optimizer`,
    with the modules under both passes, and each step of the optimizer is a step. With one, that
    track gets the modules' forward passes alone.

    `depth` limits the levels below the model; a `ModuleList` or a `ModuleDict` is no level. With
    `fold`, numbered layers share one row, such as `layers.*`.
    """
    framework = sys.modules.get("torch")
    if framework is None or not isinstance(model, framework.nn.Module):
        raise MisuseError(f"instrument takes a torch.nn.Module, not a {type(model).__name__}")
    if track is not None and not isinstance(track, Track):
        raise MisuseError('instrument takes no track, or one as from profiler.track("compute")')
    if depth is not None and (not isinstance(depth, int) or depth < 0):
        raise MisuseError(f"depth is {depth!r}; give 0 for the model alone, or more")
    from ._torch import calls, places, private

    # `timemark run` sees this program's rows, and would have each twice.
    for other in calls.watchers():
        if other.takes_all:
            other.stop()
    named, watcher = places.name_modules(model, depth, fold), _watcher(track)
    if any(key in watcher.places.by_id for key in named):
        raise MisuseError(
            "the model, or a part of it, is instrumented already; remove() that first"
        )
    watcher.places.add(named)
    ours = {key: place for key, (_, place) in named.items()}
    if track is None:
        # The collector may run at any moment, and PyTorch's hooks cannot go while it calls them.
        return Instrumentation(partial(_remove, track, watcher, ours))
    end = weakref.finalize(private.unwrapped(model), _remove, track, watcher, ours)
    end.atexit = False
    return Instrumentation(end)


def leave_out_the_warm_up() -> None:
    """Has the global profiler start again after the next few steps, as under `timemark run`."""
    program: Any = _watchers[None]

    def start_again() -> None:
        profiler = _native.global_profiler()
        profiler.label("warm-up-steps", program.steps.ended)
        profiler.reset()

    program.steps.ended, program.steps.after_warm_up = 0, start_again
    program.look_again()


_watchers: dict[Track | None, Modules] = {}
if hasattr(os, "register_at_fork"):
    # Their profilers are off in a child.
    os.register_at_fork(after_in_child=_watchers.clear)


def follow_switches() -> None:
    """After a profiler was turned on or off."""
    for watcher in tuple(_watchers.values()):
        watcher.may_be_on = watcher.recorder.is_on()


def _watcher(track: Track | None) -> Modules:
    from ._torch.program import Modules, Program

    if track not in _watchers:
        if track is None:
            program = _native.global_profiler().track("program", _native.Queue.all())
            _watchers[track] = Program(_Recorder(program), takes_all=False)
        else:
            _watchers[track] = Modules(_Recorder(track))
        follow_switches()
    return _watchers[track]


def _remove(track: Track | None, watcher: Modules, ours: dict[int, Any]) -> None:
    for key, place in ours.items():
        if watcher.places.by_id.get(key) is place:
            watcher.places.forget(key)
    watcher.look_again()
    if not watcher.places.by_id and _watchers.get(track) is watcher:
        _watchers.pop(track).stop()


class _Recorder:
    def __init__(self, track: Track) -> None:
        self.is_on, self.open, self.step = track._is_on, track._open, _native._found_step
        self.add_cost, self.open_hidden = track._add_cost, track._open_hidden
        self.close, self.cancel, self.hide_inside = _Hook.close, _Hook.cancel, _Hook.hide_inside
