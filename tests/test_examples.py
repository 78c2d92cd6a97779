import runpy
import subprocess
import sys

import pytest

import ginrl
from ginrl.testing import check_agent, check_environment
from tests.support import REPOSITORY, Transcript

EXAMPLES = REPOSITORY / "examples"
FIXED = ["Runner.seed = 1", "Runner.threads = 1"]
SMALL = [
    *FIXED,
    "Runner.num_iterations = 2",
    "Runner.training_steps = 150",
    "Runner.evaluation_episodes = 2",
    "DQN.min_replay_history = 100",
    "DQN.batch_size = 8",
    "MLP.hidden = (8,)",
]


@pytest.fixture(autouse=True)
def in_examples(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.gin")))
def test_each_repeats_and_resumes_exactly(name):
    check_agent(name, SMALL)


def test_the_tabular_agent_learns_and_logs_its_own_metric(tmp_path):
    run = ginrl.train(tmp_path, "tabular_agent.gin", FIXED, progress=Transcript())
    assert ginrl.evaluate(run, 1).lengths == [6]  # The shortest way across the lake.
    assert run.frame.eval_return.iloc[-1] == 1
    assert run.frame.start_value.iloc[-1] == pytest.approx(0.95**5, abs=0.02)
    assert "start_value" in ginrl.load(run).plot("start_value").axes[0].get_ylabel()


@pytest.mark.slow
def test_the_corridor_is_sound_and_can_be_filmed(tmp_path):
    run = ginrl.train(tmp_path / "run", "corridor.gin", SMALL, progress=Transcript())
    check_environment(sys.modules["corridor"].Corridor())
    assert ginrl.evaluate(run, 1, video=tmp_path / "walk.gif").video.read_bytes()[:3] == b"GIF"


@pytest.mark.parametrize(
    ("name", "binding", "message"),
    [
        ("log_cosh_loss.gin", "log_cosh.scale = 0", "above 0"),
        ("corridor.gin", "Corridor.lenght = 3", "did you mean Corridor.length"),
        ("tabular_agent.gin", "Gym.name = 'Pendulum-v1'\nGym.options = None", "discrete"),
    ],
)
def test_their_bindings_are_checked(name, binding, message):
    with pytest.raises(ginrl.Refused, match=message):
        ginrl.check(name, binding)


def test_the_replay_works_alone(capsys):
    runpy.run_path("replay_alone.py")
    assert capsys.readouterr().out == "1,000 of 5,000 steps are kept. A batch: (32, 2, 4)\n"


@pytest.mark.parametrize(("name", "most"), [("random_actions.py", 10), ("log_cosh_loss.py", 20)])
def test_a_small_idea_takes_few_lines(name, most):
    assert len((EXAMPLES / name).read_text().splitlines()) <= most


@pytest.mark.slow
def test_a_users_part_hides_one_of_ours_except_from_shipped_files(tmp_path):
    """In a process of its own, since gin never forgets a name."""
    (tmp_path / "mine.py").write_text(
        "import ginrl, ginrl.agents\n"
        "@ginrl.configurable\n"
        "class MLP(ginrl.agents.Network):\n"
        "    def encode(self, x):\n"
        "        return x\n"
    )
    code = """
import ginrl, mine
for bindings, module in (([], "ginrl.agents.networks"), (["DQN.network = @MLP()"], "mine")):
    short = ["Runner.num_iterations=1", "Runner.training_steps=5", "Runner.evaluation_steps=0"]
    run = ginrl.train(module + ".run", "classic/dqn_cartpole.gin", short + bindings)
    assert type(ginrl.load_agent(run).network).__module__ == module
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
