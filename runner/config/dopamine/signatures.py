"""Dopamine's configurables and constants, with the parameters of every release.

A parameter's entry is its default, or says why it has no native counterpart.
"""

import math
from typing import Any, NamedTuple

from ginrl.config.statements import Reference


class Inert(NamedTuple):
    """A parameter that does not change the experiment. Binding it earns a note."""

    reason: str


class Only(NamedTuple):
    """A parameter that can be honoured at one value alone."""

    value: Any
    feature: str  # What any other value asks for.


class AgentClass(NamedTuple):
    """An agent of Dopamine's.

    Attributes:
        lineage: the class, then the parents whose constructors it calls. Each passes up all its
            own parameters, so a parameter is bound on the first class that has it.
        native: our agent.
        head: for a value-based agent, our head.
    """

    lineage: tuple[str, ...]
    native: str = "DQN"
    head: str = ""


def _each(names: str, entry: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), entry)


def _ref(name: str) -> Reference:
    return Reference(name, call=False)


_DEVICE = Inert("JAX chooses the device")
_LOGS = Inert("ginrl always writes its own logs")
_CHECKPOINTS = Inert("ginrl keeps its own checkpoints")
_STORE = Inert("ginrl has one replay store, which manages itself")
_SPACES = Inert("the environment's own spaces are used")
_PASSED = Inert("Dopamine's code passes this argument itself")
_GYMNASIUM = Inert("ginrl always uses Gymnasium and today's emulator")

_AGENT = {
    **_each("observation_shape observation_dtype num_actions", _SPACES),
    **_each("summary_writer summary_writing_frequency", _LOGS),
    "allow_partial_reload": _CHECKPOINTS,
    "eval_mode": Only(False, "an agent that starts in evaluation mode"),
    "gamma": 0.99,
}
_JAX = {
    "optimizer": "adam",
    "seed": None,
    "collector_allowlist": _LOGS,
    "use_new_replay_buffer": _STORE,
}
_TF = {"sess": _PASSED, "tf_device": _DEVICE, "use_staging": _DEVICE}
_VALUE_BASED = {
    **_AGENT,
    "stack_size": 4,
    "update_horizon": 1,
    "min_replay_history": 20_000,
    "update_period": 4,
    "target_update_period": 8_000,
    "epsilon_fn": _ref("linearly_decaying_epsilon"),
    "epsilon_train": 0.01,
    "epsilon_eval": 0.001,
    "epsilon_decay_period": 250_000,
}
_CATEGORICAL = {"num_atoms": 51, "vmin": None, "vmax": 10.0, "replay_scheme": "prioritized"}
_IMPLICIT = {
    "network": _ref("ImplicitQuantileNetwork"),
    "kappa": 1.0,
    **_each("num_tau_samples num_tau_prime_samples num_quantile_samples", 32),
    "quantile_embedding_dim": 64,
    "double_dqn": False,
}
_PREPROCESS = {"preprocess_fn": Only(None, "a preprocessing function")}
_CONTINUOUS = {
    **_AGENT,
    **_JAX,
    **_each("action_shape action_limits action_dtype", _SPACES),
    "stack_size": 1,
    "num_layers": 2,
}

