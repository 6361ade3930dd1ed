"""One solid's track, which gathers its shape and size over the frames, and estimates its pose and twist."""

import math
from collections import deque
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vividnet_ros.capsules.solids.agreement import agreement
from vividnet_ros.capsules.solids.depth_image import DepthImage
from vividnet_ros.capsules.solids.hollows import is_vessel
from vividnet_ros.capsules.solids.segment import Bounds, Segment
from vividnet_ros.capsules.solids.solid_selection import SolidReading
from vividnet_ros.perception.tracking.hull_registration import HullModel
from vividnet_ros.perception.tracking.velocity_estimation import is_still, rate
from vividnet_ros.scene.model import NANOSECONDS
from vividnet_ros.scene.planar.polygons import Array
from vividnet_ros.scene.solid import BOX, CYLINDER, HULL, SOLID_SHAPES, SPHERE, Solid, Vector
from vividnet_ros.scene.spatial.shapes import signed_distance
from vividnet_ros.scene.spatial.symmetry import BOX_TURNS

# The frames from which a velocity is fitted, and over which the pose of a solid at rest is averaged.
_HISTORY = 12
# A track is read as every shape in its first frames, and then once in this many, so that a wrong shape does not last.
_FIRST_READINGS, _READ_ALL_EVERY = 3, 10
# The least weight of a new reading in a track's size and in its evidence for each shape.
_MIN_GAIN = 0.15
# Another shape takes over once its evidence is greater by this much.
_SHAPE_MARGIN = 0.04
# A side was measured, and is not only a lower bound, if its sigma is under this many pixels.
_MEASURED_PIXELS = 5.0
# A track is partly hidden if it shows less than this share of its usual area, which forgets this share in each frame.
_PARTLY_HIDDEN, _AREA_DECAY = 0.75, 0.01
# A solid at rest is not fitted again while its points stay within this share of a pixel plus the noise, on average,
# and its area within this share.
_UNCHANGED_PIXELS, _UNCHANGED_AREA = 0.4, 0.04
# The standard deviation of a predicted position, in metres. It decides only where both opposite faces are hidden.
_PREDICTION_SIGMA = 0.01
# A hull keeps its vertices for as long as this share of the points match those that it was fitted to.
_SAME_HULL = 0.8
# A velocity carries a track on for at most this many seconds, after which it is as likely to have stopped.
_MAX_COAST_S = 1.0
# The rotations of a box that leave its z as it is.
_TURNS_ABOUT_Z = BOX_TURNS[BOX_TURNS[:, 2, 2] == 1]


