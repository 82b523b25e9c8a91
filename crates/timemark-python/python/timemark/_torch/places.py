"""What each module's row is called."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

import torch

from . import private


class Place:
    """A module or a phase. Places of one name in one parent share a row."""

    __slots__ = ("has_parameters", "levels", "name", "parent")

    def __init__(self, name: str, parent: Place | None = None, levels: int | None = None) -> None:
        self.name, self.parent = name, parent
        self.levels = levels
        """How many levels below it have rows. `None` for all."""
        self.has_parameters: bool | None = None
        """`None` until it is called as a model."""


Path = tuple[Place, ...]
DATA, FORWARD, BACKWARD, OPTIMIZER = map(Place, ("data", "forward", "backward", "optimizer"))


class Places:
    """The places of some models' modules. It keeps no module alive, and stores nothing in one."""

    def __init__(self) -> None:
        self.by_id: dict[int, Place] = {}
        self._watches: dict[int, weakref.ref[Any]] = {}

    def find(self, module: Any) -> Place | None:
        return self.by_id.get(id(module)) or self.by_id.get(id(private.unwrapped(module)))

    def add(self, named: dict[int, tuple[Any, Place]]) -> None:
        for key, (module, place) in named.items():
            self.by_id[key] = place
            self._watches[key] = weakref.ref(module, self._forgetter(key))

    def forget(self, key: int) -> None:
        self.by_id.pop(key, None)
        self._watches.pop(key, None)

    def _forgetter(self, key: int) -> Any:
        return lambda _: self.forget(key)


def name_modules(model: Any, depth: int | None, fold: bool) -> dict[int, tuple[Any, Place]]:
    """Each module that gets a row, by its `id`. One that is shared takes its first name."""
    model = private.unwrapped(model)
    level = [(model, Place(type(model).__name__, None, depth))]
    named = {id(model): level[0]}
    while level:
        parents, level = level, []
        for parent, above in parents:
            levels = None if above.levels is None else above.levels - 1
            for child, name in _children(parent, "", fold) if above.levels != 0 else ():
                if id(child) not in named:
                    named[id(child)] = (child, Place(name, above, levels))
                    level.append(named[id(child)])
    return named


def _children(parent: Any, prefix: str, fold: bool) -> Iterator[tuple[Any, str]]:
    children = [(name, private.unwrapped(child)) for name, child in parent.named_children()]
    kinds = {type(child) for name, child in children if name.isdigit()}
    for name, child in children:
        if fold and name.isdigit():
            name = "*" if len(kinds) == 1 else type(child).__name__
        if type(child) in (torch.nn.ModuleList, torch.nn.ModuleDict):
            yield from _children(child, f"{prefix}{name}.", fold)
        else:
            yield child, prefix + name
