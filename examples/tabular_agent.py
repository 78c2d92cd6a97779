"""An agent from scratch: tabular Q-learning, for one-hot observations."""

import numpy as np

import ginrl
from ginrl.config.hints import Fraction


@ginrl.configurable
class TabularQ(ginrl.Agent):
    action_kinds = ("discrete",)

    step_size: Fraction = 0.1
    gamma: Fraction = 0.95
    epsilon: Fraction = 0.1

    def start(self, rng, replay_dir):
        """All that changes goes in here, and is saved and restored for us."""
        table = np.ones((*self.task.observation_shape, self.task.num_actions))  # Optimism explores.
        return {"table": table, "rng": rng}

    def act(self, state, observation):
        rng, count = state["rng"], len(observation)
        best = self.policy(self.weights(state), observation, rng)
        return np.where(
            rng.random(count) < self.epsilon, self.task.random_actions(count, rng), best
        )

    def observe(self, state, step):
        table, taken = state["table"], (cell(step.observation), step.action)
        future = table[cell(step.next_observation)].max(axis=1) * ~step.terminated
        error = step.reward + self.gamma * future - table[taken]
        table[taken] += self.step_size * error
        return {"loss": (error**2).mean(), "start_value": table[0].max()}  # Both are logged.

    def weights(self, state):
        return {"table": state["table"]}

    def policy(self, weights, observation, rng):
        return weights["table"][cell(observation)].argmax(axis=1)


def cell(observation):
    """From stacks [N, S, cells] to the cell [N] of each newest frame."""
    return observation[:, -1].argmax(axis=1)
