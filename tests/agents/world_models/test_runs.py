"""Whole runs, on a game that is small enough to be learned in seconds."""

import jax
import numpy as np
import pytest

import ginrl
from ginrl.experiment.progress import Progress
from tests.support import Transcript, refusal

LANES = [
    "Runner.environment = @Lanes()",
    "Runner.agent = @WorldModel()",
    "Runner.seed = 1",
    "Runner.threads = 1",
    "Runner.evaluation_episodes = 2",
    "Collect.episodes = 100",
    "HeldActions.longest_period = 1",
    "VAE.latent_size = 2",
    "VAE.kl_floor = 4",
    "VAE.channels = (4, 8, 16, 16)",
    "VAE.batch_size = 6",
    "VAE.updates = 120",
    "VAE.optimizer = @vae/Adam()",
    "vae/Adam.learning_rate = 3e-3",
    "MDNRNN.units = 16",
    "MDNRNN.mixtures = 2",
    "MDNRNN.end_weight = 1",
    "MDNRNN.batch_size = 16",
    "MDNRNN.sequence_length = 8",
    "MDNRNN.updates = 500",
    "MDNRNN.optimizer = @memory/Adam()",
    "memory/Adam.learning_rate = 1e-2",
    "Evolve.generations = 30",
    "Evolve.population = 16",
    "Evolve.selection_period = 15",
    "Evolve.selection_rollouts = 16",
]


class Road(ginrl.Simulator):
    """A bright or a dark frame says which of two lanes is safe."""

    task = ginrl.Task(
        observation_shape=(64, 64), observation_dtype=np.uint8, num_actions=2, time_limit=30
    )

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)
        return self.frame()

    def step(self, action):
        ending = ginrl.Ending.NONE if action == self.safe else ginrl.Ending.TERMINATED
        return self.frame(), 1.0, ending

    def frame(self):
        self.safe = self.rng.integers(2)
        return np.full((64, 64), 30 + 200 * self.safe, np.uint8)


@ginrl.configurable
class Lanes(ginrl.Environment):
    def make(self, seed):
        return Road()


@pytest.mark.slow
def test_it_learns_in_its_dream_and_a_new_run_reuses_the_first_stages(tmp_path):
    run = ginrl.train(tmp_path / "first", [], LANES, progress=Progress())
    assert ginrl.evaluate(run, 20).mean > 10 > 4 > ginrl.evaluate(run, 20, random=True).mean
    assert run.frame.random_return.iloc[-1] == pytest.approx(2, abs=0.5)

    policy, road = ginrl.load_policy(run), Road()
    assert all(policy(road.reset(seed), first=True) == road.safe for seed in range(5))

    ginrl.load(run).save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in ("Dream return", "Evaluation return", "Random return", "vae stage: Loss"):
        assert text in page
    assert "data:image/png" in page and "data:image/gif" in page and ">Generations<" in page

    said = Transcript()
    real = ["Evolve.arena = @RealPlay()", "Evolve.generations = 2", "Evolve.rollouts = 1"]
    bindings = [*LANES, *real, f"Runner.init_from = {str(run)!r}"]
    second = ginrl.train(tmp_path / "second", [], bindings, progress=said)
    assert "collect, vae, encode, memory." in said.text
    assert second.frame.stage.tolist() == [4] and second.frame.selection_return.notna().all()
    assert len(list((second / "pictures").iterdir())) == 2
    weights = [ginrl.load_agent(each).weights(ginrl.load_state(each)) for each in (run, second)]
    jax.tree.map(np.testing.assert_array_equal, weights[0]["memory"], weights[1]["memory"])


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        (["Lanes.stack_size = 2"], "takes 1 uint8 frame of 64×64, and the environment gives 2 of"),
        (["Collect.min_steps = 31"], "the limit is 30 steps"),
        (["MDNRNN.predicts_end = False"], "this memory predicts no end"),
        (["MDNRNN.units = 6_000"], "12,002 weights"),
    ],
)
def test_settings_that_cannot_work_are_refused(bindings, message):
    assert message in refusal(*LANES, *bindings, files=())
