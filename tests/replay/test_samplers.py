import numpy as np
import pytest

from ginrl.replay import PrioritizedDraws, UniformDraws
from ginrl.replay.sum_tree import SumTree


def chi_squared(ids, probabilities):
    expected = len(ids) * probabilities
    return ((np.bincount(ids, minlength=len(expected)) - expected) ** 2 / expected).sum()


@pytest.mark.parametrize("size", [1, 31, 32, 33, 1025, 40_000])
def test_the_tree_agrees_with_a_running_sum(size):
    rng = np.random.default_rng(size)
    weights = (rng.integers(0, 4, size) + (np.arange(size) == 0)).astype(np.float32)
    tree = SumTree(size)
    tree.set(np.arange(size), weights)
    fractions = np.append(rng.random(500), 0)
    expected = np.searchsorted(weights.cumsum(), fractions * float(weights.sum()), side="right")
    np.testing.assert_array_equal(tree.find(fractions), expected)
    assert weights[tree.find(np.array([1.0]))[0]] > 0


def test_uniform_draws_are_uniform():
    ids, weights = UniformDraws().draw(range(50, 150), 50_000, np.random.default_rng(0))
    assert chi_squared(ids - 50, np.full(100, 0.01)) < 149  # The 0.999 quantile, for 99 degrees.
    assert (weights == 1).all()


def test_prioritized_draws_match_their_probabilities():
    rng, valid, draws = np.random.default_rng(0), range(170, 270), PrioritizedDraws(110)
    losses = rng.uniform(0.1, 9, 100)
    draws.draw(valid, 1, rng)
    draws.report(np.array(valid), losses)
    ids = np.concatenate([draws.draw(valid, 32, rng)[0] for _ in range(1000)])
    assert chi_squared(ids - 170, np.sqrt(losses) / np.sqrt(losses).sum()) < 149

    ids, weights = draws.draw(valid, 32, rng)
    expected = losses[ids - 170] ** -0.25
    np.testing.assert_allclose(weights, expected / expected.max(), rtol=1e-5)


def test_no_evicted_or_invalid_step_is_drawn_or_revived():
    rng, draws, end = np.random.default_rng(1), PrioritizedDraws(64), 64
    late = np.array([], int)
    for _ in range(300):
        end += int(rng.choice([0, 1, 4, 100]))
        valid = range(end - 61, end - 3)
        ids, _ = draws.draw(valid, 16, rng)
        assert all(step in valid for step in ids.tolist())
        draws.report(late, 1e6 * rng.random(len(late)))
        late = ids


def test_a_new_step_enters_with_the_highest_priority():
    rng, draws = np.random.default_rng(0), PrioritizedDraws(10)
    draws.draw(range(2), 1, rng)
    draws.report(np.array([0, 1]), np.array([25.0, 4.0]))
    draws.draw(range(3), 1, rng)
    assert draws.priorities(np.arange(3)).tolist() == [5, 2, 5]


@pytest.mark.parametrize("exponent", [0.5, 1.0])
def test_all_zero_losses_leave_every_step_drawable(exponent):
    rng, draws = np.random.default_rng(0), PrioritizedDraws(10, exponent, exponent)
    draws.draw(range(10), 1, rng)
    draws.report(np.arange(10), np.zeros(10, np.float32))
    ids, weights = draws.draw(range(10), 10, rng)
    assert ids.tolist() == list(range(10)) and (weights == 1).all()
