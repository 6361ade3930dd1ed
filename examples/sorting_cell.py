"""A sorting cell: says when each part on a belt will reach the picker, and counts the parts that pass."""

from simulated_world import BLUE, FPS, GREEN, RED, new_robot, photo, placed, shape

PARTS = {
    "bolt": [shape("square", BLUE, 0, 0, 56, 18), shape("circle", RED, -40, 0, 36)],
    "washer": [shape("circle", GREEN, 0, 0, 50, stroke=12)],
}
# The belt's centre, length, width and heading, and its speed. The gate and the picker are lines across it.
BELT, SPEED = (320, 240, 900, 400, 0), 300
GATE, PICKER = (320, 0, 320, 480), (560, 0, 560, 480)


def frames(count=16):
    """Yields the pictures of a belt on which bolts and washers pass in turn."""
    for frame in range((760 + 110 * count) * FPS // SPEED):
        places = [(n, SPEED * frame / FPS - 80 - 110 * n) for n in range(count)]
        on_belt = [placed([*PARTS.values()][n % 2], x, 150 + 90 * (n % 3), n) for n, x in places if -80 < x < 720]
        yield photo(part for parts in on_belt for part in parts)


def run(robot):
    """Returns the name of each part that passed the gate, with when it was due at the picker, and the counts."""
    for name, parts in PARTS.items():
        robot.teach(photo(placed(parts, 320, 240)), f"this is a {name}")
    picks = []
    for frame, picture in enumerate(frames()):
        robot.watch(picture, frame / FPS)
        for crossing in robot.crossings():
            due = {row["track"]: row["arrival_time"] for row in robot.arrivals(PICKER).rows}
            picks.append((crossing.symbol, due[crossing.track]))
    counts = robot.query("REPLAY bolt, washer FROM perceived MAP count(DISTINCT track) AS parts GROUP BY symbol")
    return picks, {row["symbol"]: row["parts"] for row in counts.rows}


if __name__ == "__main__":
    with new_robot(belt=BELT, zones={"gate": GATE}) as robot:
        picks, counts = run(robot)
    for name, due in picks:
        print(f"pick a {name} at {due:.2f} s")
    print(counts)
