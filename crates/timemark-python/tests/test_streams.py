"""What a queue is made from, and which stream is followed."""

import gc
import sys
import types
import weakref

import pytest
from stand_in import Cupy, Torch

import timemark
from timemark import Queue

# PyTorch never destroys a stream.
POOL = []


@pytest.fixture(autouse=True)
def imported(monkeypatch):
    """Hides the real frameworks, and gives a way to pass others off as them."""
    for name in ("torch", "cupy"):
        monkeypatch.delitem(sys.modules, name, raising=False)

    def pretend(framework):
        monkeypatch.setitem(sys.modules, framework.__name__, framework)
        if hasattr(framework, "mlu"):
            monkeypatch.setitem(sys.modules, "torch_mlu", types.ModuleType("torch_mlu"))
        return framework

    return pretend


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((1234,), "needs its vendor"),
        ((0, "metal"), "one of cuda, hip, mlu, opencl"),
        ((-1, "cuda"), "no handle"),
        ((2**64, "cuda"), "no handle"),
        ((0, "cuda", -1), "device is -1"),
        ((None,), "no stream"),
        (("cuda:0",), "no stream"),
        ((types.SimpleNamespace(__cuda_stream__=lambda: (1, 0)),), r"not \(0, handle\)"),
        ((types.SimpleNamespace(__cuda_stream__=lambda: (0, 0)), "hip"), "vendor is cuda"),
    ],
)
def test_what_is_no_stream_is_refused(arguments, cause):
    with pytest.raises(timemark.MisuseError, match=cause):
        Queue(*arguments)


@pytest.mark.parametrize("frameworks", [[], [Torch(available=False)]])
def test_the_host_is_never_timed_in_silence(imported, profiler, frameworks):
    for framework in frameworks:
        imported(framework)
    region = profiler.track("compute").region("work")
    for use in (region.open, lambda: timemark.bench(list), lambda: timemark.do_bench(list)):
        with pytest.raises(timemark.DeviceError, match=r"Queue\.host\(\)"):
            use()


