"""Tools that profile the same Llama, each in a process of its own, taking turns step by step."""

import statistics
from typing import NamedTuple

from report import Report
from worker import Worker

STEPS = {"decode": 32, "train": 10}


class Outcome(NamedTuple):
    table: str
    seconds_to_table: float
    memory_bytes: int
    busy: dict[str, float]


def contest(load: str, workers: dict[str, Worker]) -> Report:
    steps: dict[str, list[float]] = {tool: [] for tool in workers}
    for _ in range(STEPS[load]):
        for tool, worker in workers.items():
            steps[tool].append(worker.turn())
    outcomes: dict[str, Outcome] = {tool: worker.finish() for tool, worker in workers.items()}

    report = Report(f"A Llama of 8 layers: {load}, {STEPS[load]} steps")
    medians = {tool: statistics.median(times) for tool, times in steps.items()}
    report.table(
        ["Tool", "ms a step", "Slowdown", "Added memory, MB", "Time to a table, s"],
        (
            [tool, f"{medians[tool] * 1e3:.2f}", f"{medians[tool] / medians['none'] - 1:.0%}"]
            + [f"{outcome.memory_bytes / 1e6:.0f}", f"{outcome.seconds_to_table:.3f}"]
            for tool, outcome in outcomes.items()
        ),
    )
    ours, theirs = outcomes["timemark, kernel times"], outcomes["torch.profiler"].busy
    report.lines += ["```text", ours.table, "```", ""]
    # A row that we lack is wholly wrong.
    gaps = {path: ours.busy.get(path, 0) / busy - 1 for path, busy in theirs.items()}
    report.table(
        ["Row", "torch.profiler's busy time, us a step", "Ours, against it"],
        ([path, f"{theirs[path] / STEPS[load] * 1e6:.1f}", f"{gaps[path]:+.1%}"] for path in gaps),
    )
    report.target("the widest gap in busy time, %", 100 * max(map(abs, gaps.values())), 3)
    return report
