"""Inductor's kernels by module, on the CPU. It needs a C++ compiler."""

import shutil
from pathlib import Path

import pytest

import timemark

pytestmark = pytest.mark.torch


def test_kernels_keep_their_modules_with_a_warm_cache(torch, tmp_path, monkeypatch):
    import models
    from torch._dynamo.utils import counters
    from torch._inductor.codecache import PyCodeCache

    cache = tmp_path / "cache"
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(cache))
    # Each of these takes longer than the rest.
    monkeypatch.setattr("torch._inductor.config.cpp.vec_isa_ok", False)
    monkeypatch.setattr("torch._inductor.config.cpp_cache_precompile_headers", False)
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
