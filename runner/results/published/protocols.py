"""The settings behind each published curve, spelt as run.json spells them.

They are written out, and not read from the shipped gin files, so that a change to one of those
shows up as a difference. Values that cannot change a training curve are left out.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Protocol:
    """How a curve was made.

    Attributes:
        name: the agent's, in curves.csv.
        gin_file: the shipped file that follows it.
        iteration_steps: each point is the mean of the episodes that ended in this many steps.
        rules: values that define the game. With other ones, a return means something else.
        settings: the agent's values.
        version: of the Gymnasium environment.
    """

    name: str
    gin_file: str
    iteration_steps: int
    rules: dict[str, Any]
    settings: dict[str, Any]
    version: str | None = None


def _part(owner: str, **values: Any) -> dict[str, Any]:
    return {f"{owner}.{name}": value for name, value in values.items()}


def _optimizer(owner: str, **values: Any) -> dict[str, Any]:
    plain = {"anneal_steps": None, "decay_rate": 1, "weight_decay": 0, "max_gradient_norm": None}
    return _part(owner, **plain, max_gradient_value=None, **values)


def _adam(learning_rate: float, eps: float, *, tensorflow: bool = False) -> dict[str, Any]:
    values = {"learning_rate": learning_rate, "eps": eps, "eps_before_correction": tensorflow}
    return _optimizer("Adam", beta1=0.9, beta2=0.999, **values)


_ATARI_RULES = {
    **_part("Runner", environment="@Atari()", max_steps_per_episode=27_000),
    **_part("Atari", sticky_actions=True, terminal_on_life_loss=False, max_noops=0, frame_skip=4),
}
_DQN = {
    **_part("Runner", agent="@DQN()", init_from=None),
    **_part("Atari", stack_size=4, screen_size=84, clip_rewards=True),
    **_part("Atari", colour=False, action_plane=False, stack_padding="zeros"),
    **_part("DQN", num_envs=1, gamma=0.99, update_horizon=1, batch_size=32),
    **_part("DQN", min_replay_history=20_000, target_update_period=8_000),
    **_part("DQN", update_period=4, updates_per_period=1, initial_output_scale=1),
    **_part("DQN", network="@NatureNetwork()", head="@Scalar()", dueling=False, noisy=False),
    **_part("DQN", loss="@MSE()", target="@Greedy()", optimizer="@Adam()", augmentation=None),
    **_part("DQN", exploration="@EpsilonGreedy()", replay="@Replay()", sampler="@Uniform()"),
    **_part("NatureNetwork", convolutions=[[32, 8, 4], [64, 4, 2], [64, 3, 1]], padding="SAME"),
    **_part("NatureNetwork", hidden=[512], activation="relu", layer_norm=False),
    **_part("NatureNetwork", initializer="xavier", contrast=None, motion=None),
    **_part("EpsilonGreedy", epsilon_train=0.01, epsilon_decay_period=250_000),
    **_part("Replay", capacity=1_000_000),
}
_HUBER_AND_RMSPROP = {
    **_part("DQN", loss="@Huber()", optimizer="@RMSProp()"),
    **_part("Huber", delta=1.0),
    **_optimizer("RMSProp", learning_rate=2.5e-4, decay=0.95, eps=1e-5, centered=True),
    **_part("RMSProp", momentum=0.0, initial_scale=1.0),
}
_CATEGORICAL = {
    **_part("DQN", head="@Categorical()", loss="@CrossEntropy()"),
    **_part("Categorical", num_atoms=51, vmin=None, vmax=10.0),
    **_part("NatureNetwork", initializer="rainbow"),
}
_QUANTILE_LOSS = {
    **_part("DQN", loss="@QuantileHuber()", update_horizon=3),
    **_part("QuantileHuber", kappa=1.0),
    **_part("NatureNetwork", initializer="rainbow"),
}
_PRIORITIZED = {
    **_part("DQN", sampler="@Prioritized()", update_horizon=3),
    **_part("Prioritized", priority_exponent=0.5, importance_exponent=0.5),
}
_QUANTILES = {"DQN.head": "@Quantiles()", "Quantiles.num_atoms": 200}
_IMPLICIT_QUANTILES = {
    **_part("DQN", head="@ImplicitQuantiles()"),
    **_part("ImplicitQuantiles", num_tau_samples=64, num_tau_prime_samples=64),
    **_part("ImplicitQuantiles", num_quantile_samples=32, quantile_embedding_dim=64),
}
_MUJOCO_RULES = {
    **_part("Runner", environment="@Gym()", max_steps_per_episode=1_000),
    **_part("Gym", options=None),
}
_SAC = {
    **_part("Runner", agent="@SAC()", init_from=None),
    **_part("Gym", stack_size=1, stack_padding="zeros", clip_rewards=False),
    **_part("SAC", num_envs=1, gamma=0.99, update_horizon=1, batch_size=256),
    **_part("SAC", min_replay_history=10_000, update_period=1, reward_scale_factor=0.1),
    **_part("SAC", target_smoothing_coefficient=0.005, target_entropy=None, initial_alpha=1.0),
    **_part("SAC", network="@MLP()", optimizer="@Adam()", replay="@Replay()"),
    **_part("MLP", hidden=[256, 256], activation="relu", initializer="xavier", layer_norm=False),
    **_part("MLP", min_vals=None, max_vals=None),
    **_part("Replay", capacity=1_000_000),
    **_adam(3e-4, 1e-8),
}


def _atari(name: str, gin_file: str, changes: dict[str, Any]) -> Protocol:
    settings = _DQN | changes
    if settings["DQN.sampler"] == "@Uniform()":
        settings["Uniform.distinct"] = False
    return Protocol(name, f"atari/{gin_file}.gin", 250_000, _ATARI_RULES, settings)


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        _atari("DQN (Adam + MSE in JAX)", "dqn", _adam(6.25e-5, 1.5e-4)),
        _atari("DQN", "dqn_nature", _HUBER_AND_RMSPROP),
        _atari("C51", "c51", _CATEGORICAL | _adam(2.5e-4, 3.125e-4, tensorflow=True)),
        _atari(
            "Rainbow",
            "rainbow",
            _CATEGORICAL | _PRIORITIZED | _adam(6.25e-5, 1.5e-4, tensorflow=True),
        ),
        _atari(
            "Quantile (JAX)",
            "qr_dqn",
            _QUANTILES | _QUANTILE_LOSS | _PRIORITIZED | _adam(5e-5, 3.125e-4),
        ),
        _atari(
            "IQN",
            "iqn",
            _IMPLICIT_QUANTILES | _QUANTILE_LOSS | _adam(5e-5, 3.125e-4, tensorflow=True),
        ),
        Protocol("SAC", "mujoco/sac.gin", 1_000, _MUJOCO_RULES, _SAC, version="v2"),
    )
}
