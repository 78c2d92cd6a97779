"""A side view of the quadruped. It is drawn flat, so it needs no screen and no OpenGL."""

import math

import cv2
import mujoco
import numpy as np

from ginrl.envs.terrain.quadruped import LINKS, Quadruped

WIDTH, HEIGHT, PIXELS_A_METRE = 640, 288, 80
_SKY, _EARTH, _INK = (226, 238, 248), (124, 104, 82), (40, 40, 40)
_TRUNK, _LEG = (214, 120, 44), (150, 76, 24)
_SUBPIXEL_BITS = 4


def side_view(body: Quadruped, pose: np.ndarray) -> np.ndarray:
    """Returns an RGB picture of `body` in this pose, a third of the way across."""
    data = mujoco.MjData(body.model)
    data.qpos = pose
    mujoco.mj_kinematics(body.model, data)
    x = pose[0]
    level = np.mean([body.ground.level_at(x + ahead) for ahead in np.linspace(-1.5, 1.5, 61)])
    left, top = x - WIDTH / PIXELS_A_METRE / 3, level + 0.65 * HEIGHT / PIXELS_A_METRE
    right = left + WIDTH / PIXELS_A_METRE

    def pixels(points: np.ndarray) -> np.ndarray:
        scaled = (points - [left, top]) * [1, -1] * PIXELS_A_METRE * 2**_SUBPIXEL_BITS
        return scaled.round().astype(np.int32)

    def stroke(ends: np.ndarray, radius: float, colour: tuple[int, int, int]) -> None:
        width = max(1, round(2 * radius * PIXELS_A_METRE))
        start, end = pixels(ends).tolist()
        cv2.line(picture, start, end, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)

    picture = np.full((HEIGHT, WIDTH, 3), _SKY, np.uint8)
    earth = np.vstack([body.ground.outline(left, right), [[right, top - 9], [left, top - 9]]])
    cv2.fillPoly(picture, [pixels(earth)], _EARTH, cv2.LINE_AA, _SUBPIXEL_BITS)
    for metre in range(math.ceil(left), math.ceil(right)):  # Marks, so that motion shows.
        height = body.ground.height_at(metre)
        stroke(np.array([[metre, height - 0.03], [metre, height - 0.12]]), 0.008, _SKY)
    for index, link in reversed(list(enumerate(LINKS))):
        radius, half, _ = body.model.geom_size[link]
        centre, along = data.geom_xpos[link, ::2], data.geom_xmat[link, 2::6]
        stroke(centre + np.outer([-half, half], along), radius, _TRUNK if index < 2 else _LEG)
    chest = data.body("front trunk")
    head = chest.xpos[::2] + [[0.43, 0.1], [0.56, 0.08]] @ chest.xmat.reshape(3, 3)[::2, ::2].T
    stroke(head, 0.055, _TRUNK)  # It has no mass, and only shows which end leads.
    cv2.putText(
        picture, f"{x:.1f} m", (12, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.7, _INK, 1, cv2.LINE_AA
    )
    return picture
