"""A budget, and what PyTorch tells the tracer."""

import pytest

import timemark


@pytest.mark.parametrize("share", [0, -0.01, 5, float("nan")])
def test_a_budget_is_a_share(profiler, share):
    with pytest.raises(timemark.MisuseError, match="give 0.01 for 1%"):
        profiler.limit_cost(share)


@pytest.mark.parametrize(("value", "share"), [(" 0.5 % ", 0.005), ("0.02", 0.02), ("1", None)])
def test_the_variable_gives_a_budget(python, value, share):
    done = python("print(timemark.global_profiler().finish().budget)", TIMEMARK_BUDGET=value)
    assert done.stdout == f"{share}\n"
    assert ("such as 1%" in done.stderr) == (share is None)


@pytest.mark.torch
def test_between_bursts_the_modules_are_estimated_and_the_phases_counted(torch):
    import models

    profiler, model = timemark.global_profiler(), models.Net()
    optimizer = torch.optim.SGD(model.parameters())
    heard = []
    model.head.register_forward_hook(lambda *_: heard.append(not watcher.threads.here.is_quiet))
    profiler.limit_cost(1e-9)
    profiler.reset()
    try:
        with timemark.instrument(model):
            (watcher,) = timemark._torch.calls.watchers()
            while heard.count(False) < 5:
                model(torch.ones(1, 8)).sum().backward()
                optimizer.step()
        profile = profiler.finish()
    finally:
        profiler.limit_cost(1)
    for phase in ("forward", "backward"):
        whole, head = profile.region(phase), profile.region(f"{phase}/Net/head")
        assert whole.calls == head.calls == len(heard) and head.timed == heard.count(True), profile


@pytest.mark.torch
def test_a_region_inside_a_model_keeps_its_path_between_bursts(python):
    python("""
        import time, torch
        class Net(torch.nn.Module):
            def forward(self, fails):
                with timemark.region("own"):
                    time.sleep(0.002)
                quiet.append(timemark._torch.calls.watchers()[0].threads.here.is_quiet)
                return 1 / (not fails)
        profiler, model, quiet = timemark.global_profiler(), Net(), []
        profiler.limit_cost(1e-9)
        timemark.instrument(model)
        while sum(quiet) < 30:
            try:
                model(len(quiet) % 7 == 0)
            except ZeroDivisionError:
                pass
            timemark.step()
        profile = profiler.finish()
        rows = {row.path: row.calls for row in profile.regions()}
        assert rows == dict.fromkeys(["forward", "forward/Net", "forward/Net/own"], len(quiet)), profile
        assert profile.region("forward").skipped == 30, profile
    """)


@pytest.mark.torch
def test_between_bursts_pytorch_runs_its_own_code_even_beside_an_idle_thread(python):
    python("""
        import threading, time, torch
        threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()
        code = lambda: torch.nn.Module.__call__.__code__
        own, seen, model = code(), [], torch.nn.Linear(1, 1)
        model.register_forward_hook(lambda *_: (time.sleep(0.002), seen.append(code() is own))[1])
        profiler = timemark.global_profiler()
        profiler.limit_cost(1e-9)
        timemark.instrument(model)
        while sum(seen) < 5 and len(seen) < 2000:
            model(torch.ones(1))
            assert code() is not own
        assert sum(seen) == 5 and profiler.finish().steps == len(seen)
    """)


@pytest.mark.torch
def test_a_thread_that_a_model_starts_is_counted_between_bursts(python):
    python("""
        import threading, time, torch
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.part = torch.nn.Identity()
            def forward(self):
                quiet.append(timemark._torch.calls.watchers()[0].threads.here.is_quiet)
                helper = threading.Thread(target=self.part, args=(1,))
                helper.start(), helper.join(), time.sleep(0.002)
        profiler, model, quiet = timemark.global_profiler(), Net(), []
        profiler.limit_cost(1e-9)
        timemark.instrument(model)
        while sum(quiet) < 10:
            model(), timemark.step()
        profile = profiler.finish()
        assert profile.region("forward").calls == 2 * len(quiet), profile
    """)


