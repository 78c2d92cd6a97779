"""Exploration rules: from Q-values to actions."""

import abc
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ginrl.config.hints import Decay, Fraction, Whole
from ginrl.config.registry import configurable


@dataclass(slots=True)
class Choice:
    """One action to be chosen in each of `count` environments."""

    q_values: Callable[[], np.ndarray]  # [count, num_actions]. Calling it runs the network.
    count: int
    num_actions: int
    rng: np.random.Generator
    step: int | None  # Since the warm-up's end, so negative during it. None in evaluation.
    warm_up_steps: int = 0


class Exploration(abc.ABC):
    """A plain function of the same argument will do as well."""

    @abc.abstractmethod
    def __call__(self, choice: Choice) -> np.ndarray:
        """Returns actions [count]."""


@configurable
class EpsilonGreedy(Exploration):
    """A random action with probability ε, and otherwise the best.

    Attributes:
        epsilon_train: ε is 1 in the warm-up, and then falls linearly to this.
        epsilon_eval: ε in evaluation.
        epsilon_decay_period: the steps of that fall. With 0, ε is constant from the first step.
    """

    epsilon_train: Fraction = 0.01
    epsilon_eval: Fraction = 0.001
    epsilon_decay_period: Whole = 250_000

    def epsilon(self, step: int | None) -> float:
        if step is None:
            return self.epsilon_eval
        left = 1 - step / self.epsilon_decay_period if self.epsilon_decay_period else 0
        return self.epsilon_train + (1 - self.epsilon_train) * min(1, max(0, left))

    def __call__(self, choice: Choice) -> np.ndarray:
        return epsilon_greedy(choice, self.epsilon(choice.step))


@configurable
class GeometricEpsilon(Exploration):
    """ε-greedy, where ε starts at 1 and shrinks by a factor at every step, in the warm-up too.

    Attributes:
        factor: multiplies ε at each step.
        epsilon_train: ε falls no lower.
        epsilon_eval: ε in evaluation.
    """

    factor: Decay = 0.99999975
    epsilon_train: Fraction = 0.1
    epsilon_eval: Fraction = 0.1

    def __call__(self, choice: Choice) -> np.ndarray:
        if choice.step is None:
            return epsilon_greedy(choice, self.epsilon_eval)
        decayed = self.factor ** (choice.warm_up_steps + choice.step)
        return epsilon_greedy(choice, max(self.epsilon_train, decayed))


def epsilon_greedy(choice: Choice, epsilon: float) -> np.ndarray:
    """Returns a random action with probability `epsilon`, and otherwise the best."""
    explores = choice.rng.random(choice.count) < epsilon
    if not explores.any():
        return choice.q_values().argmax(axis=1)
    random = choice.rng.integers(choice.num_actions, size=choice.count)
    return random if explores.all() else np.where(explores, random, choice.q_values().argmax(1))
