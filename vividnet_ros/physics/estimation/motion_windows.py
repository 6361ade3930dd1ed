"""Turns a few frames of a clip into the paths of rigid bodies, and groups the bodies that may act on each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np

from vividnet_ros.physics.model.bodies import Assembly
from vividnet_ros.physics.model.joint_matching import GROUND_INDEX
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.planar import proximity
from vividnet_ros.physics.planar.array_table import table
from vividnet_ros.physics.planar.body_batch import IMPACT_PROPERTIES, BodyBatch, body_batch_of
from vividnet_ros.physics.planar.outlines import outlines_of
from vividnet_ros.physics.planar.world import TIMED_ACTION, Change
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar.polygons import Array

# Extra gap within which two bodies may have touched, as a share of the smaller one's size. It allows for errors in the
# outlines. A larger share joins more bodies into each group, and leaves less free flight.
_TOUCH_MARGIN = 0.15
# A body is at rest if it stays within this many standard deviations of its median pose. Noise seldom reaches that far,
# and a larger value would hide slow motion.
REST_SIGMAS = 4.0
# A collision shows as a change of this many standard deviations between one frame's displacement and the next. Noise
# alone gives that second difference a deviation of √6, so this is about four times as much.
COLLISION_SIGMAS = 10.0
# A body is fitted only if it was measured in this share of the frames. With fewer, it may have collided unseen.
_MIN_MEASURED_SHARE = 0.7
# A body that has just appeared is at rest after this many still frames. In fewer, one at the top of its flight looks
# so.
_MIN_RESTING_FRAMES = 5
# The prior standard deviation of a disc's rim speed, as a share of its speed, since its spin cannot be seen. A wider
# prior would let spin explain any bounce.
_HIDDEN_SPIN = 0.35


def frame_travel(clip: Clip) -> Array:
    """Returns how far each outline moves to the previous or next frame, whichever is more, as (frames, primitives)."""
    sweeps = np.array([max(leaf.width, leaf.height) / 2 * (leaf.symmetry > 0) for leaf in clip.leaves])
    moves = np.zeros((len(clip.times) + 1, len(sweeps)))
    moves[1:-1] = np.fmax(np.abs(np.diff(clip.centres, axis=0)) + np.abs(np.diff(clip.angles, axis=0)) * sweeps, 0)
    return np.maximum(moves[1:], moves[:-1])


def nearness(clip: Clip) -> tuple[Array, Array]:
    """Returns the (frames, primitives, primitives) gaps, and whether each pair may have touched around that frame."""
    sizes, moves = np.array([leaf.size for leaf in clip.leaves]), frame_travel(clip)
    gaps = proximity.gaps(outlines_of(clip.leaves), clip.centres, clip.angles, float(2 * moves.max() + sizes.min()))
    return gaps, gaps < 0.6 * (moves[:, :, None] + moves[:, None]) + _TOUCH_MARGIN * np.minimum.outer(sizes, sizes)


@dataclass(frozen=True)
class MotionWindow:
    """The measured motion of a group of bodies over a few frames, ready to be fitted.

    The first rows of `body_batch` are these `bodies`, and poses are relative to those in the batch. `seen` is (rows,
    frames, 3) of x, y and angle, and `weights` are one over their standard deviations. `start` is a guess at the (rows,
    STATE) states in the first frame. `start_sigmas` are that guess's standard deviations, with 0 for a state that is
    not to be fitted. `touching` says whether any body may have touched another. `impact_rows` are the bodies'
    rows of the model's traits, or 0 where a network for impacts is overruled.
    """

    bodies: Sequence[int]
    body_batch: BodyBatch
    times: Array
    seen: Array
    weights: Array
    start: Array
    start_sigmas: Array
    sizes: Array
    touching: bool
    impact_rows: Array

    @cached_property
    def origins(self) -> Array:
        """The (rows, 3) poses in the batch, to which `seen` is relative."""
        places = self.body_batch.world.bodies["position"]
        return np.column_stack((places.real, places.imag, np.zeros(len(places))))


class ClipSpan:
    """The paths of all bodies through a short clip, relative to their poses in its last frame.

    The bodies are assembled from that frame. `seen` and `weights` are as in `MotionWindow`. For each body, `rest` is
    its median pose, `still` whether it stayed there, and `mobile` whether it is free to move or turn. `near` is a
    (frames, bodies, bodies) mask of the pairs that may have touched.
    """

    def __init__(self, clip: Clip, model: PhysicsModel) -> None:
        self.times, self.assembly = clip.times, (assembly := Assembly(clip.scene_at(-1), model))
        order = {leaf.track: column for column, leaf in enumerate(clip.leaves)}
        columns = np.array([order[leaf.track] for leaf in assembly.leaves])
        self.seen, self.weights = _paths(clip, columns, assembly)
        self.sizes = np.array([body.size for body in assembly.bodies])
        self.mobile = np.array([body.turns for body in assembly.bodies])
        self.rest = _median(self.seen)
        strays = np.abs((self.seen - self.rest[:, None]) * self.weights).max(axis=2)
        # A span of more than six frames may have one outlier.
        self.still = np.sort(strays, axis=1)[:, -1 - (len(self.times) > 6)] < REST_SIGMAS
        gaps, near = (pairs[:, columns[:, None], columns] for pairs in nearness(clip))
        solid = np.outer(assembly.solid, assembly.solid) & np.not_equal.outer(assembly.body_of, assembly.body_of)
        self.near, self._nearby = (np.zeros((len(self.times), *[len(self.sizes)] * 2), bool) for _ in range(2))
        for pairs, found in ((self.near, near), (self._nearby, near | (gaps < assembly.sizes.min()))):
            frame, a, b = np.nonzero(found & solid)
            pairs[frame, assembly.body_of[a], assembly.body_of[b]] = True

    @cached_property
    def collision_scores(self) -> Array:
        """(bodies, frames - 2) measures of how sharply each path bends in the next frame. 1 is a clear collision."""
        bends = np.diff(self.seen, 2, axis=1)
        return np.abs((bends - _median(bends)[:, None]) * self.weights[:, 1:-1]).max(axis=2) / COLLISION_SIGMAS

    @cached_property
    def resting(self) -> Array:
        """A mask of the bodies that were seen to stand still: throughout, or since they appeared a few frames ago."""
        lately = (self.weights[:, -_MIN_RESTING_FRAMES:, 0] > 0).sum(axis=1) == _MIN_RESTING_FRAMES
        return self.still & (self.covered() | lately | ~self.mobile)

    def covered(self, first: int = 0) -> Array:
        """Returns a mask of the bodies that were measured often enough from frame `first` on."""
        measured = self.weights[:, first:, 0] > 0
        return measured[:, :2].all(axis=1) & (measured.mean(axis=1) >= _MIN_MEASURED_SHARE)

    @cached_property
    def connected_pairs(self) -> list[tuple[int, int]]:
        """The pairs of bodies that a joint or a force at a distance connects."""
        assembly, model = self.assembly, self.assembly.model
        pairs = [(joint.held[0], joint.holder) for joint in assembly.joints if joint.holder != GROUND_INDEX]
        for pull in model.pulls:
            first, second = (assembly.rows == model.row(kind) for kind in pull.kinds)
            pairs += np.argwhere(np.outer(first, second)).tolist()
        return [(int(assembly.body_of[a]), int(assembly.body_of[b])) for a, b in pairs]

    def groups(self) -> Iterator[list[int]]:
        """Yields each group of movable bodies that may have acted on each other, unless all of them stood still."""
        pairs, graph = np.argwhere(self.near.any(axis=0)).tolist() + self.connected_pairs, nx.Graph()
        graph.add_nodes_from(np.flatnonzero(self.mobile).tolist())
        graph.add_edges_from([(a, b) for a, b in pairs if a in graph and b in graph])
        for group in nx.connected_components(graph):
            if not self.still[list(group)].all():
                yield sorted(group)

    def window(self, group: Sequence[int], first: int = 0) -> MotionWindow | None:
        """Returns the group's window from frame `first` on, or None if too little of the group was measured.

        The window also holds the fixed and driven bodies that are near the group or connected to it.
        """
        covered = self.covered(first)
        members = [body for body in group if covered[body]]
        if not members:
            return None
        tied = {b for pair in self.connected_pairs for a, b in (pair, pair[::-1]) if a in members}
        nearby = self._nearby[first:, members].any(axis=(0, 1))
        nearby[list(tied)] = True
        bodies = members + np.flatnonzero(nearby & ~self.mobile).tolist()
        body_batch = body_batch_of(self.assembly, bodies)
        count = len(members)
        times = self.times[first:] - self.times[first]
        rows = body_batch.world.bodies
        seen, weights = np.zeros((2, len(rows), len(times), 3))
        seen[:count], weights[:count] = self.seen[members, first:], self.weights[members, first:]
        start, start_sigmas, sizes = np.zeros((len(rows), 6)), np.zeros((len(rows), 6)), np.ones(len(rows))
        start[: len(bodies), :3], sizes[: len(bodies)] = self.rest[bodies], self.sizes[bodies]
        if driven := [row for row, body in enumerate(bodies) if self.assembly.driven[body]]:
            paths = self.seen[[bodies[row] for row in driven], first:]
            start[driven, :3], body_batch = paths[:, 0], _following(body_batch, driven, times, paths)
        # Guess the start from the first two frames, and give that guess a wide uncertainty.
        moves, turns = rows["moves"][:count, None], weights[:count, :, 2].any(axis=1)
        start[:count, :3] = np.where(np.hstack((moves, moves, moves | True)), seen[:count, 0], start[:count, :3])
        start[:count, 3:] = (seen[:count, 1] - seen[:count, 0]) / times[1]
        start[:count, 3:5] -= rows["gravity"][:count, None].copy().view(float) * times[1] / 2
        start[:count, 3:5] *= moves
        weights[:count, :, :2] *= moves[..., None]
        speed = np.linalg.norm(np.diff(seen[:count, :, :2], axis=1), axis=2).max(axis=1) / np.diff(times).mean()
        start_sigmas[:count, :2], start_sigmas[:count, 3:5] = (
            0.1 * sizes[:count, None] * moves,
            30 * sizes[:count, None] * moves,
        )
        start_sigmas[:count, 2], start_sigmas[:count, 5] = (
            0.2 * turns,
            np.where(turns, 60, 2 * _HIDDEN_SPIN * speed / sizes[:count] + 0.1),
        )
        kinds = np.zeros(len(rows), int)
        described = (self.assembly.bodies[body] for body in bodies)
        kinds[: len(bodies)] = [body.row * IMPACT_PROPERTIES.isdisjoint(body.stated) for body in described]
        touching = bool(self.near[first:, members].any())
        return MotionWindow(bodies, body_batch, times, seen, weights, start, start_sigmas, sizes, touching, kinds)


def _following(body_batch: BodyBatch, rows: Sequence[int], times: Array, paths: Array) -> BodyBatch:
    """Returns a batch of one scene, in which the bodies in these rows follow these (rows, frames, 3) paths."""
    rates = (np.diff(paths, axis=1) / np.diff(times)[:, None]).swapaxes(0, 1).reshape(-1, 3)
    timed_actions = table(
        TIMED_ACTION,
        len(rates),
        body=np.tile(rows, len(times) - 1),
        time=times[:-1].repeat(len(rows)),
        change=Change.VELOCITY,
        linear=rates[:, 0] + 1j * rates[:, 1],
        angular=rates[:, 2],
    )
    body_batch.world.scenes["timed_actions"] = 0, len(rates)
    return replace(body_batch, world=body_batch.world._replace(timed_actions=timed_actions))


def angle_precision_ratios(leaves: Sequence[Instance]) -> Array:
    """Returns the variance of each primitive's centre divided by that of its angle, or 0 for a disc."""
    # A blob's heading comes from its whole outline's harmonics, which are less sure than a fitted side.
    return np.array([leaf.size**2 / (24 if leaf.contour else 6) * (leaf.symmetry > 0) for leaf in leaves])


