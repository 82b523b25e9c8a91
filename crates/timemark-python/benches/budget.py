"""What a budget of 1% costs, on one NVIDIA GPU that nothing else is using.

    python crates/timemark-python/benches/budget.py [SECONDS] [graph] [decode] [regions] [train]

Each load runs in two processes, which take turns: first to learn how they differ by themselves, and then
for SECONDS each, 30 by default, while one has the budget. Then the budget is lifted for a while, to check
the cost that is stated without one, and for the busy times to hold the first against.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable, Generator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from worker import Worker

LOADS = ("graph", "decode", "regions", "train")
TURN_S = 0.1
"""Short, since a host's speed drifts. A turn begins with colder caches than a program's step has, and
with a switch of the profiler, so it holds several steps."""
WHOLE_TURN_S = 0.2
"""With no budget each turn switches CUPTI's records on, which must not weigh much."""


def prepare(load: str) -> tuple[Any, Callable[[], Any]]:
    """A model to instrument, and what makes the function that runs one step."""
    import torch
    from bursts import DEVICE, capture, stack

    if load in ("decode", "train"):
        import llama

        model = llama.build()
        step = getattr(llama, load)(model)
        # The hooks find its phases, as they do in a program that was not edited.
        return model, lambda: lambda region: step(nullcontext)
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


def share_a_core() -> None:
    """Virtual cores differ in speed, so both rivals run both passes on one. Other threads are free."""
    cores = os.sched_getaffinity(os.getppid())
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            is_own = task.name == str(os.getpid()) or "autograd" in (task / "comm").read_text()
            os.sched_setaffinity(int(task.name), {max(cores)} if is_own else cores)


def run(load: str) -> Generator[Any, object, None]:
    from bursts import synchronize

    import timemark

    model, make = prepare(load)
    step, profiler, profiles, turn_s = make(), None, [], TURN_S
    region: Any = nullcontext

    def once() -> float:
        began = time.perf_counter()
        step(region)
        synchronize()
        if profiler:
            timemark.step()
        return time.perf_counter() - began

    def outcome(profile: Any) -> tuple[dict[str, float], float | None, str]:
        busy = {row.path: row.busy / profile.steps for row in profile.regions() if row.busy}
        return busy, profile.cost, str(profile)

    for _ in range(5):
        once()
    order = yield None
    while order != "end":
        if order == "start":
            profiler, region = timemark.global_profiler(), timemark.region
            if model is not None:
                timemark.instrument(model, depth=3)
            step = make()
        if order == "lift":
            turn_s = WHOLE_TURN_S
        if profiler:
            if order == "lift":
                profiles.append(profiler.finish())
                profiler.limit_cost(1)
            profiler.set_enabled(True)
        if profiler and order:
            # It holds the capture, and CUPTI's loading.
            once()
            profiler.limit_cost(0.01 if order == "start" else 1)
            profiler.reset()
        share_a_core()
        times = [once()]
        while sum(times) < turn_s:
            times.append(once())
        if profiler:
            profiler.set_enabled(False)
        order = yield times
    yield [outcome(it) for it in (*profiles, profiler.finish())] if profiler else None


def take_turns(plain: Worker, budget: Worker, seconds: float, order: str | None) -> list[Any]:
    turns: list[Any] = []
    while seconds > 0 or len(turns) < 2:
        now = None if turns else order
        turns.append((plain.turn(now if now == "lift" else None), budget.turn(now)))
        seconds -= sum(turns[-1][1])
    return turns


def excess(turns: list[Any]) -> tuple[float, float, float]:
    """The time that our steps would have taken the rival, how much longer they took as a share of
    that, and the variance of the share."""
    theirs = [len(ours) * statistics.mean(theirs) for theirs, ours in turns]
    more = [sum(ours) - time for (_, ours), time in zip(turns, theirs)]
    whole = sum(theirs)
    return whole, sum(more) / whole, len(more) * statistics.variance(more) / whole**2


def usual_ratio(turns: list[Any]) -> float:
    return float(statistics.median(statistics.mean(b) / statistics.mean(a) for a, b in turns))


def slower(alike: list[Any], turns: list[Any], stated: float | None) -> str:
    """With its 95% interval."""
    (_, before, doubt), (seconds, after, variance) = excess(alike), excess(turns)
    told = "unknown" if stated is None else f"{stated / seconds / (1 + before):.2%}"
    share, interval = (1 + after) / (1 + before) - 1, 2 * (doubt + variance) ** 0.5
    return f"slower by {share:+.2%} +- {interval:.2%}, and stated as {told}"


def contest(load: str, plain: Worker, budget: Worker, seconds: float) -> None:
    alike = take_turns(plain, budget, seconds * 2 / 3, None)
    turns = take_turns(plain, budget, seconds, "start")
    lifted = take_turns(plain, budget, seconds / 6, "lift")
    plain.finish("end")
    (sampled, cost, table), (whole, whole_cost, _) = budget.finish("end")
    ours = [step for _, turn in turns for step in turn]
    usual = statistics.median(ours)
    # A row that we lack is wholly wrong.
    large = [path for path in whole if whole[path] > 0.05 * max(whole.values())]
    gap = max((sampled.get(path, 0) / whole[path] - 1 for path in large), key=abs, default=None)
    print(
        f"{load}: {len(ours)} steps of {usual * 1e3:.2f} ms in {sum(ours):.1f} s; "
        f"the processes differ by {excess(alike)[1]:+.1%}\n"
        f"  with the budget {slower(alike, turns, cost)}\n"
        f"  in the usual step by {usual_ratio(turns) / usual_ratio(alike) - 1:+.2%}\n"
        f"  without, {slower(alike, lifted, whole_cost)}\n"
        f"  longest step held for {(max(ours) - usual) * 1e3:.0f} ms; "
        f"widest gap in busy time of {len(large)} rows: {gap and format(gap, '+.1%')}\n{table}",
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
