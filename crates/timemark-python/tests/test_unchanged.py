"""What a model runs is the same with us as without."""

import contextlib
import copy
import pickle

import pytest

import timemark

pytestmark = pytest.mark.torch


@pytest.fixture
def instrument():
    with contextlib.ExitStack() as stack:
        yield lambda model: stack.enter_context(timemark.instrument(model))


@pytest.fixture
def backend(torch):
    """Compiles nothing, and keeps each graph."""

    def keep(graph, _inputs):
        keep.graphs.append([str(it.target) for it in graph.graph.nodes if it.op != "placeholder"])
        return graph.forward

    keep.graphs = []
    return keep


def operators(torch, work):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        result = work()
    return result, [event.name for event in profile.events()]


@pytest.mark.parametrize("kind", ["llama", "checkpoints", "resnet"])
def test_results_and_operators_are_the_same(torch, instrument, kind):
    import models

    def train(is_timed):
        model, loss = models.resnet() if kind == "resnet" else models.llama()
        if kind == "checkpoints":
            model.activation_checkpointing_enable()
        optimizer = torch.optim.AdamW(model.parameters())
        if is_timed:
            instrument(model)

        def work():
            losses = [loss(), loss()]
            for each in losses:
                each.backward()
            optimizer.step()
            return [*losses, *model.parameters(), *(it.grad for it in model.parameters())]

        return operators(torch, work)

    (expected, theirs), (results, ours) = train(False), train(True)
    assert ours == theirs and len(ours) > 100
    assert all(map(torch.equal, results, expected))


@pytest.mark.parametrize("how", ["wrapped", "in place"])
@pytest.mark.parametrize("has_run", [False, True])
def test_twelve_layers_share_one_compilation(torch, instrument, backend, how, has_run):
    from models import Net

    model, batch = Net(layers=12).requires_grad_(False), torch.ones(2, 8)
    for index, layer in enumerate(model.layers):
        if how == "wrapped":
            model.layers[index] = torch.compile(layer, backend=backend, fullgraph=True)
        else:
            layer.compile(backend=backend, fullgraph=True)
    if has_run:
        model(batch)
    with instrument(model):
        model(batch)
    model(batch)
    assert len(backend.graphs) == 1


@pytest.mark.parametrize("kind", ["llama", "breaks", "hooked"])
def test_a_compiled_training_step_has_the_same_graphs(torch, instrument, backend, kind):
    import models

    def graphs(is_timed):
        torch.compiler.reset()
        backend.graphs = []
        model, loss = models.llama() if kind == "llama" else models.net()
        if kind == "breaks":
            model.layers[1].mlp.append(models.Break())
        if kind == "hooked":
            model.head.register_forward_hook(lambda _module, _inputs, output: output + 1)
        optimizer = torch.optim.SGD(model.parameters())
        if is_timed:
            instrument(model)

        @torch.compile(backend=backend)
        def step():
            loss().backward()
            optimizer.step()
            optimizer.zero_grad()

        for _ in range(3):
            step()
        return backend.graphs

    assert graphs(False) == graphs(True) != []


@pytest.mark.parametrize("is_on", [False, True])
def test_regions_in_a_compiled_loop_leave_one_graph(torch, profiler, track, host, backend, is_on):
    profiler.set_enabled(is_on)
    sine = track.region("sine")(lambda x: x.sin())

    @torch.compile(backend=backend, fullgraph=True)
    def loop(x):
        for _ in range(3):
            with track.region("turn") as region, timemark.region("free"):
                region.add_bytes(8)
                inner = track.region_on(host, "inner").open()
                x = sine(x)
                inner.close()
        return x

    batch = torch.ones(2)
    with track.region("around"):
        assert loop(batch).equal(batch.sin().sin().sin())
    assert len(backend.graphs) == 1
    assert [row.path for row in profiler.finish().regions()] == ["around"] * is_on


def test_an_encoder_keeps_its_fused_path(torch, instrument):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).eval()
    instrument(model)
    with torch.no_grad():
        _, names = operators(torch, lambda: model(torch.ones(1, 4, 8)))
    assert names.count("aten::_transformer_encoder_layer_fwd") == 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_model_is_saved_scripted_traced_and_exported_as_before(torch, instrument):
    from models import Net

    model, batch = Net(), torch.ones(2, 8)
    instrument(model)
    expected = model(batch)
    assert b"timemark" not in pickle.dumps(model)
    copies = [torch.fx.symbolic_trace(model), torch.export.export(model, (batch,)).module()]
    # The newest PyTorch has no TorchScript.
    if hasattr(torch.jit, "script"):
        copies += [torch.jit.script(model), torch.jit.trace(model, batch)]
    for again in copies:
        assert again(batch).equal(expected)


def test_a_model_that_holds_a_track_is_copied_and_saved(torch, profiler, track, calls):
    from models import Net

    model = Net()
    model.timing = (profiler, track, track.region("kept"), timemark.instrument(model, track))
    for again in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        with again.timing[1].region("step"), again.timing[2]:
            again(torch.ones(2, 8))
        again.timing[0].step()
    assert calls() == {"step": 1, "step/kept": 1}
