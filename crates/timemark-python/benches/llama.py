"""One process of a contest: a Llama with random weights, under one tool or none."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch
from contest import STEPS, Outcome
from reference import busy_by_label, torch_profiler
from torch.profiler import record_function
from transformers import LlamaConfig, LlamaForCausalLM

import timemark

Region = Callable[[str], AbstractContextManager[object]]
Step = Callable[[Region], None]
# The model, its layers, and each layer's attention, MLP and norms.
DEPTH = 3


def build() -> Any:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.bfloat16)
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 8}
    with torch.device("cuda"):
        return LlamaForCausalLM(LlamaConfig(num_attention_heads=16, num_key_value_heads=4, **sizes))


def decode(model: Any) -> Step:
    model.eval().requires_grad_(False)
    prompt = torch.randint(model.config.vocab_size, (1, 128), device="cuda")
    cache, token = model(prompt).past_key_values, prompt[:, -1:]

    def step(region: Region) -> None:
        with region("decode"):
            model(token, past_key_values=cache).logits.argmax(-1)
        # Every step is then the same, and attention plans for no new length.
        cache.crop(-1)

    return step


def train(model: Any) -> Step:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    batch = torch.randint(model.config.vocab_size, (4, 512), device="cuda")

    def step(region: Region) -> None:
        with region("forward"):
            loss = model(batch, labels=batch, use_cache=False).loss
        with region("backward"):
            loss.backward()
        with region("optimizer"):
            optimizer.step()
            optimizer.zero_grad()

    return step


class NoTool:
    def __init__(self, model: Any) -> None:
        self.region: Region = nullcontext

    def end_step(self) -> None:
        pass

    def table(self) -> str:
        return ""

    def busy(self) -> dict[str, float]:
        """The seconds of each row, by its path."""
        return {}


class Timemark(NoTool):
    def __init__(self, model: Any, kernels: bool = False) -> None:
        self.profiler = timemark.Profiler()
        self.profiler.time_kernels(kernels)
        track = self.profiler.track("compute")
        timemark.instrument(model, track, DEPTH)
        self.region = track.region

    def end_step(self) -> None:
        self.profiler.step()

    def table(self) -> str:
        self.profile = self.profiler.finish()
        return str(self.profile)

    def busy(self) -> dict[str, float]:
        return {row.path: row.busy for row in self.profile.regions() if row.busy is not None}


class TorchProfiler(NoTool):
    """With a `record_function` for each of timemark's rows, named by the same path."""

    def __init__(self, model: Any) -> None:
        self.calls: list[Any] = []
        body = model.model
        names = {model: type(model).__name__} | dict.fromkeys(body.layers, "layers.*")
        for parent in (model, body, *body.layers):
            names |= {child: name for name, child in parent.named_children()}
        for module, name in names.items():
            module.register_forward_pre_hook(lambda *_, name=name: self.open(name))
            module.register_forward_hook(lambda *_: self.close())
        self.region = self.outermost
        self.profiler = torch_profiler()
        self.profiler.start()

    def outermost(self, name: str) -> Any:
        self.calls = [record_function(name)]
        return self.calls[0]

    def open(self, name: str) -> None:
        self.calls.append(record_function(f"{self.calls[-1].name}/{name}").__enter__())

    def close(self) -> None:
        self.calls.pop().__exit__(None, None, None)

    def table(self) -> str:
        self.profiler.stop()
        return str(self.profiler.key_averages().table())

    def busy(self) -> dict[str, float]:
        rows = busy_by_label(self.profiler).items()
        # The optimizer has labels of its own.
        return {path: sum(s for s, _ in calls) for path, calls in rows if "#" not in path}


TOOLS: dict[str, Callable[[Any], NoTool]] = {
    "none": NoTool,
    "timemark": Timemark,
    "timemark, kernel times": lambda model: Timemark(model, kernels=True),
    "torch.profiler": TorchProfiler,
}


def resident_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) << 10


def run(load: str, tool_name: str) -> Iterator[float | Outcome | None]:
    model = build()
    step = {"decode": decode, "train": train}[load](model)
    for _ in range(3):
        step(nullcontext)
    torch.cuda.synchronize()
    yield None

    before = resident_bytes()
    tool = TOOLS[tool_name](model)
    for _ in range(STEPS[load]):
        began = time.perf_counter()
        step(tool.region)
        tool.end_step()
        torch.cuda.synchronize()
        yield time.perf_counter() - began
    began = time.perf_counter()
    table = tool.table()
    to_table, memory = time.perf_counter() - began, resident_bytes() - before
    yield Outcome(table, to_table, memory, tool.busy())
