"""Files that people wrote for Dopamine. Expectations are read from them and from its source."""

import math
import re
import sys

import pytest

import ginrl
from ginrl.cli import main
from ginrl.experiment.plan import plan
from tests.config.dopamine.helpers import assert_has, corpus, notes, refusal, resolved, values
from tests.support import Transcript, flags, rows

FORKS = {
    "KatyNTsachi__dqn_cars": ["game_name = 'cars'", "no such Atari game"],
    "skumar9876__dqn_smooth": ["DQNAgent.K", "DQNAgent.reg_weight", "DQNAgent.noise_stddev"],
    "julio-cmdr__fqf": ["dopamine.agents.fqf.fqf_agent", "RainbowAgent.runtype", "Runner.game"],
    "mklissa__full_rainbow_dceo": ["dopamine.jax.agents.full_rainbow.full_rainbow_dceo"],
    "ZosoV__dqn": ["import metric_dqn_bper_agent", "import custom_replay_buffer"],
    "JohanSamir__dqn_cartpole": ["networks_new", "dqn_agent_new", "external_configurations"],
}
LABS = {
    "atari_100k/configs/SPR.gin": "SPR",
    "cale/*/*.gin": "continuous actions",
    "environments/brax/*.gin": "Brax",
    "moes/*/*.gin": "mixture-of-experts",
    "offline_rl/**/*.gin": "offline training",
    "redo/**/*.gin": "dormant neurons",
    "sac_from_pixels/*.gin": "DeepMind Control",
}

