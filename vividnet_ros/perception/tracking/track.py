"""The state of one tracked primitive, in the coordinates of its episode's first frame."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.perception.segmenting.segmenter import ExpectedTrack
from vividnet_ros.perception.segmenting.zoom_windows import WindowTarget
from vividnet_ros.perception.tracking.motion_noise import MotionNoise
from vividnet_ros.perception.tracking.shape_evidence import ShapeClass, ShapeEvidence
from vividnet_ros.perception.tracking.shape_refit import refit
from vividnet_ros.perception.tracking.velocity_estimation import is_still, rate
from vividnet_ros.scene.model import COLOURS, NANOSECONDS, TABLE_BRIGHTNESS, Instance, Pose, Sighting
from vividnet_ros.scene.planar import geometry, polygons
from vividnet_ros.scene.planar.shapes import BLOB, shape_of
from vividnet_ros.scene.planar.visible_area import VisibleArea

# The number of recent sightings that velocity is fitted to. More would smooth it further, but lag behind accelerations.
_HISTORY_FRAMES = 8
# The speed from which a centre's noise is estimated is averaged over this many frames, since a single step may be out
# by a third.
_SPEED_FRAMES = 5
# An outline counts as wholly seen if this share of it is the object's own edge. It is under 1, so that a few uncertain
# points do not disqualify it.
_WHOLLY_SEEN = 0.9
# The standard deviation of a fully visible centre, in working pixels. It is far under a pixel, since a centre is fitted
# to many edge points.
_CENTRE_NOISE = 0.05
# What occlusion adds to that, in working pixels, times the hidden share. Without it, an occluder that moves would pass
# for motion of the object.
_HIDDEN_NOISE = 0.5
# The standard deviation of a disc's centre, for each pixel by which its size differs from its recent median. An error
# in one edge changes the size and the centre by similar amounts.
_RESIZING_NOISE = 1.0
# A track is confirmed after this many sightings with most of its outline clear. Only confirmed tracks coast, so fewer
# would let a false detection linger, and more would lose objects that are hidden soon after they appear.
_CONFIRMING_SIGHTINGS = 3
# A new track is listed at once if its activation is this high. A lower value lists more false detections, and a higher
# one delays more real objects.
_SURE_ACTIVATION = 0.85
# Any other track is listed after this many sightings, which filters out flicker at the cost of two frames' delay.
_LISTING_SIGHTINGS = 3
# A misread outline may be the track's known shape if their areas are within this factor. Blur and shadows change an
# area a lot, but a larger factor would force the shape onto a different object.
_MAX_AREA_RATIO = 1.9
# The standard deviation of a misread outline's centre, as a share of its size. It keeps the error from being taken for
# motion.
_MISREAD_NOISE = 0.04
# The minimum agreement of a misread outline with the known shape. It is low, since the usual threshold has already
# failed and the area has been checked.
_LOOSE_AGREEMENT = 0.25
# A detection plainly continues a track if its place and size are out by less than this share of the track's thickness,
# and its colour by less than this distance in RGB (0 to 1). That is well within the tracker's gate.
_PLAIN_MATCH = 0.1
# An outline within this many working pixels of the view's edge is cut by it.
_AT_THE_EDGE = 1.0
# What the edge cuts is a whole object if it is fitted as a shape of which between these shares are visible, or if its
# area has changed by less than this share in its recent sightings.
_FITTED_SHARES, _STEADY_AREA = (0.5, 0.9), 0.05
# The centre of such a fitted shape lies at least this many working pixels inside the view. Any shape fits a sliver.
_MIN_INSIDE = 3.0


class Track:
    """One primitive's pose, velocity and shape, updated by each sighting.

    `centre`, `angle`, `velocity` and `spin` are in the episode's coordinates, and `item` is the last sighting in its
    own frame's. `lag` is the seconds by which the velocity is out of date, and `exposed_s` those for which it has been
    missed in plain view. A track is `listed` in observations once it is unlikely to be a false detection. It is
    `hidden` while something covers it, and `moving_hidden` if it also moves.
    """

    def __init__(
        self, number: int, detection: Detection, stamp_ns: int, camera: Pose, motion_noise: MotionNoise, listed: bool
    ) -> None:
        self.number, self._motion_noise = number, motion_noise
        self.centre, self.angle, self.velocity, self.spin = 0j, 0.0, 0j, 0.0
        self.exposed_s = 0.0
        # The number of frames that it was measured in, and of those in which `split_merge` overruled the segmentation.
        self.sightings = self.disputed = 0
        self.listed = not detection.may_be_arm and (listed or detection.instance.p >= _SURE_ACTIVATION)
        self.born_ns = stamp_ns
        self._history: deque[tuple[float, complex, float]] = deque(maxlen=_HISTORY_FRAMES)
        self._sizes, self._noises = deque[float](maxlen=_HISTORY_FRAMES), deque[float](maxlen=_HISTORY_FRAMES)
        self._areas = deque[float](maxlen=_HISTORY_FRAMES)
        self._clear_sightings = self._sightings_clear_of_arm = 0
        self._evidence = ShapeEvidence(detection.instance)
        # The last sighting in which its whole outline was seen: the known shape.
        self._whole: Instance | None = None
        self._update_shape_evidence(detection)
        self._record(detection.instance, detection, stamp_ns, camera)

    @property
    def has_velocity(self) -> bool:
        return len(self._history) > 1

    @property
    def confirmed(self) -> bool:
        """Whether it has been seen clear of other things often enough to be neither flicker nor a mark on them."""
        return self._clear_sightings >= _CONFIRMING_SIGHTINGS

    @property
    def seen_whole(self) -> bool:
        """Whether its whole outline has been seen, which rules out that it is a piece of something larger."""
        return self._whole is not None

    @property
    def in_plain_view(self) -> bool:
        """Whether it is confirmed, and was either just seen or missed with nothing covering it."""
        return self.confirmed and not self.hidden

    def is_passing_the_edge(self, visible_area: VisibleArea) -> bool:
        """Returns whether it may be a mere corner of something that is coming into view or leaving it."""
        item, found, areas = self.item, self._detection, self._areas
        is_fitted = not item.contour and _FITTED_SHARES[0] < item.visible < _FITTED_SHARES[1]
        is_fitted = is_fitted and visible_area.beyond_view(np.array([item.centre]))[0] < -_MIN_INSIDE * found.pixel
        is_steady = len(areas) == _HISTORY_FRAMES and min(areas) > (1 - _STEADY_AREA) * max(areas)
        if is_fitted or is_steady or not len(found.points):
            return False
        return bool(visible_area.beyond_view(found.points).max() > -_AT_THE_EDGE * found.pixel)

    def expected(self, camera: Pose, elapsed: float) -> ExpectedTrack:
        """Returns where the camera should see it after `elapsed` seconds at constant velocity."""
        centre, item = self._centre_after(elapsed, camera), self.item
        return ExpectedTrack(WindowTarget(centre, *sorted((item.width, item.height))), bool(self.velocity or self.spin))

    def is_continued_by(self, item: Instance, camera: Pose, elapsed: float) -> bool:
        """Returns whether `item` has so nearly the expected place, size and colour that nothing else could match."""
        last, expected = self.item, self._centre_after(elapsed, camera)
        allowed = _PLAIN_MATCH * min(last.width, last.height)
        return (
            item.symbol == last.symbol
            and abs(item.centre - expected) + abs(item.size - last.size) < allowed
            and math.dist(item.colour, last.colour) < _PLAIN_MATCH
        )

    def may_collide(self, stamp_ns: int, elapsed: float) -> bool:
        """Returns whether it was seen in the last frame, and is compact enough to collide like a disc."""
        item, just_seen = self.item, stamp_ns - self.item.last_seen_ns < 1.5 * elapsed * NANOSECONDS
        return just_seen and not item.stroke and max(item.width, item.height) < 2 * min(item.width, item.height)

    def placed(self, item: Instance, camera: Pose, ahead: float = 0.0) -> Instance:
        """Returns `item` at the track's pose in this camera's frame, extrapolated by `ahead` seconds."""
        centre = self._centre_after(ahead, camera)
        return replace(item, x=centre.real, y=centre.imag, angle=self.angle + self.spin * ahead - camera.angle)

    def update(self, detection: Detection, stamp_ns: int, camera: Pose, elapsed: float) -> Instance:
        """Updates the track with a matched detection, and returns the instance with its track number and motion.

        If the outline is partly hidden or is read as another shape, the known shape is fitted to it instead.
        """
        if detection.instance.centre == self._detection.instance.centre and detection.area == self._detection.area:
            # Its pixels have not changed, and were not read again.
            same = replace(self._detection, may_be_arm=detection.may_be_arm)
            return self._record(_in_colours_of(detection.instance, self.item), same, stamp_ns, camera)
        self._update_shape_evidence(detection)
        item, whole, before = detection.instance, self._whole, self._detection.instance
        clear, misread = detection.clear >= _WHOLLY_SEEN, ShapeClass.of(item) != self._evidence.shape_class
        # An outline that was checked in place has the known shape already.
        unsure = misread or not (clear or (whole and math.isclose(item.size, whole.size)))
        if whole and unsure and (known := refit(self.placed(whole, camera, elapsed), detection)):
            item = _in_colours_of(item, known) if clear else known
        elif whole and misread and (known := _loose_refit(self.placed(whole, camera, elapsed), detection)):
            noise = max(detection.noise, _MISREAD_NOISE * known.size)
            item, detection = _in_colours_of(item, known), replace(detection, noise=noise, shape_from_track=True)
        elif item.contour and self.item.contour and item.contour is before.contour:
            # The same outline was checked in place, which measures its turn more finely than matching it anew.
            item = BLOB.around(item, geometry.outline(item), self.item.angle + item.angle - before.angle)
        elif item.symbol == self.item.symbol and (item.symmetry or self.item.symmetry):
            # A wrong spin would otherwise pick the wrong one of a symmetric shape's poses, and confirm itself.
            ahead = elapsed if abs(self.spin * elapsed) < math.pi / 8 else 0
            # A built-in shape that is already described at about the expected angle needs no other description.
            if item.contour or abs(item.angle + camera.angle - self.angle - self.spin * ahead) > math.pi / 8:
                item = shape_of(item).continued(item, self.placed(self.item, camera, ahead))
        if item.symbol != self.item.symbol:
            self._history = deque(
                ((t, centre, item.angle + camera.angle) for t, centre, _ in self._history), _HISTORY_FRAMES
            )
        return self._record(item, detection, stamp_ns, camera)

    def set_predicted_state(self, state: Sequence[float], camera: Pose, elapsed: float) -> None:
        """Puts the track on the straight line that reaches `state` (see `STATE`) after `elapsed` seconds."""
        x, y, angle, vx, vy, self.spin = state
        self.velocity = complex(vx, vy) * camera.heading
        self.centre = camera.origin + camera.heading * complex(x, y) - self.velocity * elapsed
        self.angle, self.lag = angle + camera.angle - self.spin * elapsed, -elapsed

    def coast(self, camera: Pose, elapsed: float, stamp_ns: int) -> Instance:
        """Advances an unseen track at constant velocity, and returns its instance. With `elapsed` 0, it stays put."""
        self.centre += self.velocity * elapsed
        self.angle += self.spin * elapsed
        self.lag += elapsed
        velocity = self.velocity / camera.heading if elapsed else 0j
        return replace(
            self.placed(self.item, camera), visible=0.0, layer=-1, sighting=Sighting.COASTED, vx=velocity.real,
            vy=velocity.imag, spin=self.spin, position_sigma=self.position_sigma_at(stamp_ns),
        )  # fmt: skip

    def position_sigma_at(self, stamp_ns: int) -> float:
        """Returns the predicted position's standard deviation. It grows while unseen, as the object may bounce."""
        unseen = (stamp_ns - self.item.last_seen_ns) / NANOSECONDS
        return 0.08 * self.item.size + min(unseen, 1.0) * (0.4 * abs(self.velocity) + self.item.size)

    def _centre_after(self, seconds: float, camera: Pose) -> complex:
        """Returns its centre in this camera's frame after so long at constant velocity."""
        return (self.centre + self.velocity * seconds - camera.origin) / camera.heading

    def _update_shape_evidence(self, detection: Detection) -> None:
        """Counts the detection as a vote for its shape. The vote of a partly hidden outline weighs very little."""
        self._evidence.add(detection.instance, detection.instance.p * detection.clear**8)
        if self._whole and ShapeClass.of(self._whole) != self._evidence.shape_class == ShapeClass.of(
            detection.instance
        ):
            self._whole = None if detection.clear >= _WHOLLY_SEEN else self._whole

    def _record(self, item: Instance, detection: Detection, stamp_ns: int, camera: Pose) -> Instance:
        """Stores a sighting, estimates its noise, and refits the velocity and spin. Returns the new `item`."""
        clear, self._detection = detection.clear, detection
        self._areas.append(detection.area)
        size, angle, width, height = item.size, item.angle, item.width, item.height
        if item.symmetry == 0 and self._history and self.item.symmetry == 0:
            angle, width, height = self.angle - camera.angle, size, size
        self.centre = camera.origin + camera.heading * item.centre
        self.angle = angle + camera.angle
        self._history.append(((stamp_ns - self.born_ns) / NANOSECONDS, self.centre, self.angle))
        times, centres, angles = zip(*self._history, strict=True)
        noise = max(max(detection.pixel, 1.0) * (_CENTRE_NOISE + _HIDDEN_NOISE * (1 - item.visible)), detection.noise)
        self._motion_noise.add(times, centres, noise)
        back = -min(len(times), _SPEED_FRAMES)
        if (travelled := abs(self.centre - centres[back])) > noise:
            noise = max(noise, min(self._motion_noise.at(travelled / (times[-1] - times[back])), travelled / 2))
        if item.symmetry == 0:
            # A shadow or a highlight that changes a disc's size moves its centre too.
            noise = max(noise, _RESIZING_NOISE * abs(size - median(self._sizes or [size])))
            self._sizes.append(size)
        self._noises.append(noise)
        moving = rate(times, centres, max(noise, sum(self._noises) / len(self._noises)))
        self.velocity, self.lag = 0j if is_still(moving, centres, size) else moving.value, moving.lag
        turning = rate(times, angles, 4 * noise / size) if item.symmetry else None
        # A turn of two radians moves the outline by its size.
        self.spin = turning.value.real if turning and not is_still(turning, angles, 2.0) else 0.0
        velocity = self.velocity / camera.heading
        self.item: Instance = replace(
            item, track=self.number, angle=angle, width=width, height=height, vx=velocity.real, vy=velocity.imag,
            spin=self.spin, last_seen_ns=stamp_ns, position_sigma=noise, velocity_sigma=moving.sigma,
        )  # fmt: skip
        self.exposed_s, self.moving_hidden, self.hidden = 0.0, False, False
        self._clear_sightings += clear > 0.5 and not detection.may_be_arm
        self.sightings += 1
        self._sightings_clear_of_arm += not detection.may_be_arm
        self.listed |= self._sightings_clear_of_arm >= _LISTING_SIGHTINGS
        if (
            clear >= _WHOLLY_SEEN
            and not detection.shape_from_track
            and ShapeClass.of(item) == self._evidence.shape_class
        ):
            self._whole = self.item
        return self.item


