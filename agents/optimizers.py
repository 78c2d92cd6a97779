"""Optimizers, on Optax."""

import abc
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from ginrl.config.hints import Count, Decay, NonNegative, Positive, Range
from ginrl.config.registry import configurable


class Trainable(NamedTuple):
    """Parameters, with their optimizer's state."""

    params: Any
    moments: optax.OptState


@dataclass(frozen=True, kw_only=True)
class Optimizer(abc.ABC):
    """Turns gradients into new parameters.

    Attributes:
        learning_rate: the size of a step.
        anneal_steps: if set, the rate falls linearly to 0 over this many gradient steps.
        decay_rate: the rate is also multiplied by this, smoothly, in every `decay_steps` steps.
        decay_steps: see `decay_rate`.
        final_learning_rate: annealing and decay lead to this rate, and not to 0.
        weight_decay: this multiple of the parameters is added to the gradient (L2, not AdamW).
        max_gradient_norm: if set, a longer gradient is scaled down to this length.
        max_gradient_value: if set, each element of the gradient is clipped to ± this.
    """

    learning_rate: Positive = 6.25e-5
    anneal_steps: Count | None = None
    decay_rate: Annotated[float, Range(0, 1, open_low=True)] = 1.0
    decay_steps: Count = 1_000
    final_learning_rate: NonNegative = 0.0
    weight_decay: NonNegative = 0.0
    max_gradient_norm: Positive | None = None
    max_gradient_value: Positive | None = None

    @abc.abstractmethod
    def transformation(self, learning_rate: optax.ScalarOrSchedule) -> optax.GradientTransformation:
        """Returns the Optax optimizer for this rate."""

    def decay_term(self) -> optax.GradientTransformation:
        """Returns what adds the weight decay to a gradient."""
        return optax.add_decayed_weights(self.weight_decay)

    def unused(self) -> Iterator[tuple[str, str]]:
        """Yields each parameter that the others leave without effect, and why."""
        if self.decay_rate == 1:
            yield "decay_steps", "decay_rate is 1"
        if not self._is_scheduled:
            yield "final_learning_rate", "neither anneal_steps nor decay_rate is set"

    def start(self, params: Any) -> Trainable:
        return Trainable(params, self._chain.init(params))

    def step(self, trainable: Trainable, gradients: Any) -> Trainable:
        updates, moments = self._chain.update(gradients, trainable.moments, trainable.params)
        return Trainable(optax.apply_updates(trainable.params, updates), moments)

    @property
    def _is_scheduled(self) -> bool:
        return bool(self.anneal_steps) or self.decay_rate < 1

    @functools.cached_property
    def _chain(self) -> optax.GradientTransformation:
        rate = self._rate if self._is_scheduled else self.learning_rate
        decay = [self.decay_term()] if self.weight_decay else []
        clip = [optax.clip_by_global_norm(self.max_gradient_norm)] if self.max_gradient_norm else []
        clip += [optax.clip(self.max_gradient_value)] if self.max_gradient_value else []
        return optax.chain(*clip, *decay, self.transformation(rate))

    def _rate(self, count: Any) -> Any:
        left = jnp.maximum(0, 1 - count / self.anneal_steps) if self.anneal_steps else 1
        falling = (self.learning_rate - self.final_learning_rate) * left
        return self.final_learning_rate + falling * self.decay_rate ** (count / self.decay_steps)


@configurable
class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015).

    Attributes:
        beta1: the decay of the mean gradient.
        beta2: the decay of the mean squared gradient.
        eps: added to the denominator.
        eps_before_correction: adds it before the bias correction, as TensorFlow 1 does.
    """

    beta1: Decay = 0.9
    beta2: Decay = 0.999
    eps: Positive = 1.5e-4
    eps_before_correction: bool = False

    def transformation(self, learning_rate: optax.ScalarOrSchedule) -> optax.GradientTransformation:
        if not self.eps_before_correction:
            return optax.adam(learning_rate, self.beta1, self.beta2, self.eps)
        scheduled = optax.inject_hyperparams(optax.adam, static_args=("b1", "b2", "eps_root"))
        return scheduled(
            learning_rate,
            self.beta1,
            self.beta2,
            eps=lambda count: self.eps / jnp.sqrt(1 - self.beta2 ** (count + 1)),
        )


@configurable
class Muon(Optimizer):
    """Moves each kernel equally far in all of its directions (Jordan et al., 2024).

    Steps are about as long as Adam's at the same rate (Liu et al., 2025). Biases are trained by
    Adam, with Nesterov momentum.

    Attributes:
        momentum: the decay of the mean gradient.
        iterations: of Newton-Schulz, which evens the directions out. Each is three products.
    """

    learning_rate: Positive = 1e-3
    momentum: Decay = 0.95
    iterations: Count = 5

    def transformation(self, learning_rate: optax.ScalarOrSchedule) -> optax.GradientTransformation:
        def axes(leaf: jax.Array) -> Any:
            *inputs, outputs = range(leaf.ndim or 1)
            return optax.contrib.MuonDimensionNumbers(tuple(inputs), outputs) if inputs else None

        return optax.contrib.muon(
            learning_rate,
            ns_steps=self.iterations,
            beta=self.momentum,
            muon_weight_dimension_numbers=functools.partial(jax.tree.map, axes),
            consistent_rms=0.2,
        )


@configurable
class RMSProp(Optimizer):
    """RMSProp with epsilon under the root. The defaults are DQN's, as TensorFlow 1 computes them.

    Attributes:
        decay: of the running means.
        eps: added under the root.
        centered: divides by the gradient's deviation, and not by its root mean square.
        momentum: of the steps.
        initial_scale: the mean square at the start: 1 in TensorFlow 1, and 0 in Optax.
    """

    learning_rate: Positive = 2.5e-4
    decay: Decay = 0.95
    eps: Positive = 1e-5
    centered: bool = True
    momentum: Decay = 0.0
    initial_scale: NonNegative = 1.0

    def transformation(self, learning_rate: optax.ScalarOrSchedule) -> optax.GradientTransformation:
        return optax.rmsprop(
            learning_rate,
            self.decay,
            self.eps,
            self.initial_scale,
            centered=self.centered,
            momentum=self.momentum or None,
        )


@configurable
class SGD(Optimizer):
    """Plain gradient descent.

    Attributes:
        momentum: of the steps.
        caffe_biases: biases learn at twice the rate and do not decay, as is usual in Caffe.
    """

    momentum: Decay = 0.0
    caffe_biases: bool = False

    def transformation(self, learning_rate: optax.ScalarOrSchedule) -> optax.GradientTransformation:
        descent = optax.sgd(learning_rate, self.momentum or None)
        if not self.caffe_biases:
            return descent
        return optax.chain(descent, optax.masked(optax.scale(2), _mask(biases=True)))

    def decay_term(self) -> optax.GradientTransformation:
        mask = _mask(biases=False) if self.caffe_biases else None
        return optax.add_decayed_weights(self.weight_decay, mask)


def _mask(*, biases: bool) -> Callable[[Any], Any]:
    return lambda params: jax.tree.map(lambda leaf: (leaf.ndim == 1) == biases, params)
