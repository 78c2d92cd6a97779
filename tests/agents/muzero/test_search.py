import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

from benchmarks.muzero import plain_search
from ginrl.agents.muzero import PUCT, Gumbel

LINES = np.array(
    [[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]]
)


def true_rules(board, action):
    """Tic-tac-toe, where the mover's stones are 1. A finished board is all 2s."""
    over, taken = board[:, 0] == 2, board[jnp.arange(len(board)), action] != 0
    board = board + jax.nn.one_hot(action, 9, dtype=int)
    won = (board[:, LINES] == 1).all(axis=2).any(axis=1) & ~taken
    board = jnp.where((taken | won | (board != 0).all(axis=1))[:, None], 2, -board)
    output = mctx.RecurrentFnOutput(
        reward=jnp.where(over, 0.0, 1.0 * won - taken),
        discount=-jnp.ones(len(board)),
        prior_logits=jnp.where(board == 0, 0.0, -20.0),
        value=jnp.zeros(len(board)),
    )
    return output, board


def run(search, root, expand, legal, step=None):
    chance = search.chance(legal, np.random.default_rng(0), step)
    return jax.jit(lambda root, chance: search(root, expand, legal, chance))(root, chance)


@pytest.mark.parametrize("search", [PUCT(simulations=800), Gumbel(simulations=800)], ids=type)
def test_it_finds_forced_wins_with_the_true_rules(search):
    positions = {
        "XX.OO....": {2},  # A win at once, though the other side threatens too.
        "XO..X...O": {3, 6},  # Two threats at once win on the move after.
        "X.O...O.X": {4},
        "OO..X...X": {2},  # The block is also a double threat.
    }
    boards = np.array([["O.X".index(cell) - 1 for cell in text] for text in positions])
    root = mctx.RootFnOutput(prior_logits=np.zeros((4, 9)), value=np.zeros(4), embedding=boards)
    decision = run(search, root, true_rules, boards == 0)
    for action, winning in zip(decision.action.tolist(), positions.values(), strict=True):
        assert action in winning
    assert not decision.policy[boards != 0].any()
    assert (decision.value > 0).all()


@pytest.mark.parametrize("discount", [0.9, -1.0])
def test_it_visits_what_a_plain_search_visits(discount):
    rng, states = np.random.default_rng(1), 1000
    following = jnp.array(rng.integers(states, size=(states, 4)))
    rewards, logits = jnp.array(rng.normal(size=(2, states, 4)))
    values, legal = jnp.array(rng.normal(size=states)), np.array([[True, False, True, True]])

    @jax.jit
    def expand(state, action):
        after = following[state, action]
        output = mctx.RecurrentFnOutput(
            reward=rewards[state, action],
            discount=jnp.full(1, discount),
            prior_logits=logits[after],
            value=values[after],
        )
        return output, after

    root = mctx.RootFnOutput(prior_logits=logits[:1], value=values[:1], embedding=jnp.zeros(1, int))
    decision = run(PUCT(simulations=60), root, expand, legal)
    visits, value = plain_search(root, expand, legal[0], simulations=60)
    np.testing.assert_allclose(decision.policy[0] * 60, visits, atol=1e-4)
    assert decision.value[0] == pytest.approx(value, abs=1e-5)


def test_noise_and_temperature_follow_the_schedule_and_leave_evaluation_alone():
    search, rng = PUCT(temperatures=((0, 1.0), (10, 0.5))), np.random.default_rng(0)
    legal, visits = np.tile([True, False, True], (4000, 1)), np.array([1, 1e-30, 3])
    for step, share, fraction in [(9, 3 / 4, 0.25), (10, 9 / 10, 0.25), (None, 1, 0)]:
        chance = search.chance(legal, rng, step)
        chosen = (np.log(visits) + chance.choice).argmax(axis=1)
        assert (chosen == 2).mean() == pytest.approx(share, abs=0.02)
        assert chance.fraction == fraction
        np.testing.assert_allclose(chance.prior[:, [0, 2]].sum(axis=1), 1, rtol=1e-6)
