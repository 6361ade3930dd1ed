"""Watches apples pass on a conveyor belt, and sorts them by how red they are (thesis 7.2.1)."""

from simulated_world import FPS, WOOD, new_robot, photo, placed, shape

# The red channel of each apple's colour, from 0 to 1.
REDNESS = (0.9, 0.3, 0.75, 0.35, 0.8)


def apple(red):
    """Returns the parts of an apple: fruit, stalk and leaf. The fruit goes from green to red as `red` rises."""
    fruit, leaf = (red, 0.95 - red, 0.12), (0.05, 0.3, 0.3)
    return [
        shape("circle", fruit, 0, 0, 76),
        shape("square", WOOD, -8, -52, 16, 34),
        shape("triangle", leaf, 26, -52, 38, 32),
    ]


def sort(robot):
    """Teaches one apple and watches the belt. Returns a row for each apple, with its redness and the choice."""
    robot.teach(photo(placed(apple(0.9), 320, 240)), "this is an apple")
    for frame in range(60):
        on_belt = [placed(apple(red), 500 - 190 * n + 10 * frame, 240, n) for n, red in enumerate(REDNESS)]
        robot.watch(photo(part for parts in on_belt for part in parts), frame / FPS)

    return robot.query("""
        REPLAY apple FROM perceived WHERE visible > 0.95
        MAP avg(red) AS redness, if(redness >= 0.5, 'prefer', 'reject') AS choice
        GROUP BY track HAVING count() > 3
    """).rows


if __name__ == "__main__":
    with new_robot() as robot:
        for row in sort(robot):
            print(f"{row['choice']} apple #{row['track']}, which is {row['redness']:.0%} red")
