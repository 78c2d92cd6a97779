"""Networks: from an observation to the features that an agent's outputs are read from."""

import abc
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ginrl.agents.layers import Initializer, Layer, initial
from ginrl.agents.products import multiply
from ginrl.config.findings import Finding, Rule, Unused
from ginrl.config.hints import Count, Positive, Whole
from ginrl.config.registry import configurable
from ginrl.envs.base import Task

MAX_FOURIER_FEATURES = 1_000_000


def as_input(task: Task, observation: jax.Array) -> jax.Array:
    """Turns stacks [B, S, ...] into float32 images [B, H, W, channels] in [0, 1], or vectors."""
    if not task.is_image:
        return observation.reshape(len(observation), -1).astype(jnp.float32)
    stacked = jnp.moveaxis(observation, 1, 3)
    return stacked.reshape(*stacked.shape[:3], -1).astype(jnp.float32) / 255


@dataclass(frozen=True, kw_only=True)
class Network(abc.ABC):
    """An encoder, then dense layers. Its methods run inside a compact Flax module.

    Attributes:
        hidden: the widths of the dense layers.
        activation: after each layer.
        initializer: of the weights. 'rainbow' is Dopamine's for its distributional agents.
            Biases start at 0, except with 'pytorch'.
        layer_norm: normalises each dense layer before its activation.
    """

    hidden: tuple[Count, ...] = (512,)
    activation: Literal["relu", "tanh", "elu", "gelu", "silu"] = "relu"
    initializer: Initializer = "xavier"
    layer_norm: bool = False

    @abc.abstractmethod
    def encode(self, x: jax.Array) -> jax.Array:
        """Returns features, with a leading batch axis, for what `as_input` gives."""

    def review(self, task: Task, binding: str) -> Iterator[Finding]:
        """Yields what is wrong with using this network, bound to `binding`, on this task."""
        yield from ()

    def features(self, x: jax.Array) -> jax.Array:
        """Returns the encoding, flat: [B, F]."""
        return self.encode(x).reshape(len(x), -1)

    def deepen(
        self,
        features: jax.Array,
        layer: Layer | None = None,
        mix: Callable[[jax.Array], jax.Array] = lambda x: x,
    ) -> jax.Array:
        """Applies the dense layers, made by `layer` if given, and `mix` before the last of them."""
        x = features if self.hidden else mix(features)
        for depth, width in enumerate(self.hidden, start=1):
            x = (layer or self.dense)(width)(mix(x) if depth == len(self.hidden) else x)
            x = self.activate(nn.LayerNorm()(x) if self.layer_norm else x)
        return x

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.deepen(self.features(x))

    def dense(self, width: int, scale: float = 1.0) -> nn.Module:
        """Returns a dense layer, whose first weights are the initializer's times `scale`."""
        return nn.Dense(width, dot_general=multiply, **initial(self.initializer, scale))

    def activate(self, x: jax.Array) -> jax.Array:
        return getattr(nn, self.activation)(x)


@configurable
class MLP(Network):
    """Dense layers on the flat observation.

    Attributes:
        min_vals: with `max_vals`, the range of each input, which is rescaled to [-1, 1].
        max_vals: the upper ends.
    """

    hidden: tuple[Count, ...] = (512, 512)
    min_vals: tuple[float, ...] | None = None
    max_vals: tuple[float, ...] | None = None

    def encode(self, x: jax.Array) -> jax.Array:
        if self.min_vals is None:
            return x
        return 2 * _rescaled(x, self.min_vals, self.max_vals) - 1

    def review(self, task: Task, binding: str) -> Iterator[Finding]:
        yield _range_rule("MLP", task, self.min_vals, self.max_vals)


@configurable
class FourierBasis(Network):
    """Cosines of every whole-number mix of the inputs (Konidaris et al., 2011).

    Attributes:
        order: the largest multiple of an input.
        min_vals: with `max_vals`, the range of each input. Without them it is [0, 1].
        max_vals: the upper ends.
    """

    hidden: tuple[Count, ...] = ()
    order: Count = 3
    min_vals: tuple[float, ...] | None = None
    max_vals: tuple[float, ...] | None = None

    def encode(self, x: jax.Array) -> jax.Array:
        x = x if self.min_vals is None else _rescaled(x, self.min_vals, self.max_vals)
        mixes = list(itertools.product(range(self.order + 1), repeat=x.shape[1]))[1:]
        return jnp.cos(jnp.pi * x @ np.array(mixes, np.float32).T)

    def review(self, task: Task, binding: str) -> Iterator[Finding]:
        yield _range_rule("FourierBasis", task, self.min_vals, self.max_vals)
        yield Rule(
            "FourierBasis.order",
            _input_size(task) * math.log(self.order + 1) <= math.log(MAX_FOURIER_FEATURES),
            f"{_input_size(task):,} inputs would give over {MAX_FOURIER_FEATURES:,} features.",
            f"lower the order, or set {binding} = @MLP().",
        )
        if not self.hidden:
            yield Unused("FourierBasis.activation", "FourierBasis.hidden is empty")
            yield Unused("FourierBasis.layer_norm", "FourierBasis.hidden is empty")


