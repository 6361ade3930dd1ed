"""Style transfer (7.2.5): the robot imagines a lamp in a stool's style, and then knows a real one when it sees it."""

from simulated_world import STEEL, WOOD, new_robot, photo, placed, shape

from vividnet_ros import Add, Copy


def stool(top):
    legs = [shape("square", WOOD, x, 26, 20, 84) for x in (-40, 40)]
    return [shape("square", top, 0, -34, 130, 28), *legs]


def lamp(shade, stand=None):
    stand = stand or shape("square", WOOD, 0, 22, 16, 84)
    return [shape("triangle", shade, 0, -44, 96, 60), stand, shape("circle", WOOD, 0, 82, 76, 28)]


def transfer(robot):
    """How modern a plain lamp and a modern one look afterwards. No modern lamp has been seen before."""
    robot.teach(photo(placed(stool(WOOD), 320, 240)), "this is a stool")
    robot.teach(photo(placed(stool(STEEL), 320, 240)), "this is a modern stool")
    robot.teach(photo(placed(lamp(WOOD), 320, 240)), "this is a lamp")

    both = [Add("stool", {"x": 0, "modern": 1}), Add("lamp", {"x": 300})]
    dream = robot.fabricate(*both, Copy("stool", "lamp", style=True))
    robot.teach_scene(dream, "this is a modern lamp", [dream.objects[1].track])

    seen = robot.see(photo([*placed(lamp(WOOD), 180, 240, 0.4), *placed(lamp(STEEL), 460, 240, -0.7)]))
    return [item.attributes["modern"] for item in sorted(seen.objects, key=lambda item: item.x)]


def graft(robot):
    """A lamp that stands on one of the stool's legs."""
    scene = robot.fabricate(Add("stool", {"x": 0}), Add("lamp", {"x": 300}))
    leg, stand = (min(item.parts, key=lambda part: min(part.width, part.height)) for item in scene.objects)
    return robot.fabricate(Copy(leg.track, stand.track), origin=scene).objects[1]


if __name__ == "__main__":
    with new_robot() as robot:
        print("a wooden lamp is {:.0%} modern, and one with a steel shade {:.0%}".format(*transfer(robot)))
        print(f"on a stool's leg, it is still a lamp with an activation of {graft(robot).p:.2f}")
