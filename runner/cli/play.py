"""Play a board game against a run's agent, or score the agent against a scripted opponent."""

import argparse
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import ginrl
from ginrl.errors import Problem, Refused, require_whole
from ginrl.experiment.folder import RunFolder

if TYPE_CHECKING:
    from ginrl.envs.board_games import Board, BoardGame

Policy = Callable[[Any], Any]
GAMES = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", metavar="RUN", help="the run's folder; it may still be training")
    parser.add_argument(
        "--against",
        type=str.lower,
        choices=("me", "random", "win_or_block"),
        default="me",
        help="who plays the agent: you (default), or a script",
    )
    parser.add_argument(
        "--agent_moves",
        type=str.lower,
        choices=("first", "second"),
        help="default: second against you, and first against a script",
    )
    parser.add_argument(
        "--games", type=int, metavar="N", help=f"default: 1, or {GAMES} for a script"
    )
    parser.add_argument(
        "--weights", type=str.lower, choices=("last", "best"), default="last", help="default: last"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")


def run(arguments: argparse.Namespace) -> None:
    if arguments.games is not None:
        require_whole("--games", arguments.games, least=1)
    game = _game_of(RunFolder(arguments.run_dir))
    policy = ginrl.load_policy(arguments.run_dir, weights=arguments.weights, seed=arguments.seed)
    if arguments.against == "me":
        for _ in range(arguments.games or 1):
            if not _play_a_person(game.make(0), policy, int(arguments.agent_moves != "first")):
                break
        return
    order: Any = arguments.agent_moves or "first"
    game = dataclasses.replace(game, opponent=arguments.against, agent_moves=order)
    _score(game, policy, arguments.games or GAMES, arguments.seed)


def _game_of(folder: RunFolder) -> "BoardGame":
    from ginrl.envs.board_games import BoardGame
    from ginrl.experiment.plan import saved_resolution

    config = saved_resolution(folder).config
    game = config.build(config.values["Runner.environment"])
    if not isinstance(game, BoardGame):
        cause = f"{game.title} is not a board game."
        fix = "watch it with `ginrl eval --video`, or train muzero/tictactoe_laptop.gin."
        raise Refused(Problem(str(folder.path), cause, fix))
    return game


def _play_a_person(board: "Board", policy: Policy, agent: int) -> bool:
    """Plays a game in which the agent is player 0 or 1. Returns False if the person leaves."""
    from ginrl.envs.base import Ending
    from ginrl.envs.board_games import MARKS

    print(f"You are {MARKS[1 - agent]}. Type a move's number, or q to leave.")
    frame, reward, ending = board.reset(0), 0.0, Ending.NONE
    while ending is Ending.NONE:
        if (mover := board.mover) == agent:
            action = policy(frame)
            print(f"The agent plays {action + 1}.")
        elif (action := _ask(board)) is None:
            return False
        frame, reward, ending = board.step(action)
    agent_won = (reward > 0) == (mover == agent)
    print(f"\n{board}\n")
    print("A draw." if not reward else "The agent wins." if agent_won else "You win.")
    return True


def _ask(board: "Board") -> int | None:
    moves = {str(action + 1): action for action in board.moves()}
    print(f"\n{board}\n")
    while True:
        try:
            answer = input("Your move: ").strip().lower()
        except EOFError:
            print()
            return None
        if answer in moves or answer in ("q", "quit"):
            return moves.get(answer)
        print(f"Choose from {', '.join(moves)}.")


def _score(game: "BoardGame", policy: Policy, games: int, seed: int) -> None:
    import numpy as np
    from tqdm import trange

    from ginrl.envs.base import Ending

    match, rng = game.for_evaluation().make(0), np.random.default_rng(seed)
    results = {"wins": 0, "draws": 0, "losses": 0}
    for _ in trange(games, unit="game", leave=False, disable=None):
        frame, reward, ending = match.reset(int(rng.integers(2**31))), 0.0, Ending.NONE
        while ending is Ending.NONE:
            frame, reward, ending = match.step(policy(frame))
        results["wins" if reward > 0 else "losses" if reward < 0 else "draws"] += 1
    shares = (f"{name} {count:,} ({count / games:.1%})" for name, count in results.items())
    print(f"{game.title}, moving {game.agent_moves} against {game.opponent}: {', '.join(shares)}")
