"""A model's call between a budget's bursts.

Its work evicts all else from the caches, so a hook pays for each object that it touches. This one
is a single function that has all it needs at hand, and PyTorch's own code calls the modules inside.
"""

from __future__ import annotations

import weakref
from time import perf_counter_ns
from typing import Any

from . import calls, private
from .places import FORWARD, Place
from .steps import Steps


def shortcut(run: calls.Run, steps: Steps, module: Any, place: Place) -> calls.Run:
    """What stands in for `run` until the next burst, and is quick when this thread calls `module`."""
    recorder, threads, function = steps.recorder, steps.threads, private.module_call()
    open_hidden, close = recorder.open_hidden, recorder.close
    end_step, add_cost, now_ns = recorder.step, recorder.add_cost, perf_counter_ns
    model, key, forward, name = weakref.ref(module), id(place), FORWARD, FORWARD.name
    thread, (own_body, our_body) = threads.here, calls.bodies()
    open_calls, open_places = thread.cursor.calls, thread.cursor.places
    compiler, exports = private.COMPILER, private.EXPORTS

    def run_quickly(module: Any, call: Any, args: Any, kwargs: Any) -> Any:
        began_ns = now_ns()
        is_other = module is not model() or threads.here is not thread
        if is_other or open_calls or compiler.get(exports):
            return run(module, call, args, kwargs)
        if not (phase := open_hidden(name)):
            calls.set_shortcut(None)
            return run(module, call, args, kwargs)
        try:
            open_places.append(forward)
            open_calls.append(phase)
            function.__code__, thread.is_quiet = own_body, True
            spent_ns = now_ns() - began_ns
            result = call(*args, **kwargs)
            began_ns = now_ns() - spent_ns
        except KeyboardInterrupt:
            thread.cursor.cancel_to(0)
            raise
        finally:
            function.__code__, thread.is_quiet = our_body, False
            open_places.clear()
            while open_calls:
                close(open_calls.pop())
        if steps.only_model == key:
            end_step()
        else:
            steps.after_model(key)
        add_cost(now_ns() - began_ns)
        return result

    return run_quickly
