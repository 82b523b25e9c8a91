"""Runs each block of Python in the docs, as a program of its own."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [
    "README.md",
    "docs/benchmarks.md",
    "docs/comparing.md",
    "docs/pytorch.md",
    "docs/regions.md",
]
NEEDS = {"cuda": pytest.mark.gpu, "pyopencl": pytest.mark.opencl}


def blocks():
    for page in PAGES:
        found = re.findall(
            r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL
        )
        for number, code in enumerate(found, 1):
            marks = [mark for word, mark in NEEDS.items() if word in code]
            if "import torch" in code and not marks:
                marks = [pytest.mark.torch]
            yield pytest.param(code, marks=marks, id=f"{page}-{number}")


@pytest.mark.parametrize("code", list(blocks()))
def test_a_block_runs_and_shows_something(code, capsys):
    Path("block.py").write_text(code)
    runpy.run_path("block.py", run_name="__main__")
    assert capsys.readouterr().out
