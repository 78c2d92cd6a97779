import sys

import numpy as np
import pytest

from ginrl.envs.minatar import MinAtar
from tests.config.dopamine.helpers import corpus, refusal


def test_without_minatar_the_refusal_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "minatar", None)
    file = corpus("dopamine-4.1/labs/environments/minatar/dqn_breakout.gin")
    assert "pip install minatar" in refusal(file)


@pytest.mark.parametrize("game", ["asterix", "breakout", "freeway", "seaquest", "space_invaders"])
def test_an_episode_depends_only_on_its_seed_and_actions(game):
    pytest.importorskip("minatar")
    simulator = MinAtar(game=game, sticky_action_prob=0.9).make(0)

    def play(seed):
        return np.array([simulator.reset(seed), *(simulator.step(i % 6)[0] for i in range(40))])

    first, _, again = play(1), play(2), play(1)
    assert np.array_equal(first, again) and set(np.unique(first)) == {0, 255}
    assert simulator.task.is_image and simulator.render().shape == (240, 240, 3)