AGENTS: dict[str, dict[str, Any]] = {
    "DQNAgent": {
        **_VALUE_BASED,
        **_TF,
        "network": _ref("NatureDQNNetwork"),
        "optimizer": None,  # See BUILT_IN_OPTIMIZERS.
        "max_tf_checkpoints_to_keep": _CHECKPOINTS,
    },
    "RainbowAgent": {
        **_VALUE_BASED,
        **_TF,
        **_CATEGORICAL,
        "network": _ref("RainbowNetwork"),
        "optimizer": None,
    },
    "ImplicitQuantileAgent": {
        **_IMPLICIT,
        **_each("summary_writer summary_writing_frequency", _LOGS),
    },
    "JaxDQNAgent": {
        **_VALUE_BASED,
        **_JAX,
        **_PREPROCESS,
        "network": _ref("NatureDQNNetwork"),
        "loss_type": "mse",
    },
    "JaxRainbowAgent": {**_VALUE_BASED, **_JAX, **_CATEGORICAL, "network": _ref("RainbowNetwork")},
    "JaxQuantileAgent": {
        **_VALUE_BASED,
        **_JAX,
        "network": _ref("QuantileNetwork"),
        "kappa": 1.0,
        "num_atoms": 200,
        "min_replay_history": 50_000,
        "target_update_period": 10_000,
        "epsilon_train": 0.1,
        "epsilon_eval": 0.05,
        "epsilon_decay_period": 1_000_000,
        "replay_scheme": "prioritized",
    },
    "JaxImplicitQuantileAgent": {
        **_VALUE_BASED,
        **_JAX,
        **_IMPLICIT,
        "replay_scheme": "prioritized",
    },
    "JaxFullRainbowAgent": {
        **_CATEGORICAL,
        **_PREPROCESS,
        **_each("noisy dueling double_dqn distributional", True),
        "mse_loss": False,
        "num_updates_per_train_step": 1,
        "network": _ref("FullRainbowNetwork"),
        "epsilon_fn": _ref("linearly_decaying_epsilon"),
        "seed": None,
        "summary_writer": _LOGS,
    },
    "Atari100kRainbowAgent": {
        "data_augmentation": False,
        "mse_loss": False,
        "network": _ref("FullRainbowNetwork"),
        "seed": None,
        "summary_writer": _LOGS,
    },
    "SACAgent": {
        **_CONTINUOUS,
        "network": _ref("ActorCriticNetwork"),
        "hidden_units": 256,
        "reward_scale_factor": 1.0,
        "update_horizon": 1,
        "min_replay_history": 20_000,
        "update_period": 1,
        "target_update_type": Only("soft", "hard target updates in SAC"),
        "target_update_period": Inert("soft target updates follow every gradient step"),
        "target_smoothing_coefficient": 0.005,
        "target_entropy": None,
    },
    "PPOAgent": {
        **_CONTINUOUS,
        "network": _ref("PPOActorCriticNetwork"),
        "hidden_units": 64,
        "activation": "tanh",
        "update_horizon": Only(1, "n-step transitions in PPO"),
        "update_period": 2048,
        "num_epochs": 10,
        "batch_size": 64,
        "lambda_": 0.95,
        "epsilon": 0.2,
        "vf_coefficient": 0.5,
        "entropy_coefficient": 0.0,
        "clip_critic_loss": True,
        "max_gradient_norm": 0.5,
    },
}

ATARI_100K = AgentClass(
    ("Atari100kRainbowAgent", "JaxFullRainbowAgent", "JaxDQNAgent"), head="Categorical"
)
AGENT_NAMES = {
    "dqn": AgentClass(("DQNAgent",), head="Scalar"),
    "rainbow": AgentClass(("RainbowAgent", "DQNAgent"), head="Categorical"),
    "implicit_quantile": AgentClass(
        ("ImplicitQuantileAgent", "RainbowAgent", "DQNAgent"), head="ImplicitQuantiles"
    ),
    "jax_dqn": AgentClass(("JaxDQNAgent",), head="Scalar"),
    "jax_rainbow": AgentClass(("JaxRainbowAgent", "JaxDQNAgent"), head="Categorical"),
    "jax_quantile": AgentClass(("JaxQuantileAgent", "JaxDQNAgent"), head="Quantiles"),
    "jax_implicit_quantile": AgentClass(
        ("JaxImplicitQuantileAgent", "JaxDQNAgent"), head="ImplicitQuantiles"
    ),
    "full_rainbow": AgentClass(("JaxFullRainbowAgent", "JaxDQNAgent"), head="Categorical"),
    "sac": AgentClass(("SACAgent",), "SAC"),
    "ppo": AgentClass(("PPOAgent",), "PPO"),
    **_each("DER DrQ DrQ_eps OTRainbow", ATARI_100K),  # The Atari 100k lab's --agent.
}

