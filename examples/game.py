"""A terminal game whose engine is the robot, which predicts every frame and draws it with its capsules (thesis 7.2.7).

W fires the engine, A and D turn, the space bar shoots, and Q quits. The arrow keys work too.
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

FRAME_S = 1 / 15
# The engine's force and the steering torque. The shuttle's mass is 1, so THRUST is also its acceleration in px/s².
THRUST, TORQUE = 600, 15_000
# A bullet's speed relative to the shuttle, in px/s.
SHOT = 400
WIDTH, HEIGHT = 640, 480
# An object that is this many pixels beyond an edge comes back in at the opposite edge.
MARGIN = 50
# The terminal's codes for the up, left and right arrow keys.
ARROWS = {"\x1b[A": "w", "\x1b[D": "a", "\x1b[C": "d"}


def step(robot, scene, keys):
    """Returns the next scene: edits this one, and predicts a frame with the player's forces (thesis algorithm 7)."""
    shuttle = next(item for item in scene.objects if item.symbol == "shuttle")
    ahead, changes = -1j * cmath.rect(1, shuttle.angle), []
    # An object that leaves the screen wraps round, unless it is a bullet (a small circle), which is removed.
    for item in scene.objects:
        x, y = ((value + MARGIN) % (side + 2 * MARGIN) - MARGIN for value, side in ((item.x, WIDTH), (item.y, HEIGHT)))
        if abs(complex(x, y) - item.centre) > 1:
            changes.append(
                Remove(item.track) if item.symbol == "circle" and item.width < 20 else Set(item.track, {"x": x, "y": y})
            )
    if " " in keys:
        position, velocity = shuttle.centre + 70 * ahead, shuttle.velocity + SHOT * ahead
        changes.append(
            Add(
                "circle",
                {"x": position.real, "y": position.imag, "vx": velocity.real, "vy": velocity.imag, "width": 14},
            )
        )
    if changes:
        scene = robot.fabricate(*changes, origin=scene)
    thrust, torque = THRUST * ahead * ("w" in keys), TORQUE * (("d" in keys) - ("a" in keys))
    force = Force(shuttle.track, thrust.real, thrust.imag, torque)
    return robot.predict(FRAME_S, force, origin=scene, step=FRAME_S, store=True).observations()[-1]


def show(scene):
    """Draws the scene in the terminal. Each character shows two pixels, one above the other."""
    columns, lines = shutil.get_terminal_size()
    lines = min(lines - 1, columns * HEIGHT // WIDTH // 2)
    pixels = cv2.resize(next(draw([scene])), (2 * lines * WIDTH // HEIGHT, 2 * lines), interpolation=cv2.INTER_AREA)
    cell, cells = "\x1b[38;2;{2};{1};{0};48;2;{5};{4};{3}m▀", cv2.merge((pixels[::2], pixels[1::2])).tolist()
    rows = ("".join(cell.format(*colours) for colours in row) + "\x1b[0m\n" for row in cells)
    print("\x1b[H", *rows, "W thrust   A D turn   space shoot   Q quit", sep="", end="", flush=True)


def play(robot):
    """Runs the game until the player presses Q, and returns the last scene."""
    scene, keys, settings = launch(robot), "", termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    # Switch to the terminal's alternate screen and hide the cursor. The `finally` block undoes both.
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
