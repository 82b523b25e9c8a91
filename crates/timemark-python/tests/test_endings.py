"""What a program and its children save, however they end."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import timemark

WORK = """
def work(steps):
    profiler = timemark.global_profiler()
    track = profiler.track("cpu", timemark.Queue.host())
    for _ in range(steps):
        with track.region("work"):
            pass
        profiler.step()
"""


def saved():
    profiles = map(timemark.load, Path("out").glob("*.json"))
    return sorted((each.steps, each.is_interim, each.failure) for each in profiles)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_each_child_that_recorded_keeps_a_whole_file(python, method):
    program = f"""{WORK}
import multiprocessing, os
os.environ["TIMEMARK_SAVE"] = "out/run.json"
timemark.global_profiler()

def fail():
    work(7)
    raise ValueError

if __name__ == "__main__":
    context = multiprocessing.get_context("{method}")
    for target, arguments in [(work, (200,)), (work, (0,)), (fail, ()), (work, (100,))]:
        child = context.Process(target=target, args=arguments)
        child.start()
        child.join()
    with context.Pool(1) as pool:  # It ends its workers by SIGTERM.
        pool.map(work, [20, 30])
    work(1)
"""
    for _ in range(2):
        python(program)
        whole = [(steps, False, None) for steps in (1, 50, 100, 200)]
        assert saved() == sorted([*whole, (7, False, "exit status 1")])


def test_children_that_save_at_one_moment_replace_an_earlier_run_and_not_each_other(python):
    program = f"""{WORK}
import multiprocessing

def finish_together(steps):
    work(steps)
    barrier.wait()
    timemark.global_profiler().finish()

context = multiprocessing.get_context("fork")
barrier = context.Barrier(8)
for steps in range(1, 9):
    context.Process(target=finish_together, args=[steps]).start()
"""
    for _ in range(3):
        python(program, TIMEMARK_SAVE="out/", TIMEMARK_SAVE_EVERY="off")
        assert saved() == [(steps, False, None) for steps in range(1, 9)]


@pytest.mark.parametrize(
    ("ending", "status", "failure"),
    [
        ("raise ValueError('bad shape\\nof x')", 1, "ValueError: bad shape"),
        ("timemark.global_profiler().finish(); sys.exit(3)", 3, "exit status 3"),
        ("os._exit(0)", 0, None),
        ("os._exit(status=4)", 4, "exit status 4"),
        ("signal.raise_signal(signal.SIGINT)", -signal.SIGINT, "KeyboardInterrupt"),
        ("signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM, "SIGTERM ended it"),
        ("signal.signal(15, lambda *_: sys.exit()); signal.raise_signal(15)", 0, None),
        ("code.InteractiveInterpreter().runsource('1 / 0')", 0, None),
    ],
)
def test_the_file_says_whether_the_run_failed(python, ending, status, failure):
    program = f"""{WORK}
import code, os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
work(50)
{ending}
"""
    python(program, status, TIMEMARK_SAVE="out/")
    assert saved() == [(50, False, failure)]


def test_sigterm_at_random_moments_leaves_a_whole_file():
    program = f"import timemark\n{WORK}\nwork(200)\nprint(flush=True)\nwork(10**12)"
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TIMEMARK_SAVE": "out/"}
    delays = random.Random(0)
    for _ in range(int(os.environ.get("TIMEMARK_TEST_SIGTERMS", "6"))):
        Path("out/run.json").unlink(missing_ok=True)
        command = [sys.executable, "-c", program]
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as job:
            try:
                job.stdout.readline()
                time.sleep(delays.uniform(0, 0.05))
                job.terminate()
                assert job.wait(60) == -signal.SIGTERM
            finally:
                job.kill()
        [(steps, is_interim, _)] = saved()
        assert steps >= 200 and not is_interim


def test_nothing_is_changed_where_nothing_is_asked_for(python):
    python("import os, posix; timemark.global_profiler(); assert os._exit is posix._exit")


def test_a_forked_worker_skips_the_regions_of_a_device_that_it_cannot_use(python):
    program = f"""{WORK}
import os
work(1)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
else:
    with timemark.global_profiler().track("the current stream").region("load"):
        work(2)
"""
    python(program, TIMEMARK_SAVE="out/")
    assert saved() == [(1, False, None), (2, False, None)]


def test_off_needs_no_driver(python):
    program = """
        track = timemark.global_profiler().track("gpu", timemark.Queue(0, "cuda", device=999))
        with track.region("work"):
            pass
    """
    python(program, TIMEMARK="off")


@pytest.mark.stand_in
@pytest.mark.parametrize("wait", ["finish()", "forget(queue)"])
def test_ctrl_c_ends_a_wait_for_the_device(python, wait):
    program = f"""
        import os, signal, stand_in
        stream = stand_in.Cuda().stream()
        queue, profiler = timemark.Queue(stream), timemark.Profiler()
        with profiler.track("compute", queue).region("work"):
            stream.spin(500)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            profiler.{wait}
        except KeyboardInterrupt:
            os._exit(profiler.snapshot().region("work").timed)
        os._exit(99)
    """
    python(program)
