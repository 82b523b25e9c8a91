"""Phases, steps and the backward pass, on the CPU."""

import threading
import types
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import timemark

pytestmark = pytest.mark.torch


@pytest.fixture
def profiler():
    timemark.global_profiler().reset()
    return timemark.global_profiler()


@pytest.fixture
def models(torch):
    import models

    return models


def rows_of(profile):
    return {row.path: row for row in profile.regions() if row.calls}


def assert_delays(models, profile, slow, batches, steps):
    """A sleep lasts at least its time, however busy the machine is."""
    rows = rows_of(profile)
    assert {path for path in rows if "/" not in path} == {
        "data",
        "forward",
        "backward",
        "optimizer",
    }
    assert (profile.steps, rows["optimizer"].calls) == (steps, steps)
    for path in ("data", "backward", f"backward/{slow}"):
        assert rows[path].calls == batches and rows[path].total >= batches * models.DELAY, path
    assert f"forward/{slow}" in rows


def test_a_plain_loop(torch, models, profiler):
    model, _ = models.resnet()
    models.delay_backward(model.layer2[0].conv1)
    optimizer = torch.optim.SGD(model.parameters())
    with timemark.instrument(model):
        for images in torch.utils.data.DataLoader(models.SlowData(torch.ones(3, 64, 64), 3)):
            model(images).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
    assert_delays(models, profiler.finish(), "ResNet/layer2/*/conv1", 3, 3)


def test_transformers_trainer(torch, models, profiler, capsys):
    from transformers import Trainer, TrainingArguments

    model, _ = models.llama()
    models.delay_backward(model.model.norm)
    data = models.SlowData(dict.fromkeys(("input_ids", "labels"), torch.arange(4)), 4)
    sizes = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2}
    arguments = TrainingArguments("out", num_train_epochs=1, use_cpu=True, **sizes)
    callback = timemark.transformers.Callback()
    Trainer(model, arguments, train_dataset=data, callbacks=[callback]).train()
    assert_delays(models, callback.profile, "LlamaForCausalLM/model/norm", 4, 2)
    shown = capsys.readouterr().err
    assert "backward" in shown and "Left out: " in shown


def test_lightning(torch, models, profiler):
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = models.Net()
            models.delay_backward(self.net.head)

        def training_step(self, batch):
            return self.net(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    callback = timemark.lightning.Callback(show=False)
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=1, logger=False, callbacks=[callback])
    trainer.fit(Module(), torch.utils.data.DataLoader(models.SlowData(torch.ones(8), 5)))
    assert_delays(models, callback.profile, "net/head", 2, 2)
    assert callback.profile.labels["warm-up-steps"] == "3"


def test_both_passes_have_the_same_rows(models, calls, engine):
    model, loss = models.net()
    with timemark.instrument(model), timemark.region("train"):
        loss().backward()
    modules = {"": 1, "/Net": 1, "/Net/head": 1}
    modules |= {f"/Net/layers.*{it}": 2 for it in ("", "/mlp", "/mlp/Linear", "/mlp/ReLU")}
    assert calls() == {"train": 1, "train/backward/no module": 2} | {
        f"train/{phase}{path}": count
        for phase in ("forward", "backward")
        for path, count in modules.items()
    }


@pytest.fixture(params=["the caller's thread", "another"])
def engine(request, torch, monkeypatch):
    """On a GPU, autograd runs the nodes on a thread of its own."""
    run = torch.autograd._engine_run_backward

    def elsewhere(*args, **kwargs):
        if threading.current_thread() is not threading.main_thread():
            return run(*args, **kwargs)
        return pool.submit(run, *args, **kwargs).result()

    with ThreadPoolExecutor(1) as pool:
        if request.param == "another":
            monkeypatch.setattr("torch.autograd._engine_run_backward", elsewhere)
        yield


def test_a_region_in_a_backward_hook_lies_in_its_module(models, calls, engine):
    model, loss = models.net()
    model.head.bias.register_hook(timemark.region("hook")(lambda gradient: gradient))
    with timemark.instrument(model):
        loss().backward()
    assert calls()["backward/Net/head/hook"] == 1


def test_a_graph_of_a_pass_with_no_modules_is_no_forward_pass(models, calls, engine, monkeypatch):
    monkeypatch.setattr("timemark._torch.private.compiles_backward", lambda: True)
    model, loss = models.net()
    with timemark.instrument(model, depth=0):
        program = timemark._torch.calls.watchers()[-1]
        model.head.bias.register_hook(partial(program._run_graph, lambda _, it: it, None))
        loss().backward()
    assert calls()["forward"] == 1


def test_adding_to_a_gradient_has_a_row(models, calls):
    model, loss = models.net()
    with timemark.instrument(model, depth=1):
        for _ in range(3):
            loss().backward()
    added = {path: count for path, count in calls().items() if path.endswith("accumulate")}
    assert added == {"backward/Net/head/accumulate": 4, "backward/Net/layers.*/accumulate": 8}


@pytest.mark.parametrize("reentrant", [False, True])
def test_what_a_checkpoint_computes_again_has_a_row(models, calls, engine, reentrant):
    model, loss = models.llama()
    model.activation_checkpointing_enable({"use_reentrant": reentrant})
    with timemark.instrument(model):
        loss().backward()
    counts, layer = calls(), "LlamaForCausalLM/model/layers.*"
    for path in ("forward/{}/mlp", "backward/{}/recompute/mlp", "backward/{}/mlp/up_proj"):
        assert counts[path.format(layer)] == 2, path
    assert counts["forward"] == counts["backward"] == 1


