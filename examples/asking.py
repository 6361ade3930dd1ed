"""Answers the robot's question from a program, and turns what it then remembers into a pandas frame."""

from simulated_world import BLUE, FPS, RED, new_robot, photo, placed, shape

BOAT = (shape("square", BLUE, 0, 0, 90, 30), shape("triangle", RED, 0, -40, 50, 48))


def ask_and_answer(robot):
    """Returns the question that two seconds of a boat raise, and the boat's path."""
    for frame in range(2 * FPS):
        robot.watch(photo(placed(BOAT, 150 + 4 * frame, 240)), frame / FPS)
    (question,) = robot.questions()
    robot.answer(question.id, "this is a boat")
    return question, robot.replay("boat", origin="perceived").to_pandas()


if __name__ == "__main__":
    with new_robot() as robot:
        question, path = ask_and_answer(robot)
    print(question.text)
    print(path[["time", "x", "y", "vx"]].tail())
