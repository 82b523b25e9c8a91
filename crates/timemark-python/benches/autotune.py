"""`triton.autotune` on a matrix product, with Triton's `do_bench` and with timemark's."""

import functools
import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import triton
import triton.language as tl
from reference import kernel_times
from report import Report

import timemark

SIZE = 2048
CONFIGS = [
    triton.Config({"ROWS": rows, "COLUMNS": columns, "DEPTH": depth}, warps, num_stages=3)
    for rows, columns, depth, warps in itertools.product(
        (64, 128), (64, 128, 256), (32, 64), (4, 8)
    )
]


@triton.jit  # type: ignore[untyped-decorator]
def product(  # type: ignore[no-untyped-def]
    a, b, c, size, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr
):
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, size, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * size + inner[None, :])
        right = tl.load(b + inner[:, None] * size + columns)
        total = tl.dot(left, right, total)
    tl.store(c + rows * size + columns, total.to(tl.float16))


def grid(meta: dict[str, int]) -> tuple[int, int]:
    return SIZE // meta["ROWS"], SIZE // meta["COLUMNS"]


def run() -> Iterator[Report | None]:
    a, b, c = (torch.randn(SIZE, SIZE, dtype=torch.float16, device="cuda") for _ in range(3))

    def launch(config: Any) -> None:
        product[grid](a, b, c, SIZE, **config.all_kwargs())

    with ThreadPoolExecutor() as pool, triton.AsyncCompileMode(pool):
        for config in CONFIGS:
            product.warmup(a, b, c, SIZE, grid=grid, **config.all_kwargs())
    for config in CONFIGS:
        launch(config)
    torch.testing.assert_close(c, a @ b, atol=0.1, rtol=0.01)
    yield None

    walls, picks = {}, {}
    # Ours goes first, and has never run in this process: its warm-up is in its time.
    for name, tool in {"timemark": timemark.do_bench, "Triton": None}.items():
        tuner = triton.autotune(CONFIGS, ["size"], do_bench=tool)(product)
        began = time.perf_counter()
        tuner[grid](a, b, c, SIZE)
        walls[name], picks[name] = time.perf_counter() - began, CONFIGS.index(tuner.best_config)
    works = [functools.partial(launch, config) for config in CONFIGS]
    truth = [seconds for seconds, _ in kernel_times(works, cold=True, runs=40)]

    report = Report(f"Autotuning {len(CONFIGS)} configurations of an fp16 product of {SIZE}")
    report.table(
        ["do_bench", "Wall time, s", "Pick", "The pick by CUPTI, us", "The best by CUPTI, us"],
        (
            [name, f"{walls[name]:.2f}", str(pick), f"{truth[pick] * 1e6:.2f}"]
            + [f"{min(truth) * 1e6:.2f}"]
            for name, pick in picks.items()
        ),
    )
    report.target("wall time over Triton's", walls["timemark"] / walls["Triton"], 0.25)
    report.target("our pick's time over its", truth[picks["timemark"]] / truth[picks["Triton"]], 1)
    yield report
