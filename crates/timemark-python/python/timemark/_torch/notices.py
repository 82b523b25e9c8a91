"""Tells the tracer what CUPTI cannot: of captures while it is away, and of PyTorch's profiler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from . import private

_CAPTURE_BEGINS, _CAPTURE_ENDED, _TOOL_BEGINS, _TOOL_ENDED = range(4)


def start(notify: Callable[[int], object]) -> None:
    def beginning(begins: int, ended: int) -> private.Around:
        def around(call: Any, /, *args: Any, **kwargs: Any) -> Any:
            notify(begins)
            try:
                return call(*args, **kwargs)
            except BaseException:
                notify(ended)
                raise

        return around

    def ending(ended: int) -> private.Around:
        def around(call: Any, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return call(*args, **kwargs)
            finally:
                notify(ended)

        return around

    for path, around in {
        "cuda.CUDAGraph.capture_begin": beginning(_CAPTURE_BEGINS, _CAPTURE_ENDED),
        "cuda.CUDAGraph.capture_end": ending(_CAPTURE_ENDED),
        "autograd.profiler._prepare_profiler": beginning(_TOOL_BEGINS, _TOOL_ENDED),
        "autograd.profiler._disable_profiler": ending(_TOOL_ENDED),
    }.items():
        private.wrap(torch, path, around)


private.hide_from_dynamo(__name__)
