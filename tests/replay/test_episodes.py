import numpy as np
import pytest

from ginrl.replay import Episodes, ReplayStore


def data_set(directory, lengths, capacity=10_000):
    """A step's observation is its episode and its time. Odd episodes are cut short."""
    store = ReplayStore(
        directory, capacity=capacity, observation_shape=(2,), observation_dtype=np.int32
    )
    episodes = Episodes(store)
    for index, length in enumerate(lengths):
        steps = np.column_stack([np.full(length, index), np.arange(length)])
        episodes.add(steps, np.arange(length), np.ones(length), terminated=index % 2 == 0)
    return episodes


def test_episodes_come_back_whole(tmp_path):
    episodes = data_set(tmp_path, [3, 1, 700])
    assert episodes.episode(0)["observation"].tolist() == [[0, 0], [0, 1], [0, 2]]
    assert episodes.episode(0)["terminated"].tolist() == [False, False, True]
    assert episodes.episode(1)[["terminated", "truncated"]].tolist() == [(False, True)]
    assert episodes.episode(2)["action"].tolist() == list(range(700))
    assert episodes.first_steps(9)["observation"].tolist() == [[0, 0], [1, 0], [2, 0]]


def test_a_full_data_set_refuses_more_and_loses_nothing(tmp_path):
    with pytest.raises(ValueError, match="full, at 10 steps"):
        data_set(tmp_path, [6, 6], capacity=10)


@pytest.mark.parametrize("size", [1, 2, 5, 64, 65, 1000])
def test_an_epoch_holds_every_step_once(size, tmp_path):
    episodes = data_set(tmp_path, [size])
    first, second = (episodes.shuffled(n, size, seed=3)["action"].tolist() for n in (0, 1))
    assert sorted(first) == sorted(second) == list(range(size))
    if size == 1000:
        assert first != second and abs(np.corrcoef(first, range(size))[0, 1]) < 0.1
        assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.1
        batches = [episodes.shuffled(n, 100, seed=3)["action"] for n in range(10)]
        assert np.concatenate(batches).tolist() == first


@pytest.mark.parametrize("seed", range(5))
def test_lanes_walk_along_the_joined_episodes(seed, tmp_path):
    lengths = np.random.default_rng(seed).multinomial(100, np.ones(20) / 20) + 1
    episodes = data_set(tmp_path, lengths)
    batches = [episodes.joined(n, batch_size=4, length=10, seed=seed) for n in range(4)]
    assert [batch.follows for batch in batches] == [False, True, True, False]
    steps = [batch.rows["observation"] for batch in batches]
    assert (steps[0][:, -1] == steps[1][:, 0]).all()
    stream = np.concatenate([each[:, :-1] for each in steps[:3]], axis=1).reshape(-1, 2).tolist()
    order = dict.fromkeys(episode for episode, _ in stream)
    assert stream == [[episode, t] for episode in order for t in range(lengths[episode])]
    assert len(order) == 20 and list(order) != sorted(order)
    assert (batches[1].first == (steps[1][..., 1] == 0)).all()
    assert (steps[3] != steps[0]).any()
