"""A reinforcement-learning experiment runner that fits a laptop and resumes exactly."""

import importlib
from typing import TYPE_CHECKING, Any

from ginrl import gpu

if TYPE_CHECKING:
    from ginrl.api import Check, check, evaluate, load, load_agent, load_policy, load_state, train
    from ginrl.config.registry import configurable
    from ginrl.envs.base import Ending, Environment, Simulator, Task
    from ginrl.envs.player import Step
    from ginrl.errors import Failed, Interrupted, Refused
    from ginrl.experiment.agent import Agent
    from ginrl.experiment.stages import Advance, Stage, StagedAgent
    from ginrl.replay import ReplayStore
    from ginrl.results.results import Results
    from ginrl.results.run import Run
    from ginrl.results.score import Score
    from ginrl.study import sweep

__all__ = [
    "Advance",
    "Agent",
    "Check",
    "Ending",
    "Environment",
    "Failed",
    "Interrupted",
    "Refused",
    "ReplayStore",
    "Results",
    "Run",
    "Score",
    "Simulator",
    "Stage",
    "StagedAgent",
    "Step",
    "Task",
    "check",
    "configurable",
    "evaluate",
    "load",
    "load_agent",
    "load_policy",
    "load_state",
    "sweep",
    "train",
]

gpu.instruct_xla()  # Before the user's own code can start JAX.

# Each name is imported when it is first used, so that `ginrl --help` does not wait for JAX.
_HOMES = {
    "api": [
        "Check",
        "check",
        "evaluate",
        "load",
        "load_agent",
        "load_policy",
        "load_state",
        "train",
    ],
    "config.registry": ["configurable"],
    "envs.base": ["Ending", "Environment", "Simulator", "Task"],
    "envs.player": ["Step"],
    "errors": ["Failed", "Interrupted", "Refused"],
    "experiment.agent": ["Agent"],
    "experiment.stages": ["Advance", "Stage", "StagedAgent"],
    "replay": ["ReplayStore"],
    "results.results": ["Results"],
    "results.run": ["Run"],
    "results.score": ["Score"],
    "study": ["sweep"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"ginrl.{module}"), name)
    raise AttributeError(f"module 'ginrl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
