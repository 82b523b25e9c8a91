"""Benchmarks behind the gate of the CUDA stand-in, whose kernels take exactly their time."""

import gc
import signal
import threading
import time
import weakref

import pytest

import timemark

pytestmark = pytest.mark.stand_in
QUICK = {"warm_up": 0, "samples": (5, 30)}


def about(seconds):
    return pytest.approx(seconds, rel=0.02)


@pytest.fixture
def stream(cuda):
    return cuda.stream()


@pytest.fixture
def bench(stream):
    return timemark.Bench(timemark.Queue(stream), **QUICK)


def test_a_result_has_the_works_time_and_rates(stream):
    def saxpy():
        stream.spin(2e-4)

    result = timemark.bench(saxpy, queue=stream, bytes=2e6, flops=4000, params={"n": 8}, **QUICK)
    assert (result.name, result.params, result.device.id) == ("saxpy", {"n": "8"}, "cuda:0")
    assert result.time == about(2e-4) and result.gated
    assert set(result.warnings) <= {"host_bound"}
    assert (result.bytes_per_second, result.flops_per_second) == (about(1e10), about(2e7))
    assert len(result.raw_samples) == result.samples


def test_a_runs_options_go_over_the_benchs(stream, bench):
    result = bench.run(
        "spin", lambda: stream.spin(1e-4), samples=(7, 7), cache="Cold", ungated=True
    )
    assert (result.samples, result.cache, result.method) == (7, "cold", "ungated")


def test_a_run_turns_a_switch_off_again(stream):
    bench = timemark.Bench(stream, ungated=True, samples=3, warm_up=0)
    assert bench.run("spin", lambda: stream.spin(1e-4), ungated=False).gated
    assert bench.run("spin", lambda: stream.spin(1e-4), ungated=0).gated
    assert not bench.run("spin", lambda: stream.spin(1e-4), ungated=None).gated
    assert not bench.run("spin", lambda: stream.spin(1e-4)).gated


def test_a_queue_takes_no_other_vendor():
    with pytest.raises(timemark.MisuseError, match="give neither"):
        timemark.Queue(timemark.Queue.host(), "hip")


def test_a_setup_is_not_timed(stream, bench):
    result = bench.run("spin", lambda: stream.spin(1e-4), setup=lambda: stream.spin(1e-3))
    assert result.time == about(1e-4)


@pytest.mark.parametrize("wrap", [timemark.Queue, lambda stream: stream])
def test_the_warm_up_and_the_calibration_are_kept(cuda, stream, wrap):
    queue = wrap(stream)

    def fills():
        before = cuda.count("calls.cuMemsetD8Async")
        timemark.bench(lambda: stream.spin(1e-4), queue=queue, warm_up=0.01, samples=(5, 6))
        return cuda.count("calls.cuMemsetD8Async") - before

    assert fills() > 0
    launches = cuda.count("calls.cuLaunchKernel")
    assert fills() == 0
    assert cuda.count("calls.cuLaunchKernel") - launches < 15


def test_few_streams_are_kept_for_their_warm_up(cuda):
    streams = [cuda.stream() for _ in range(6)]
    alive = weakref.WeakSet(streams)
    while streams:
        timemark.bench(lambda: streams[-1].spin(1e-4), queue=streams[-1], **QUICK)
        streams.pop()
    assert len(alive) == 4


def test_work_that_launches_nothing_has_no_time(stream, bench):
    for measure in (
        lambda: bench.run("nothing", list),
        lambda: timemark.do_bench(list, queue=stream),
    ):
        with pytest.raises(timemark.MisuseError, match="no work was seen"):
            measure()
    race = bench.race("tiles", [None, 1e-4], lambda seconds: seconds and stream.spin(seconds))
    assert race.winner == 1 and isinstance(race.results[0], timemark.MisuseError)


def test_work_on_another_stream_is_timed_unless_that_is_turned_off(cuda, stream, bench):
    side = cuda.stream()

    def work():
        stream.spin(1e-4)
        side.spin(3e-4)

    result = bench.run("two", work)
    assert result.time == about(3e-4) and result.all_queues
    assert bench.run("two", work, own_queue_only=True).time == about(1e-4)
    side.synchronize()


def test_the_hosts_time_is_given_and_warned_of(stream, bench):
    def work():
        time.sleep(0.005)
        stream.spin(1e-4)

    result = bench.run("slow launch", work)
    assert result.host_time >= 0.005 and "host_bound" in result.warnings
    assert "host-bound" in str(result)


def test_do_bench_calls_a_collective_equally_often(cuda):
    def calls(seconds):
        stream, runs = cuda.stream(), []
        timemark.do_bench(lambda: runs.append(stream.spin(seconds)), queue=stream, samples=10)
        return len(runs)

    assert calls(1e-3) == calls(2e-2)


