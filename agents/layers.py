"""Layers and initial weights that Flax lacks."""

import math
from collections.abc import Callable
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from ginrl.agents.products import multiply

Layer = Callable[[int], Callable[[jax.Array], jax.Array]]  # Makes a dense layer of some width.

Initializer = Literal["xavier", "rainbow", "he", "lecun", "orthogonal", "pytorch", "caffe"]
INITIALIZERS: dict[Initializer, nn.initializers.Initializer] = {
    "xavier": nn.initializers.xavier_uniform(),
    "rainbow": nn.initializers.variance_scaling(1 / math.sqrt(3), "fan_in", "uniform"),
    "he": nn.initializers.he_uniform(),
    "lecun": nn.initializers.lecun_normal(),
    "orthogonal": nn.initializers.orthogonal(math.sqrt(2)),
    "pytorch": nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform"),
    "caffe": nn.initializers.lecun_uniform(),
}


def initial(name: Initializer, scale: float = 1.0) -> dict[str, Any]:
    """Returns the arguments that set a Flax layer's first weights, times `scale`, and biases."""
    bound = 0.0  # Flax tells only the kernel of the layer's inputs, and makes the kernel first.

    def kernel(key: jax.Array, shape: tuple[int, ...], dtype: Any) -> jax.Array:
        nonlocal bound
        bound = scale / math.sqrt(math.prod(shape[:-1]))
        return scale * INITIALIZERS[name](key, shape, dtype)

    def bias(key: jax.Array, shape: tuple[int, ...], dtype: Any) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    return {"kernel_init": kernel} | ({"bias_init": bias} if name == "pytorch" else {})


class NoisyDense(nn.Module):
    """A dense layer with learned, factorised Gaussian noise (Fortunato et al., 2018).

    A batch shares one draw from the "noise" stream. Without that stream there is no noise.
    """

    features: int
    initial_noise: float

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        bound = 1 / math.sqrt(x.shape[-1])

        def weights(name: str, *shape: int) -> tuple[jax.Array, jax.Array]:
            mean = self.param(name, jax.random.uniform, shape, jnp.float32, -bound, bound)
            spread = nn.initializers.constant(self.initial_noise * bound)
            return mean, self.param(f"{name}_noise", spread, shape)

        def noise(size: int) -> jax.Array:
            draw = jax.random.normal(self.make_rng("noise"), (size,))
            return jnp.sign(draw) * jnp.sqrt(jnp.abs(draw))

        kernel, kernel_noise = weights("kernel", x.shape[-1], self.features)
        bias, bias_noise = weights("bias", self.features)
        y = multiply(x, kernel) + bias
        if not self.has_rng("noise"):
            return y
        # Scaling inputs and outputs spares building the noisy matrix.
        spread = multiply(x * noise(x.shape[-1]), kernel_noise) + bias_noise
        return y + spread * noise(self.features)
