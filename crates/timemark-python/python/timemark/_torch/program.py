"""A program's phases, and its modules going forward."""

from __future__ import annotations

from contextvars import ContextVar
from functools import partial
from time import perf_counter_ns
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from . import between, calls, private
from .backward import Quiet, Thread, Threads
from .compiled import Graphs
from .cursor import Recorder
from .imports import when_imported
from .places import BACKWARD, DATA, FORWARD, Place, Places, name_modules
from .scopes import in_module, in_phase, quietly, recompute, run_pass, with_operators
from .steps import LONGEST_HOOK_NS, Steps, leave_failed_optimizer

COMPILE = Place("compile")
METER_EVERY = 61
"""One module's call in this many is timed. A prime, so that it does not fall in with a model's period."""


class Modules:
    """A row for the forward pass of each module in `places`."""

    takes_all = False

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.is_on = recorder, recorder.is_on
        self.may_be_on = True
        self.quiet: Quiet = ContextVar("timemark's quiet thread", default=None)
        self.places, self.threads = Places(), Threads(recorder, self.quiet)
        calls.watch(self)

    def run(self, module: Any, call: Any, args: Any, kwargs: Any) -> Any:
        place, thread = self.places.find(module), self.threads.here
        if place is None or private.backward_pass() != -1 or torch.compiler.is_compiling():
            return call(*args, **kwargs)
        if not thread.path and not self.is_on():
            return call(*args, **kwargs)
        return in_module(thread, place, call, args, kwargs)

    def look_again(self) -> None:
        """After a change that a shortcut would not notice."""
        calls.set_shortcut(None)

    def stop(self) -> None:
        calls.unwatch(self)


