"""Random changes to the images that are learned from."""

import abc

import jax
import jax.numpy as jnp

from ginrl.config.hints import NonNegative, Whole
from ginrl.config.registry import configurable


class Augmentation(abc.ABC):
    @abc.abstractmethod
    def __call__(self, images: jax.Array, key: jax.Array) -> jax.Array:
        """Returns changed images [B, H, W, C]."""


@configurable
class RandomShift(Augmentation):
    """Shifts each image and scales its brightness, as in DrQ (Kostrikov et al., 2021).

    Attributes:
        padding: the largest shift, in pixels. The edge is repeated.
        intensity: the deviation of the brightness factor, which is clipped at two deviations.
    """

    padding: Whole = 4
    intensity: NonNegative = 0.05

    def __call__(self, images: jax.Array, key: jax.Array) -> jax.Array:
        shift_key, intensity_key = jax.random.split(key)
        margin = (self.padding, self.padding)
        padded = jnp.pad(images, [(0, 0), margin, margin, (0, 0)], mode="edge")
        corners = jax.random.randint(shift_key, (len(images), 2), 0, 2 * self.padding + 1)
        crop = jax.vmap(lambda image, at: jax.lax.dynamic_slice(image, (*at, 0), images.shape[1:]))
        draws = jax.random.normal(intensity_key, (len(images), 1, 1, 1))
        return crop(padded, corners) * (1 + self.intensity * jnp.clip(draws, -2, 2))