# What a TensorFlow agent builds when its `optimizer` is unbound. No binding reaches it.
BUILT_IN_OPTIMIZERS: dict[str, tuple[str, dict[str, Any]]] = {
    "DQNAgent": (
        "RMSPropOptimizer",
        {"learning_rate": 2.5e-4, "decay": 0.95, "epsilon": 1e-5, "centered": True},
    ),
    "RainbowAgent": ("AdamOptimizer", {"learning_rate": 2.5e-4, "epsilon": 3.125e-4}),
}
_TF_OPTIMIZER = {
    "learning_rate": None,
    **_each("use_locking name", Inert("it concerns TensorFlow's graph")),
}
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "create_optimizer": {
        "name": Inert("the agent's `optimizer` chooses it"),
        "learning_rate": 6.25e-5,
        "beta1": 0.9,
        "beta2": 0.999,
        "eps": 1.5e-4,
        "centered": False,
        "anneal_learning_rate": False,
        "anneal_steps": 1_000_000,
    },
    "AdamOptimizer": {
        **_TF_OPTIMIZER,
        "learning_rate": 0.001,
        "beta1": 0.9,
        "beta2": 0.999,
        "epsilon": 1e-8,
    },
    "RMSPropOptimizer": {
        **_TF_OPTIMIZER,
        "decay": 0.9,
        "momentum": 0.0,
        "epsilon": 1e-10,
        "centered": False,
    },
    "GradientDescentOptimizer": _TF_OPTIMIZER,
    "MomentumOptimizer": {
        **_TF_OPTIMIZER,
        "momentum": None,
        "use_nesterov": Only(False, "Nesterov momentum"),
    },
}

_RANGES = {
    "CARTPOLE": (2.4, 5.0, math.pi / 12, math.pi * 2),
    "ACROBOT": (1.0, 1.0, 1.0, 1.0, 5.0, 5.0),
}
RANGES: dict[str, dict[str, Any]] = {
    **{
        task: {"min_vals": tuple(-x for x in high), "max_vals": high}
        for task, high in _RANGES.items()
    },
    "MOUNTAINCAR": {"min_vals": (-1.2, -0.07), "max_vals": (0.6, 0.07)},
}


class NetworkClass(NamedTuple):
    """A network of Dopamine's. Its output layer follows from the agent.

    Attributes:
        native: our network.
        values: the arguments that make ours the same.
        parameters: those of its own that a file may bind.
        caveat: how ours still differs.
    """

    native: str
    values: dict[str, Any]
    parameters: dict[str, Any] = {}  # noqa: RUF012
    caveat: str = ""


_DENSE = {"hidden": (512, 512), "activation": "relu", "initializer": "xavier"}
_CLASSIC = _each("num_layers hidden_units min_vals max_vals", None)
_ACTOR_CRITIC = {
    **_each("action_shape action_limits num_layers hidden_units", _PASSED),
    **_each("activation kernel_initializer", Only(None, "layers that are given as functions")),
}
_BIAS = "our linear layer has a bias, which Dopamine's lacks"
_GRID = "our convolution slides over the grid; Dopamine's takes the objects for a spatial axis"
_DEVIATION = (
    "our log deviation is one weight for each action; Dopamine's is a sum, and moves faster"
)
_MINATAR = {"convolutions": ((16, 3, 1),), "hidden": ()}
_PREPROCESSED = {"inputs_preprocessed": Inert("ginrl scales the inputs itself")}


def _classic(task: str) -> NetworkClass:
    return NetworkClass("MLP", _DENSE | RANGES.get(task, {}))


def _fourier(task: str) -> NetworkClass:
    return NetworkClass("FourierBasis", RANGES[task], caveat=_BIAS)


