"""Tree searches over a batch of positions, compiled whole, on mctx."""

import abc
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np

from ginrl.agents.compiling import draw_seed
from ginrl.config.findings import Finding, Note, Rule
from ginrl.config.hints import Count, Fraction, NonNegative, Positive, Range, Whole
from ginrl.config.registry import configurable

TIE_BREAK = 1e-6

# From states [B, ...] and actions [B]: the reward, discount, prior and value, and the next states.
Expand = Callable[[Any, jax.Array], tuple[mctx.RecurrentFnOutput, Any]]


class Decision(NamedTuple):
    action: Any  # [B], always legal.
    policy: Any  # [B, A], the search's improvement on the prior.
    value: Any  # [B], for the player to move.


@dataclass(frozen=True, kw_only=True)
class Search(abc.ABC):
    """Chooses moves by looking ahead. Only the root is limited to legal actions.

    Attributes:
        simulations: the nodes that are added to the tree for each move.
    """

    simulations: Annotated[int, Range(1, 100_000)] = 50

    @abc.abstractmethod
    def chance(self, legal: np.ndarray, rng: np.random.Generator, step: int | None) -> Any:
        """Draws what is random in a search, at this step of training or (None) in evaluation."""

    @abc.abstractmethod
    def __call__(
        self, root: mctx.RootFnOutput, expand: Expand, legal: jax.Array, chance: Any
    ) -> Decision:
        """Searches from B roots, whose legal actions are the mask [B, A]. It is traced."""

    def review(self, total_steps: int) -> Iterator[Finding]:
        yield from ()


class _Noise(NamedTuple):
    prior: Any  # [B, A], which the root's prior is mixed with.
    fraction: Any  # Its share in that mixture.
    ties: Any  # [B, A]
    choice: Any  # [B, A], added to the log of the visits.


class _Guide(NamedTuple):
    """What the descent needs of a tree of N nodes."""

    low: jax.Array  # The least Q-value that the tree has held.
    high: jax.Array
    best: jax.Array  # [N], the action to take from each node.


