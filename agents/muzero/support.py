"""Values and rewards as distributions over the integers from -S to S, on a squashed scale."""

import jax
import jax.numpy as jnp

SLOPE = 0.001  # Keeps the squashing invertible (Pohlen et al., 2018).


def encode(x: jax.Array, size: int) -> jax.Array:
    """Returns probabilities [..., 2 × size + 1], shared by the two integers around squashed x."""
    squashed = jnp.sign(x) * (jnp.sqrt(jnp.abs(x) + 1) - 1) + SLOPE * x
    distance = jnp.clip(squashed, -size, size)[..., None] - jnp.arange(-size, size + 1)
    return jnp.maximum(0, 1 - jnp.abs(distance))


def decode(logits: jax.Array) -> jax.Array:
    """Returns the numbers [...] that logits [..., 2S + 1] stand for."""
    size = logits.shape[-1] // 2
    mean = (jax.nn.softmax(logits) * jnp.arange(-size, size + 1)).sum(axis=-1)
    shifted = jnp.abs(mean) + 1 + SLOPE
    # The quadratic's root, in the form that does not cancel in float32.
    root = 2 * shifted / (jnp.sqrt(1 + 4 * SLOPE * shifted) + 1)
    return jnp.sign(mean) * (root**2 - 1)
