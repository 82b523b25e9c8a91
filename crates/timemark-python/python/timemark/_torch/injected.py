"""Records through the library that `timemark run` injects."""

from __future__ import annotations

import atexit
import ctypes
import os
from collections.abc import Callable
from ctypes import c_bool, c_size_t, c_uint64, c_void_p
from typing import Any

import torch

from . import notices, private
from .program import Program

_VERSION = 1
_PARENT = ctypes.c_char * 128
_HOOKS = c_uint64(1)
"""Our number among those that may end steps."""


class _Call(c_void_p):
    """ctypes would make an `int` of a plain pointer, and cut that to 32 bits on the way back."""


class _Recorder:
    def __init__(self, path: str) -> None:
        # Only a step is long enough to let go of the GIL for.
        self.library, self.slow = ctypes.PyDLL(path), ctypes.CDLL(path)
        # The two that each call makes have no `argtypes`, whose checks would double their cost.
        self._open, self._close = self.library.timemark_run_open, self.library.timemark_run_close
        self._open.restype, self._close.restype = _Call, None
        self.library.timemark_run_hide_inside.restype = c_bool
        self.library.timemark_run_is_recording.restype = c_bool
        self.names: dict[str, tuple[bytes, c_size_t]] = {}
        self.has_begun = False

    def is_on(self) -> bool:
        # Asking would start a profile in each of a loader's workers.
        is_worker = torch.utils.data.get_worker_info() is not None
        return not is_worker and bool(self.library.timemark_run_is_recording())

    def open(self, name: str, parent: _Call | None, _is_awaited: bool) -> Any:
        text, size = self.names.get(name) or self._encode(name)
        place = None
        if parent is not None:
            place = _PARENT()
            self.library.timemark_run_parent(parent, place)
        return self._open(text, size, place, False)

    def _encode(self, name: str) -> tuple[bytes, c_size_t]:
        if not self.has_begun:
            self.begin_steps()
        text = name.encode(errors="replace")
        return self.names.setdefault(name, (text, c_size_t(len(text))))

    def close(self, call: _Call) -> None:
        self._close(call, False)

    def cancel(self, call: _Call) -> None:
        self._close(call, True)

    def hide_inside(self, call: _Call) -> bool:
        return bool(self.library.timemark_run_hide_inside(call))

    def add_cost(self, ns: int) -> None:
        self.library.timemark_run_add_cost(c_uint64(ns))

    def begin_steps(self) -> None:
        self.has_begun = True
        self.slow.timemark_run_begin_steps(_HOOKS)

    def step(self) -> None:
        self.slow.timemark_run_step(_HOOKS)


def start(path: str, at_exit: Callable[[], None]) -> None:
    def after_warm_up() -> None:
        recorder.begin_steps()
        # Again, so that it comes before Inductor waits for its compilers to leave.
        atexit.register(at_exit)

    recorder = _Recorder(path)
    if recorder.library.timemark_run_version() == _VERSION:
        notices.start(recorder.library.timemark_run_notify)
        program = Program(recorder, True, has_operators="TIMEMARK_RUN_OPERATORS" in os.environ)
        program.steps.after_warm_up = after_warm_up


private.hide_from_dynamo(__name__)
