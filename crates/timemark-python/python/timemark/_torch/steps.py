"""The optimizer's row, and where a step ends."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Iterator
from time import perf_counter_ns
from typing import Any

import torch
from torch.optim import Optimizer

from . import private
from .backward import Thread, Threads
from .cursor import Recorder
from .places import OPTIMIZER

WARM_UP_STEPS = 3
"""Libraries load in the first, and graphs are compiled or captured in all three."""
LONGEST_HOOK_NS = 200_000
"""A hook that took longer was put aside, or did work that the library has counted."""


class Pace:
    """Of several optimizers or models that take turns, the one that runs most often ends steps."""

    def __init__(self) -> None:
        self.leader: int | None = None
        self.since: set[int] = set()

    def ends_a_step(self, runner: int) -> bool:
        if self.leader in (None, runner) or runner in self.since:
            self.leader = runner
            self.since.clear()
            return True
        self.since.add(runner)
        return False


class Steps:
    def __init__(self, recorder: Recorder, threads: Threads) -> None:
        self.recorder, self.threads = recorder, threads
        self.optimizers = weakref.WeakValueDictionary({id(it): it for it in _live_optimizers()})
        self.last: Callable[[], object] = bool
        """Gives the optimizer that was last added to those."""
        self.of_optimizers, self.of_models = Pace(), Pace()
        self.ended = 0
        self.only_model: int | None = None
        """The model that ended the last step, while no other model or optimizer has come."""
        self.after_warm_up: Callable[[], object] | None = None

    def end(self) -> None:
        self.ended += 1
        self.recorder.step()

    def before_step(self, trains: bool) -> None:
        """The warm-up ends only as another step begins, so that a short run keeps all of its own."""
        if self.after_warm_up and self.ended >= WARM_UP_STEPS and (trains or not self.optimizers):
            after, self.after_warm_up = self.after_warm_up, None
            after()

    def after_model(self, model: int) -> None:
        if model != self.only_model:
            ends = not self.optimizers and self.of_models.ends_a_step(model)
            self.only_model = model if ends else None
        if self.only_model:
            self.end()

    def replay(self, replay: Any, graph: Any) -> None:
        """A CUDA graph that the program replays itself stands for a model."""
        began_ns = perf_counter_ns()
        thread = self.threads.here
        is_model = self.recorder.is_on() and not (thread.cursor.calls or thread.is_quiet)
        if is_model:
            self.before_step(trains=True)
        spent_ns = perf_counter_ns() - began_ns
        replay(graph)
        if is_model:
            self.after_model(id(graph))
            # The rest takes about as long, beside the step that the library counts.
            self.recorder.add_cost(2 * min(spent_ns, LONGEST_HOOK_NS))

    def make_optimizer(self, make: Any, optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        make(optimizer, *args, **kwargs)
        self._add(optimizer)

    def _add(self, optimizer: Any) -> None:
        self.optimizers[id(optimizer)], self.only_model = optimizer, None
        self.last = weakref.ref(optimizer)

    def before_optimizer(self, optimizer: Any, args: Any, kwargs: Any) -> Any:
        thread = self.threads.here
        # One that runs inside the backward pass, for a single parameter, ends no step. Between a
        # budget's bursts only PyTorch knows of that pass on autograd's threads.
        if not self.recorder.is_on() or _is_in_a_pass(thread) or private.backward_pass() != -1:
            return None
        if self.last() is not optimizer:
            self._add(optimizer)
        thread.optimizers += 1
        if thread.optimizers > 1:
            return None
        thread.cursor.push(OPTIMIZER)
        if callable(kwargs.get("closure")):
            return args, {**kwargs, "closure": _outside(thread, kwargs["closure"])}
        if len(args) > 1 and callable(args[1]):
            return (args[0], _outside(thread, args[1]), *args[2:]), kwargs
        return None

    def after_optimizer(self, optimizer: Any, *_: object) -> None:
        thread = self.threads.here
        if not thread.optimizers or _is_in_a_pass(thread):
            return
        thread.optimizers -= 1
        if not thread.optimizers:
            thread.cursor.close_to(0)
            if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
                # Its later steps are replays.
                self.optimizers.pop(id(optimizer), None)
                self.last = bool
            elif self.of_optimizers.ends_a_step(id(optimizer)):
                self.end()


def leave_failed_optimizer(thread: Thread) -> None:
    """PyTorch calls no hook after an optimizer that raised. The next phase ends its call."""
    if thread.optimizers:
        thread.optimizers = 0
        thread.cursor.cancel_to(0)


def _is_in_a_pass(thread: Thread) -> bool:
    return bool(thread.backward or thread.is_quiet or thread.path or thread.suspended)


def _outside(thread: Thread, closure: Any) -> Any:
    """A closure runs both passes, which are no part of the optimizer's time."""
    is_first = True

    def run(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_first
        (thread.cursor.cancel_to if is_first else thread.cursor.close_to)(0)
        is_first, depth, thread.optimizers = False, thread.optimizers, 0
        loss = closure(*args, **kwargs)
        thread.optimizers = depth
        thread.cursor.push(OPTIMIZER)
        return loss

    return run


def _live_optimizers() -> Iterator[Any]:
    kinds = [Optimizer]
    for kind in kinds:
        kinds.extend(kind.__subclasses__())
    return (it for it in gc.get_referrers(*kinds) if issubclass(type(it), Optimizer))
