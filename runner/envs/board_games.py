"""Games of stones in a row: self-play in training, and a scripted opponent in evaluation."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import cv2
import numpy as np

from ginrl.config.findings import Finding, Rule
from ginrl.config.hints import Positive
from ginrl.config.registry import configurable
from ginrl.envs.base import Ending, Environment, Simulator, Task

MARKS = "XO"
_COLOURS = ((214, 69, 65), (52, 120, 198))
_CELL_PIXELS = 64


@dataclass(frozen=True, kw_only=True)
class BoardGame(Environment):
    """Two players place stones in turn, and the first with enough in a line wins.

    An observation is int8 [rows, columns, 3]: the first player's stones, the second's, and +1 or
    -1 for the one to move. An illegal move loses the game.

    Attributes:
        win_reward: paid for the winning move. In evaluation, a lost game scores minus this.
        opponent: in evaluation. 'win_or_block' takes a win, or else stops one, or else is random.
        agent_moves: when the agent moves in evaluation. 'either' is drawn for each game.
    """

    rows: ClassVar[int]
    columns: ClassVar[int]
    line_length: ClassVar[int]
    stones_fall: ClassVar[bool]  # If so an action is a column, and otherwise a cell.

    win_reward: Positive = 1.0
    opponent: Literal["random", "win_or_block"] = "win_or_block"
    agent_moves: Literal["first", "second", "either"] = "first"

    def make(self, seed: int) -> "Board":
        return Board(self)

    def for_evaluation(self) -> Environment:
        return _Contest(game=self)

    def review(self) -> Iterator[Finding]:
        cause = "the board is the whole state, so there is nothing to stack."
        yield Rule(f"{self.title}.stack_size", self.stack_size == 1, cause, "set it to 1.")

    def legal_actions(self, frames: np.ndarray) -> np.ndarray:
        """Returns a mask [..., A] for observations [..., rows, columns, 3]."""
        empty = (frames[..., 0] | frames[..., 1]) == 0
        return empty[..., 0, :] if self.stones_fall else empty.reshape(*empty.shape[:-2], -1)


@configurable
class TicTacToe(BoardGame):
    """Three in a row on a 3×3 board. Actions count the cells along the rows, from the top left."""

    rows, columns, line_length, stones_fall = 3, 3, 3, False

    win_reward: Positive = 20.0


@configurable
class ConnectFour(BoardGame):
    """Four in a row, in seven columns of six. Actions count the columns from the left."""

    rows, columns, line_length, stones_fall = 6, 7, 4, True

    win_reward: Positive = 10.0


class Board(Simulator):
    """A game in which the caller moves for both sides. A reward is the mover's.

    Attributes:
        mover: 0 if the first player is to move, and otherwise 1.
    """

    frames_per_second = 1.0

    def __init__(self, game: BoardGame) -> None:
        self._game = game
        self._lines = _lines_through(game.rows, game.columns, game.line_length)
        self.task = Task(
            observation_shape=(game.rows, game.columns, 3),
            observation_dtype=np.dtype(np.int8),
            num_actions=game.columns if game.stones_fall else game.rows * game.columns,
            time_limit=game.rows * game.columns,
            num_players=2,
            legal_actions=game.legal_actions,
        )
        self.reset(0)

    def reset(self, seed: int) -> np.ndarray:
        self.mover = 0
        self._stones: tuple[set[int], set[int]] = (set(), set())
        self._frame = np.zeros(self.task.observation_shape, np.int8)
        self._frame[..., 2] = 1
        return self._frame.copy()

    def step(self, action: int) -> tuple[np.ndarray, float, Ending]:
        if (cell := self._landing(int(action))) is None:
            return self._frame.copy(), -self._game.win_reward, Ending.TERMINATED
        won = self._completes(cell, self.mover)
        self._stones[self.mover].add(cell)
        self._frame.reshape(-1, 3)[cell, self.mover] = 1
        self._frame[..., 2] *= -1
        self.mover = 1 - self.mover
        over = won or sum(map(len, self._stones)) == self.task.time_limit
        ending = Ending.TERMINATED if over else Ending.NONE
        return self._frame.copy(), self._game.win_reward * won, ending

    def moves(self) -> list[int]:
        """Returns the legal actions."""
        return self._game.legal_actions(self._frame).nonzero()[0].tolist()

    def winning_moves(self, player: int) -> list[int]:
        """Returns the actions that would win at once, if it were this player's turn."""
        cells = {action: self._landing(action) for action in range(self.task.num_actions)}
        return [
            a for a, cell in cells.items() if cell is not None and self._completes(cell, player)
        ]

    def __str__(self) -> str:
        """The board for a terminal, where actions count from 1."""
        game = self._game
        cells = ["." if game.stones_fall else str(i + 1) for i in range(game.rows * game.columns)]
        for mark, stones in zip(MARKS, self._stones, strict=True):
            for cell in stones:
                cells[cell] = mark
        if game.stones_fall:
            cells += [str(column + 1) for column in range(game.columns)]
        return "\n".join(map(" ".join, np.reshape(cells, (-1, game.columns))))

    def render(self) -> np.ndarray:
        size, game = _CELL_PIXELS, self._game
        picture = np.full((game.rows * size, game.columns * size, 3), 245, np.uint8)
        picture[size::size] = picture[:, size::size] = 160
        for colour, stones in zip(_COLOURS, self._stones, strict=True):
            for row, column in (divmod(cell, game.columns) for cell in stones):
                centre = (column * size + size // 2, row * size + size // 2)
                cv2.circle(picture, centre, size * 3 // 8, colour, cv2.FILLED, cv2.LINE_AA)
        return picture

    def _landing(self, action: int) -> int | None:
        """Returns the cell that an action fills, or None if it is illegal."""
        game, (first, second) = self._game, self._stones
        column = range(action, game.rows * game.columns, game.columns)
        cells = reversed(column) if game.stones_fall else [action]
        return next((cell for cell in cells if cell not in first and cell not in second), None)

    def _completes(self, cell: int, player: int) -> bool:
        return any(others <= self._stones[player] for others in self._lines[cell])


@functools.cache
def _lines_through(rows: int, columns: int, length: int) -> list[list[set[int]]]:
    """Returns, for each cell, the other cells of each line that it is in."""
    lines: list[list[set[int]]] = [[] for _ in range(rows * columns)]
    directions = ((0, 1), (1, 0), (1, 1), (1, -1))
    for row, column, (down, across) in itertools.product(range(rows), range(columns), directions):
        if row + down * (length - 1) < rows and 0 <= column + across * (length - 1) < columns:
            line = {(row + down * i) * columns + column + across * i for i in range(length)}
            for cell in line:
                lines[cell].append(line - {cell})
    return lines


@dataclass(frozen=True, kw_only=True)
class _Contest(Environment):
    """A board game against its scripted opponent."""

    game: BoardGame

    @property
    def title(self) -> str:
        return self.game.title

    def make(self, seed: int) -> Simulator:
        return _Match(self.game)


class _Match(Simulator):
    """A step is the agent's move and the reply. A reward is the agent's."""

    frames_per_second = Board.frames_per_second

    def __init__(self, game: BoardGame) -> None:
        self._game, self._board = game, Board(game)
        self.task = replace(self._board.task, num_players=1)

    def reset(self, seed: int) -> np.ndarray:
        self._rng = np.random.default_rng(seed)
        frame, order = self._board.reset(seed), self._game.agent_moves
        if order == "second" or (order == "either" and self._rng.integers(2)):
            frame, _, _ = self._board.step(self._reply())
        return frame

    def step(self, action: int) -> tuple[np.ndarray, float, Ending]:
        frame, reward, ending = self._board.step(action)
        if ending is Ending.NONE:
            frame, theirs, ending = self._board.step(self._reply())
            reward -= theirs
        return frame, reward, ending

    def render(self) -> np.ndarray:
        return self._board.render()

    def _reply(self) -> int:
        board, urgent = self._board, []
        if self._game.opponent == "win_or_block":
            urgent = board.winning_moves(board.mover) or board.winning_moves(1 - board.mover)
        return int(self._rng.choice(urgent or board.moves()))
