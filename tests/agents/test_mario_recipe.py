"""MadMario's experiment is the value-based agent with other parts."""

from pathlib import Path

import jax
import numpy as np
import pytest

from ginrl import Task
from ginrl.agents.dqn import Choice, GeometricEpsilon
from ginrl.config.read import read
from ginrl.config.resolve import resolve
from ginrl.replay import Transitions, UniformDraws

TASK = Task(observation_shape=(84, 84), observation_dtype=np.uint8, stack_size=4, num_actions=2)


@pytest.fixture(scope="module")
def agent():
    config = resolve(read(["mario/ddqn.gin"], [])).config
    return config.build(config.values["Runner.agent"], TASK)


@pytest.fixture(scope="module")
def params(agent):
    return agent.weights(agent.start(np.random.default_rng(0), Path()))


def test_the_network_has_pytorchs_size_and_first_weights(params):
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == 1_685_154
    for name, inputs in (("Conv_0", 8 * 8 * 4), ("Conv_2", 3 * 3 * 64), ("Dense_0", 3_136)):
        for values in params[name].values():
            assert 0.85 < np.abs(values).max() * inputs**0.5 <= 1


def test_the_target_where_the_two_networks_disagree(agent, params):
    def giving(*q_values):
        blank = jax.tree.map(np.zeros_like, params)
        blank["Dense_1"]["bias"][:] = q_values
        return blank

    x = TASK.blank_observations(2)
    batch = Transitions(x, np.array([0, 1]), np.float32([5, 5]), np.float32([agent.gamma, 0]), x)
    losses, _ = jax.jit(agent.losses)(giving(13.5, 20), giving(50, 10), batch, jax.random.key(0))
    # The online network picks action 1, which the target network values at 10, and not 50.
    assert losses.tolist() == pytest.approx([(5 + 0.9 * 10 - 13.5) ** 2 / 2, 20 - 5 - 0.5])


@pytest.mark.parametrize(
    ("step", "epsilon"), [(-100_000, 1), (0, 0.975), (2_672_588, 0.5), (10**7, 0.1), (None, 0.1)]
)
def test_epsilon_decays_from_the_very_first_step(step, epsilon):
    count, rng = 200_000, np.random.default_rng(0)
    choice = Choice(lambda: np.zeros((count, 2)), count, 2, rng, step, warm_up_steps=100_000)
    assert 2 * GeometricEpsilon()(choice).mean() == pytest.approx(epsilon, abs=0.006)


def test_a_batch_holds_no_step_twice():
    ids, _ = UniformDraws(distinct=True).draw(range(5, 37), 32, np.random.default_rng(0))
    assert sorted(ids) == list(range(5, 37))
