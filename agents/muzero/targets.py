"""What the model should predict at a stored position, and at each step unrolled from it."""

from typing import Any, NamedTuple

import numpy as np

from ginrl.envs.base import Task
from ginrl.replay import Sequences


class Targets(NamedTuple):
    """For B positions and the K steps after each. Values and rewards are the mover's."""

    action: Any  # [B, K], which the model is unrolled along.
    reward: Any  # [B, K], for each of those actions.
    value: Any  # [B, K + 1]
    policy: Any  # [B, K + 1, A]
    known: Any  # [B, K + 1], False once an episode has been cut short.
    gradient_scale: Any  # [B], for the steps after the first.


def blank_targets(task: Task, count: int, unroll_steps: int) -> Targets:
    """Returns a batch in the right shapes, to trace an update with."""
    value = np.zeros((count, unroll_steps + 1), np.float32)
    policy, reward = np.zeros((*value.shape, task.num_actions), np.float32), value[:, 1:]
    return Targets(reward.astype(np.int32), reward, value, policy, value == 0, value[:, 0])


def value_targets(
    sequences: Sequences, values: np.ndarray, *, td_steps: int, discount: float
) -> np.ndarray:
    """Returns the n-step returns [B, L - n] from the first steps of sequences of L steps.

    They are 0 from a terminal state on. In a truncated episode they stop at its last step, and
    bootstrap from that.

    Args:
        sequences: the rewards, and where the episodes end.
        values: [B, L], the search's value at each step.
        td_steps: n.
        discount: negative for two players, since each step hands the game to the other one.
    """
    steps, moves = np.arange(values.shape[1]), sequences.moves[:, None]
    cut = sequences.truncated[:, None] & (steps == moves - 1)
    rewards = np.where(cut, values, sequences.rows["reward"]) * (steps < moves)
    delay = steps[:, None] - steps[:-td_steps]  # Of each reward, from each start.
    weights = np.where((delay >= 0) & (delay < td_steps), discount ** np.abs(delay), 0)
    bootstrap = discount**td_steps * (values * (steps < moves))[:, td_steps:]
    return (rewards @ weights + bootstrap).astype(np.float32)


def unroll_targets(sequences: Sequences, value: np.ndarray, rng: np.random.Generator) -> Targets:
    """Completes value targets [B, K + 1].

    A terminal state is absorbing: any action from it gives no reward, and its policy is uniform.
    """
    unroll_steps = value.shape[1] - 1
    rows = sequences.rows[:, : unroll_steps + 1]
    played = np.arange(unroll_steps + 1) < sequences.moves[:, None]
    num_actions = rows["policy"].shape[-1]
    random = rng.integers(num_actions, size=played.shape, dtype=np.int32)
    return Targets(
        action=np.where(played, rows["action"], random)[:, :-1],
        reward=(played * rows["reward"])[:, :-1],
        value=value,
        policy=np.where(played[..., None], rows["policy"], 1 / num_actions),
        known=played | ~sequences.truncated[:, None],
        gradient_scale=1 / np.minimum(unroll_steps, sequences.moves + 1, dtype=np.float32),
    )