NETWORKS: dict[str, NetworkClass] = {
    **_each(
        "NatureDQNNetwork nature_dqn_network",
        NetworkClass("NatureNetwork", {"initializer": "xavier"}),
    ),
    "FullRainbowNetwork": NetworkClass(
        "NatureNetwork", {"initializer": "xavier"}, _each("noisy dueling distributional", _PASSED)
    ),
    **_each(
        "RainbowNetwork rainbow_network QuantileNetwork "
        "ImplicitQuantileNetwork implicit_quantile_network",
        NetworkClass("NatureNetwork", {"initializer": "rainbow"}),
    ),
    "ImpalaDQNNetwork": NetworkClass("ImpalaNetwork", {}, {"nn_scale": 1}),
    **_each(
        "ClassicControlDQNNetwork ClassicControlRainbowNetwork",
        NetworkClass("MLP", _DENSE, _CLASSIC),
    ),
    **_each(
        "CartpoleDQNNetwork CartpoleRainbowNetwork cartpole_dqn_network cartpole_rainbow_network",
        _classic("CARTPOLE"),
    ),
    **_each(
        "AcrobotDQNNetwork AcrobotRainbowNetwork acrobot_dqn_network acrobot_rainbow_network",
        _classic("ACROBOT"),
    ),
    "LunarLanderDQNNetwork": _classic("LUNAR"),
    "MountainCarDQNNetwork": _classic("MOUNTAINCAR"),
    **_each(
        "JaxFourierDQNNetwork FourierDQNNetwork fourier_dqn_network",
        NetworkClass(
            "FourierBasis", {}, _each("min_vals max_vals fourier_basis_order", None), _BIAS
        ),
    ),
    **_each("CartpoleFourierDQNNetwork cartpole_fourier_dqn_network", _fourier("CARTPOLE")),
    **_each("AcrobotFourierDQNNetwork acrobot_fourier_dqn_network", _fourier("ACROBOT")),
    **_each(
        "MinatarDQNNetwork MinatarRainbowNetwork",
        NetworkClass("NatureNetwork", _MINATAR | {"initializer": "xavier"}, caveat=_GRID),
    ),
    "MinatarQuantileNetwork": NetworkClass(
        "NatureNetwork", _MINATAR | {"initializer": "rainbow"}, caveat=_GRID
    ),
    **_each(
        "ActorCriticNetwork SACNetwork",
        NetworkClass("MLP", {"activation": "relu", "initializer": "xavier"}, _ACTOR_CRITIC),
    ),
    "PPOActorCriticNetwork": NetworkClass(
        "MLP", {"initializer": "orthogonal"}, _ACTOR_CRITIC, _DEVIATION
    ),
    "PPODiscreteActorCriticNetwork": NetworkClass(
        "NatureNetwork", {"padding": "VALID", "initializer": "orthogonal"}
    ),
}

_OUT_OF_GRAPH = {
    **_each("replay_capacity batch_size", None),
    **_each("observation_shape observation_dtype stack_size update_horizon gamma", _PASSED),
    **_each("action_shape action_dtype reward_shape reward_dtype terminal_dtype", _SPACES),
    **_each("max_sample_attempts extra_storage_types", _STORE),
    **_each("checkpoint_duration keep_every", _CHECKPOINTS),
}
_WRAPPED = {
    **_OUT_OF_GRAPH,
    "replay_capacity": 1_000_000,
    "batch_size": 32,
    "use_staging": _DEVICE,
    "wrapped_memory": Only(None, "a replay buffer of your own"),
}
BUFFERS: dict[str, dict[str, Any]] = {
    **_each("WrappedReplayBuffer WrappedPrioritizedReplayBuffer", _WRAPPED),
    **_each("OutOfGraphReplayBuffer OutOfGraphPrioritizedReplayBuffer", _OUT_OF_GRAPH),
    "ReplayBuffer": {
        **_each("max_capacity batch_size", None),
        "checkpoint_duration": _CHECKPOINTS,
        "compress": _STORE,
    },
}

SHARED_WITH_RUNNER = {  # Our Runner has these under the same names.
    "num_iterations": 200,
    "training_steps": 250_000,
    "evaluation_steps": 125_000,
    "max_steps_per_episode": 27_000,
}
_RUNNER = {
    **SHARED_WITH_RUNNER,
    **_each("base_dir create_agent_fn", _PASSED),
    **_each("logging_file_prefix log_every_n use_legacy_logger", _LOGS),
    "fine_grained_print_to_console": _LOGS,
    "checkpoint_file_prefix": _CHECKPOINTS,
    "create_environment_fn": _ref("create_atari_environment"),
    "clip_rewards": True,
}
_EPISODES = {"num_eval_episodes": 100, "max_noops": 30}
RUNNERS: dict[str, dict[str, Any]] = {
    **_each("Runner TrainRunner", {**_RUNNER, "game_name": None, "sticky_actions": True}),
    **_each(
        "ContinuousRunner ContinuousTrainRunner",
        {
            **_RUNNER,
            "create_environment_fn": _ref("create_gym_environment"),
            "max_steps_per_episode": 1_000,
            "clip_rewards": False,
        },
    ),
    "MaxEpisodeEvalRunner": _EPISODES,
    "DataEfficientAtariRunner": {
        **_EPISODES,
        **_each("parallel_eval num_eval_envs eval_one_to_one", Inert("ginrl evaluates in turn")),
        "game_name": None,
        "create_environment_fn": _ref("create_atari_environment"),
        "num_train_envs": Only(1, "this runner's parallel training; see DQN.num_envs"),
        "log_normalized_scores": _LOGS,
    },
}

