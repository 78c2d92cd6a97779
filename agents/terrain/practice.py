"""What the three agents share: the schedule, the replay, the scaling and the critic's maths."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from ginrl.agents.networks import Network
from ginrl.agents.optimizers import SGD, Optimizer
from ginrl.agents.replay import Memory, Replay, Uniform, never_comes_due, steps_for_a_transition
from ginrl.agents.terrain.gaits import review_repertoire
from ginrl.agents.terrain.model import Heads, Model
from ginrl.agents.terrain.network import TerrainNetwork
from ginrl.config.findings import Finding, Note, Rule
from ginrl.config.hints import Count, Decay, Fraction, NonNegative, Whole
from ginrl.config.registry import configurable
from ginrl.envs.base import Task
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent, Weights
from ginrl.replay import Transitions

Annealed = tuple[Fraction, Fraction]  # At the start, and after `Practice.anneal_updates`.
CONSTANT_BELOW = 1e-4  # An input with a smaller deviation is taken to be constant.
_BLOCK_STEPS = 4096


@dataclass
class Experience:
    """The part of a state that the agents share.

    Attributes:
        scaling: the mean of each input in the warm-up, and 1 over its deviation.
        choices: the actor or base action behind each of the last actions.
        explored: whether each of those was exploratory.
    """

    memory: Memory
    rng: np.random.Generator
    scaling: Weights
    choices: np.ndarray
    explored: np.ndarray
    is_scaled: bool = False
    critic_updates: int = 0

    def adopt(self, scaling: Weights) -> None:
        """Keeps the scaling that another run's weights were learned with."""
        self.scaling, self.is_scaled = scaling, True

    def choices_at(self, ids: np.ndarray) -> np.ndarray:
        return self.memory.store.windows(ids, 1)["choice"][:, 0]


@configurable
class Practice:
    """How MACE, CACLA and GaitQ learn. A step is one gait cycle, and values lie in [0, 1].

    Attributes:
        gamma: the discount.
        min_replay_history: the steps before the first update. They also set the inputs' scale.
        update_period: the steps between rounds of updates.
        batch_size: the steps in an update.
        anneal_updates: each (start, end) pair moves linearly over this many critic updates.
        network: from observations to features.
        head_width: of the dense layer in each head.
        initial_output_scale: multiplies each head's last weights at the start.
        optimizer: takes the gradient steps.
        replay: holds the steps.
    """

    gamma: Decay = 0.9
    min_replay_history: Whole = 50_000
    update_period: Count = 32
    batch_size: Count = 32
    anneal_updates: Count = 50_000
    network: Network = TerrainNetwork()
    head_width: Count = 128
    initial_output_scale: NonNegative = 0.01
    optimizer: Optimizer = SGD(
        learning_rate=1e-3, momentum=0.9, weight_decay=5e-4, caffe_biases=True
    )
    replay: Replay = Replay(capacity=500_000)

    def start(self, agent: Agent, rng: np.random.Generator, directory: Path) -> Experience:
        columns = [("choice", np.int16, ())]
        memory = self.replay.open(
            agent, directory, Uniform(), horizon=1, gamma=self.gamma, extra_columns=columns
        )
        shape, count = agent.task.observation_shape, agent.num_envs
        scaling = {"mean": np.zeros(shape, np.float32), "scale": np.ones(shape, np.float32)}
        return Experience(memory, rng, scaling, np.zeros(count, int), np.zeros(count, bool))

    def record(self, agent: Agent, experience: Experience, step: Step) -> int:
        """Stores the step. Returns the rounds of updates that are now due."""
        experience.memory.add(step, experience.choices)
        rounds = experience.memory.times_due(self.update_period, agent.warm_up_steps)
        if rounds and not experience.is_scaled:
            experience.scaling, experience.is_scaled = _scaling(experience.memory), True
        return rounds

    def warm_up_steps(self, agent: Agent) -> int:
        return max(self.min_replay_history, steps_for_a_transition(agent, horizon=1))

    def annealed(self, ends: tuple[float, float], experience: Experience) -> float:
        return float(np.interp(experience.critic_updates, [0, self.anneal_updates], ends))

    def model(self, task: Task, *sizes: int) -> Model:
        heads = Heads(self.network, self.head_width, sizes, self.initial_output_scale)
        return Model(self.optimizer, task, heads)

    def targets(self, batch: Transitions, next_values: jax.Array) -> jax.Array:
        """The reward's weight keeps values in [0, 1], as rewards are."""
        return (1 - self.gamma) * batch.reward + batch.discount * next_values

    def review(self, agent: Agent, total_steps: int) -> Iterator[Finding]:
        yield from review_repertoire(agent.task)
        yield from self.replay.review(agent, horizon=1, min_history=self.min_replay_history)
        yield from self.network.review(agent.task, "Practice.network")
        if never_comes_due(self.update_period, agent.warm_up_steps, total_steps):
            yield Note("Practice.update_period", "the run ends before one is over, with no update")

    def pool_rule(self, binding: str, share: float, kind: str, fix: str) -> Rule:
        """Requires that a full replay hold a batch of a kind of step, which has this share."""
        expected = self.replay.capacity * share
        cause = (
            f"a full replay would hold about {expected:,.0f} {kind} steps, and a batch is "
            f"{self.batch_size}, so those updates would never be made."
        )
        return Rule(
            binding, expected >= self.batch_size, cause, f"{fix}, or raise Replay.capacity."
        )


def _scaling(memory: Memory) -> Weights:
    store = memory.store
    total = squares = np.zeros(store.row["observation"].shape)
    for first in range(store.oldest, store.added, _BLOCK_STEPS):
        ids = np.arange(first, min(first + _BLOCK_STEPS, store.added))
        frames = store.windows(ids, 1)["observation"][:, 0].astype(float)
        total, squares = total + frames.sum(axis=0), squares + np.square(frames).sum(axis=0)
    mean = total / len(store)
    deviation = np.sqrt(np.maximum(0, squares / len(store) - mean**2))
    scale = (deviation > CONSTANT_BELOW) / np.maximum(deviation, CONSTANT_BELOW)
    return {"mean": jnp.asarray(mean, jnp.float32), "scale": jnp.asarray(scale, jnp.float32)}
