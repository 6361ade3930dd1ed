"""Collects what happened to each track: whether it moved, what struck it, and what passed through it (6.3)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from vividnet_ros.physics.estimation.motion_windows import COLLISION_SIGMAS, frame_travel, nearness
from vividnet_ros.physics.model.bodies import kind_rows
from vividnet_ros.physics.model.physics_model import BodyKind, PhysicsModel
from vividnet_ros.physics.planar import proximity
from vividnet_ros.scene.model import Instance
from vividnet_ros.scene.motion.clip import Clip
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.properties import DRIVEN

# A kind is elastic if its size varies by more than this share. A smaller share would take errors in the outline for
# stretching.
_MIN_STRETCH = 0.06
# Things must pass through a kind this many times before it counts as not solid. Once may be a tracking error.
_MIN_PASSES = 2
# A body has pushed another if it moved it in this many frames while touching it. An impact lasts for one or two.
_MIN_PUSH_FRAMES = 3
# Two bodies touch if their gap is below this share of the smaller one's size, which allows for errors in the outlines.
_PUSH_GAP = 0.08
# A pusher keeps at least this share of the speed at which it came. A body that slides by itself shares its speed.
_MIN_KEPT_SPEED = 0.7
# A pushed body was at rest if it moved at less than this share of the pusher's speed. A noisy outline seems to creep.
_MAX_RESTING_SHARE = 0.15
# What was pushed stops within this many frames. One that goes on, such as a windmill, was only struck at length.
_MAX_SLIDING_FRAMES = 15
# A pusher has at most this many impacts for each push. A kind with more moves freely, and some impacts look like
# pushes.
_MAX_IMPACTS_PER_PUSH = 3
# A kind is driven once it has made this many pushes. One or two could be misread impacts.
_MIN_PUSHES = 3
# A path is smooth if this share of its displacements are followed by another within 60° of them. Misreadings come and
# go, so few of theirs are.
_MIN_SMOOTH_SHARE = 0.35
# The spans of frames over which displacements are compared. Slow motion shows above the noise only in the longer.
_SMOOTHNESS_STRIDES = (1, 4, 12)
# A track whose outline only jitters is still if it is in its place in this share of the frames.
_MIN_SHARE_IN_PLACE = 0.6


@dataclass
class TrackHistory:
    """The contacts and motion of one track in one clip. `column` is its index there, and `kind` its kind's id.

    `impact_directions` are the unit directions in which it was struck, and `passed_through` the tracks that it
    overlapped deeply for a while. `companions` stayed beside it throughout. `encounters` came near and left, each with
    the frame of the closest approach. Those last two list each pair once, on the track with the lower column.

    `pushed` lists the tracks that it pushed from rest, each with the speed. A track is `hung` if it stayed in place
    although the forces on it should have moved it.
    """

    clip: Clip
    column: int
    kind: int
    impact_directions: list[complex] = field(default_factory=list)
    passed_through: list["TrackHistory"] = field(default_factory=list)
    companions: list["TrackHistory"] = field(default_factory=list)
    encounters: list[tuple["TrackHistory", int]] = field(default_factory=list)
    pushed: list[tuple["TrackHistory", float]] = field(default_factory=list)
    hung: bool = False

    @property
    def leaf(self) -> Instance:
        return self.clip.leaves[self.column]

    @property
    def frames(self) -> Array:
        """A mask of the frames in which the track was measured."""
        return self.clip.measured[:, self.column]

    @cached_property
    def tolerance(self) -> float:
        """The distance by which noise may seem to move the track while it stays in place."""
        return max(4 * float(np.median(self.clip.noise[self.frames, self.column])), 0.015 * self.leaf.size)

    def deviations(self) -> Array:
        """Returns how far the outline is from its median pose, in each measured frame."""
        centres, angles = self.clip.centres[self.frames, self.column], self.clip.angles[self.frames, self.column]
        turned = np.abs(angles - np.median(angles)) * self.leaf.size / 4 * (self.leaf.symmetry > 0)
        return np.abs(centres - complex(np.median(centres.real), np.median(centres.imag))) + turned

    @cached_property
    def still(self) -> bool:
        """Whether the track stayed in place, apart from jitter. One that was never measured counts as still."""
        if not self.frames.any() or (in_place := self.deviations() < self.tolerance).mean() > 0.95:
            return True
        ends = min(in_place[:_MIN_PUSH_FRAMES].max(), in_place[-_MIN_PUSH_FRAMES:].max())
        return bool(ends and in_place.mean() > _MIN_SHARE_IN_PLACE and not self.moves_smoothly)

    @cached_property
    def moves_smoothly(self) -> bool:
        """Whether its displacements follow on from one another, as a body's do and a misread outline's do not."""
        centres, angles = self.clip.centres[self.frames, self.column], self.clip.angles[self.frames, self.column]
        path = np.column_stack((centres.real, centres.imag, angles * self.leaf.size / 4 * (self.leaf.symmetry > 0)))
        for stride in _SMOOTHNESS_STRIDES:
            moves = path[stride:] - path[:-stride]
            lengths = np.linalg.norm(moves, axis=1)
            clear, products = lengths > self.tolerance, (moves[stride:] * moves[:-stride]).sum(axis=1)
            # Each displacement has one vote, so that a few gross misreadings cannot outweigh a long motion.
            followed = clear[stride:] & clear[:-stride] & (products > lengths[stride:] * lengths[:-stride] / 2)
            if followed.sum() > max(_MIN_SMOOTH_SHARE * clear.sum(), 1):
                return True
        return False


def runs_of(flags: Array) -> Iterator[tuple[int, int]]:
    """Returns each run of true flags as its first index and the index after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def histories_in(clip: Clip, model: PhysicsModel) -> list[TrackHistory]:
    """Returns the history of each track in the clip that is of a known kind."""
    ids = [0, *(kind.id for kind in model.kinds)]
    histories = [TrackHistory(clip, column, ids[row]) for column, row in enumerate(kind_rows(model, clip.leaves))]
    (gaps, near), depths, jumps = nearness(clip), proximity.stacking_depths(clip.leaves), _velocity_jumps(clip)
    travel = frame_travel(clip)
    for a, b in np.argwhere(np.triu(near.any(axis=0))).tolist():
        for pusher, pushed in ((histories[a], histories[b]), (histories[b], histories[a])):
            pusher.pushed += [(pushed, speed) for speed in _pushes(pusher, pushed, gaps[:, a, b], near, travel)]
        both = clip.measured[:, a] & clip.measured[:, b]
        sizes = min(histories[a].leaf.size, histories[b].leaf.size)
        if both.sum() > 1 and np.mean(gaps[both, a, b] < 0.3 * sizes) > 0.95:
            histories[a].companions.append(histories[b])
            continue
        for first, end in runs_of(near[:, a, b]):
            nearest = first + int(gaps[first:end, a, b].argmin())
            histories[a].encounters.append((histories[b], nearest))
            if gaps[nearest, a, b] < -2 * depths[a, b]:
                if both[:first].any() or both[end:].any():
                    histories[a].passed_through.append(histories[b])
                    histories[b].passed_through.append(histories[a])
                continue
            frames = np.arange(max(nearest - 1, 0), min(nearest + 2, len(both)))
            # A jump in velocity is due to this pair only if the body that jumped was near nothing else.
            clean = [jumps[frames, side].sum() * (near[frames, side].sum(axis=1).max() == 1) for side in (a, b)]
            if impact := clean[0] - clean[1]:
                histories[a].impact_directions.append(impact / abs(impact))
                histories[b].impact_directions.append(-impact / abs(impact))
    return [history for history in histories if history.kind]


