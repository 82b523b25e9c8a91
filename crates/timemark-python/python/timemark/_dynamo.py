"""Lets `torch.compile` trace through a region, which then has no row.

Dynamo stops at native code, and in a loop it then gives up on the whole function. So a region there
would change what the program runs. Nothing here happens until the program imports Dynamo.
"""

from __future__ import annotations

import functools
from typing import Any

from . import _decorator, _native
from ._torch.imports import when_imported


class _Untimed:
    """A `Region` in compiled code."""

    def open(self) -> _Untimed:
        return self

    def close(self, *_: object, **__: object) -> None:
        pass

    def __call__(self, function: Any) -> Any:
        return function

    def __enter__(self) -> _Untimed:  # noqa: PYI034 - Self is new in 3.11
        return self

    def __exit__(self, *_: object) -> None:
        pass

    cancel = next = rename = tag = add_bytes = add_flops = add_items = attach = close


def _region(name: str) -> _Untimed:
    return _Untimed()


def _traceable(make: Any, is_tracing: Any) -> Any:
    @functools.wraps(make)
    def region(*args: Any, **kwargs: Any) -> Any:
        return _Untimed() if is_tracing() else make(*args, **kwargs)

    return region


def _prepare(dynamo: Any) -> None:
    from ._torch import private

    is_tracing = _decorator.is_tracing = private.is_tracing
    for name in ("region", "region_on", "detached"):
        setattr(_native.Track, name, _traceable(getattr(_native.Track, name), is_tracing))
    if hasattr(dynamo, "substitute_in_graph"):
        dynamo.substitute_in_graph(_native.region, skip_signature_check=True)(_region)
    private.hide_from_dynamo(__name__, _decorator.__name__)


when_imported("torch._dynamo", _prepare)
