"""Dopamine's rules, on configs written here."""

import subprocess
import sys

import pytest

import ginrl
from ginrl.agents import DQN
from tests.config.dopamine.helpers import assert_has, notes, refusal, resolved, values
from tests.support import REPOSITORY

GAME = "create_atari_environment.game_name = 'Qbert'"
BUFFER = ("ReplayBuffer.max_capacity = 500", "ReplayBuffer.batch_size = 8")
CARTPOLE = (
    "create_gym_environment.environment_name = 'CartPole'",
    "JaxDQNAgent.network = @networks.ClassicControlDQNNetwork",
    "JaxDQNAgent.stack_size = 1",
)
CAPACITIES = [
    "WrappedReplayBuffer.replay_capacity",
    "WrappedPrioritizedReplayBuffer.replay_capacity",
    "circular_replay_buffer.OutOfGraphReplayBuffer.replay_capacity",
    "OutOfGraphPrioritizedReplayBuffer.replay_capacity",
    "ReplayBuffer.max_capacity",
    "PrioritizedSamplingDistribution.max_capacity",
    "Replay.capacity",
]


def agent(name, *bindings):
    """Returns the arguments for a config of Dopamine's that binds little else."""
    return None, f"create_agent.agent_name = {name!r}", GAME, *BUFFER, *bindings


@pytest.mark.parametrize("first", CAPACITIES)
def test_the_later_capacity_wins_in_any_spelling(first):
    for second in CAPACITIES:
        pair = (f"{first} = 100", f"{second} = 200")
        for config in (("atari/dqn.gin",), ("classic/sac_pendulum.gin",), agent("jax_rainbow")):
            assert values(*config, *pair)["Replay.capacity"] == 200


def test_a_sum_trees_size_yields_to_the_buffer_in_the_same_file(tmp_path):
    (file := tmp_path / "a.gin").write_text(
        "include 'atari/rainbow.gin'\nReplayBuffer.max_capacity = 100\n"
        "PrioritizedSamplingDistribution.max_capacity = 1000"
    )
    assert values(file)["Replay.capacity"] == 100
    assert "a.gin:3: PrioritizedSamplingDistribution.max_capacity = 1000 has no" in notes(file)


