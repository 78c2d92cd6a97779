"""The root of every config."""

import functools
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from ginrl.config.findings import Finding, Rule, Unused
from ginrl.config.hints import Count, Positive, Range, Whole
from ginrl.config.registry import configurable
from ginrl.envs.base import Environment
from ginrl.experiment.agent import Agent, BaseAgent
from ginrl.experiment.stages import Stage, StagedAgent

# These say how long, how often and where. A run may be continued with other values for them.
ADJUSTABLE = ("num_iterations", "checkpoint_seconds", "mirror_dir", "keep_replay", "threads")


class Span(NamedTuple):
    """An iteration, as the steps that are done before it and after it."""

    start: int
    end: int
    evaluated: bool
    stage: Stage | None = None
    stage_start: int = 0


@configurable
class Runner:
    """What to run, and for how long.

    Attributes:
        agent: the algorithm.
        environment: what it plays.
        seed: fixes everything. If None, one is drawn, and saved with the run.
        num_iterations: rounds of training and then evaluation.
        training_steps: in an iteration, over all environments. An episode may span iterations.
        evaluation_steps: episodes are started until this many steps are done, and all of them are
            finished. 0 switches evaluation off.
        evaluation_episodes: if set, an evaluation is exactly this many episodes instead.
        max_steps_per_episode: truncates episodes. If None, the environment's own limit.
        threads: for JAX on the CPU, where they change rounding. If None, one for each core.
        checkpoint_seconds: the longest that training goes without a checkpoint.
        mirror_dir: a durable folder that the run is copied to, and continued from if need be.
        keep_replay: if False, a finished run deletes its replay, and cannot be extended.
        init_from: a run folder whose last weights this run starts with. A staged method reuses
            that run's first stages, as far as their settings are the same.
    """

    agent: BaseAgent
    environment: Environment
    seed: Whole | None = None
    num_iterations: Count = 200
    training_steps: Count = 250_000
    evaluation_steps: Whole = 125_000
    evaluation_episodes: Count | None = None
    max_steps_per_episode: Count | None = None
    threads: Annotated[int, Range(1, 1024)] | None = None
    checkpoint_seconds: Positive = 300.0
    mirror_dir: str | None = None
    keep_replay: bool = True
    init_from: str | None = None

    @property
    def total_steps(self) -> int:
        return self.span(self.iterations - 1).end

    @property
    def iterations(self) -> int:
        """`num_iterations`, unless the agent's stages set the length."""
        return len(self._staged_spans) or self.num_iterations

    @functools.cached_property
    def stages(self) -> Sequence[Stage]:
        return self.agent.stages() if isinstance(self.agent, StagedAgent) else ()

    def span(self, iteration: int) -> Span:
        if self.stages:
            return self._staged_spans[iteration]
        start = iteration * self.training_steps
        return Span(start, start + self.training_steps, self.evaluation_steps > 0)

    @functools.cached_property
    def _staged_spans(self) -> list[Span]:
        spans: list[Span] = []
        for stage in self.stages:
            start = first = spans[-1].end if spans else 0
            evaluated = stage.evaluated and self.evaluation_steps > 0
            for end in stage.iteration_ends:
                spans.append(Span(start, first + end, evaluated, stage, first))
                start = first + end
        return spans

    def review(self) -> Iterator[Finding]:
        if isinstance(self.agent, Agent):
            count = self.agent.num_envs
            yield Rule(
                "Runner.training_steps",
                self.training_steps % count == 0,
                f"{count} environments step together, "
                f"so an iteration is a multiple of {count} steps.",
                f"set it to {-(-self.training_steps // count) * count}." if count > 1 else "",
            )
        else:
            names = [stage.name for stage in self.stages if stage.steps > 0]
            cause = "it needs stages with different names, each of one step or more."
            is_sound = 0 < len(set(names)) == len(self.stages)
            yield Rule("Runner.agent", is_sound, cause, "check its bindings, and its `stages`.")
            for name in ("num_iterations", "training_steps"):
                yield Unused(f"Runner.{name}", "this agent's stages set the run's length")
        if (self.max_steps_per_episode or 0) > (limit := self.agent.task.time_limit):
            reason = f"the environment itself ends each episode within {limit:,} steps"
            yield Unused("Runner.max_steps_per_episode", reason)
        if not self.evaluation_steps:
            yield Unused("Runner.evaluation_episodes", "Runner.evaluation_steps is 0")
        elif self.evaluation_episodes:
            yield Unused("Runner.evaluation_steps", "Runner.evaluation_episodes sets the length")
