"""`timemark run` beside other tracers, on one NVIDIA GPU that nothing else is using.

    python crates/timemark-run/benches/rivals.py busy COMMAND...    a CUDA program's counts and times
    python crates/timemark-run/benches/rivals.py cost               a million launches
    python crates/timemark-run/benches/rivals.py torch              a PyTorch script
    python crates/timemark-run/benches/rivals.py gate [ROUNDS]      `compare --run`, with no change
    python crates/timemark-run/benches/rivals.py planted [ROUNDS]   the same, 10% slower

It needs the Python package, nvcc and CUPTI, and builds what it lacks in the current folder. `cost`
and `torch` also run the `nsys` on the PATH, if there is one.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import timemark

HERE = Path(__file__).parent
LAUNCHES, PEER = Path("launches").resolve(), Path("peer.so").resolve()
MILLION = [str(LAUNCHES), "100000", "10", "0"]
LAYERS = [sys.executable, str(HERE / "layers.py")]
LAUNCH_BOUND, DEVICE_BOUND = f"{LAUNCHES} 50 100 0", f"{LAUNCHES} 20 10 100"
COST_ROUNDS = 3
HEADING = "| Under | Start, s | Launches, s | End, s | Peak, MiB | Saved, kB |"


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


def processes() -> set[Path]:
    return set(Path("/proc").glob("[0-9]*"))


def resident_bytes(process: Path) -> int:
    with suppress(OSError):
        return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    return 0


def run(command: list[str]) -> Run:
    """Its memory is that of all new processes together, since nsys starts some that it disowns."""
    others, peak_bytes = processes(), 0
    with tempfile.TemporaryFile("w+") as file, ThreadPoolExecutor() as pool:
        began, call = time.monotonic(), partial(subprocess.call, command, stdout=file, stderr=file)
        running = pool.submit(lambda: (call(), time.monotonic()))
        while not wait([running], timeout=0.05).done:
            peak_bytes = max(peak_bytes, sum(map(resident_bytes, processes() - others)))
        file.seek(0)
        (status, ended), output = running.result(), file.read()
    if status:
        sys.exit(f"error: {command} failed:\n{output}")
    return Run(output, began, ended, peak_bytes)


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
    told = re.findall(r"^peer: (\d+) (\d+) \d+$", theirs.output, re.MULTILINE)
    their_count, their_ns = (sum(map(int, column)) for column in zip(*told))
    print(ours.output)
    print(f"{len(rows)} rows; {count} kernels, copies and fills against {their_count}")
    print(f"{seconds * 1e3:.3f} ms against {their_ns / 1e6:.3f}: {seconds * 1e9 / their_ns - 1:+.2%}")


def figures(tool: str, program: list[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "nothing": program,
            "the peer": under_the_peer(program, has_ranges=True),
            "timemark": ["timemark", "run", "--save", folder, *program],
            "nsys": ["nsys", "profile", "-t", "cuda,nvtx", "-o", f"{folder}/out", *program],
            "torch.profiler": [*program, f"{folder}/trace.json"],
        }
        done = run(commands[tool])
        saved = sum(file.stat().st_size for file in Path(folder).iterdir())
    if re.search(r"^peer: .* 0$", done.output, re.MULTILINE):
        sys.exit("error: the peer got no NVTX range, so it is no fair rival")
    first, last = map(float, re.findall(r"^clock: (\S+)$", done.output, re.MULTILINE))
    times = [first - done.began, last - first, done.ended - last]
    return [*times, done.peak_bytes / 2**20, saved / 1e3]


def show(tool: str, runs: list[list[float]]) -> None:
    medians = (f"{statistics.median(column):.2f}" for column in zip(*runs))
    print(f"| {tool} | {' | '.join(medians)} |", flush=True)


def cost() -> None:
    tools = ("nothing", "the peer", "timemark")
    rounds = [[figures(tool, MILLION) for tool in tools] for _ in range(COST_ROUNDS)]
    print(HEADING)
    for tool, runs in zip(tools, zip(*rounds)):
        show(tool, list(runs))
    ratios = ((ours[1] - plain[1]) / (peer[1] - plain[1]) for plain, peer, ours in rounds)
    print("We add", ", ".join(f"{ratio:.2f}" for ratio in ratios), "times what the peer does.")
    if shutil.which("nsys"):
        show("nsys", [figures("nsys", MILLION)])


def pytorch() -> None:
    print(HEADING)
    for tool in ["nothing", "timemark", "torch.profiler"] + ["nsys"] * bool(shutil.which("nsys")):
        show(tool, [figures(tool, LAYERS)])


def gate(limit: list[str], old: str, new: str) -> None:
    command = ["timemark", "compare", *(f"--max-rounds={it}" for it in limit), "--run", old, new]
    print(f"{old} against {new} exits with:", flush=True)
    for _ in range(10):
        print(subprocess.run(command, capture_output=True, check=False).returncode, flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["busy", *words] if words:
            build()
            busy(words)
        case ["cost"]:
            build()
            cost()
        case ["torch"]:
            pytorch()
        case ["gate", *words] if len(words) <= 1:
            build()
            gate(words, LAUNCH_BOUND, LAUNCH_BOUND)
            gate(words, DEVICE_BOUND, DEVICE_BOUND)
        case ["planted", *words] if len(words) <= 1:
            build()
            gate(words, DEVICE_BOUND, f"{LAUNCHES} 20 10 110")
        case _:
            sys.exit(__doc__)
