"""A few frames of a clip as the paths of its bodies, and the groups of those that may act on each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np

from vividnet_ros.physics.model import proximity
from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.joint_matching import NOBODY
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar.body_batch import BodyBatch, body_batch_of
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar.polygons import Array

# Bodies may have touched between two frames if their gap is under their steps and this share of the smaller one.
_CLOSE = 0.15
# A body that strays by less than this many standard deviations is at rest.
STILL = 4.0
# A step that changes by this many standard deviations from one frame to the next was a jolt.
JOLT = 10.0
# A body takes part only if it was measured in this share of the frames.
_COVERED = 0.7
# A disc's spin cannot be seen. Its rim is taken to move at about this share of its speed.
_HIDDEN_SPIN = 0.35


def steps(clip: Clip) -> Array:
    """(frames, primitives): how far each outline moves between that frame and either neighbour."""
    sweeps = np.array([max(leaf.width, leaf.height) / 2 * (leaf.symmetry > 0) for leaf in clip.leaves])
    moves = np.nan_to_num(np.abs(np.diff(clip.centres, axis=0)) + np.abs(np.diff(clip.angles, axis=0)) * sweeps)
    moves = np.pad(moves, ((1, 1), (0, 0)))
    return np.maximum(moves[1:], moves[:-1])


def nearness(clip: Clip) -> tuple[Array, Array]:
    """(frames, primitives, primitives) gaps, and whether each is small enough for a touch."""
    sizes, moves = np.array([leaf.size for leaf in clip.leaves]), steps(clip)
    gaps = proximity.gaps(clip.leaves, clip.centres, clip.angles, float(2 * moves.max() + sizes.min()))
    return gaps, gaps < 0.6 * (moves[:, :, None] + moves[:, None]) + _CLOSE * np.minimum.outer(sizes, sizes)


@dataclass(frozen=True)
class MotionWindow:
    """Some bodies over some frames. Poses count from those of the stage, whose first rows are these `bodies`.

    `seen` is (rows, frames, 3) of x, y and angle, and `weights` are one over their standard
    deviations. `start` is a guess at the (rows, STATE) states in the first frame, and `doubt` is how far
    off each may be, or 0 where it is not to be fitted.
    """

    bodies: Sequence[int]
    body_batch: BodyBatch
    times: Array
    seen: Array
    weights: Array
    start: Array
    doubt: Array
    sizes: Array
    touching: bool


class ClipSpan:
    """The bodies are assembled as the last frame has them, and `seen` and `weights` are as in a window."""

    def __init__(self, clip: Clip, model: PhysicsModel) -> None:
        self.times, self.assembly = clip.times, (assembly := Assembly(clip.scene_at(-1), model))
        order = {leaf.track: column for column, leaf in enumerate(clip.leaves)}
        columns = np.array([order[leaf.track] for leaf in assembly.leaves])
        paths = [_path(clip, columns[body.members], body.centre) for body in assembly.bodies]
        self.seen, self.weights = (np.array(part) for part in zip(*paths, strict=True))
        self.sizes = np.array([np.sqrt((assembly.sizes[body.members] ** 2).sum()) for body in assembly.bodies])
        self.mobile = np.array([body.turns for body in assembly.bodies])
        self.rest = np.median(self.seen, axis=1)
        strays = np.abs((self.seen - self.rest[:, None]) * self.weights).max(axis=2)
        self.still = np.sort(strays, axis=1)[:, -1 - (len(self.times) > 6)] < STILL
        gaps, near = (pairs[:, columns[:, None], columns] for pairs in nearness(clip))
        solid = np.outer(assembly.solid, assembly.solid) & np.not_equal.outer(assembly.body_of, assembly.body_of)
        self.near, self._about = (np.zeros((len(self.times), *[len(paths)] * 2), bool) for _ in range(2))
        for pairs, found in ((self.near, near), (self._about, near | (gaps < assembly.sizes.min()))):
            frame, a, b = np.nonzero(found & solid)
            pairs[frame, assembly.body_of[a], assembly.body_of[b]] = True

    @property
    def jolts(self) -> Array:
        """(bodies, frames - 2): how sharply each path bends in the next frame, where 1 is a clear impact."""
        bends = np.diff(self.seen, 2, axis=1)
        return np.abs((bends - np.median(bends, axis=1, keepdims=True)) * self.weights[:, 1:-1]).max(axis=2) / JOLT

    def covered(self, first: int = 0) -> Array:
        """The bodies that were measured well enough from this frame on."""
        measured = self.weights[:, first:, 0] > 0
        return measured[:, :2].all(axis=1) & (measured.mean(axis=1) >= _COVERED)

    def ties(self) -> list[tuple[int, int]]:
        """The pairs of bodies that a joint or a pull acts between."""
        assembly, model = self.assembly, self.assembly.model
        pairs = [(joint.held[0], joint.holder) for joint in assembly.joints if joint.holder != NOBODY]
        for pull in model.pulls:
            first, second = (assembly.rows == model.row(kind) for kind in pull.kinds)
            pairs += np.argwhere(np.outer(first, second)).tolist()
        return [(int(assembly.body_of[a]), int(assembly.body_of[b])) for a, b in pairs]

    def groups(self) -> Iterator[list[int]]:
        """Movable bodies that may have acted on each other, where any of them moved."""
        graph = nx.Graph(np.argwhere(self.near.any(axis=0)).tolist() + self.ties())
        graph.add_nodes_from(range(len(self.sizes)))
        for group in nx.connected_components(graph.subgraph(np.flatnonzero(self.mobile).tolist())):
            if not self.still[list(group)].all():
                yield sorted(group)

    def window(self, group: Sequence[int], first: int = 0) -> MotionWindow | None:
        """The group from this frame on, with the fixed bodies about it. None where too little of it was seen."""
        covered = self.covered(first)
        members = [body for body in group if covered[body]]
        if not members:
            return None
        tied = {b for pair in self.ties() for a, b in (pair, pair[::-1]) if a in members}
        about = self._about[first:, members].any(axis=(0, 1)) | np.isin(np.arange(len(covered)), list(tied))
        bodies = members + np.flatnonzero(about & ~self.mobile).tolist()
        body_batch, count, times = (
            body_batch_of(self.assembly, bodies),
            len(members),
            self.times[first:] - self.times[first],
        )
        table = body_batch.world.bodies
        seen, weights = np.zeros((2, len(table), len(times), 3))
        seen[:count], weights[:count] = self.seen[members, first:], self.weights[members, first:]
        start, doubt, sizes = np.zeros((len(table), 6)), np.zeros((len(table), 6)), np.ones(len(table))
        start[: len(bodies), :3], sizes[: len(bodies)] = self.rest[bodies], self.sizes[bodies]
        moves, turns = table.moves[:count, None], weights[:count, :, 2].any(axis=1)
        start[:count, :3] = np.where(np.hstack((moves, moves, moves | True)), seen[:count, 0], start[:count, :3])
        start[:count, 3:] = (seen[:count, 1] - seen[:count, 0]) / times[1]
        start[:count, 3:5] -= table.gravity[:count, None].view(float) * times[1] / 2
        start[:count, 3:5] *= moves
        weights[:count, :, :2] *= moves[..., None]
        pace = np.linalg.norm(np.diff(seen[:count, :, :2], axis=1), axis=2).max(axis=1) / np.diff(times).mean()
        doubt[:count, :2], doubt[:count, 3:5] = 0.1 * sizes[:count, None] * moves, 30 * sizes[:count, None] * moves
        doubt[:count, 2], doubt[:count, 5] = (
            0.2 * turns,
            np.where(turns, 60, 2 * _HIDDEN_SPIN * pace / sizes[:count] + 0.1),
        )
        touching = bool(self.near[first:, members].any())
        return MotionWindow(bodies, body_batch, times, seen, weights, start, doubt, sizes, touching)


def levers(leaves: Sequence[Instance]) -> Array:
    """How much surer each primitive's angle is than its centre, as a ratio of variances."""
    # A blob's heading comes from its whole outline's harmonics, which are less sure than a fitted side.
    return np.array([leaf.size**2 / (24 if leaf.contour else 6) * (leaf.symmetry > 0) for leaf in leaves])