def test_a_graph_can_run_twice_and_be_differentiated(torch, models, calls):
    model, loss = models.net()
    with timemark.instrument(model, depth=1):
        value = loss()
        for _ in range(2):
            (slope,) = torch.autograd.grad(value, model.head.weight, create_graph=True)
    slope.sum().backward()
    assert calls()["backward/Net/head"] == 2


def test_ddp_has_a_row_beside_the_modules(torch, models, calls, engine, tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    model, _ = models.net()
    ddp = torch.nn.parallel.DistributedDataParallel(model)

    def reduce(_state, bucket):
        with timemark.region("bucket"):
            work = torch.distributed.all_reduce(bucket.buffer(), async_op=True)
        return work.get_future().then(lambda done: done.value()[0])

    ddp.register_comm_hook(None, reduce)
    with timemark.instrument(model):
        with ddp.no_sync():
            ddp(torch.ones(2, 8)).sum().backward()
        ddp(torch.ones(2, 8)).sum().backward()
    torch.distributed.destroy_process_group()
    counts = calls()
    assert counts["forward/Net/layers.*/mlp"] == counts["backward/Net/layers.*/mlp"] == 4
    assert counts["backward/gradient sync/bucket"] == 1


@pytest.mark.parametrize("version", [1, 2])
def test_fsdps_collectives_have_rows_in_their_layers(torch, models, calls, version):
    from torch.distributed import fsdp
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    model, _ = models.net()
    if version == 1:
        layers = fsdp.wrap.ModuleWrapPolicy([models.Layer])
        model = fsdp.FullyShardedDataParallel(
            model, auto_wrap_policy=layers, device_id=torch.device("cpu")
        )
    else:
        mesh = torch.distributed.device_mesh.init_device_mesh("cpu", (2,))
        for module in (*model.layers, model):
            fsdp.fully_shard(module, mesh=mesh)
    with timemark.instrument(model):
        model(torch.ones(2, 8)).sum().backward()
    torch.distributed.destroy_process_group()
    counts = {path.replace("FSDP", ""): count for path, count in calls().items()}
    assert counts["forward/Net/layers.*/all_gather"] == counts["backward/Net/layers.*/mlp"] == 2
    assert sum(n for path, n in counts.items() if path.endswith("/reduce_scatter")) == 3


def test_two_optimizers_make_one_step(torch, models, profiler):
    model, loss = models.net()
    with timemark.instrument(model):
        optimizers = [torch.optim.SGD(part.parameters()) for part in (model.layers, model.head)]
        for _ in range(3):
            loss().backward()
            for optimizer in optimizers:
                optimizer.step()
    profile = profiler.finish()
    assert (profile.steps, profile.region("optimizer").calls) == (3, 6)


def test_the_programs_own_steps_win(torch, models, profiler):
    model, loss = models.net()
    optimizer = torch.optim.SGD(model.parameters())
    with timemark.instrument(model):
        for _ in range(3):
            loss().backward()
            optimizer.step()
            timemark.step()
    assert profiler.finish().steps == 3


def test_with_no_optimizer_a_call_of_the_model_is_a_step(python):
    program = """
        import models
        model, loss = models.net()
        timemark.instrument(model)
        for _ in range(4):
            loss()
        print(timemark.global_profiler().finish().steps)
    """
    assert python(program).stdout == "4\n"


def test_an_optimizer_that_raises_leaves_nothing_open(torch, models, calls):
    model, loss = models.net()
    optimizer = torch.optim.SGD(model.parameters())
    with timemark.instrument(model, depth=0):
        with optimizer.register_step_pre_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
            optimizer.step()
        loss()
        optimizer.step()
    assert calls() == {"forward": 1, "forward/Net": 1, "optimizer": 1}


def test_the_exit_waits_until_autograd_has_let_go_of_a_pass(models, monkeypatch):
    from timemark._torch import private

    held, naps = [], []
    engine = types.SimpleNamespace(queue_callback=held.append)
    model, loss = models.net()
    with timemark.instrument(model):
        loss().backward()
        assert not private._with_autograd
        run = private.torch.autograd.Variable._execution_engine.run_backward
        engine.run_backward = run
        monkeypatch.setattr("torch.autograd.Variable._execution_engine", engine)
        loss().backward()
    monkeypatch.setattr("time.sleep", lambda _: naps.append(held.clear()))
    private.wait_for_autograd()
    assert len(naps) == 1


def test_each_private_name_is_there(torch):
    import importlib

    from timemark._torch import private

    for *_, module, path in (*private.SEAMS.values(), *private.COLLECTIVES):
        assert callable(private.find(importlib.import_module(module), path)), path
    number = private.next_node_number()
    assert private.node_number(torch.ones(1, requires_grad=True).sin().grad_fn) == number >= 0


def test_without_the_numbers_of_nodes_only_the_modules_of_backward_go(models, calls, monkeypatch):
    monkeypatch.setattr("timemark._torch.private.next_node_number", lambda: -1)
    model, loss = models.net()
    with timemark.instrument(model, depth=0):
        loss().backward()
    assert set(calls()) == {"forward", "forward/Net", "backward", "backward/no module"}
