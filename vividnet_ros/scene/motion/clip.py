"""Clips: consecutive frames of one episode, packed track by track for physics to fit and learn from."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from vividnet_ros.scene.fixtures import is_belt, is_cushion, is_lowered_pusher, lies_on, without_fixtures
from vividnet_ros.scene.marks import unmarked
from vividnet_ros.scene.model import NANOSECONDS, Instance, Observation, Pose, Sighting, has_solids
from vividnet_ros.scene.motion.trajectory import placed
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.planar.shapes import shape_of
from vividnet_ros.scene.solid_columns import VECTOR_COLUMNS

# The last axis of `Clip.values`. `noise` is the standard deviation of the position.
COLUMNS = ("x", "y", "angle", "size", "noise")
# The further columns in a scene with solids: each solid's centre, orientation and size, or NaN for a flat primitive.
SOLID_COLUMNS = (*VECTOR_COLUMNS["position"], *VECTOR_COLUMNS["orientation"], *VECTOR_COLUMNS["size"])
# The share of a primitive that must be visible for a sighting to count towards its typical look. Occlusion distorts an
# outline's size.
_MIN_VISIBLE = 0.9
# A sighting whose aspect ratio differs from the track's typical one by this share was misread, so its angle is dropped.
# A smaller share would drop angles for mere noise.
_MAX_ASPECT_CHANGE = 0.2
# The minimum noise of a position, as a share of the primitive's shorter side. Fits divide by the noise, which a
# sighting may give as 0.
_MIN_NOISE = 1e-3


@dataclass(frozen=True)
class Clip:
    """The poses of an episode's primitives over consecutive frames.

    `scene` holds each track's typical primitive, inside the object that it was last part of. The scene has the id of
    the last frame, the sequence number of the first, and the camera pose in whose coordinates the values are.

    `values` is (frames, primitives, COLUMNS). All columns are NaN where a track was absent. The noise is infinite where
    the track was not measured, and the angle is NaN where it was misread. With solids, the `SOLID_COLUMNS` follow.
    """

    scene: Observation
    stamps_ns: Array
    values: Array

    @classmethod
    def of(
        cls,
        frames: Sequence[Observation],
        camera: Pose = Pose(),  # noqa: B008
        least_sightings: int = 1,
        pushers: bool = False,
    ) -> "Clip":
        """Packs frames into a clip in the coordinates of `camera`.

        It leaves out marks, fixtures other than cushions, what lies on a belt, and tracks that were measured fewer than
        `least_sightings` times. With `pushers` it keeps the robot's own body, in the frames in which that is lowered.
        """
        sightings: dict[int, list[tuple[int, Instance]]] = defaultdict(list)
        root_of: dict[int, Instance] = {}
        for index, frame in enumerate(frames):
            belts = list(filter(is_belt, frame.objects))
            kept = (item for item in frame.objects if is_cushion(item) or (pushers and is_lowered_pusher(item)))
            for root in (*unmarked(without_fixtures(frame)).objects, *kept):
                # What is carried says nothing of how bodies move by themselves.
                for leaf in () if any(lies_on(belt, root.centre) for belt in belts) else root.leaves():
                    sightings[leaf.track].append((index, leaf))
                    root_of[leaf.track] = root
        members: dict[int, list[Instance]] = defaultdict(list)
        for track, seen in sightings.items():
            measured = [leaf for _, leaf in seen if leaf.sighting is Sighting.MEASURED]
            if len(measured) >= least_sightings:
                members[root_of[track].track].append(_typical(measured))
        objects = tuple(
            replace(composite, parts=tuple(leaves)) if (composite := root_of[leaves[0].track]).parts else leaves[0]
            for leaves in members.values()
        )
        scene = replace(
            frames[-1], objects=objects, sequence=frames[0].sequence, camera=camera, ended=(), near_misses=()
        )
        columns = len(COLUMNS) + len(SOLID_COLUMNS) * has_solids(scene)
        values = np.full((len(frames), len(scene.leaves()), columns), np.nan)
        for column, typical in enumerate(scene.leaves()):
            seen = sightings[typical.track]
            values[[index for index, _ in seen], column, : len(COLUMNS)] = [
                measurement(leaf, typical) for _, leaf in seen
            ]
            for index, leaf in seen if typical.solid else ():
                if (solid := leaf.solid) and typical.solid and solid.shape == typical.solid.shape:
                    values[index, column, len(COLUMNS) :] = (*solid.position, *solid.orientation, *solid.size)
        origins, angles = (np.array([[getattr(f.axes, name)] for f in frames]) for name in ("origin", "angle"))
        centres = (
            origins + np.exp(1j * angles) * (values[..., 0] + 1j * values[..., 1]) - camera.origin
        ) / camera.heading
        values[..., 0], values[..., 1] = centres.real, centres.imag
        values[..., 2] += angles - camera.angle
        return cls(scene, np.array([frame.stamp_ns for frame in frames], np.int64), values)

    @cached_property
    def leaves(self) -> list[Instance]:
        return self.scene.leaves()

    @cached_property
    def times(self) -> Array:
        """Seconds from the first frame."""
        return (self.stamps_ns - self.stamps_ns[0]) / NANOSECONDS

    @cached_property
    def centres(self) -> Array:
        """(frames, primitives) complex positions."""
        return self.values[..., 0] + 1j * self.values[..., 1]

    @cached_property
    def angles(self) -> Array:
        """(frames, primitives) angles, with the misread and missing ones interpolated from their neighbours."""
        angles = self.values[..., 2].copy()
        for column, leaf in zip(angles.T, self.leaves, strict=True):
            read = np.isfinite(column)
            column[:] = np.interp(self.times, self.times[read], column[read]) if read.any() else leaf.angle
        return angles

    @cached_property
    def noise(self) -> Array:
        """(frames, primitives) standard deviations of the centres, infinite where there is no measurement."""
        return np.nan_to_num(self.values[..., 4], nan=np.inf, posinf=np.inf)

    @cached_property
    def measured(self) -> Array:
        return np.isfinite(self.noise)

    def frames(self, first: int, end: int) -> "Clip":
        """Returns the clip's frames from `first` up to, but not including, `end`."""
        return Clip(self.scene, self.stamps_ns[first:end], self.values[first:end])

    def scene_at(self, frame: int) -> Observation:
        """Returns a scene of the typical primitives, at rest in that frame's poses. Absent tracks are left out."""
        present = {
            leaf.track: placed(leaf, centre, angle)
            for leaf, centre, angle in zip(
                self.leaves, self.centres[frame].tolist(), self.angles[frame].tolist(), strict=True
            )
            if centre == centre  # Not NaN.
        }
        roots = [
            (root, tuple(present[leaf.track] for leaf in root.leaves() if leaf.track in present))
            for root in self.scene.objects
        ]
        objects = tuple(replace(root, parts=leaves) if root.parts else leaves[0] for root, leaves in roots if leaves)
        return replace(self.scene, objects=objects, stamp_ns=int(self.stamps_ns[frame]))


