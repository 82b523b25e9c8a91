"""Records through the library that `timemark run` injects."""

from __future__ import annotations

import atexit
import ctypes
import os
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_size_t, c_uint64, c_void_p
from typing import Any

import torch

from . import notices, private
from .program import Program

_VERSION = 1
_PARENT = ctypes.c_char * 128
_HOOKS = c_uint64(1)
"""Our number among those that may end steps."""


class _Recorder:
    def __init__(self, path: str) -> None:
        # Only a step is long enough to let go of the GIL for.
        self.library, self.slow = ctypes.PyDLL(path), ctypes.CDLL(path)
        self.library.timemark_run_open.argtypes = (c_char_p, c_size_t, c_void_p, c_bool)
        self.library.timemark_run_open.restype = c_void_p
        self.library.timemark_run_close.argtypes = (c_void_p, c_bool)
        self.library.timemark_run_parent.argtypes = (c_void_p, c_void_p)
        self.library.timemark_run_hide_inside.argtypes = (c_void_p,)
        self.library.timemark_run_hide_inside.restype = c_bool
        self.library.timemark_run_is_recording.restype = c_bool
        self.has_begun, self.open_calls = False, 0

    def is_on(self) -> bool:
        if self.open_calls:
            return True
        # Asking would start a profile in each of a loader's workers.
        is_worker = torch.utils.data.get_worker_info() is not None
        return not is_worker and bool(self.library.timemark_run_is_recording())

    def open(self, name: str, parent: int | None) -> Any:
        if not self.has_begun:
            self.begin_steps()
        self.open_calls += 1
        place = None
        if parent is not None:
            place = _PARENT()
            self.library.timemark_run_parent(parent, place)
        text = name.encode(errors="replace")
        return self.library.timemark_run_open(text, len(text), place, False)

    def close(self, call: int | None) -> None:
        self.open_calls -= 1
        self.library.timemark_run_close(call, False)

    def cancel(self, call: int | None) -> None:
        self.open_calls -= 1
        self.library.timemark_run_close(call, True)

    def hide_inside(self, call: int | None) -> bool:
        return bool(self.library.timemark_run_hide_inside(call))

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
