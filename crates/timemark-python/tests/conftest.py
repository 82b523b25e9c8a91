import os
import subprocess
import sys
import textwrap

import pytest
from stand_in import Cuda

import timemark


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def profiler():
    return timemark.Profiler()


@pytest.fixture
def host():
    return timemark.Queue.host()


@pytest.fixture
def track(profiler, host):
    return profiler.track("cpu", host)


@pytest.fixture
def calls(profiler):
    """Finishes the profiler, and gives each row's calls, which must all be timed."""

    def finish():
        profile = profiler.finish()
        assert profile.errors == {}
        rows = [row for row in profile.regions() if row.calls]
        assert [row.timed for row in rows] == [row.calls for row in rows]
        return {row.path: row.calls for row in rows}

    return finish


@pytest.fixture
def cuda():
    driver = Cuda()
    before = driver.count("violations")
    yield driver
    assert driver.count("violations") == before


@pytest.fixture
def python():
    """Runs a program in a process of its own, which must end as `status` says."""

    def run(program, status=0, **variables):
        with open("program.py", "w") as file:
            file.write("import timemark\n" + textwrap.dedent(program))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
        command = [sys.executable, "program.py"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def torch():
    import torch

    yield torch
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()
