"""Moving and fixing errors (7.2.6): find the torque that turns an arm to an angle, and then correct what is left."""

import numpy as np
from simulated_world import BLUE, FPS, film, new_robot, photo, shape

from vividnet_ros import Force, Tabletop, TabletopBody, TabletopLaws

PUSH_S, SETTLE_S, TARGET = 0.5, 2.0, 1.2
HINGE = 320 + 240j


def arm(angle=0.0, spin=0.0):
    bar = shape("square", BLUE, 0, 0, 160, 28).moved(HINGE + 66 * np.exp(1j * angle), angle)
    return Tabletop(
        [TabletopBody((bar.moving(1j * spin * (bar.centre - HINGE), spin),), pivot=HINGE)], TabletopLaws(drag=2.0)
    )


def best_torque(robot, track, target):
    """Imagines a push of each strength. The arm then coasts on until the drag, which was learnt, has stopped it."""
    torques = np.linspace(-4e5, 4e5, 81)
    pushed = robot.predict(PUSH_S, step=PUSH_S, candidates=[[Force(track, torque=own)] for own in torques])
    ends = [robot.predict(SETTLE_S, step=SETTLE_S, start=pushed.observations(n)[-1]) for n in (0, 80)]
    return np.interp(target, [end.states[0, -1, 0, 2] for end in ends], torques[[0, 80]])


def turn(robot):
    """The error in radians after the first push, and after the correction."""
    for angle, spin in ((0, 6), (1, -5), (3, 4), (4, -7), (5, 5)):
        film(robot, arm(angle, spin), 30)
    robot.teach(photo(arm().truth()), "this is an arm")
    robot.learn_physics()
    # Watching cannot weigh a thing. This guess is a fifth too high, so the first push overshoots.
    robot.set_physics("arm", {"mass": 5.4})

    table, errors = arm(), []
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
