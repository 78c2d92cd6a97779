"""World Models as five stages: collect, vae, encode, memory and controller."""

import contextlib
import functools
from collections.abc import Generator, Iterator
from pathlib import Path

import jax
import numpy as np

from ginrl.agents.world_models.arenas import Dream, World
from ginrl.agents.world_models.collect import Collect
from ginrl.agents.world_models.controls import Controls
from ginrl.agents.world_models.driver import Dreamer, Driver
from ginrl.agents.world_models.evolve import Evolve
from ginrl.agents.world_models.memory import MDNRNN, MemoryTrainer
from ginrl.agents.world_models.vae import ENCODE_BATCH, SIDE, VAE, VisionTrainer
from ginrl.config.findings import Finding, Rule, Unused
from ginrl.config.hints import Whole
from ginrl.config.registry import configurable
from ginrl.envs.player import Player
from ginrl.experiment.agent import Actor, Metrics, Weights, Work
from ginrl.experiment.stages import Advance, Stage, StagedAgent, States, Workshop

SHOWN_FRAMES = 10
CLIP_STEPS = 200
MAX_CONTROLLER_SIZE = 10_000  # CMA-ES keeps matrices with this many rows and columns.


@configurable
class WorldModel(StagedAgent):
    """Learns to see and to foresee from random play, then evolves a small controller.

    The method is that of Ha and Schmidhuber (2018). Frames must be 64×64, and not stacked.

    Attributes:
        collect: the random play.
        vae: from frames to latents.
        memory: from latents and actions to what follows.
        controller: from both to actions.
        clipped_actions: the indices of continuous actions that are clipped to their bounds. The
            controller's range of [-1, 1] is stretched over the bounds of the others.
    """

    collect: Collect = Collect()
    vae: VAE = VAE()
    memory: MDNRNN = MDNRNN()
    controller: Evolve = Evolve()
    clipped_actions: tuple[Whole, ...] = ()

    def start(self, rng: np.random.Generator, replay_dir: Path) -> States:
        streams, controls = iter(rng.spawn(4)), self._driver.controls
        code = (2, self.vae.latent_size)
        return {
            "collect": self.collect.start(controls, next(streams), replay_dir / "frames"),
            "vae": self._vision.start(next(streams)),
            "encode": self.collect.data_set(controls, replay_dir / "latents", code, np.float16),
            "memory": self._memory.start(next(streams)),
            "controller": self.controller.start(self._driver.controller_size, next(streams)),
        }

    def stages(self) -> list[Stage]:
        controller, episodes = self.controller, self.collect.episodes
        return [
            Stage(
                name="collect",
                work=lambda state, shop: self.collect.work(
                    self._driver.controls, state["collect"], shop
                ),
                steps=episodes,
                unit="episodes",
                settings=(self.collect, self.clipped_actions),
                played_episodes=episodes,
            ),
            Stage(
                name="vae",
                work=lambda state, shop: self._vision.work(
                    state["vae"], state["collect"].frames, shop.done
                ),
                steps=self.vae.updates,
                unit="updates",
                settings=self.vae,
                pictures=self._reconstructions,
            ),
            Stage(
                name="encode",
                work=lambda state, _: self._vision.encode_all(
                    self.weights(state)["vae"], state["collect"].frames, state["encode"]
                ),
                steps=episodes,
                unit="episodes",
                iteration_steps=episodes,
            ),
            Stage(
                name="memory",
                work=lambda state, shop: self._memory.work(
                    state["memory"], state["encode"], shop.done
                ),
                steps=self.memory.updates,
                unit="updates",
                settings=self.memory,
            ),
            Stage(
                name="controller",
                work=self._evolve,
                steps=controller.generations,
                unit="generations",
                settings=controller,
                iteration_steps=controller.selection_period,
                evaluated=True,
                played_episodes=0 if self._dream else controller.total_rollouts,
                pictures=self._clip,
            ),
        ]

    @property
    def stored_episodes(self) -> int:
        return self.collect.episodes

    def weights(self, state: States) -> Weights:
        networks = {name: state[name].learner.params for name in ("vae", "memory")}
        return {**networks, "controller": state["controller"].best}

    def stateful_policy(self, weights: Weights, rng: np.random.Generator) -> Actor:
        return self._driver.actor(weights, rng)

    def policy(
        self, weights: Weights, observation: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Acts as at an episode's start. `stateful_policy` remembers."""
        return self.stateful_policy(weights, rng)(observation, np.ones(len(observation), bool))

    def gauges(self, state: States) -> Metrics:
        played = state["collect"]
        has_begun = state["controller"].search.generation
        return {"random_return": played.score / played.episodes} if has_begun else {}

    def encode(self, weights: Weights, frames: np.ndarray) -> np.ndarray:
        """Returns the mean latent [B, Z] of each frame."""
        return self._vision.encode(weights["vae"], frames)[:, 0]

    def decode(self, weights: Weights, z: np.ndarray) -> np.ndarray:
        """Returns a uint8 frame for each latent [B, Z]."""
        return self._vision.decode(weights["vae"], z)

    def dream(
        self, weights: Weights, frame: np.ndarray, steps: int, temperature: float, seed: int = 0
    ) -> np.ndarray:
        """Returns the frames that the controller dreams, from an episode's first one."""
        (code,) = self._vision.encode(weights["vae"], frame[None])
        return self.decode(
            weights, self._driver.dream_latents(weights, code, steps, temperature, seed)
        )

    def review(self, total_steps: int) -> Iterator[Finding]:
        task, controls = self.task, self._driver.controls
        yield Rule(
            "Runner.environment",
            task.is_image and task.observation_shape[:2] == (SIDE, SIDE) and task.stack_size == 1,
            f"the VAE takes 1 uint8 frame of {SIDE}×{SIDE}, and the environment gives "
            f"{task.stack_size} of {np.dtype(task.observation_dtype)} {task.observation_shape}.",
            f"wrap it in @Pixels(), with Pixels.screen_size = {SIDE} and Pixels.stack_size = 1.",
        )
        cause = f"no episode is that long: the limit is {task.time_limit:,} steps."
        yield Rule(
            "Collect.min_steps", self.collect.min_steps <= task.time_limit, cause, "lower it."
        )
        if self._dream:
            cause = "a dream is scored by how long it lasts, and this memory predicts no end."
            fix = "set it to True, or set Evolve.arena = @RealPlay()."
            yield Rule("MDNRNN.predicts_end", self.memory.predicts_end, cause, fix)
        if not self.memory.predicts_end:
            yield Unused("MDNRNN.end_weight", "MDNRNN.predicts_end is False")
        size = self._driver.controller_size
        cause = (
            f"the controller would have {size:,} weights, and the limit is {MAX_CONTROLLER_SIZE:,}."
        )
        yield Rule("MDNRNN.units", size <= MAX_CONTROLLER_SIZE, cause, "lower it.")
        if task.num_actions:
            yield Unused("WorldModel.clipped_actions", "the actions are discrete")
        else:
            fits = all(index < controls.size for index in self.clipped_actions)
            cause = f"the environment has {controls.size} actions."
            yield Rule("WorldModel.clipped_actions", fits, cause, "count them from 0.")

    def workload(self, state: States) -> Iterator[Work]:
        total = sum(stage.steps for stage in self.stages())
        weights, seed, limit = self.weights(state), np.uint32(0), self.task.time_limit
        driver, memory, evolve = self._driver, self.memory, self.controller

        def frames(count: int) -> np.ndarray:
            return self.task.blank_observations(count)[:, 0]

        drive = functools.partial(Driver.drive, driver)
        yield Work(drive, (weights, driver.memory.blank(1), frames(1), np.ones(1, bool), seed), 1)
        arguments = (state["vae"].learner, frames(self.vae.batch_size), seed)
        yield Work(self._vision.update, arguments, self.vae.updates / total)
        batches = self.collect.episodes * limit / 2 / ENCODE_BATCH
        yield Work(
            self._vision.encode_batch, (weights["vae"], frames(ENCODE_BATCH)), batches / total
        )
        series = self._memory.blank_series(memory.sequence_length, memory.batch_size)
        learning = (state["memory"].learner, state["memory"].carry, series, seed)
        yield Work(self._memory.update, learning, memory.updates / total)
        if self._dream:
            shape = (evolve.population, evolve.rollouts)
            z = jax.numpy.zeros((*shape, self.vae.latent_size))
            dreamer = Dreamer(z, driver.memory.blank(*shape), z[..., 0] == 0)
            controllers = np.zeros((evolve.population, driver.controller_size), np.float32)
            dreaming = (weights["memory"], controllers, dreamer, 1.0, jax.random.key(0))
            yield Work(driver.dream_step, dreaming, evolve.generations * limit / total)

    @functools.cached_property
    def _driver(self) -> Driver:
        controls, evolve = Controls(self.task, self.clipped_actions), self.controller
        memory = self.memory.network(self.vae.latent_size, controls.size)
        vision = self.vae.network(self.task.observation_shape)
        return Driver(vision, memory, controls, evolve.sees_cell, evolve.has_bias)

    @functools.cached_property
    def _vision(self) -> VisionTrainer:
        return VisionTrainer(self.vae, self._driver.vision)

    @functools.cached_property
    def _memory(self) -> MemoryTrainer:
        return MemoryTrainer(self.memory, self._driver.memory)

    @property
    def _dream(self) -> Dream | None:
        return self.controller.arena if isinstance(self.controller.arena, Dream) else None

    def _evolve(self, state: States, workshop: Workshop) -> Generator[Advance]:
        step_reward = state["collect"].score / state["collect"].steps
        world = World(self._driver, self.weights(state), state["encode"], step_reward, workshop)
        return self.controller.work(state["controller"], world)

    def _reconstructions(self, state: States, workshop: Workshop) -> dict[str, np.ndarray]:
        frames = state["collect"].frames.shuffled(0, SHOWN_FRAMES, seed=0)["observation"]
        weights = self.weights(state)
        copies = self.decode(weights, self.encode(weights, frames))
        rows = [np.hstack([*_rgb(each)]) for each in (frames, copies)]
        return {"frames above their reconstructions": np.vstack(rows)}

    def _clip(self, state: States, workshop: Workshop) -> dict[str, np.ndarray]:
        weights, rng, real = self.weights(state), np.random.default_rng(0), []
        player = Player(workshop.environment, self.task, rng)
        actor = self.stateful_policy(weights, rng)
        with contextlib.closing(player.simulator):
            for _ in range(CLIP_STEPS):
                real.append(player.observation[-1])
                player.follow(actor)
        temperature = self._dream.temperature if self._dream else 1.0
        dreamt = self.dream(weights, real[0], CLIP_STEPS, temperature)
        gap = np.full_like(dreamt[:, :, :2], 255)
        return {"real play beside the dream": _rgb(np.concatenate([real, gap, dreamt], axis=2))}


def _rgb(frames: np.ndarray) -> np.ndarray:
    """Takes frames [B, H, W], or with channels, of which it shows the first three."""
    channels = frames.reshape(*frames.shape[:3], -1)
    return channels[..., :3] if channels.shape[-1] >= 3 else channels[..., [0, 0, 0]]
