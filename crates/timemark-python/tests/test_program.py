"""`region` and `step`, which need no profiler, track or queue."""

import sys
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

import timemark

LIBRARY = """
@timemark.region("solve")
def solve():
    with timemark.region("forces") as region:
        region.add_items(2)
        region.next("integrate")
    timemark.step()
"""


def test_nothing_records_until_something_asks(python):
    python(f"""{LIBRARY}
solve()
with timemark.region("before"):
    profiler = timemark.global_profiler()
    solve()
    with profiler.track("program", timemark.Queue.all()).region("again"):
        solve()
profile = profiler.finish()
paths = ["solve", "solve/forces", "solve/integrate"]
assert [row.path for row in profile.regions()] == [*paths, "again", *("again/" + p for p in paths)]
assert (profile.steps, profile.region("solve/forces").items) == (2, 2)
""")


def test_a_variable_asks_even_if_the_program_exits_hard(python):
    python(f"{LIBRARY}\nimport os\nsolve()\nos._exit(0)", TIMEMARK_SAVE="run.json")
    assert timemark.load("run.json").region("solve/forces").timed == 1


@pytest.mark.stand_in
def test_a_region_follows_its_launches_to_any_stream(python):
    python("""
        import stand_in
        cuda, profiler = stand_in.Cuda(), timemark.global_profiler()
        streams, spans = [cuda.stream(), cuda.stream()], []
        profiler.on_span(spans.append)
        with timemark.region("work"):
            for stream in streams:
                stream.spin(0.002)
                stream.synchronize()
        row = profiler.finish().region("work")
        assert (row.method, row.kernels[0].calls, round(row.busy, 3)) == ("traced", 2, 0.004)
        assert [span.host for span in spans] == [row.host]
    """)


def test_all_queues_take_no_marks():
    with pytest.raises(timemark.Error, match="takes no marks"):
        timemark.Queue.all().mark()
    with pytest.raises(timemark.Error, match="takes no marks"):
        timemark.bench(lambda: None, queue=timemark.Queue.all())


def test_a_hook_opens_under_a_parent_of_another_thread(track, calls):
    def hook(parent):
        region = track._open("hook", parent, False)
        with track.region("inside"):
            pass
        return region

    outer = track._open("backward", None, True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(hook, outer).result().close()
    track._open("here", None, False).close()
    outer.close()
    expected = {"backward/hook": 1, "backward/hook/inside": 1, "backward/here": 1}
    assert calls() == {"backward": 1} | expected


def test_a_region_on_autograds_thread_nests_under_the_caller_of_backward(track, calls, monkeypatch):
    torch, task = types.ModuleType("torch"), [-1]
    torch._C = types.SimpleNamespace(_current_graph_task_id=lambda: task[0])
    monkeypatch.setitem(sys.modules, "torch", torch)
    autograd = {"__name__": "torch.autograd"}
    exec("def backward(pool, hook): pool.submit(hook).result()", autograd)  # noqa: S102

    with ThreadPoolExecutor(1) as pool, track.region("backward"):
        autograd["backward"](pool, track.region("loader")(lambda: None))
        task[0] = 7
        autograd["backward"](pool, track.region("hook")(lambda: None))
    assert calls() == {"backward": 1, "backward/hook": 1, "loader": 1}
