"""The store and its reader, against a plain Python list."""

import numpy as np
import pytest

from ginrl.errors import Damaged
from ginrl.replay import ReplayStore, TransitionReader
from ginrl.replay import store as store_module


class Model:
    """Plays random episodes into a store, and keeps every step, whole, in a list."""

    def __init__(self, store, stack_size, rng, end_rate):
        self.store, self.stack_size, self.rng, self.end_rate = store, stack_size, rng, end_rate
        self.steps = []
        self.stacks = [self.first_stack() for _ in range(store.num_streams)]

    def frame(self):
        column = self.store.row["observation"]
        return self.rng.integers(1, 255, column.shape).astype(column.base)

    def first_stack(self):
        frame = self.frame()
        return [frame * 0] * (self.stack_size - 1) + [frame]

    def play(self, times):
        for _ in range(times):
            for stream, stack in enumerate(self.stacks):
                following = [*stack[1:], self.frame()]
                ends, is_terminal = self.rng.random() < self.end_rate, self.rng.random() < 0.5
                self.steps.append(
                    {
                        "stack": stack,
                        "action": self.rng.integers(18),
                        "reward": np.float32(self.rng.normal()),
                        "terminated": ends and is_terminal,
                        "truncated": ends and not is_terminal,
                        "next": following,
                    }
                )
                self.stacks[stream] = self.first_stack() if ends else following
            new = self.steps[-len(self.stacks) :]
            self.store.add(
                [step["stack"][-1] for step in new],
                *(
                    [step[k] for step in new]
                    for k in ("action", "reward", "terminated", "truncated")
                ),
                [step["next"][-1] for step in new],
            )

    def assert_read_right(self, reader, ids):
        batch = reader.read(self.store, np.array(ids))
        for i, step_id in enumerate(ids):
            reward, discount = 0.0, 1.0
            for step in self.steps[step_id :: len(self.stacks)][: reader.horizon]:
                reward += discount * step["reward"]
                discount *= 0 if step["terminated"] else reader.gamma
                if step["terminated"] or step["truncated"]:
                    break
            first = self.steps[step_id]
            assert batch.observation[i].tobytes() == np.array(first["stack"]).tobytes()
            assert batch.action[i] == first["action"]
            assert batch.reward[i] == pytest.approx(reward, abs=1e-5)
            assert batch.discount[i] == pytest.approx(discount)
            if not step["terminated"]:
                assert batch.next_observation[i].tobytes() == np.array(step["next"]).tobytes()


def new_store(directory, capacity=500, shape=(6, 5), dtype=np.uint8, streams=1):
    return ReplayStore(
        directory,
        capacity=capacity,
        observation_shape=shape,
        observation_dtype=dtype,
        num_streams=streams,
    )


@pytest.mark.parametrize("seed", range(40))
def test_transitions_equal_those_of_a_list(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(store_module, "MIN_SEGMENT_STEPS", rng.choice([1, 256]))
    monkeypatch.setattr(store_module, "MAPPED_FILES", rng.choice([1, 64]))
    stack, horizon, streams = (int(rng.choice(x)) for x in ([1, 2, 4, 20], [1, 3, 10], [1, 1, 3]))
    reader = TransitionReader(stack_size=stack, horizon=horizon, gamma=0.9)
    capacity = reader.span * streams + int(rng.choice([0, 1, 37, 300]))
    layout = [((6, 5), np.uint8), ((3,), np.float32), ((), np.int16)][seed % 3]
    model = Model(
        new_store(tmp_path, capacity, *layout, streams), stack, rng, rng.choice([0.02, 0.3, 1])
    )

    for _ in range(8):
        model.play(rng.integers(reader.span, 120))
        if rng.random() < 0.5:
            state, model.store = (
                model.store.state_dict(),
                new_store(tmp_path, capacity, *layout, streams),
            )
            model.store.load_state_dict(state)
        added, valid = len(model.steps), reader.valid_ids(model.store)
        assert (model.store.added, len(model.store)) == (added, min(added, capacity))
        assert len(valid) == min(added, capacity) - (reader.span - 1) * streams
        model.assert_read_right(reader, [valid[0], valid[-1], *rng.choice(valid, 30)])


def test_a_read_across_the_seam_is_an_error(tmp_path):
    model = Model(new_store(tmp_path, 100), 1, np.random.default_rng(0), 0)
    model.play(250)
    for first in (149, 249):
        with pytest.raises(IndexError, match="from 150 to 249"):
            model.store.windows(np.array([first]), 2)


def test_files_that_have_left_the_ring_are_deleted(tmp_path):
    Model(new_store(tmp_path, 500), 1, np.random.default_rng(0), 0).play(5000)
    assert len(list(tmp_path.iterdir())) <= 3


def test_a_saved_position_survives_the_ring_running_ahead(tmp_path):
    model = Model(new_store(tmp_path, 500), 4, np.random.default_rng(0), 0.05)
    model.play(1000)
    saved = model.store.state_dict()
    model.play(3000)
    model.store.load_state_dict(saved)
    reader = TransitionReader(stack_size=4)
    assert reader.valid_ids(model.store) == range(503, 999)
    model.assert_read_right(reader, range(503, 999))


def test_frames_that_are_damaged_while_in_use_are_never_returned(tmp_path):
    model = Model(new_store(tmp_path), 1, np.random.default_rng(0), 0)
    model.play(300)
    (segment,) = tmp_path.iterdir()
    with segment.open("r+b") as file:
        file.seek(50)
        file.write(b"rot")
    with pytest.raises(Damaged, match=segment.name):
        model.store.windows(np.array([0]), 2)