class SolidTrack:
    """A solid that has been followed since `born_ns`. Its `bounds` were last measured at `seen_ns`."""

    def __init__(self, number: int, reading: SolidReading, stamp_ns: int) -> None:
        self.number, self.born_ns, self.seen_ns, self.hits = number, stamp_ns, stamp_ns, 1
        self.bounds, self.segment, self.evidence = reading.bounds, reading.segment, dict(reading.agreements)
        self.velocity, self.spin, self.travel = np.zeros(3), np.zeros(3), np.zeros(3)
        self.colour, self.usual_area = np.array(reading.segment.colour), reading.segment.area
        self.listed, self.exposed_s, self.angle = False, 0.0, 0.0
        self._rate_sigmas = 0.0, 0.0
        self._size_sigma: Array
        self._restarted(reading.bounds)
        # The time of each recent frame, with the centre and the rotation so far as it was measured.
        self._history = deque([(0.0, reading.bounds.centre, np.zeros(3))], maxlen=_HISTORY)
        self._measured_axes = reading.bounds.axes
        self.is_vessel = is_vessel(reading.bounds.solid, reading.segment)

    @property
    def partly_hidden(self) -> bool:
        return self.segment.area < _PARTLY_HIDDEN * self.usual_area

    @property
    def due_for_every_shape(self) -> bool:
        """Whether the next segment should be read as every shape, and not only as the track's."""
        return self.hits < _FIRST_READINGS or (self.hits + self.number) % _READ_ALL_EVERY == 0

    def is_unchanged(self, segment: Segment) -> bool:
        """Returns whether the track is at rest, and the segment is as it was when the solid was last fitted."""
        if self.hits < _HISTORY or self.velocity.any() or self.spin.any() or self.due_for_every_shape:
            return False
        known, slack = self.segment, _UNCHANGED_PIXELS * (segment.pixel + segment.noise)
        before, now = (np.abs(signed_distance(self.bounds.solid, each.points)).mean() for each in (known, segment))
        shift = segment.silhouette.mean(axis=0) - known.silhouette.mean(axis=0)
        same_area = abs(segment.area / known.area - 1) < _UNCHANGED_AREA
        return bool(same_area and now < before + slack / 2 and np.abs(shift).max() < slack)

    def confirm(self, stamp_ns: int) -> None:
        """Records that the solid was seen again just where it was."""
        self.hits, self.exposed_s, self.seen_ns = self.hits + 1, 0.0, stamp_ns
        self._history.append(((stamp_ns - self.born_ns) / NANOSECONDS, self.bounds.centre, self._history[-1][2]))

    def best_shape(self, reading: SolidReading) -> str:
        """Adds a reading of every shape to the evidence, and returns the shape that the track should have."""
        if reading.segment.area >= _PARTLY_HIDDEN * self.usual_area:
            gain = max(1 / (self.hits + 1), 2 * _MIN_GAIN)
            self.evidence = {
                shape: (1 - gain) * self.evidence.get(shape, 0.0) + gain * reading.agreements.get(shape, 0.0)
                for shape in SOLID_SHAPES
            }
        return max(self.evidence, key=lambda shape: self.evidence[shape] + _SHAPE_MARGIN * (shape == self.bounds.shape))

    def bounds_at(self, stamp_ns: int) -> Bounds:
        """Returns the bounds that its twist predicts."""
        seconds, bounds = min((stamp_ns - self.seen_ns) / NANOSECONDS, _MAX_COAST_S), self.bounds
        if not (seconds and (self.velocity.any() or self.spin.any())):
            return bounds
        axes = Rotation.from_rotvec(self.spin * seconds).as_matrix() @ bounds.axes if self.spin.any() else bounds.axes
        return bounds.placed(bounds.centre + self.velocity * seconds, axes, bounds.size)

    def stop(self, stamp_ns: int) -> None:
        """Brings a hidden track to rest where it should have been at that time."""
        self.bounds, self.velocity, self.spin = self.bounds_at(stamp_ns), np.zeros(3), np.zeros(3)

    def update(self, reading: SolidReading, image: DepthImage, stamp_ns: int) -> None:
        """Takes in a new frame's reading."""
        expected, self.segment = self.bounds_at(stamp_ns), reading.segment
        self.usual_area = max(self.usual_area * (1 - _AREA_DECAY), reading.segment.area)
        self.hits, self.exposed_s, elapsed = self.hits + 1, 0.0, (stamp_ns - self.seen_ns) / NANOSECONDS
        if reading.bounds.shape != expected.shape:
            measured = expected if self.partly_hidden else self._restarted(reading.bounds)
        elif expected.shape == HULL:
            measured = self._registered(reading.bounds, expected)
        else:
            measured = self._fused(_continued(reading.bounds, expected), expected)
            if self.partly_hidden:
                before, now = (agreement(bounds.solid, self.segment, image) for bounds in (expected, measured))
                measured = expected if before > now else measured
        if not self.partly_hidden:
            self.colour += _MIN_GAIN * (reading.segment.colour - self.colour)
        if measured.shape != expected.shape or elapsed > _MAX_COAST_S:
            self._history.clear()
            self._measured_axes = measured.axes
        self.seen_ns = stamp_ns
        self.bounds = self._moved_to(measured, (stamp_ns - self.born_ns) / NANOSECONDS)
        # What is put into a vessel hides its inside, so it stays one. Only a hull fits a vessel's points.
        if self.bounds.shape == HULL and not (self.is_vessel or self.partly_hidden):
            self.is_vessel = is_vessel(self.bounds.solid, self.segment)
        self.travel = self.travel + self.velocity * min(elapsed, _MAX_COAST_S)

    def solid_at(self, stamp_ns: int) -> Solid:
        """Returns its solid, with its twist and uncertainty. A box's own z is the axis nearest to the vertical."""
        bounds, unseen_s = self.bounds_at(stamp_ns), (stamp_ns - self.seen_ns) / NANOSECONDS
        speed_sigma, spin_sigma = self._rate_sigmas
        place_sigma = np.sqrt(bounds.axes**2 @ self._centre_sigma**2 + (speed_sigma * min(unseen_s, _MAX_COAST_S)) ** 2)
        turn_sigma = math.pi if bounds.shape == SPHERE else self._turn_noise()
        heading_sigma = math.pi if bounds.shape == CYLINDER and bounds.upright else turn_sigma
        moving = unseen_s <= _MAX_COAST_S
        return replace(
            bounds.solid, velocity=_vector(self.velocity * moving), angular_velocity=_vector(self.spin * moving),
            pose_sigma=(*_vector(place_sigma), turn_sigma, turn_sigma, heading_sigma),
            twist_sigma=(speed_sigma,) * 3 + (spin_sigma,) * 3, size_sigma=_vector(self._size_sigma),
        )  # fmt: skip

    def _turn_noise(self) -> float:
        return 2 * (self.segment.noise + self.segment.pixel / 2) / float(np.sort(self.bounds.size)[1])

    def _fused(self, bounds: Bounds, expected: Bounds) -> Bounds:
        """Returns the measured bounds with the size that is known so far, held against the faces that are surest."""
        known, size, sigma = expected.size, bounds.size, np.hypot(*bounds.sigmas)
        limit, gain = _MEASURED_PIXELS * self.segment.pixel, max(1 / self.hits, _MIN_GAIN)
        # A side that was only guessed is replaced when it is measured. A lower bound changes a side that it rules out.
        gains = np.where((sigma < limit) & (self._size_sigma >= limit), 1, gain)
        target = np.where(sigma < limit, size, known.clip(size, size + 2 * sigma + limit))
        known = known + np.where(np.abs(target - known) > 2 * limit, np.maximum(gains, 0.5), gains) * (target - known)
        self._size_sigma = np.where(sigma < limit, sigma, np.minimum(self._size_sigma, sigma))
        if bounds.shape != BOX:
            known[: 2 + (bounds.shape == SPHERE)] = known[0]
        guesses = np.vstack((bounds.faces + np.outer((0.5, -0.5), known), expected.centre @ bounds.axes))
        weights = np.vstack((bounds.sigmas, np.full(3, _PREDICTION_SIGMA))) ** -2.0
        self._centre_sigma = np.hypot(weights.sum(axis=0) ** -0.5, np.where(self._size_sigma < limit, 0, sigma / 2))
        return bounds.placed(bounds.axes @ np.average(guesses, axis=0, weights=weights), bounds.axes, known)

    def _restarted(self, bounds: Bounds) -> Bounds:
        """Forgets what was known of the size, and returns the bounds."""
        self._size_sigma = np.hypot(*bounds.sigmas)
        self._centre_sigma = self._size_sigma / 2
        self._hull = HullModel(bounds, self.segment) if bounds.shape == HULL else None
        return bounds

    def _registered(self, bounds: Bounds, expected: Bounds) -> Bounds:
        """Returns the known hull at its new pose, or else the new hull if the object shows much that is new."""
        assert self._hull
        known, matching = self._hull.register(expected, self.segment)
        if self.partly_hidden or (matching > _SAME_HULL and _PARTLY_HIDDEN * self.segment.area < self._hull.area):
            return known
        bounds = self._restarted(bounds.hull_on(known.axes))
        if matching > _SAME_HULL / 2:
            # Its centre is defined anew, which is no motion.
            shift = bounds.centre - known.centre
            self._history = deque(((t, centre + shift, turn) for t, centre, turn in self._history), maxlen=_HISTORY)
        return bounds

    def _moved_to(self, measured: Bounds, seconds: float) -> Bounds:
        """Updates the twist from a measured pose, and returns the pose, without its noise if it is at rest."""
        turn = Rotation.from_matrix(measured.axes @ self._measured_axes.T).as_rotvec()
        self._history.append((seconds, measured.centre, turn + (self._history[-1][2] if self._history else 0)))
        self._measured_axes = measured.axes
        times, centres, turns = zip(*self._history, strict=True)
        noise, size = (
            self.segment.noise / 2 + self.segment.pixel * 0.3,
            measured.size,
        )
        self.velocity, speed_sigma, still_for = _rate_of(times, centres, noise, float(size.mean()))
        self.spin, spin_sigma, unturned_for = _rate_of(times, turns, self._turn_noise() / 2, 1.0)
        self._rate_sigmas = speed_sigma, spin_sigma
        centre = np.mean(centres[-still_for:], axis=0) if still_for else measured.centre
        unturned = unturned_for > 3 and np.abs(self.bounds.axes - measured.axes).max() < self._turn_noise()
        return measured.placed(centre, self.bounds.axes if unturned else measured.axes, size)