TF_DQN = {
    "DQN.head": "@Scalar()",
    "DQN.loss": "@Huber()",
    "DQN.sampler": "@Uniform()",
    "DQN.optimizer": "@RMSProp()",
    "RMSProp.learning_rate": 0.00025,
    "RMSProp.decay": 0.95,
    "RMSProp.eps": 1e-5,
    "RMSProp.centered": True,
    "RMSProp.initial_scale": 1.0,
    "NatureNetwork.initializer": "xavier",
}
CARTPOLE = {
    "Gym.name": "CartPole-v0",
    "Gym.clip_rewards": True,
    "Gym.stack_size": 1,
    "MLP.hidden": (512, 512),
    "MLP.max_vals": (2.4, 5.0, math.pi / 12, 2 * math.pi),
    "EpsilonGreedy.epsilon_decay_period": 0,
    "EpsilonGreedy.epsilon_train": 0.01,
    "Runner.max_steps_per_episode": 200,
    "Replay.capacity": 50_000,
    "DQN.batch_size": 128,
}
EXPECTED = {
    "dopamine-1.0/agents/dqn/configs/dqn_nature.gin": {
        **TF_DQN,
        "DQN.min_replay_history": 50_000,
        "DQN.target_update_period": 10_000,
        "EpsilonGreedy.epsilon_eval": 0.05,
        "Atari.sticky_actions": False,
        "Atari.terminal_on_life_loss": True,
        "Runner.evaluation_steps": 125_000,
    },
    "dopamine-1.0/agents/implicit_quantile/configs/implicit_quantile.gin": {
        "DQN.head": "@ImplicitQuantiles()",
        "DQN.sampler": "@Uniform()",
        "DQN.update_horizon": 3,
        "ImplicitQuantiles.num_tau_samples": 64,
        "ImplicitQuantiles.num_quantile_samples": 32,
        "Adam.learning_rate": 6.25e-5,
        "Adam.eps": 1.5e-4,
        "Adam.eps_before_correction": True,
    },
    "dopamine-1.0/agents/rainbow/configs/c51.gin": {
        "DQN.head": "@Categorical()",
        "DQN.loss": "@CrossEntropy()",
        "DQN.sampler": "@Uniform()",
        "DQN.update_horizon": 1,
        "NatureNetwork.initializer": "rainbow",
        "Adam.learning_rate": 2.5e-4,
    },
    "dopamine-2.0/agents/dqn/configs/dqn_cartpole.gin": {
        **CARTPOLE,
        "DQN.loss": "@Huber()",
        "Adam.learning_rate": 0.001,
        "Runner.evaluation_steps": 1000,
    },
    "dopamine-2.0/agents/rainbow/configs/rainbow.gin": {
        "DQN.sampler": "@Prioritized()",
        "Prioritized.priority_exponent": 0.5,
        "Prioritized.importance_exponent": 0.5,
        "DQN.update_horizon": 3,
        "DQN.noisy": False,
        "Adam.eps": 1.5e-4,
    },
    "dopamine-4.0/jax/agents/dqn/configs/dqn_cartpole.gin": {
        **CARTPOLE,
        "DQN.loss": "@MSE()",
        "Adam.eps_before_correction": False,
        "Runner.evaluation_steps": 0,
    },
    "dopamine-4.0/jax/agents/quantile/configs/quantile.gin": {
        "Quantiles.num_atoms": 200,
        "DQN.loss": "@QuantileHuber()",
        "DQN.min_replay_history": 20_000,
        "Prioritized.importance_exponent": 0.0,
    },
    "dopamine-4.0/jax/agents/sac/configs/sac.gin": {
        "Gym.name": "HalfCheetah-v5",
        "Gym.clip_rewards": False,
        "SAC.reward_scale_factor": 0.1,
        "SAC.batch_size": 256,
        "MLP.hidden": (256, 256),
        "Adam.eps": 1e-8,
        "Runner.num_iterations": 3200,
    },
    "dopamine-4.1/jax/agents/full_rainbow/configs/full_rainbow.gin": {
        "DQN.noisy": True,
        "DQN.dueling": True,
        "DQN.target": "@Double()",
        "DQN.sampler": "@Prioritized()",
        "DQN.update_horizon": 3,
        "EpsilonGreedy.epsilon_train": 0.0,
        "EpsilonGreedy.epsilon_decay_period": 0,
    },
    # It names jax_rainbow, which ignores the JaxDQNAgent and JaxFullRainbowAgent lines.
    "dopamine-4.1/jax/agents/full_rainbow/configs/full_rainbow_profiling.gin": {
        "DQN.noisy": False,
        "DQN.update_horizon": 1,
        "DQN.min_replay_history": 20_000,
    },
    "dopamine-4.1/jax/agents/dqn/configs/dqn_fourier_mountaincar.gin": {
        "FourierBasis.order": 3,
        "FourierBasis.min_vals": (-1.2, -0.07),
        "Gym.name": "MountainCar-v0",
    },
    "dopamine-4.1/jax/agents/ppo/configs/ppo.gin": {
        "PPO.normalize_observations": True,
        "PPO.normalize_rewards": True,
        "MLP.hidden": (64, 64),
        "MLP.activation": "tanh",
        "Adam.anneal_steps": 160_000,
        "Adam.max_gradient_norm": 0.5,
        "Gym.clip_rewards": False,
        "Runner.max_steps_per_episode": None,
        "Runner.evaluation_steps": 0,
    },
    "dopamine-4.1/jax/agents/ppo/configs/ppo_atari.gin": {
        "PPO.shared_network": True,
        "PPO.batch_size": 256,
        "NatureNetwork.padding": "VALID",
        "Atari.stack_size": 4,
        "Atari.terminal_on_life_loss": True,
        "Atari.max_noops": 30,
        "Atari.clip_rewards": True,
    },
    "dopamine-4.1/labs/atari_100k/configs/DrQ.gin": {
        "DQN.head": "@Scalar()",
        "DQN.loss": "@Huber()",
        "DQN.augmentation": "@RandomShift()",
        "DQN.update_horizon": 10,
        "EpsilonGreedy.epsilon_train": 0.1,
        "Runner.evaluation_episodes": 100,
        "Atari.max_noops": 30,
    },
    "dopamine-4.1/labs/environments/minatar/quantile_seaquest.gin": {
        "MinAtar.game": "seaquest",
        "MinAtar.stack_size": 1,
        "NatureNetwork.convolutions": ((16, 3, 1),),
        "NatureNetwork.hidden": (),
        "EpsilonGreedy.epsilon_decay_period": 1_000_000,
    },
    "dopamine-4.1/tf/agents/dqn/configs/dqn_lunarlander.gin": {
        "Gym.name": "LunarLander-v3",
        "MLP.min_vals": None,
    },
    "third-party/SoyGema__dqn.gin": {**TF_DQN, "Atari.game": "Asteroids"},
    "third-party/mklissa__c51.gin": {"Adam.learning_rate": 6.25e-5, "Adam.eps": 1.5e-4},
}


