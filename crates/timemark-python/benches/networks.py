"""One process of `modules`: a network with random weights, under one tool or none."""

import fcntl
import json
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from modules import MODES, ROW_TOOLS, STEPS, busy_of
from reference import torch_profiler
from torch.profiler import record_function

import timemark
from timemark._torch.places import name_modules

Step = Callable[[], object]


def build(load: str, is_small: bool) -> tuple[Any, dict[str, Any]]:
    """Training is large enough for the device to be its limit, even on a slow host."""
    torch.manual_seed(0)
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        if load == "resnet":
            small = {"depths": [1, 1], "hidden_sizes": [64, 128], "layer_type": "basic"}
            config = transformers.ResNetConfig(**(small if is_small else {}))
            count = 96 if is_small else 256
            images, labels = torch.randn(count, 3, 224, 224), torch.zeros(count, dtype=torch.long)
            model = transformers.ResNetForImageClassification(config)
            return model, {"pixel_values": images, "labels": labels}
        sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_key_value_heads": 4}
        layers = 1 if is_small else 8 if load == "decode" else 2
        sizes |= {"num_hidden_layers": layers, "num_attention_heads": 16}
        # The loss is the root's own, and keeps the share that it has in a model of 32 layers.
        sizes["vocab_size"] = 1024 * layers
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes))
        tokens = torch.randint(
            1024, (1, 128) if load == "decode" else (8 if is_small else 32, 1024)
        )
        return model, {"input_ids": tokens, "labels": tokens, "use_cache": False}


def step_of(load: str, model: Any, batch: dict[str, Any]) -> Step:
    if load == "decode":
        # As `generate` does.
        model.eval()
        torch.set_grad_enabled(False)
        cache, token = model(batch["input_ids"]).past_key_values, batch["input_ids"][:, -1:]
        # Every step is the same, since it gives its token back.
        return lambda: (model(token, past_key_values=cache).logits.argmax(-1), cache.crop(-1))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    return lambda: (model(**batch).loss.backward(), optimizer.step(), optimizer.zero_grad())


def timed(step: Step, count: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - began) / count


def turn(step: Step) -> float:
    """A step's time in a running loop. A process that has waited finds its caches cold."""
    timed(step)
    return timed(step, 4)


def label_modules(model: Any) -> None:
    """Gives each module a `record_function`, named by the path of its row."""
    calls: list[Any] = []

    def enter(name: str) -> None:
        calls.append(record_function(f"{calls[-1].name if calls else ''}/{name}").__enter__())

    for module, place in name_modules(model, None, True).values():
        module.register_forward_pre_hook(lambda *_, name=place.name: enter(name))
        module.register_forward_hook(lambda *_: calls.pop().__exit__(None, None, None))


def busy_by_module(profiler: Any) -> dict[str, float]:
    """A node of the backward pass has the number of the forward operator that made it."""
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    seconds: dict[int, float] = defaultdict(float)
    for event in events:
        if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"):
            seconds[event["args"]["correlation"]] += event["dur"] / 1e6
    kinds = ("user_annotation", "cpu_op", "cuda_runtime", "cuda_driver")
    busy: dict[str, float] = defaultdict(float)
    made_in: dict[int, str] = {}
    around: list[tuple[float, str]] = []
    for event in sorted((it for it in events if it.get("cat") in kinds), key=lambda it: it["ts"]):
        around = [it for it in around if it[0] > event["ts"]]
        path, number = around[-1][1] if around else "", event["args"].get("Sequence number")
        if event["name"].startswith("/"):
            around.append((event["ts"] + event["dur"], "forward" + event["name"]))
        elif event["name"].startswith("autograd::engine::evaluate_function"):
            path = made_in.get(number, "").replace("forward", "backward", 1)
            around.append((event["ts"] + event["dur"], path))
        elif number is not None and path.startswith("forward"):
            made_in[number] = path
        elif event["cat"] in kinds[2:]:
            while "/" in path:
                busy[path] += seconds[event["args"]["correlation"]]
                path = path.rpartition("/")[0]
    return busy


def graphed(model: Any, batch: dict[str, Any]) -> Step:
    """Captures both passes in one CUDA graph."""
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda.synchronize()
        model(**batch).loss.backward()
    model.zero_grad()
    with torch.cuda.graph(graph):
        model(**batch).loss.backward()
    return lambda: graph.replay()


def compiled(load: str, mode: str) -> Iterator[timemark.Profile | None]:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] += f"/{load}-{mode}"
    model, batch = build(load, True)
    if mode != "graph":
        model.compile(mode="default" if mode == "warmed" else mode)
    if mode == "warmed":
        model(**batch).loss.backward()
        model.zero_grad()
        torch.compiler.reset()
    timemark.instrument(model)
    step = graphed(model, batch) if mode == "graph" else step_of(load, model, batch)
    for _ in range(4):
        timed(step)
    timemark.global_profiler().reset()
    for _ in range(STEPS[load]):
        timed(step)
    profile = timemark.global_profiler().finish()
    yield None
    yield profile


def rows_of(step: Step, tool: str) -> dict[str, float]:
    timed(step)
    if tool == "rows":
        timemark.global_profiler().reset()
        timed(step)
        return busy_of(timemark.global_profiler().finish())
    with torch_profiler() as profiler:
        timed(step)
    return busy_by_module(profiler)


def run(load: str, tool: str) -> Iterator[Any]:
    if tool in MODES:
        yield from compiled(load, tool)
        return
    model, batch = build(load, False)
    body = torch.nn.Module.__call__.__code__
    if tool == "off":
        timemark.global_profiler().set_enabled(False)
    if tool.startswith("torch.profiler"):
        label_modules(model)
    elif tool not in ("none", "run", "tracing alone"):
        timemark.instrument(model)
    step = step_of(load, model, batch)
    if tool == "tracing alone":
        timemark.global_profiler()
        step = timemark.region("step")(step)
    # One at a time, and each gives its memory back, or they would not all fit.
    with Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], load).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for _ in range(3):
            timed(step)
        torch.cuda.empty_cache()
    yield None

    if tool == "off":
        # Processes differ by more than this costs, so one takes turns with PyTorch's own call.
        bodies, ratios = [body, torch.nn.Module.__call__.__code__], []
        for index in range(2 * STEPS[load]):
            times = [0.0, 0.0]
            for side in (index % 2, 1 - index % 2):
                torch.nn.Module.__call__.__code__ = bodies[side]
                times[side] = turn(step)
            ratios.append(times[1] / times[0])
        yield ratios
    while True:
        result = rows_of(step, tool) if tool in ROW_TOOLS else turn(step)
        torch.cuda.empty_cache()
        yield result