@pytest.mark.stand_in
class TestOnTheStandIns:
    def test_marks_time_a_stream(self, cuda):
        stream = cuda.stream()
        queue = Queue(stream.handle, " CUDA ")
        start = queue.mark()
        stream.spin(0.002)
        end = queue.mark()
        assert 0.00199 <= end.since(start) == end.try_since(start)
        with pytest.raises(timemark.MisuseError) as raised:
            start.since(end)
        assert raised.value.kind == "reversed"

    def test_a_stream_lives_for_as_long_as_anything_needs_it(self, cuda):
        stream, profiler = cuda.stream(), timemark.Profiler()
        alive, queue = weakref.ref(stream), Queue(stream)
        mark = queue.mark()
        with profiler.track("compute", queue).region("work"):
            stream.spin(0.001)
        del stream, queue
        gc.collect()
        assert profiler.finish().region("work").timed == 1
        del profiler
        assert alive()
        del mark
        assert not alive()

    def test_forget_lets_go_of_a_stream(self, cuda, profiler, calls):
        home, stream = cuda.stream(), cuda.stream()
        with profiler.track("compute", home).region_on(stream, "copy"):
            stream.spin(0.001)
        alive = weakref.ref(stream)
        profiler.forget(stream)
        del stream
        assert calls() == {"copy": 1}
        assert not alive()

    def test_a_default_stream_needs_no_context(self, python):
        python("""
            import stand_in, sys
            sys.modules["torch"] = torch = stand_in.Torch()
            torch.device, profiler = 1, timemark.Profiler()
            profiler.track("compute").region("first").open().close()
            (track,) = profiler.finish().tracks()
            assert (track.device.id, track.region("first").timed) == ("cuda:1", 1)
            assert timemark.Queue(0, "cuda").device.id == "cuda:0"
        """)

    @pytest.mark.parametrize(
        ("make", "vendor"),
        [(Torch, "cuda"), (Torch, "hip"), (Torch, "mlu"), (Cupy, "cuda"), (Cupy, "hip")],
    )
    def test_a_track_follows_the_device_of_each_vendor(self, imported, profiler, make, vendor):
        framework, track = imported(make(vendor)), profiler.track("compute")
        for framework.device in (0, 1, 1):
            track.region("work").open().close()
        rows = {each.device.id: each.region("work").timed for each in profiler.finish().tracks()}
        assert rows == {f"{vendor}:0": 1, f"{vendor}:1": 2}
        assert Queue(framework.stream()).device.id == f"{vendor}:1"

    @pytest.mark.parametrize("make", [Torch, lambda: Torch(private_calls=False), Cupy])
    def test_each_call_follows_the_stream(self, imported, cuda, make):
        framework, profiler = imported(make()), timemark.Profiler()
        main, side, track = cuda.stream(), cuda.stream(), profiler.track("compute")
        POOL.extend((main, side))
        framework.handle = main.handle
        with track.region("step"):
            framework.handle = side.handle
            with track.region("side") as region:
                side.spin(0.2)
                framework.handle = main.handle
                region.next("main")
                main.spin(0.1)
        profile = profiler.finish()
        assert profile.region("step/side").total >= 0.199
        assert profile.region("step/main").total >= 0.099

        bench = timemark.Bench(warm_up=0, samples=5, own_queue_only=True)
        for stream in (main, side):
            framework.handle = stream.handle
            result = bench.run("spin", lambda: (main.spin(1e-4), side.spin(3e-4)))
            assert result.time == pytest.approx(1e-4 if stream is main else 3e-4, rel=0.05)

    def test_two_frameworks_must_agree_unless_one_is_named(self, imported, cuda, profiler, calls):
        torch, cupy, stream = imported(Torch()), imported(Cupy()), cuda.stream()
        region = profiler.track("compute").region("work")
        region.open().close()
        torch.handle = stream.handle
        # CuPy has only been imported.
        region.open().close()
        cupy.pool_bytes = 512
        with pytest.raises(timemark.MisuseError, match="queue=torch or queue=cupy"):
            region.open()
        for framework in (torch, cupy):
            profiler.track("compute", framework).region("work").open().close()
        assert calls() == {"work": 4}

    @pytest.mark.parametrize("time_graphs", [False, True])
    def test_a_region_in_a_graph(self, cuda, profiler, time_graphs):
        stream = cuda.stream()
        profiler.time_graphs(time_graphs)
        work = profiler.track("compute", stream).region("layer")(lambda: stream.spin(1e-4))
        replay = stream.capture(work)
        for _ in range(5):
            replay()
        stream.synchronize()
        row = profiler.finish().region("layer")
        assert (row.timed, row.skipped) == ((5, 0) if time_graphs else (0, 1))

    def test_kernel_times_give_busy_time(self, cuda, profiler):
        stream = cuda.stream()
        profiler.time_kernels()
        with profiler.track("compute", stream).region("work"):
            stream.spin(1e-4)
            stream.spin(2e-4)
        row = profiler.finish().region("work")
        profiler.time_kernels(False)
        assert row.busy == pytest.approx(3e-4, rel=0.01) and 0 <= row.idle < 1
        assert [(kernel.name, kernel.calls) for kernel in row.kernels] == [("spin", 2)]


@pytest.mark.stand_in
def test_on_span_may_change_the_open_parent_as_new_streams_appear(cuda, profiler, track):
    spans = []
    with track.region("parent") as parent:
        profiler.on_span(lambda span: span.path == "parent" or spans.append(parent.add_items(1)))
        for _ in range(40):
            stream = cuda.stream()
            with track.region_on(stream, "child"):
                stream.spin(1e-5)
            stream.synchronize()
        profiler.collect()
    assert profiler.finish().region("parent").items == len(spans) == 40
