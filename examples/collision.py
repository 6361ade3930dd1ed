"""Watches two balls for a third of a second, and predicts whether and when they will collide (thesis 7.2.3)."""

from simulated_world import BLUE, RED, film, new_robot, shape

from vividnet_ros import Tabletop, TabletopBody, TabletopLaws


def seconds_to_impact(robot, offset):
    """Returns the predicted seconds until the balls touch, or None if they do not touch within a second.

    The balls move towards each other on parallel lines that are `offset` pixels apart.
    """
    balls = [shape("circle", RED, 100, 200, 50, vx=200), shape("circle", BLUE, 550, 200 + offset, 50, vx=-200)]
    now = film(robot, Tabletop([TabletopBody((ball,)) for ball in balls], TabletopLaws()), 10)

    a, b = (ball.track for ball in now.objects)
    future = robot.query(f"PREDICT FOR 1s STEP 5ms UNTIL distance(#{a}, #{b}) <= 0")
    seconds = future.observations[-1].time - now.time
    return seconds if seconds < 0.999 else None


if __name__ == "__main__":
    with new_robot() as robot:
        for offset in (30, 60):
            seconds = seconds_to_impact(robot, offset)
            print(f"{offset} px apart, they", "miss" if seconds is None else f"collide in {seconds:.3f} s")
