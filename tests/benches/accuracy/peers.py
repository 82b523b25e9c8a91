"""Times the benchmark's cases with nvbench or with Triton.

Usage: peers.py nvbench|triton CUBIN CASES_JSON READINGS_JSON
"""

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Case = dict[str, Any]
Reading = dict[str, str | float]

# As in cases.rs and cublas.rs.
FLOATS = 1 << 26
WORKSPACE_BYTES = 32 << 20
PLAIN, TRANSPOSED, F32, BF16, COMPUTE_F32, DEFAULT_ALGORITHM = 0, 1, 0, 14, 68, -1
# nvbench's own limit is 15 s a case, which it reaches on the shortest kernels.
NVBENCH_TIMEOUT_S = 0.5


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    if status := getattr(library, name)(*arguments):
        raise RuntimeError(f"{name} returned {status}")


class Gpu:
    """The kernels and their buffers as in gpu.rs, in the first device's primary context."""

    def __init__(self, cubin: str) -> None:
        self.driver = partial(call, ctypes.CDLL("libcuda.so.1"))
        self.cublas = partial(call, ctypes.CDLL(os.getenv("CUBLAS_LIBRARY", "libcublas.so")))
        context, self.module, self.handle, base = (ctypes.c_void_p() for _ in range(4))
        self.driver("cuInit", 0)
        self.driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.driver("cuCtxSetCurrent", context)
        self.driver("cuModuleLoad", ctypes.byref(self.module), cubin.encode())
        size = ctypes.c_size_t(16 * FLOATS + WORKSPACE_BYTES)
        self.driver("cuMemAlloc_v2", ctypes.byref(base), size)
        self.cublas("cublasCreate_v2", ctypes.byref(self.handle))
        self.base = base.value or 0
        for function, n, out_index in (("scatter", 2 * FLOATS, 0), ("scatter_bf16", FLOATS, 3)):
            inputs = {"function": function, "grid": [n // 256, 1, 1], "block": [256, 1, 1], "n": n}
            self.kernel(inputs, out_index)(0)
        self.driver("cuCtxSynchronize")

    def buffer(self, index: float) -> ctypes.c_uint64:
        return ctypes.c_uint64(self.base + int(4 * FLOATS * index))

    def launcher(self, case: Case) -> Callable[[int], None]:
        """A function that enqueues the case on the stream with a given handle. It has run once."""
        launch = self.kernel(case, 2) if case["kind"] == "kernel" else self.library_call(case)
        launch(0)
        self.driver("cuCtxSynchronize")
        return launch

    def kernel(self, case: Case, out_index: int) -> Callable[[int], None]:
        function, name = ctypes.c_void_p(), case["function"].encode()
        self.driver("cuModuleGetFunction", ctypes.byref(function), self.module, name)
        # The driver reads the low half of the last, which is 32 bits wide.
        values = [*map(self.buffer, (0, 1, out_index)), ctypes.c_uint64(case["n"])]
        pointers = (ctypes.POINTER(ctypes.c_uint64) * 4)(*map(ctypes.pointer, values))
        launch = partial(self.driver, "cuLaunchKernel", function, *case["grid"], *case["block"], 0)
        return lambda stream: launch(ctypes.c_void_p(stream), pointers, None)

    def library_call(self, case: Case) -> Callable[[int], None]:
        one, zero = (ctypes.pointer(ctypes.c_float(value)) for value in (1, 0))
        a, b, out = map(self.buffer, (3, 3.5, 2) if case.get("bf16") else (0, 1, 2))
        n, kind = case["n"], BF16 if case.get("bf16") else F32
        matrices = (one, a, kind, n, b, kind, n, zero, out, kind, n)
        name, *arguments = {
            "gemm": ("cublasGemmEx", PLAIN, PLAIN, n, n, n, *matrices, COMPUTE_F32, DEFAULT_ALGORITHM),
            "gemv": ("cublasSgemv_v2", TRANSPOSED, n, n, one, a, n, b, 1, zero, out, 1),
            "axpy": ("cublasSaxpy_v2", n, one, a, 1, out, 1),
        }[case["kind"]]
        workspace = self.buffer(4), ctypes.c_size_t(WORKSPACE_BYTES)

        def launch(stream: int) -> None:
            self.cublas("cublasSetStream_v2", self.handle, ctypes.c_void_p(stream))
            self.cublas("cublasSetWorkspace_v2", self.handle, *workspace)
            self.cublas(str(name), self.handle, *arguments)

        return launch


def reading(tool: str, case: Case, seconds: float, wall_s: float) -> Reading:
    us = round(seconds * 1e6, 3)
    return {"tool": tool, "case": case["name"], "us": us, "wall_s": round(wall_s, 6)}


def nvbench(gpu: Gpu, cases: list[Case], folder: Path) -> list[Reading]:
    """The median of nvbench's cold measurement."""
    from cuda import bench

    walls_s = {}

    def register(case: Case) -> None:
        def run(state: Any) -> None:
            launch, began = gpu.launcher(case), time.perf_counter()
            state.exec(lambda on: launch(on.get_stream().addressof()), batched=False)
            walls_s[case["name"]] = time.perf_counter() - began

        benchmark = bench.register(run)
        benchmark.set_name(case["name"])
        benchmark.set_timeout(NVBENCH_TIMEOUT_S)

    for case in cases:
        register(case)
    saved = folder / "nvbench-own.json"
    bench.run_all_benchmarks(["nvbench", "--devices", "0", "--json", str(saved)])

    readings = []
    for case, result in zip(cases, json.loads(saved.read_text())["benchmarks"], strict=True):
        summaries = {summary["tag"]: summary for summary in result["states"][0]["summaries"]}
        seconds = float(summaries["nv/cold/time/gpu/median"]["data"][0]["value"])
        readings.append(reading("nvbench", case, seconds, walls_s[case["name"]]))
    return readings


def triton(gpu: Gpu, cases: list[Case]) -> list[Reading]:
    """The medians of Triton's two timers."""
    import torch
    from triton import testing

    def on_current_stream(launch: Callable[[int], None]) -> None:
        launch(torch.cuda.current_stream().cuda_stream)

    readings = []
    for timer in (testing.do_bench, testing.do_bench_cudagraph):
        # The first call starts PyTorch and Triton, which is no part of a case's wall time.
        timer(partial(on_current_stream, gpu.launcher(cases[0])))
        for case in cases:
            work, began = partial(on_current_stream, gpu.launcher(case)), time.perf_counter()
            ms = timer(work, return_mode="median")
            readings.append(reading(timer.__name__, case, ms / 1e3, time.perf_counter() - began))
    return readings


def main() -> None:
    tool, cubin, cases_json, path = sys.argv[1:]
    gpu, cases, out = Gpu(cubin), json.loads(cases_json), Path(path)
    readings = nvbench(gpu, cases, out.parent) if tool == "nvbench" else triton(gpu, cases)
    out.write_text(json.dumps(readings))


if __name__ == "__main__":
    main()
