"""Convolutions of stride 2 and their transposes, with no padding, as matrix products.

On a CPU, XLA's own put zeros between the pixels and multiply those too, which takes several times
as long. Here each 2×2 block of pixels becomes one pixel with four times the channels, so that the
stride is 1. Cutting patches and adding them back up are then each other's gradient.
"""

import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp


class Convolution(nn.Module):
    """Its kernel has an even size."""

    features: int
    size: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        batch, side, _, depth = x.shape
        taps, count = self.size // 2, side // 2
        blocks = x[:, : 2 * count, : 2 * count].reshape(batch, count, 2, count, 2, depth)
        patches = _patches(blocks.swapaxes(2, 3).reshape(batch, count, count, -1), taps)
        kernel, bias = _parameters(self, depth)
        return _product(patches, _by_block(kernel).reshape(-1, self.features)) + bias


class Deconvolution(nn.Module):
    features: int
    size: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        batch, side, _, depth = x.shape
        taps, (kernel, bias) = (self.size + 1) // 2, _parameters(self, depth)
        if side == 1:  # Nothing overlaps.
            return jnp.einsum("bi,hwio->bhwo", x[:, 0, 0], kernel) + bias
        matrix = jnp.moveaxis(_by_block(kernel), -2, 0).reshape(depth, -1)
        # The bias goes in while channels are many, where its gradient is quick to sum.
        blocks = _overlap(_product(x, matrix), taps) + jnp.tile(bias, 4)
        count, end = side + taps - 1, 2 * (side - 1) + self.size
        pixels = blocks.reshape(batch, count, count, 2, 2, -1).swapaxes(2, 3)
        return pixels.reshape(batch, 2 * count, 2 * count, -1)[:, :end, :end]


def _parameters(layer: Convolution | Deconvolution, depth: int) -> tuple[jax.Array, jax.Array]:
    shape = (layer.size, layer.size, depth, layer.features)
    kernel = layer.param("kernel", nn.initializers.xavier_uniform(), shape)
    return kernel, layer.param("bias", nn.initializers.zeros, (layer.features,))


def _by_block(kernel: jax.Array) -> jax.Array:
    """Returns [taps, taps, 2, 2, in, out], with a last row and column of zeros if need be."""
    odd, taps = (0, len(kernel) % 2), (len(kernel) + 1) // 2
    kernel = jnp.pad(kernel, (odd, odd, (0, 0), (0, 0)))
    return kernel.reshape(taps, 2, taps, 2, *kernel.shape[2:]).swapaxes(1, 2)


def _product(x: jax.Array, matrix: jax.Array) -> jax.Array:
    return (x.reshape(-1, len(matrix)) @ matrix).reshape(*x.shape[:-1], -1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _patches(x: jax.Array, taps: int) -> jax.Array:
    """Gives each pixel the channels of the taps × taps pixels from it on."""
    count, offsets = x.shape[1] - taps + 1, itertools.product(range(taps), repeat=2)
    x = jax.lax.optimization_barrier(x)
    return jnp.concatenate([x[:, i : i + count, j : j + count] for i, j in offsets], axis=-1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _overlap(patches: jax.Array, taps: int) -> jax.Array:
    """Adds each part of each patch back where it came from."""
    offsets, parts = itertools.product(range(taps), repeat=2), jnp.split(patches, taps**2, axis=-1)
    padded = [
        jnp.pad(part, ((0, 0), (i, taps - 1 - i), (j, taps - 1 - j), (0, 0)))
        for (i, j), part in zip(offsets, parts, strict=True)
    ]
    return jax.lax.optimization_barrier(functools.reduce(jnp.add, padded))


_patches.defvjp(lambda x, taps: (_patches(x, taps), None), lambda taps, _, g: (_overlap(g, taps),))
_overlap.defvjp(lambda x, taps: (_overlap(x, taps), None), lambda taps, _, g: (_patches(g, taps),))