def test_work_that_waits_is_measured_ungated(stream, bench):
    result = bench.run("item", lambda: (stream.spin(1e-4), stream.synchronize()))
    assert (result.gated, result.method) == (False, "gate_blocked")
    assert "ungated" in str(result)


@pytest.mark.parametrize("error", [KeyError("mine"), SystemExit(4), KeyboardInterrupt()])
def test_an_exception_opens_the_gate_and_comes_back(stream, bench, error):
    runs = []

    def work():
        runs.append(stream.spin(1e-4))
        if len(runs) == 3:
            raise error

    with pytest.raises(type(error)) as raised:
        bench.run("failing", work)
    assert raised.value is error and raised.traceback[-1].name == "work"
    assert gc.isenabled()
    stream.synchronize()
    assert bench.run("after", work).time == about(1e-4)


@pytest.mark.parametrize("racing", [False, True])
def test_ctrl_c_ends_work_that_runs_no_python(bench, racing):
    # A shell's background job starts with it ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    endless = {"samples": (10**9, 10**9), "budget": 1e9}
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        if racing:
            bench.race("endless", ["a", "b"], len, **endless)
        else:
            bench.run("endless", list, **endless)


def test_memory_is_never_freed_behind_the_gate(stream, bench):
    freed = []

    class Buffer:
        def __del__(self):
            # As cudaFree does.
            freed.append(stream.synchronize())

    def work():
        stream.spin(1e-4)
        garbage = Buffer()
        garbage.cycle = [garbage, [[] for _ in range(5000)]]
        return Buffer()

    result = bench.run("allocating", work, samples=(30, 30))
    assert result.gated and "blocked" not in result.warnings and result.time == about(1e-4)
    # Garbage is still collected between samples.
    assert len(freed) > 45 and gc.isenabled()
    gc.collect()


@pytest.mark.parametrize("wait", ["since", "finish", "forget", "bench"])
def test_other_threads_run_while_we_wait(cuda, python, wait):
    # With so long an interval, the ticker runs only if the GIL is given up.
    python(f"""
        import stand_in, sys, threading, time
        stream, profiler, ticks = stand_in.Cuda().stream(), timemark.Profiler(), []
        queue = timemark.Queue(stream)
        start = queue.mark()
        def tick():
            while True:
                ticks.append(time.sleep(0.001))
        waits = {{
            "since": lambda: end.since(start),
            "finish": profiler.finish,
            "forget": lambda: profiler.forget(queue),
            "bench": lambda: timemark.bench(lambda: stream.spin(1e-4), queue=queue, samples=1),
        }}
        sys.setswitchinterval(100)
        threading.Thread(target=tick, daemon=True).start()
        with profiler.track("compute", queue).region("long"):
            stream.spin(0.7)
        end, before = queue.mark(), len(ticks)
        waits["{wait}"]()
        assert len(ticks) > before + 10
    """)


def test_a_race_drops_a_variant_that_raises(stream, bench):
    error, prepared = ValueError("too large a tile"), set()

    def work(seconds):
        if seconds is None:
            raise error
        stream.spin(seconds)

    race = bench.race("tiles", iter([3e-4, None, 1e-4]), work, setup=prepared.add)
    assert (race.winner, race.ties, race.results[1]) == (2, [], error)
    assert race.results[2].time == about(1e-4) and prepared == {3e-4, None, 1e-4}


def test_kernel_times_name_the_kernels(stream, bench):
    result = bench.run("two", lambda: (stream.spin(1e-4), stream.spin(1e-4)), time_kernels=True)
    assert result.busy == about(2e-4), result
    assert [(kernel.name, kernel.calls) for kernel in result.kernels] == [("spin", 2)]


def test_do_bench_answers_as_tritons_does(stream):
    def measure(**arguments):
        return timemark.do_bench(lambda: stream.spin(5e-4), 1, 5, queue=stream, **arguments)

    assert measure() == about(0.5)
    assert measure(quantiles=(0.5, 0.2, 0.8)) == [about(0.5)] * 3
    assert measure(quantiles=[0.5]) == about(0.5)
    for mode in ("min", "median", "max"):
        assert measure(return_mode=mode) == about(0.5)
    # `rep` is an upper limit: 5 ms hold ten runs at most.
    assert 1 <= len(measure(return_mode="all")) <= 10


def test_do_bench_clears_gradients_before_each_run(stream):
    class Tensor:
        grad = None

    def backward():
        assert Tensor.grad is None
        Tensor.grad = stream.spin(1e-4) or "some"

    assert timemark.do_bench(backward, 1, 5, [Tensor], queue=stream) == about(0.1)


def test_do_bench_warns_since_its_number_cannot(stream):
    with pytest.warns(timemark.BenchWarning) as doubts:
        assert (
            timemark.do_bench(lambda: (stream.spin(1e-3), stream.synchronize()), queue=stream) > 0
        )
    assert any("waits for the device" in str(doubt.message) for doubt in doubts)
