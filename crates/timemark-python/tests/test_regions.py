import inspect
import time

import pytest

import timemark


def test_a_region_has_its_time_in_seconds(profiler, track):
    began = time.perf_counter()
    with track.region("outer"), track.region("inner"):
        time.sleep(0.01)
    seen = time.perf_counter() - began
    profile = profiler.finish()
    assert 0.01 <= profile.region("outer/inner").total <= profile.region("outer").total <= seen
    assert profile.region("outer").busy_calls == 0
    assert profile.region("absent") is None


def test_an_open_region_has_no_time(profiler, track):
    with track.region("open"):
        row = profiler.snapshot().region("open")
    assert (row.calls, row.open, row.total, row.median) == (1, 1, None, None)


def test_an_exception_closes_a_region_and_passes(track, calls):
    with pytest.raises(KeyError), track.region("failing"):
        raise KeyError
    with track.region("after"):
        pass
    assert calls() == {"failing": 1, "after": 1}


def test_a_decorator_keeps_the_function(track, calls):
    class Solver:
        @track.region("solve")
        def solve(self, value, *, scale=2):
            """Solves."""
            return value * scale

        @track.region("make")
        @staticmethod
        def make():
            return Solver()

    assert Solver.make().solve(4, scale=3) == 12
    assert (Solver.solve.__name__, Solver.solve.__doc__) == ("solve", "Solves.")
    assert str(inspect.signature(Solver.solve)) == "(self, value, *, scale=2)"
    assert calls() == {"make": 1, "solve": 1}
    with pytest.raises(timemark.MisuseError, match="decorates a function"):
        track.region("class")(Solver)


def test_next_rename_and_cancel(track, calls):
    with track.region("step"):
        with track.region("forces") as region:
            region.next("integrate")
            with track.region("unknown") as inner:
                inner.rename("known")
        with track.region("idle") as region:
            region.cancel()
    assert calls() == {"step": 1, "step/forces": 1, "step/integrate": 1, "step/integrate/known": 1}


def test_next_outlasts_a_pause_of_the_profiler(profiler, track, calls):
    region = track.region("phase").open()
    for step in range(1, 10):
        profiler.set_enabled(step != 4)
        region.next("phase")
    region.close()
    region.close()
    assert calls() == {"phase": 9}


def test_a_dropped_region_closes(track, calls):
    track.region("dropped").open()
    with track.region("after"):
        pass
    assert calls() == {"dropped": 1, "after": 1}


def test_closing_is_refused_only_before_the_first_opening(track, calls):
    region = track.region("by hand")
    with pytest.raises(timemark.MisuseError, match="never opened"):
        region.close()
    region.open().close()
    region.close()
    assert calls() == {"by hand": 1}


def test_work_gives_rates(profiler, track):
    with track.region("copy") as region:
        region.add_bytes(1e6)
        region.add_bytes(24)
        region.add_flops(2**40)
        region.add_items(3)
        with pytest.raises(timemark.MisuseError, match="bytes is -1"):
            region.add_bytes(-1)
    with pytest.raises(timemark.MisuseError, match="not open"):
        region.add_items(1)
    row = profiler.finish().region("copy")
    assert (row.bytes, row.flops, row.items) == (1_000_024, 2**40, 3)
    assert row.items_per_second == pytest.approx(3 / row.total)


def test_on_span_gets_each_call_with_its_parent(profiler, track):
    spans = {}
    profiler.on_span(lambda span: spans.update({span.path: span}))
    profiler.step()
    with track.region("request") as region:
        region.tag(7)
        with track.region("decode"):
            pass
    profile = profiler.finish()
    outer, inner = spans["request"], spans["request/decode"]
    assert (inner.parent, inner.tag, inner.step, inner.track) == (outer.id, 7, 1, "cpu")
    assert (outer.time, outer.device.id) == (profile.region("request").total, "host")


def test_on_span_may_open_regions_and_fail(profiler, track, calls, monkeypatch):
    reported = []
    monkeypatch.setattr("sys.unraisablehook", lambda report: reported.append(report.exc_type))

    def callback(span):
        with track.detached("export"):
            raise KeyError

    profiler.on_span(callback)
    with track.region("work"):
        pass
    profiler.collect()
    assert calls() == {"work": 1, "export": 1}
    assert reported == [KeyError]


@pytest.mark.parametrize("name", ["<b>&", 'a,"b"\n', "naïve 模型", "\udcff", ""])
def test_any_name_is_saved_and_found_again(profiler, track, name):
    with track.region(name):
        pass
    (row,) = timemark.load(profiler.finish().save("run.json")).regions()
    assert row.calls == 1
    assert row.name == name or not name.isprintable() or not name
