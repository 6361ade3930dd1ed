"""Transfers a stool's style to an imagined lamp, and then recognises a real lamp in that style (thesis 7.2.5)."""

from simulated_world import STEEL, WOOD, new_robot, photo, placed, shape

from vividnet_ros import Add, Copy


def stool(top):
    """Returns the parts of a stool whose seat has the colour `top`."""
    legs = [shape("square", WOOD, x, 26, 20, 84) for x in (-40, 40)]
    return [shape("square", top, 0, -34, 130, 28), *legs]


def lamp(shade, stand=None):
    """Returns the parts of a lamp whose shade has the colour `shade`."""
    stand = stand or shape("square", WOOD, 0, 22, 16, 84)
    return [shape("triangle", shade, 0, -44, 96, 60), stand, shape("circle", WOOD, 0, 82, 76, 28)]


def transfer(robot):
    """Teaches "modern" for lamps from an imagined lamp alone, with no picture of a modern lamp.

    Returns how modern a wooden lamp and a steel lamp then look, each from 0 to 1.
    """
    robot.teach(photo(placed(stool(WOOD), 320, 240)), "this is a stool")
    robot.teach(photo(placed(stool(STEEL), 320, 240)), "this is a modern stool")
    robot.teach(photo(placed(lamp(WOOD), 320, 240)), "this is a lamp")

    both = [Add("stool", {"x": 0, "modern": 1}), Add("lamp", {"x": 300})]
    imagined = robot.fabricate(*both, Copy("stool", "lamp", style=True))
    robot.teach_scene(imagined, "this is a modern lamp", [imagined.objects[1].track])

    seen = robot.see(photo([*placed(lamp(WOOD), 180, 240, 0.4), *placed(lamp(STEEL), 460, 240, -0.7)]))
    return [item.attributes["modern"] for item in sorted(seen.objects, key=lambda item: item.x)]


def graft(robot):
    """Returns an imagined lamp whose stand is replaced by one of the stool's legs. Call `transfer` first."""
    scene = robot.fabricate(Add("stool", {"x": 0}), Add("lamp", {"x": 300}))
    leg, stand = (min(item.parts, key=lambda part: min(part.width, part.height)) for item in scene.objects)
    return robot.fabricate(Copy(leg.track, stand.track), origin=scene).objects[1]


if __name__ == "__main__":
    with new_robot() as robot:
        print("a wooden lamp is {:.0%} modern, and one with a steel shade {:.0%}".format(*transfer(robot)))
        print(f"on a stool's leg, it is still a lamp with an activation of {graft(robot).p:.2f}")
