"""A model's modules, on the CPU."""

import asyncio
import gc

import pytest

import timemark

pytestmark = pytest.mark.torch


@pytest.fixture
def model(torch):
    from models import Net

    return Net()


@pytest.fixture
def batch(torch):
    return torch.ones(2, 8)


def test_numbered_layers_share_a_row(model, batch, track, calls):
    expected = model(batch)
    timemark.instrument(model, track)
    with track.region("forward"):
        assert model(batch).equal(expected)
    assert calls() == {
        "forward": 1,
        "forward/Net": 1,
        "forward/Net/layers.*": 2,
        "forward/Net/layers.*/mlp": 2,
        "forward/Net/layers.*/mlp/Linear": 2,
        "forward/Net/layers.*/mlp/ReLU": 2,
        "forward/Net/head": 1,
    }


def test_training_leaves_the_garbage_collector_nothing_more_to_hold(model, batch, track):
    def objects_after(steps):
        for _ in range(steps):
            model(batch).sum().backward()
        gc.collect()
        return len(gc.get_objects())

    timemark.instrument(model, track)
    before = objects_after(5)
    assert objects_after(200) - before < 100


def test_layers_can_be_kept_apart_to_a_depth(model, batch, track, calls):
    timemark.instrument(model, track, depth=1, fold=False)
    model(batch)
    assert calls() == {"Net": 1, "Net/layers.0": 1, "Net/layers.1": 1, "Net/head": 1}


def test_the_switch_holds_from_the_next_module_on(model, batch, profiler, track, calls):
    profiler.set_enabled(False)
    timemark.instrument(model, track, depth=1)
    model(batch)
    model.layers[1].register_forward_hook(lambda *_: profiler.set_enabled(True))
    model(batch)
    assert calls() == {"head": 1}


def test_modules_nest_with_the_regions_of_their_task(model, batch, track, calls):
    async def request(name):
        with track.region(name):
            await asyncio.sleep(0)
            model(batch)

    async def serve():
        model(batch)
        await asyncio.gather(request("a"), request("b"))

    timemark.instrument(model, track, depth=1)
    model.forward = track.region("own")(model.forward)
    asyncio.run(serve())
    paths = [path for path in calls() if path.endswith("head")]
    assert paths == [f"{task}Net/own/head" for task in ("", "a/", "b/")]


def test_a_model_on_another_thread_nests_in_the_context_that_it_got(model, batch, track, calls):
    timemark.instrument(model, track, depth=0)
    with track.region("serve"):
        asyncio.run(asyncio.to_thread(model, batch))
    assert calls() == {"serve": 1, "serve/Net": 1}


def test_it_can_be_undone_and_done_again(model, batch, track, calls):
    with timemark.instrument(model, track, depth=0):
        model(batch)
        with pytest.raises(timemark.MisuseError, match="already"):
            timemark.instrument(model, track)
    model(batch)
    timemark.instrument(model, track, depth=0)
    model(batch)
    assert calls() == {"Net": 2}


def test_the_backward_pass_has_no_rows_even_with_checkpoints(torch, model, batch, track, calls):
    from torch.utils.checkpoint import checkpoint

    timemark.instrument(model, track, depth=0)
    loss = checkpoint(model, batch, use_reentrant=False).sum()
    with track.region("backward"):
        loss.backward()
    assert model.head.weight.grad is not None
    assert calls() == {"Net": 1, "backward": 1}


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("around", [False, True])
def test_an_exception_leaves_no_region_open(model, batch, profiler, track, error, around):
    def fail(*_):
        raise error

    timemark.instrument(model, track, depth=1)
    forward = track.region("forward")(lambda x: model(x)) if around else model
    with model.head.register_forward_pre_hook(fail), pytest.raises(error):
        forward(batch)
    profiler.reset()
    forward(batch)
    rows = profiler.finish().regions()
    assert {row.name: row.timed for row in rows if row.calls and row.name != "forward"} == {
        "Net": 1,
        "layers.*": 2,
        "head": 1,
    }
    assert max(row.depth for row in rows) == 1 + around


@pytest.mark.parametrize("is_first", [False, True])
def test_a_compiled_model_keeps_its_own_row(torch, model, batch, track, calls, is_first):
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    timemark.instrument(model if is_first else compiled, track)
    for _ in range(2):
        compiled(batch)
    assert calls() == {"Net": 2}


def test_a_model_is_not_kept_alive(torch, track):
    from models import Net

    from timemark._torch import calls

    gc.collect()
    before, model = calls.watchers(), Net()
    timemark.instrument(model, track)
    del model
    assert calls.watchers() == before


def test_torch_profiler_runs_beside_it(torch, model, batch, track, calls):
    timemark.instrument(model, track, depth=0)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as theirs:
        model(batch)
    assert "aten::linear" in {event.key for event in theirs.key_averages()}
    assert calls() == {"Net": 1}


def test_bad_arguments_are_refused(torch, model, profiler, track):
    for arguments in ((len, track), (model, profiler), (model, track, -1)):
        with pytest.raises(timemark.MisuseError):
            timemark.instrument(*arguments)
    with pytest.raises(timemark.MisuseError, match=r"Queue\.host"):
        timemark.Queue(torch.Stream("cpu"))
