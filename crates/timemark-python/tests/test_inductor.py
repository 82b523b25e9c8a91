"""Inductor's kernels by module, on the CPU. It needs a C++ compiler."""

import shutil
from pathlib import Path

import pytest

import timemark

pytestmark = pytest.mark.torch


@pytest.fixture
def cache(torch, tmp_path, monkeypatch):
    from torch._inductor import config

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    # Each of these takes longer than the rest.
    slow = ("cpp.vec_isa_ok", "cpp_cache_precompile_headers")
    with config.patch({name: False for name in slow if hasattr(config, name)}):
        yield tmp_path / "cache"


def test_kernels_keep_their_modules_with_a_warm_cache(torch, cache):
    import models
    from torch._dynamo.utils import counters
    from torch._inductor.codecache import PyCodeCache

    profiler = timemark.global_profiler()

    def train(is_timed):
        torch.compiler.reset()
        PyCodeCache.cache_clear()
        counters.clear()
        profiler.reset()
        model, loss = models.net()
        model.compile(fullgraph=True)
        timing = timemark.instrument(model) if is_timed else None
        for _ in range(3):
            model.zero_grad()
            loss().backward()
        if timing:
            timing.remove()
        rows = {row.path: row.calls for row in profiler.finish().regions() if row.calls}
        code = Path(PyCodeCache.modules[-1].__file__).read_text().count("cpp_fused")
        results = [it.grad.tolist() for it in model.parameters()], code
        return rows, results, counters["inductor"]["fxgraph_cache_hit"]

    _, expected, _ = train(False)
    rows, results, hits = train(True)
    assert (results, hits) == (expected, 2)
    assert rows["backward/Net/compiled (for its modules, clear Inductor's cache)"] == 3

    for folder in ("fxgraph", "aotautograd"):
        shutil.rmtree(cache / folder)
    for expected_hits in (0, 2):
        rows, results, hits = train(True)
        assert (results, hits) == (expected, expected_hits)
        assert rows["forward"] == rows["backward"] == 3
        assert [path for path in rows if path.startswith("compile")] == ["compile"]
        for phase in ("forward", "backward"):
            assert rows[f"{phase}/Net/compiled"] == 3
            assert rows[f"{phase}/Net/compiled/head"] >= 3
            assert rows[f"{phase}/Net/compiled/layers.*/mlp/Linear"] >= 6
    assert train(False) == ({}, expected, 2)


def test_a_kernel_belongs_to_the_modules_whose_work_it_does(torch, cache, monkeypatch):
    from timemark._torch import compiled, private

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.act, self.conv = torch.nn.PReLU(), torch.nn.Conv1d(2, 2, 1)
            self.head = torch.nn.Linear(4, 4)

        def forward(self, x):
            return self.head(self.act(self.conv(x))).exp().sum()

    def note(kernel):
        origins = {str(node.target) for it in kernel.get_nodes() for node in it.node.get_origins()}
        owners = {tuple(name for _, name in compiled._names(it)) for it in stacks_of(kernel)}
        kernels.append((origins, kernel.is_extern(), owners))
        return []

    kernels, stacks_of, model = [], private.module_stacks, Model()
    monkeypatch.setattr(private, "module_stacks", note)
    # The kernels are written, but neither built nor run.
    monkeypatch.setattr(
        "torch._inductor.async_compile.AsyncCompile.cpp_pybinding", lambda *_: lambda *_: None
    )
    with timemark.instrument(model):
        torch.compile(model)(torch.ones(2, 2, 4)).backward()

    def owners(operator, is_extern):
        found = (it for it in kernels if f"aten.{operator}.default" in it[0] and it[1] == is_extern)
        return set().union(*(it[2] for it in found))

    # The first reads a view of the head's, and the second's input is the activation's.
    assert owners("sum", False) == {()}
    assert owners("convolution_backward", True) == {("conv",)}


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (["L['self']", "L['self'].layers.3", "L['self'].layers.3.mlp"], ["layers.*", "mlp"]),
        (["L['args'][0].model", "L['args'][0].model._modules['norm']"], ["model", "norm"]),
        (["G['net']", "G['net'].0", "L['self'].blocks.2"], ["int", "int", "blocks.*"]),
    ],
)
def test_a_module_goes_by_its_attribute_or_else_its_class(torch, sources, expected):
    from timemark._torch.compiled import _names

    assert [name for _, name in _names([(source, int) for source in sources])] == expected
