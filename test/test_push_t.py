"""Tests the Push-T example on a small simulator with the interface of gym-pusht, which needs an older pymunk."""

import cmath

import numpy as np
import push_t
import pymunk
from helpers.pictures import shape

from vividnet_ros import Tabletop, TabletopBody, TabletopLaws, paint

GOAL, GOAL_ANGLE = 227 + 285j, np.pi / 4
# The T's two rectangles, about its centre of mass.
PARTS = (shape("square", 0, -25.7, 120, 30), shape("square", 0, 34.3, 30, 90))


def parts_at(centre, angle):
    return tuple(part.moved(centre + part.centre * cmath.rect(1, angle), angle) for part in PARTS)


class SmallPushT:
    """A T that stops at once, and a finger that follows its target on a damped spring."""

    def reset(self, seed=0, centre=300 + 230j, angle=1.9):
        finger = shape("circle", 60, 60, 2 * push_t.RADIUS, colour=(0.25, 0.4, 0.9))
        things = [TabletopBody(parts, restitution=0, friction=0) for parts in (parts_at(centre, angle), (finger,))]
        self.table = Tabletop(things, TabletopLaws(drag=1e4))
        self.finger = self.table.bodies[1]
        self.finger.body_type = pymunk.Body.KINEMATIC
        return self._picture(), self._info()

    def step(self, target):
        for _ in range(20):
            self.finger.velocity += 0.5 * (target - self.finger.position) - 0.1 * self.finger.velocity
            self.table.space.step(0.005)
        pairs = zip(self.table.truth(), parts_at(GOAL, GOAL_ANGLE), strict=False)
        return self._picture(), 0, max(abs(part.centre - goal.centre) for part, goal in pairs) < 2, False, self._info()

    def _info(self):
        return {"pos_agent": self.finger.position, "vel_agent": self.finger.velocity}

    def _picture(self):
        picture, (*parts, finger) = np.full((push_t.SIDE, push_t.SIDE, 3), 255, np.uint8), self.table.truth()
        for items, colour, stroke in (
            (parts_at(GOAL, GOAL_ANGLE), (0.55, 0.95, 0.55), 0),
            (parts, (0.55, 0.63, 0.72), 0),
            (parts, (0.45, 0.5, 0.6), 3),
        ):
            for item in items:
                paint(
                    picture, shape("square", item.x, item.y, item.width, item.height, item.angle, colour, stroke=stroke)
                )
        paint(picture, finger)
        return picture[..., ::-1]


def test_the_t_is_brought_to_its_goal(system):
    world = SmallPushT()
    model = push_t.Imagination(system, world.reset(centre=GOAL, angle=GOAL_ANGLE)[0])
    assert push_t.play(world, model, seed=0)
