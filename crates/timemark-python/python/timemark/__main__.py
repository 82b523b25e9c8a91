"""The `timemark` command."""

import signal
import sys

from ._native import _run_command


def main() -> int:
    """Runs the command with this process's arguments, and returns its exit code."""
    # Python's own handler would hold Ctrl-C back until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _run_command(["timemark", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
