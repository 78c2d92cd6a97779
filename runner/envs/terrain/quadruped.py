"""The quadruped on MuJoCo, and the controller that takes it through one gait cycle."""

import collections
import math
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from ginrl.envs.terrain.ground import Ground

# An action is 29 numbers in [-1, 1], which these scale: 6 joint targets for each of 4 phases, in
# radians; the push of the hind and of the front foot, in newtons; and how far a leg in the air
# reaches forward for each m/s.
SCALES = np.array([*[2.6] * 24, *[2000.0] * 4, 0.3])
STATE_SIZE = 27
SUBSTEPS = 2
TICK = 0.008  # Seconds between the controller's decisions.
SHOT_TICKS = 5
STANCE_SECONDS = 0.125
WAIT_SECONDS = 1.0  # The longest that a phase waits for a foot to land.

# What counts as a fall.
LYING_SECONDS = 0.4
MAX_PITCH = 0.8 * math.pi
MAX_DEPTH = 1.0
STUCK_SECONDS, STUCK_METRES = 5.0, 0.5

_HIND_STANCE, _EXTEND, _FRONT_STANCE, _GATHER = range(4)
_SLABS, _SLAB_DEPTH = 36, 0.15
_BEHIND, _AHEAD, _RELAY_METRES = 1.4, 1.9, 0.4  # Slabs reach this far, and are moved this often.
LINKS = range(_SLABS, _SLABS + 7)
_TRUNK = frozenset(LINKS[:2])
_FRONT_FOOT, _HIND_FOOT = LINKS[3], LINKS[6]
_NOT_FOR_STANDING = _TRUNK | {LINKS[2], LINKS[4]}


class Cycle(NamedTuple):
    """What one cycle did."""

    seconds: float
    metres: float
    stumbling: float  # The share of it in which more than feet and lower legs touched the ground.
    leap: float  # The most metres covered with no contact.
    fell: bool
    unstable: bool  # The simulation broke down, which also counts as a fall.


