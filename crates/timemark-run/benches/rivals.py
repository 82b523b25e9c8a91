"""`timemark run` beside other tracers, on one NVIDIA GPU that nothing else is using.

    python crates/timemark-run/benches/rivals.py busy COMMAND...    a CUDA program's counts and times
    python crates/timemark-run/benches/rivals.py cost               a million launches
    python crates/timemark-run/benches/rivals.py gate [ROUNDS]      `compare --run`

It needs the Python package, nvcc and CUPTI, and builds what it lacks in the current folder. `cost`
also runs the `nsys` on the PATH, if there is one.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import timemark

HERE = Path(__file__).parent
LAUNCHES, PEER = Path("launches").resolve(), Path("peer.so").resolve()
MILLION = [str(LAUNCHES), "100000", "10", "0"]
COST_ROUNDS = 3


class Run(NamedTuple):
    output: str
    began: float
    ended: float
    peak_bytes: int


def build() -> None:
    if not LAUNCHES.exists():
        subprocess.run(["nvcc", "-O2", HERE / "launches.cu", "-o", LAUNCHES], check=True)
    if not PEER.exists():
        flags = ["-O2", "-shared", "-Xcompiler=-fPIC", "-cudart=none", "-lcupti"]
        subprocess.run(["nvcc", HERE / "peer.cpp", *flags, "-o", PEER], check=True)


def run(command: list[str]) -> Run:
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        ended, process.returncode = time.monotonic(), os.waitstatus_to_exitcode(status)
        output.seek(0)
        done = Run(output.read(), began, ended, usage.ru_maxrss << 10)
    if process.returncode:
        sys.exit(f"error: {command} failed:\n{done.output}")
    return done


def under_the_peer(command: list[str], has_ranges: bool = False) -> list[str]:
    """NVTX looks for its entry point in the peer's libraries too, and so finds CUPTI's."""
    ranges = [f"NVTX_INJECTION64_PATH={PEER}"] * has_ranges
    return ["env", f"CUDA_INJECTION64_PATH={PEER}", *ranges, *command]


def busy(command: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        theirs = run(under_the_peer(command))
        ours = run(["timemark", "run", "--save", folder, *command])
        profiles = [timemark.Profile.load(file) for file in Path(folder).iterdir()]
    rows = [row for profile in profiles for row in profile.regions() + profile.remainders()]
    kernels = [kernel for row in rows if not row.depth for kernel in row.kernels]
    count, seconds = sum(it.calls for it in kernels), sum(it.total for it in kernels)
    told = re.findall(r"^peer: (\d+) (\d+)$", theirs.output, re.MULTILINE)
    their_count, their_ns = (sum(map(int, column)) for column in zip(*told))
    print(ours.output)
    print(f"{len(rows)} rows; {count} kernels, copies and fills against {their_count}")
    print(f"{seconds * 1e3:.3f} ms against {their_ns / 1e6:.3f}: {seconds * 1e9 / their_ns - 1:+.2%}")


def cost() -> None:
    def figures(tool: str) -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            commands = {
                "nothing": MILLION,
                "the peer": under_the_peer(MILLION, has_ranges=True),
                "timemark": ["timemark", "run", "--save", folder, *MILLION],
                "nsys": ["nsys", "profile", "-t", "cuda,nvtx", "-o", f"{folder}/out", *MILLION],
            }
            done = run(commands[tool])
            saved = sum(file.stat().st_size for file in Path(folder).iterdir())
        first, last = map(float, re.findall(r"^clock: (\S+)$", done.output, re.MULTILINE))
        times = [first - done.began, last - first, done.ended - last]
        return [*times, done.peak_bytes / 2**20, saved / 1e3]

    def show(tool: str, runs: list[list[float]]) -> None:
        medians = (f"{statistics.median(column):.2f}" for column in zip(*runs))
        print(f"| {tool} | {' | '.join(medians)} |", flush=True)

    tools = ("nothing", "the peer", "timemark")
    rounds = [[figures(tool) for tool in tools] for _ in range(COST_ROUNDS)]
    print("| Under | Start, s | Launches, s | End, s | Peak, MiB | Saved, kB |")
    for tool, runs in zip(tools, zip(*rounds)):
        show(tool, list(runs))
    ratios = ((ours[1] - plain[1]) / (peer[1] - plain[1]) for plain, peer, ours in rounds)
    print("We add", ", ".join(f"{ratio:.2f}" for ratio in ratios), "times what the peer does.")
    if shutil.which("nsys"):
        show("nsys", [figures("nsys")])


def gate(limit: list[str]) -> None:
    launch_bound, device_bound = f"{LAUNCHES} 50 100 0", f"{LAUNCHES} 20 10 100"
    for name, old, new in (
        ("bound by launches, unchanged", launch_bound, launch_bound),
        ("bound by the device, unchanged", device_bound, device_bound),
        ("bound by the device, 10% slower", device_bound, f"{LAUNCHES} 20 10 110"),
    ):
        command = ["timemark", "compare", *(f"--max-rounds={it}" for it in limit), "--run", old, new]
        trials = (subprocess.run(command, capture_output=True, check=False) for _ in range(10))
        print(f"{name}: exits {dict(Counter(it.returncode for it in trials))}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["busy", *words] if words:
            build()
            busy(words)
        case ["cost"]:
            build()
            cost()
        case ["gate", *words] if len(words) <= 1:
            build()
            gate(words)
        case _:
            sys.exit(__doc__)
