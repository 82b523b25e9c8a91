"""`timemark run`, of a program that knows nothing of us."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import timemark

pytestmark = pytest.mark.torch

TRAIN = """
import sys
assert "torch" not in sys.modules and "timemark" not in sys.modules
import torch, models
model, loss = models.Net(), torch.nn.MSELoss()
models.delay_backward(model.head)
optimizer = torch.optim.SGD(model.parameters())
{more}
for batch in torch.utils.data.DataLoader(models.SlowData(torch.ones(8), {steps}), num_workers=1):
    loss(model(batch), torch.ones(1, 1)).backward()
    optimizer.step()
    optimizer.zero_grad()
"""


def run_file(name, *options):
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "XDG_CACHE_HOME": os.getcwd()}
    command = [sys.executable, "-m", "timemark", "run", "--save", "out", *options]
    command += [sys.executable, name]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    (file,) = Path("out").iterdir()
    return timemark.load(file), done.stderr


def run(steps, more, *options):
    Path("train.py").write_text(TRAIN.format(steps=steps, more=more))
    profile, table = run_file("train.py", *options)
    assert "backward" in table
    assert (profile.steps, int(profile.labels.get("warm-up-steps", 0))) == (3, steps - 3)
    return {row.path: row for row in profile.regions() if row.calls}


def test_it_finds_the_phases_the_modules_their_operators_and_the_steps():
    from models import DELAY

    rows = run(6, "", "--operators")
    assert {path for path in rows if "/" not in path} == {
        "data",
        "forward",
        "backward",
        "optimizer",
    }
    assert rows["forward/Net/layers.*/mlp"].calls == rows["backward/Net/layers.*/mlp"].calls == 6
    assert rows["data"].calls == rows["backward/MSELoss"].calls == 3
    assert rows["backward/Net/head"].total >= 3 * DELAY
    assert rows["forward/Net/head/aten::linear 1x8, 1x8, 1"].calls == 3
    assert rows["backward/Net/layers.*/mlp/ReLU/aten::threshold_backward 1x8, 1x8"].calls == 6
    assert not [path for path in rows if path.count("aten::") > 1 or "Backward" in path]


def test_a_program_that_instruments_its_model_has_each_row_once():
    rows = run(3, "import timemark; timemark.instrument(model, depth=0)")
    assert {path: row.calls for path, row in rows.items() if path.startswith("forward")} == {
        "forward": 3,
        "forward/Net": 3,
    }


def test_on_a_budget_it_counts_each_step_and_phase():
    Path("decode.py").write_text(
        "import time, torch\n"
        "model = torch.nn.Sequential(torch.nn.Linear(1, 1))\n"
        "model[0].register_forward_hook(lambda *_: time.sleep(0.002))\n"
        "for _ in range(203):\n"
        "    model(torch.ones(1))\n"
    )
    profile, _ = run_file("decode.py", "--budget", "0.001%")
    forward, linear = profile.region("forward"), profile.region("forward/Sequential/*")
    assert profile.steps == forward.calls == linear.calls == 200 > 2 * forward.timed, profile
    assert profile.cost > 0
