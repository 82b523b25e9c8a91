"""Records through the library that `timemark run` injects."""

from __future__ import annotations

import atexit
import ctypes
import os
from collections.abc import Callable
from ctypes import c_bool, c_uint64, c_void_p
from typing import Any

import torch

from . import notices, private
from .program import Program

_VERSION = 1
_HOOKS = c_uint64(1)
"""Our number among those that may end steps."""


class _Recorder:
    def __init__(self, path: str) -> None:
        # Only a step is long enough to let go of the GIL for.
        self.library, self.slow = ctypes.PyDLL(path), ctypes.CDLL(path)
        self.library.timemark_run_hide_inside.restype = c_bool
        self.library.timemark_run_is_recording.restype = c_bool
        make = self.library.timemark_run_python_function
        make.restype = ctypes.py_object
        self._open, self.close, self.cancel = map(make, range(3))
        self.open: Any = self._open_the_first

    def is_on(self) -> bool:
        # Asking would start a profile in each of a loader's workers.
        is_worker = torch.utils.data.get_worker_info() is not None
        return not is_worker and bool(self.library.timemark_run_is_recording())

    def _open_the_first(self, *call: Any) -> Any:
        self.begin_steps()
        return self._open(*call)

    def hide_inside(self, call: int) -> bool:
        return bool(self.library.timemark_run_hide_inside(c_void_p(call)))

    def open_hidden(self, name: str) -> Any:
        call = self._open(name, None, False)
        if self.hide_inside(call):
            return call
        self.cancel(call)
        return None

    def add_cost(self, ns: int) -> None:
        self.library.timemark_run_add_cost(c_uint64(ns))

    def begin_steps(self) -> None:
        self.open = self._open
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
