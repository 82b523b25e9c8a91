"""The exceptions, and the one warning."""


class Error(Exception):
    """Any failure of timemark's. Its message names the cause and the cure."""

    kind: str = "misuse"
    """What went wrong, such as `driver_missing`, `no_device`, `capturing` or `format`."""

    code: int | None = None
    """The status that the vendor's call returned, if one failed."""


class MisuseError(Error, ValueError):
    """A bad argument, a call in the wrong state, or things that cannot be compared."""


class DeviceError(Error, RuntimeError):
    """A driver or a device is missing, has failed, or cannot do what was asked."""


class FileError(Error, OSError):
    """A file cannot be read or written, or holds no result that this release can read."""


class BenchWarning(UserWarning):
    """A reason to doubt a time from `do_bench`, whose bare number cannot carry one."""
