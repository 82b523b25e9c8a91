"""What a budget of 1% costs, on one NVIDIA GPU that nothing else is using.

    python crates/timemark-python/benches/budget.py [SECONDS] [graph] [decode] [regions] [train]

Each load runs in two processes, which take turns: first to learn how they differ by themselves, and then
for SECONDS each, 30 by default, while one has the budget. The other is timed whole afterwards, for the
busy times to hold the first's against.
"""

import re
import statistics
import sys
import time
from collections.abc import Callable, Generator
from contextlib import nullcontext
from typing import Any

from worker import Worker

LOADS = ("graph", "decode", "regions", "train")
TURN_S = 0.05
WHOLE_S = 1


def prepare(load: str) -> tuple[Any, Callable[[], Any]]:
    """A model to instrument, and what makes the function that runs one step."""
    import torch
    from bursts import DEVICE, capture, stack

    if load in ("decode", "train"):
        import llama

        model = llama.build()
        step = getattr(llama, load)(model)
        return model, lambda: step
    if load == "graph":
        model, batch = stack(120), torch.randn(8, 256, device=DEVICE)

        def make() -> Any:
            replay, _ = capture(model, batch)
            return lambda region: replay()

        return model, make
    values = torch.zeros(1024, device=DEVICE)

    def regions(region: Any) -> None:
        for _ in range(450):
            with region("add"):
                values.add_(1).mul_(0.5).tanh_()

    return None, lambda: regions


def run(load: str) -> Generator[Any, object, None]:
    from bursts import synchronize

    import timemark

    model, make = prepare(load)

    def start() -> Any:
        profiler = timemark.global_profiler()
        if model is not None:
            timemark.instrument(model, depth=3)
        return profiler

    def once(step: Any, region: Any) -> float:
        began = time.perf_counter()
        step(region)
        synchronize()
        timemark.step()
        return time.perf_counter() - began

    def busy(profile: Any) -> dict[str, float]:
        return {row.path: row.busy / profile.steps for row in profile.regions() if row.busy}

    step, profiler = make(), None
    region: Any = nullcontext
    for _ in range(5):
        once(step, region)
    order = yield None
    while order != "end":
        if order == "start":
            profiler, region = start(), timemark.region
            step = make()
            # It holds the capture, and CUPTI's loading.
            once(step, region)
            profiler.limit_cost(0.01)
            profiler.reset()
        if profiler:
            profiler.set_enabled(True)
        times = [once(step, region)]
        while sum(times) < TURN_S:
            times.append(once(step, region))
        if profiler:
            profiler.set_enabled(False)
        order = yield times
    if not profiler:
        profiler, region = start(), timemark.region
        step = make()
        once(step, region)
        profiler.reset()
        whole_s = 0.0
        while whole_s < WHOLE_S:
            whole_s += once(step, region)
    profile = profiler.finish()
    counting = re.search(r"takes the host at least ([\d.]+)%", str(profile))
    yield busy(profile), profile.cost, float(counting[1]) if counting else 0, str(profile)


def ratios(turns: list[Any], of: Callable[[list[float]], float]) -> list[float]:
    return [of(ours) / of(theirs) for theirs, ours in turns]


def slower(before: list[float], after: list[float], of: Callable[[list[float]], float]) -> str:
    """With its 95% interval."""
    variance = sum(statistics.variance(each) / len(each) for each in (before, after))
    return f"{of(after) / of(before) - 1:+.1%} +- {2 * variance**0.5 / of(before):.1%}"


def take_turns(plain: Worker, budget: Worker, seconds: float, order: str | None) -> list[Any]:
    turns: list[Any] = []
    while seconds > 0 or len(turns) < 2:
        turns.append((plain.turn(), budget.turn(None if turns else order)))
        seconds -= sum(turns[-1][1])
    return turns


def contest(load: str, plain: Worker, budget: Worker, seconds: float) -> None:
    mean, median = statistics.mean, statistics.median
    alike = take_turns(plain, budget, seconds / 5, None)
    turns = take_turns(plain, budget, seconds, "start")
    (whole, *_), (sampled, cost, counting, table) = plain.finish("end"), budget.finish("end")
    ours = [step for _, turn in turns for step in turn]
    usual, wall = median(ours), sum(ours)
    own_ratio = mean(ratios(alike, mean))
    excess = sum(sum(turn) - len(turn) * mean(theirs) * own_ratio for theirs, turn in turns)
    # A row that we lack is wholly wrong.
    large = [path for path in whole if whole[path] > 0.05 * max(whole.values())]
    gap = max((sampled.get(path, 0) / whole[path] - 1 for path in large), key=abs, default=None)
    print(
        f"{load}: {len(ours)} steps of {usual * 1e3:.2f} ms in {wall:.1f} s\n"
        f"  slower by {slower(ratios(alike, mean), ratios(turns, mean), mean)}, "
        f"in the usual step by {slower(ratios(alike, median), ratios(turns, median), median)}; "
        f"the processes differ by {own_ratio - 1:+.1%}\n"
        f"  cost: {excess * 1e3:.0f} ms measured, {cost and round(cost * 1e3)} ms stated "
        f"and {counting * wall * 10:.0f} ms for counting; "
        f"longest step held for {(max(ours) - usual) * 1e3:.0f} ms\n"
        f"  widest gap in busy time of {len(large)} rows: {gap and format(gap, '+.1%')}\n{table}",
        flush=True,
    )


def main() -> None:
    words = sys.argv[1:]
    seconds = float(words.pop(0)) if words and words[0] not in LOADS else 30
    if unknown := set(words) - set(LOADS):
        sys.exit(f"error: {', '.join(unknown)} is no load; give any of {', '.join(LOADS)}")
    pairs = {load: [Worker("budget", load), Worker("budget", load)] for load in words or LOADS}
    for pair in pairs.values():
        for worker in pair:
            worker.wait_until_ready()
    for load, (plain, budget) in pairs.items():
        try:
            contest(load, plain, budget, seconds)
        except (EOFError, BrokenPipeError):
            print(f"error: {load} has failed, as its process says above", file=sys.stderr)


if __name__ == "__main__":
    main()
