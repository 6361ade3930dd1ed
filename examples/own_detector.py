"""Tracks, remembers and predicts the boxes of another detector, such as YOLO."""

from simulated_world import FPS, RED, new_robot, photo, shape


def detect(picture):
    """Stands in for your detector. It finds the red pixels, and calls them a cup."""
    rows, columns = (picture[..., 2].astype(int) - picture[..., 1] > 100).nonzero()
    return [{"name": "cup", "box": [columns.min(), rows.min(), columns.max(), rows.max()], "score": 0.9}]


def follow(robot):
    """Watches a cup slide at 120 px/s for half a second. Returns where it will be a second later."""
    for frame in range(16):
        picture = photo([shape("circle", RED, 100 + 120 * frame / FPS, 240, 50)])
        robot.watch(picture, frame / FPS, detections=detect(picture))
    return robot.query("REPLAY cup FROM (PREDICT FOR 1s)").rows[0]


if __name__ == "__main__":
    with new_robot() as robot:
        print("In a second the {symbol} will be at ({x:.0f}, {y:.0f}).".format(**follow(robot)))
