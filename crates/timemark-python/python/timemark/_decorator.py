"""A region as a decorator: a `with` around the function's body, whatever kind it is."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from ._errors import MisuseError
from ._native import Region

is_tracing: Callable[[], bool] = bool
"""Whether `torch.compile` is reading the code. `_dynamo` sets it."""


def decorate(function: Any, region: Region) -> Any:
    """Wraps `function`, so that each of its calls is one of `region`."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(function.__func__, region))
    if inspect.isclass(function) or not callable(function):
        raise MisuseError(f"a region decorates a function, and {function!r} is none")
    if kind := _kind(function):
        return functools.wraps(function)(_around(kind, function, region))
    # Another decorator's plain wrapper only hands on what will run later.
    deferred = (CoroutineType, _kind(inspect.unwrap(function)))

    def call(*args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return function(*args, **kwargs)
        with region:
            result = function(*args, **kwargs)
            if type(result) not in deferred:
                return result
            region.cancel()
        return _around(type(result), lambda: result, region)()

    return functools.wraps(function)(call)


def _kind(function: Any) -> type | None:
    """What a call of it makes, if that runs none of its body."""
    if inspect.iscoroutinefunction(function):
        return CoroutineType
    if inspect.isgeneratorfunction(function):
        return GeneratorType
    return AsyncGeneratorType if inspect.isasyncgenfunction(function) else None


def _around(kind: type, function: Any, region: Region) -> Any:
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

    wrappers: dict[type, Any] = {CoroutineType: wait, GeneratorType: generate}
    return wrappers.get(kind, generate_async)
