"""The game engine (7.2.7), in a terminal. The robot imagines every frame, and its capsules draw it.

W fires the engine, A and D turn, the space bar shoots, and Q ends it. The arrow keys work too.
"""

import cmath
import os
import select
import shutil
import sys
import termios
import time
import tty

import cv2
from shuttle import launch
from simulated_world import new_robot

from vividnet_ros import Add, Force, Remove, Set, draw

FRAME_S, THRUST, TORQUE, SHOT = 1 / 15, 600, 15_000, 400
WIDTH, HEIGHT, MARGIN = 640, 480, 50
ARROWS = {"\x1b[A": "w", "\x1b[D": "a", "\x1b[C": "d"}


def step(robot, scene, keys):
    """The next frame, as in algorithm 7: change the scene, and then predict it with the player's forces."""
    shuttle = next(item for item in scene.objects if item.symbol == "shuttle")
    ahead, changes = -1j * cmath.rect(1, shuttle.angle), []
    for item in scene.objects:
        x, y = ((own + MARGIN) % (side + 2 * MARGIN) - MARGIN for own, side in ((item.x, WIDTH), (item.y, HEIGHT)))
        if abs(complex(x, y) - item.centre) > 1:
            changes.append(
                Remove(item.track) if item.symbol == "circle" and item.width < 20 else Set(item.track, {"x": x, "y": y})
            )
    if " " in keys:
        place, speed = shuttle.centre + 70 * ahead, shuttle.velocity + SHOT * ahead
        changes.append(
            Add("circle", {"x": place.real, "y": place.imag, "vx": speed.real, "vy": speed.imag, "width": 14})
        )
    if changes:
        scene = robot.fabricate(*changes, origin=scene)
    push, twist = THRUST * ahead * ("w" in keys), TORQUE * (("d" in keys) - ("a" in keys))
    force = Force(shuttle.track, push.real, push.imag, twist)
    return robot.predict(FRAME_S, force, origin=scene, step=FRAME_S, store=True).observations()[-1]


def show(scene):
    """Each character is two pixels, one above the other."""
    columns, lines = shutil.get_terminal_size()
    lines = min(lines - 1, columns * HEIGHT // WIDTH // 2)
    pixels = cv2.resize(next(draw([scene])), (2 * lines * WIDTH // HEIGHT, 2 * lines), interpolation=cv2.INTER_AREA)
    cell, cells = "\x1b[38;2;{2};{1};{0};48;2;{5};{4};{3}m▀", cv2.merge((pixels[::2], pixels[1::2])).tolist()
    rows = ("".join(cell.format(*own) for own in row) + "\x1b[0m\n" for row in cells)
    print("\x1b[H", *rows, "W thrust   A D turn   space shoot   Q quit", sep="", end="", flush=True)


def play(robot):
    scene, keys, settings = launch(robot), "", termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    print("\x1b[?1049h\x1b[?25l", end="")
    try:
        while "q" not in keys:
            due = time.monotonic() + FRAME_S
            show(scene := step(robot, scene, keys))
            time.sleep(max(due - time.monotonic(), 0))
            keys = os.read(0, 256).decode(errors="ignore") if select.select([0], [], [], 0)[0] else ""
            for arrow, letter in ARROWS.items():
                keys = keys.replace(arrow, letter)
            keys = keys.lower()
    finally:
        print("\x1b[?25h\x1b[?1049l", end="")
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, settings)
    return scene


if __name__ == "__main__":
    if not sys.stdin.isatty():
        sys.exit("the game needs a terminal")
    with new_robot() as robot:
        shuttle = next(item for item in play(robot).objects if item.symbol == "shuttle")
        print(f"The shuttle ended at ({shuttle.x:.0f}, {shuttle.y:.0f}), at {abs(shuttle.velocity):.0f} px/s.")
