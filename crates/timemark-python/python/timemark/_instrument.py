"""A region for each module of a PyTorch model."""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

from ._errors import MisuseError
from ._native import Region, Track

if TYPE_CHECKING:
    import torch


class Instrumentation:
    """The hooks that `instrument` added. As a context manager, it removes them at the end."""

    def __init__(self, handles: list[Any]) -> None:
        self._handles = handles

    def remove(self) -> None:
        """Leaves the model as it was."""
        while self._handles:
            self._handles.pop().remove()

    def __enter__(self) -> Instrumentation:  # noqa: PYI034 - Self is new in 3.11
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def instrument(
    model: torch.nn.Module, track: Track, depth: int | None = None, *, fold: bool = True
) -> Instrumentation:
    """Opens a region on `track` around the forward pass of `model` and of each of its modules.

    `depth` limits the levels below the model; a `ModuleList` or a `ModuleDict` is no level. With
    `fold`, numbered layers share one row, such as `layers.*`. The backward pass has no rows of
    its own, and counts in the region around it.
    """
    framework = sys.modules.get("torch")
    if framework is None or not isinstance(model, framework.nn.Module):
        raise MisuseError(f"instrument takes a torch.nn.Module, not a {type(model).__name__}")
    if not isinstance(track, Track):
        raise MisuseError('instrument takes a track, as from profiler.track("compute")')
    if depth is not None and depth < 0:
        raise MisuseError(f"depth is {depth}; give 0 for the model alone, or more")
    names = _names(framework, model, depth, fold)
    for module in names:
        if isinstance(module, framework.jit.ScriptModule):
            raise MisuseError("a TorchScript module takes no hooks; put a region around its call")
        if any(
            isinstance(h, _Open) and h.track is track for h in module._forward_pre_hooks.values()
        ):
            raise MisuseError(
                "the model is instrumented on this track already; remove() that first"
            )
    running = _Running()
    handles = []
    for module, name in names.items():
        opener = _Open(framework, running, track, name, module is model)
        handles.append(module.register_forward_pre_hook(opener, prepend=True))
        handles.append(module.register_forward_hook(_Close(opener), always_call=True))
    return Instrumentation(handles)


def _names(framework: Any, model: Any, depth: int | None, fold: bool) -> dict[Any, str]:
    """Each module that gets a region, with its name. One that is shared takes its first."""
    containers = (framework.nn.ModuleList, framework.nn.ModuleDict)

    def children(parent: Any, prefix: str) -> Iterator[tuple[Any, str]]:
        named = list(parent.named_children())
        kinds = {type(child) for name, child in named if name.isdigit()}
        for name, child in named:
            if fold and name.isdigit():
                name = "*" if len(kinds) == 1 else type(child).__name__
            if type(child) in containers:
                yield from children(child, f"{prefix}{name}.")
            elif not isinstance(child, framework.jit.ScriptModule):
                yield child, prefix + name

    # What torch.compile returns goes by the name of the model within.
    names = {model: type(getattr(model, "_orig_mod", model)).__name__}
    level, levels = [model], 0
    while level and levels != depth:
        parents, level, levels = level, [], levels + 1
        for parent in parents:
            for child, name in children(parent, ""):
                if child not in names:
                    names[child] = name
                    level.append(child)
    return names


class _Running(threading.local):
    """The modules of one model that this thread is in, outermost first."""

    def __init__(self) -> None:
        self.calls: list[tuple[_Open, Region]] = []


class _Hook:
    def __reduce__(self) -> tuple[Any, ...]:
        # A copied or pickled model is not timed: its hooks do nothing.
        return _Hook, ()

    def __call__(self, module: object, *values: object) -> None:
        pass


class _Open(_Hook):
    def __init__(
        self, framework: Any, running: _Running, track: Track, name: str, is_model: bool
    ) -> None:
        self.running, self.track, self.name, self.is_model = running, track, name, is_model
        self.is_compiling = framework.compiler.is_compiling
        self.backward_pass = framework._C._current_graph_task_id

    def __call__(self, module: object, *values: object) -> None:
        # Compiled code keeps no trace of the hook. A checkpoint runs modules again going backward.
        if self.is_compiling() or self.backward_pass() != -1:
            return
        calls = self.running.calls
        if calls and self.is_model and not _is_within_a_module(sys._getframe(1), calls):
            # PyTorch calls no hook on the way out of a Ctrl-C.
            while calls:
                calls.pop()[1].cancel()
        calls.append((self, self.track.region(self.name).open()))


class _Close(_Hook):
    def __init__(self, opener: _Open) -> None:
        self.opener = opener

    def __call__(self, module: object, *values: object) -> None:
        opener = self.opener
        if opener.is_compiling():
            return
        calls = opener.running.calls
        if any(call[0] is opener for call in reversed(calls)):
            # Where compiled code breaks off, a module's first hook can run without its second.
            while (call := calls.pop())[0] is not opener:
                call[1].cancel()
            call[1].close()


def _is_within_a_module(caller: FrameType, calls: list[tuple[_Open, Region]]) -> bool:
    """Whether the code that calls hooks is further up the stack, once for each of `calls`."""
    codes = [frame.f_code for frame, _ in traceback.walk_stack(caller)]
    return codes[1:].count(caller.f_code) >= len(calls)
