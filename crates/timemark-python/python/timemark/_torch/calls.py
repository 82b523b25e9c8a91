"""Hears of every module's call.

PyTorch's hooks change what runs: Dynamo compiles a module again for each hook's id, fused paths
step aside, and a saved model holds them. So `Module.__call__` gets another body instead. It stays
the same function, which is how Dynamo knows it.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any, Protocol

from . import private
from .backward import Quiet

Run = Callable[[Any, Any, Any, Any], Any]
"""As `Watcher.run`."""


class Watcher(Protocol):
    """The command's copy and the package's share their watchers, and may be of two releases."""

    takes_all: bool
    may_be_on: bool
    quiet: Quiet

    def stop(self) -> None: ...

    def run(self, module: Any, call: Any, args: Any, kwargs: Any) -> Any:
        """Makes the `call` of `module`."""


WATCHERS, SHORTCUT, BODIES = "_timemark_watchers", "_timemark_shortcut", "_timemark_bodies"
"""What all copies of this code keep among the globals of PyTorch's module."""

_timemark_watchers: tuple[Watcher, ...] = ()
_timemark_shortcut: Run | None = None
_timemark_is_tracing = private.is_tracing


def watch(watcher: Watcher) -> None:
    namespace = private.module_globals()
    # Every copy of this code in a process shares the first one's body.
    if WATCHERS not in namespace:
        namespace.update({WATCHERS: (), SHORTCUT: None}, _timemark_is_tracing=_timemark_is_tracing)
        if own := private.replace_module_call(_wrapped_call_impl.__code__):
            namespace[BODIES] = (own, _wrapped_call_impl.__code__)
    namespace.update({WATCHERS: (*watchers(), watcher), SHORTCUT: None})


def unwatch(watcher: Watcher) -> None:
    """The body stays, since Dynamo would compile some modules again if it went."""
    others = tuple(each for each in watchers() if each is not watcher)
    private.module_globals().update({WATCHERS: others, SHORTCUT: None})


def watchers() -> tuple[Watcher, ...]:
    return tuple(private.module_globals().get(WATCHERS, ()))


def set_shortcut(run: Run | None) -> None:
    """Has `run` make all calls, for the only watcher."""
    private.module_globals()[SHORTCUT] = run if len(watchers()) == 1 else None


def has_shortcut() -> bool:
    return private.module_globals()[SHORTCUT] is not None


def bodies() -> tuple[CodeType, CodeType]:
    """PyTorch's own, which a shortcut puts back during a call, and ours."""
    own, ours = private.module_globals().get(BODIES, (None, None))
    return own, ours


def end_shortcut() -> None:
    """Ends it at once, even in the middle of a call."""
    set_shortcut(None)
    private.replace_module_call(bodies()[1])


def is_inside_an_unheard_call() -> bool:
    return any(frame.f_code is bodies()[0] for frame, _ in traceback.walk_stack(sys._getframe()))


def _wrapped_call_impl(self: Any, *args: Any, **kwargs: Any) -> Any:
    # This runs among the globals of PyTorch's module, so it names no others than these three.
    call = self._call_impl if self._compiled_call_impl is None else self._compiled_call_impl
    if not _timemark_is_tracing():
        if _timemark_shortcut:
            return _timemark_shortcut(self, call, args, kwargs)
        for watcher in _timemark_watchers:
            # The model's work has evicted our compiled code, so one call of it would take 1 us.
            if watcher.may_be_on and not ((thread := watcher.quiet.get()) and thread.is_quiet):
                if watcher is _timemark_watchers[-1]:
                    return watcher.run(self, call, args, kwargs)
                call, args, kwargs = watcher.run, (self, call, args, kwargs), {}
    return call(*args, **kwargs)
