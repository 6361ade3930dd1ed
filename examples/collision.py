"""Will they collide (7.2.3)? Two balls are watched for a third of a second."""

from simulated_world import BLUE, RED, film, new_robot, shape

from vividnet_ros import Tabletop, TabletopBody, TabletopLaws


def seconds_to_impact(robot, lane):
    """The blue ball runs `lane` pixels beside the red one's line. None means that they miss for the next second."""
    balls = [shape("circle", RED, 100, 200, 50, vx=200), shape("circle", BLUE, 550, 200 + lane, 50, vx=-200)]
    now = film(robot, Tabletop([TabletopBody((ball,)) for ball in balls], TabletopLaws()), 10)

    a, b = (ball.track for ball in now.objects)
    future = robot.query(f"PREDICT FOR 1s STEP 5ms UNTIL distance(#{a}, #{b}) <= 0")
    seconds = future.observations[-1].time - now.time
    return seconds if seconds < 0.999 else None


if __name__ == "__main__":
    with new_robot() as robot:
        for lane in (30, 60):
            seconds = seconds_to_impact(robot, lane)
            print(f"{lane} px apart, they", "miss" if seconds is None else f"collide in {seconds:.3f} s")
