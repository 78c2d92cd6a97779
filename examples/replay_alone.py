"""The replay store by itself, with no agent, gin or JAX: python replay_alone.py"""

import contextlib
import tempfile

import gymnasium
import numpy as np

from ginrl.replay import ReplayStore, TransitionReader

env, rng = gymnasium.make("CartPole-v1"), np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    store = ReplayStore(folder, capacity=1_000, observation_shape=(4,), observation_dtype="float32")
    with contextlib.closing(store):
        observation, _ = env.reset(seed=0)
        for _ in range(5_000):
            action = rng.integers(2)
            following, reward, terminated, truncated, _ = env.step(action)
            # Each argument is a batch, with one entry for each environment.
            store.add([observation], [action], [reward], [terminated], [truncated], [following])
            observation = env.reset()[0] if terminated or truncated else following

        reader = TransitionReader(stack_size=2, horizon=3, gamma=0.99)
        batch = reader.read(store, rng.choice(reader.valid_ids(store), 32))
print(f"{len(store):,} of {store.added:,} steps are kept. A batch: {batch.observation.shape}")
