"""A callback for transformers' `Trainer`."""

from typing import Any

from transformers import TrainerCallback

from ._training import Training

__all__ = ["Callback"]


class Callback(Training, TrainerCallback):  # type: ignore[misc]
    """Times training as `instrument` does. With `show`, it prints the table on stderr at the end."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        """Instruments the model."""
        self._begin(others["model"])

    def on_train_end(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        """Takes the profile."""
        self._end(state.is_world_process_zero)
