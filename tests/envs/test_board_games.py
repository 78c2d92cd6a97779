import collections

import numpy as np
import pytest

from ginrl.envs import ConnectFour, TicTacToe
from ginrl.envs.base import Ending
from tests.support import refusal


def after(game, moves):
    board = game.make(0)
    return board, [board.step(move) for move in moves]


def has_line(stones, length):
    """Looks for a run in every row, column and diagonal, written out as text."""
    offsets = range(-len(stones), stones.shape[1])
    diagonals = [grid.diagonal(i) for grid in (stones, stones[::-1]) for i in offsets]
    return any("1" * length in "".join(map(str, x)) for x in [*stones, *stones.T, *diagonals])


def scores(game, games, choose=lambda legal, rng: rng.choice(legal)):
    match, rng, results = game.for_evaluation().make(0), np.random.default_rng(0), []
    for seed in range(games):
        frame, ending = match.reset(seed), Ending.NONE
        while ending is Ending.NONE:
            frame, reward, ending = match.step(choose(game.legal_actions(frame).nonzero()[0], rng))
        results.append(reward)
    return collections.Counter(results)


@pytest.mark.parametrize("game", [TicTacToe(), ConnectFour()], ids=lambda game: game.title)
def test_a_game_ends_exactly_at_a_line_or_a_full_board(game):
    board, rng = game.make(0), np.random.default_rng(0)
    for _ in range(30):
        board.reset(0)
        for turn in range(game.rows * game.columns):
            frame, reward, ending = board.step(rng.choice(board.moves()))
            won = has_line(frame[..., turn % 2], game.line_length)
            assert frame[..., :2].sum() == turn + 1
            assert (frame[..., 2] == (1 if turn % 2 else -1)).all()
            assert reward == game.win_reward * won
            assert (ending is Ending.TERMINATED) == (won or turn + 1 == board.task.time_limit)
            if won:
                break


def test_stones_fall_and_a_full_column_is_illegal():
    board, steps = after(ConnectFour(), [2] * 6 + [3])
    assert str(board).splitlines()[-3:] == [". . O . . . .", ". . X X . . .", "1 2 3 4 5 6 7"]
    assert board.task.legal(steps[-1][0][None, None]).tolist() == [[1, 1, 0, 1, 1, 1, 1]]


def test_an_illegal_move_loses():
    _, steps = after(TicTacToe(), [4, 4])
    assert steps[-1][1:] == (-20, Ending.TERMINATED)


def test_the_opponent_wins_before_it_blocks():
    game, blocked, won = TicTacToe(opponent="win_or_block"), 0, 0
    match = game.for_evaluation().make(0)
    for seed in range(40):
        match.reset(seed)
        if match.step(0)[0][1, 1, 1]:  # It took the centre.
            frame, _, _ = match.step(1)
            blocked += frame[0, 2, 1]
            won += match.step(3)[1:] == (-20, Ending.TERMINATED)  # Cell 6 would win for either.
            assert blocked == won
    assert won


@pytest.mark.parametrize(("order", "wins", "losses"), [("first", 585, 288), ("second", 288, 585)])
def test_random_play_has_the_known_odds(order, wins, losses):
    results = scores(TicTacToe(opponent="random", agent_moves=order), 1000)
    assert results[20] == pytest.approx(wins, abs=50)
    assert results[-20] == pytest.approx(losses, abs=50)


def test_an_agent_for_one_player_is_refused():
    message = refusal("Runner.environment = @TicTacToe()", files=["classic/dqn_cartpole.gin"])
    assert "TicTacToe takes two-player ones" in message
