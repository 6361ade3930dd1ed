"""Cuts clips of solids into short windows of motion, each of which can be simulated from its first frame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vividnet_ros.physics.model.bodies import kind_rows
from vividnet_ros.physics.model.physics_model import PhysicsModel
from vividnet_ros.physics.spatial.mjcf import Layout
from vividnet_ros.physics.spatial.rigid_bodies import Mount, bodies_of, gravity_in, is_lying
from vividnet_ros.physics.spatial.schedule import Change, Event, Schedule, step_at
from vividnet_ros.scene.model import Instance, Observation
from vividnet_ros.scene.motion.clip import COLUMNS, Clip
from vividnet_ros.scene.motion.trajectory import placed
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import CYLINDER, SPHERE, Solid
from vividnet_ros.scene.spatial import contact
from vividnet_ros.scene.spatial.footprint import with_solid
from vividnet_ros.scene.spatial.symmetry import turn_between

# A window lasts at most this many seconds, and one starts at most this often for each moving solid.
_WINDOW_S, _STRIDE_S = 0.5, 0.15
# The fewest frames of a window after its first, and the most frames in a row in which a solid may be unmeasured.
_MIN_FRAMES, _MAX_GAP = 3, 2
# A solid is moving if it is this many metres further on in the next frame than in the one before.
_MIN_TRAVEL = 0.002
# A velocity is not measured across an impact, which shows as an acceleration of more than this, in m/s².
_MAX_ACCELERATION = 14.0
# Bodies that come within this many metres of each other are simulated together, up to this many of them.
_NEAR, _MAX_BODIES = 0.012, 8
# A solid is driven if it slows by less than this, in m/s², for this many seconds while it touches no other. That is the
# friction of a coefficient of 0.05, which no table has.
_MAX_SLOWING, _UNAIDED_S = 0.5, 0.12


@dataclass(frozen=True, eq=False)
class SolidWindow:
    """Some bodies at one frame, and where they were then seen.

    `rows` has each body's row of the model's kinds. `seen` is (frames, bodies, SOLID_COLUMNS) at these `seconds`, and
    NaN for what is not compared. The `schedule` moves the driven bodies along their measured paths.
    """

    layout: Layout
    schedule: Schedule
    rows: Sequence[int]
    seconds: Array
    seen: Array


class SolidClip:
    """A clip of solids, with the frames in which each is moving, and the tracks that something else drives."""

    def __init__(self, clip: Clip, model: PhysicsModel) -> None:
        self.clip, self._model = clip, model
        self._poses = np.where(clip.measured[..., None], clip.values[..., len(COLUMNS) :], np.nan)
        is_flat = np.array([not leaf.solid for leaf in clip.leaves])
        self.places = self._poses[..., :3].copy()
        self.places[:, is_flat] = clip.values[:, is_flat, :3] * (1, 1, 0)
        self.places[:, is_flat, 2] = 0
        self.velocities = np.full_like(self.places, np.nan)
        travel = self.places[2:] - self.places[:-2]
        self.velocities[1:-1] = travel / (clip.times[2:] - clip.times[:-2])[:, None, None]
        self.moving = np.pad(np.linalg.norm(travel, axis=2) > _MIN_TRAVEL, ((1, 1), (0, 0)))
        self._radii = np.array(
            [math.hypot(*(leaf.solid.size if leaf.solid else (leaf.width, leaf.height))) / 2 for leaf in clip.leaves]
        )
        self._roots = [root for root in clip.scene.objects for _ in root.leaves()]
        self.rows: list[int] = kind_rows(model, clip.leaves).tolist()

    @cached_property
    def self_propelled(self) -> list[bool]:
        """Whether each solid kept its speed with nothing pushing it, where friction would have slowed it."""
        return [bool(leaf.solid) and any(self._unaided_runs(index)) for index, leaf in enumerate(self.clip.leaves)]

    def pushes_by(self, index: int) -> int:
        """Returns how often another solid began to move while this one was moving against it."""
        starts = np.argwhere(self.moving[2:] & ~self.moving[1:-1] & ~self.moving[:-2]).tolist()
        return sum(
            other != index
            and bool(self.moving[frame : frame + 2, index].all())
            and self._touch(frame + 2, index, other)
            for frame, other in starts
        )

    def windows(self) -> list[SolidWindow]:
        """Returns the windows in which a solid that nothing drives is moving."""
        found, times, starts = [], self.clip.times, set[tuple[int, tuple[int, ...]]]()
        for index in np.flatnonzero(self.moving.any(axis=0) & ~self._followed).tolist():
            due = 0.0
            # A window that starts just before a push has no velocity to measure.
            for frame in np.flatnonzero(self.moving[:-2, index] | self.moving[2:, index]).tolist():
                if times[frame] >= due and (window := self._window(frame, index, starts)):
                    found.append(window)
                    due = times[frame] + _STRIDE_S
        return found

    @cached_property
    def _followed(self) -> Array:
        """A mask of the primitives that follow their measured paths. A taught arrangement's parts do so too."""
        scene = replace(self.clip.scene, objects=tuple(map(self._as_object, range(len(self.rows)), self.clip.leaves)))
        fixed = [body.is_fixed or not body.item.solid for body in bodies_of(scene, self._model)]
        return np.array(fixed) | self.self_propelled | [len(root.leaves()) > 1 for root in self._roots]

    def _as_object(self, index: int, leaf: Instance) -> Instance:
        """Returns a primitive under its taught name, if it has one to itself, so that statements about that apply."""
        root = self._roots[index]
        if len(root.leaves()) > 1 or not root.parts:
            return leaf
        return replace(root, parts=(leaf,), solid=leaf.solid, x=leaf.x, y=leaf.y, angle=leaf.angle)

    def _leaf_at(self, frame: int, index: int) -> Instance | None:
        """Returns a primitive at rest in its pose of this frame, or None if that was not measured."""
        leaf, place = self.clip.leaves[index], self.places[frame, index]
        if np.isnan(place).any():
            return None
        if not leaf.solid:
            return placed(leaf, complex(*place[:2]), self.clip.angles.item(frame, index))
        x, y, z, a, b, c, d, *size = self._poses[frame, index].tolist()
        return with_solid(
            leaf, Solid(leaf.solid.shape, (x, y, z), (a, b, c, d), tuple(size), vertices=leaf.solid.vertices)
        )

    def _touch(self, frame: int, a: int, b: int) -> bool:
        if not np.linalg.norm(self.places[frame, a] - self.places[frame, b]) < self._radii[[a, b]].sum() + _NEAR:
            return False
        one, other = self._leaf_at(frame, a), self._leaf_at(frame, b)
        return bool(one and other and contact.gap(one, other) < _NEAR)

    def _unaided_runs(self, index: int) -> Iterator[bool]:
        """Yields, for each stretch in which a solid moves alone, whether it kept its speed and its height."""
        first, times = 0, self.clip.times
        for frame, moving in enumerate(self.moving[:, index].tolist()):
            if not moving or any(
                other != index and self._touch(frame, index, other) for other in range(len(self.rows))
            ):
                first = frame + 1
            elif times[frame] - times[first] >= _UNAIDED_S and (leaf := self._leaf_at(frame, index)) and leaf.solid:
                speeds = np.linalg.norm(self.velocities[first : frame + 1, index], axis=1)
                rolls = leaf.solid.shape == SPHERE or (leaf.solid.shape == CYLINDER and is_lying(leaf.solid))
                is_level = np.ptp(self.places[first : frame + 1, index, 2]) < contact.CONTACT_TOLERANCE
                kept = speeds.max() - speeds[-1] < min(_MAX_SLOWING * _UNAIDED_S, speeds.max() / 3)
                yield bool(kept and is_level and (contact.is_raised(leaf) or not rolls))
                first = frame

    def _window(self, frame: int, index: int, starts: set[tuple[int, tuple[int, ...]]]) -> SolidWindow | None:
        """Returns the window that starts at this frame, or None if its start is unsure or is among the `starts`."""
        times, end = self.clip.times, int(np.searchsorted(self.clip.times, self.clip.times[frame] + _WINDOW_S, "right"))
        known = np.flatnonzero(~np.isnan(self.places[frame:end, index, 0]))
        if not len(known) or known[0]:
            return None
        end = frame + 1 + known[np.append(np.diff(known) > 1 + _MAX_GAP, True).argmax()]
        group = self._group(frame, end, index)
        if end - frame <= _MIN_FRAMES or len(group) > _MAX_BODIES or (frame, group) in starts:
            return None
        leaves = [self._started(frame, member) for member in group]
        # What starts by itself was moved by something unseen.
        if not (
            all(leaves)
            and (
                self.moving[frame, list(group)].any() or (self.moving[frame:end] & self._followed)[:, list(group)].any()
            )
        ):
            return None
        starts.add((frame, group))
        roots = tuple(self._as_object(member, leaf) for member, leaf in zip(group, leaves, strict=True) if leaf)
        scene: Observation = replace(self.clip.scene, objects=roots)
        bodies, events = bodies_of(scene, self._model), list[Event]()
        seen = self._poses[frame + 1 : end, list(group)].copy()
        for number, member in enumerate(group):
            if self._followed[member]:
                bodies[number], seen[:, number] = replace(bodies[number], mount=Mount.DRIVEN), np.nan
                events += self._path(number, member, frame, end)
        layout, schedule = (
            Layout(bodies, gravity_in(scene, self._model)),
            Schedule(sorted(events, key=lambda event: event.step)),
        )
        return SolidWindow(
            layout, schedule, [self.rows[member] for member in group], times[frame + 1 : end] - times[frame], seen
        )

    def _group(self, frame: int, end: int, index: int) -> tuple[int, ...]:
        """Returns the primitive, those whose bounding balls come near it in these frames, and so on from those."""
        places = self.places[frame:end]
        apart = np.linalg.norm(places[:, :, None] - places[:, None], axis=3)
        near, group = (apart < self._radii[:, None] + self._radii + _NEAR).any(axis=0), [index]
        for member in group:
            group += [other for other in np.flatnonzero(near[member]).tolist() if other not in group]
        return tuple(sorted(group))

    def _started(self, frame: int, index: int) -> Instance | None:
        """Returns a primitive with its velocity in this frame, or None if that cannot be measured."""
        leaf, velocity = self._leaf_at(frame, index), self.velocities[frame, index]
        if not (leaf and leaf.solid) or self._followed[index]:
            return leaf
        if not self.moving[frame, index]:
            return None if np.isnan(velocity).any() else leaf
        before, after, seconds = (
            self._leaf_at(frame - 1, index),
            self._leaf_at(frame + 1, index),
            np.diff(self.clip.times[frame - 1 : frame + 2]),
        )
        assert before and before.solid and after and after.solid  # noqa: PT018
        change = np.diff(np.diff(self.places[frame - 1 : frame + 2, index], axis=0) / seconds[:, None], axis=0)
        # The tracker shows the first frame of a motion late, so that frame is not used either.
        if not self.moving[frame - 1, index] or np.linalg.norm(change) > _MAX_ACCELERATION * seconds.mean():
            return None
        spin = turn_between(before.solid, after.solid) / seconds.sum()
        return with_solid(
            leaf, replace(leaf.solid, velocity=tuple(velocity.tolist()), angular_velocity=tuple(spin.tolist()))
        )

    def _path(self, number: int, index: int, frame: int, end: int) -> Iterator[Event]:
        """Yields the events that move the body `number` through a primitive's measured positions."""
        frames = frame + np.flatnonzero(~np.isnan(self.places[frame:end, index, 0]))
        seconds, places = self.clip.times[frames] - self.clip.times[frame], self.places[frames, index]
        for start, velocity in zip(seconds, np.diff(places, axis=0) / np.diff(seconds)[:, None], strict=False):
            yield Event(step_at(start), Change.DRIVE, number, np.append(velocity, np.zeros(3)))
