import collections
import dataclasses
import gc
import json
import weakref
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ginrl.errors import Damaged
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.snapshot import capture, restore
from ginrl.experiment.training import Stream, random_stream


class Pair(NamedTuple):
    first: object
    second: object


@dataclasses.dataclass
class Holder:
    value: object = None


@pytest.fixture
def round_trip(tmp_path):
    def through_a_file(state, template=None):
        folder = RunFolder(tmp_path)
        Checkpoints(folder).save({"state": state})
        return Checkpoints(folder).load(folder.checkpoints()[0], {"state": template})["state"]

    return through_a_file


@pytest.mark.parametrize(
    "value",
    [
        None,
        2**100,
        0.1 + 0.2,
        float("inf"),
        "Grüße",
        b"\0\xff",
        np.float32(0.1),
        {(1, 2): [3, (4,)], "key": {5}},
        ["array", "0", "float32"],
        collections.deque([1, 2], maxlen=2),
        Pair(1, Holder(Pair(2, 3))),
    ],
    ids=repr,
)
def test_values_come_back_equal_and_of_the_same_type(round_trip, value):
    restored = round_trip(Holder(value), Holder()).value
    assert restored == value and type(restored) is type(value)


def test_an_object_that_a_fresh_state_lacks_is_refused_with_the_fix(round_trip):
    class MadeLater:
        def state_dict(self):
            return {}

    with pytest.raises(Damaged, match="`start` must make each object"):
        round_trip(Holder(MadeLater()), Holder())


def test_arrays_keep_their_kind_and_dtype(round_trip):
    state = [jnp.arange(3, dtype=jnp.bfloat16), np.eye(2, dtype=np.uint8), jax.random.key(7)]
    low, plain, key = round_trip(state)
    assert isinstance(low, jax.Array) and low.dtype == jnp.bfloat16 and low.tolist() == [0, 1, 2]
    assert plain.flags.writeable and plain.tolist() == [[1, 0], [0, 1]]
    assert jax.random.bits(key) == jax.random.bits(state[2])


def test_a_generator_goes_on_where_it_was(round_trip):
    rng = np.random.default_rng(0)
    rng.random(5)
    assert round_trip(rng).random() == rng.random()


@pytest.mark.parametrize("template", [None, np.random.default_rng(0)])
def test_a_generator_spawns_the_children_that_it_would_have(round_trip, template):
    rng = random_stream(2**70, Stream.AGENT)
    rng.spawn(3)
    assert round_trip(rng, template).spawn(1)[0].random() == rng.spawn(1)[0].random()


def test_a_defaultdict_stays_one(round_trip):
    assert round_trip({"seen": 2}, collections.defaultdict(int))["unseen"] == 0


def test_a_nested_defaultdict_stays_one_and_its_factory_disturbs_no_generator(round_trip):
    def start():
        rng = np.random.default_rng(0)
        table = collections.defaultdict(lambda: collections.defaultdict(int, noise=rng.random()))
        return {"rng": rng, "table": table}

    state = start()
    state["table"]["room"]["left"] += 1
    restored = round_trip(state, start())
    assert restored["table"] == state["table"] and restored["table"]["room"]["right"] == 0
    assert restored["rng"].random() == state["rng"].random()


def test_what_cannot_be_saved_is_named():
    with pytest.raises(TypeError, match=r"state.value\['f'\] is a function"):
        capture(Holder({"f": lambda: 0}), Path())


@pytest.mark.parametrize(
    "tree",
    ['["file", "../outside"]', '["record", {}, "subprocess:Popen"]', '["record", {}, "this:s"]'],
)
def test_a_tree_can_neither_leave_the_run_nor_run_code(tree):
    with pytest.raises((ValueError, KeyError)):
        restore(None, json.loads(tree), [], Path())


def test_saving_and_restoring_hold_no_array_afterwards(tmp_path):
    """A cycle would keep a copy of the networks until the collector came, minutes later."""
    gc.disable()
    try:
        saved = capture({"weights": np.ones(3)}, tmp_path)
        restore(None, saved.tree, saved.arrays, tmp_path)
        array = weakref.ref(saved.arrays[0])
        del saved
        assert array() is None
    finally:
        gc.enable()