def _median(paths: Array) -> Array:
    """Returns the medians along the second axis. For arrays this small, `np.median` takes ten times as long."""
    ordered, count = np.sort(paths, axis=1), paths.shape[1]
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def _paths(clip: Clip, columns: Array, assembly: Assembly) -> tuple[Array, Array]:
    """Returns the (bodies, frames, 3) poses relative to the last frame, and their weights.

    Each pose is the rigid motion that best aligns the body's primitives, by weighted least squares. `columns` gives
    each of the assembly's primitives its column in the clip.
    """
    times, owners, centres = clip.times, assembly.body_of, np.array([body.centre for body in assembly.bodies])
    members = np.eye(len(centres))[owners]
    precision, places = clip.noise[:, columns] ** -2.0, clip.centres[:, columns]
    arms, turned = places[-1] - centres[owners], clip.angles[:, columns] - clip.angles[-1, columns]
    places[precision == 0] = 0
    heading_precision = precision * angle_precision_ratios(assembly.leaves) * np.isfinite(clip.values[:, columns, 2])
    total = precision @ members
    shares = precision / np.maximum(total, 1e-300)[:, owners]
    arm, place = (shares * arms) @ members, (shares * places) @ members
    spokes = (arms - arm[:, owners]) * (members.sum(axis=0) > 1)[owners]
    phasors = precision * spokes.conj() * (places - place[:, owners]) + heading_precision * np.exp(1j * turned)
    turn_precision = (precision * np.abs(spokes) ** 2 + heading_precision) @ members
    turn = np.angle(phasors @ members)
    for body in np.flatnonzero((turn_precision == 0).any(axis=0) | (np.abs(turn) > np.pi / 2).any(axis=0)):
        known = turn_precision[:, body] > 0
        turn[:, body] = np.interp(times, times[known], np.unwrap(turn[known, body][::-1])[::-1]) if known.any() else 0
    shift = place - arm * np.exp(1j * turn) - centres
    for body in np.flatnonzero((total == 0).any(axis=0)):
        known = total[:, body] > 0
        shift[:, body] = np.interp(times, times[known], shift[known, body]) if known.any() else 0
    seen = np.array((shift.real, shift.imag, turn)).T
    weights = np.sqrt((total, total, turn_precision)).T
    if len(times) > 7:
        # A camera may be noisier than stated, so estimate the noise from third differences, where little else remains.
        # Their deviation is √20 times the noise, and the 0.3 quantile, at 0.385 deviations, ignores collisions.
        jumps = np.sort(np.abs(np.diff(seen, 3, axis=1)), axis=1)
        below, share = divmod(0.3 * (len(times) - 4), 1)
        jitter = (jumps[:, int(below)] * (1 - share) + jumps[:, int(below) + 1] * share) / (0.385 * 20**0.5)
        jitter[:, :2] = jitter[:, :2].min(axis=1, keepdims=True)
        weights = np.minimum(weights, 1 / np.maximum(jitter, 1e-30)[:, None])
    return seen, weights
