"""Which module each of Inductor's kernels came from.

While Inductor writes the Python that launches a graph's kernels, a comment before each launch names
the modules. Its cache keeps the comments, and they do nothing in a process without us. As that code
is loaded, each comment becomes a call that moves the open calls there.
"""

from __future__ import annotations

import ast
import json
import os
import re
from pathlib import Path as File
from types import CodeType
from typing import Any

from . import private
from .backward import Threads
from .cursor import Cursor
from .places import Path, Place

_COMMENT = "# timemark: "
_MARKS = re.compile(rf"^( +){_COMMENT}(\[.*\])$", re.MULTILINE)
_GRAPH, _MOVE = "_timemark_graph", "_timemark_move"

COMPILED = Place("compiled")
UNMARKED = Place("compiled (for its modules, clear Inductor's cache)")


class Graphs:
    def __init__(self, threads: Threads) -> None:
        self.threads = threads
        self.keys: set[str] = set()
        """Those of the graphs whose code has the comments."""

    def write_kernel(self, enter: Any, scheduler: Any, kernel: Any) -> None:
        enter(scheduler, kernel)
        try:
            _write_comment(scheduler, kernel)
        except (AttributeError, TypeError):
            # Another Inductor than we know. Its graphs then have one row each.
            return

    def load(self, load: Any, key: str, path: str, *args: Any, **kwargs: Any) -> Any:
        module = load(key, path, *args, **kwargs)
        if not hasattr(module, "call"):
            return module
        try:
            bodies, paths = _rewrite(module, File(path).read_text(encoding="utf-8"), path)
        except (AttributeError, OSError, SyntaxError, ValueError):
            return module
        setattr(module, _GRAPH, lambda: _Run(self.threads, paths))
        for function, body in bodies:
            function.__code__ = body
            self.keys.add(key)
        return module

    def place_of(self, graph: Any) -> Place:
        return COMPILED if getattr(graph, "cache_key", None) in self.keys else UNMARKED


class _Run:
    """One run of a function that launches kernels. A CUDA graph may be capturing it."""

    def __init__(self, threads: Threads, paths: list[Path]) -> None:
        thread = threads.here
        self.cursor, self.paths = Cursor(thread.cursor.recorder), paths
        around = thread.suspended[-1][1] if thread.suspended else thread.cursor.places
        modules = [place for place in around if place.levels is not None]
        self.levels = modules[-1].levels if modules else None
        self.is_on = self.cursor.recorder.is_on() and not thread.is_quiet

    def __enter__(self) -> Any:
        return self.move

    def move(self, index: int) -> None:
        if self.is_on:
            self.cursor.move(self.paths[index][: self.levels])

    def __exit__(self, *_: object) -> None:
        self.cursor.close_to(0)


def _write_comment(scheduler: Any, kernel: Any) -> None:
    writer, device = private.graph_being_written(), kernel.get_device()
    if writer is None:
        return
    stacks = [_names(stack) for stack in private.module_stacks(kernel)]
    # On the CPU, a run of loops becomes one function, whose call is written when the run ends.
    held = vars(scheduler).setdefault("_timemark_held", [])
    if device is not None and device.type == "cpu" and not kernel.is_extern():
        stacks = held[:] = [*held, *stacks]
    elif held:
        scheduler.flush()
        held.clear()
    shared = os.path.commonprefix(stacks) if stacks else []
    getattr(writer, "make_comment", writer.writeline)(_COMMENT + json.dumps(shared))


def _names(stack: list[tuple[str, Any]]) -> list[tuple[str, str]]:
    """Each module's path, which tells it from others, and the name of its row."""
    names, above = [], ""
    for source, kind in stack:
        path = re.sub(r"\._modules\[|\[", ".", source).translate(dict.fromkeys(b"]'\""))
        path = path.replace("._orig_mod", "")
        if path in (above, "L.self"):
            above = path
            continue
        # One that the module above does not hold goes by its attribute, if it is no variable.
        last = re.fullmatch(r"\w+\.\w+\.(?:.*\.)?([^\d.]\w*(?:\.\d+)*)", path)
        name = last[1] if last and last[1] != "cell_contents" else ""
        if path.startswith(f"{above}."):
            name = path.removeprefix(f"{above}.")
        if not name or name.isdigit():
            name = str(getattr(kind, "__name__", kind)).rpartition(".")[2]
        names.append((path, re.sub(r"\b\d+\b", "*", name)))
        above = path
    return names


def _rewrite(module: Any, source: str, file: str) -> tuple[list[Any], list[Path]]:
    """The module's functions with their new bodies, and the paths that those move to."""
    bodies = []
    paths: list[Path] = []
    places: dict[str, Place] = {}

    def statement(mark: re.Match[str]) -> str:
        names = json.loads(mark[2])
        paths.append(tuple(places.setdefault(path, Place(name)) for path, name in names))
        return f"{mark[1]}{_MOVE}({len(paths) - 1})"

    tree = ast.parse(_MARKS.sub(statement, source))
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    scopes: list[ast.Module | ast.ClassDef] = [tree, *classes]
    for scope in scopes:
        owner = getattr(module, scope.name) if isinstance(scope, ast.ClassDef) else module
        for node in scope.body:
            if isinstance(node, ast.FunctionDef) and _moves(node):
                bodies.append((getattr(owner, node.name), _within_a_run(node, file)))
    return bodies, paths


def _moves(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Name) and node.id == _MOVE for node in ast.walk(function))


def _within_a_run(function: ast.FunctionDef, file: str) -> CodeType:
    run: Any = ast.parse(f"with {_GRAPH}() as {_MOVE}: pass").body[0]
    ast.increment_lineno(run, function.lineno - 1)
    run.body, function.body = function.body, [run]
    code = compile(ast.Module([function], []), file, "exec", dont_inherit=True)
    return next(each for each in code.co_consts if isinstance(each, CodeType))
