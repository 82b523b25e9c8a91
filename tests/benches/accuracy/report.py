"""Prints the tables of one run of the accuracy benchmark, and draws its picture.

Usage: report.py RUN_JSON [PICTURE_SVG]    The picture needs matplotlib.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean, median
from typing import Any

# Each tool, and the CUPTI reading that was taken with the cache as that tool leaves it.
REFERENCES = {
    "timemark warm": "CUPTI warm",
    "do_bench_cudagraph": "CUPTI warm",
    "events": "CUPTI warm",
    "timemark cold": "CUPTI cold",
    "nvbench": "CUPTI nvbench",
    "do_bench": "CUPTI cold",
}
# CUPTI changes a kernel if, with records on, its gated time moves this much more than the spins'.
MOVED_US = 0.3


class Run:
    """Each tool's readings of each case: one from every process that took them."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.processes: list[dict[str, Any]] = data["readings"]["processes"]
        self.readings: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
        own = [process["readings"] for process in self.processes]
        for readings in [*own, data.get("triton", []), data.get("nvbench", [])]:
            for one in readings:
                self.readings[one["tool"], one["case"]].append(one)
        self.cases: list[str] = list(dict.fromkeys(case for _, case in self.readings))
        self.tools = [tool for tool in REFERENCES if (tool, self.cases[0]) in self.readings]
        self.spins = [case for case in self.cases if case.startswith("spin")]
        self.real = [case for case in self.cases if case not in self.spins]
        self.moved = [case for case in self.real if abs(self.moved_us(case)) > MOVED_US]
        self.unmoved = [case for case in self.real if case not in self.moved]

    def all_us(self, tool: str, case: str) -> list[float]:
        return [one["us"] for one in self.readings[tool, case]]

    def us(self, tool: str, case: str) -> float:
        return median(self.all_us(tool, case))

    def errors_us(self, tool: str, cases: list[str]) -> list[float]:
        """Of every reading, against the median reference."""
        return [
            us - self.us(REFERENCES[tool], case) for case in cases for us in self.all_us(tool, case)
        ]

    def error_us(self, tool: str, case: str) -> float:
        return median(self.errors_us(tool, [case]))

    def moved_us(self, case: str) -> float:
        def shift_us(case: str) -> float:
            return self.us("timemark under CUPTI", case) - self.us("timemark warm", case)

        return shift_us(case) - median(map(shift_us, self.spins))

    def wall_s(self, tool: str, cases: list[str]) -> float:
        """The mean over the processes, so that a rare slow case counts."""
        walls = ([one["wall_s"] for one in self.readings[tool, case]] for case in cases)
        return sum(map(fmean, walls))


