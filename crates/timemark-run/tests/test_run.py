"""Tests an installed `timemark run` on real clients. ci/run.sh builds them, and calls this."""

import csv
import io
import os
import pty
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path

TIMEMARK = os.environ["TIMEMARK_TEST_COMMAND"]
PROGRAMS = Path(os.environ["TIMEMARK_TEST_PROGRAMS"])
CUDA, KOKKOS = str(PROGRAMS / "cuda"), str(PROGRAMS / "kokkos")
RANGES = [sys.executable, str(Path(__file__).with_name("ranges.py"))]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost", "-n", "3"]

Done = subprocess.CompletedProcess[str]


def call(words: Sequence[str], stdin: str = "", **variables: str) -> Done:
    environment = os.environ | variables
    return subprocess.run(
        words, input=stdin, capture_output=True, text=True, timeout=120, env=environment, check=False
    )


def run(*words: str, stdin: str = "", **variables: str) -> Done:
    return call([TIMEMARK, "run", *words], stdin, **variables)


def rows(table: str) -> list[dict[str, str]]:
    """The records of the CSV that ends a command's stderr."""
    lines = [line for line in table.splitlines() if not line.startswith("timemark:")]
    start = next(at for at, line in enumerate(lines) if line.startswith("region,"))
    return list(csv.DictReader(io.StringIO("\n".join(lines[start:]))))


def calls(table: str, field: str = "calls") -> dict[str, float]:
    regions = (row for row in rows(table) if row["role"] == "region")
    return {row["region"]: float(row[field]) for row in regions}


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def profiled(self, options: Sequence[str], *command: str) -> str:
        """The CSV of a command, whose own output and status it holds to those of a plain run."""
        plain, traced = call(command), run("--format", "csv", *options, *command)
        self.assertEqual((traced.returncode, traced.stdout), (0, plain.stdout), traced.stderr)
        return traced.stderr


class Cuda(Case):
    def test_ranges_hold_the_kernels_that_they_launched(self) -> None:
        table = self.profiled([], CUDA)
        names = ["load", "iteration *", "iteration */forces", "iteration */größe"]
        self.assertEqual(calls(table), dict(zip(names, [1, 10, 10, 10])))
        self.assertEqual(calls(table, "kernel_calls"), dict(zip(names, [7, 40, 30, 10])))
        self.assertAlmostEqual(calls(table, "busy_ms")["iteration *"], 4, delta=0.04)
        self.assertIn("start_up", [row["role"] for row in rows(table)])

    def test_with_no_names_the_rows_are_the_kernels(self) -> None:
        (row,) = rows(self.profiled([], CUDA, "plain"))
        self.assertEqual((row["kernel"], row["calls"]), ("spin", "25"))

    def test_a_range_may_begin_or_end_with_a_payload(self) -> None:
        table = self.profiled([], CUDA, "payloads")
        names = ["connect", "work", "work/(payload)", "request", "(payload)"]
        self.assertEqual(calls(table), dict.fromkeys(names, 1))
        self.assertEqual({it["region"]: it["kernel_calls"] for it in rows(table)}["work"], "3")

    def test_a_tracer_that_cannot_start_says_why(self) -> None:
        done = run(CUDA, "plain", SIM_OTHER_TOOL="1")
        self.assertEqual((done.returncode, done.stdout), (0, "done\n"))
        self.assertRegex(done.stderr, r"\Atimemark: .*not seen.*another tool holds CUPTI.*\n\Z")

    def test_a_named_step_leaves_the_start_out(self) -> None:
        table = run("--step", "Iteration", CUDA).stderr
        self.assertRegex(table, r"10 steps of .*\nstart-up=")
        self.assertNotIn("load", table)
        self.assertIn('no region named "nope"', run("--step", "nope", CUDA).stderr)

    def test_a_range_in_a_graph_counts_its_replays(self) -> None:
        self.assertEqual(calls(self.profiled([], CUDA, "graph"), "kernel_calls"), {"captured": 10})

    def test_work_counts_across_a_reset_and_devices(self) -> None:
        self.assertEqual(calls(self.profiled([], CUDA, "devices"), "kernel_calls"), {"work": 6})

    def test_the_program_chooses_the_window_only_on_request(self) -> None:
        table = self.profiled(["--on-request"], CUDA, "window")
        self.assertEqual(calls(table, "kernel_calls"), {"within": 4})
        self.assertEqual(len(calls(self.profiled([], CUDA, "window"))), 3)

    def test_a_crash_gives_the_whole_table(self) -> None:
        done = run(CUDA, "crash")
        self.assertEqual(done.returncode, -signal.SIGSEGV)
        self.assertRegex(done.stderr, r"forces +10 ")
        self.assertIn("SIGSEGV", done.stderr)

    def test_children_are_one_job(self) -> None:
        self.assertRegex(run(CUDA, "fork").stderr, r"\nprogram\n(.*\n)*  load .* pid \d+")
        self.assertEqual(calls(self.profiled([], CUDA, "fork"))["iteration *"], 20)
        self.assertEqual(calls(self.profiled([], "sh", "-c", '"$0"; "$0"', CUDA))["load"], 2)


