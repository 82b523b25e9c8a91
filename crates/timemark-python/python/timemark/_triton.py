"""A drop-in for `triton.testing.do_bench`."""

import math
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ._errors import BenchWarning, MisuseError
from ._native import bench

# Longer than this, a warm-up raises the clocks no further.
_AMPLE_WARM_UP_S = 0.2


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    *,
    queue: object = None,
    samples: int | tuple[int, int] = (1, 100_000),
) -> Any:
    """Measures `fn` with a cold cache, and returns milliseconds in the form that Triton does.

    `warmup` and `rep` are upper limits, in milliseconds: a warm device is not warmed again, and
    sampling stops when the median is tight. With `quantiles` it returns those, as a list unless
    there is just one. Otherwise `return_mode` is `min`, `max`, `mean`, `median` or `all`.

    `samples` is the least and the most samples, or one count. With one count `fn` is called equally
    often in every process, as a collective needs.

    A reason to doubt the time comes as a `BenchWarning`. Work that launches nothing is an error.
    """
    shares = {"min": 0.0, "median": 0.5, "max": 1.0}
    if return_mode not in (*shares, "mean", "all"):
        raise MisuseError(f"return_mode is {return_mode!r}; give min, max, mean, median or all")
    if quantiles is not None and not all(0 <= share <= 1 for share in quantiles):
        raise MisuseError(f"quantiles is {quantiles!r}; each must lie from 0 to 1")
    if not (warmup >= 0 and rep >= 0):
        raise MisuseError(f"warmup is {warmup} and rep is {rep}; give milliseconds, 0 or more")
    tensors = [] if grad_to_none is None else list(grad_to_none)

    def clear_gradients() -> None:
        for tensor in tensors:
            tensor.grad = None

    # Triton launches on PyTorch's stream, whatever CuPy's is.
    if queue is None and "triton" in sys.modules:
        queue = sys.modules.get("torch")
    result = bench(
        fn,
        queue=queue,
        setup=clear_gradients if tensors else None,
        cache="cold",
        warm_up=min(warmup / 1e3, _AMPLE_WARM_UP_S),
        budget=rep / 1e3,
        samples=samples,
    )
    for doubt in result._doubts():
        warnings.warn(doubt, BenchWarning, stacklevel=2)

    times = [time * 1e3 for time in result._own_samples()]
    if quantiles is not None:
        times.sort()
        values = [_quantile(times, share) for share in quantiles]
        return values[0] if len(values) == 1 else values
    if return_mode == "all":
        return times
    if return_mode == "mean":
        return math.fsum(times) / len(times)
    return _quantile(sorted(times), shares[return_mode])


def _quantile(rising: list[float], share: float) -> float:
    """Interpolates between two samples, as Triton does and `BenchResult.quantile` does not."""
    index, part = divmod(share * (len(rising) - 1), 1)
    below, above = rising[int(index)], rising[min(int(index) + 1, len(rising) - 1)]
    return below + float(part) * (above - below)
