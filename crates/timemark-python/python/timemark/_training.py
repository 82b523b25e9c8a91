"""What the callbacks for trainers share."""

import os
import sys
from typing import Any

from ._instrument import Instrumentation, instrument, leave_out_the_warm_up
from ._native import Profile, global_profiler

_ROWS_OF_A_SCREEN = 40


class Training:
    profile: Profile | None
    """The global profiler's profile, once training has ended."""

    def __init__(self, depth: int | None = None, *, fold: bool = True, show: bool = True) -> None:
        super().__init__()
        self._depth, self._fold, self._show = depth, fold, show
        self._instrumentation: Instrumentation | None = None
        self.profile = None

    def _begin(self, model: Any) -> None:
        self._stop()
        self._instrumentation = instrument(model, depth=self._depth, fold=self._fold)
        leave_out_the_warm_up()

    def _stop(self) -> None:
        if self._instrumentation is not None:
            self._instrumentation.remove()
        self._instrumentation = None

    def _end(self, is_first_rank: bool) -> None:
        self._stop()
        profiler = global_profiler()
        self.profile = profiler.finish()
        is_decided = os.getenv("TIMEMARK_PRINT") or os.getenv("TIMEMARK_RUN_LIBRARY")
        if self._show and is_first_rank and profiler.is_enabled and not is_decided:
            table = self.profile._abridged(
                _ROWS_OF_A_SCREEN, "The callback's `profile` has them all"
            )
            print(table, file=sys.stderr)
