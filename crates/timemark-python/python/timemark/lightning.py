"""A callback for Lightning's `Trainer`."""

import sys
from typing import Any

from ._training import Training

__all__ = ["Callback"]

# It comes under two names, and a trainer takes only callbacks of its own.
if "pytorch_lightning" in sys.modules and "lightning.pytorch" not in sys.modules:
    from pytorch_lightning import Callback as _Callback
else:
    from lightning.pytorch import Callback as _Callback


class Callback(Training, _Callback):  # type: ignore[misc]
    """Times training as `instrument` does. With `show`, it prints the table on stderr at the end."""

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        """Instruments the module."""
        self._begin(pl_module)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        """Takes the profile."""
        self._end(trainer.is_global_zero)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        """Stops timing."""
        self._stop()
