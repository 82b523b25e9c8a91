"""A region as a decorator: a `with` around the function's body, whatever kind it is."""

import functools
import inspect
from collections.abc import AsyncGenerator, Generator
from contextlib import AbstractContextManager
from typing import Any

from ._errors import MisuseError


def decorate(function: Any, region: AbstractContextManager[object]) -> Any:
    """Wraps `function`, so that each of its calls is one of `region`."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(function.__func__, region))
    if inspect.isclass(function) or not callable(function):
        raise MisuseError(f"a region decorates a function, and {function!r} is none")

    def call(*args: Any, **kwargs: Any) -> Any:
        with region:
            return function(*args, **kwargs)

    async def wait(*args: Any, **kwargs: Any) -> Any:
        with region:
            return await function(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with region:
            return (yield from function(*args, **kwargs))

    async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with region:
            # There is no `yield from` for these.
            inner = function(*args, **kwargs)
            step = inner.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as thrown:  # noqa: BLE001 - handed on to the generator
                    step = inner.athrow(thrown)

    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(wait)
    if inspect.isgeneratorfunction(function):
        return functools.wraps(function)(generate)
    if inspect.isasyncgenfunction(function):
        return functools.wraps(function)(generate_async)
    return functools.wraps(function)(call)