@configurable
class PUCT(Search):
    """The search of Schrittwieser et al. (2020), with Q-values rescaled over the whole tree.

    Attributes:
        dirichlet_alpha: the concentration of the noise in the root's prior.
        noise_fraction: that noise's share of the prior.
        noise_in_evaluation: keeps the noise there too, as muzero-general does.
        temperatures: (first step, T) pairs. In training, a move is drawn in proportion to its
            visits to the power 1 / T. In evaluation, it is the most visited.
        prior_weight: the paper's c1.
        prior_weight_visits: its c2: the visits over which the prior's weight starts to grow.
    """

    dirichlet_alpha: Positive = 0.25
    noise_fraction: Fraction = 0.25
    noise_in_evaluation: bool = False
    temperatures: tuple[tuple[Whole, NonNegative], ...] = ((0, 1.0),)
    prior_weight: NonNegative = 1.25
    prior_weight_visits: Positive = 19_652.0

    def chance(self, legal: np.ndarray, rng: np.random.Generator, step: int | None) -> _Noise:
        noisy = step is not None or self.noise_in_evaluation
        # The floor keeps the sum positive where a tiny concentration underflows.
        prior = legal * np.maximum(rng.gamma(self.dirichlet_alpha, size=legal.shape), 1e-300)
        begun = [t for first, t in self.temperatures if step is not None and first <= step]
        temperature = max(begun[-1] if begun else 0, TIE_BREAK)
        return _Noise(
            prior=np.float32(prior / prior.sum(axis=1, keepdims=True)),
            fraction=np.float32(self.noise_fraction * noisy),
            ties=TIE_BREAK * rng.random(legal.shape, np.float32),
            choice=np.float32(temperature * rng.gumbel(size=legal.shape)),
        )

    def __call__(
        self, root: mctx.RootFnOutput, expand: Expand, legal: jax.Array, chance: _Noise
    ) -> Decision:
        prior = jax.nn.softmax(root.prior_logits, where=legal)
        prior += chance.fraction * (chance.prior - prior)

        # The tree holds probabilities in place of logits, which spares a softmax at each visit.
        def recur(_: Any, key: Any, action: jax.Array, state: Any) -> Any:
            output, state = expand(state, action)
            return output.replace(prior_logits=jax.nn.softmax(output.prior_logits)), state

        # Scoring the whole tree once a simulation costs less than scoring each node on the way
        # down, where every small operation is a step of a loop.
        def loop(first: int, last: int, simulate: Callable[..., Any], start: Any) -> Any:
            def guided(index: jax.Array, carry: tuple[Any, mctx.Tree]) -> Any:
                key, tree = carry
                guide = jax.vmap(self._guide)(tree, chance.ties)
                return key, simulate(index, (key, tree.replace(extra_data=guide)))[1]

            return jax.lax.fori_loop(first, last, guided, start)

        def select(key: Any, tree: mctx.Tree, node: jax.Array, depth: Any = 0) -> jax.Array:
            return tree.extra_data.best[node]

        unbounded = jnp.full(len(legal), jnp.inf, jnp.float32)
        best = jnp.zeros((len(legal), self.simulations + 1), jnp.int32)
        summary = mctx.search(
            None,
            jax.random.key(0),  # Nothing draws from it.
            root=root.replace(prior_logits=prior),
            recurrent_fn=recur,
            root_action_selection_fn=select,
            interior_action_selection_fn=select,
            num_simulations=self.simulations,
            invalid_actions=~legal,
            extra_data=_Guide(unbounded, -unbounded, best),
            loop_fn=loop,
        ).summary()
        action = (jnp.log(summary.visit_counts) + chance.choice).argmax(axis=1)
        return Decision(action, summary.visit_probs, summary.value)

    def review(self, total_steps: int) -> Iterator[Finding]:
        steps = [first for first, _ in self.temperatures]
        yield Rule(
            "PUCT.temperatures",
            steps[:1] == [0] and all(a < b for a, b in itertools.pairwise(steps)),
            "its steps must start at 0, and rise.",
            "write (first step, temperature) pairs, such as [(0, 1.0), (5_000, 0.5)].",
        )
        if steps and steps[-1] >= total_steps:
            yield Note("PUCT.temperatures", f"the run ends before step {steps[-1]:,}")

    def _guide(self, tree: mctx.Tree, ties: jax.Array) -> _Guide:
        """Scores every action of every node in one tree."""
        visits, visited = tree.children_visits, tree.children_visits > 0
        q = tree.children_rewards + tree.children_discounts * tree.children_values
        low = jnp.minimum(tree.extra_data.low, jnp.where(visited, q, jnp.inf).min())
        high = jnp.maximum(tree.extra_data.high, jnp.where(visited, q, -jnp.inf).max())
        q = jnp.where(high > low, (q - low) / (high - low), q)

        total = tree.node_visits[:, None]
        weight = self.prior_weight + jnp.log1p((total + 1) / self.prior_weight_visits)
        bonus = tree.children_prior_logits * jnp.sqrt(total) * weight / (1 + visits)
        score = jnp.where(visited, q, 0) + bonus + ties
        is_root = jnp.arange(len(score))[:, None] == tree.ROOT_INDEX
        score = jnp.where(is_root & tree.root_invalid_actions, -jnp.inf, score)
        return _Guide(low, high, score.argmax(axis=1))


@configurable
class Gumbel(Search):
    """Sequential halving with Gumbel noise (Danihelka et al., 2022), for few simulations.

    Attributes:
        considered_actions: the most that are drawn at the root.
    """

    simulations: Annotated[int, Range(1, 100_000)] = 16
    considered_actions: Count = 16

    def chance(self, legal: np.ndarray, rng: np.random.Generator, step: int | None) -> Any:
        return draw_seed(rng), np.float32(step is not None)

    def __call__(
        self, root: mctx.RootFnOutput, expand: Expand, legal: jax.Array, chance: Any
    ) -> Decision:
        seed, scale = chance
        output = mctx.gumbel_muzero_policy(
            None,
            jax.random.key(seed),
            root,
            lambda _, key, action, state: expand(state, action),
            self.simulations,
            invalid_actions=~legal,
            max_num_considered_actions=min(self.considered_actions, legal.shape[1]),
            gumbel_scale=scale,
        )
        # The root's mean would count the poor moves that halving has to try.
        value = output.search_tree.summary().qvalues[jnp.arange(len(legal)), output.action]
        return Decision(output.action, output.action_weights, value)
