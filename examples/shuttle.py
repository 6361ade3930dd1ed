"""Predicts from two frames what happens if a shuttle waits, dodges or rams a rock (thesis 7.3).

The three predictions are drawn side by side, with motion trails, and saved as shuttle.png.
"""

import cv2
import numpy as np
from simulated_world import BLUE, STEEL, WOOD, film, new_robot, photo, placed, shape

from vividnet_ros import Force, Set, Tabletop, TabletopBody, TabletopLaws, draw

SHUTTLE = [
    shape("triangle", BLUE, 0, -44, 44, 44),
    shape("square", STEEL, 0, 0, 40, 60),
    shape("triangle", BLUE, 33, 14, 34, 32, angle=np.pi / 2),
    shape("triangle", BLUE, -33, 14, 34, 32, angle=-np.pi / 2),
]
ROCKS = [
    shape("circle", WOOD, 80, 90, 64, vx=120, vy=15),
    shape("circle", WOOD, 250, 60, 50, vx=-90, vy=45),
    shape("circle", WOOD, 570, 330, 60, vx=-130),
]
# The engine's force along x and y in each scenario.
THRUSTS = {"waits": (0, 0), "dodges": (-120, 50), "rams": (200, 50)}


def launch(robot):
    """Teaches the shuttle and films it among the rocks. Returns that scene, with the shuttle's mass set to 1."""
    robot.teach(photo(placed(SHUTTLE, 320, 240)), "this is a shuttle")
    film(
        robot,
        Tabletop(
            [TabletopBody(tuple(placed(SHUTTLE, 340, 330))), *(TabletopBody((rock,)) for rock in ROCKS)], TabletopLaws()
        ),
        2,
    )
    return robot.fabricate(Set("shuttle", {"mass": 1}), origin="latest")


def scenarios(robot):
    """Returns the predicted trajectory for each scenario, by name."""
    start = launch(robot)
    shuttle = next(item.track for item in start.objects if item.symbol == "shuttle")
    return {
        name: robot.predict(1.75, Force(shuttle, *thrust), origin=start, step=1.75 / 14)
        for name, thrust in THRUSTS.items()
    }


def with_trails(future):
    """Draws all the steps of a trajectory in one picture, with the earlier steps fainter."""
    *earlier, last = draw(future.observations())
    return np.max([*(picture * (0.25 + 0.02 * n) for n, picture in enumerate(earlier)), last], axis=0).astype(np.uint8)


if __name__ == "__main__":
    with new_robot() as robot:
        futures = scenarios(robot)
        for name, future in futures.items():
            print(f"it {name}:", ", ".join("#{} hits #{}".format(*contact.tracks) for contact in future.contacts.of(0)))
        cv2.imwrite("shuttle.png", np.hstack([with_trails(future) for future in futures.values()]))
