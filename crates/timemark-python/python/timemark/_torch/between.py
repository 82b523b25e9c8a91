"""A model's call between a budget's bursts.

Its work evicts all else from the caches, so a hook pays for each object that it touches. This one
is a single function that has all it needs at hand, and PyTorch's own code calls the modules inside.
"""

from __future__ import annotations

import weakref
from threading import get_ident
from time import perf_counter_ns
from typing import Any

from . import calls, private
from .backward import Thread
from .places import FORWARD, Place
from .steps import Steps


def shortcut(run: calls.Run, steps: Steps, thread: Thread, module: Any, place: Place) -> calls.Run:
    """What stands in for `run` until the next burst, and is quick when `thread` calls `module`."""
    recorder, function = steps.recorder, private.module_call()
    open_hidden, close = recorder.open_hidden, recorder.close
    end_step, add_cost = recorder.step, recorder.add_cost
    model, key, name = weakref.ref(module), id(place), FORWARD.name
    owner, open_calls, (own_body, our_body) = get_ident(), thread.cursor.calls, calls.bodies()
    now_ns, this_thread = perf_counter_ns, get_ident

    def run_quickly(module: Any, call: Any, args: Any, kwargs: Any) -> Any:
        began_ns = now_ns()
        if module is not model() or open_calls or this_thread() != owner:
            return run(module, call, args, kwargs)
        if not (phase := open_hidden(name)):
            calls.set_shortcut(None)
            return run(module, call, args, kwargs)
        try:
            function.__code__, thread.is_quiet = own_body, True
            spent_ns = now_ns() - began_ns
            result = call(*args, **kwargs)
            began_ns = now_ns() - spent_ns
        except KeyboardInterrupt:
            recorder.cancel(phase)
            phase = None
            raise
        finally:
            function.__code__, thread.is_quiet = our_body, False
            if phase:
                close(phase)
        if steps.only_model == key:
            end_step()
        else:
            steps.after_model(key)
        add_cost(now_ns() - began_ns)
        return result

    return run_quickly
