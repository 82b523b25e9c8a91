"""The profiler's settings, and its life: the environment, the exit and a fork."""

import json
from pathlib import Path

import pytest

import timemark

TWO_CALLS = """
        track = profiler.track("cpu", timemark.Queue.host())
        for _ in range(2):
            with track.region("work"):
                pass
"""


def run_steps(profiler, track, steps):
    for _ in range(steps):
        with track.region("outer"), track.region("inner"):
            pass
        profiler.step()


def test_sampling_keeps_calls_exact(profiler, track):
    profiler.sample_every(10)
    run_steps(profiler, track, 200)
    row = profiler.finish().region("outer/inner")
    assert row.calls == 200 == row.timed + row.skipped
    assert row.is_estimate and row.timed < 30


def test_regions_below_the_depth_are_only_counted(profiler, track):
    profiler.time_to_depth(1)
    run_steps(profiler, track, 3)
    rows = profiler.finish().regions()
    assert [(row.timed, row.skipped) for row in rows] == [(3, 0), (0, 3)]


def test_take_and_reset_start_new_windows(profiler, track):
    run_steps(profiler, track, 5)
    profiler.reset()
    run_steps(profiler, track, 3)
    first = profiler.take()
    run_steps(profiler, track, 2)
    windows = first, profiler.finish()
    assert [(each.steps, each.region("outer").calls) for each in windows] == [(3, 3), (2, 2)]


def test_a_timeline_becomes_a_trace(profiler, track):
    profiler.keep_timeline(100)
    profiler.label("rank", 3)
    run_steps(profiler, track, 2)
    path = profiler.finish().save_trace("trace-{rank}.json")
    assert path == Path("trace-3.json")
    assert "inner" in {event["name"] for event in json.loads(path.read_text())["traceEvents"]}


def test_limits_are_keyword_arguments(host):
    profiler = timemark.Profiler(paths=4, patience=1.5)
    track = profiler.track("cpu", host)
    for name in "abcdefgh":
        track.region(name).open().close()
    assert profiler.finish().limits_passed
    with pytest.raises(timemark.MisuseError, match="pats is no limit"):
        timemark.Profiler(pats=4)


def test_a_profiler_that_is_off_needs_no_queue(python):
    program = """
        profiler = timemark.Profiler()
        with profiler.track("compute").region("work") as region:
            region.add_items(1)
            region.next("more")
        assert not profiler.is_enabled and profiler.finish().regions() == []
    """
    python(program, TIMEMARK="off")


@pytest.mark.parametrize("making", ["global_profiler()", "Profiler.from_env()"])
@pytest.mark.parametrize(("ending", "status"), [("", 0), ("profiler.finish()", 0), ("exit(3)", 3)])
def test_the_environment_prints_and_saves_once(python, making, ending, status):
    # The callback makes a cycle that Python cannot collect.
    program = f"""
        profiler = timemark.{making}
        profiler.on_span(lambda span: profiler)
        {TWO_CALLS}
        {ending}
    """
    done = python(program, status, TIMEMARK_SAVE="out/run-{rank}.json", TIMEMARK_PRINT="on")
    assert done.stderr.count("work") == 1
    profile = timemark.load("out/run-0.json")
    assert profile.region("work").calls == 2 and not profile.is_interim


def test_there_is_one_global_profiler():
    assert timemark.global_profiler() is timemark.global_profiler()


def test_a_forked_child_leaves_the_parents_profile_alone(python):
    program = f"""
        import os, sys
        profiler = timemark.global_profiler()
        {TWO_CALLS}
        with track.region("around"):
            child = os.fork()
            with track.region("inside"):
                pass
        if child:
            assert os.waitpid(child, 0)[1] == 0
            sys.exit()
        assert not profiler.is_enabled
        try:
            profiler.finish()
        except timemark.MisuseError as error:
            print(error)
        profiler = timemark.Profiler()
        {TWO_CALLS}
        assert profiler.finish().region("work").calls == 2
    """
    assert "forked" in python(program, TIMEMARK_SAVE="run.json").stdout
    assert [row.calls for row in timemark.load("run.json").regions()] == [2, 1, 1]
    assert [path.name for path in Path().glob("*.json")] == ["run.json"]


@pytest.mark.stand_in
def test_a_forked_child_calls_no_driver(python):
    python("""
        import os, stand_in
        cuda = stand_in.Cuda()
        stream = cuda.stream()
        queue, profiler = timemark.Queue(stream), timemark.Profiler()
        with profiler.track("compute", queue).region("work"):
            stream.spin(0.001)
            before, child = cuda.count("calls"), os.fork()
        if child:
            assert os.waitpid(child, 0)[1] == 0
            assert profiler.finish().region("work").timed == 1
        else:
            try:
                queue.mark()
            except timemark.MisuseError:
                del queue, profiler
                os._exit(cuda.count("calls") - before)
            os._exit(99)
    """)


def test_the_switch_works_while_python_shuts_down(python):
    done = python("""
        class Owner:
            def __del__(self, profiler=timemark.Profiler()):
                profiler.set_enabled(False)
        owner = Owner()
    """)
    assert done.stderr == ""
