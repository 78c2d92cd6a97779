"""SAC's and PPO's maths, against values worked out by hand or in plain NumPy."""

import math
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ginrl import Step, Task
from ginrl.agents import MLP, PPO, SAC, SGD
from ginrl.agents.distributions import Gaussian, Softmax, squashed_gaussian
from ginrl.agents.ppo import maths
from ginrl.replay import Transitions

TASK = Task(observation_shape=(1,), observation_dtype=np.float32, action_low=(0,), action_high=(4,))


def normal_density(x, mean, std):
    return math.exp(-(((x - mean) / std) ** 2) / 2) / std / math.sqrt(2 * math.pi)


@pytest.mark.parametrize("noise", [-1.5, 0.0, 0.8])
def test_the_squashed_density_is_the_slope_of_its_distribution_function(noise):
    mean, std = 0.3, 0.7
    action, log_density = squashed_gaussian(*jnp.array([[mean], [math.log(std)], [noise]]))

    def below(a):
        return (1 + math.erf((math.atanh(a) - mean) / std / math.sqrt(2))) / 2

    a = math.tanh(mean + std * noise)
    assert action[0] == pytest.approx(a, rel=1e-5)
    assert math.exp(log_density) == pytest.approx(
        (below(a + 1e-6) - below(a - 1e-6)) / 2e-6, rel=1e-4
    )


def test_the_squashed_density_is_finite_where_tanh_saturates():
    _, log_density = squashed_gaussian(jnp.array([40.0]), jnp.zeros(1), jnp.zeros(1))
    assert log_density == pytest.approx(80 - math.log(4) - 0.5 * math.log(2 * math.pi))


def test_the_gaussian_and_the_softmax():
    parameters, rng = np.float32([1, -1, math.log(2), 0]), np.random.default_rng(0)
    expected = normal_density(0.5, 1, 2) * normal_density(0, -1, 1)
    assert Gaussian(2).log_probability(parameters, np.array([0.5, 0])) == pytest.approx(
        math.log(expected)
    )
    assert Gaussian(2).entropy(parameters) == pytest.approx(math.log(2 * math.pi * math.e * 2))
    draws = Gaussian(2).sample(np.tile(parameters, (20_000, 1)), rng)
    np.testing.assert_allclose([draws.mean(0), draws.std(0)], [[1, -1], [2, 1]], atol=0.05)

    logits = np.log([0.25, 0.75])
    assert Softmax().log_probability(logits, 1) == pytest.approx(math.log(0.75))
    assert Softmax().entropy(logits) == pytest.approx(-0.25 * logits[0] - 0.75 * logits[1])
    assert Softmax().sample(np.tile(logits, (20_000, 1)), rng).mean() == pytest.approx(
        0.75, abs=0.01
    )


def test_sacs_three_losses():
    def linear(kernel, bias):
        return {"kernel": jnp.array(kernel), "bias": jnp.array(bias)}

    def critics(first, second):  # Each is its bias plus the action, scaled to [-1, 1].
        return {f"Dense_{i}": linear([[0.0], [1.0]], [b]) for i, b in enumerate((first, second))}

    agent = SAC(task=TASK, network=MLP(hidden=()), reward_scale_factor=0.5, target_entropy=-1)
    actor = {"Dense_0": linear([[0.0, 0.0]], [0.0, 0.0])}
    params = {"actor": actor, "critics": critics(1.0, 2.0), "log_alpha": jnp.log(0.2)}
    x = np.zeros((1, 1, 1), np.float32)
    batch = Transitions(x, np.array([[3.0]]), np.array([4.0]), np.array([0.9]), x)
    gradients, metrics = jax.grad(agent.losses, has_aux=True)(
        params, critics(7.0, 5.0), batch, jnp.zeros((2, 1, 1))
    )

    log_density = math.log(normal_density(0, 0, 1))
    target = 0.5 * 4 + 0.9 * (5 - 0.2 * log_density)
    assert metrics["loss"] == pytest.approx(((1.5 - target) ** 2 + (2.5 - target) ** 2) / 2)
    assert metrics["actor_loss"] == pytest.approx(0.2 * log_density - 1)
    assert gradients["log_alpha"] == pytest.approx(-log_density + 1)
    assert gradients["critics"]["Dense_0"]["bias"][0] == pytest.approx(1.5 - target)
    assert gradients["actor"]["Dense_0"]["bias"].tolist() == pytest.approx([-1, -0.2])


def test_advantages_bootstrap_across_a_truncation_and_stop_at_any_end():
    rewards, values = [1, 2, 3, 4, 5], [10, 20, 30, 40, 50]
    next_values, ended = [20, 100, 40, 0, 60], [False, True, False, True, False]
    errors = [1 + 10 - 10, 2 + 50 - 20, 3 + 20 - 30, 4 + 0 - 40, 5 + 30 - 50]
    expected = [errors[0] + errors[1] / 4, errors[1], errors[2] + errors[3] / 4, *errors[3:]]
    columns = (jnp.array(x)[:, None] for x in (rewards, values, next_values, ended))
    assert maths.generalized_advantages(*columns, gamma=0.5, lambda_=0.5)[:, 0].tolist() == expected


@pytest.mark.parametrize(("truncated", "target"), [(True, 1 + 0.5 * 6), (False, 1)])
def test_ppo_values_the_last_observation_of_a_truncated_episode(truncated, target):
    settings = {"update_period": 2, "batch_size": 2, "num_epochs": 1, "clip_critic_loss": False}
    agent = PPO(task=TASK, network=MLP(hidden=()), optimizer=SGD(), gamma=0.5, **settings)
    state = agent.start(np.random.default_rng(0), Path())
    weights = agent.weights(state)
    weights["params"]["Dense_1"]["kernel"] = jnp.ones((1, 1))  # The value is the observation.
    agent.adopt(state, weights)
    ends = np.array([not truncated]), np.array([truncated])
    step = Step(np.zeros((1, 1, 1)), np.ones((1, 1)), np.ones(1), *ends, np.full((1, 1, 1), 6.0))
    assert agent.observe(state, step) is None
    assert agent.observe(state, step)["critic_loss"] == pytest.approx(target**2 / 2)


def test_the_clipped_losses():
    ratios, advantages = jnp.array([1.5, 1.5, 0.5, 0.5]), jnp.array([2.0, -2.0, 2.0, -2.0])
    losses = maths.clipped_policy_loss(jnp.log(ratios), advantages, epsilon=0.2)
    assert losses.tolist() == pytest.approx([-2.4, 3.0, -1.0, 1.6])
    value, old, target = jnp.array([[1.0], [0.0], [1.0]])
    assert maths.value_loss(value, old, target, epsilon=0.2)[0] == pytest.approx(0.32)
    assert maths.value_loss(value, old, target, epsilon=None)[0] == 0


def test_running_moments_and_returns():
    values = np.random.default_rng(0).normal(3, 2, (50, 2)).astype(np.float32)
    moments = maths.Moments.start((2,)).including(values[:7]).including(values[7:])
    np.testing.assert_allclose(moments[1:], [values.mean(0), values.var(0)], rtol=1e-5)
    ended = jnp.array([[False], [True], [False]])
    carried, sums = maths.running_returns(jnp.array([4.0]), jnp.ones((3, 1)), ended, gamma=0.5)
    assert sums[:, 0].tolist() == [3, 2.5, 1] and carried[0] == 1