SIGNATURES: dict[str, dict[str, Any]] = {
    **AGENTS,
    **OPTIMIZERS,
    **BUFFERS,
    **RUNNERS,
    **{
        name: _each("num_actions num_atoms", _PASSED) | _PREPROCESSED | network.parameters
        for name, network in NETWORKS.items()
    },
    "ImpalaEncoder": {"nn_scale": _PASSED, "stack_sizes": (16, 32, 32), "num_blocks": 2},
    "Stack": {
        **_each("num_ch num_blocks", _PASSED),
        "use_max_pooling": Only(True, "an Impala network without pooling"),
    },
    "BasicDiscreteDomainNetwork": {
        **_each("min_vals max_vals num_actions num_atoms", _PASSED),
        "activation_fn": Only(None, "layers that are given as functions"),
    },
    "PrioritizedSamplingDistribution": {
        "max_capacity": None,
        "priority_exponent": 1.0,
        "seed": _PASSED,
    },
    **_each("linearly_decaying_epsilon identity_epsilon zero_epsilon", {}),
    **_each(
        "create_agent create_continuous_agent",
        {"agent_name": None, "debug_mode": _LOGS, "summary_writer": _LOGS},
    ),
    **_each(
        "create_runner create_continuous_runner",
        {"schedule": "continuous_train_and_eval", "base_dir": _PASSED},
    ),
    "create_atari_environment": {
        "game_name": None,
        "sticky_actions": True,
        "use_legacy_gym": _GYMNASIUM,
        "use_ppo_preprocessing": False,
        "continuous_action_threshold": Only(None, "Atari with continuous actions (CALE)"),
    },
    "AtariPreprocessing": {
        "frame_skip": 4,
        "terminal_on_life_loss": False,
        "screen_size": 84,
        "use_legacy_gym": _GYMNASIUM,
    },
    "create_gym_environment": {
        "environment_name": None,
        "version": "v0",
        "use_legacy_gym": False,
        "use_ppo_preprocessing": False,
    },
    "GymPreprocessing": {"use_legacy_gym": _GYMNASIUM},
    "create_minatar_env": {
        "game_name": None,
        "sticky_actions": Only(False, "a second layer of sticky actions over MinAtar's own"),
        **_each("action_repeat_probability seed", Inert("it concerns `sticky_actions`")),
    },
    "Checkpointer": _each(
        "checkpoint_file_prefix sentinel_file_identifier checkpoint_frequency "
        "checkpoint_duration keep_every",
        _CHECKPOINTS,
    ),
    "get_latest_checkpoint_number": {
        "override_number": Only(None, "continuing from an older checkpoint"),
        "sentinel_file_identifier": _CHECKPOINTS,
    },
    "maybe_transform_variable_names": {"legacy_checkpoint_load": _CHECKPOINTS},
    "Logger": {"logs_duration": _LOGS},
    "CollectorDispatcher": {"collectors": _LOGS},
    "ConsoleCollector": {"save_to_file": _LOGS},
}

_SIZES = {"CARTPOLE": 4, "ACROBOT": 6, "LUNAR": 8, "MOUNTAINCAR": 2}
_CHANNELS = {"ASTERIX": 4, "BREAKOUT": 4, "FREEWAY": 7, "SEAQUEST": 10, "SPACE_INVADERS": 6}
CONSTANTS: dict[str, Any] = {
    **{f"gym_lib.{task}_OBSERVATION_SHAPE": (size, 1) for task, size in _SIZES.items()},
    **{f"gym_lib.{task}_STACK_SIZE": 1 for task in _SIZES},
    **{f"gym_lib.{task}_OBSERVATION_DTYPE": "float64" for task in _SIZES},
    **{f"jax_networks.{task}_OBSERVATION_DTYPE": "float64" for task in _SIZES},
    **{
        f"jax_networks.{task}_{end.upper()}": values
        for task, ends in RANGES.items()
        for end, values in ends.items()
    },
    **{f"minatar_env.{game}_SHAPE": (10, 10, count) for game, count in _CHANNELS.items()},
    **{f"tf.{dtype}": dtype for dtype in ("uint8", "int32", "int64", "float32", "float64")},
    "minatar_env.DTYPE": "float64",
    "sac_agent.IMAGE_DTYPE": "uint8",
    "sac_agent.STATE_DTYPE": "float32",
}
