import itertools

import numpy as np
import pytest
from scipy import stats

import ginrl
from ginrl.envs.atari import rom_ids
from ginrl.results.published import baselines, random_and_human
from ginrl.results.stats import iqm, iqm_interval
from tests.results.made_runs import make_run


@pytest.mark.parametrize("count", range(1, 14))
def test_iqm_is_the_quarter_trimmed_mean(count):
    scores = np.random.default_rng(count).lognormal(size=count)
    assert iqm(scores) == pytest.approx(stats.trim_mean(scores, 0.25))


def test_the_interval_agrees_with_scipys_stratified_bootstrap():
    rng = np.random.default_rng(0)
    games = [rng.normal(level, 0.3, runs) for level, runs in enumerate([5, 3, 8, 5, 4, 6])]
    theirs = stats.bootstrap(
        games,
        lambda *samples, axis: stats.trim_mean(np.concatenate(samples, axis), 0.25, axis),
        n_resamples=20_000,
        method="percentile",
        random_state=rng,
    ).confidence_interval
    ours = iqm_interval(np.concatenate(games)[None], list(map(len, games)))[:, 0]
    assert ours == pytest.approx(theirs, abs=0.04 * (theirs.high - theirs.low))


def test_runs_are_normalised_and_compared_at_a_step_that_all_have_reached(tmp_path):
    levels = {"Pong": (0.0, 1.0), "Breakout": (0.5, 4.0)}
    references = {"Pong": (-20.7, 14.6), "Breakout": (1.7, 30.5)}
    for game, (random, human) in references.items():
        for seed, level in enumerate(levels[game]):
            returns = [0, random + level * (human - random), float("nan"), *[999] * seed]
            make_run(tmp_path / f"{game}{seed}", returns, game=game, seed=seed)
    make_run(tmp_path / "no_human_score", [5, 5], game="Pooyan")

    training, evaluation = ginrl.load(tmp_path).summary()["iqm"]
    assert (training["games"], training["runs"], training["step"]) == (2, 4, 750_000)
    assert training["iqm"] == pytest.approx(0.75) and evaluation["iqm"] > 0.75
    # Each of the 16 resamples is likelier than 2.5%, so the interval spans them all.
    pairs = (itertools.product(each, repeat=2) for each in levels.values())
    every = [stats.trim_mean(a + b, 0.25) for a, b in itertools.product(*pairs)]
    assert training["interval"] == pytest.approx((min(every), max(every)))


def test_one_seed_a_game_gives_no_interval(tmp_path):
    for game in ("Pong", "Qbert"):
        make_run(tmp_path / game, [1], game=game)
    assert ginrl.load(tmp_path).aggregates[0].interval is None


def test_published_games_are_spelt_as_ours_are():
    assert len(random_and_human()) == 57 and random_and_human().keys() <= rom_ids().keys()
    assert sum(bool(baselines(game)) for game in rom_ids()) == 60
