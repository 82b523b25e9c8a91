"""CUPTI's records, through torch.profiler: what timemark is held against."""

import bisect
import itertools
import json
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, record_function

Work = Callable[[], object]


def torch_profiler() -> Any:
    return torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])


def busy_by_label(profiler: Any) -> dict[str, list[tuple[float, int]]]:
    """For each call of each `record_function`: the seconds and the count of its device records.

    A record counts where the host launched it, on any thread, so the backward pass counts too.
    """
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(trace))
        kinds = defaultdict(list)
        for event in json.loads(trace.read_text())["traceEvents"]:
            kinds[event.get("cat")].append(event)
    calls = kinds["cuda_runtime"] + kinds["cuda_driver"]
    launched = {call["args"]["correlation"]: call["ts"] for call in calls}
    records = kinds["kernel"] + kinds["gpu_memcpy"] + kinds["gpu_memset"]
    launches = sorted((launched[each["args"]["correlation"]], each["dur"]) for each in records)
    moments = [moment for moment, _ in launches]
    sums_us = [0.0, *itertools.accumulate(time_us for _, time_us in launches)]
    busy = defaultdict(list)
    for label in kinds["user_annotation"]:
        first = bisect.bisect(moments, label["ts"])
        last = bisect.bisect(moments, label["ts"] + label["dur"])
        busy[label["name"]].append(((sums_us[last] - sums_us[first]) / 1e6, last - first))
    return busy


def kernel_times(works: Sequence[Work], cold: bool, runs: int = 100) -> list[tuple[float, int]]:
    """For each work, its median time on the device and how many records a run has."""
    cache = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    turns = list(enumerate(works))
    # Cold runs can take turns, which shares the device's drift among them. Warm ones cannot.
    order = turns * runs if cold else [turn for turn in turns for _ in range(runs)]
    with torch_profiler() as profiler:
        for index, work in order:
            if cold:
                cache.zero_()
            with record_function(str(index)):
                work()
            torch.cuda.synchronize()
    busy = busy_by_label(profiler)
    return [statistics.median_low(busy[str(index)]) for index, _ in turns]