@pytest.mark.torch
def test_a_call_that_began_unheard_gives_its_parts_no_rows_of_their_own(python):
    python("""
        import threading, time, torch
        began, may_go_on, own = threading.Event(), threading.Event(), torch.nn.Module.__call__.__code__
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.part = torch.nn.Linear(1, 1)
            def forward(self):
                if threading.current_thread() is helper:
                    began.set(), may_go_on.wait()
                elif torch.nn.Module.__call__.__code__ is own:
                    helper.start(), began.wait()
                time.sleep(0.002), self.part(torch.ones(1))
        profiler, model = timemark.global_profiler(), Net()
        helper = threading.Thread(target=lambda: (model(), model()))
        profiler.limit_cost(1e-9)
        timemark.instrument(model)
        calls = 0
        while not began.is_set():
            model()
            calls += 1
        may_go_on.set(), helper.join()
        profile = profiler.finish()
        rows = {row.path: row.calls for row in profile.regions()}
        assert rows == dict.fromkeys(["forward", "forward/Net", "forward/Net/part"], calls + 1), profile
    """)


@pytest.mark.torch
def test_an_optimizer_inside_a_backward_pass_has_no_row_between_bursts_either(python):
    python("""
        import time, torch
        profiler, model = timemark.global_profiler(), torch.nn.Linear(1, 1, bias=False)
        optimizer = torch.optim.SGD(model.parameters())
        model.weight.register_post_accumulate_grad_hook(lambda _: optimizer.step())
        profiler.limit_cost(1e-9)
        timemark.instrument(model)
        for _ in range(100):
            model(torch.ones(1)).backward(), time.sleep(0.002), timemark.step()
        profile = profiler.finish()
        assert profile.region("backward").skipped > 0
        assert not [row for row in profile.regions() if row.name == "optimizer"], profile
    """)


@pytest.mark.torch
@pytest.mark.parametrize(
    ("change", "more_calls", "row"),
    [
        ("timing.remove(), model(x)", 0, "forward"),
        ("torch.export.export(model, (x,), strict=False)", 0, "forward"),
        ("model.compile(backend='eager'), model(x)", 1, "compile"),
        ("model(x).backward()", 1, "backward"),
    ],
)
def test_a_change_between_bursts_is_noticed(python, change, more_calls, row):
    python(f"""
        import time, torch
        profiler, x = timemark.global_profiler(), torch.ones(1)
        class Net(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x).sin()
        model, other, calls = Net(1, 1), Net(1, 1), 0
        profiler.limit_cost(1e-9)
        timing, _ = timemark.instrument(model), timemark.instrument(other)
        while not timemark._torch.calls.has_shortcut():
            model(x), time.sleep(0.002)
            calls += 1
        {change}
        profile = profiler.finish()
        assert profile.steps == profile.region("forward").calls == calls + {more_calls}, profile
        assert profile.region("{row}").timed > 0, profile
    """)


@pytest.mark.torch
def test_the_hooks_tell_what_they_cost_between_bursts(python):
    python("""
        import json, time, torch
        profiler, model = timemark.global_profiler(), torch.nn.Linear(1, 1)
        profiler.limit_cost(1e-9)
        timemark.instrument(model)
        timemark._torch.calls.watchers()[0].recorder.step = lambda: (time.sleep(0.005), timemark.step())
        for _ in range(60):
            model(torch.ones(1))
        profile = profiler.finish()
        (device,) = json.loads(profile.to_bytes())["profile"]["devices"]
        assert device["mark_cost_ns"] > profile.region("forward").skipped * 5e6 > 0, profile
    """)


@pytest.mark.torch
def test_the_tracer_makes_way_for_torch_profiler(torch, monkeypatch):
    from timemark._torch import notices

    for name in ("_prepare_profiler", "_disable_profiler"):
        monkeypatch.setattr(torch.autograd.profiler, name, getattr(torch.autograd.profiler, name))
    for name in ("capture_begin", "capture_end"):
        monkeypatch.setattr(torch.cuda.CUDAGraph, name, lambda graph: 1 / graph)
    told = []
    notices.start(told.append)
    with torch.profiler.profile():
        assert told == [2]
    torch.cuda.CUDAGraph.capture_begin(1)
    torch.cuda.CUDAGraph.capture_end(1)
    with pytest.raises(ZeroDivisionError):
        torch.cuda.CUDAGraph.capture_begin(0)
    assert told == [2, 3, 0, 1, 0, 1]
