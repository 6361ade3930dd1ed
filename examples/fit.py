"""Would it fit (7.2.4)? Each thing is imagined inside a crate, at several angles."""

import math

from simulated_world import BLUE, RED, WOOD, YELLOW, new_robot, photo, placed, shape

from vividnet_ros import Add

THINGS = {
    "crate": [shape("square", WOOD, 0, 0, 200, 130, stroke=12)],
    "mug": [shape("circle", BLUE, 0, 0, 66), shape("square", YELLOW, 44, 0, 30, 20)],
    "hammer": [shape("square", RED, 0, -62, 70, 30), shape("square", WOOD, 0, 12, 18, 124)],
    "pan": [shape("circle", RED, 0, 0, 120), shape("square", BLUE, 92, 0, 70, 20)],
}


def room(robot, name, degrees):
    """The gap to the crate's rim, in pixels. It is 0 or less where they overlap."""
    inside = Add(name, {"x": 0, "y": 0, "angle": math.radians(degrees)})
    scene = robot.fabricate(Add("crate", {"x": 0, "y": 0, "angle": 0}), inside)
    return robot.replay(name, origin=scene, maps={"room": "distance(crate)"}).rows[0]["room"]


def best_fits(robot):
    for name, parts in THINGS.items():
        robot.teach(photo(placed(parts, 320, 240)), f"this is a {name}")
    return {name: max((room(robot, name, turn), turn) for turn in (0, 45, 90)) for name in ("mug", "hammer", "pan")}


if __name__ == "__main__":
    with new_robot() as robot:
        for name, (gap, degrees) in best_fits(robot).items():
            print(
                f"the {name}", f"fits at {degrees} degrees, with {gap:.0f} px to spare" if gap > 0 else "does not fit"
            )
