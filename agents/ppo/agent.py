"""The PPO agent."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ginrl.agents.compiling import compiled, draw_seed
from ginrl.agents.distributions import Gaussian, Softmax
from ginrl.agents.networks import MLP, Network, as_input
from ginrl.agents.optimizers import Adam, Optimizer, Trainable
from ginrl.agents.ppo import maths
from ginrl.agents.ppo.maths import Moments
from ginrl.config.findings import Finding, Rule
from ginrl.config.hints import Count, Fraction, NonNegative, Positive
from ginrl.config.registry import configurable
from ginrl.envs.base import Task
from ginrl.envs.player import Step
from ginrl.experiment.agent import Agent, Metrics, Weights, Work


class ActorCritic(nn.Module):
    """Returns the parameters [B, size] of the action's distribution, and the value [B]."""

    network: Network
    task: Task
    shared: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        size = self.task.num_actions or len(self.task.action_low)
        hidden = self.network(x)
        policy = nn.Dense(size, kernel_init=nn.initializers.orthogonal(0.01))(hidden)
        if not self.task.num_actions:
            log_std = self.param("log_std", nn.initializers.zeros, (size,))
            policy = jnp.hstack([policy, jnp.broadcast_to(log_std, policy.shape)])
        hidden = hidden if self.shared else self.network(x)
        return policy, nn.Dense(1, kernel_init=nn.initializers.orthogonal())(hidden)[:, 0]


class Rollout(NamedTuple):
    """T steps of N environments."""

    observation: Any  # [T, N, S, ...]
    action: Any  # [T, N, ...]
    reward: Any  # [T, N]
    ended: Any  # [T, N]
    last_value: Any  # [T, N], of what followed, where the episode or the rollout stops.


class Learner(NamedTuple):
    online: Trainable
    observations: Moments | None
    returns: Moments
    running_return: jax.Array  # [N]


class Sample(NamedTuple):
    """What a gradient step needs of each step."""

    observation: jax.Array
    action: jax.Array
    log_probability: jax.Array
    value: jax.Array
    advantage: jax.Array


@dataclass
class PPOState:
    learner: Learner
    rollout: Rollout
    rng: np.random.Generator
    filled: int = 0


