"""The layers of MuZero's three functions: dense for vectors, and residual for boards and frames."""

import abc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp

from ginrl.agents.networks import as_input
from ginrl.config.findings import Finding, Rule
from ginrl.config.hints import Count, Whole
from ginrl.config.registry import configurable
from ginrl.envs.base import Task

SMALL_PLANE = 19 * 19  # Boards, and frames after the stem.
_KERNEL = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")  # PyTorch's default.


@dataclass(frozen=True, kw_only=True)
class Architecture(abc.ABC):
    """The layers of a model. Its methods run inside a compact Flax module.

    A state is [B, ...], and not yet rescaled when it is returned.

    Attributes:
        head_hidden: the widths of the dense layers in the reward, value and policy heads.
    """

    head_hidden: tuple[Count, ...] = (16,)

    @abc.abstractmethod
    def represent(self, task: Task, observation: jax.Array, training: bool) -> jax.Array:
        """Returns the states of stacks [B, S, ...], which are in the environment's dtype."""

    @abc.abstractmethod
    def advance(self, task: Task, state: jax.Array, action: jax.Array, training: bool) -> jax.Array:
        """Returns the states that follow actions [B]."""

    def deepen(self, state: jax.Array, training: bool) -> jax.Array:
        """Returns the features that the value and policy heads share."""
        return state

    def head(self, name: str, features: jax.Array, size: int) -> jax.Array:
        """Returns the logits [B, size] of the "reward", the "value" or the "policy"."""
        return _mlp(features, self.head_hidden, size)

    def review(self, task: Task) -> Iterator[Finding]:
        yield from ()


@configurable
class FullyConnected(Architecture):
    """Dense layers with ELU, on flattened observations.

    Attributes:
        state_size: the numbers in a state.
        representation_hidden: the widths of the layers from an observation to a state.
        dynamics_hidden: the widths of the layers from a state and an action to the next state.
    """

    state_size: Count = 8
    representation_hidden: tuple[Count, ...] = ()
    dynamics_hidden: tuple[Count, ...] = (16,)

    def represent(self, task: Task, observation: jax.Array, training: bool) -> jax.Array:
        x = as_input(task, observation).reshape(len(observation), -1)
        return _mlp(x, self.representation_hidden, self.state_size)

    def advance(self, task: Task, state: jax.Array, action: jax.Array, training: bool) -> jax.Array:
        x = jnp.concatenate([state, jax.nn.one_hot(action, task.num_actions)], axis=-1)
        return _mlp(x, self.dynamics_hidden, self.state_size)

    def review(self, task: Task) -> Iterator[Finding]:
        cause = "a state is rescaled by its own range, which leaves nothing of a single number."
        yield Rule("FullyConnected.state_size", self.state_size != 1, cause, "use 2 or more.")


@configurable
class Residual(Architecture):
    """Residual blocks of 3×3 convolutions with batch normalisation.

    Attributes:
        blocks: in each of the representation, the dynamics and the prediction.
        channels: of a state.
        downsample: starts with the paper's stem, which shrinks each side of a frame 16 times.
        reward_channels: of the 1×1 convolution that starts the reward head.
        value_channels: the same, for the value head.
        policy_channels: the same, for the policy head.
    """

    blocks: Whole = 1
    channels: Count = 16
    downsample: bool = False
    reward_channels: Count = 4
    value_channels: Count = 4
    policy_channels: Count = 4

    def represent(self, task: Task, observation: jax.Array, training: bool) -> jax.Array:
        if task.is_image:
            x = as_input(task, observation)
        else:
            x = jnp.moveaxis(observation, 1, 3).astype(jnp.float32)
            x = x.reshape(*x.shape[:3], -1)
        x = self._stem(x, training) if self.downsample else self._entry(x, training)
        return _blocks(x, self.blocks, training)

    def advance(self, task: Task, state: jax.Array, action: jax.Array, training: bool) -> jax.Array:
        plane = jnp.ones_like(state[..., :1]) * (action / task.num_actions)[:, None, None, None]
        x = self._entry(jnp.concatenate([state, plane], axis=-1), training)
        return _blocks(x, self.blocks, training)

    def deepen(self, state: jax.Array, training: bool) -> jax.Array:
        return _blocks(state, self.blocks, training)

    def head(self, name: str, features: jax.Array, size: int) -> jax.Array:
        x = _dense(features, getattr(self, f"{name}_channels"))  # A 1×1 convolution.
        return super().head(name, x.reshape(len(x), -1), size)

    def review(self, task: Task) -> Iterator[Finding]:
        yield Rule(
            "MuZero.network",
            len(task.observation_shape) in (2, 3),
            f"convolutions need a board or a frame, not the shape {task.observation_shape}.",
            "set MuZero.network = @FullyConnected().",
        )
        if len(task.observation_shape) in (2, 3):
            yield Rule(
                "Residual.downsample",
                not self.downsample or max(task.observation_shape[:2]) > 16,
                "it would shrink these observations to a single cell.",
                "set it to False.",
            )

    def _entry(self, x: jax.Array, training: bool) -> jax.Array:
        return nn.relu(_normalise(_convolve(x, self.channels), training))

    def _stem(self, x: jax.Array, training: bool) -> jax.Array:
        x = _blocks(_convolve(x, max(1, self.channels // 2), stride=2), 2, training)
        x = _convolve(x, self.channels, stride=2)
        for _ in range(2):
            x = nn.avg_pool(_blocks(x, 3, training), (3, 3), (2, 2), ((1, 1), (1, 1)))
        return x


def _dense(x: jax.Array, width: int) -> jax.Array:
    bound = x.shape[-1] ** -0.5

    def bias(key: jax.Array, shape: Sequence[int], dtype: jnp.dtype) -> jax.Array:
        # With zeros, a rescaled linear state would be blind to an observation's size.
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    return nn.Dense(width, kernel_init=_KERNEL, bias_init=bias)(x)


def _mlp(x: jax.Array, hidden: Sequence[int], size: int) -> jax.Array:
    for width in hidden:
        x = nn.elu(_dense(x, width))
    return _dense(x, size)


def _convolve(x: jax.Array, channels: int, stride: int = 1) -> jax.Array:
    small = stride == 1 and x.shape[1] * x.shape[2] <= SMALL_PLANE
    return nn.Conv(
        channels,
        (3, 3),
        stride,
        padding=1,
        use_bias=False,
        kernel_init=_KERNEL,
        conv_general_dilated=(lambda x, k, *_, **__: convolve_by_product(x, k)) if small else None,
    )(x)


@jax.checkpoint  # The patches are nine times their input's size, so they are not kept.
def convolve_by_product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """A padded 3×3 convolution. Inside a loop, the gradient of XLA's is far slower on a CPU."""
    _, height, width, _ = x.shape
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    patches = [padded[:, i : i + height, j : j + width] for i in range(3) for j in range(3)]
    return jnp.concatenate(patches, axis=-1) @ kernel.reshape(-1, kernel.shape[-1])


def _normalise(x: jax.Array, training: bool) -> jax.Array:
    return nn.BatchNorm(use_running_average=not training, momentum=0.9)(x)


def _blocks(x: jax.Array, count: int, training: bool) -> jax.Array:
    for _ in range(count):
        y = nn.relu(_normalise(_convolve(x, x.shape[-1]), training))
        x = nn.relu(x + _normalise(_convolve(y, x.shape[-1]), training))
    return x
