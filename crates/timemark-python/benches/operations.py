"""The error and the wall time of `timemark.bench` on PyTorch's operations, beside Triton's."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import triton.testing
from reference import Work, kernel_times
from report import Report
from torch.nn import functional

import timemark


def operations() -> dict[str, Work]:
    """A fixed list, chosen before anything was measured."""

    def data(*shape: int, dtype: Any = torch.float32) -> Any:
        return torch.randn(shape, dtype=dtype, device="cuda")

    half = functools.partial(data, dtype=torch.bfloat16)
    on = functools.partial
    tokens = torch.randint(32000, (2048,), device="cuda")
    attention = functional.scaled_dot_product_attention
    return {
        "add, 2^10": on(torch.add, data(1 << 10), data(1 << 10)),
        "add, 2^16": on(torch.add, data(1 << 16), data(1 << 16)),
        "add, 2^20": on(torch.add, data(1 << 20), data(1 << 20)),
        "add, 2^24": on(torch.add, data(1 << 24), data(1 << 24)),
        "gelu, 2^20": on(functional.gelu, half(1 << 20)),
        "cast, 2^20": on(data(1 << 20).to, torch.bfloat16),
        "transpose, 1024^2": data(1024, 1024).t().contiguous,
        "row sums, 1024^2": on(torch.sum, data(1024, 1024), 1),
        "softmax, 1024^2": on(torch.softmax, data(1024, 1024), -1),
        "layer norm, 512 x 4096": on(functional.layer_norm, half(512, 4096), (4096,)),
        "embedding, 2048 x 1024": on(functional.embedding, tokens, half(32000, 1024)),
        "bf16 product, 256": on(torch.mm, half(256, 256), half(256, 256)),
        "bf16 product, 1024": on(torch.mm, half(1024, 1024), half(1024, 1024)),
        "bf16 product, 4096": on(torch.mm, half(4096, 4096), half(4096, 4096)),
        "attention, 16 x 1024 x 64": on(attention, *(half(1, 16, 1024, 64) for _ in range(3))),
        "sort, 2^16": on(torch.sort, data(1 << 16)),
    }


def of_triton(tool: Any) -> Callable[[Work], float]:
    return lambda work: float(tool(work, return_mode="median")) / 1e3


# Each with its defaults, and whether it flushes the cache.
TOOLS: dict[str, tuple[Callable[[Work], float], bool]] = {
    "bench": (lambda work: timemark.bench(work).time, False),
    "do_bench_cudagraph": (of_triton(triton.testing.do_bench_cudagraph), False),
    "bench, cold": (lambda work: timemark.bench(work, cache="cold").time, True),
    "do_bench": (of_triton(triton.testing.do_bench), True),
}


def run() -> Iterator[Report | None]:
    works = operations()
    for work in works.values():
        work()
    torch.cuda.synchronize()
    yield None

    for tool, _ in TOOLS.values():
        tool(works["add, 2^10"])
    times: dict[str, list[float]] = {name: [] for name in TOOLS}
    walls = dict.fromkeys(TOOLS, 0.0)
    for work in works.values():
        for name, (tool, _) in TOOLS.items():
            began = time.perf_counter()
            times[name].append(tool(work))
            walls[name] += time.perf_counter() - began
    # Last, because CUPTI slows launches for the rest of the process.
    truth = {cold: kernel_times(list(works.values()), cold) for cold in (False, True)}
    yield report_on(list(works), times, walls, truth)


def report_on(
    names: list[str],
    times: dict[str, list[float]],
    walls: dict[str, float],
    truth: dict[bool, list[tuple[float, int]]],
) -> Report:
    errors_us = {
        tool: [(ours - true) * 1e6 for ours, (true, _) in zip(times[tool], truth[cold])]
        for tool, (_, cold) in TOOLS.items()
    }
    single = [index for index, (_, records) in enumerate(truth[False]) if records == 1]
    sizes = {tool: [abs(errors_us[tool][index]) for index in single] for tool in TOOLS}

    report = Report(f"Operations on {torch.cuda.get_device_name()}: errors against CUPTI, in us")
    report.table(
        ["Operation", "Kernels", "CUPTI", "CUPTI, cold", *TOOLS],
        (
            [name, str(truth[False][index][1])]
            + [f"{truth[cold][index][0] * 1e6:.2f}" for cold in (False, True)]
            + [f"{errors_us[tool][index]:+.2f}" for tool in TOOLS]
            for index, name in enumerate(names)
        ),
    )
    report.table(
        ["Tool", f"Median error on {len(single)} single kernels, us", "Worst", "Wall time, s"],
        (
            [tool, *(f"{each(sizes[tool]):.2f}" for each in (statistics.median, max))]
            + [f"{walls[tool]:.2f}"]
            for tool in TOOLS
        ),
    )
    report.target("median error, us", statistics.median(sizes["bench"]), 0.15)
    report.target("wall time over do_bench's, warm", walls["bench"] / walls["do_bench"], 0.15)
    report.target("wall time over do_bench's, cold", walls["bench, cold"] / walls["do_bench"], 0.4)
    return report