@configurable
class PPO(Agent[PPOState]):
    """Proximal Policy Optimization, with generalized advantages (Schulman et al., 2017).

    Attributes:
        update_period: the steps of a rollout, over all environments.
        num_epochs: the passes over each rollout.
        batch_size: the steps in a gradient step.
        gamma: the discount.
        lambda_: the decay of the advantage's trace.
        epsilon: how far the probability ratio may move from 1 to the policy's gain.
        vf_coefficient: the weight of the value loss.
        entropy_coefficient: the weight of the entropy bonus.
        clip_critic_loss: limits the value's gain to a move of `epsilon` too.
        normalize_observations: by their running mean and deviation, updated at each rollout.
        normalize_rewards: by the running deviation of their discounted sum.
        greedy_evaluation: evaluates the likeliest action, and not a drawn one.
        network: the form of the actor and of the critic.
        shared_network: both read the same features.
        optimizer: takes the gradient steps.
    """

    update_period: Count = 2048
    num_epochs: Count = 10
    batch_size: Count = 64
    gamma: Fraction = 0.99
    lambda_: Fraction = 0.95
    epsilon: Positive = 0.2
    vf_coefficient: NonNegative = 0.5
    entropy_coefficient: NonNegative = 0.0
    clip_critic_loss: bool = True
    normalize_observations: bool = False
    normalize_rewards: bool = False
    greedy_evaluation: bool = False
    network: Network = MLP(hidden=(64, 64), activation="tanh", initializer="orthogonal")
    shared_network: bool = False
    optimizer: Optimizer = Adam(learning_rate=3e-4, eps=1e-5, max_gradient_norm=0.5)

    def start(self, rng: np.random.Generator, replay_dir: Path) -> PPOState:
        shape = (self.update_period // self.num_envs, self.num_envs)
        rollout = Rollout(
            observation=self.task.blank_observations(*shape),
            action=np.zeros((*shape, *self.task.action_shape), self.task.action_dtype),
            reward=np.zeros(shape, np.float32),
            ended=np.zeros(shape, bool),
            last_value=np.zeros(shape, np.float32),
        )
        return PPOState(self._initialise(draw_seed(rng)), rollout, rng)

    def act(self, state: PPOState, observation: np.ndarray) -> np.ndarray:
        learner = state.learner
        policy = self._policy(learner.online.params, learner.observations, observation)
        return self._distribution.sample(np.asarray(policy), state.rng)

    def observe(self, state: PPOState, step: Step) -> Metrics | None:
        rollout, learner, t = state.rollout, state.learner, state.filled
        rollout.observation[t], rollout.action[t] = step.observation, step.action
        rollout.reward[t], rollout.ended[t] = step.reward, step.terminated | step.truncated
        state.filled = (t + 1) % len(rollout.reward)
        rollout.last_value[t] = 0
        if not state.filled or step.truncated.any():
            value = self._value(learner.online.params, learner.observations, step.next_observation)
            rollout.last_value[t] = np.where(step.terminated, 0, value)
        if state.filled:
            return None
        orders = [state.rng.permutation(self.update_period) for _ in range(self.num_epochs)]
        learner, samples = self._prepare(learner, rollout)
        online, metrics = learner.online, []
        for batches in np.array(orders, np.int32).reshape(self._batches_shape):
            online, means = self._descend(online, learner.observations, samples, batches)
            metrics.append(means)
        # Waiting keeps the next step from writing into a rollout that is still being read.
        state.learner = learner._replace(online=jax.block_until_ready(online))
        return jax.tree.map(lambda *values: np.mean(values), *metrics)

    def weights(self, state: PPOState) -> Weights:
        moments = state.learner.observations
        return {
            "params": state.learner.online.params,
            "observations": moments and moments._asdict(),
        }

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        policy = np.asarray(self._policy(weights["params"], _moments(weights), observation))
        distribution = self._distribution
        return (
            distribution.mode(policy)
            if self.greedy_evaluation
            else distribution.sample(policy, rng)
        )

    def adopt(self, state: PPOState, weights: Weights) -> None:
        online = self.optimizer.start(weights["params"])
        state.learner = state.learner._replace(online=online, observations=_moments(weights))

    @property
    def warm_up_steps(self) -> int:
        return self.update_period - 1

    def review(self, total_steps: int) -> Iterator[Finding]:
        yield from self.network.review(self.task, "PPO.network")
        for name, divisor in (("num_envs", self.num_envs), ("batch_size", self.batch_size)):
            yield Rule(
                f"PPO.{name}",
                self.update_period % divisor == 0,
                f"it does not divide a rollout of {self.update_period} steps.",
                "use a divisor of PPO.update_period.",
            )
        cause = "advantages are normalised within a batch, so a single one is always 0."
        yield Rule("PPO.batch_size", self.batch_size > 1, cause, "use 2 or more.")

    def workload(self, state: PPOState) -> Iterator[Work]:
        learner, rollout = state.learner, state.rollout
        acting = (learner.online.params, learner.observations, rollout.observation[0])
        yield Work(self._policy, acting, 1 / self.num_envs)
        yield Work(self._prepare, (learner, rollout), 1 / self.update_period)
        calls, *shape = self._batches_shape
        _, samples = self._prepare(learner, rollout)
        learning = (learner.online, learner.observations, samples, np.zeros(shape, np.int32))
        yield Work(self._descend, learning, calls / self.update_period)

    @property
    def _batches_shape(self) -> tuple[int, int, int]:
        """An update's compiled calls, the gradient steps in each, and the batch size.

        A compiled loop spares many calls, but on a CPU it slows a convolution's gradient tenfold.
        """
        steps = self.num_epochs * self.update_period // self.batch_size
        return (steps, 1, self.batch_size) if self.task.is_image else (1, steps, self.batch_size)

    @functools.cached_property
    def _distribution(self) -> Softmax | Gaussian:
        return Softmax() if self.task.num_actions else Gaussian(*self.task.action_shape)

    @property
    def _model(self) -> ActorCritic:
        return ActorCritic(self.network, self.task, self.shared_network)

    def _outputs(self, params: Weights, moments: Moments | None, observation: jax.Array) -> Any:
        x = as_input(self.task, observation)
        return self._model.apply(
            {"params": params}, moments.scaled(x - moments.mean) if moments else x
        )

    @compiled()
    def _initialise(self, seed: jax.Array) -> Learner:
        x = as_input(self.task, jnp.array(self.task.blank_observations(1)))
        return Learner(
            self.optimizer.start(self._model.init(jax.random.key(seed), x)["params"]),
            Moments.start(x.shape[1:]) if self.normalize_observations else None,
            Moments.start(()),
            jnp.zeros(self.num_envs),
        )

    @compiled()
    def _policy(
        self, params: Weights, moments: Moments | None, observation: jax.Array
    ) -> jax.Array:
        return self._outputs(params, moments, observation)[0]

    @compiled()
    def _value(self, params: Weights, moments: Moments | None, observation: jax.Array) -> jax.Array:
        return self._outputs(params, moments, observation)[1]

    @compiled(donate="online", learns=True)
    def _descend(
        self, online: Trainable, moments: Moments | None, samples: Sample, batches: jax.Array
    ) -> tuple[Trainable, Metrics]:
        """Takes a gradient step for each row of `batches`, which index the samples."""

        def descend(online: Trainable, indices: jax.Array) -> tuple[Trainable, Metrics]:
            batch = jax.tree.map(lambda column: column[indices], samples)
            gradient = jax.grad(self._loss, has_aux=True)
            gradients, metrics = gradient(online.params, moments, batch)
            return self.optimizer.step(online, gradients), metrics

        if len(batches) == 1:  # Even an unrolled scan is a loop to XLA.
            return descend(online, batches[0])
        online, metrics = jax.lax.scan(descend, online, batches)
        return online, jax.tree.map(jnp.mean, metrics)

    @compiled()
    def _prepare(self, learner: Learner, rollout: Rollout) -> tuple[Learner, Sample]:
        """Judges the rollout as the policy that played it saw it, and then updates the moments."""
        observation, action = (x.reshape(-1, *x.shape[2:]) for x in rollout[:2])
        policy, value = jax.lax.map(  # In batches, since a whole rollout of images is large.
            lambda batch: self._outputs(learner.online.params, learner.observations, batch),
            observation.reshape(-1, self.batch_size, *observation.shape[1:]),
        )
        policy, value = policy.reshape(len(action), -1), value.reshape(rollout.reward.shape)

        reward = rollout.reward
        if self.normalize_rewards:
            carried, sums = maths.running_returns(
                learner.running_return, reward, rollout.ended, gamma=self.gamma
            )
            returns = learner.returns.including(sums.ravel())
            learner = learner._replace(returns=returns, running_return=carried)
            reward = returns.scaled(reward)
        if learner.observations:
            moments = learner.observations.including(as_input(self.task, observation))
            learner = learner._replace(observations=moments)

        following = jnp.vstack([value[1:], rollout.last_value[-1:]])
        following = jnp.where(rollout.ended, rollout.last_value, following)
        advantage = maths.generalized_advantages(
            reward, value, following, rollout.ended, gamma=self.gamma, lambda_=self.lambda_
        )
        log_probability = self._distribution.log_probability(policy, action)
        return learner, Sample(
            observation, action, log_probability, value.ravel(), advantage.ravel()
        )

    def _loss(
        self, params: Weights, moments: Moments | None, batch: Sample
    ) -> tuple[jax.Array, Metrics]:
        policy, value = self._outputs(params, moments, batch.observation)
        log_ratio = self._distribution.log_probability(policy, batch.action) - batch.log_probability
        advantage = (batch.advantage - batch.advantage.mean()) / (batch.advantage.std() + 1e-8)
        actor_loss = maths.clipped_policy_loss(log_ratio, advantage, epsilon=self.epsilon).mean()
        limit = self.epsilon if self.clip_critic_loss else None
        target = batch.value + batch.advantage
        critic_loss = maths.value_loss(value, batch.value, target, epsilon=limit).mean()
        entropy = self._distribution.entropy(policy).mean()
        loss = actor_loss + self.vf_coefficient * critic_loss - self.entropy_coefficient * entropy
        return loss, {"loss": loss, "critic_loss": critic_loss, "entropy": entropy}


def _moments(weights: Weights) -> Moments | None:
    return Moments(**weights["observations"]) if weights["observations"] else None