def _pushes(pusher: TrackHistory, pushed: TrackHistory, gaps: Array, near: Array, travel: Array) -> Iterator[float]:
    """Yields the speed of each push in which one track moves another from rest to rest, and is not slowed.

    `near` is as from `nearness`, and `travel` as from `frame_travel`.
    """
    a, b, clip = pusher.column, pushed.column, pusher.clip
    roots = np.array([number for number, root in enumerate(clip.scene.objects) for _ in root.leaves()])
    if pusher.still or pushed.still or roots[a] == roots[b]:
        return
    touching = (gaps < _PUSH_GAP * min(pusher.leaf.size, pushed.leaf.size)) & pusher.frames & pushed.frames
    for first, end in runs_of(touching & (travel[:, b] > pushed.tolerance / 2)):
        if end - first < _MIN_PUSH_FRAMES:
            continue
        speed = float(np.quantile(travel[first:end, a], 0.75))
        # The robot's own pusher is known to be driven. Any other must not be pushed itself, and must keep its speed.
        others = near[first:end, a] & (travel[first:end] > speed / 2) & (roots != roots[b])
        resting = travel[:, b] < max(pushed.tolerance / 2, _MAX_RESTING_SHARE * speed)
        # What the clip does not show to its end may have stopped.
        rests = first > 1 and resting[first - 2] and np.append(resting, True)[end : end + _MAX_SLIDING_FRAMES].any()
        if DRIVEN in pusher.leaf.attributes or (
            rests and not others.any() and speed > _MIN_KEPT_SPEED * travel[first - 1, a] > 0
        ):
            yield speed / float(np.median(np.diff(clip.times)))


