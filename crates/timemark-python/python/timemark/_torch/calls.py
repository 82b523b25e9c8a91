"""Hears of every module's call.

PyTorch's hooks change what runs: Dynamo compiles a module again for each hook's id, fused paths
step aside, and a saved model holds them. So `Module.__call__` gets another body instead. It stays
the same function, which is how Dynamo knows it.
"""

from __future__ import annotations

from typing import Any, Protocol

import torch

from . import private


class Watcher(Protocol):
    takes_all: bool

    def stop(self) -> None: ...

    def is_on(self) -> bool: ...

    def is_quiet(self) -> bool:
        """Whether it skips this thread's calls for now. It is far cheaper than `is_on`."""

    def run(self, module: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Makes the `call` of `module`."""


_timemark_watchers: tuple[Watcher, ...] = ()


def watch(watcher: Watcher) -> None:
    namespace = private.module_globals()
    # Every copy of this code in a process shares the first one's body.
    if "_timemark_watchers" not in namespace:
        namespace["_timemark_watchers"] = ()
        private.replace_module_call(_wrapped_call_impl)
    namespace["_timemark_watchers"] += (watcher,)


def unwatch(watcher: Watcher) -> None:
    """The body stays, since Dynamo would compile some modules again if it went."""
    others = tuple(each for each in watchers() if each is not watcher)
    private.module_globals()["_timemark_watchers"] = others


def watchers() -> tuple[Watcher, ...]:
    return tuple(private.module_globals().get("_timemark_watchers", ()))


def _wrapped_call_impl(self: Any, *args: Any, **kwargs: Any) -> Any:
    # This runs among the globals of PyTorch's module, so it names no others than these two.
    call = self._call_impl if self._compiled_call_impl is None else self._compiled_call_impl
    if not torch.compiler.is_dynamo_compiling():
        for watcher in _timemark_watchers:
            if not watcher.is_quiet() and watcher.is_on():
                args, call = (self, call, *args), watcher.run
    return call(*args, **kwargs)