@pytest.mark.parametrize(
    ("file", "bindings", "changes"),
    [
        ("atari/iqn.gin", ["JaxDQNAgent.gamma = 0.5"], {"DQN.gamma": 0.5}),
        ("atari/c51.gin", ["DQNAgent.min_replay_history = 7"], {"DQN.min_replay_history": 7}),
        ("atari/dqn.gin", ["RainbowAgent.gamma = 0.5", "DQN.gamma = 0.25"], {"DQN.gamma": 0.25}),
        ("atari/dqn.gin", ["DQN.gamma = 0.25", "RainbowAgent.gamma = 0.5"], {"DQN.gamma": 0.5}),
        ("atari/dqn.gin", ["Runner.game_name = 'Qbert'"], {"Atari.game": "Qbert"}),
        ("atari/ppo.gin", [f"atari_lib.{GAME}"], {"Atari.game": "Qbert"}),
        ("atari/dqn_nature.gin", ["create_optimizer.eps = 1"], {"RMSProp.eps": 1}),
        ("atari/c51.gin", ["tf.train.AdamOptimizer.epsilon = 1"], {"Adam.eps": 1}),
        ("atari/c51.gin", ["JaxDQNAgent.optimizer = 'adam'"], {}),
        ("atari/c51.gin", ["create_agent.agent_name = 'rainbow'"], {}),
        ("atari/c51.gin", ["JaxRainbowAgent.vmin = 0"], {"Categorical.vmin": 0}),
        ("atari/qr_dqn.gin", ["RainbowAgent.num_atoms = 9"], {"Quantiles.num_atoms": 9}),
        ("atari/dqn.gin", ["ReplayBuffer.batch_size = 4"], {"DQN.batch_size": 4}),
        (
            "atari/dqn.gin",
            ["create_runner.schedule = 'continuous_train'"],
            {"Runner.evaluation_steps": 0},
        ),
        (
            "classic/dqn_cartpole.gin",
            ["ClassicControlDQNNetwork.num_layers = 3", "create_gym_environment.version = 'v0'"],
            {"MLP.hidden": (128, 128, 128), "Gym.name": "CartPole-v0"},
        ),
        (
            "classic/sac_pendulum.gin",
            ["SACAgent.gamma = 0.5", "JaxDQNAgent.gamma = 0.1", "ReplayBuffer.batch_size = 4"],
            {"SAC.gamma": 0.5, "SAC.batch_size": 4},
        ),
    ],
)
def test_an_override_changes_nothing_else(file, bindings, changes):
    assert values(file, *bindings) == values(file) | changes


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("dqn", "DQNAgent"),
        ("rainbow", "RainbowAgent"),
        ("implicit_quantile", "RainbowAgent"),
        ("jax_dqn", "JaxDQNAgent"),
        ("jax_rainbow", "JaxRainbowAgent"),
        ("jax_quantile", "JaxQuantileAgent"),
        ("jax_implicit_quantile", "JaxImplicitQuantileAgent"),
        ("full_rainbow", "JaxDQNAgent"),
        ("DER", "JaxDQNAgent"),
    ],
)
def test_an_agent_takes_gamma_from_one_class_alone(name, owner):
    others = {"DQNAgent", "RainbowAgent", "JaxDQNAgent", "JaxRainbowAgent"} - {owner}
    config = agent(name, f"{owner}.gamma = 0.5", *(f"{other}.gamma = 0.1" for other in others))
    assert values(*config)["DQN.gamma"] == 0.5
    assert notes(*config).count(f"takes {owner}.gamma") == len(others)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            agent("jax_quantile"),
            {"DQN.min_replay_history": 50_000, "EpsilonGreedy.epsilon_train": 0.1},
        ),
        (
            agent("implicit_quantile"),
            {"ImplicitQuantiles.num_tau_samples": 32, "DQN.sampler": "@Uniform()"},
        ),
        (
            agent("rainbow", "tf.train.AdamOptimizer.learning_rate = 1"),
            {"Adam.learning_rate": 2.5e-4, "Adam.eps": 3.125e-4},
        ),
        (
            agent("rainbow", "RainbowAgent.optimizer = @tf.train.AdamOptimizer()"),
            {"Adam.learning_rate": 0.001, "Adam.eps": 1e-8, "Adam.eps_before_correction": True},
        ),
        (
            agent(
                "dqn",
                "DQNAgent.optimizer = @a/tf.train.RMSPropOptimizer()",
                "a/tf.train.RMSPropOptimizer.learning_rate = 0.5",
            ),
            {"RMSProp.learning_rate": 0.5, "RMSProp.decay": 0.9, "RMSProp.centered": False},
        ),
        (
            agent("jax_dqn", "JaxDQNAgent.optimizer = 'rmsprop'"),
            {"RMSProp.decay": 0.999, "RMSProp.initial_scale": 0, "RMSProp.centered": False},
        ),
        (agent("jax_dqn", "JaxDQNAgent.loss_type = 'huber'"), {"DQN.loss": "@Huber()"}),
        (agent("jax_dqn", "JaxDQNAgent.seed = 3"), {"Runner.seed": 3}),
        (agent("jax_rainbow", "JaxRainbowAgent.vmin = 0"), {"Categorical.vmin": None}),
        (
            agent(
                "full_rainbow",
                "JaxFullRainbowAgent.mse_loss = True",
                "JaxFullRainbowAgent.distributional = False",
            ),
            {"DQN.head": "@Scalar()", "DQN.loss": "@MSE()"},
        ),
        (
            agent(
                "jax_dqn",
                "ImpalaDQNNetwork.nn_scale = 2",
                "JaxDQNAgent.network = @networks.ImpalaDQNNetwork",
            ),
            {"ImpalaNetwork.channels": (32, 64, 64)},
        ),
        (
            agent(
                "jax_dqn",
                "ClassicControlDQNNetwork.hidden_units = %width",
                "width = 16",
                "Runner.create_environment_fn = @gym_lib.create_gym_environment",
                *CARTPOLE,
            ),
            {"MLP.hidden": (16, 16), "Gym.clip_rewards": True},
        ),
        (
            agent(
                "jax_dqn",
                "create_runner.schedule = 'continuous_train'",
                "Runner.create_environment_fn = @gym_lib.create_gym_environment",
            ),
            {"Runner.environment": "@Atari()"},
        ),
        (
            agent("jax_dqn", "create_optimizer.learning_rate = 0.5", "DQN.optimizer = @SGD()"),
            {"SGD.learning_rate": 0.5},
        ),
    ],
)
def test_dopamines_defaults_and_rules(config, expected):
    assert_has(values(*config), expected)


def test_the_other_runners_environment_is_used_where_dopamine_would_have_none():
    function = "TrainRunner.create_environment_fn = @gym_lib.create_gym_environment"
    config = (None, function, *CARTPOLE, *BUFFER)
    assert values(*config)["Gym.name"] == "CartPole-v0"
    assert "Dopamine reads only Runner.create_environment_fn" in notes(*config)


def test_a_flag_does_not_change_which_agent_a_file_means(tmp_path):
    (file := tmp_path / "a.gin").write_text("DQNAgent.gamma = 0.5\nRunner.game_name = 'Pong'")
    assert values(file, "RainbowAgent.num_atoms = 3")["DQN.head"] == "@Scalar()"


@pytest.mark.parametrize("name", ["JaxFullRainbowAgent.noisy", "DQN.noisy"])
def test_an_agent_without_noise_explores_however_false_is_spelled(name):
    actual = values(*agent("full_rainbow", f"{name} = false"))
    assert_has(actual, {"DQN.noisy": False, "EpsilonGreedy.epsilon_train": 0.01})


@ginrl.configurable
class _ChangedDQN(DQN):
    pass


