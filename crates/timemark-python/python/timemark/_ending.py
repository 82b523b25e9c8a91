"""Tells the library's guard of the endings that only Python sees."""

import atexit
import contextlib
import functools
import os
import sys
from typing import NoReturn

from . import _native


def _failure() -> str | None:
    """The uncaught exception that ends the program. At a prompt, one ends nothing."""
    error = getattr(sys, "last_value", None)
    trace = getattr(error, "__traceback__", None)
    # pytest and debuggers leave one there too, which has not come up through the first frame.
    if hasattr(sys, "ps1") or trace is None or trace.tb_frame.f_back is not None:
        return None
    text = ""
    with contextlib.suppress(Exception):
        text = str(error).strip().partition("\n")[0][:200]
    return f"{type(error).__name__}: {text}".removesuffix(": ").encode(errors="replace").decode()


@functools.cache
def guard_hard_exit() -> None:
    """Makes `os._exit` end the profilers first: a child of `multiprocessing` leaves that way."""
    hard_exit = os._exit

    @functools.wraps(hard_exit)
    def exit_when_saved(status: int) -> NoReturn:
        try:
            _native._before_hard_exit(status)
        finally:
            hard_exit(status)

    os._exit = exit_when_saved


# On import, so that it runs after the handlers of whatever uses timemark, and before Python
# destroys any stream.
atexit.register(lambda: _native._end(_failure()))
