"""Finds out which objects would fit in a crate, by imagining each inside it at several angles (thesis 7.2.4)."""

import math

from simulated_world import BLUE, RED, WOOD, YELLOW, new_robot, photo, placed, shape

from vividnet_ros import Add

OBJECTS = {
    "crate": [shape("square", WOOD, 0, 0, 200, 130, stroke=12)],
    "mug": [shape("circle", BLUE, 0, 0, 66), shape("square", YELLOW, 44, 0, 30, 20)],
    "hammer": [shape("square", RED, 0, -62, 70, 30), shape("square", WOOD, 0, 12, 18, 124)],
    "pan": [shape("circle", RED, 0, 0, 120), shape("square", BLUE, 92, 0, 70, 20)],
}


def clearance(robot, name, degrees):
    """Returns the gap in pixels between the object and the crate's rim. It is 0 or less if they overlap."""
    inside = Add(name, {"x": 0, "y": 0, "angle": math.radians(degrees)})
    scene = robot.fabricate(Add("crate", {"x": 0, "y": 0, "angle": 0}), inside)
    return robot.replay(name, origin=scene, maps={"room": "distance(crate)"}).rows[0]["room"]


def best_fits(robot):
    """Teaches the objects. Returns each object's largest clearance, with the angle in degrees that gives it."""
    for name, parts in OBJECTS.items():
        robot.teach(photo(placed(parts, 320, 240)), f"this is a {name}")
    return {
        name: max((clearance(robot, name, degrees), degrees) for degrees in (0, 45, 90))
        for name in ("mug", "hammer", "pan")
    }


if __name__ == "__main__":
    with new_robot() as robot:
        for name, (gap, degrees) in best_fits(robot).items():
            print(
                f"the {name}", f"fits at {degrees} degrees, with {gap:.0f} px to spare" if gap > 0 else "does not fit"
            )