def _path(clip: Clip, columns: Array, centre: complex) -> tuple[Array, Array]:
    """The rigid motion that best carries a body's primitives from the last frame to each, and its weights."""
    leaves, times = [clip.leaves[column] for column in columns], clip.times
    trust, places = clip.noise[:, columns] ** -2.0, np.nan_to_num(clip.centres[:, columns])
    turned = clip.angles[:, columns] - clip.angles[-1, columns]
    heading_trust = trust * levers(leaves) * np.isfinite(clip.values[:, columns, 2])
    total = trust.sum(axis=1)
    shares, arms = trust / np.maximum(total, 1e-300)[:, None], places[-1] - centre
    arm, place = shares @ arms, (shares * places).sum(axis=1)
    spokes = (arms - arm[:, None]) * (len(columns) > 1)
    phasors = (trust * spokes.conj() * (places - place[:, None]) + heading_trust * np.exp(1j * turned)).sum(axis=1)
    turn_trust, turn = (trust * np.abs(spokes) ** 2 + heading_trust).sum(axis=1), np.zeros(len(times))
    if (known := turn_trust > 0).any():
        turn = np.interp(times, times[known], np.unwrap(np.angle(phasors[known])[::-1])[::-1])
    shift = np.zeros(len(times), complex)
    if (known := total > 0).any():
        shift = np.interp(times, times[known], (place - arm * np.exp(1j * turn) - centre)[known])
    seen, weights = (
        np.stack((shift.real, shift.imag, turn), axis=1),
        np.sqrt(np.stack((total, total, turn_trust), axis=1)),
    )
    if len(times) > 7:
        # Third differences are all noise, but for the few at an impact. A camera may be noisier than it is taken for.
        jitter = np.quantile(np.abs(np.diff(seen, 3, axis=0)), 0.3, axis=0) / (0.385 * 20**0.5)
        weights = np.minimum(weights, 1 / np.maximum((*[jitter[:2].min()] * 2, jitter[2]), 1e-30))
    return seen, weights
