"""`instrument(model)` on one NVIDIA GPU: its rows against torch.profiler's, and what it costs.

    python crates/timemark-python/benches/modules.py [eager] [compiled]

It needs PyTorch and transformers, prints Markdown, and exits with 1 if a target is missed.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial

from report import Report
from worker import Worker

import timemark

STEPS = {"llama": 10, "resnet": 10, "decode": 60}
EAGER = {
    "llama": ("none", "timemark", "torch.profiler"),
    "resnet": ("none", "timemark", "torch.profiler"),
    "decode": ("none", "timemark", "off"),
}
MODES = ("default", "reduce-overhead", "graph")


def busy_of(profile: timemark.Profile) -> dict[str, float]:
    return {row.path: row.busy for row in profile.regions() if row.busy is not None}


def eager(load: str, workers: dict[str, Worker]) -> Report:
    report, off = Report(f"Eager: {load}"), workers.pop("off", None)
    turns = [{tool: it.turn() for tool, it in workers.items()} for _ in range(STEPS[load])]
    times = {tool: statistics.median(turn[tool] for turn in turns) for tool in workers}
    results = {tool: worker.finish() for tool, worker in workers.items()}
    report.table(["Tool", "ms a step"], ([tool, f"{s * 1e3:.2f}"] for tool, s in times.items()))
    report.lines += ["```text", str(results["timemark"]), "```", ""]
    slowdown = 100 * (times["timemark"] / times["none"] - 1)
    report.target("slower by, %", slowdown, 25 if off else 3)
    if off:
        report.target("off, slower by, %", 100 * (statistics.median(off.finish()) - 1), 1)
        return report
    ours = busy_of(results["timemark"])
    # A row that we lack is wholly wrong.
    gaps = {it: ours.get(it, 0) / s - 1 for it, s in results["torch.profiler"].items() if s}
    widest = sorted(gaps, key=lambda path: -abs(gaps[path]))
    report.table(
        [f"The widest gaps of {len(gaps)} rows", "Busy, us a step", "Against torch.profiler"],
        (
            [it, f"{ours.get(it, 0) / STEPS[load] * 1e6:.1f}", f"{gaps[it]:+.1%}"]
            for it in widest[:5]
        ),
    )
    report.target("the widest gap in busy time, %", 100 * abs(gaps[widest[0]]), 2)
    return report


def compiled(load: str, mode: str, worker: Worker) -> Report:
    for _ in range(STEPS[load]):
        worker.turn()
    report, profile = Report(f"{mode}: {load}"), worker.finish()
    report.lines += ["```text", str(profile), "```", ""]
    busy = {path.replace("/compiled/", "/"): s for path, s in busy_of(profile).items()}
    whole = busy.get("forward", 0) + busy.get("backward", 0)
    below = sum(s for path, s in busy.items() if path.count("/") == 2 and "/compiled" not in path)
    report.target(
        "both passes' busy time in no module below the root, %", 100 - 100 * below / whole, 10
    )
    return report


def main() -> int:
    wanted, missed = sys.argv[1:] or ("eager", "compiled"), False
    loads = EAGER.items() if "eager" in wanted else ()
    contests = {load: {it: Worker("networks", load, it) for it in tools} for load, tools in loads}
    modes = [(load, mode) for load in ("llama", "resnet") for mode in MODES if "compiled" in wanted]
    alone = {key: Worker("networks", *key) for key in modes}
    for worker in (*(it for each in contests.values() for it in each.values()), *alone.values()):
        worker.wait_until_ready()
    parts: list[Callable[[], Report]] = [partial(eager, *each) for each in contests.items()]
    for part in parts + [partial(compiled, *key, worker) for key, worker in alone.items()]:
        try:
            report = part()
        except (EOFError, BrokenPipeError):
            print("error: a part has failed, as its process says above", file=sys.stderr)
            missed = True
        else:
            print(report, flush=True)
            missed |= report.missed
    return missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TORCHINDUCTOR_COMPILE_THREADS="1")
        sys.exit(main())
