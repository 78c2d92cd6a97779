"""The learned model: representation, dynamics and prediction, and their unrolled loss."""

from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ginrl.agents.muzero import support
from ginrl.agents.muzero.networks import Architecture
from ginrl.agents.muzero.targets import Targets
from ginrl.envs.base import Task

MIN_RANGE = 1e-5
ACTIVATION_COPIES = 4  # What XLA allocates for each layer's output, with its gradient.


class Unrolled(NamedTuple):
    """Logits for B positions and the K steps after each."""

    value: jax.Array  # [B, K + 1, 2S + 1]
    policy: jax.Array  # [B, K + 1, A]
    reward: jax.Array  # [B, K, 2S + 1]


class _Function(nn.Module):
    network: Architecture
    task: Task
    support_size: int
    training: bool = False  # Normalises by the batch's statistics, and not by the running ones.


class _Representation(_Function):
    @nn.compact
    def __call__(self, observation: jax.Array) -> jax.Array:
        return rescale(self.network.represent(self.task, observation, self.training))


class _Dynamics(_Function):
    @nn.compact
    def __call__(self, state: jax.Array, action: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = self.network.advance(self.task, state, action, self.training)
        return rescale(state), self.network.head("reward", state, 2 * self.support_size + 1)


class _Prediction(_Function):
    @nn.compact
    def __call__(self, state: jax.Array) -> tuple[jax.Array, jax.Array]:
        features = self.network.deepen(state, self.training)
        value = self.network.head("value", features, 2 * self.support_size + 1)
        return value, self.network.head("policy", features, self.task.num_actions)


class Model(_Function):
    """The three functions. States are rescaled to [0, 1], and all else comes out as logits.

    Attributes:
        represent: from stacks to states.
        advance: from states and actions to the next states and the rewards on the way.
        predict: from states to values and policies.
    """

    def setup(self) -> None:
        settings = (self.network, self.task, self.support_size, self.training)
        self.represent = _Representation(*settings)
        self.advance = _Dynamics(*settings)
        self.predict = _Prediction(*settings)

    def __call__(self, observation: jax.Array, actions: jax.Array) -> Unrolled:
        """Unrolls the model from stacks [B, S, ...] along actions [B, K]."""

        def step(model: Model, state: jax.Array, action: jax.Array) -> tuple[jax.Array, Any]:
            state, reward = model.advance(state, action)
            state = optax.scale_gradient(state, 0.5)
            return state, (state, reward)

        first = self.represent(observation)
        unroll = nn.scan(
            step,
            variable_broadcast="params",
            variable_carry="batch_stats",
            split_rngs={"params": False},
        )
        _, (later, reward) = unroll(self, first, actions.T)
        # Predictions do not feed the next step, so one large batch serves all of them.
        states = jnp.concatenate([first[None], later])
        logits = self.predict(states.reshape(-1, *first.shape[1:]))
        value, policy = (x.reshape(*states.shape[:2], -1) for x in logits)
        return Unrolled(*(x.swapaxes(0, 1) for x in (value, policy, reward)))

    @nn.nowrap
    def initial_weights(self, key: jax.Array, **options: Any) -> Any:
        """Returns new variables. `options` go to Flax's `init`."""

        def call_each(model: Model) -> None:
            state = model.represent(jnp.asarray(self.task.blank_observations(1)))
            model.predict(model.advance(state, jnp.zeros(1, jnp.int32))[0])

        return self.init(key, method=call_each, **options)

    @nn.nowrap
    def activation_bytes(self, unroll_steps: int) -> int:
        """Returns about what one position takes while its gradient is worked out."""
        outputs = jax.eval_shape(
            lambda: self.initial_weights(
                jax.random.key(0), capture_intermediates=True, mutable=True
            )
        )["intermediates"]
        calls = {"represent": 1, "advance": unroll_steps, "predict": unroll_steps + 1}
        sizes = [
            times * x.size for name, times in calls.items() for x in jax.tree.leaves(outputs[name])
        ]
        return 4 * ACTIVATION_COPIES * (self.task.blank_observations().size + sum(sizes))


def rescale(state: jax.Array) -> jax.Array:
    """Maps each vector [B, F], or each channel of [B, H, W, C], to [0, 1] by its own range."""
    axes = (1, 2) if state.ndim == 4 else -1
    low = state.min(axes, keepdims=True)
    span = state.max(axes, keepdims=True) - low
    return (state - low) / jnp.where(span < MIN_RANGE, span + MIN_RANGE, span)


def unrolled_losses(logits: Unrolled, targets: Targets) -> dict[str, jax.Array]:
    """Returns the value, policy and reward cross-entropies [B], each summed over the steps.

    The gradient of each step after the first is scaled by `targets.gradient_scale`.
    """
    chex.assert_equal_shape([logits.policy, targets.policy])
    size, known = logits.value.shape[-1] // 2, targets.known
    value = optax.softmax_cross_entropy(logits.value, support.encode(targets.value, size))
    policy = optax.softmax_cross_entropy(logits.policy, targets.policy)
    reward = optax.softmax_cross_entropy(logits.reward, support.encode(targets.reward, size))

    def later(losses: jax.Array) -> jax.Array:
        total, scale = losses.sum(axis=1), targets.gradient_scale
        return scale * total + jax.lax.stop_gradient((1 - scale) * total)

    return {
        "value_loss": value[:, 0] + later((known * value)[:, 1:]),
        "policy_loss": policy[:, 0] + later((known * policy)[:, 1:]),
        "reward_loss": later(known[:, :-1] * reward),
    }
