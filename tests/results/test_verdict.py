import json

import numpy as np
import pytest

import ginrl
from ginrl.cli import main
from ginrl.experiment.runner import ADJUSTABLE
from ginrl.results.published import baselines
from ginrl.results.published.protocols import PROTOCOLS
from ginrl.results.verdict import Outcome
from tests.results.made_runs import make_run, resolved
from tests.support import shared

DQN = "DQN (Adam + MSE in JAX)"
# These name the task, say how long to run or evaluate, or do nothing without another value.
NO_PROTOCOL = {
    *ADJUSTABLE,
    "game",
    "name",
    "seed",
    "training_steps",
    "decay_steps",
    "final_learning_rate",
    "initial_noise",
}
NO_PROTOCOL |= {"evaluation_steps", "evaluation_episodes", "epsilon_eval"}


def verdict_on(folder):
    (verdict,) = ginrl.load(folder).verdicts
    return verdict


# On Pong, iteration 2 has -16.331 ± 1.37, so three deviations are wider than 10%. Iteration 90 has
# 19.168 ± 0.231, so 10% is wider.
@pytest.mark.parametrize(
    ("iteration", "score", "outcome"),
    [
        (2, -20.45, Outcome.BELOW),
        (2, -20.43, Outcome.WITHIN),
        (2, -12.23, Outcome.WITHIN),
        (2, -12.21, Outcome.ABOVE),
        (90, 17.24, Outcome.BELOW),
        (90, 17.26, Outcome.WITHIN),
        (90, 21.08, Outcome.WITHIN),
        (90, 21.09, Outcome.ABOVE),
    ],
)
def test_each_edge_of_the_spread(tmp_path, iteration, score, outcome):
    verdict = verdict_on(make_run(tmp_path / "run", [0] * iteration + [score]))
    assert (verdict.outcome, verdict.baseline, verdict.differences) == (outcome, DQN, ())
    assert verdict.comparison.step == (iteration + 1) * 250_000
    assert ("weak evidence" in str(verdict)) == (iteration == 2 and outcome is Outcome.WITHIN)


def test_a_run_between_published_points_is_judged_at_the_last_one(tmp_path):
    verdict = verdict_on(make_run(tmp_path / "run", [0] * 20 + [15] + [-21] * 8))
    assert (verdict.outcome, verdict.comparison.step) == (Outcome.WITHIN, 5_250_000)


@pytest.mark.parametrize(
    ("returns", "told"),
    [
        ([1.8, 6.5, 15], None),
        ([1.8, 8.5, 15], "at 1 of 2 earlier points: at step 500,000, with 8.5 against 5.9 to 7.2."),
        ([0.5, 8.5, 3, 19], "at 3 of 3 earlier points: last at step 750,000, with 3.0 against"),
    ],
)
def test_earlier_points_outside_the_spread_are_told(tmp_path, returns, told):
    verdict = verdict_on(make_run(tmp_path / "run", returns, "Atari.game = 'Breakout'"))
    assert verdict.outcome is Outcome.WITHIN
    assert told in verdict.explanation if told else "earlier" not in verdict.explanation


def test_seeds_are_averaged_and_a_straggler_does_not_hold_them_back(tmp_path):
    for seed, returns in enumerate([[0, 0, -22], [0, 0, -10], [-20], []]):
        make_run(tmp_path / str(seed), returns, seed=seed, state="running")
    comparison = verdict_on(tmp_path).comparison
    assert (comparison.step, comparison.mean, comparison.runs) == (750_000, -16, 2)


def test_shorter_iterations_are_pooled_by_their_episodes(tmp_path):
    run = make_run(tmp_path / "run", [], "Runner.training_steps = 125_000")
    (run / "iterations.csv").write_text(
        "iteration,step,train_return,train_episodes\n0,125000,-21,30\n1,250000,-17,10\n"
    )
    verdict = verdict_on(run)
    assert (verdict.comparison.mean, verdict.differences) == (-20, ())


