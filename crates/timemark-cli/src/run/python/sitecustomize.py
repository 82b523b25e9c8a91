"""Python imports this as it starts, since `timemark run` puts its folder on PYTHONPATH.

It runs in any Python from 3.6, with nothing installed, and imports little until it must.
"""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

_LIBRARY = os.environ.get("TIMEMARK_RUN_LIBRARY", "")


def _end(failure: str) -> None:
    """Saves the profile, if this process has loaded the library."""
    try:
        import ctypes

        library = ctypes.CDLL(_LIBRARY, os.RTLD_NOLOAD)
    except (ImportError, OSError):
        return
    text = failure.encode()
    library.timemark_run_end(text, ctypes.c_size_t(len(text)))


def _at_exit() -> None:
    error = getattr(sys, "last_value", None)
    # After Ctrl-C, Python kills itself in a way that no handler sees.
    if isinstance(error, KeyboardInterrupt) and not hasattr(sys, "ps1"):
        _end("SIGINT ended it")
    # Its shutdown can take a second, which is no step's. A program that embeds it may go on.
    elif error is None and getattr(sys, "orig_argv", None):
        _end("")


def _guard_hard_exit() -> None:
    """A child of `multiprocessing` leaves by `os._exit`, which runs no handler."""
    hard_exit = os._exit

    def _exit(status: int) -> "NoReturn":
        try:
            _end(f"exit status {status}" if status else "")
        finally:
            hard_exit(status)

    os._exit = _exit


def _hook_pytorch(_torch: object) -> None:
    try:
        from _timemark_torch.injected import start

        start(_LIBRARY, _at_exit)
    except Exception as error:  # noqa: BLE001 - the program goes on without us
        print(f"timemark: this PyTorch gets no rows by module: {error!r}", file=sys.stderr)


def _import_the_hidden_one() -> None:
    """Imports the `sitecustomize` that Python would have found without ours."""
    here, ours = os.path.dirname(__file__), sys.modules.pop(__name__)
    path = sys.path[:]
    sys.path[:] = [folder for folder in path if folder != here]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
        # Last, so that the program's own first entries stay first.
        sys.path.append(here)


if _LIBRARY:
    atexit.register(_at_exit)
    _guard_hard_exit()
    from _timemark_torch.imports import when_imported

    when_imported("torch", _hook_pytorch)
_import_the_hidden_one()
