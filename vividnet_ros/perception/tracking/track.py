"""One primitive followed through time, in the frame of its episode's first picture."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from vividnet_ros.capsules.primitive.detection import Detection
from vividnet_ros.perception.segmenting.frame_parser import ExpectedTrack
from vividnet_ros.perception.segmenting.zoom_windows import Candidate
from vividnet_ros.perception.tracking.motion_noise import MotionNoise
from vividnet_ros.perception.tracking.shape_evidence import ShapeClass, ShapeEvidence
from vividnet_ros.perception.tracking.shape_refit import refit
from vividnet_ros.perception.tracking.velocity_estimation import is_still, rate
from vividnet_ros.scene.model import COLOURS, NANOSECONDS, TABLE_BRIGHTNESS, Instance, Pose, Sighting
from vividnet_ros.scene.planar import polygons
from vividnet_ros.scene.planar.shapes import shape_of

_HISTORY = 8
# The speed that sets a centre's noise is taken over so many frames, since one step may be out by a third.
_SPEED_FRAMES = 5
# An outline counts as wholly seen where this share of it is the object's own edge.
_WHOLLY_SEEN = 0.9
# A centre is measured to this many working pixels, and worse as the object is hidden.
_CENTRE_NOISE, _HIDDEN_NOISE = 0.05, 0.5
# For each pixel by which its size is off.
_RESIZING_NOISE = 1.0
_CONFIRMING_SIGHTINGS = 3
# A new track is listed at once if it is read this surely. Any other must first be seen so many times.
_SURE, _PROVING_SIGHTINGS = 0.85, 3
# A misread outline is taken for the known shape if its area is within this factor of that one's...
_SAME_AREA = 1.9
# ...and its centre is then out by about this share of its size.
_MISREAD_NOISE = 0.04
# It need then agree with that shape only this well.
_LOOSE_AGREEMENT = 0.25


class Track:
    """It is `listed` in observations once it has proved itself. It is `hidden` while something lies over it."""

    def __init__(
        self, number: int, detection: Detection, stamp_ns: int, camera: Pose, motion: MotionNoise, listed: bool
    ) -> None:
        self.number, self._motion = number, motion
        self.centre, self.angle, self.velocity, self.spin = 0j, 0.0, 0j, 0.0
        self.exposed_s = 0.0
        # The frames that it was measured in, and those of them in which a seam was read otherwise.
        self.sightings = self.disputed = 0
        self.listed = not detection.may_be_arm and (listed or detection.instance.p >= _SURE)
        self.born_ns = stamp_ns
        self._history: deque[tuple[float, complex, float]] = deque(maxlen=_HISTORY)
        self._sizes, self._noises = deque[float](maxlen=_HISTORY), deque[float](maxlen=_HISTORY)
        self._clear_sightings = self._unhandled_sightings = 0
        self._evidence = ShapeEvidence(detection.instance)
        self._whole: Instance | None = None
        self._weigh(detection)
        self._record(detection.instance, detection, stamp_ns, camera)

    @property
    def moving_known(self) -> bool:
        return len(self._history) > 1

    @property
    def confirmed(self) -> bool:
        """Whether it has stood clear of other things often enough to be no flicker, and no mark on one of them."""
        return self._clear_sightings >= _CONFIRMING_SIGHTINGS

    @property
    def stood_alone(self) -> bool:
        """Whether its whole outline has been seen, so that it is surely no piece of something."""
        return self._whole is not None

    @property
    def in_plain_view(self) -> bool:
        """Whether it was just seen, or was missed with nothing over it."""
        return self.confirmed and not self.hidden

    def expected(self, camera: Pose, elapsed: float) -> ExpectedTrack:
        centre, item = (self.centre + self.velocity * elapsed - camera.origin) / camera.heading, self.item
        return ExpectedTrack(Candidate(centre, *sorted((item.width, item.height))), bool(self.velocity or self.spin))

    def may_clack(self, stamp_ns: int, elapsed: float) -> bool:
        """Whether it was seen in the last frame, and is compact enough to be taken for a disc in an impact."""
        item, just_seen = self.item, stamp_ns - self.item.last_seen_ns < 1.5 * elapsed * NANOSECONDS
        return just_seen and not item.stroke and max(item.width, item.height) < 2 * min(item.width, item.height)

    def placed(self, item: Instance, camera: Pose, ahead: float = 0.0) -> Instance:
        """`item` where this camera sees the track, `ahead` seconds on."""
        centre = (self.centre + self.velocity * ahead - camera.origin) / camera.heading
        return replace(item, x=centre.real, y=centre.imag, angle=self.angle + self.spin * ahead - camera.angle)

    def see(self, detection: Detection, stamp_ns: int, camera: Pose, elapsed: float) -> Instance:
        """Takes in a new sighting, and returns it with its track and motion."""
        if detection.instance.centre == self._detection.instance.centre and detection.area == self._detection.area:
            # Its pixels have not changed, and were not read again.
            same = replace(self._detection, may_be_arm=detection.may_be_arm)
            return self._record(_in_colours_of(detection.instance, self.item), same, stamp_ns, camera)
        self._weigh(detection)
        item, whole = detection.instance, self._whole
        clear, misread = detection.clear >= _WHOLLY_SEEN, ShapeClass.of(item) != self._evidence.form
        if whole and (misread or not clear) and (known := refit(self.placed(whole, camera, elapsed), detection)):
            item = _in_colours_of(item, known) if clear else known
        elif whole and misread and (known := _loosely(self.placed(whole, camera, elapsed), detection)):
            noise = max(detection.noise, _MISREAD_NOISE * known.size)
            item, detection = _in_colours_of(item, known), replace(detection, noise=noise, borrowed=True)
        elif item.symbol == self.item.symbol and (item.symmetry or self.item.symmetry):
            # A wrong spin would otherwise pick the wrong one of a symmetric shape's poses, and confirm itself.
            expected = self.placed(self.item, camera, elapsed if abs(self.spin * elapsed) < math.pi / 8 else 0)
            item = shape_of(item).continued(item, expected)
        if item.symbol != self.item.symbol:
            self._history = deque(((t, centre, item.angle + camera.angle) for t, centre, _ in self._history), _HISTORY)
        return self._record(item, detection, stamp_ns, camera)

    def aim(self, state: Sequence[float], camera: Pose, elapsed: float) -> None:
        """Sets it on the straight line that reaches this STATE after `elapsed` seconds."""
        x, y, angle, vx, vy, self.spin = state
        self.velocity = complex(vx, vy) * camera.heading
        self.centre = camera.origin + camera.heading * complex(x, y) - self.velocity * elapsed
        self.angle, self.lag = angle + camera.angle - self.spin * elapsed, -elapsed

    def coast(self, camera: Pose, elapsed: float, stamp_ns: int) -> Instance:
        """Carries on unseen for `elapsed` seconds, or with 0 stays where it is."""
        self.centre += self.velocity * elapsed
        self.angle += self.spin * elapsed
        self.lag += elapsed
        velocity = self.velocity / camera.heading if elapsed else 0j
        return replace(
            self.placed(self.item, camera), visible=0.0, layer=-1, sighting=Sighting.COASTED, vx=velocity.real,
            vy=velocity.imag, spin=self.spin, position_sigma=self.doubt(stamp_ns),
        )  # fmt: skip

    def doubt(self, stamp_ns: int) -> float:
        """How far from the expected place it may be by then: it may have bounced, or been pushed."""
        unseen = (stamp_ns - self.item.last_seen_ns) / NANOSECONDS
        return 0.08 * self.item.size + min(unseen, 1.0) * (0.4 * abs(self.velocity) + self.item.size)

    def _weigh(self, detection: Detection) -> None:
        """An outline that is partly hidden says little of the shape."""
        self._evidence.add(detection.instance, detection.instance.p * detection.clear**8)
        if self._whole and ShapeClass.of(self._whole) != self._evidence.form == ShapeClass.of(detection.instance):
            self._whole = None if detection.clear >= _WHOLLY_SEEN else self._whole

    def _record(self, item: Instance, detection: Detection, stamp_ns: int, camera: Pose) -> Instance:
        clear, self._detection = detection.clear, detection
        if item.symmetry == 0 and self._history and self.item.symmetry == 0:
            item = replace(item, angle=self.angle - camera.angle, width=item.size, height=item.size)
        self.centre = camera.origin + camera.heading * item.centre
        self.angle = item.angle + camera.angle
        self._history.append(((stamp_ns - self.born_ns) / NANOSECONDS, self.centre, self.angle))
        times, centres, angles = zip(*self._history, strict=True)
        noise = max(max(detection.pixel, 1.0) * (_CENTRE_NOISE + _HIDDEN_NOISE * (1 - item.visible)), detection.noise)
        self._motion.add(times, centres, noise)
        back = -min(len(times), _SPEED_FRAMES)
        if (way := abs(self.centre - centres[back])) > noise:
            noise = max(noise, min(self._motion.at(way / (times[-1] - times[back])), way / 2))
        if item.symmetry == 0:
            # A shadow or a highlight that changes a disc's size moves its centre too.
            noise = max(noise, _RESIZING_NOISE * abs(item.size - median(self._sizes or [item.size])))
            self._sizes.append(item.size)
        self._noises.append(noise)
        moving = rate(times, centres, max(noise, sum(self._noises) / len(self._noises)))
        self.velocity, self.lag = 0j if is_still(moving, centres, item.size) else moving.value, moving.lag
        turning = rate(times, angles, 4 * noise / item.size) if item.symmetry else None
        # A turn of two radians moves the outline by its size.
        self.spin = turning.value.real if turning and not is_still(turning, angles, 2.0) else 0.0
        velocity = self.velocity / camera.heading
        self.item: Instance = replace(
            item, track=self.number, vx=velocity.real, vy=velocity.imag, spin=self.spin, last_seen_ns=stamp_ns,
            position_sigma=noise, velocity_sigma=moving.sigma,
        )  # fmt: skip
        self.exposed_s, self.under_way, self.hidden = 0.0, False, False
        self._clear_sightings += clear > 0.5 and not detection.may_be_arm
        self.sightings += 1
        self._unhandled_sightings += not detection.may_be_arm
        self.listed |= self._unhandled_sightings >= _PROVING_SIGHTINGS
        if clear >= _WHOLLY_SEEN and not detection.borrowed and ShapeClass.of(item) == self._evidence.form:
            self._whole = self.item
        return self.item


def _loosely(known: Instance, detection: Detection) -> Instance | None:
    """The known shape on an outline that blur, a highlight, a shadow or a cover has spoilt, if that may be it."""
    share = detection.area / polygons.area(shape_of(known).outline(known))
    if share < 1 / _SAME_AREA and detection.clear < _WHOLLY_SEEN:
        # So little of it shows that any shape could be read into that.
        return refit(known, detection, 0.0) or replace(known, visible=share)
    if not 1 / _SAME_AREA < share < _SAME_AREA:
        return None
    if known.symmetry:
        return refit(known, detection, _LOOSE_AGREEMENT)
    # A fit would hold on to one end of a streak.
    centre = polygons.centroid(detection.points) if detection.clear >= _WHOLLY_SEEN else detection.instance.centre
    return replace(known, x=centre.real, y=centre.imag, p=min(known.p, detection.instance.p))


def _in_colours_of(seen: Instance, known: Instance) -> Instance:
    colours = {name: seen.attributes[name] for name in (*COLOURS, TABLE_BRIGHTNESS)}
    return replace(known, attributes={**known.attributes, **colours})
