"""Makes one of the program's calls inside a phase, a module or a backward pass."""

from __future__ import annotations

from time import perf_counter_ns
from typing import Any

import torch

from . import private
from .backward import RECOMPUTE, Pass, Thread, Threads, path_around
from .places import Place


def in_phase(thread: Thread, place: Place, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    here, count = thread.cursor, len(thread.cursor.calls)
    try:
        here.push(place)
        if count or not here.recorder.hide_inside(here.calls[0]):
            return call(*args, **kwargs)
        began_ns, result = perf_counter_ns(), quietly(thread, call, *args, **kwargs)
        thread.hidden_ns = perf_counter_ns() - began_ns
        return result
    except (KeyboardInterrupt, StopIteration):
        here.cancel_to(count)
        raise
    finally:
        here.close_to(count)


def in_module(thread: Thread, place: Place, call: Any, args: Any, kwargs: Any) -> Any:
    outer, here = thread.path, thread.cursor
    # A wrapper has the place of the module inside.
    if thread.is_quiet or outer and outer[-1] is place:
        return call(*args, **kwargs)
    count = len(here.calls)
    if not outer:
        thread.makes_nodes = torch.is_grad_enabled()
    try:
        thread.path = (*outer, place)
        if thread.makes_nodes:
            thread.history.note(thread.path)
        here.push(place)
        if not count and here.recorder.hide_inside(here.calls[0]):
            return quietly(thread, call, *args, **kwargs)
        return call(*args, **kwargs)
    except KeyboardInterrupt:
        here.cancel_to(count)
        raise
    finally:
        thread.path = outer
        here.close_to(count)
        if thread.makes_nodes:
            thread.history.note(outer)


def recompute(thread: Thread, place: Place, call: Any, args: Any, kwargs: Any) -> Any:
    here, before = thread.cursor, tuple(thread.cursor.places)
    around = path_around(before, place)
    try:
        thread.path, thread.makes_nodes = (*around, place), True
        thread.history.note(thread.path)
        here.move((*around, RECOMPUTE, place))
        return call(*args, **kwargs)
    finally:
        thread.path = ()
        thread.history.note(before)
        here.move(before)


def run_pass(threads: Threads, engine: Any, args: Any, kwargs: Any) -> Any:
    if threads.here.is_quiet:
        return engine(*args, **kwargs)
    whole = Pass(threads)
    try:
        return whole.run(engine, *args, **kwargs)
    finally:
        whole.end()


def with_operators(thread: Thread, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    # Only the phase around it learns that this step lies between a budget's bursts.
    if thread.is_quiet:
        return call(*args, **kwargs)
    return private.with_operators(call, *args, **kwargs)


def quietly(thread: Thread, call: Any, /, *args: Any, **kwargs: Any) -> Any:
    # Ctrl-C can strike after any call, so none stands between a change of the flag and the `try`.
    token = thread.quiet.set(thread)
    thread.is_quiet = True
    try:
        return call(*args, **kwargs)
    finally:
        thread.is_quiet = False
        thread.quiet.reset(token)
