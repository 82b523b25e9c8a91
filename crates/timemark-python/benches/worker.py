"""A part of the benchmark in a process of its own, which works only when it is told to."""

import contextlib
import importlib
import multiprocessing
import os
import shlex
import sys
import tempfile
from collections.abc import Generator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any


class Worker:
    """Runs the generator `run` of a module: at once up to its first `yield`, and then by turns."""

    def __init__(self, module: str, *arguments: str, under_run: bool = False) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(theirs, module, arguments), daemon=True
        )
        if under_run:
            self._python = tempfile.TemporaryDirectory()
            script, python = Path(self._python.name, "python"), shlex.quote(sys.executable)
            script.write_text(f'#!/bin/sh\nexec {python} -m timemark run {python} "$@"\n')
            script.chmod(0o700)
            context.set_executable(str(script))
        self._process.start()
        context.set_executable(sys.executable)
        theirs.close()

    def wait_until_ready(self) -> None:
        # One that has failed says so at its turn, and the others go on.
        with contextlib.suppress(EOFError):
            self._pipe.recv()

    def turn(self, order: object = None) -> Any:
        """Gives its `yield` an `order`, and returns what the next one gives."""
        self._pipe.send(order)
        return self._pipe.recv()

    def finish(self, order: object = None) -> Any:
        """Its last turn, after which it leaves the device."""
        result = self.turn(order)
        self._process.kill()
        self._process.join()
        return result


def _serve(pipe: Connection, module: str, arguments: tuple[str, ...]) -> None:
    turns: Generator[object, object, None] = importlib.import_module(module).run(*arguments)
    with contextlib.suppress(StopIteration, EOFError):
        pipe.send(next(turns))
        while True:
            order = pipe.recv()
            _move_to_the_last_core()
            pipe.send(turns.send(order))


def _move_to_the_last_core() -> None:
    """Virtual cores differ in speed, so rivals take their turns on one. Their threads are free."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    os.sched_setaffinity(0, cores)
