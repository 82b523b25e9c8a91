"""Has PyTorch tell our tracers of its captures and of its profiler, once the program imports it."""

from typing import Any

from . import _native
from ._torch.imports import when_imported


def _prepare(torch: Any) -> None:
    # A program's tests may put anything under that name.
    if hasattr(getattr(torch, "compiler", None), "is_dynamo_compiling"):
        from ._torch import notices

        notices.start(_native._notify)


when_imported("torch", _prepare)
