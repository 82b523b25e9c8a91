import gc

import pytest

import timemark

pytestmark = pytest.mark.opencl
SOURCE = """
    kernel void churn(global float *x, int rounds) {
        for (int i = 0; i < rounds; i++) x[0] = x[0] * 0.5f + sin(x[0]);
    }
"""


@pytest.fixture(scope="module")
def cl():
    import pyopencl

    return pyopencl


@pytest.fixture(scope="module")
def context(cl):
    return cl.create_some_context(interactive=False)


@pytest.fixture
def queue(cl, context):
    return cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)


@pytest.fixture(scope="module")
def churn(cl, context):
    from numpy import int32

    kernel = cl.Program(context, SOURCE).build().churn
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(4))
    return lambda queue, rounds: kernel(queue, (1,), None, buffer, int32(rounds))


def test_a_region_holds_its_kernel(profiler, queue, churn):
    with profiler.track("compute", queue).region("churn") as region:
        event = churn(queue, 100_000)
        region.attach(event)
        with pytest.raises(timemark.MisuseError, match="pyopencl Event"):
            region.attach(queue)
    row = profiler.finish().region("churn")
    assert row.busy == pytest.approx((event.profile.end - event.profile.start) / 1e9)
    assert 0 < row.busy <= row.total


def test_a_race_finds_the_lighter_kernel(queue, churn):
    bench = timemark.Bench(queue, warm_up=0, budget=0.2)
    race = bench.race("churn", [1_000_000, 10_000], lambda rounds: churn(queue, rounds))
    assert race.winner == 1 and race.results[1].device.id.startswith("opencl:")


def test_a_raw_handle_is_retained(cl, context):
    own = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    queue = timemark.Queue(own.int_ptr, "opencl")
    del own
    gc.collect()
    start = queue.mark()
    assert queue.mark().since(start) >= 0


def test_a_queue_without_profiling_is_refused_with_the_cure(cl, context):
    with pytest.raises(timemark.MisuseError, match="PROFILING_ENABLE"):
        timemark.Queue(cl.CommandQueue(context))
