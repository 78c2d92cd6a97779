import collections
import itertools
import os
import signal

import gin
import numpy as np
import pytest

import ginrl
from ginrl.envs import Gym
from ginrl.experiment.progress import Progress
from ginrl.testing import check_agent, check_environment
from tests.support import CARTPOLE, Transcript

TINY = [
    "Runner.environment = @Gym()",
    "Gym.name = 'CartPole-v1'",
    "Runner.agent = @Coin()",
    "Runner.seed = 1",
    "Runner.threads = 1",
    "Runner.num_iterations = 2",
    "Runner.training_steps = 100",
    "Runner.evaluation_episodes = 2",
]


def define_coin(flip):
    """Defines the class anew, as a rerun cell does. `flip(agent, state)` gives its action."""

    @ginrl.configurable
    class Coin(ginrl.Agent):
        bias: float = 0.5

        def start(self, rng, replay_dir):
            return {"rng": rng, "counts": collections.Counter()}

        def act(self, state, observation):
            return [flip(self, state)]

        def observe(self, state, step):
            return {"action": step.action[0]}

        def weights(self, state):
            state["counts"]["weights"] += 1
            return {}

        def policy(self, weights, observation, rng):
            return rng.integers(2, size=len(observation))


def fair(agent, state):
    return int(state["rng"].random() < agent.bias)


def test_every_public_name_is_there():
    assert all(getattr(ginrl, name).__name__ == name for name in ginrl.__all__)


def test_calls_leak_no_bindings_and_ignore_gins_own(tmp_path):
    define_coin(fair)
    gin.bind_parameter("Coin.bias", 0.25)
    try:
        biased = ginrl.train(tmp_path, (), [*TINY, "Coin.bias = 1.0"], progress=Progress())
        assert biased.frame.action.tolist() == [1, 1]
        assert ginrl.check((), TINY).config["Coin.bias"] == 0.5
        assert gin.query_parameter("Coin.bias") == 0.25
    finally:
        gin.clear_config()


def test_a_class_that_is_defined_again_takes_effect(tmp_path):
    for action in (0, 1):
        define_coin(lambda *_, action=action: action)
        run = ginrl.train(tmp_path / str(action), (), TINY, progress=Progress())
        assert run.frame.action.tolist() == [action, action]


def test_an_interrupted_call_continues_to_the_same_result(tmp_path):
    steps = itertools.count()

    def interrupting(agent, state):
        if next(steps) == 130:
            signal.raise_signal(signal.SIGINT)
        return fair(agent, state)

    define_coin(interrupting)
    with pytest.raises(KeyboardInterrupt):
        ginrl.train(tmp_path / "a", (), TINY, progress=Progress())
    assert ginrl.load(tmp_path / "a").runs[0].state == "stopped"
    continued, whole = (ginrl.train(tmp_path / x, (), TINY, progress=Progress()) for x in "ab")
    assert next(steps) == 400 and continued.episodes.equals(whole.episodes)


def test_a_run_is_a_path_and_a_plot(tmp_path):
    define_coin(fair)
    run = ginrl.train(tmp_path, (), TINY, progress=Progress())
    assert os.fspath(run) == str(run) == str(tmp_path)
    assert run._repr_png_()[1:4] == b"PNG"


def test_training_ends_with_the_verdict_where_a_curve_is_published(tmp_path):
    define_coin(fair)
    bindings = [*TINY, "Runner.environment = @Atari()", "Runner.evaluation_steps = 0"]
    ginrl.train(tmp_path, (), bindings, progress=(transcript := Transcript()))
    assert "Coin on Pong: not comparable" in transcript.text


@pytest.mark.slow
def test_our_dqn_passes_the_exported_checks():
    check_agent(CARTPOLE, "Runner.num_iterations = 2")


def hidden_count(agent, state):
    vars(agent)["count"] = vars(agent).get("count", 0) + 1
    return int(agent.count % 3 == 0)


@pytest.mark.parametrize(
    ("flip", "message"),
    [
        (lambda *_: np.random.default_rng().integers(2), "Two runs with one seed differ"),
        (hidden_count, "A resumed run differs"),
        (lambda _, state: int(state["counts"]["weights"] > 1), "Evaluation changes training"),
    ],
)
def test_the_checks_catch_a_faulty_agent(flip, message):
    define_coin(flip)
    with pytest.raises(AssertionError, match=message):
        check_agent((), TINY)


def test_the_checks_catch_an_environment_that_ignores_its_seed(monkeypatch):
    environment = Gym(name="CartPole-v1")
    check_environment(environment)
    monkeypatch.setattr(type(environment.make(0)), "reset", lambda self, _: self._env.reset()[0])
    with pytest.raises(AssertionError, match="a restored copy differs"):
        check_environment(environment)
