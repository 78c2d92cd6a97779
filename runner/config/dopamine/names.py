"""Tells Dopamine's names from all others."""

import re
from collections.abc import Iterable

from ginrl.config.dopamine.signatures import SHARED_WITH_RUNNER, SIGNATURES
from ginrl.config.statements import Binding, Import, Statement

_TF_MODULES = [
    *(f"agents.{name}.{name}_agent" for name in ("dqn", "rainbow", "implicit_quantile")),
    *(f"replay_memory.{name}_replay_buffer" for name in ("circular", "prioritized")),
    "replay_memory.sum_tree",
]
_MODULES_BY_PACKAGE = {
    "atari": "run_experiment preprocessing train",
    "colab": "utils",
    "common": "checkpointer iteration_statistics logger",
    "continuous_domains": "run_experiment train",
    "discrete_domains": "atari_lib checkpointer gym_lib iteration_statistics legacy_networks "
    "logger run_experiment train",
    "jax": "checkpointers continuous_networks losses networks serialization",
    "jax.agents": "dqn.dqn_agent full_rainbow.full_rainbow_agent ppo.ppo_agent sac.sac_agent "
    "implicit_quantile.implicit_quantile_agent quantile.quantile_agent rainbow.rainbow_agent",
    "jax.replay_memory": "accumulator elements replay_buffer samplers sum_tree",
    "labs.atari_100k": "atari_100k_rainbow_agent atari_100k_runner eval_run_experiment "
    "normalization_utils train",
    "labs.environments.minatar": "minatar_env",
    "metrics": "collector_dispatcher console_collector pickle_collector tensorboard_collector",
    "tf": " ".join(_TF_MODULES),
}
MODULES = [
    *(f"dopamine.{module}" for module in _TF_MODULES),
    *(
        f"dopamine.{package}.{module}"
        for package, modules in _MODULES_BY_PACKAGE.items()
        for module in modules.split()
    ),
]
_HOMES = [f".{module}" for module in (*MODULES, "tf.train", "tf.compat.v1.train")]
_LIBRARIES = ("gin.tf", "tensorflow", "flax")

# What each of Dopamine's labs needs, by a pattern for its modules, classes and agent names.
_LABS = {
    r"\bspr_|\bSPR|[sS]ubsequence": "SPR's self-predictive loss and subsequence replay",
    r"\bcale\b|_cale|CALE": "Atari with continuous actions (CALE)",
    r"brax": "Brax environments",
    r"\bmoes?[._]|MoE": "mixture-of-experts networks",
    r"offline_rl|\bOffline|FixedReplay|classy_cql|jax_dr3|return_conditioned": (
        "offline training from a fixed replay"
    ),
    r"\bredo\b|[rR]ecycle[dr]|SparseSac": "the recycling of dormant neurons (ReDo)",
    r"sac_from_pixels|[dD]eepmind_?[cC]ontrol|SACConv": "SAC from pixels on DeepMind Control",
    r"[tT]andem": "tandem training of an active and a passive agent",
}


def speaks_dopamine(statements: Iterable[Statement]) -> bool:
    """Whether any statement may need translating."""
    return any(
        is_never_imported(s.module)
        if isinstance(s, Import)
        else bool(s.parameter) and ((owner_of(s) and not is_shared(s)) or lab_feature(s.selector))
        for s in statements
    )


def is_never_imported(module: str) -> bool:
    """Whether `module` is Dopamine's or a fork's, or a library that only they need."""
    return any(_is_within(module, root) for root in ("dopamine", *_LIBRARIES))


def is_from_a_fork(module: str) -> bool:
    return _is_within(module, "dopamine") and not any(_is_within(m, module) for m in MODULES)


def lab_feature(name: str) -> str | None:
    """Returns what we lack, if `name` belongs to one of Dopamine's research labs."""
    return next((feature for pattern, feature in _LABS.items() if re.search(pattern, name)), None)


def stock_name(selector: str) -> str | None:
    """Returns "DQNAgent" for that, for "dqn_agent.DQNAgent" and so on: gin matches by suffix."""
    module, _, name = selector.rpartition(".")
    if name in SIGNATURES and (not module or any(home.endswith(f".{module}") for home in _HOMES)):
        return name
    return None


def owner_of(binding: Binding) -> str | None:
    """Returns the configurable of Dopamine's that `binding` binds."""
    if binding.selector == "Runner" and binding.parameter not in SIGNATURES["Runner"]:
        return None
    return stock_name(binding.selector)


def is_shared(binding: Binding) -> bool:
    """Whether `binding` is spelled the same in Dopamine and here."""
    return binding.selector == "Runner" and binding.parameter in SHARED_WITH_RUNNER


def _is_within(module: str, package: str) -> bool:
    return f"{module}.".startswith(f"{package}.")