class OpenCl(Case):
    def test_pyopencl(self) -> None:
        table = self.profiled([], sys.executable, str(Path(__file__).with_name("opencl.py")))
        launches = {row["region"]: row["kernel_calls"] for row in rows(table)}
        self.assertEqual((launches["adding"], launches["(outside)"]), ("30", "3"))

    def test_clpeak_by_a_loader_with_layers_and_by_one_without(self) -> None:
        def steady(output: str) -> str:
            return re.sub(r"[\d.]+ us", "", output)

        command = ["clpeak", "--kernel-latency"]
        plain = steady(call(command).stdout)
        self.assertIn("Kernel launch latency", plain)
        toolkit = next(Path(sys.prefix).glob("lib/*/site-packages/nvidia/*/lib/libOpenCL.so.1"))
        nvidias = {"LD_LIBRARY_PATH": str(toolkit.parent), "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/"}
        named = nvidias | {"OCL_ICD_VENDORS": "/dev/null", "OCL_ICD_FILENAMES": "libpocl.so.2"}
        for variables in [{}, nvidias, named]:
            done = run("--format", "csv", *command, **variables)
            self.assertEqual((done.returncode, steady(done.stdout)), (0, plain))
            # It warms up twice, and times 20,000.
            self.assertEqual([row["calls"] for row in rows(done.stderr)], ["20002"])

    def test_a_program_that_only_links_it_is_told_why_cuda_is_unseen(self) -> None:
        done = run(CUDA, "plain", SIM_OTHER_TOOL="1", LD_PRELOAD="libOpenCL.so.1")
        self.assertIn("another tool holds CUPTI", done.stderr)


