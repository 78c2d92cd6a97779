"""Times the parts of a default Pong DQN step, beside what each could not go below."""

import dataclasses
import inspect
import tempfile
import time
import timeit
from pathlib import Path
from unittest import mock

import jax
import numpy as np

from benchmarks.metered import Job, fill, measure
from ginrl.agents import compiling, products
from ginrl.experiment.launch import prepare

CONFIG = "atari/dqn.gin"
# Every action comes from the network, and no update is due.
ONLY_PLAY = ("EpsilonGreedy.epsilon_decay_period = 0", "DQN.update_period = 1e6")


def milliseconds(function, calls):
    return 1e3 * np.median(timeit.repeat(function, number=calls, repeat=7)) / calls


def forms_of_the_update(agent, arguments):
    """Returns it compiled as it is shipped, and with each choice that was made for x86 undone."""
    plain = inspect.unwrap(agent._update)

    def looped(params, moments, *others):  # XLA would unroll a loop whose length it knows.
        def update(_, online):
            return tuple(plain(*online, *others)[0])

        length = jax.lax.optimization_barrier(1)
        return (jax.lax.fori_loop(0, length, update, (params, moments)),)

    def build(function, options):
        jitted = jax.jit(function, donate_argnames="moments", compiler_options=options)
        return jitted.lower(*arguments).compile()

    forms = {
        "as shipped": agent._update,
        "with XLA's own options": build(plain, None),
        "inside a compiled loop": build(looped, compiling._gradient_options()),
    }
    with mock.patch.object(products, "is_x86_cpu", lambda: False):
        untraced = dataclasses.replace(agent)._update
        forms["with plain products"] = untraced.lower(*arguments).compile()
    return forms


def update_seconds(agent, arguments):
    """Returns the median time of each form. They take turns."""
    forms, online, others = forms_of_the_update(agent, arguments), arguments[:2], arguments[2:]
    times = {name: [] for name in forms}
    for _ in range(15):
        for name, form in forms.items():
            started = time.perf_counter()
            online, *_ = jax.block_until_ready(form(*online, *others))
            times[name].append(time.perf_counter() - started)
    return {name: np.median(seconds) for name, seconds in times.items()}


def main():
    launch, rng = prepare(None, [CONFIG], []), np.random.default_rng(0)
    agent, ale = launch.experiment.agent, launch.experiment.environment.make(0)._ale
    square = np.ones((2048, 2048), np.float32)
    limit = 2 * 2048**3 / milliseconds(lambda: square @ square, 1) / 1e6

    def emulate(actions=ale.getMinimalActionSet()):  # noqa: B008
        action = actions[rng.integers(len(actions))]
        for _ in range(4):
            ale.act(action)
        if ale.game_over():
            ale.reset_game()

    with tempfile.TemporaryDirectory() as folder:
        state = agent.start(rng, Path(folder))
        acting, learning = agent.workload(state)
        emulator = milliseconds(emulate, 500)
        network = milliseconds(lambda: np.asarray(acting.function(*acting.arguments)), 200)
        step = 1e3 / measure(Job("ginrl", 500, 5000, (CONFIG,), ONLY_PLAY))["rate"]
        print(
            f"A step without the update: {step:.2f} ms, {step / (emulator + network):.2f} times "
            f"the emulator's {emulator:.2f} and the network's {network:.2f}."
        )

        for form, seconds in update_seconds(agent, learning.arguments).items():
            rate = launch.forecast.footprint.work[1].flops / seconds / 1e9
            print(
                f"An update {form}: {1e3 * seconds:.1f} ms, at {rate:.0f} GFLOPS, "
                f"{rate / limit:.0%} of the {limit:.0f} that a large matrix product reaches.",
                flush=True,
            )

        for steps in (20_000, 1_030_000):
            fill(state.memory.store, "Pong", steps)
            sample = milliseconds(lambda: state.memory.sample(32, rng), 300)
            print(f"A batch from {len(state.memory.store):,} steps: {sample:.2f} ms.")


if __name__ == "__main__":
    main()
