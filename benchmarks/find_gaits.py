"""Finds the quadruped's three base gaits on flat ground with CMA-ES, and writes gaits.csv.

The shipped gaits are part of the terrain task: with other ones, saved runs no longer continue.
"""

import argparse
from pathlib import Path

import cma
import mujoco
import numpy as np

from ginrl.envs.terrain import ground
from ginrl.envs.terrain.quadruped import SCALES, Quadruped

BOUND_SPEED, SLOW_SPEED, LEAP_METRES, CYCLE_SECONDS = 3.0, 1.5, 1.7, 0.42
FALL_COST = 10.0
SHAKE = 0.015  # Noise on every parameter, so that the gaits found are not delicate.
# By eye: the spine, shoulder, elbow, hip, knee and ankle in each phase, then the pushes and reach.
SKETCH = np.array(
    [
        *(0, 0.3, 1.0, 0.0, -1.0, 0.8),
        *(0, 0.2, 0.3, 0.2, -1.6, 1.2),
        *(0, -0.6, 0.4, 0.6, -1.8, 1.3),
        *(0, 0.0, 1.5, 0.5, -1.1, 0.8),
        *(-200, -600, -100, -500, 0.05),
    ]
)

body = Quadruped()
flat = ground.generate("flat", 1.0, np.random.default_rng(0))


def run(actions, rng, shake=SHAKE, stride=None):
    """Returns the cycles up to the first fall, from the start or from a saved stride."""
    body.reset(flat)
    if stride:
        body.data.qpos[1:], body.data.qvel[:] = stride
        mujoco.mj_forward(body.model, body.data)
    cycles = []
    for action in actions:
        cycle = body.cycle(np.clip(action + shake * rng.normal(size=len(action)), -1, 1))
        if cycle.fell:
            break
        cycles.append((cycle, body.data.qpos[2]))
    return cycles


def running_cost(actions, speeds, rng, stride=None):
    """Returns the mean cost of a cycle, and the cycles. A speed of None is not judged."""
    cycles = run(actions, rng, stride=stride)
    costs = [
        3 * cycle.stumbling
        + 0.5 * pitch**2
        + (0 if speed is None else (cycle.metres / cycle.seconds - speed) ** 2)
        + (0 if speed is None else 20 * (cycle.seconds - CYCLE_SECONDS) ** 2)
        for (cycle, pitch), speed in zip(cycles, speeds, strict=False)
    ]
    lost = len(actions) - len(cycles)
    return (np.minimum(costs, FALL_COST).sum() + FALL_COST * lost) / len(actions), cycles


def bound_cost(gait, rng):
    return np.mean([running_cost([gait] * 12, [BOUND_SPEED] * 12, rng)[0] for _ in range(2)])


def slow_cost(gait, rng, bound):
    """It must hold its speed, and blend with the bound in any order."""
    steady, _ = running_cost([gait] * 12, [None] * 2 + [SLOW_SPEED] * 10, rng)
    blends = bound + rng.choice([0, 1 / 3, 2 / 3, 1], (12, 1)) * (gait - bound)
    return steady + running_cost(blends, [None] * 12, rng)[0]


def strides_of(gait):
    """Returns the body's positions and speeds at the ends of some cycles."""
    rng, strides = np.random.default_rng(0), []
    while len(strides) < 100:
        count = rng.integers(1, 10)
        if len(run([gait] * count, rng)) == count:
            strides.append((body.data.qpos[1:].copy(), body.data.qvel.copy()))
    return strides


def jump_cost(gait, rng, bound, strides):
    """It must fly far from any stride of a bound and return to one, and so must a weaker jump."""
    costs = []
    for share in (*[1] * 7, rng.choice([0.25, 0.5, 0.75])):
        actions = [bound + share * (gait - bound), *[bound] * 3]
        stride = strides[rng.integers(len(strides))]
        running, cycles = running_cost(actions, [None, None, *[BOUND_SPEED] * 2], rng, stride)
        leap = cycles[0][0].leap if cycles else 0
        costs.append(running + (share == 1) * 3 * max(0, LEAP_METRES - leap) ** 2)
    return np.mean(costs)


def search(cost, start, generations, *arguments):
    options = {"popsize": 24, "seed": 1, "verbose": -9, "bounds": [-1, 1]}
    strategy = cma.CMAEvolutionStrategy(start, 0.08, options)
    for generation in range(generations):
        gaits = strategy.ask()
        costs = [
            cost(gait, np.random.default_rng(generation), *arguments)
            + 0.1 * np.square(gait - start).sum()
            for gait in gaits
        ]
        strategy.tell(gaits, costs)
        if generation % 20 == 0:
            print(f"{cost.__name__}, generation {generation}: {np.median(costs):.3f}", flush=True)
    return np.round(strategy.result.xfavorite, 4)


def describe(name, actions):
    cycles = [cycle for cycle, _ in run(actions, np.random.default_rng(0), shake=0)]
    speed = sum(c.metres for c in cycles) / max(1e-9, sum(c.seconds for c in cycles))
    leap = max((cycle.leap for cycle in cycles), default=0)
    print(f"{name}: {len(cycles)} of {len(actions)} cycles, {speed:.2f} m/s, leap {leap:.2f} m")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gaits.csv"))
    parser.add_argument("--generations", type=int, default=100)
    options = parser.parse_args()
    bound = search(bound_cost, SKETCH / SCALES, options.generations)
    describe("bound", [bound] * 100)
    slow = search(slow_cost, bound, options.generations // 2, bound)
    describe("slow bound", [slow] * 100)
    jump = search(jump_cost, bound, options.generations, bound, strides_of(bound))
    describe("a jump in every five cycles", [*[bound] * 4, jump] * 20)
    header = "The bound, the slow bound and the jump, from benchmarks/find_gaits.py."
    np.savetxt(options.out, [bound, slow, jump], "%.4f", ",", header=header)


if __name__ == "__main__":
    main()