def table(title: str, columns: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n### {title}\n")
    for cells in [columns, ["---"] + ["--:"] * (len(columns) - 1), *rows]:
        print("|", " | ".join(cells), "|")


def summary(run: Run, tool: str) -> list[str]:
    def typical(cases: list[str]) -> str:
        return f"{median(map(abs, run.errors_us(tool, cases))):.2f}" if cases else "-"

    return [
        tool,
        f"{max(map(abs, run.errors_us(tool, run.spins))):.2f}",
        *map(typical, (run.unmoved, run.moved, run.real)),
        f"{run.wall_s(tool, run.cases):.2f}",
    ]


def print_errors(run: Run, false_alarms: int) -> None:
    count = len(run.processes)
    print(f"{run.processes[0]['device']}, {run.processes[0]['driver']}, {count} processes")
    groups = {"unmoved": run.unmoved, "moved": run.moved, "all": run.real}
    columns = ["tool", "worst spin", *(f"{len(of)} {name}" for name, of in groups.items())]
    rows = (summary(run, tool) for tool in run.tools)
    table("Median absolute error in us, and wall time", [*columns, "wall, s"], rows)
    rows = (
        [case]
        + [f"{run.us(reference, case):.2f}" for reference in ("CUPTI warm", "CUPTI cold")]
        + [f"{run.moved_us(case):+.2f}" if case in run.moved else ""]
        + [f"{run.error_us(tool, case):+.2f}" for tool in run.tools]
        for case in run.cases
    )
    columns = ["kernel", "CUPTI warm", "CUPTI cold", "moved", *run.tools]
    table("Each kernel's time by CUPTI, and each tool's error, in us", columns, rows)

    times = [run.all_us("timemark warm", case) for case in run.spins]
    print(f"\nA spin's time ranged over at most {max(max(us) - min(us) for us in times):.2f} us.")
    print(f"`compare` failed {false_alarms} of {count * (count - 1)} pairs of these processes.")


def print_trials(trials: dict[str, Any]) -> None:
    rows = (
        [row["backend"], str(row["spin_us"]), *(f"{us:.2f}" for us in row["us"])]
        for row in trials["host_sleep"]
    )
    columns = ["backend", "spin", "no sleep", "1 ms of sleep"]
    table("A sleep before the launch, in us", columns, rows)

    races = trials["races"]
    found, longest_s = sum(one["found"] for one in races), max(one["wall_s"] for one in races)
    print(f"\n{found} of {len(races)} races found the faster variant, within {longest_s:.2f} s.")
    for key, change in (("slower_fails", "more"), ("faster_fails", "less")):
        print(f"A run with 10% {change} work {'failed' if trials['changes'][key] else 'passed'}.")


def print_conditions(seen: dict[str, Any]) -> None:
    results = {
        "light, alone": seen["alone"][0],
        "light, beside a second process": seen["shared"],
        "product, from rest": seen["from_rest"],
        "product, sustained": seen["sustained"],
    }
    rows = (
        [name, f"{one['us']:.1f}", str(one["clock_mhz"]), ", ".join(one["warnings"])]
        for name, one in results.items()
    )
    table("Conditions", ["work", "us", "MHz", "warnings"], rows)
    print(f"\nThe sustained case took {seen['sustained_s']:.1f} s.")
    for key, when in (("loop_after_us", "right after it"), ("loop_from_rest_us", "from rest")):
        off = seen["sustained"]["us"] / seen[key] - 1
        print(f"A loop of 3 s {when} took {seen[key]:.1f} us a product: {off:+.1%}.")
    warned = sum(bool(one["warnings"]) for one in seen["alone"])
    print(f"Alone, {warned} of {len(seen['alone'])} light cases had a warning.")


def draw(run: Run, path: Path) -> None:
    import matplotlib.pyplot as plt

    # Text stays text, and the same data gives the same file.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "timemark"})
    figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
    least_us = 0.01
    for row, tool in enumerate(run.tools):
        errors = [max(abs(run.error_us(tool, case)), least_us) for case in run.cases]
        colour = "tab:blue" if tool.startswith("timemark") else "tab:gray"
        axes.plot(errors, [row] * len(errors), "o", color=colour, alpha=0.5)
        axes.plot(median(errors), row, "|", color="black", markersize=18)
    axes.set_yticks(range(len(run.tools)), run.tools)
    axes.set_ylim(len(run.tools) - 0.5, -0.5)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("distance from CUPTI in us; a dot is a kernel, the bar is their median")
    axes.set_title(f"{len(run.cases)} kernels on {run.processes[0]['device']}")
    figure.savefig(path, metadata={"Date": None, "Creator": None, "Type": None, "Format": None})


def main() -> None:
    data = json.loads(Path(sys.argv[1]).read_text())
    if "readings" in data:
        run = Run(data)
        print_errors(run, data["readings"]["false_alarms"])
        for picture in sys.argv[2:]:
            draw(run, Path(picture))
    if "trials" in data:
        print_trials(data["trials"])
    if "conditions" in data:
        print_conditions(data["conditions"])


if __name__ == "__main__":
    main()
