"""The three networks together: at the wheel of a real game, or in a dream."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ginrl.agents.compiling import draw_seed
from ginrl.agents.world_models.controls import Controls
from ginrl.agents.world_models.memory import Carry, Recurrence
from ginrl.agents.world_models.vae import Autoencoder, draw_latent
from ginrl.experiment.agent import Actor, Weights

# By the driver's value and not its identity, so a worker compiles once for all its jobs.
_compiled = functools.partial(jax.jit, static_argnums=0)


class Dreamer(NamedTuple):
    """P controllers, each in R dreams."""

    z: jax.Array  # [P, R, Z]
    carry: Carry
    first: jax.Array  # [P, R]


@dataclass(frozen=True)
class Driver:
    """Weights hold "vae", "memory", and "controller": a flat vector, as CMA-ES has it."""

    vision: Autoencoder
    memory: Recurrence
    controls: Controls
    sees_cell: bool
    has_bias: bool

    @property
    def controller_size(self) -> int:
        inputs = self.memory.latent_size + self.memory.units * (1 + self.sees_cell) + self.has_bias
        return inputs * self.controls.size

    def actor(self, weights: Weights, rng: np.random.Generator) -> Actor:
        carry, weights = None, jax.device_put(weights)

        def act(observation: np.ndarray, first: np.ndarray) -> np.ndarray:
            nonlocal carry
            if carry is None:
                carry, first = self.memory.blank(len(first)), np.ones_like(first)
            command, carry = self.drive(weights, carry, observation[:, -1], first, draw_seed(rng))
            return self.controls.action(np.asarray(command))

        return act

    @_compiled
    def drive(
        self, weights: Weights, carry: Carry, frames: jax.Array, first: jax.Array, seed: jax.Array
    ) -> tuple[jax.Array, Carry]:
        """Returns commands [B, A]. As in training, the latent is sampled."""
        code: Any = self.vision.apply({"params": weights["vae"]}, frames, method="encode")
        z = draw_latent(code[0], code[1], jax.random.key(seed))
        return self._react(weights["memory"], weights["controller"], z, carry.cleared(first), first)

    @_compiled
    def dream_lengths(
        self, memory: Weights, controllers: jax.Array, codes: jax.Array, temperature: Any, seed: Any
    ) -> jax.Array:
        """Returns the steps [P, R] that each controller lasts, from each first frame's code.

        All controllers meet the same random numbers, which makes their ranking less noisy.
        """
        first_key, key = jax.random.split(jax.random.key(seed))
        dreamer = self._fall_asleep(codes, len(controllers), first_key)

        def is_running(loop: tuple[Any, ...]) -> jax.Array:
            return (loop[0] < self.controls.task.time_limit) & loop[2].any()

        def advance(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            time, dreamer, alive, lengths = loop
            step_key = jax.random.fold_in(key, time)
            dreamer, ends = self.dream_step(memory, controllers, dreamer, temperature, step_key)
            return time + 1, dreamer, alive & ~ends, lengths + alive

        start = (0, dreamer, dreamer.first, jnp.zeros(dreamer.first.shape, int))
        return jax.lax.while_loop(is_running, advance, start)[-1]

    @functools.partial(jax.jit, static_argnums=(0, 3))
    def dream_latents(
        self, weights: Weights, code: jax.Array, steps: int, temperature: Any, seed: Any
    ) -> jax.Array:
        """Returns the latents [steps, Z] of the controller's dreams, each from this first frame."""
        memory, controllers = weights["memory"], weights["controller"][None]
        first_key, key = jax.random.split(jax.random.key(seed))
        start = self._fall_asleep(code[None], 1, first_key)

        def advance(dreamer: Dreamer, key: jax.Array) -> tuple[Dreamer, jax.Array]:
            following, ends = self.dream_step(memory, controllers, dreamer, temperature, key)
            restart = functools.partial(jnp.where, ends[0, 0])
            return jax.tree.map(restart, start, following), dreamer.z[0, 0]

        return jax.lax.scan(advance, start, jax.random.split(key, steps))[1]

    def dream_step(
        self, memory: Weights, controllers: jax.Array, dreamer: Dreamer, temperature: Any, key: Any
    ) -> tuple[Dreamer, jax.Array]:
        """Also returns which dreams end. That is a threshold, at any temperature."""
        _, carry = self._react(memory, controllers, *dreamer)
        prediction: Any = self.memory.apply({"params": memory}, carry.hidden, method="predict")
        keys, shape = jax.random.split(key), dreamer.z.shape[1:]
        draws = jax.random.uniform(keys[0], shape), jax.random.normal(keys[1], shape)
        z = prediction.sample(temperature, *draws)
        return Dreamer(z, carry, jnp.zeros_like(dreamer.first)), prediction.end_logit > 0

    def _fall_asleep(self, codes: jax.Array, count: int, key: jax.Array) -> Dreamer:
        codes, shape = codes.astype(jnp.float32), (count, len(codes))
        z = jnp.tile(draw_latent(codes[:, 0], codes[:, 1], key), (count, 1, 1))
        return Dreamer(z, self.memory.blank(*shape), jnp.ones(shape, bool))

    def _react(
        self, memory: Weights, controller: jax.Array, z: jax.Array, carry: Carry, first: jax.Array
    ) -> tuple[jax.Array, Any]:
        """The controller sees the memory as it is before this step enters it."""
        seen = [z, *[carry.cell] * self.sees_cell, carry.hidden]
        seen += [jnp.ones_like(z[..., :1])] * self.has_bias
        matrix = controller.reshape(*controller.shape[:-1], -1, self.controls.size)
        command = self.controls.command(jnp.tanh(jnp.concatenate(seen, axis=-1) @ matrix))
        return command, self.memory.apply(
            {"params": memory}, carry, z, command, first, method="step"
        )
