"""Brings gym-pusht's T to its goal, from pixels, by imagining batches of pushes.

gym-pusht needs an older pymunk than this package, so install it in a folder of its own:

    ./run exec python -m pip install --no-deps --target /tmp/pusht -r examples/push_t_requirements.txt
    PYTHONPATH=/tmp/pusht ./run exec python examples/push_t.py

Points are complex numbers, in pixels. The T's pose is its offset from its goal, and its turn from there as a complex
number of length 1.
"""

from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse.csgraph import dijkstra

from vividnet_ros import Push, VividNet

# The environment's size and its finger's radius in pixels, its steps in a second, and its steps in an episode.
SIDE, RADIUS, FPS, MAX_STEPS = 512, 15, 10, 300
# The state to which the environment is reset to show the T at its goal, with the finger out of the way.
SOLVED = (60, 60, 256 - 45 * 0.5**0.5, 256 - 45 * (1 - 0.5**0.5), np.pi / 4)
# The pushes that are imagined at a time, the gap between finger and T at their starts, and their speed.
CANDIDATES, GAP, SPEED = 128, 9, 100
# The lengths at which a push may end. The short ones are for the last corrections.
LENGTHS = GAP + np.array([0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 33, 41, 50, 60, 75, 90, 110])


def without_paint(picture):
    """Returns an RGB picture as BGR, with the green that marks the goal as white as the table."""
    return np.where(picture[..., 1:2] > picture[..., 2:] + 40.0, np.uint8(255), picture[..., ::-1])


class Imagination:
    """Sees the T, and imagines pushing it. All that it is told comes from one picture of the T at its goal."""

    def __init__(self, robot, solved_picture):
        self.robot, self.frames = robot, 0
        robot.teach(without_paint(solved_picture), "this is a tee", (150, 200, 310, 360))
        self.look(solved_picture)
        self.goal = self.tee

    def look(self, picture):
        self.frames += 1
        self.scene = self.robot.watch(without_paint(picture), self.frames / FPS)
        for item in self.scene.objects:
            if item.symbol == "tee" and [part.sighting for part in item.parts] == ["measured"] * 2:
                self.tee = item

    def pose(self):
        return self.tee.centre - self.goal.centre, np.exp(1j * (self.tee.angle - self.goal.angle))

    def imagine(self, starts, ends):
        """Returns the T's offsets and turns, for each push and each of the `LENGTHS`."""
        scene = replace(self.scene, objects=(self.goal.moved(self.tee.centre, self.tee.angle - self.goal.angle),))
        pushes = [[Push((a.real, a.imag), (b.real, b.imag), SPEED, RADIUS)] for a, b in zip(starts, ends, strict=True)]
        stamps_ns = scene.stamp_ns + LENGTHS * 10**9 // SPEED
        states = self.robot.predict(start=scene, stamps_ns=stamps_ns, candidates=pushes).states[:, :, 0]
        return states[..., :2] @ (1, 1j) - self.goal.centre, np.exp(1j * (states[..., 2] - self.goal.angle))


def from_tee(tee, points):
    """Returns the vector to each point from the nearest point of the T. The points are relative to its centre."""
    vectors = []
    for part in tee.parts:
        axis, x, y = np.exp(1j * part.angle), part.width / 2, part.height / 2
        local = (points + tee.centre - part.centre) / axis
        vectors.append(axis * (local - local.real.clip(-x, x) - 1j * local.imag.clip(-y, y)))
    return np.where(abs(vectors[0]) < abs(vectors[1]), *vectors)


def error(offset, turn):
    """Returns about how far the T's points are from their goals."""
    return np.hypot(abs(offset), 50 * abs(turn - 1))


def plan(model, finger, rng):
    """Returns the finger's waypoints: a way round the T to the start of the best push, and then that push's end."""
    # Pushes start all round the T, and head roughly for its nearest point.
    offset, turn = model.pose()
    centre, points = model.goal.centre + offset, rng.uniform(-110, 110, (40_000, 2)) @ (1, 1j)
    away, from_middle = from_tee(model.goal, points), centre + turn * points - SIDE / 2 * (1 + 1j)
    on_table = np.maximum(abs(from_middle.real), abs(from_middle.imag)) < SIDE / 2
    chosen = np.flatnonzero((abs(abs(away) - RADIUS - GAP) < 0.5) & on_table)[:CANDIDATES]
    starts = centre + turn * points[chosen]
    ways = -turn * np.exp(1j * rng.normal(np.angle(away[chosen]), 0.25))
    offsets, turns = model.imagine(starts, starts + ways * LENGTHS[-1])

    # A push does the same to the T wherever that lies, so this one batch also shows what a second push could add.
    shifts, twists = (offsets.ravel() - offset) / turn, turns.ravel() / turn
    after_two = error(offsets[..., None] + turns[..., None] * shifts, turns[..., None] * twists).min(axis=-1)

    # The finger cannot be lifted, so it gets to a start by straight moves that keep clear of the T.
    stops = np.append(points[chosen], (finger - centre) / turn)
    gaps = abs(from_tee(model.goal, np.linspace(stops[:, None], stops, 16))) - RADIUS
    moves = (abs(stops[:, None] - stops) + 30) * (gaps.min(axis=0) > np.minimum(GAP / 2, gaps[0] - 1))
    travel, previous = dijkstra(moves, indices=len(starts), return_predecessors=True)

    costs = (after_two + error(offsets, turns) / 2) * (1500 + travel[:-1, None] + LENGTHS)
    stop, length = np.unravel_index(costs.argmin(), costs.shape)
    path = [starts[stop] + ways[stop] * LENGTHS[length]]
    while 0 <= stop < len(starts):
        path, stop = [starts[stop], *path], previous[stop]
    return path


def play(world, model, seed):
    """Plays one episode. Returns the steps that it took to cover 95% of the goal, or None if time ran out."""
    (picture, info), rng, path = world.reset(seed=seed), np.random.default_rng(seed), []
    for step in range(MAX_STEPS):
        model.look(picture)
        finger, velocity = complex(*info["pos_agent"]), complex(*info["vel_agent"])
        # A push's start and end must be reached more exactly than the waypoints before them.
        if path and abs(path[0] - finger) < {1: 0.5, 2: 2}.get(len(path), 8):
            path.pop(0)
        path = path or (plan(model, finger, rng) if step > 2 else [finger])
        # The finger follows its target as on a damped spring, so aim beyond the next point, and brake.
        way = (path[0] - finger) / max(1, abs(path[0] - finger) / (40 if path[1:] else 20))
        target = finger + 2.2 * way - 0.085 * velocity
        picture, _, solved, _, info = world.step(np.clip((target.real, target.imag), 0, SIDE))
        if solved:
            return step + 1
    return None


def new_world():
    """Returns the environment, and a picture of its T at the goal."""
    from gym_pusht.envs import PushTEnv

    world = PushTEnv(obs_type="pixels", observation_width=SIDE, observation_height=SIDE)
    return world, world.reset(options={"reset_to_state": SOLVED})[0]


if __name__ == "__main__":
    world, solved_picture = new_world()
    with TemporaryDirectory() as state, VividNet(state) as robot:
        model = Imagination(robot, solved_picture)
        print("steps to the goal, knowing no physics:", [play(world, model, seed) for seed in range(4)])
        print(robot.learn_physics().message)
        print("steps to the goal, after learning from those pushes:", [play(world, model, seed) for seed in range(4)])