def _vector(values: Array) -> Vector:
    x, y, z = values.tolist()
    return x, y, z


def _rate_of(times: tuple[float, ...], rows: tuple[Array, ...], noise: float, size: float) -> tuple[Array, float, int]:
    """Returns the rate of some 3D values, its sigma, and for how many of the newest samples it has been 0."""
    level, vertical = [complex(row[0], row[1]) for row in rows], [complex(row[2]) for row in rows]
    rates = [rate(times, values, noise) for values in (level, vertical)]
    a, b = (
        0j if is_still(found, values, size) else found.value
        for found, values in zip(rates, (level, vertical), strict=True)
    )
    return np.array([a.real, a.imag, b.real]), rates[0].sigma, 0 if a or b else min(found.samples for found in rates)


def _continued(bounds: Bounds, before: Bounds) -> Bounds:
    """Returns the same solid on the axes that follow on best from `before`."""
    if bounds.shape == BOX:
        turns = _TURNS_ABOUT_Z if bounds.upright else BOX_TURNS
        return bounds.turned(turns[np.einsum("ij,nij->n", bounds.axes.T @ before.axes, turns).argmax()])
    if bounds.shape == CYLINDER and not bounds.upright and bounds.axes[:, 2] @ before.axes[:, 2] < 0:
        return bounds.turned(np.diag([-1.0, 1.0, -1.0]))
    return bounds
