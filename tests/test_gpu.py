"""How XLA is set up for a GPU. None of this needs one."""

import json
import os
import subprocess
import sys

import pytest

import ginrl
from ginrl import gpu
from ginrl.experiment import compute
from tests.support import CARTPOLE, Transcript


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import jax, ginrl; jax.devices()", "None"),
        ("import jax; jax.devices(); import ginrl", "JAX was in use before ginrl was imported"),
    ],
)
def test_importing_ginrl_instructs_xla_unless_it_is_too_late(code, cause):
    code += "; import os; print(os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'])"
    code += "; ginrl.gpu.instruct_xla(); print(ginrl.gpu.why_results_vary())"
    variables = {name: value for name, value in os.environ.items() if "XLA" not in name}
    variables["JAX_PLATFORMS"] = "cpu"
    output = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True)
    assert output.splitlines() == ["false", cause]


@pytest.mark.parametrize(("ending", "exact"), [("", True), ("=True", True), ("=false", False)])
def test_the_users_flag_stays_and_the_run_records_what_it_means(
    ending, exact, tmp_path, monkeypatch
):
    flags = f"--xla_gpu_deterministic_ops{ending}"
    monkeypatch.setenv("XLA_FLAGS", flags)
    ginrl.check(CARTPOLE)  # JAX is set up before the pretence.
    monkeypatch.setattr(compute, "is_on_gpu", lambda: True)
    gpu.instruct_xla()
    ginrl.train(tmp_path, CARTPOLE, ["Runner.num_iterations = 1"], progress=(said := Transcript()))
    assert os.environ["XLA_FLAGS"] == flags
    assert json.loads((tmp_path / "run.json").read_text())["exact"] is exact
    assert ("XLA_FLAGS turns them off" in said.text) is not exact


def test_the_forecast_covers_the_ram_that_dqn_took_on_a_gpu(monkeypatch):
    assert ginrl.check("atari/dqn.gin").ram_bytes < 1e9 or compute.is_on_gpu()
    monkeypatch.setattr(compute, "is_on_gpu", lambda: True)
    assert 1.35e9 < ginrl.check("atari/dqn.gin").ram_bytes < 1.5e9
