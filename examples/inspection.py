"""An inspection station: learns a valve from one good one, and says what is wrong with each that follows."""

from simulated_world import BLUE, GREEN, RED, new_robot, photo, placed, shape

BODY, WHEEL, SPOUT = VALVE = (
    shape("square", BLUE, 0, 0, 90, 50),
    shape("circle", RED, 0, -48, 40),
    shape("triangle", GREEN, 68, 0, 40, 36, angle=1.57),
)
# A chip shows the floor.
CHIP = shape("circle", (0.69, 0.69, 0.69), -20, 25, 22)
SAMPLES = {
    "good": VALVE,
    "no wheel": (BODY, SPOUT),
    "loose spout": (BODY, WHEEL, SPOUT.moved(40 + 65j)),
    "chipped": (*VALVE, CHIP),
}


def inspect(robot):
    """Returns the near misses in a picture of each sample."""
    robot.teach(photo(placed(VALVE, 320, 240)), "this is a valve")
    return {name: robot.see(photo(placed(parts, 300, 250, 0.4))).near_misses for name, parts in SAMPLES.items()}


if __name__ == "__main__":
    with new_robot() as robot:
        for name, near_misses in inspect(robot).items():
            print(f"{name}: {'; '.join(f'nearly a {each.symbol}: {each}' for each in near_misses) or 'passes'}")