class Turns(Case):
    def compare(self, *words: str) -> Done:
        return call([TIMEMARK, "compare", "--run", *words])

    def test_more_kernels_fail_however_long_the_start_is(self) -> None:
        done = self.compare(f"{CUDA} plain", f"{CUDA} plain 30", "--max-rounds", "6")
        self.assertRegex(done.stdout, r"\(busy\) .*\+20\.0% .* slower .*more in spin")
        self.assertEqual(done.returncode, 1, done.stdout + done.stderr)

    def test_each_round_has_both_sides_untraced_and_traced_and_is_saved(self) -> None:
        log = self.folder / "log"
        old, new = (f"echo {side}${{TIMEMARK_RUN_LIBRARY:+t}} >>{log}; {CUDA} plain" for side in "on")
        options = ["--max-rounds", "3", "--save", str(self.folder)]
        self.assertIn("a limit was reached in round 3", self.compare(old, new, *options).stderr)
        runs = log.read_text().split()
        pairs = [sorted(runs[at : at + 2]) for at in range(0, len(runs), 2)]
        self.assertEqual(pairs, [["nt", "ot"], *[["n", "o"], ["nt", "ot"]] * 3])
        saved = call([TIMEMARK, "compare", str(self.folder / "old"), str(self.folder / "new")])
        self.assertIn("3 old runs against 3 new runs", saved.stdout)
        self.assertIn("is not empty", self.compare(old, new, *options).stderr)

    def test_a_command_that_fails_ends_it_with_its_output(self) -> None:
        for old, new, status in [("true", "echo why; false", 1), ("echo why; false", "true", 2)]:
            done = self.compare(old, new)
            self.assertEqual((done.returncode, done.stdout), (status, ""))
            self.assertIn("its output ends:\nwhy", done.stderr)
        self.assertEqual(self.compare("true", "no-such-command").returncode, 2)
        self.assertIn("only some runs used a device", self.compare(CUDA, "true").stderr)


class Names(Case):
    def test_every_kind_of_range(self) -> None:
        self.assertEqual(
            calls(self.profiled([], *RANGES, "every_kind")),
            {
                "batch *": 300,
                "batch */library:solve": 300,
                "a:outer": 1,
                "a:outer/b:inner": 1,
                "request": 1,
            },
        )

    def test_xlas_compiler_has_one_row(self) -> None:
        found = calls(self.profiled([], *RANGES, "xla"))
        self.assertEqual(found, {"TSL:XlaCompile": 1, "TSL:jit_step": 1, "TSL:jit_step/TSL:Thunk": 1})

    def test_a_long_table_keeps_its_longest_rows(self) -> None:
        table = run(*RANGES, "many_names").stderr
        self.assertRegex(table, r"(?s)jj +1 .*Left out: 6\d shorter rows")

    def test_a_child_that_leaves_with_no_exit_is_counted(self) -> None:
        self.assertEqual(calls(self.profiled([], *RANGES, "child")), {"worker": 1})

    def test_a_delay_leaves_out_what_came_before(self) -> None:
        self.assertIn("before --delay", run("--delay", "1 h", *RANGES, "work").stderr)
        self.assertIn("chosen window", run("--duration", "0s", *RANGES, "work").stderr)
        self.assertIn("worker", calls(run("--format=csv", "--delay=2s", *RANGES, "late").stderr))

    def test_kokkos(self) -> None:
        found = calls(self.profiled([], KOKKOS))
        names = ["timestep", "timestep/fill", "timestep/deep_copy Host to Host", "sum", "tail"]
        self.assertEqual([found.get(name) for name in names], [6] * 5, found)

    def test_a_program_with_timemark_gives_one_profile(self) -> None:
        demo = [TIMEMARK, "demo", "--device", "host", "--steps", "5", "--size", "24"]
        done = run("--format", "csv", "--save", str(self.folder), *demo)
        self.assertEqual(calls(done.stderr)["flux"], 5)
        self.assertRegex(done.stdout, r"flux +5 ")
        self.assertEqual(len(list(self.folder.iterdir())), 1)


