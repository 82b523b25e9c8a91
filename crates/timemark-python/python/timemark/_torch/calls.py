"""Hears of every module's call.

PyTorch's hooks change what runs: Dynamo compiles a module again for each hook's id, fused paths
step aside, and a saved model holds them. So `Module.__call__` gets another body instead. It stays
the same function, which is how Dynamo knows it.
"""

from __future__ import annotations

from typing import Any, Protocol

from . import private
from .backward import Quiet


class Watcher(Protocol):
    """The command's copy and the package's share their watchers, and may be of two releases."""

    takes_all: bool
    may_be_on: bool
    quiet: Quiet

    def stop(self) -> None: ...

    def run(self, module: Any, call: Any, args: Any, kwargs: Any) -> Any:
        """Makes the `call` of `module`."""


WATCHERS, OWN_BODY, OUR_BODY = "_timemark_watchers", "_timemark_own_body", "_timemark_our_body"
"""What all copies of this code keep among the globals of PyTorch's module."""

_timemark_watchers: tuple[Watcher, ...] = ()
_timemark_is_tracing = private.is_tracing


def watch(watcher: Watcher) -> None:
    namespace = private.module_globals()
    # Every copy of this code in a process shares the first one's body.
    if WATCHERS not in namespace:
        namespace.update(_timemark_watchers=(), _timemark_is_tracing=_timemark_is_tracing)
        if own := private.replace_module_call(_wrapped_call_impl.__code__):
            namespace.update({OWN_BODY: own, OUR_BODY: _wrapped_call_impl.__code__})
    namespace[WATCHERS] += (watcher,)


def restore_body() -> None:
    """For a compilation inside a call that has put PyTorch's own body back."""
    private.replace_module_call(private.module_globals().get(OUR_BODY))


def unwatch(watcher: Watcher) -> None:
    """The body stays, since Dynamo would compile some modules again if it went."""
    others = tuple(each for each in watchers() if each is not watcher)
    private.module_globals()[WATCHERS] = others


def watchers() -> tuple[Watcher, ...]:
    return tuple(private.module_globals().get(WATCHERS, ()))


def _wrapped_call_impl(self: Any, *args: Any, **kwargs: Any) -> Any:
    # This runs among the globals of PyTorch's module, so it names no others than these two.
    call = self._call_impl if self._compiled_call_impl is None else self._compiled_call_impl
    if not _timemark_is_tracing():
        for watcher in _timemark_watchers:
            # The model's work has evicted our compiled code, so one call of it would take 1 us.
            if watcher.may_be_on and not ((thread := watcher.quiet.get()) and thread.is_quiet):
                if watcher is _timemark_watchers[-1]:
                    return watcher.run(self, call, args, kwargs)
                call, args, kwargs = watcher.run, (self, call, args, kwargs), {}
    return call(*args, **kwargs)
