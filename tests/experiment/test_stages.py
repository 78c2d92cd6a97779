"""The runner's side of staged methods, with the example's."""

import json
import shutil
import sys

import numpy as np
import pytest

import ginrl
from ginrl.experiment.progress import Lines, Progress
from ginrl.results.pictures import read_pictures, save_picture
from tests.kills import assert_same_results
from tests.support import REPOSITORY, Transcript, refusal

CONFIG = "staged_method.gin"
SMALL = ["Runner.seed = 1", "Runner.threads = 1", "Runner.max_steps_per_episode = 50"]
PAYING = """
import gin, gymnasium, ginrl
from ginrl.envs.gym import GymSimulator

@gin.configurable
def wage(reward, amount=1):
    return amount

@ginrl.configurable
class Paying(ginrl.Environment):
    title = "Paying"

    def make(self, seed):
        return GymSimulator(gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), wage))
"""


@pytest.fixture(autouse=True)
def in_examples(monkeypatch):
    monkeypatch.chdir(REPOSITORY / "examples")
    monkeypatch.setattr(sys, "path", sys.path.copy())


def train(folder, *bindings, progress=None):
    return ginrl.train(folder, CONFIG, [*SMALL, *bindings], progress=progress or Progress())


def test_each_stage_has_its_own_progress_rows_and_charts(tmp_path, capsys):
    run = train(tmp_path, progress=Lines())
    said = capsys.readouterr().out
    assert "guess (60 policies), refine (40 policies)" in said and "Finished: 2 stages" in said
    assert "Stage 1 of 2, guess, 60 of 60 policies: train return" in said
    assert "Stage 2 of 2, refine, 20 of 40 policies: train return" in said
    assert run.frame[["stage", "step"]].values.tolist() == [
        [0, 20],
        [0, 40],
        [0, 60],
        [1, 80],
        [1, 100],
    ]
    assert run.frame.eval_return.notna().tolist() == [False] * 3 + [True] * 2
    _, refine = ginrl.load(run).plot().axes
    assert (refine.get_xlabel(), refine.get_xlim(), len(refine.lines)) == ("Policies", (0, 40), 3)
    assert (
        "stages set the run's length" in ginrl.check(CONFIG, "Runner.num_iterations = 3").notes[0]
    )


def test_an_empty_stage_is_refused():
    assert "each of one step or more" in refusal("GuessAndRefine.guesses = 0", files=[CONFIG])


@pytest.mark.slow
def test_workers_change_no_result(tmp_path):
    train(tmp_path / "one")
    train(tmp_path / "two", "Runner.threads = 2")
    assert_same_results(tmp_path / "one", tmp_path / "two")


def test_reused_stages_give_what_a_whole_run_would_and_need_the_source_no_more(tmp_path):
    change, source, said = "GuessAndRefine.step_size = 0.5", train(tmp_path / "first"), Transcript()
    reusing = train(
        tmp_path / "reusing", change, f"Runner.init_from = {str(source)!r}", progress=said
    )
    whole = train(tmp_path / "whole", change)
    assert f"Reuses these stages of {source}: guess." in said.text
    assert reusing.episodes.values.tolist() == whole.episodes.query("step > 60").values.tolist()
    shutil.rmtree(source)
    ginrl.train(reusing, progress=said)
    assert "Nothing to do" in said.text


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("GuessAndRefine.guesses = 61", "first stage is unfinished, or has other settings"),
        ("Gym.name = 'Acrobot-v1'", "environment differs"),
    ],
)
def test_stages_that_differ_are_not_reused(binding, message, tmp_path):
    source = f"Runner.init_from = {str(train(tmp_path))!r}"
    assert message in refusal(*SMALL, source, binding, files=[CONFIG])


def test_an_unfinished_stage_and_another_agents_run_are_not_reused(tmp_path, unbroken):
    record = json.loads((train(tmp_path) / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(record | {"step": 59}))
    for source, message in ((tmp_path, "is unfinished"), (unbroken, "that is a run of DQN")):
        assert message in refusal(*SMALL, f"Runner.init_from = {str(source)!r}", files=[CONFIG])


def test_a_sweep_knows_when_a_staged_run_is_finished(tmp_path):
    train(tmp_path / "seed=1")
    (run,) = ginrl.sweep(tmp_path, CONFIG, SMALL, dry_run=True)
    assert (run.total_steps, run.state) == (100, "finished")


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges there")
def test_pictures_stay_in_their_folder_and_links_are_not_shown(tmp_path):
    path = save_picture(tmp_path / "pictures", 2, "../A <b>", np.zeros((2, 2, 3), np.uint8))
    assert path == tmp_path / "pictures" / "2_a_b.png"
    (tmp_path / "private.txt").write_text("private")
    (tmp_path / "pictures" / "0_link.png").symlink_to(tmp_path / "private.txt")
    assert [picture.caption for picture in read_pictures(tmp_path / "pictures")] == ["A b"]


@pytest.mark.slow
def test_a_helpers_bindings_reach_the_workers(tmp_path, monkeypatch):
    (tmp_path / "paying.py").write_text(PAYING)
    monkeypatch.syspath_prepend(tmp_path)
    bindings = ["import paying", "Runner.environment = @Paying()", "wage.amount = 2"]
    episodes = train(tmp_path / "run", *bindings, "Runner.threads = 2").episodes
    assert (episodes["return"] == 2 * episodes["length"]).all()
