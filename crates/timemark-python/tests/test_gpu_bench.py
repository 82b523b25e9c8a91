"""Benchmarks of work that leaves the current stream, on an NVIDIA GPU. `-s` shows the figures."""

import pytest

import timemark

pytestmark = pytest.mark.gpu


def spin(torch, microseconds):
    torch.cuda._sleep(microseconds * 1980)


@pytest.mark.parametrize("first", ["pass", "import torch; torch.ones(1, device='cuda')"])
def test_jax_reads_as_its_kernels_do(python, first):
    program = f"""
        {first}
        import jax, jax.numpy as jnp, statistics
        add = jax.jit(lambda x: x + 1)
        layers = jax.jit(lambda x: jnp.tanh(jnp.tanh(x @ x) @ x).sum(0) * 2)
        cases = [(add, jnp.ones(n << 20)) for n in (36, 400)]
        cases.append((layers, jnp.ones((3072, 3072), jnp.bfloat16)))
        def launcher(function, x):
            def work():
                function(x)
            return work
        results = [timemark.bench(launcher(*case)) for case in cases]

        # From the first kernel's start to the last one's end, by CUPTI's records.
        from torch.profiler import ProfilerActivity, profile
        for (function, x), result in zip(cases, results):
            with profile(activities=[ProfilerActivity.CUDA]) as records:
                jax.block_until_ready([function(x) for _ in range(20)])
            events = records.events()
            kernels = [e.time_range for e in events if e.device_type.name == "CUDA"]
            kernels.sort(key=lambda kernel: kernel.start)
            each = len(kernels) // 20
            runs = zip(kernels[::each], kernels[each - 1 :: each])
            truth = statistics.median(last.end - first.start for first, last in runs) / 1e6
            print(f"CUPTI {{truth * 1e6:.1f}} us, {{result.time / truth - 1:+.1%}}:", result)
            assert result.gated and abs(result.time / truth - 1) < 0.03, (truth, str(result))
    """
    print(python(program, XLA_PYTHON_CLIENT_PREALLOCATE="false").stdout)


@pytest.mark.parametrize("microseconds", [100, 1000])
def test_work_on_two_streams_reads_as_its_longer_part(torch, microseconds):
    side = torch.cuda.Stream()

    def work():
        spin(torch, 10)
        with torch.cuda.stream(side):
            spin(torch, microseconds)

    truth = timemark.bench(lambda: spin(torch, microseconds), queue=torch)
    result = timemark.bench(work, queue=torch)
    print(truth, result, sep="\n")
    assert result.all_queues and not truth.all_queues
    assert result.time == pytest.approx(truth.time, rel=0.03)


@pytest.mark.parametrize(("launches", "is_full"), [(900, False), (1500, True)])
def test_many_launches_say_that_the_host_is_the_limit(torch, launches, is_full):
    x = torch.ones(1024, device="cuda")
    result = timemark.bench(lambda: [x + 1 for _ in range(launches)], queue=torch)
    print(result)
    assert "host_bound" in result.warnings and ("queue_full" in result.warnings) == is_full


def test_a_blocking_copy_is_not_taken_for_a_full_queue(torch):
    x = torch.ones(1024, device="cuda")
    for work in (lambda: x.sum().item(), lambda: (spin(torch, 5000), x.cpu())):
        result = timemark.bench(work, queue=torch, budget=0.05)
        assert result.method == "gate_blocked" and "queue_full" not in result.warnings


def test_streams_of_cuda_python_are_queues(torch):
    from cuda.bindings import driver, runtime

    stream = torch.cuda.Stream()
    for kind in (driver.CUstream, runtime.cudaStream_t):
        with stream:
            result = timemark.bench(lambda: spin(torch, 100), queue=kind(stream.cuda_stream))
        assert result.time > 5e-5 and not result.all_queues


def test_the_default_stream_of_a_green_context_is_timed(python):
    python("""
        import torch
        from cuda.bindings import driver
        torch.cuda._sleep(1)
        profiler = timemark.Profiler()
        track = profiler.track("compute", torch)
        track.region("primary").open().close()

        kind = driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
        _, all_cores = driver.cuDeviceGetDevResource(0, kind)
        _, parts, *_ = driver.cuDevSmResourceSplitByCount(1, all_cores, 0, 16)
        _, description = driver.cuDevResourceGenerateDesc(parts, 1)
        _, green = driver.cuGreenCtxCreate(description, 0, 1)
        driver.cuCtxPushCurrent(driver.cuCtxFromGreenCtx(green)[1])
        with track.region("green"):
            torch.cuda._sleep(10_000_000)
        result = timemark.bench(lambda: torch.cuda._sleep(10_000_000), budget=0.05)
        assert profiler.finish().region("green").total > 0.004 and result.time > 0.004
    """)
