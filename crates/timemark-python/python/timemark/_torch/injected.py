"""Records through the library that `timemark run` injects."""

from __future__ import annotations

import atexit
import ctypes
import os
from collections.abc import Callable
from typing import Any

import torch

from . import notices, private
from .program import Program

_VERSION = 1


class _Recorder:
    def __init__(self, path: str) -> None:
        self.library = ctypes.PyDLL(path)
        make = self.library.timemark_run_python_function
        make.restype = ctypes.py_object
        self._open, self.open_hidden = make(b"open"), make(b"open_hidden")
        self.close, self.cancel = make(b"close"), make(b"cancel")
        self.hide_inside, self.add_cost = make(b"hide_inside"), make(b"add_cost")
        self.step, self._begin_steps = make(b"step"), make(b"begin_steps")
        self._is_recording = make(b"is_recording")
        self.open: Any = self._open_the_first

    def is_on(self) -> bool:
        # Asking would start a profile in each of a loader's workers.
        return torch.utils.data.get_worker_info() is None and bool(self._is_recording())

    def _open_the_first(self, *call: Any) -> Any:
        self.begin_steps()
        return self._open(*call)

    def begin_steps(self) -> None:
        self.open = self._open
        self._begin_steps()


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
