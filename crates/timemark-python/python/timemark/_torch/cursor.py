"""The calls that the hooks have open, and what they are recorded through."""

from __future__ import annotations

from typing import Any, Protocol

from .places import BACKWARD, Path, Place


class Recorder(Protocol):
    """A track. A call is whatever `open` returns, and any thread may end it."""

    def is_on(self) -> bool: ...

    def open(self, name: str, parent: Any, is_awaited: bool, /) -> Any:
        """Opens a call in `parent`, or with `None` in the thread's innermost one.

        Regions on autograd's threads nest in one that `is_awaited`, which costs more.
        """

    def close(self, call: Any, /) -> None: ...

    def cancel(self, call: Any, /) -> None: ...

    def hide_inside(self, call: Any, /) -> bool:
        """Between a budget's bursts, has the calls in `call` estimated. Returns whether it has."""

    def open_hidden(self, name: str, /) -> Any:
        """Opens a call and hides those in it, where that is all it takes. Else its answer is false."""

    def add_cost(self, ns: int, /) -> None:
        """Counts time that the hooks took."""

    def step(self) -> None:
        """Ends a step, unless the program ends its own."""


class Cursor:
    """Calls that lie in each other, on one thread. Those of `outer` lie around them."""

    def __init__(self, recorder: Recorder, outer: Cursor | None = None) -> None:
        self.recorder, self.outer = recorder, outer
        self.places: list[Place] = []
        self.calls: list[Any] = []
        self.is_between = False
        """Whether its last model was called between a budget's bursts, where phases are cheaper."""

    def push(self, place: Place, parent: Any = None) -> None:
        call = self.is_between and not self.calls and self.recorder.open_hidden(place.name)
        self.calls.append(call or self.recorder.open(place.name, parent, place is BACKWARD))
        self.places.append(place)

    def close_to(self, count: int) -> None:
        while len(self.calls) > count:
            self.places.pop()
            self.recorder.close(self.calls.pop())

    def cancel_to(self, count: int) -> None:
        while len(self.calls) > count:
            self.places.pop()
            self.recorder.cancel(self.calls.pop())

    def move(self, path: Path) -> None:
        """Closes and opens the fewest calls that leave `path` open."""
        shared = 0
        for ours, theirs in zip(self.places, path):
            if ours is not theirs:
                break
            shared += 1
        self.close_to(shared)
        for place in path[shared:]:
            self.push(place, self.innermost())

    def innermost(self) -> Any:
        if self.calls:
            return self.calls[-1]
        return None if self.outer is None else self.outer.innermost()

    def suspend(self) -> list[tuple[Cursor, Path]]:
        """Cancels its calls and those around them, and returns the moves that open them again."""
        path = tuple(self.places)
        self.cancel_to(0)
        return [*(() if self.outer is None else self.outer.suspend()), (self, path)]
