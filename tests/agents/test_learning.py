"""Quick checks that each kind of agent learns. benchmarks/learning.py has the full table."""

import pytest

import ginrl
from ginrl.experiment.progress import Progress
from tests.support import rows


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "iterations", "mark"),
    [
        ("dqn_cartpole", 8, 195),
        ("rainbow_cartpole", 6, 195),
        ("ppo_cartpole", 8, 195),
        ("sac_pendulum", 7, -300),  # Random play scores about -1,200.
    ],
)
def test_it_learns(config, iterations, mark, tmp_path):
    bindings = ["Runner.seed = 0", "Runner.threads = 1", f"Runner.num_iterations = {iterations}"]
    ginrl.train(tmp_path, f"classic/{config}.gin", bindings, progress=Progress())
    assert max(float(row["eval_return"]) for row in rows(tmp_path / "iterations.csv")) >= mark