def _alike(leaf: Instance, other: Instance) -> bool:
    stretch = leaf.width / leaf.height * other.height / other.width
    return leaf.symbol == other.symbol and abs(stretch - 1) < _MAX_ASPECT_CHANGE


def _typical(sightings: Sequence[Instance]) -> Instance:
    """Returns one primitive with the commonest symbol and the median look of a track's sightings."""
    clear = [leaf for leaf in sightings if leaf.visible >= _MIN_VISIBLE] or sightings
    if solids := [(leaf.solid, leaf) for leaf in clear if leaf.solid]:
        ((shape, _),) = Counter(solid.shape for solid, _ in solids).most_common(1)
        by_volume = sorted(
            (pair for pair in solids if pair[0].shape == shape), key=lambda pair: math.prod(pair[0].size)
        )
        return by_volume[len(by_volume) // 2][1]
    ((symbol, _),) = Counter(leaf.symbol for leaf in reversed(clear)).most_common(1)
    named = sorted((leaf for leaf in clear if leaf.symbol == symbol), key=lambda leaf: leaf.width / leaf.height)
    middle = named[len(named) // 2]
    alike = [leaf for leaf in named if _alike(leaf, middle)]
    typical = replace(
        middle,
        width=median(leaf.width for leaf in alike),
        height=median(leaf.height for leaf in alike),
        attributes={name: median(leaf.attributes.get(name, 0.0) for leaf in alike) for name in middle.attributes},
    )
    return replace(typical, symmetry=shape_of(typical).symmetry(typical))


def measurement(leaf: Instance, typical: Instance) -> tuple[float, ...]:
    """Returns the `COLUMNS` of one sighting, given its track's typical primitive."""
    noise = max(leaf.position_sigma, _MIN_NOISE * min(leaf.width, leaf.height))
    measured = leaf.sighting is Sighting.MEASURED
    return leaf.x, leaf.y, leaf.angle if _alike(leaf, typical) else np.nan, leaf.size, noise if measured else np.inf
