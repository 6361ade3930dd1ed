"""Builds a graph of the places that a moving camera has visited, and finds the shortest way home (thesis 7.2.2)."""

from itertools import pairwise

import networkx as nx
import numpy as np
from simulated_world import FPS, floor, new_robot

# The side of a map cell in pixels. Each cell that the camera visits is one place.
CELL = 100
# The waypoints, in cells. The robot drives round a block, crosses its own path, and goes on.
TOUR = [(0, 1), (3, 1), (3, 0), (1, 0), (1, 3)]


def explore(robot):
    """Moves the camera along the tour, and returns a networkx graph of the visited cells and the moves between them."""
    ground = floor(1000, 900)
    path = np.concatenate(
        [np.linspace(a, b, 8 * np.abs(np.subtract(b, a)).sum(), endpoint=False) for a, b in pairwise(TOUR)]
    )
    for frame, (x, y) in enumerate((CELL * path).round().astype(int)):
        robot.watch(ground[y : y + 480, x : x + 640], frame / FPS)

    cells = [f"round(camera_x / {CELL})", f"round(camera_y / {CELL})"]
    return robot.replay(origin="perceived", maps={"frames": "count()"}, group_by=cells).graph()


def way_home(places):
    """Returns the shortest path from the last cell to (0, 0), where the camera started. Any move can be reversed."""
    return nx.shortest_path(places.to_undirected(), list(places)[-1], (0, 0))


if __name__ == "__main__":
    with new_robot() as robot:
        places = explore(robot)
        print(f"{len(places)} places are known. The shortest way home is", *way_home(places))