def runnable():
    labs = corpus("dopamine-4.1/labs")
    refused = {file for pattern in LABS for file in labs.glob(pattern)}
    return [f for f in sorted(corpus().rglob("*.gin")) if f not in refused and f.stem not in FORKS]


@pytest.mark.parametrize("name", EXPECTED)
def test_resolves_to_what_the_author_ran(name):
    assert_has(values(corpus(name)), EXPECTED[name])


def test_every_file_with_stock_names_resolves_and_survives_saving(tmp_path):
    files, saved = runnable(), tmp_path / "saved.gin"
    assert len(files) == 133
    for file in files:
        config = resolved(file).config
        saved.write_text(config.text())
        again = resolved(saved)
        assert (again.config.values, again.notes) == (config.values, []), file
    assert not {"dopamine", "tensorflow", "gin.tf"} & set(sys.modules)


@pytest.mark.slow
def test_every_file_with_stock_names_builds():
    for module in ("Box2D", "mujoco"):
        pytest.importorskip(module)
    for file in runnable():
        if "minatar" not in file.parts:
            assert plan(resolved(file)).agent.task.observation_shape


@pytest.mark.parametrize("name", FORKS)
def test_a_fork_is_refused_by_name(name):
    message = refusal(corpus(f"third-party/{name}.gin"))
    assert [cause for cause in FORKS[name] if cause not in message] == []


@pytest.mark.parametrize("pattern", LABS)
def test_a_lab_is_refused_with_the_missing_feature(pattern):
    messages = [refusal(file) for file in corpus("dopamine-4.1/labs").glob(pattern)]
    assert messages and all(LABS[pattern] in message for message in messages)


def test_notes_say_what_was_skipped_and_what_was_assumed():
    text = notes(corpus("dopamine-4.0/jax/agents/dqn/configs/dqn_lunarlander.gin"))
    assert "4.0.5" in text and "LunarLander-v2 is retired" in text
    assert re.search(r"lunarlander.gin:\d+: Runner.evaluation_steps = 1000 has no effect", text)
    text = notes(corpus("dopamine-1.0/agents/dqn/configs/dqn.gin"))
    assert "tf_device = '/gpu:0' has no effect" in text and "4.0.5" not in text


def test_an_include_is_found_in_the_including_files_tree():
    message = refusal(corpus("dopamine-4.1/labs/redo/configs/dqn_dense.gin"))
    assert "no such file" not in message


@pytest.mark.slow
def test_a_1x_command_is_checked_with_its_flags(capsys):
    file = corpus("dopamine-1.0/agents/implicit_quantile/configs/implicit_quantile.gin")
    old = ["--agent_name=rainbow", "--schedule", "continuous_train", "--debug_mode"]
    small = ["WrappedPrioritizedReplayBuffer.replay_capacity=100", "Runner.threads=1"]
    assert main(["check", "--gin", *old, *flags([file], small)]) == 0
    lines = capsys.readouterr().out.splitlines()
    expected = ["DQN.head = @Categorical()", "Runner.evaluation_steps = 0", "Replay.capacity = 100"]
    assert set(expected) <= set(lines)


@pytest.mark.slow
def test_a_file_trains_and_continues_under_dopamines_spellings(tmp_path):
    file = corpus("dopamine-2.0/agents/rainbow/configs/rainbow_cartpole.gin")
    small = [
        "RainbowAgent.min_replay_history = 50",
        "WrappedPrioritizedReplayBuffer.batch_size = 4",
        "Runner.training_steps = 80",
        "Runner.evaluation_steps = 10",
        "Runner.threads = 1",
    ]
    ginrl.train(tmp_path, file, [*small, "Runner.num_iterations = 1"], progress=Transcript())
    more = [*small, "create_agent.agent_name = 'rainbow'", "TrainRunner.num_iterations = 2"]
    ginrl.train(tmp_path, gin_bindings=more, progress=Transcript())
    losses = [float(row["loss"]) for row in rows(tmp_path / "iterations.csv")]
    assert len(losses) == 2 and all(0 < loss < 100 for loss in losses)
    with pytest.raises(ginrl.Refused, match=r"JaxDQNAgent.gamma = 0.5\n.*DQN.gamma = 0.99"):
        ginrl.train(tmp_path, gin_bindings="JaxDQNAgent.gamma = 0.5")