class Quadruped:
    """Its root is the hip.

    Attributes:
        poses: the joints' positions through the last cycle, for a video.
    """

    def __init__(self) -> None:
        self.model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("body.xml")))
        self.data = mujoco.MjData(self.model)
        self._stiffness = self.model.actuator_gainprm[:, 0].tolist()

    @property
    def x(self) -> float:
        return float(self.data.qpos[0])

    def reset(self, ground: Ground) -> None:
        """Puts it at the start, running, as its hind foot lands."""
        mujoco.mj_resetDataKeyframe(self.model, self.data, 0)
        self.ground, self.poses = ground, [self.data.qpos.copy()]
        self._ticks, self._lying = 0, 0.0
        self._trail = collections.deque([self.x], round(STUCK_SECONDS / TICK))
        self._lay_ground()
        mujoco.mj_forward(self.model, self.data)

    def state(self) -> np.ndarray:
        """Returns the trunk's height, the other links' places from it, and every link's speed."""
        places, velocities = self.data.geom_xpos[LINKS][:, ::2], np.empty((len(LINKS), 6))
        for link, velocity in zip(LINKS, velocities, strict=True):
            mujoco.mj_objectVelocity(
                self.model, self.data, mujoco.mjtObj.mjOBJ_GEOM, link, velocity, 0
            )
        height = places[0, 1] - self.ground.level_at(self.x)
        return np.concatenate([[height], (places[1:] - places[0]).flat, velocities[:, 3::2].flat])

    def cycle(self, action: np.ndarray) -> Cycle:
        """Runs from one landing of the hind foot to the next, or to a fall."""
        model, data, values = self.model, self.data, (action * SCALES).tolist()
        start, first_tick, self.poses = self.x, self._ticks, []
        phase, in_phase, stumbles, take_off, leap = _HIND_STANCE, 0.0, 0, start, 0.0
        touching = self._touching()
        fell = unstable = False
        while phase <= _GATHER and not fell:
            data.ctrl = self._targets(values, phase, touching)
            mujoco.mj_step(model, data, SUBSTEPS)
            self._ticks += 1
            # MuJoCo answers a breakdown by going back to time 0.
            if unstable := data.time < (self._ticks - 0.25) * TICK:
                break
            x, touching = self.x, self._touching()
            if self._ticks % SHOT_TICKS == 0:
                self.poses.append(data.qpos.copy())
            if abs(x - self._laid_at) > _RELAY_METRES:
                self._lay_ground()
            stumbles += not touching.isdisjoint(_NOT_FOR_STANDING)
            take_off, leap = x if touching else take_off, max(leap, x - take_off)
            fell = self._has_fallen(touching)
            in_phase += TICK
            if _is_over(phase, in_phase, touching):
                phase, in_phase = phase + 1, 0.0
        mujoco.mj_forward(model, data)
        ticks = self._ticks - first_tick
        metres = self._trail[-1] - start
        return Cycle(ticks * TICK, metres, stumbles / ticks, leap, fell or unstable, unstable)

    def _touching(self) -> set[int]:
        return set(self.data.contact.geom.ravel().tolist()) if self.data.ncon else set()

    def _targets(self, values: list[float], phase: int, touching: set[int]) -> list[float]:
        """Returns the servos' targets. Plain floats are quicker than arrays of six."""
        targets = values[6 * phase : 6 * phase + 6]
        _, _, pitch, spine = self.data.qpos[:4].tolist()
        reach = abs(values[28]) * float(self.data.qvel[0])
        # The shoulder and the hip aim at angles in the world, and not against the trunk.
        targets[1] += reach * (_FRONT_FOOT not in touching) - pitch - spine
        targets[3] += reach * (_HIND_FOOT not in touching) - pitch
        if phase <= _EXTEND:
            foot, toe, joints, (push_x, push_z) = _HIND_FOOT, 1, range(3, 6), values[24:26]
        else:
            foot, toe, joints, (push_x, push_z) = _FRONT_FOOT, 0, range(1, 3), values[26:28]
        if foot in touching:
            arms = (self.data.site_xpos[toe] - self.data.xanchor[3:]).tolist()
            for joint in joints:  # The torques with which the toe exerts the push.
                x, _, z = arms[joint]
                targets[joint] += (x * push_z - z * push_x) / self._stiffness[joint]
        return targets

    def _has_fallen(self, touching: set[int]) -> bool:
        x, z, pitch = self.data.qpos[:3].tolist()
        self._lying = max(0.0, self._lying + (-TICK if touching.isdisjoint(_TRUNK) else TICK))
        self._trail.append(x)
        is_stuck = len(self._trail) == self._trail.maxlen and x - self._trail[0] < STUCK_METRES
        return (
            is_stuck
            or self._lying >= LYING_SECONDS
            or abs(pitch) > MAX_PITCH
            or z < self.ground.level_at(x) - MAX_DEPTH
        )

    def _lay_ground(self) -> None:
        """Puts a slab under each straight stretch nearby. Boxes collide exactly, and cheaply."""
        model, self._laid_at = self.model, self.x
        corners = self.ground.outline(self.x - _BEHIND, self.x + _AHEAD)
        (dx, dz), count = np.diff(corners, axis=0).T, len(corners) - 1
        angles, halves = np.arctan2(dz, dx), np.hypot(dx, dz) / 2
        below = np.column_stack([np.sin(angles), -np.cos(angles)]) * _SLAB_DEPTH / 2
        model.geom_pos[:count, ::2] = (corners[1:] + corners[:-1]) / 2 + below
        model.geom_quat[:count, ::2] = np.column_stack([np.cos(angles / 2), -np.sin(angles / 2)])
        model.geom_size[:count, 0] = model.geom_aabb[:count, 3] = halves
        model.geom_rbound[:count] = halves + _SLAB_DEPTH
        model.geom_conaffinity[:_SLABS] = np.arange(_SLABS) < count


def _is_over(phase: int, seconds: float, touching: set[int]) -> bool:
    if phase in (_HIND_STANCE, _FRONT_STANCE):
        return seconds >= STANCE_SECONDS
    return (_FRONT_FOOT if phase == _EXTEND else _HIND_FOOT) in touching or seconds >= WAIT_SECONDS