@configurable
class NatureNetwork(Network):
    """The convolutions of Mnih et al. (2015).

    Attributes:
        convolutions: the channels, kernel size and stride of each.
        padding: Dopamine pads ('SAME'), and the paper does not ('VALID').
        contrast: if set, each frame has its mean taken off, and is multiplied by this.
        motion: if set, each frame but the last gives way to its change to the next one, multiplied
            by this and squashed. A faint thing that moves then stands out from all that is still.
    """

    convolutions: tuple[tuple[Count, Count, Count], ...] = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
    padding: Literal["SAME", "VALID"] = "SAME"
    contrast: Positive | None = None
    motion: Positive | None = None

    def emphasised(self, x: jax.Array) -> jax.Array:
        """Applies `motion` and `contrast`."""
        changes = []
        if self.motion:
            changes, x = [2 * nn.soft_sign(self.motion * jnp.diff(x))], x[..., -1:]
        if self.contrast:
            mean = x.mean(1, keepdims=True).mean(2, keepdims=True)  # Both at once is slower.
            x = self.contrast * (x - mean)
        return jnp.concatenate([*changes, x], axis=-1)

    def encode(self, x: jax.Array) -> jax.Array:
        x = self.emphasised(x)
        for channels, size, stride in self.convolutions:
            layer = nn.Conv(
                channels, (size, size), stride, self.padding, **initial(self.initializer)
            )
            x = self.activate(layer(x))
        return x

    def review(self, task: Task, binding: str) -> Iterator[Finding]:
        yield _image_rule(task, binding)
        if task.is_image and self.motion:
            is_film = task.stack_size > 1 and task.observation_shape[2:] in ((), (1,))
            cause = "it needs a stack of two or more grey frames."
            yield Rule("NatureNetwork.motion", is_film, cause, "set it to None.")
        if task.is_image and self.padding == "VALID":
            side = min(task.observation_shape[:2])
            for _, size, stride in self.convolutions:
                side = (side - size) // stride + 1
            cause = f"frames of {task.observation_shape} are too small for these convolutions."
            yield Rule("NatureNetwork.padding", side > 0, cause, "use 'SAME', or smaller kernels.")


@configurable
class ImpalaNetwork(Network):
    """The residual network of Espeholt et al. (2018).

    Attributes:
        channels: of each stage, which halves the image's side.
        num_blocks: the residual blocks in a stage.
    """

    channels: tuple[Count, ...] = (16, 32, 32)
    num_blocks: Whole = 2

    def encode(self, x: jax.Array) -> jax.Array:
        for channels in self.channels:
            x = nn.Conv(channels, (3, 3), **initial(self.initializer))(x)
            x = nn.max_pool(x, (3, 3), (2, 2), "SAME")
            for _ in range(self.num_blocks):
                inner = nn.Conv(channels, (3, 3))(self.activate(x))
                x = x + nn.Conv(channels, (3, 3))(self.activate(inner))
        return self.activate(x)

    def review(self, task: Task, binding: str) -> Iterator[Finding]:
        yield _image_rule(task, binding)


def _input_size(task: Task) -> int:
    return task.stack_size * math.prod(task.observation_shape)


def _rescaled(x: jax.Array, low: object, high: object) -> jax.Array:
    low, high = np.array(low, np.float32), np.array(high, np.float32)
    return (x.reshape(len(x), -1) - low) / (high - low)


def _range_rule(
    owner: str, task: Task, low: tuple[float, ...] | None, high: tuple[float, ...] | None
) -> Rule:
    sizes = [len(bound or ()) for bound in (low, high)]
    fits = sizes == [_input_size(task)] * 2 and bool(np.all(np.less(low or (), high or ())))
    return Rule(
        f"{owner}.min_vals",
        fits or (low is None and high is None),
        f"the observation has {_input_size(task)} numbers; min_vals has {sizes[0]}, "
        f"and max_vals {sizes[1]}.",
        "give both one value for each, with min below max, or set both to None.",
    )


def _image_rule(task: Task, binding: str) -> Rule:
    return Rule(
        binding,
        task.is_image,
        f"this network takes uint8 images, and the observations are "
        f"{np.dtype(task.observation_dtype)} of shape {task.observation_shape}.",
        f"set {binding} = @MLP().",
    )
