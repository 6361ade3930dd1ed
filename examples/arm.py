"""Finds the torque that turns an arm to a target angle, and then corrects the remaining error (thesis 7.2.6)."""

import numpy as np
from simulated_world import BLUE, FPS, film, new_robot, photo, shape

from vividnet_ros import Force, Tabletop, TabletopBody, TabletopLaws

# The seconds for which the motor pushes, and for which the arm then coasts until drag has stopped it.
PUSH_S, SETTLE_S = 0.5, 2.0
# The angle to reach, in radians.
TARGET = 1.2
# Positions are complex numbers, x + y * 1j, in pixels.
HINGE = 320 + 240j


def arm_table(angle=0.0, spin=0.0):
    """Returns a simulated table with one hinged bar on it. `angle` is in radians, and `spin` in radians a second."""
    bar = shape("square", BLUE, 0, 0, 160, 28).moved(HINGE + 66 * np.exp(1j * angle), angle)
    return Tabletop(
        [TabletopBody((bar.moving(1j * spin * (bar.centre - HINGE), spin),), pivot=HINGE)], TabletopLaws(drag=2.0)
    )


def best_torque(robot, track, target):
    """Returns the torque for one push after which the arm comes to rest at the `target` angle.

    The final angle is linear in the torque, so this interpolates between the predictions for the two extreme torques.
    """
    torques = np.linspace(-4e5, 4e5, 81)
    pushed = robot.predict(PUSH_S, step=PUSH_S, candidates=[[Force(track, torque=torque)] for torque in torques])
    ends = [robot.predict(SETTLE_S, step=SETTLE_S, start=pushed.observations(n)[-1]) for n in (0, 80)]
    return np.interp(target, [end.states[0, -1, 0, 2] for end in ends], torques[[0, 80]])


def turn(robot):
    """Learns the arm's physics from video and pushes it twice. Returns the error in radians after each push."""
    for angle, spin in ((0, 6), (1, -5), (3, 4), (4, -7), (5, 5)):
        film(robot, arm_table(angle, spin), 30)
    robot.teach(photo(arm_table().truth()), "this is an arm")
    robot.learn_physics()
    # Video does not show mass, so we state it. This guess is a fifth too high, so the first push overshoots.
    robot.set_physics("arm", {"mass": 5.4})

    table, errors = arm_table(), []
    (seen,), frame = film(robot, table, 10).objects, 10
    for _ in range(2):
        torque = best_torque(robot, seen.track, TARGET)
        for step in range(round((PUSH_S + SETTLE_S) * FPS)):
            table.torques[0] = torque * (step < PUSH_S * FPS)
            (seen,), frame = film(robot, table, 1, frame).objects, frame + 1
        errors.append(robot.replay("arm", maps={"error": f"angle - {TARGET}"}).rows[0]["error"])
    return errors


if __name__ == "__main__":
    with new_robot() as robot:
        print("the first push is off by {:.3f} rad, and after the second it is {:.3f}".format(*turn(robot)))
