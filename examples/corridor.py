"""An environment: a slippery corridor, with a reward at its right end."""

import numpy as np

import ginrl
from ginrl.config.hints import Count, Fraction


@ginrl.configurable
class Corridor(ginrl.Environment):
    length: Count = 6
    slip: Fraction = 0.1

    def make(self, seed):
        return Walk(self.length, self.slip)


class Walk(ginrl.Simulator):
    def __init__(self, length, slip):
        self.slip, self.cells = slip, np.eye(length + 1, dtype=np.float32)
        self.task = ginrl.Task(
            observation_shape=(length + 1,),
            observation_dtype=np.float32,
            num_actions=2,
            time_limit=4 * length,
        )

    def reset(self, seed):
        # All chance comes from this seed, so a run can resume in mid-episode.
        self.rng, self.position = np.random.default_rng(seed), 0
        return self.cells[0]

    def step(self, action):
        rightwards = bool(action) != (self.rng.random() < self.slip)
        self.position = max(0, self.position + (1 if rightwards else -1))
        if self.position == len(self.cells) - 1:
            return self.cells[-1], 1.0, ginrl.Ending.TERMINATED
        return self.cells[self.position], 0.0, ginrl.Ending.NONE

    def render(self):  # Only --video needs this.
        row = self.cells[self.position][None, :, None] * (255, 160, 0)
        return np.kron(row, np.ones((32, 32, 1))).astype(np.uint8)
