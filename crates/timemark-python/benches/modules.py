"""PyTorch's rows on one NVIDIA GPU: against torch.profiler's, in compiled code, and their cost.

    python crates/timemark-python/benches/modules.py [cost] [eager]
    python crates/timemark-python/benches/modules.py compiled

It needs PyTorch, transformers and 60 GB of a device that nothing else is using. It prints Markdown,
and exits with 1 if a target is missed.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from report import Report
from worker import Worker

import timemark

STEPS = {"llama": 7, "resnet": 7, "decode": 15}
# The third shows how far two processes differ by themselves.
ROW_TOOLS = ("rows", "torch.profiler", "torch.profiler again")
MODELS = ("llama", "resnet")
MODES = ("graph", "default", "warmed", "reduce-overhead")

Part = Callable[[], Report]


def busy_of(profile: timemark.Profile) -> dict[str, float]:
    return {row.path: row.busy for row in profile.regions() if row.busy is not None}


def take_turns(load: str, workers: dict[str, Worker]) -> dict[str, list[Any]]:
    turns = [{tool: it.turn() for tool, it in workers.items()} for _ in range(STEPS[load])]
    return {tool: [turn[tool] for turn in turns] for tool in workers}


def eager(load: str, workers: dict[str, Worker]) -> Report:
    # A row that we lack is wholly wrong.
    ours, theirs, again = (
        {path: statistics.median(step.get(path, 0) for step in steps) for path in steps[0]}
        for steps in take_turns(load, workers).values()
    )
    gaps = {path: ours.get(path, 0) / seconds - 1 for path, seconds in theirs.items() if seconds}
    widest = sorted(gaps, key=lambda path: -abs(gaps[path]))
    report = Report(f"Eager: {load}")
    report.table(
        [f"The widest gaps of {len(gaps)} rows", "torch.profiler, us a step", "Ours against it"],
        ([it, f"{theirs[it] * 1e6:.1f}", f"{gaps[it]:+.1%}"] for it in widest[:8]),
    )
    own = max(gaps, key=lambda path: abs(again[path] / theirs[path] - 1))
    report.lines.append(
        f"- torch.profiler's own widest: {again[own] / theirs[own] - 1:+.1%}, {own}"
    )
    report.target("the median gap, %", 100 * statistics.median(map(abs, gaps.values())), 2)
    report.target("the widest gap, %", 100 * abs(gaps[widest[0]]), 2)
    return report


def compiled(load: str, mode: str, worker: Worker) -> Report:
    worker.wait_until_ready()
    report, profile = Report(f"Compiled, {mode}: {load}"), worker.finish()
    report.lines += [
        "```text",
        str(profile._abridged(24, "The figures below count them")),
        "```",
        "",
    ]
    busy = {path.replace("/compiled/", "/"): s for path, s in busy_of(profile).items()}
    whole = sum(s for path, s in busy.items() if "/" not in path and path != "optimizer")
    below = sum(s for path, s in busy.items() if path.count("/") == 2 and "/compiled" not in path)
    told = sum(s for path, s in busy.items() if "cache" in path)
    what = "busy time in no module below the root, nor in a row that says why, %"
    report.target(what, 100 - 100 * (below + told) / whole, 10)
    # These models hold nearly all in one child, so its children say more.
    deep = sum(s for path, s in busy.items() if path.count("/") == 3 and "/compiled" not in path)
    report.lines.append(f"- two levels below the root or more: {deep / whole:.1%}")
    return report


def cost(load: str, workers: dict[str, Worker]) -> Report:
    report, off = Report(f"Cost: {load}"), workers.pop("off", None)
    times = {tool: statistics.median(it) for tool, it in take_turns(load, workers).items()}
    rows = ([it, f"{s * 1e3:.2f}", f"{s / times['none']:.3f}"] for it, s in times.items())
    report.table(["Tool", "ms a step", "Against none"], rows)
    for tool in ("instrument", "run"):
        slowdown = 100 * (times[tool] / times["none"] - 1)
        report.target(f"{tool}, slower by, %", slowdown, 25 if off else 3)
    if off:
        report.target("off, slower by, %", 100 * (statistics.median(off.finish()) - 1), 1)
    return report


def parts(names: Sequence[str]) -> tuple[list[Part], list[Worker]]:
    """Starts all processes. Those that it returns must be ready before anything is measured."""
    found: list[Part] = []
    started: list[Worker] = []

    def start(load: str, *tools: str) -> dict[str, Worker]:
        workers = {it: Worker("networks", load, it, under_run=it == "run") for it in tools}
        started.extend(workers.values())
        return workers

    if "cost" in names:
        tools = ("none", "instrument", "run")
        found.append(partial(cost, "decode", start("decode", *tools, "tracing alone", "off")))
        found += [partial(cost, load, start(load, *tools)) for load in MODELS]
    if "eager" in names:
        found += [partial(eager, load, start(load, *ROW_TOOLS)) for load in MODELS]
    if "compiled" in names:
        keys = [(load, mode) for mode in MODES for load in MODELS]
        found += [partial(compiled, *key, Worker("networks", *key)) for key in keys]
    return found, started


def main() -> int:
    known, missed = ("cost", "eager", "compiled"), False
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"error: {', '.join(unknown)} is no part; give any of {', '.join(known)}")
    found, started = parts(sys.argv[1:] or known[:2])
    for worker in started:
        worker.wait_until_ready()
    for part in found:
        try:
            report = part()
        except (EOFError, OSError):
            print("error: a part has failed, as its process says above", file=sys.stderr)
            missed = True
        else:
            print(report, flush=True)
            missed |= report.missed
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", cache)
        os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="3", OMP_NUM_THREADS="1")
        sys.exit(main())