class Program(Modules):
    """The phases and steps too. With `takes_all`, it names each model as that is first called."""

    def __init__(self, recorder: Recorder, takes_all: bool, has_operators: bool = False) -> None:
        super().__init__(recorder)
        self.takes_all, self.has_operators, self.is_stopped = takes_all, has_operators, False
        self.keeps_body = private.has_compiled()
        """Whether Dynamo, or a second thread that calls modules, would notice PyTorch's own body."""
        self.has_a_thread = self.has_had_a_shortcut = False
        self.steps, self.graphs = Steps(recorder, self.threads), Graphs(self.threads)
        self.undo: list[private.Undo] = [
            register_optimizer_step_pre_hook(self._before_optimizer).remove,
            register_optimizer_step_post_hook(self._after_optimizer).remove,
            private.wrap(torch.optim, "Optimizer.__init__", self.steps.make_optimizer),
            private.wrap(torch.cuda, "CUDAGraph.replay", self.steps.replay),
        ]
        arounds: dict[str, private.Around] = {
            "backward": self._backward,
            "next batch": self._next_batch,
            "compile": self._start_compiling,
            "compiled": self._end_compiling,
            "write kernel": self.graphs.write_kernel,
            "run graph": self._run_graph,
            "load graph": self.graphs.load,
        }
        for seam, (module, path) in private.SEAMS.items():
            when_imported(module, partial(self._wrap, path, arounds[seam]))
        for name, module, path in private.COLLECTIVES:
            when_imported(module, partial(self._wrap, path, partial(self._collective, Place(name))))

    def stop(self) -> None:
        super().stop()
        self.is_stopped = True
        while self.undo:
            self.undo.pop()()

    def _wrap(self, path: str, around: private.Around, module: Any) -> None:
        if not self.is_stopped:
            self.undo.append(private.wrap(module, path, around))

    def run(self, module: Any, call: Any, args: Any, kwargs: Any) -> Any:
        thread = self.threads.here
        outer = thread.path
        if not outer:
            return self._run_any(thread, module, call, args, kwargs)
        thread.unmetered -= 1
        if thread.unmetered < 0:
            return self._run_metered(thread, module, call, args, kwargs)
        place = self.places.by_id.get(id(module))
        # One below the depth has no row. Only one with children can wrap another that has.
        if place is None and not (self.takes_all or vars(module).get("_modules")):
            return call(*args, **kwargs)
        if place is None or outer[-1] is place or thread.suspended or thread.is_quiet:
            return self._run_any(thread, module, call, args, kwargs)
        # Most calls are these. It is `in_module` written out, which saves a tenth of their cost.
        here = thread.cursor
        count = len(here.calls)
        try:
            thread.path = (*outer, place)
            if thread.makes_nodes:
                thread.history.note(thread.path)
            here.calls.append(self.recorder.open(place.name, None, False))
            here.places.append(place)
            return call(*args, **kwargs)
        except KeyboardInterrupt:
            here.cancel_to(count)
            raise
        finally:
            thread.path = outer
            here.close_to(count)
            if thread.makes_nodes:
                thread.history.note(outer)

    def _run_metered(self, thread: Thread, module: Any, call: Any, args: Any, kwargs: Any) -> Any:
        thread.unmetered, ns = METER_EVERY, -perf_counter_ns()

        def timed(*args: Any, **kwargs: Any) -> Any:
            nonlocal ns
            ns += perf_counter_ns()
            result = call(*args, **kwargs)
            ns -= perf_counter_ns()
            return result

        result = self.run(module, timed, args, kwargs)
        if (ns := ns + perf_counter_ns()) < LONGEST_HOOK_NS:
            self.recorder.add_cost(METER_EVERY * ns)
        return result

    def _run_any(self, thread: Thread, module: Any, call: Any, args: Any, kwargs: Any) -> Any:
        began_ns = perf_counter_ns()
        if thread.is_quiet or thread.suspended or torch.compiler.is_compiling() or not self.is_on():
            return call(*args, **kwargs)
        place = self.places.by_id.get(id(module)) or self._find(thread, module)
        if place is None:
            return call(*args, **kwargs)
        if thread.path:
            return in_module(thread, place, call, args, kwargs)
        if thread.backward:
            return recompute(thread, place, call, args, kwargs)
        if private.backward_pass() != -1 or thread.is_new and not self._meet(thread):
            return call(*args, **kwargs)
        leave_failed_optimizer(thread)
        if self.steps.after_warm_up and not thread.cursor.calls:
            self.steps.before_step(torch.is_grad_enabled())
        if self.has_operators:
            call = partial(with_operators, thread, call)
        thread.hidden_ns = None
        result = in_phase(thread, FORWARD, in_module, thread, place, call, args, kwargs)
        if place.has_parameters is None:
            place.has_parameters = next(module.parameters(), None) is not None
        # A loss or a transform is a module too.
        if place.has_parameters:
            self.steps.after_model(id(place))
        thread.cursor.is_between = thread.hidden_ns is not None
        if not thread.cursor.is_between or self.keeps_body or self.steps.after_warm_up:
            calls.set_shortcut(None)
        elif place.has_parameters and not calls.has_shortcut():
            self.has_had_a_shortcut = True
            calls.set_shortcut(between.shortcut(self.run, self.steps, module, place))
        return self._count_cost(thread, began_ns, result)

    def _meet(self, thread: Thread) -> bool:
        """Whether a new thread's call is a model's. One may have begun during another's shortcut."""
        if self.has_a_thread:
            self.keeps_body = True
            calls.end_shortcut()
        self.has_a_thread = True
        thread.is_new = self.has_had_a_shortcut and calls.is_inside_an_unheard_call()
        return not thread.is_new

    def _count_cost(self, thread: Thread, began_ns: int, result: Any) -> Any:
        """After a phase. One that lies in a burst is measured with that."""
        if thread.hidden_ns is not None:
            self.recorder.add_cost(perf_counter_ns() - began_ns - thread.hidden_ns)
            thread.hidden_ns = None
        return result

    def _find(self, thread: Thread, module: Any) -> Place | None:
        """The place of a wrapper, or of a new model."""
        if isinstance(module, DistributedDataParallel):
            thread.syncs = private.syncs_gradients(module)
        return self.places.find(module) or (self._adopt(module) if self.takes_all else None)

    def _adopt(self, model: Any) -> Place | None:
        if private.is_replica(model):
            return None
        named = name_modules(model, None, True)
        # One that a model makes as it runs must not rename those that it is given.
        if self.threads.here.path:
            named = {key: it for key, it in named.items() if key not in self.places.by_id}
        self.places.add(named)
        return self.places.find(model)

    def _backward(self, engine: Any, /, *args: Any, **kwargs: Any) -> Any:
        began_ns, thread = perf_counter_ns(), self.threads.here
        if not self.is_on() or thread.is_quiet or thread.suspended or torch.compiler.is_compiling():
            return engine(*args, **kwargs)
        if thread.backward and not thread.path:
            return thread.backward.run(engine, *args, **kwargs)
        if thread.path:
            # A module that takes gradients, as for forces, does so as a part of its own work.
            return in_phase(thread, BACKWARD, quietly, thread, engine, *args, **kwargs)
        leave_failed_optimizer(thread)
        if self.has_operators:
            engine = partial(with_operators, thread, engine)
        thread.hidden_ns = None
        result = in_phase(thread, BACKWARD, run_pass, self.threads, engine, args, kwargs)
        return self._count_cost(thread, began_ns, result)

    def _collective(self, place: Place, call: Any, /, *args: Any, **kwargs: Any) -> Any:
        thread = self.threads.here
        if not thread.cursor.calls or thread.is_quiet or thread.suspended:
            return call(*args, **kwargs)
        return in_phase(thread, place, call, *args, **kwargs)

    def _next_batch(self, fetch: Any, batches: Any) -> Any:
        began_ns, thread = perf_counter_ns(), self.threads.here
        if not self.is_on() or thread.is_quiet:
            return fetch(batches)
        leave_failed_optimizer(thread)
        if self.steps.after_warm_up and not thread.cursor.calls and private.has_a_batch(batches):
            self.steps.before_step(torch.is_grad_enabled())
        thread.hidden_ns = None
        return self._count_cost(
            thread, began_ns, in_phase(thread, DATA, quietly, thread, fetch, batches)
        )

    def _before_optimizer(self, *values: Any) -> Any:
        if private.is_tracing():
            return None
        began_ns, arguments = perf_counter_ns(), self.steps.before_optimizer(*values)
        if self.threads.here.cursor.is_between:
            # The hook after it takes about as long, beside the step that the library counts.
            self.recorder.add_cost(2 * (perf_counter_ns() - began_ns))
        return arguments

    def _after_optimizer(self, *values: Any) -> None:
        if not private.is_tracing():
            self.steps.after_optimizer(*values)

    def _run_graph(self, run: Any, graph: Any, inputs: Any) -> Any:
        thread = self.threads.here
        if not self.is_on() or thread.is_quiet or thread.suspended:
            return run(graph, inputs)
        call = (self.graphs.place_of(graph), run, graph, inputs)
        if thread.cursor.places:
            return in_phase(thread, *call)
        if private.backward_pass() != -1:
            # This is a thread of autograd's, in a pass that gets no modules.
            return quietly(thread, run, graph, inputs)
        self.steps.before_step(trains=True)
        return in_phase(thread, FORWARD, in_phase, thread, *call)

    def _start_compiling(self, start: Any, /, *args: Any) -> None:
        """The calls around a compilation start again after it, so their rows do not hold it."""
        thread, self.keeps_body = self.threads.here, True
        calls.end_shortcut()
        if self.is_on() and not thread.suspended:
            thread.suspended, thread.cursor.is_between = thread.cursor.suspend(), False
            thread.cursor.push(COMPILE)
        start(*args)

    def _end_compiling(self, end: Any, /, *args: Any) -> None:
        thread = self.threads.here
        moves, thread.suspended = thread.suspended, []
        if moves:
            thread.cursor.close_to(0)
        for each, path in moves:
            each.move(path)
        end(*args)


_PARTS = (
    "backward",
    "between",
    "calls",
    "compiled",
    "cursor",
    "places",
    "private",
    "program",
    "scopes",
    "steps",
)
private.hide_from_dynamo(*(f"{__package__}.{part}" for part in _PARTS))
