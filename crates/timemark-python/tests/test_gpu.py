"""The real frameworks, on an NVIDIA GPU."""

import pytest

import timemark

pytestmark = pytest.mark.gpu
# About 2 ms of `torch.cuda._sleep`.
CYCLES = 4_000_000


@pytest.fixture
def model(torch):
    from models import Net

    return Net(256).cuda()


@pytest.fixture
def batch(torch):
    return torch.ones(64, 256, device="cuda")


def test_the_default_stream_works_before_pytorch_has_a_context(python):
    python("""
        import torch
        profiler = timemark.Profiler()
        with profiler.track("compute").region("first"):
            torch.ones(4, device="cuda")
        assert profiler.finish().region("first").timed == 1
    """)


def test_cupy_is_followed_before_it_has_a_context(python):
    python("""
        import cupy
        profiler = timemark.Profiler()
        with profiler.track("compute").region("first"):
            x = cupy.zeros(1 << 26, "f")
        assert profiler.finish().region("first").timed == 1
        with cupy.cuda.Stream(non_blocking=True) as stream:
            for queue in (None, stream):
                result = timemark.bench(lambda: x.fill(0), queue=queue)
                assert result.gated and result.time > 2e-5, result
    """)


def test_a_track_follows_pytorchs_stream(torch, profiler):
    track, side = profiler.track("compute", torch), torch.cuda.Stream()
    with track.region("step"), torch.cuda.stream(side), track.region("side"):
        torch.cuda._sleep(CYCLES * 100)
    profile = profiler.finish()
    assert profile.region("step/side").total > 0.1


def test_each_kind_of_pytorch_stream_is_a_queue(torch):
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream(), torch.Stream("cuda")):
        with stream:
            result = timemark.bench(lambda: torch.cuda._sleep(CYCLES), queue=stream, budget=0.02)
        assert result.gated and result.time > 1e-3 and result.conditions.clock_mhz


def test_freeing_memory_behind_the_gate_spoils_nothing(torch, batch):
    import cupy

    def work():
        garbage = [cupy.cuda.Memory(1 << 20), [[] for _ in range(5000)]]
        garbage.append(garbage)
        return batch + 1

    result = timemark.bench(work, queue=torch, samples=(20, 20))
    assert result.gated and "blocked" not in result.warnings and result.time < 1e-5


def test_work_that_waits_says_so(torch, batch):
    assert timemark.bench(lambda: batch.sum().item(), queue=torch).method == "gate_blocked"


@pytest.mark.parametrize("time_graphs", [False, True])
def test_modules_in_a_cuda_graph(torch, model, batch, profiler, time_graphs):
    model.requires_grad_(False)
    expected, graph = model(batch), torch.cuda.CUDAGraph()
    profiler.time_graphs(time_graphs)
    timemark.instrument(model, profiler.track("compute", torch), depth=1)
    with torch.cuda.graph(graph):
        output = model(batch)
    for _ in range(5):
        graph.replay()
    assert output.equal(expected)
    profile = profiler.finish()
    row = profile.region("Net/layers.*")
    assert (row.timed, row.skipped, profile.errors) == ((10, 0, {}) if time_graphs else (0, 2, {}))


def test_compiled_code_keeps_the_rows_around_it(torch, model, batch, profiler, calls):
    track = profiler.track("compute", torch)
    timemark.instrument(model, track)

    @torch.compile(backend="eager")
    def forward(x):
        with track.region("inside"):
            x = x.sin()
        return x.cos()

    compiled = torch.compile(model, backend="eager", fullgraph=True)
    for _ in range(3):
        with track.region("forward"):
            compiled(forward(batch))
    assert calls() == {"forward": 3, "forward/Net": 3}


def test_autograds_thread_gives_kernels_and_regions_to_modules(python):
    python("""
        import models, torch
        model = models.Net(256).cuda()
        model.head.bias.register_hook(timemark.region("hook")(lambda gradient: gradient * 2))
        timemark.instrument(model)
        model(torch.ones(64, 256, device="cuda")).sum().backward()
        profile = timemark.global_profiler().finish()
        for path in ("Net/head/hook", "Net/layers.*/mlp/Linear"):
            assert profile.region("backward").busy > profile.region(f"backward/{path}").busy > 0
    """)


def test_the_backward_pass_counts_in_the_region_around_it(torch, model, batch, profiler):
    profiler.time_kernels()
    track = profiler.track("compute", torch)
    timemark.instrument(model, track)
    loss = model(batch).sum()
    with track.region("backward"):
        loss.backward()
    profile = profiler.finish()
    profiler.time_kernels(False)
    backward = profile.region("backward")
    assert sum(kernel.calls for kernel in backward.kernels) >= 5 and backward.busy > 0
    assert not [row for row in profile.regions() if row.path.startswith("backward/")]


BESIDE = """
    import torch
    x, profiler = torch.ones(1 << 20, device="cuda"), timemark.Profiler()
    work = profiler.track("compute").region("work")(lambda: x + x)

    def theirs(within=work):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            within()
        return sum(event.device_time_total for event in profile.key_averages())

    def ours():
        profiler.reset()
        profiler.time_kernels()
        work()
        profile = profiler.finish()
        profiler.time_kernels(False)
        assert profile.region("work").timed == 1
        return profile
"""


def test_torch_profiler_works_once_kernel_times_are_off(python):
    python(f"""{BESIDE}
    assert ours().region("work").busy > 0
    assert theirs() > 0
    assert profiler.finish().region("work").timed == 2
    """)


def test_kernel_times_within_torch_profiler_are_refused_with_the_cause(python):
    python(f"""{BESIDE}
    profiles = []
    assert theirs(lambda: profiles.append(ours())) > 0
    assert profiles[0].region("work").busy is None and "CUPTI" in str(profiles[0]), profiles
    """)


def test_a_data_loaders_forked_workers_do_no_harm(torch, batch, profiler, calls):
    track = profiler.track("compute", torch)
    collate = track.region("collate")(torch.tensor)
    options = {"num_workers": 2, "multiprocessing_context": "fork", "collate_fn": collate}
    with track.region("epoch"):
        for numbers in torch.utils.data.DataLoader(range(4), **options):
            with track.region("step"):
                batch.add(numbers.cuda())
    assert calls() == {"epoch": 1, "epoch/step": 4}


def test_do_bench_drops_into_perf_report(torch):
    import triton.testing

    sizes = triton.testing.Benchmark(["n"], [1 << 20, 1 << 26], "op", ["add"], ["add"], "", {})

    @triton.testing.perf_report(sizes)
    def add(n, op):
        x = torch.ones(n, device="cuda")
        return timemark.do_bench(lambda: x + x, quantiles=[0.5, 0.2, 0.8])

    small, large = add.run(return_df=True).iloc[:, 1]
    assert 0 < 10 * small < large < 10


def test_a_region_in_a_backward_hook_nests_under_backward(python):
    python("""
        import threading, torch
        profiler, threads = timemark.global_profiler(), set()

        @timemark.region("hook")
        def double(gradient):
            threads.add(threading.get_ident())
            return 2 * gradient

        x = torch.ones(1024, device="cuda", requires_grad=True)
        x.register_hook(double)
        for _ in range(5):
            with timemark.region("backward"):
                x.square().sum().backward()
        torch.cuda.synchronize()
        profile = profiler.finish()
        assert threading.get_ident() not in threads
        assert [row.path for row in profile.regions()] == ["backward", "backward/hook"]
        assert profile.region("backward/hook").kernels[0].calls == 5
    """)
