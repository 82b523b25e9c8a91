"""The backward pass, by module.

Autograd numbers its nodes as a thread makes them, so a node's number tells which modules that thread
was in. A hook on each node then moves the open calls there. The graph gains no node, as it would
from a module's backward hooks.
"""

from __future__ import annotations

import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from functools import lru_cache, partial
from time import perf_counter_ns
from typing import Any

from . import private
from .cursor import Cursor, Recorder
from .places import Path, Place

ACCUMULATE, RECOMPUTE = Place("accumulate"), Place("recompute")
SYNC = (Place("gradient sync"),)
NO_MODULE = (Place("no module"),)
"""On autograd's own threads a kernel needs an open call, or it is not the pass's."""

_MOST_STRETCHES = 1 << 17


@lru_cache(_MOST_STRETCHES)
def _shared(path: Path) -> Path:
    """One object for equal paths. One for each call would set off full garbage collections."""
    return path


class History:
    """Which modules a thread was in, from each of some nodes on."""

    def __init__(self) -> None:
        self.numbers = [-1]
        self.paths: list[Path] = [()]

    def note(self, path: Path) -> None:
        number, path = private.next_node_number(), _shared(path)
        if number == self.numbers[-1]:
            self.paths[-1] = path
            return
        if len(self.numbers) > _MOST_STRETCHES:
            del self.numbers[1 : _MOST_STRETCHES // 2], self.paths[1 : _MOST_STRETCHES // 2]
        self.numbers.append(number)
        self.paths.append(path)

    def at(self, number: int) -> Path:
        return self.paths[bisect_right(self.numbers, number) - 1] or NO_MODULE


class Thread:
    """Where one thread is in the program."""

    def __init__(self, recorder: Recorder, quiet: Quiet) -> None:
        self.cursor = Cursor(recorder)
        self.history = History()
        self.path: Path = ()
        """The modules that it is running forward."""
        self.makes_nodes = True
        """Whether the outermost of them was called with gradients on."""
        self.backward: Pass | None = None
        self.syncs = False
        """Whether DDP will all-reduce the gradients of its next backward pass."""
        self.optimizers = 0
        """How many optimizers' steps it is in."""
        self.suspended: list[tuple[Cursor, Path]] = []
        """While it compiles, the calls to open again afterwards."""
        self.is_quiet = False
        """Whether modules that it calls are no part of the model's work."""
        self.quiet = quiet
        self.hidden_ns: int | None = None
        """The program's own time in its last phase, if that lay between a budget's bursts."""
        self.is_new = True
        """Whether it has yet to call a model."""
        self.unmetered = 0
        """The modules that it calls before it next times their hooks."""


Quiet = ContextVar["Thread | None"]
"""The running thread, while it is quiet. It is read in a third of the time of a `threading.local`."""


class Threads(threading.local):
    def __init__(self, recorder: Recorder, quiet: Quiet) -> None:
        self.here = Thread(recorder, quiet)


class Pass:
    """One call of `backward`, on all the threads that run it."""

    def __init__(self, threads: Threads) -> None:
        self.threads, self.outer = threads, threads.here.cursor
        self.joined: dict[Thread, tuple[Cursor, Pass | None]] = {}
        self.paths: dict[Thread, Path] = {}
        self.syncs, threads.here.syncs = threads.here.syncs, False
        self.syncing: dict[Thread, Cursor] = {}

    def run(self, engine: Any, outputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Runs the engine. A reentrant checkpoint does so again, from inside a node."""
        began_ns = perf_counter_ns()
        handles = [] if private.compiles_backward() else list(self._hook(outputs))
        # Running and removing them takes about as long again.
        self.outer.recorder.add_cost(2 * (perf_counter_ns() - began_ns))
        try:
            return engine(outputs, *args, **kwargs)
        finally:
            for handle in handles:
                handle.remove()

    def end(self) -> None:
        for cursor in self.syncing.values():
            cursor.close_to(0)
        for thread, (cursor, outer_pass) in self.joined.items():
            if thread.backward is self:
                thread.cursor.close_to(0)
                thread.cursor, thread.backward = cursor, outer_pass

    def _hook(self, outputs: Any) -> Iterator[Any]:
        history = self.threads.here.history
        for node in _nodes(outputs):
            if not private.is_parameter(node):
                path = history.at(private.node_number(node))
                yield node.register_prehook(partial(self._enter, path))
            elif self.syncs:
                yield node.register_prehook(self._sync)
            elif node.variable.grad is not None:
                yield node.register_prehook(self._accumulate)

    def _enter(self, path: Path, _gradients: object = None) -> None:
        thread = self.threads.here
        if thread in self.syncing:
            self.syncing.pop(thread).close_to(0)
        if thread.backward is not self:
            if not self.joined:
                # What waits for the whole pass, as DDP does, is not the last module's.
                private.after_backward(partial(self._enter, SYNC if self.syncs else NO_MODULE))
            self.joined[thread] = (thread.cursor, thread.backward)
            thread.cursor, thread.backward = Cursor(self.outer.recorder, self.outer), self
        if self.paths.get(thread) is not path:
            self.paths[thread] = path
            thread.cursor.move(path)

    def _sync(self, _gradients: object) -> None:
        """DDP works in each parameter's node. The modules' calls stay open, and do not hold that."""
        thread = self.threads.here
        if thread not in self.syncing:
            self.syncing[thread] = Cursor(self.outer.recorder, self.outer)
            self.syncing[thread].move(SYNC)

    def _accumulate(self, _gradients: object) -> None:
        # A parameter's node runs as soon as the last node that used the parameter has.
        path = self.paths.get(self.threads.here, NO_MODULE)
        self._enter(path if path[-1] is ACCUMULATE else (*path, ACCUMULATE))


def _nodes(outputs: Iterable[Any]) -> Iterable[Any]:
    roots = (getattr(it, "grad_fn", None) or getattr(it, "node", None) for it in outputs)
    seen = dict.fromkeys(root for root in roots if root is not None)
    waiting = list(seen)
    while waiting:
        for node, _ in waiting.pop().next_functions:
            if node is not None and node not in seen:
                seen[node] = None
                waiting.append(node)
    return seen


def path_around(open_places: Path, place: Place) -> Path:
    """The modules around one that a checkpoint runs again, from a node in `open_places`."""
    if place in open_places:
        return open_places[: open_places.index(place)]
    if place.parent in open_places:
        return open_places[: open_places.index(place.parent) + 1]
    return () if open_places == NO_MODULE else open_places
