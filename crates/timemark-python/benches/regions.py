"""The host's cost of a region that follows the current stream, beside two fresh events."""

import statistics
import time
from collections.abc import Callable, Iterator

import cupy
import torch
from report import Report

import timemark

ROUNDS, CALLS = 40, 1000


def events() -> None:
    for _ in range(CALLS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        end.record()


def regions_on(track: timemark.Track) -> Callable[[], None]:
    def regions() -> None:
        for _ in range(CALLS):
            with track.region("empty"):
                pass

    return regions


def run() -> Iterator[Report | None]:
    torch.ones(1, device="cuda")
    cupy.zeros(1)
    yield None

    profiler = timemark.Profiler()
    rivals = {
        "two fresh `torch.cuda.Event`s, never read": events,
        # The dearest way to follow: both frameworks are asked, and must agree.
        "a region that follows both frameworks": regions_on(profiler.track("both")),
        "a region that follows PyTorch": regions_on(profiler.track("torch", torch)),
        "a region that follows CuPy": regions_on(profiler.track("cupy", cupy)),
        "a region on a fixed stream": regions_on(profiler.track("fixed", torch.cuda.Stream())),
    }
    costs: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(ROUNDS):
        for name, rival in rivals.items():
            began = time.perf_counter()
            rival()
            # Reading the times is a part of a region's cost.
            profiler.collect()
            costs[name].append((time.perf_counter() - began) / CALLS)
            torch.cuda.synchronize()
    empty = profiler.finish().region("empty")
    assert empty and empty.timed == ROUNDS * CALLS * (len(rivals) - 1)

    peer, *ours = medians = [statistics.median(each) for each in costs.values()]
    report = Report("A region's cost to the host")
    report.table(
        ["", "us", "Over the events'"],
        ([name, f"{cost * 1e6:.2f}", f"{cost / peer:.2f}"] for name, cost in zip(costs, medians)),
    )
    report.target("the dearest region over the events", max(ours) / peer, 0.25)
    yield report
