"""Whether a budget's bursts harm a PyTorch program. It exits with 1 if they change a result.

    python crates/timemark-python/benches/bursts.py PART [SECONDS]

The budget is large, so bursts come several times a second. CUPTI goes between them while only one
thread launches, with those of its backward passes. The parts:

    eager      two threads launch kernels
    train      a forward and a backward pass
    graph      one thread replays a graph, and captures a new one now and then
    graphs     two threads replay, the second from half way on
    profiler   as train, with torch.profiler started twice on the way
"""

import importlib
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

import timemark

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PARTS = ("eager", "train", "graph", "graphs", "profiler")


def synchronize() -> None:
    if DEVICE == "cuda":
        torch.cuda.current_stream().synchronize()


def stack(layers: int) -> Any:
    torch.manual_seed(0)
    made = (nn.Sequential(nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU()) for _ in range(layers))
    return nn.Sequential(*made).to(DEVICE).requires_grad_(False)


def capture(model: Any, batch: Any) -> tuple[Callable[[], object], Any]:
    """What replays the model, and where its result lands. A CPU runs the model again."""
    result = model(batch)
    if DEVICE == "cpu":
        return lambda: result.copy_(model(batch)), result
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = model(batch)
    return graph.replay, result


def memory_mb() -> float:
    return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) / 1e3


def main(part: str, seconds: float) -> bool:
    model, batch = stack(8), torch.randn(8, 256, device=DEVICE)
    expected = model(batch)
    wrong: list[str] = []

    def eager() -> Any:
        return model(batch)

    def train() -> Any:
        given = batch.clone().requires_grad_()
        model(given).square().sum().backward()
        return given.grad

    def graph() -> Callable[[], Any]:
        replay, result = capture(model, batch)
        return lambda: (result.zero_(), replay(), result)[-1]

    def check(work: Callable[[], Any]) -> None:
        if not torch.equal(work(), expected):
            wrong.append(threading.current_thread().name)

    def beside(work: Callable[[], Any], delay: float) -> None:
        time.sleep(delay)
        try:
            with torch.cuda.stream(torch.cuda.Stream() if DEVICE == "cuda" else None):
                while time.perf_counter() < began + seconds:
                    with timemark.region("beside"):
                        check(work)
        except RuntimeError as error:
            wrong.append(str(error))

    work, expected = (train, train()) if part in ("train", "profiler") else (eager, expected)
    if part == "profiler":
        # torch.profiler would import it as it first starts, which takes seconds.
        importlib.import_module("torch._inductor.config")
    profiler = timemark.global_profiler()
    profiler.limit_cost(0.3)
    timemark.instrument(model)
    timemark.step()
    other = None
    if part in ("graph", "graphs"):
        work = graph()
    if part in ("eager", "graphs"):
        arguments = (graph(), seconds / 2) if part == "graphs" else (eager, 0)
        other = threading.Thread(target=beside, args=arguments)
    began = time.perf_counter()
    if other:
        other.start()
    times: list[float] = []
    memory, events = [], [seconds * share for share in (0.25, 0.5)]
    while (now := time.perf_counter()) < began + seconds:
        if part == "graph" and len(times) % 701 == 700:
            work, now = graph(), time.perf_counter()
        if part == "profiler" and events and now > began + events[0]:
            events.pop(0)
            with torch.profiler.profile() as theirs:
                for _ in range(5):
                    check(work)
                    timemark.step()
            seen = sum(event.device_type.name == "CUDA" for event in theirs.events())
            print(f"torch.profiler saw {seen} kernels and copies")
            profiler.reset()
            now = time.perf_counter()
        with timemark.region("step"):
            check(work)
        timemark.step()
        times.append(time.perf_counter() - now)
        if len(times) % 100 == 0:
            memory.append(memory_mb())
    if other:
        other.join()
    print(profiler.finish())
    times, memory = sorted(times[1:]), memory or [memory_mb()]
    print(
        f"{part}: {len(times)} steps, {len(wrong)} wrong {wrong[:1]}; "
        f"median {times[len(times) // 2] * 1e3:.2f} ms, "
        f"longest {[round(each * 1e3) for each in times[-3:]]} ms; "
        f"MB at each quarter: {[round(memory[(len(memory) - 1) * n // 4]) for n in range(1, 5)]}"
    )
    return bool(wrong)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in PARTS:
        sys.exit(f"error: give one of {', '.join(PARTS)}")
    sys.exit(main(sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 30))