def test_a_subclass_of_the_agent_keeps_dopamines_defaults():
    plain = values(*agent("jax_quantile"))
    changed = values(*agent("jax_quantile", "Runner.agent = @_ChangedDQN()"))
    renamed = {name.replace("_ChangedDQN.", "DQN."): value for name, value in changed.items()}
    assert renamed == plain | {"Runner.agent": "@_ChangedDQN()"}


@pytest.mark.parametrize("first", ["ReplayBuffer", "DQN"])
@pytest.mark.parametrize("last", ["ReplayBuffer", "DQN", "_ChangedDQN"])
def test_the_last_batch_size_reaches_a_subclass_of_the_agent(first, last):
    sizes = f"{first}.batch_size = 4", f"{last}.batch_size = 6"
    actual = values(*agent("jax_dqn", "Runner.agent = @_ChangedDQN()", *sizes))
    assert actual["_ChangedDQN.batch_size"] == 6


def test_a_subclass_of_the_agent_goes_by_its_own_name():
    _, *bindings = agent("jax_quantile", "Runner.agent = @_ChangedDQN()")
    assert ginrl.check(gin_bindings=bindings).algorithm == "_ChangedDQN"


def test_a_replaced_part_leaves_no_notes_about_its_defaults():
    assert notes(*agent("dqn", "DQN.network = @ImpalaNetwork()", "DQN.optimizer = @SGD()")) == ""


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ((None, "DQNAgent.gamma = 0.5"), "add a line: create_atari_environment.game_name"),
        ((None, "JaxDQNAgent.gamma = 0.5", GAME), "add a line: ReplayBuffer.max_capacity"),
        ((None, GAME), "names no agent"),
        (
            agent("dqn", "DQNAgent.optimizer = @tf.train.RMSPropOptimizer()"),
            "tf.train.RMSPropOptimizer.learning_rate",
        ),
        (agent("dqn", "DQNAgent.optimizer = @tf.train.FtrlOptimizer()"), "FtrlOptimizer"),
        (agent("dqn", "DQNAgent.network = @atari_lib.WideNetwork"), "WideNetwork"),
        (agent("dqn", "DQNAgent.epsilon_fn = @dqn_agent.cosine_epsilon"), "cosine_epsilon"),
        (agent("dqn", "DQNAgent.gama = 0.5"), "did you mean DQNAgent.gamma?"),
        (agent("dqn", "ImplicitQuantileAgent.gamma = 0.5"), "did you mean RainbowAgent.gamma?"),
        (agent("dqn", "DQNAgent.eval_mode = True"), "evaluation mode"),
        (agent("dqn", "DQNAgent.gamma = 2"), "--gin_bindings: DQNAgent.gamma = 2\n"),
        (agent("dqn", "create_runner.schedule = [1]"), "continuous_train_and_eval"),
        (agent("SPR"), "self-predictive"),
        (agent("jax_dqn", "ReplayBuffer.max_capacity = 2"), "ReplayBuffer.max_capacity = 2\n"),
        (("atari/dqn.gin", "create_agent.agent_name = 'rainbow'"), "builds another agent"),
    ],
)
def test_refusals_name_what_was_written(config, words):
    assert words in refusal(*config)


def test_a_users_own_names_and_constants_come_first(tmp_path, monkeypatch):
    (tmp_path / "own_names.py").write_text(
        "import gin\n"
        "gin.constant('own_names.DISCOUNT', 0.75)\n"
        "@gin.configurable\n"
        "def Logger(logs_duration=1): pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    bindings = ["import own_names", "Logger.logs_duration = 2", "DQNAgent.gamma = %DISCOUNT"]
    actual = values("atari/dqn.gin", *bindings)
    assert_has(actual, {"Logger.logs_duration": 2, "DQN.gamma": 0.75})


def test_a_users_part_hides_none_of_ours_from_a_translation():
    """In a process of its own, since gin never forgets a name."""
    code = f"""
import ginrl, ginrl.agents
from tests.config.dopamine.helpers import values

@ginrl.configurable
class MLP(ginrl.agents.Network):
    def encode(self, x):
        return x

for config, network in (
    (("classic/dqn_cartpole.gin", "ReplayBuffer.max_capacity = 500"), "@networks.MLP()"),
    ({agent("jax_dqn", *CARTPOLE)}, "@networks.MLP()"),
    ({agent("jax_dqn", "JaxDQNAgent.network = @MLP")}, "@__main__.MLP()"),
):
    assert values(*config)["DQN.network"] == network
"""
    subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY, check=True)


def test_an_installed_dopamine_is_read_and_not_imported(tmp_path, monkeypatch):
    (package := tmp_path / "dopamine").mkdir()
    (package / "__init__.py").write_text("raise SystemExit")
    (package / "base.gin").write_text(f"import dopamine.jax.networks\nDQNAgent.gamma = 0.5\n{GAME}")
    monkeypatch.syspath_prepend(tmp_path)
    config = resolved(None, "include 'dopamine/base.gin'").config
    assert (config.values["DQN.gamma"], config.imports) == (0.5, ())
    assert "dopamine" not in sys.modules
