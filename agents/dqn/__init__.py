"""The value-based agent. DQN, C51, Rainbow, QR-DQN, IQN and the rest differ only in its parts."""

from ginrl.agents.dqn.agent import DQN
from ginrl.agents.dqn.augmentation import Augmentation, RandomShift
from ginrl.agents.dqn.exploration import Choice, EpsilonGreedy, Exploration, GeometricEpsilon
from ginrl.agents.dqn.heads import Categorical, Head, ImplicitQuantiles, Quantiles, Returns, Scalar
from ginrl.agents.dqn.losses import MSE, CrossEntropy, Huber, Loss, QuantileHuber
from ginrl.agents.dqn.targets import Backup, Double, Estimates, Greedy, Munchausen, Target

__all__ = [
    "DQN",
    "MSE",
    "Augmentation",
    "Backup",
    "Categorical",
    "Choice",
    "CrossEntropy",
    "Double",
    "EpsilonGreedy",
    "Estimates",
    "Exploration",
    "GeometricEpsilon",
    "Greedy",
    "Head",
    "Huber",
    "ImplicitQuantiles",
    "Loss",
    "Munchausen",
    "QuantileHuber",
    "Quantiles",
    "RandomShift",
    "Returns",
    "Scalar",
    "Target",
]
