import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import ginrl
from ginrl.envs.gym import Gym
from ginrl.experiment.progress import Progress
from tests.support import CARTPOLE, SHRUNKEN, refusal, rows

UNSCALED = ["MLP.min_vals = None", "MLP.max_vals = None"]
SPACES = {
    "Dict": spaces.Dict({"position": spaces.Box(-1, 1, (2,)), "room": spaces.Discrete(3)}),
    "Discrete": spaces.Discrete(5, start=2),
    "Colour": spaces.Box(0, 255, (12, 10, 3), np.uint8),
    "Text": spaces.Sequence(spaces.Discrete(2)),
}


class Noise(gymnasium.Env):
    def __init__(self, space):
        self.observation_space, self.action_space = SPACES[space], spaces.Discrete(3, start=-1)

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        return self.observation_space.sample(), 1.0, False, False, {}


for kind in SPACES:
    gymnasium.register(f"Noise{kind}-v0", Noise, max_episode_steps=25, kwargs={"space": kind})
gymnasium.register(
    "NoiseWrapped-v0",
    Noise,
    max_episode_steps=25,
    kwargs={"space": "Dict"},
    additional_wrappers=(gymnasium.wrappers.ClipReward.wrapper_spec(min_reward=0, max_reward=1),),
)


@pytest.mark.parametrize(
    ("kind", "network"), [("Dict", "MLP"), ("Discrete", "MLP"), ("Colour", "ImpalaNetwork")]
)
def test_any_usual_observation_trains(kind, network, tmp_path):
    bindings = [f"Gym.name = 'Noise{kind}-v0'", f"DQN.network = @{network}()", "Gym.stack_size = 2"]
    bindings += ["Runner.num_iterations = 1", "Runner.training_steps = 225", *UNSCALED]
    ginrl.train(
        tmp_path, CARTPOLE, [*bindings, "ImpalaNetwork.channels = (4,)"], progress=Progress()
    )
    (row,) = rows(tmp_path / "iterations.csv")
    assert row["loss"] and float(row["train_return"]) == 25


def test_the_runners_limit_can_lengthen_an_episode(tmp_path):
    bindings = ["Gym.name = 'NoiseDict-v0'", "Runner.max_steps_per_episode = 40", *UNSCALED]
    ginrl.train(tmp_path, CARTPOLE, [*bindings, "Runner.num_iterations = 1"], progress=Progress())
    assert {row["length"] for row in rows(tmp_path / "episodes.csv")} == {"40"}


@pytest.mark.parametrize(
    ("name", "steps", "is_idle"),
    [("Wrapped", 26, True), ("Wrapped", 25, False), ("Dict", 26, False)],
)
def test_a_limit_that_cannot_be_lengthened_says_so(name, steps, is_idle):
    bindings = [f"Gym.name = 'Noise{name}-v0'", f"Runner.max_steps_per_episode = {steps}"]
    notes = "".join(ginrl.check(CARTPOLE, [*bindings, *UNSCALED]).notes)
    assert ("no effect: the environment itself ends each episode within 25" in notes) == is_idle


@pytest.mark.parametrize("spelling", ["cartpole", "CartPole", " cartpole-V1 "])
def test_a_name_may_lack_its_case_or_version(spelling):
    assert ginrl.check(CARTPOLE, f"Gym.name = {spelling!r}").environment == "CartPole-v1"


@pytest.mark.parametrize(
    ("binding", "advice"),
    [
        ("Gym.name = 'CartPol-v1'", "did you mean 'CartPole-v1'?"),
        ("Gym.name = 'NoiseText-v0'", "no fixed size"),
        ("Gym.name = 'Acrobot-v1'", "the observation has 6 numbers; min_vals has 4"),
        (
            "Gym.name = 'Pendulum-v1'",
            "DQN chooses discrete actions, and Pendulum-v1 takes continuous",
        ),
        ("Gym.options = {'gravity': 1}", "unexpected keyword argument 'gravity'"),
        ("DQN.network = @NatureNetwork()", "set DQN.network = @MLP()"),
    ],
)
def test_what_does_not_fit_is_refused(binding, advice):
    assert advice in refusal(binding, files=[CARTPOLE])


@pytest.mark.parametrize(
    ("package", "name", "command"),
    [
        ("mujoco", "Hopper-v5", 'pip install ".[mujoco]"'),
        ("Box2D", "BipedalWalker-v3", 'setuptools && pip install --no-build-isolation ".[box2d]"'),
    ],
)
def test_a_missing_extra_gives_the_install_command(package, name, command, monkeypatch):
    for module in [x for x in sys.modules if x.startswith(f"gymnasium.envs.{package.lower()}")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, package, None)
    assert command in refusal(f"Gym.name = {name!r}", files=[SHRUNKEN / "sac.gin"])


def test_a_walkers_episode_does_not_depend_on_those_before():
    pytest.importorskip("Box2D", reason="needs the box2d extra")

    def walk(simulator, seed):
        simulator.reset(seed)
        actions = np.random.default_rng(seed).uniform(-1, 1, (60, 4)).astype(np.float32)
        return [simulator.step(action)[0] for action in actions]

    environment = Gym(name="BipedalWalker-v3")
    used = environment.make(0)
    for seed in range(8):
        np.testing.assert_array_equal(walk(used, seed), walk(environment.make(0), seed))