def test_iterations_that_do_not_line_up_are_judged_from_episodes(tmp_path):
    run = make_run(tmp_path / "run", [99, 99], "Runner.training_steps = 300_000")
    (run / "episodes.csv").write_text(
        "phase,step,return\ntrain,250000,99\ntrain,250001,-20\neval,300000,99\n"
        "train,500000,-18\ntrain,500001,99\n"
    )
    comparison = verdict_on(run).comparison
    assert (comparison.step, comparison.mean) == (500_000, -19)


def test_before_the_first_published_point_it_is_too_early(tmp_path):
    verdict = verdict_on(make_run(tmp_path / "run", [-20], "Runner.training_steps = 249_999"))
    assert verdict.outcome is Outcome.TOO_EARLY and "step 250,000" in verdict.explanation


def test_other_rules_are_not_comparable_and_every_difference_is_named(tmp_path, capsys):
    changes = ["Atari.sticky_actions = False", "Replay.capacity = 100", "DQN.loss = @Huber()"]
    assert main(["report", str(make_run(tmp_path / "run", [-20], *changes)), "--json"]) == 0
    (verdict,) = json.loads(capsys.readouterr().out)["verdicts"]
    assert verdict["outcome"] == "not comparable"
    assert verdict["differences"] == [
        "Atari.sticky_actions = False (published: True)",
        "DQN.loss = @Huber() (published: @MSE())",
        "Replay.capacity = 100 (published: 1_000_000)",
    ]


def test_other_settings_are_named_beside_the_outcome(tmp_path):
    verdict = verdict_on(make_run(tmp_path / "run", [-21] * 21, "Replay.capacity = 100"))
    assert verdict.outcome is Outcome.BELOW
    assert "Differs: Replay.capacity = 100 (published: 1_000_000)" in str(verdict)


def test_mujoco_names_its_version_and_is_not_judged_in_the_warm_up(tmp_path):
    early = make_run(tmp_path / "early", [-280] * 10, gin_file="mujoco/sac.gin")
    assert verdict_on(early).outcome is Outcome.TOO_EARLY
    verdict = verdict_on(make_run(tmp_path / "run", [5_000] * 101, gin_file="mujoco/sac.gin"))
    assert (verdict.outcome, verdict.comparison.published) == (Outcome.WITHIN, 5469.7)
    assert verdict.differences == ("environment version v5 (published: v2)",)


@pytest.mark.parametrize("gin_file", ["atari/ppo.gin", "classic/dqn_cartpole.gin"])
def test_with_no_published_curve_it_is_not_comparable(tmp_path, gin_file):
    verdict = verdict_on(make_run(tmp_path / "run", [0] * 30, gin_file=gin_file))
    assert verdict.outcome is Outcome.NOT_COMPARABLE and "No curve" in verdict.explanation


@pytest.mark.parametrize("protocol", PROTOCOLS.values(), ids=PROTOCOLS)
def test_each_shipped_baseline_follows_its_published_protocol(tmp_path, protocol):
    config = json.loads(json.dumps(resolved(protocol.gin_file)))
    published = protocol.rules | protocol.settings
    assert {name: config[name] for name in published} == published
    assert {name.partition(".")[2] for name in config.keys() - published.keys()} <= NO_PROTOCOL
    run = make_run(tmp_path / "run", [0], gin_file=protocol.gin_file)
    assert verdict_on(run).baseline == protocol.name


def test_the_carried_curves_agree_with_dopamines_own_file():
    points = json.loads((shared("baselines") / "samples" / "pong.json").read_text())
    for baseline in baselines("Pong"):
        wanted = (baseline.protocol.name, 10)
        scores = [p["Value"] for p in points if (p["Agent"], p["Iteration"]) == wanted]
        assert baseline.steps[10] == 2_750_000
        assert baseline.mean[10] == pytest.approx(np.mean(scores), rel=1e-4)
    assert len(baselines("Pong")) == 6
