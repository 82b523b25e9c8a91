"""timemark beside the tools of PyTorch and Triton, on one NVIDIA GPU that nothing else is using.

    python crates/timemark-python/benches/gpu.py [operations] [autotune] [regions] [llama]

It needs PyTorch, Triton, CuPy and transformers, prints Markdown, and exits with 1 if a target is
missed. Every part gets ready at once, in processes of its own, and then they measure in turn.
"""

import functools
import sys
import time
from collections.abc import Callable

from contest import STEPS, contest
from report import Report
from worker import Worker

TOOLS = ("none", "timemark", "timemark, kernel times", "torch.profiler")
# Last come those that want no other process to hold the device.
PARTS = ("llama", "regions", "autotune", "operations")


def main() -> int:
    wanted = sys.argv[1:] or PARTS
    if unknown := set(wanted) - set(PARTS):
        sys.exit(f"error: {', '.join(unknown)} is no part; give any of {', '.join(PARTS)}")
    began = time.perf_counter()
    contests = {
        load: {tool: Worker("llama", load, tool) for tool in TOOLS}
        for load in STEPS
        if "llama" in wanted
    }
    alone = {part: Worker(part) for part in PARTS[1:] if part in wanted}
    for workers in (*contests.values(), alone):
        for worker in workers.values():
            worker.wait_until_ready()
    print(f"Ready after {time.perf_counter() - began:.0f} s.", file=sys.stderr)

    parts: dict[str, Callable[[], Report]] = {
        load: functools.partial(contest, load, workers) for load, workers in contests.items()
    }
    parts |= {part: worker.finish for part, worker in alone.items()}
    failed = False
    for part, measure in parts.items():
        try:
            report = measure()
        except (EOFError, BrokenPipeError):
            print(f"error: {part} has failed, as its process says above", file=sys.stderr)
            failed = True
        else:
            print(report, flush=True)
            failed |= report.missed
    return failed


if __name__ == "__main__":
    sys.exit(main())