class LikeTime(Case):
    def test_arguments_streams_and_status_are_the_commands(self) -> None:
        done = run("sh", "-c", 'cat; echo "$@"; exit 7', "sh", "--save", "--", "-h", stdin="in\n")
        self.assertEqual((done.returncode, done.stdout), (7, "in\n--save -- -h\n"))
        self.assertRegex(done.stderr, r"\Atimemark: no work of CUDA or OpenCL.*\n\Z")

    def test_what_cannot_start_has_its_status(self) -> None:
        self.assertEqual(run("no-such-program").returncode, 127)
        self.assertEqual(run(str(self.folder)).returncode, 126)
        script = self.folder / "train.py"
        script.touch()
        self.assertIn("put `python` before it", run(str(script)).stderr)
        for done, cause in [
            (run("echo", CUDA_INJECTION64_PATH="/nsight.so"), "Nsight"),
            (run(TIMEMARK, "run", "echo"), "already inside"),
            (run("--save", "/dev/null/out", "echo"), "cannot save"),
        ]:
            self.assertEqual((done.returncode, done.stdout), (125, ""))
            self.assertIn(cause, done.stderr)

    def test_ctrl_c_and_a_kill_reach_the_command_and_give_a_table(self) -> None:
        for number in [signal.SIGINT, signal.SIGTERM]:
            pid, terminal = pty.fork()
            if pid == 0:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                os.execv(TIMEMARK, [TIMEMARK, "run", *RANGES, "wait"])
            with open(terminal) as screen:
                self.assertEqual(screen.readline(), "ready\n")
                if number == signal.SIGINT:
                    os.write(terminal, b"\x03")
                else:
                    os.kill(pid, number)
                self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), -number)
                shown = ""
                with self.assertRaises(OSError):
                    while True:
                        shown += screen.readline()
            self.assertRegex(shown, r"worker +1 ")
            self.assertIn(number.name, shown)

    def test_pythons_own_sitecustomize_still_runs(self) -> None:
        (self.folder / "sitecustomize.py").write_text("print('mine')")
        done = run(sys.executable, "-c", "pass", PYTHONPATH=str(self.folder))
        self.assertEqual(done.stdout, "mine\n")

    def test_a_folder_that_others_may_write_is_passed_over(self) -> None:
        (self.folder / "open/timemark").mkdir(parents=True)
        (self.folder / "open/timemark").chmod(0o777)
        places = {"XDG_CACHE_HOME": f"{self.folder}/open", "HOME": "/dev/null"}
        places |= {"XDG_RUNTIME_DIR": "", "TMPDIR": str(self.folder)}
        library = Path(run("printenv", "TIMEMARK_RUN_LIBRARY", **places).stdout.strip())
        self.assertEqual(library.parents[1], self.folder / f"timemark-{os.geteuid()}")
        library.write_bytes(b"cut short")
        self.assertRegex(run(CUDA, **places).stderr, r"forces +10 ")
        self.assertEqual(list(library.parent.glob("run-*")), [])


class Jobs(Case):
    def test_outside_a_launcher_there_is_one_table_of_ranks(self) -> None:
        table = run(*MPIRUN, CUDA).stderr
        self.assertRegex(table, r"(?s)\n3 ranks.*forces +3 +30 ")

    def test_inside_a_launcher_the_files_are_one_job(self) -> None:
        for _ in range(2):
            done = call([*MPIRUN, TIMEMARK, "run", "--save", str(self.folder), CUDA])
            self.assertEqual((done.stdout, done.stderr.count("forces ")), ("done\n" * 3, 3))
            self.assertNotIn("gave no profile", done.stderr)
            shown = call([TIMEMARK, "show", str(self.folder)])
            self.assertRegex(shown.stdout, r"(?s)\n3 ranks.*forces +3 +30 ")

    def test_a_rank_that_was_not_reached_is_named(self) -> None:
        rank = '[ "$OMPI_COMM_WORLD_RANK" = 1 ] && unset CUDA_INJECTION64_PATH NVTX_INJECTION64_PATH'
        table = run(*MPIRUN, "sh", "-c", f'{rank}; exec "$0"', CUDA).stderr
        self.assertRegex(table, "rank 1 gave no profile.*inside the launcher")

    def test_an_earlier_runs_files_are_not_shown(self) -> None:
        for name in ["out", "run.json"]:
            path = str(self.folder / name)
            self.assertIn("forces", run("--save", path, CUDA).stderr)
            self.assertIn("no work", run("--save", path, "true").stderr)
            self.assertIn("forces", call([TIMEMARK, "show", path]).stdout)


if __name__ == "__main__":
    unittest.main()