def _velocity_jumps(clip: Clip) -> Array:
    """Returns (frames, primitives) sudden changes in displacement per frame, less any steady acceleration, or 0."""
    spans, jumps = np.diff(clip.times)[:, None], np.zeros(clip.centres.shape, complex)
    bends = np.diff(np.diff(clip.centres, axis=0) / spans, axis=0) * np.median(spans)
    noise = np.maximum.reduce([clip.noise[:-2], clip.noise[1:-1], clip.noise[2:]])
    for column, (bend, sigma) in enumerate(zip(bends.T, noise.T, strict=True)):
        if (known := np.isfinite(sigma)).any():
            extra = np.nan_to_num(bend) - complex(np.median(bend[known].real), np.median(bend[known].imag))
            usual = np.maximum(sigma, np.median(np.abs(extra[known])) / 2)
            jumps[1:-1, column] = extra * (np.abs(extra) > COLLISION_SIGMAS * usual)
    return jumps


def with_evidence(kinds: Sequence[BodyKind], histories: Sequence[TrackHistory]) -> tuple[BodyKind, ...]:
    """Returns the kinds with their counts, solidity, elasticity and pushes updated from these histories.

    A kind that shows no collision or pass here stays as it was, if it had some before or was seen for longer.
    """
    by_kind = {kind.id: [history for history in histories if history.kind == kind.id] for kind in kinds}
    pushes = {number: sum(len(history.pushed) for history in group) for number, group in by_kind.items()}
    suffered = Counter(other.kind for history in histories for other, _ in history.pushed)
    # A push shows that both bodies are solid, as an impact does.
    impacts = {
        number: sum(len(history.impact_directions) for history in group) + pushes[number] + suffered[number]
        for number, group in by_kind.items()
    }
    moving = {
        number: sum(int(history.frames.sum()) for history in group if not history.still)
        for number, group in by_kind.items()
    }

    def updated(kind: BodyKind) -> BodyKind:
        group, rank = by_kind[kind.id], (impacts[kind.id], moving[kind.id])
        # Of two that pass through each other, the one that has collided less, or else moved less, is not solid.
        passes = sum(
            rank <= (impacts.get(other.kind, 0), moving.get(other.kind, 0))
            for history in group
            for other in history.passed_through
        )
        frames = sum(int(history.frames.sum()) for history in group)
        struck = sum(len(history.impact_directions) for history in group)
        if pushes[kind.id] >= max(_MIN_PUSHES + 2 * suffered[kind.id], struck / _MAX_IMPACTS_PER_PUSH):
            kind = replace(kind, pushes=max(pushes[kind.id], kind.pushes))
        if not (impacts[kind.id] or passes) and (kind.impacts or kind.passes or frames < kind.frames):
            return kind
        return replace(
            kind,
            solid=passes < _MIN_PASSES or passes <= impacts[kind.id],
            stretch=_stretch(group),
            frames=frames,
            moving=moving[kind.id],
            impacts=impacts[kind.id],
            passes=passes,
        )

    return tuple(map(updated, kinds))


def _stretch(histories: Sequence[TrackHistory]) -> float:
    """Returns the share by which sizes varied (6.4), or 0 unless about 30% of the tracks exceeded `_MIN_STRETCH`."""
    ranges = []
    for history in histories:
        noise = history.clip.noise[:, history.column]
        clear = (noise < 1.5 * noise.min()) & np.isfinite(history.clip.values[:, history.column, 3])
        low, middle, high = np.quantile(history.clip.values[clear, history.column, 3], (0.1, 0.5, 0.9))
        ranges.append((high - low) / middle if high - low > history.tolerance else 0.0)
    stretch = float(np.quantile(ranges, 0.7)) if ranges else 0.0
    return stretch if stretch > _MIN_STRETCH else 0.0
