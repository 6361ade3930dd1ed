"""Finds where and when a key was last seen, although the robot learns its name only a day later."""

from datetime import datetime

from simulated_world import BLUE, FPS, GREEN, RED, YELLOW, new_robot, photo, placed, shape

KEY = (shape("circle", YELLOW, 0, 0, 44, stroke=10), shape("square", BLUE, 52, 0, 60, 16))
MUG, BOOK = shape("circle", RED, 0, 0, 60), shape("square", GREEN, 0, 0, 110, 80)
# What lies on the desk at each calendar time.
DAYS = {
    "2026-03-01 09:00+00:00": [*placed(KEY, 150, 120), *placed([MUG], 480, 140)],
    "2026-03-01 17:30+00:00": [*placed(KEY, 420, 380, 2.0), *placed([MUG], 480, 140)],
    "2026-03-02 09:00+00:00": [*placed([BOOK], 200, 300), *placed([MUG], 540, 300)],
}


def watch(robot):
    """Watches a third of a second of each time."""
    for start, things in DAYS.items():
        for frame in range(10):
            robot.watch(photo(things), frame / FPS, start=start)


def find(robot):
    """Teaches the key. Returns its last sighting with its photos, and what has changed since yesterday evening."""
    robot.teach(photo(placed(KEY, 320, 240)), "this is a key")
    last = robot.query("REPLAY LAST key MAP x AS x, y AS y, clock AS clock, age AS age PHOTOS")
    return last, robot.changes("2026-03-01 18:00+00:00")


if __name__ == "__main__":
    with new_robot() as robot:
        watch(robot)
        last, changes = find(robot)
    (row,) = last.rows
    print(f"The key was at ({row['x']:.0f}, {row['y']:.0f}) at {datetime.fromtimestamp(row['clock']).astimezone():%c}.")
    print(f"That is {row['age'] / 3600:.1f} hours before the newest frame. There are {len(last.photos)} photos of it.")
    print("Since yesterday evening:", ", ".join(f"{row['symbol']} {row['change']}" for row in changes.rows))
