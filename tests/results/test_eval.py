import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import stats

import ginrl
from ginrl.cli import main
from ginrl.experiment.folder import RunFolder
from tests.support import CARTPOLE, Transcript

SHORT = ["Runner.num_iterations = 1", "Runner.training_steps = 20", "Runner.evaluation_steps = 0"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eval") / "run"
    ginrl.train(folder, CARTPOLE, "EpsilonGreedy.epsilon_eval = 0.5", progress=Transcript())
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_json_holds_every_return_and_students_interval(run, capsys):
    assert main(["eval", str(run), "--episodes", "11", "--json"]) == 0
    score = json.loads(capsys.readouterr().out)
    returns = score["returns"]
    assert len(returns) == 11 and len(set(returns)) > 1
    assert score["lengths"] == returns  # CartPole pays 1 a step.
    assert score["mean"] == pytest.approx(np.mean(returns))
    assert score["interval"] == pytest.approx(stats.ttest_1samp(returns, 0).confidence_interval())


def test_the_seed_fixes_the_episodes(run):
    first, again, other = (ginrl.evaluate(run, seed=seed).returns for seed in (1, 1, 2))
    assert first == again != other


def test_it_needs_neither_the_replay_nor_the_lock_and_changes_nothing(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("replay"))
    with RunFolder(copy).locked():
        before = contents(copy)
        assert ginrl.evaluate(copy).returns == ginrl.evaluate(run).returns
        assert contents(copy) == before


def test_best_weights_are_those_of_the_best_iteration(tmp_path):
    states = np.random.default_rng(0).normal(size=(500, 4))
    ties = (
        "Runner.max_steps_per_episode = 3"  # Every evaluation scores 3, so the first is the best.
    )
    ginrl.train(tmp_path, CARTPOLE, [ties, "Runner.num_iterations = 1"], progress=Transcript())
    first = ginrl.load_policy(tmp_path)(states)
    ginrl.train(tmp_path, CARTPOLE, ties, progress=Transcript())
    assert (ginrl.load_policy(tmp_path, weights="best")(states) == first).all()
    assert (ginrl.load_policy(tmp_path)(states) != first).any()


def test_a_policy_takes_a_frame_a_stack_or_a_batch(run):
    policy = ginrl.load_policy(run)
    assert type(policy([0, 0, 0, 0])) is type(policy(np.zeros((1, 4)))) is int
    assert policy(np.zeros((3, 1, 4))).shape == (3,)
    with pytest.raises(ValueError, match=r"expected shape \(1, 4\) or \(4,\)"):
        policy(np.zeros(5))


def test_the_state_holds_the_replay(run):
    store = ginrl.load_state(run).memory.store
    assert (store.added, len(store)) == (1_500, 300)
    assert (store.windows(np.array([store.oldest]), 300)["reward"] == 1).all()


def test_a_video_has_each_step_of_a_scored_episode(run, tmp_path):
    score = ginrl.evaluate(run, 1, video=tmp_path / "-a 100%d clip.MP4")
    video = cv2.VideoCapture(str(score.video.rename(tmp_path / "plain.mp4")))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == score.lengths[0] + 1
    assert score.returns == ginrl.evaluate(run, 1).returns


@pytest.mark.slow
def test_a_gif_is_in_the_games_colours_and_as_short_as_asked(tmp_path):
    bindings = [*SHORT, "Runner.threads = 1", "Runner.max_steps_per_episode = 100"]
    bindings.append("NatureNetwork.hidden = (8,)")
    ginrl.train(tmp_path / "run", "atari/dqn.gin", bindings, progress=Transcript())
    clip = ["--video", str(tmp_path / "pong.gif"), "--video_start", "2", "--video_seconds", "2"]
    assert main(["eval", str(tmp_path / "run"), "--episodes", "1", *clip]) == 0
    with Image.open(tmp_path / "pong.gif") as gif:
        assert (gif.size, gif.n_frames) == ((160, 210), 30)
        assert gif.convert("RGB").getpixel((40, 100)) == (144, 72, 17)  # Pong's brown court.


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--episodes 0", "1 or more"),
        ("--seed -1", "0 or more"),
        ("--video a.avi", ".mp4 or .gif"),
        ("--video a.gif --video_seconds 61", "limited to 60 seconds"),
        ("--video a.gif --video_seconds nan", "cannot last"),
        ("--video a.gif --video_width 5", "5 pixels wide"),
        ("--video a.gif --video_start 100", "before the start"),
        ("--video_seconds 5", "no file"),
    ],
)
def test_bad_flags_are_refused_and_leave_nothing(
    run, tmp_path, monkeypatch, capsys, flags, message
):
    monkeypatch.chdir(tmp_path)
    assert main(["eval", str(run), *flags.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_missing_weights_are_refused(tmp_path):
    with pytest.raises(ginrl.Refused, match=r"no readable run\.json"):
        ginrl.evaluate(tmp_path)
    ginrl.train(tmp_path, CARTPOLE, SHORT, progress=Transcript())
    with pytest.raises(ginrl.Refused, match="no best weights"):
        ginrl.evaluate(tmp_path, weights="best")
