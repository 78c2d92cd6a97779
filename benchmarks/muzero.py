"""Simulations and updates a second, beside a plain Python tree search on the same network.

    python benchmarks/muzero.py [config ...]

The baseline is the search as the paper's pseudocode and muzero-general arrange it: a tree of Python
objects, one game at a time, and one call of the compiled network for each simulation.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ginrl.envs.player import Player, observations, play
from ginrl.experiment.launch import prepare

SECONDS = 2.0


@dataclass(slots=True)
class Node:
    prior: float
    visits: int = 0
    total: float = 0.0
    reward: float = 0.0
    state: Any = None
    children: dict[int, "Node"] = field(default_factory=dict)

    def open(self, state: Any, logits: Any, legal: Any) -> None:
        weights = {a: math.exp(x) for a, x in enumerate(np.asarray(logits)[0].tolist()) if legal[a]}
        total = sum(weights.values())
        self.state, self.children = state, {a: Node(x / total) for a, x in weights.items()}


def plain_search(root: Any, expand: Callable, legal: Any, simulations: int) -> tuple[list, float]:
    """Returns the visits and the value of one root. The tests hold `PUCT` to the same result."""
    top = Node(1.0, visits=1, total=np.asarray(root.value).item())
    top.open(root.embedding, root.prior_logits, legal)
    low, high, discount, anything = math.inf, -math.inf, 0.0, [True] * len(legal)

    def score(parent: Node, child: Node) -> float:
        weight = 1.25 + math.log((parent.visits + 19_653) / 19_652)
        bonus = child.prior * math.sqrt(parent.visits) / (1 + child.visits) * weight
        if not child.visits:
            return bonus
        q = child.reward + discount * child.total / child.visits
        return bonus + ((q - low) / (high - low) if high > low else q)

    for _ in range(simulations):
        path = [top]
        while (node := path[-1]).children:
            action = max(node.children, key=lambda a: score(node, node.children[a]))
            path.append(node.children[action])
        output, state = expand(path[-2].state, np.array([action]))
        node.open(state, output.prior_logits, anything)
        node.reward, discount, value = (
            np.asarray(x).item() for x in (output.reward, output.discount, output.value)
        )
        for node in reversed(path):
            node.total, node.visits = node.total + value, node.visits + 1
            value = node.reward + discount * value
            if node is not top:
                q = node.reward + discount * node.total / node.visits
                low, high = min(low, q), max(high, q)
    visits = [top.children[a].visits if legal[a] else 0 for a in range(len(legal))]
    return visits, top.total / top.visits


def rate(function: Callable[[], Any]) -> float:
    """Returns calls for each second of CPU time, after one that compiles."""
    function()
    calls, started = 0, time.process_time()
    while (spent := time.process_time() - started) < SECONDS:
        function()
        calls += 1
    return calls / spent


def measure(name: str, directory: Path) -> None:
    experiment = prepare(None, [f"muzero/{name}.gin"], ["Runner.threads = 1"]).experiment
    agent, task, rng = experiment.agent, experiment.task, np.random.default_rng(0)
    state = agent.start(rng, directory)
    players = [Player(experiment.environment, task, each) for each in rng.spawn(agent.num_envs)]
    while state.updates < 50:
        observation = observations(players)
        agent.observe(state, play(players, observation, agent.act(state, observation), task)[0])
    updates = rate(lambda: jax.block_until_ready((agent.learn(state), state.trainable)))

    weights, simulations = agent.weights(state), agent.search.simulations
    observation = observations(players)
    root = jax.jit(lambda x: agent.root(weights, x))
    expand = jax.jit(lambda state, action: agent.expand(weights, state, action))
    one, legal = observation[:1], task.legal(observation)[0]
    plain = simulations * rate(lambda: plain_search(root(one), expand, legal, simulations))

    def compiled(games: int) -> str:
        batch = np.resize(observation, (games, *observation.shape[1:]))
        speed = games * simulations * rate(lambda: agent.decide(weights, batch, rng, 0))
        return f"{speed:,.0f} ({speed / plain:.1f}×)"

    print(
        f"| {name} | {plain:,.0f} | {compiled(1)} | {compiled(32)} | {updates:,.1f} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["cartpole", "tictactoe_laptop", "connect4_laptop"]
    parser.add_argument("configs", nargs="*", default=default, help="in configs/muzero")
    names = parser.parse_args().configs
    print("| Config | Plain simulations/s | Ours, 1 game | Ours, 32 games | Updates/s |")
    for name in names:
        with tempfile.TemporaryDirectory() as directory:
            measure(name, Path(directory))


if __name__ == "__main__":
    main()