def _loose_refit(known: Instance, detection: Detection) -> Instance | None:
    """Places the known shape on an outline spoilt by blur, a highlight, a shadow or occlusion, or returns None."""
    share = detection.area / polygons.area(shape_of(known).outline(known))
    if share < 1 / _MAX_AREA_RATIO and detection.clear < _WHOLLY_SEEN:
        # So little is visible that any shape would fit, so the known one is accepted without a test.
        return refit(known, detection, 0.0) or replace(known, visible=share)
    if not 1 / _MAX_AREA_RATIO < share < _MAX_AREA_RATIO:
        return None
    if known.symmetry:
        return refit(known, detection, _LOOSE_AGREEMENT)
    # A fit would lock on to one end of a motion-blurred disc, so use the centre of the outline.
    centre = polygons.centroid(detection.points) if detection.clear >= _WHOLLY_SEEN else detection.instance.centre
    return replace(known, x=centre.real, y=centre.imag, p=min(known.p, detection.instance.p))


def _in_colours_of(seen: Instance, known: Instance) -> Instance:
    """Returns `known` with the colour and table brightness of `seen`."""
    colours = {name: seen.attributes[name] for name in (*COLOURS, TABLE_BRIGHTNESS)}
    return replace(known, attributes={**known.attributes, **colours})
